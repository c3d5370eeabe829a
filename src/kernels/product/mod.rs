//! The inner loops of every matrix product.
//!
//! There are two for `f32`. The register [`tile`] gives each result a lane, and serves nearly all.
//! [`dots`] puts the lanes along the depth, for a few rows against a row-major matrix.
//! Bytes have a tile of their own, in [`integer`].

mod activation;
mod codes;
pub(crate) mod dots;
mod epilogue;
#[cfg(any(feature = "convolution", feature = "linear"))]
pub(crate) mod integer;
mod matrix;
pub(crate) mod packed;
pub(crate) mod tile;
mod upcoming;
pub(crate) mod wide;

pub use self::activation::Activation;
pub(crate) use self::activation::apply_gates;
pub(crate) use self::codes::{NIBBLE_OFFSET, NIBBLES};
pub(crate) use self::epilogue::{Epilogue, PerColumn, Prior, Sink};
pub(crate) use self::matrix::{Left, Matrix, Panel, Results, Segment};
pub(crate) use self::upcoming::Upcoming;

/// A vector in memory.
pub(crate) type Lanes = [f32; crate::simd::LANES];
