//! Fourier transforms, and the loops that resample images.

pub(crate) mod bytes;
pub(crate) mod fft;
pub(crate) mod filter;
pub(crate) mod grid;
pub(crate) mod lanes;
pub(crate) mod samples;
