//! Loops over keys, running sums and boxes.

pub(crate) mod boxes;
pub(crate) mod keys;
pub(crate) mod sums;
