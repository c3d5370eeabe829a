//! Loops that make a table of places, that move elements by it, and that interpolate between them.

pub(crate) mod interpolate;
pub(crate) mod picks;
pub(crate) mod places;
