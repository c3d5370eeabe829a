//! Quantizing and dequantizing runs of elements, and finding the scales to do it with.

pub(crate) mod bits;
#[cfg(feature = "quantize")]
pub(crate) mod bytes;
pub(crate) mod choice;
mod formula;
mod kernel;
mod pattern;
pub(crate) mod precision;

pub(crate) use formula::{Formula, Roundings, Wide};
pub(crate) use kernel::Kernel;
pub(crate) use pattern::Pattern;
