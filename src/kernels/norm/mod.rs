//! Softmax and normalisation: of a row, of sixteen rows side by side, and by given statistics.

pub(crate) mod columns;
mod real;
pub(crate) mod rows;
pub(crate) mod running;
