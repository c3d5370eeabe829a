//! Choosing the instruction set.

use core::fmt;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Simd;
#[cfg(neon)]
use super::neon::Neon;
#[cfg(portable)]
use super::portable::Portable;
#[cfg(sse2)]
use super::{avx2::Avx2, avx512::Avx512, sse2::Sse2};
use crate::Error;

/// An instruction set that kernels can run on. All give the same results.
///
/// The best that the CPU has is chosen at the first call.
///
/// ```
/// use etbridge::SimdLevel;
///
/// for level in SimdLevel::available() {
///     level.select()?;
///     assert_eq!(SimdLevel::current(), level);
/// }
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Plain Rust. Built where there is nothing better, or with the feature `portable`.
    Portable,
    /// The baseline of x86-64.
    Sse2,
    /// AVX2 with F16C and FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
    /// The baseline of 64-bit ARM.
    Neon,
}

/// The index in `SimdLevel::ALL` of a level that is available, or past its end until one is chosen.
static SELECTED: AtomicU8 = AtomicU8::new(u8::MAX);

impl SimdLevel {
    const ALL: [Self; 5] = [Self::Portable, Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    /// The levels that this build can run on this CPU, the slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.is_available())
    }

    /// The level that kernels run on.
    #[inline]
    pub fn current() -> Self {
        Self::ALL.get(usize::from(SELECTED.load(Relaxed))).copied().unwrap_or_else(Self::detect)
    }

    /// Runs kernels on this level from now on, in every thread. Fails unless it is available.
    pub fn select(self) -> Result<(), Error> {
        if !self.is_available() {
            return Err(Error::invalid("level", "an instruction set of this build and CPU"));
        }
        SELECTED.store(self as u8, Relaxed);
        Ok(())
    }

    #[cold]
    fn detect() -> Self {
        let Some(best) = Self::available().last() else {
            panic!("this CPU has none of the levels that ETBRIDGE_SIMD chose")
        };
        SELECTED.store(best as u8, Relaxed);
        best
    }

    fn is_available(self) -> bool {
        match self {
            Self::Portable => cfg!(portable),
            Self::Neon => cfg!(neon),
            Self::Sse2 => cfg!(all(sse2, not(left_out = "sse2"))),
            #[cfg(sse2)]
            Self::Avx2 => !cfg!(left_out = "avx2") && Avx2::is_supported(),
            #[cfg(sse2)]
            Self::Avx512 => !cfg!(left_out = "avx512") && Avx512::is_supported(),
            #[cfg(not(sse2))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }

    pub(crate) const fn name(self) -> &'static core::ffi::CStr {
        match self {
            Self::Portable => c"portable",
            Self::Sse2 => c"SSE2",
            Self::Avx2 => c"AVX2",
            Self::Avx512 => c"AVX-512",
            Self::Neon => c"NEON",
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name().to_str().map_err(|_| fmt::Error)?)
    }
}

/// The proof of the current level, for [`dispatch!`].
#[allow(missing_docs)]
#[derive(Clone, Copy)]
pub enum Token {
    #[cfg(portable)]
    Portable(Portable),
    #[cfg(sse2)]
    Sse2(Sse2),
    #[cfg(sse2)]
    Avx2(Avx2),
    #[cfg(sse2)]
    Avx512(Avx512),
    #[cfg(neon)]
    Neon(Neon),
}

impl Token {
    // Inlined, so that the compiler drops the kernels of a level that is left out.
    #[doc(hidden)]
    #[inline(always)]
    pub fn current() -> Self {
        match SimdLevel::current() {
            // SAFETY: a level becomes current only after `is_available`, which asks `is_supported`.
            #[cfg(all(sse2, not(left_out = "avx512")))]
            SimdLevel::Avx512 => Self::Avx512(unsafe { Avx512::new_unchecked() }),
            // SAFETY: as above.
            #[cfg(all(sse2, not(left_out = "avx2")))]
            SimdLevel::Avx2 => Self::Avx2(unsafe { Avx2::new_unchecked() }),
            #[cfg(all(portable, any(sse2, neon)))]
            SimdLevel::Portable => Self::Portable(Portable),
            #[cfg(all(sse2, not(left_out = "sse2")))]
            _ => Self::Sse2(Sse2),
            #[cfg(left_out = "sse2")]
            _ => unreachable!(),
            #[cfg(neon)]
            _ => Self::Neon(Neon),
            #[cfg(not(any(sse2, neon)))]
            _ => Self::Portable(Portable),
        }
    }
}

/// Calls `body`, compiled for the instruction set of `simd` if it is inlined.
#[inline(always)]
pub fn vectorize<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

/// `dispatch!(|simd| kernel(simd, ..))` compiles the call once a level, and runs the current one.
///
/// A user's crate does not have our `cfg`s, so each level is added by a macro that is chosen here.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    (|$simd:ident| $body:expr) => {
        $crate::__with_native_levels!($simd, $body)
    };
    (@arms $simd:ident, $body:expr, $($level:ident)*) => {
        match $crate::__private::Token::current() {
            $($crate::__private::Token::$level($simd) => {
                $crate::__private::vectorize($simd, #[inline(always)] || $body)
            })*
        }
    };
}

#[cfg(sse2)]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_native_levels {
    ($simd:ident, $body:expr) => { $crate::__with_portable_level!($simd, $body, Sse2 Avx2 Avx512) };
}

#[cfg(neon)]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_native_levels {
    ($simd:ident, $body:expr) => {
        $crate::__with_portable_level!($simd, $body, Neon)
    };
}

#[cfg(not(any(sse2, neon)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_native_levels {
    ($simd:ident, $body:expr) => {
        $crate::__with_portable_level!($simd, $body,)
    };
}

#[cfg(portable)]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_portable_level {
    ($($arguments:tt)*) => { $crate::__dispatch!(@arms $($arguments)* Portable) };
}

#[cfg(not(portable))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_portable_level {
    ($($arguments:tt)*) => { $crate::__dispatch!(@arms $($arguments)*) };
}
