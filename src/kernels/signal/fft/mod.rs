//! Forward Fourier transforms of complex numbers, in memory that the caller brings.
//!
//! | transform | lanes | lengths |
//! |---|---|---|
//! | [`Short`] | a line each | products of small primes |
//! | [`Long`] | parts of one line, which is seen as a matrix | the same |
//! | [`Chirp`] | those of two long ones | any |
//!
//! An inverse transform is a forward one between conjugates. Nothing is kept from call to call, so
//! the tables are small and quick to make. No multiplication is fused with an addition.

mod chirp;
mod complex;
mod halves;
mod long;
mod short;

pub(crate) use chirp::Chirp;
pub(crate) use complex::{Arena, Complex, Roots, Sample, Split, block, set_block};
pub(crate) use halves::Halves;
pub(crate) use long::Long;
pub(crate) use short::{Short, is_smooth};
