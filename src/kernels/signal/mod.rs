//! Fourier transforms, and the loops that resample images.

pub(crate) mod fft;
pub(crate) mod filter;
pub(crate) mod grid;
pub(crate) mod samples;
