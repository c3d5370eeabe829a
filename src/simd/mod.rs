//! Vectors of sixteen lanes, on whichever instruction set the CPU has.
//!
//! The width is the same everywhere (one AVX-512 register, two of AVX2, four of SSE2 or NEON), so a
//! kernel is written once and adds its floats in the same order on every CPU.
//!
//! The bodies of [`lanes!`](crate::lanes) and [`rows!`](crate::rows) compute in [`F32`] and [`Mask`].
//! A function that they call is generic over [`Simd`], and must be `#[inline(always)]`: only what is
//! inlined gets the instruction set.

#[macro_use]
mod backend;

#[cfg(sse2)]
mod avx2;
#[cfg(sse2)]
mod avx512;
mod cache;
#[cfg(any(
    feature = "attention",
    feature = "convolution",
    feature = "linear",
    feature = "norm",
    feature = "recurrent",
    test
))]
pub(crate) mod chain;
#[cfg(all(sse2, any(test, not(feature = "std"))))]
mod cpuid;
#[cfg(any(feature = "convolution", feature = "linear"))]
pub(crate) mod dots;
mod emulate;
mod float;
mod functions;
#[cfg(any(portable, test))]
mod fused;
pub(crate) mod level;
mod mask;
#[cfg(neon)]
mod neon;
#[cfg(any(portable, test))]
mod portable;
mod shuffle;
#[cfg(sse2)]
mod sse2;
#[cfg(all(test, feature = "std"))]
mod tests;
mod vector;

pub(crate) use backend::{BYTE_LANES, Backend};
pub use backend::{LANES, Simd};
pub(crate) use cache::{CACHE_LINE, from_cache_line, opaque, prefetch, prefetch_all, prefetch_far};
#[cfg(neon)]
pub(crate) use neon::interleave;
#[cfg(not(any(neon, sse2)))]
pub(crate) use portable::interleave;
pub(crate) use shuffle::Shuffle;
#[cfg(sse2)]
pub(crate) use sse2::interleave;
pub use vector::{F32, Mask, Operand};
pub(crate) use vector::{F64, I32};

pub(crate) use crate::__dispatch as dispatch;

/// All ones, a NaN in every format, to select into lanes. Any other constant may become a masked load,
/// and one whose mask is always empty never pages its memory in: AVX-512 then stalls at each.
pub(crate) const ANY_NAN: i32 = -1;
