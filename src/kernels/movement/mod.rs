//! Loops that move elements by a table of places, and that interpolate between them.

pub(crate) mod interpolate;
pub(crate) mod picks;
