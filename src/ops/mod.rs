//! The operations: each checks its arguments, reduces the shape to a few slice calls, and runs.

#[cfg(feature = "attention")]
pub(crate) mod attention;

#[cfg(feature = "cast")]
pub(crate) mod cast;

#[cfg(any(feature = "pool", feature = "quantize"))]
pub(crate) mod coding;

#[cfg(feature = "convolution")]
pub(crate) mod convolution;

#[cfg(any(feature = "linear", feature = "move", feature = "quantize"))]
mod indices;

#[cfg(feature = "linear")]
pub(crate) mod linear;

#[cfg(any(feature = "signal", feature = "sort"))]
mod lines;

#[cfg(feature = "math")]
pub mod math;

#[cfg(feature = "move")]
pub(crate) mod movement;

#[cfg(feature = "norm")]
pub(crate) mod norm;

pub(crate) mod numbers;

#[cfg(feature = "pad")]
pub(crate) mod pad;

#[cfg(feature = "pool")]
pub(crate) mod pool;

#[cfg(any(feature = "convolution", feature = "linear", feature = "recurrent"))]
pub(crate) mod product;

#[cfg(feature = "quantize")]
pub(crate) mod quantize;

#[cfg(feature = "recurrent")]
pub(crate) mod recurrent;

#[cfg(any(feature = "pool", feature = "quantize", feature = "reduce"))]
pub(crate) mod reduce;

#[cfg(feature = "signal")]
pub(crate) mod signal;

#[cfg(any(feature = "move", feature = "signal"))]
mod slabs;

#[cfg(feature = "sort")]
pub(crate) mod sort;

#[cfg(any(feature = "move", feature = "signal"))]
pub(crate) mod upsampling;
