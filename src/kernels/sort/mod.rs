//! Loops over keys, running sums and boxes.

pub(crate) mod boxes;
pub(crate) mod keys;
pub(crate) mod ranks;
pub(crate) mod sums;
