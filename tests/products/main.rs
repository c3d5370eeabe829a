//! Matrix products and convolutions, against sums in `f64`.
#![cfg(all(feature = "linear", feature = "convolution", feature = "std"))]

#[path = "../common/mod.rs"]
mod common;
mod convolution;
mod extremes;
mod fused;
mod harness;
mod layer;
mod matrices;
