//! Folding blocks of elements into running totals, one for each result.
//!
//! A [`fold::Fold`] says how elements combine, and one of two sets of loops runs it.
//! The rest of the library sees only a [`Reducer`], and totals as bytes.

mod block;
mod columns;
mod extremes;
mod fold;
mod moments;
mod plain_loops;
mod position;
mod reducer;
mod reshape;
mod rows;
mod sums;
mod vector_fold;
mod vector_loops;

pub(crate) use block::Block;
pub(crate) use extremes::{Largest, LargestF32, Span};
pub(crate) use fold::{TILE_BYTES, TOTAL_BYTES};
pub(crate) use moments::Moments;
pub(crate) use position::Position;
pub(crate) use reducer::{Reducer, Traits};
pub(crate) use reshape::{WORTH_WIDENING, fold_block};
pub(crate) use rows::SHORT_ROW;
pub(crate) use sums::{ByteSum, DoubleSum, FloatProduct, FloatSum, IntegerProduct, IntegerSum};
