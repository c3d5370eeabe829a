//! Whole numbers, whole quotients and what those leave. No divisor of integers may be zero.

use crate::kernels::lanes::Codec;
use crate::simd::{F32, Mask, Simd};

bodies! {
    FLOOR(x) {
        Float => x.floor(),
        Double => libm::floor(x),
    }
    CEIL(x) {
        Float => x.ceil(),
        Double => libm::ceil(x),
    }
    ROUND(x) {
        Float => x.round(),
        Double => libm::rint(x),
    }
    TRUNC(x) {
        Float => x.trunc(),
        Double => libm::trunc(x),
    }
    /// One of the two powers of ten is 1.
    ROUND_DECIMALS(x, finer, coarser) costs 10 {
        Float => (x * finer / coarser).round() / finer * coarser,
        Double => libm::rint(x * finer / coarser) / finer * coarser,
    }
    /// What each of those does to integers.
    SAME(x) {
        Int | Long => x,
    }
    SIGN(x) {
        Float => x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, 0.0)),
        Double => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        Int | Long => x.signum(),
        UInt64 => x.min(1),
        Bool => x,
    }

    /// As in PyTorch, the quotient is first rounded to the dtype, which may make it the next whole number.
    DIV_TRUNC(a, b) costs 8 {
        Half => rounded(a / b, Half).trunc(),
        BFloat16 => rounded(a / b, BFloat16).trunc(),
        Float => (a / b).trunc(),
        Double => libm::trunc(a / b),
        Int | Long | UInt64 => a.wrapping_div(b),
    }
    DIV_FLOOR(a, b) costs 20 {
        Float => floor_quotient(a, b),
        Double => wide_floor_quotient(a, b),
        Int | Long => a.wrapping_div(b) - if lies_across(a.wrapping_rem(b), b) { 1 } else { 0 },
        UInt64 => a / b,
    }
    FMOD(a, b) costs 10 {
        Float => a.fmod(b),
        Double => libm::fmod(a, b),
        Int | Long | UInt64 => a.wrapping_rem(b),
    }
    REMAINDER(a, b) costs 12 {
        Float => {
            let rest = a.fmod(b);
            lanes_across(rest, b).select(rest + b, rest)
        },
        Double => {
            let rest = libm::fmod(a, b);
            if lies_across(rest, b) { rest + b } else { rest }
        },
        Int | Long => {
            let rest = a.wrapping_rem(b);
            if lies_across(rest, b) { rest + b } else { rest }
        },
        UInt64 => a % b,
    }
}

#[inline(always)]
fn rounded<S: Simd>(x: F32<S>, codec: impl Codec) -> F32<S> {
    codec.decode(x.simd(), codec.encode(x))
}

/// Whether zero is between what a division towards zero leaves and its divisor.
#[inline(always)]
fn lies_across<T: Default + PartialOrd>(rest: T, divisor: T) -> bool {
    let zero = T::default();
    (rest < zero && divisor > zero) || (rest > zero && divisor < zero)
}

#[inline(always)]
fn lanes_across<S: Simd>(rest: F32<S>, divisor: F32<S>) -> Mask<S> {
    (rest.lt(0.0) & divisor.gt(0.0)) | (rest.gt(0.0) & divisor.lt(0.0))
}

/// Python's `a // b`. The floor of `a / b` would be one too many where that was rounded up.
#[inline(always)]
fn floor_quotient<S: Simd>(a: F32<S>, b: F32<S>) -> F32<S> {
    let (rest, plain) = (a.fmod(b), a / b);
    let nearly = (a - rest) / b - lanes_across(rest, b).select(1.0, 0.0);
    let below = nearly.floor();
    let whole = below + (nearly - below).gt(0.5).select(1.0, 0.0);
    b.eq(0.0).select(plain, whole.copysign(plain))
}

fn wide_floor_quotient(a: f64, b: f64) -> f64 {
    let (rest, plain) = (libm::fmod(a, b), a / b);
    let nearly = (a - rest) / b - f64::from(lies_across(rest, b));
    let below = libm::floor(nearly);
    if b == 0.0 { plain } else { (below + f64::from(nearly - below > 0.5)).copysign(plain) }
}
