//! Rounding as PyTorch does between two steps of a formula.
//!
//! One `f64` operation on narrower operands, rounded by [`narrow`], is exactly PyTorch's in that
//! narrower type.

use crate::kernels::lanes::{BFloat16, Codec, Half};
use crate::simd::{F32, Simd};
use crate::{FloatDType, bf16, f16};

/// The value that a cast to `precision` gives.
#[inline]
pub(crate) fn narrow(precision: FloatDType, value: f64) -> f64 {
    match precision {
        FloatDType::F64 => value,
        FloatDType::F32 => (value as f32).into(),
        _ => narrow_f32(precision, value as f32).into(),
    }
}

/// [`narrow`], for an `f32`.
pub(crate) fn narrow_f32(precision: FloatDType, value: f32) -> f32 {
    match precision {
        FloatDType::F16 => f16::from_f32(value).to_f32(),
        FloatDType::BF16 => bf16::from_f32(value).to_f32(),
        _ => value,
    }
}

/// [`narrow`], for a vector. It is long without instructions for it, and flash is small.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn narrow_lanes<S: Simd>(precision: FloatDType, values: F32<S>) -> F32<S> {
    match precision {
        FloatDType::F16 => Half.decode(values.simd(), Half.encode(values)),
        FloatDType::BF16 => BFloat16.decode(values.simd(), BFloat16.encode(values)),
        _ => values,
    }
}

/// The dtype in which PyTorch combines tensors of these two.
#[inline]
pub(crate) fn promote(a: FloatDType, b: FloatDType) -> FloatDType {
    match (a, b) {
        _ if a == b => a,
        (FloatDType::F64, _) | (_, FloatDType::F64) => FloatDType::F64,
        _ => FloatDType::F32,
    }
}

/// To the nearest whole number, ties to even, which `core` lacks.
#[inline]
pub(crate) fn round(value: f64) -> f64 {
    // From here on there are only whole numbers, so adding it rounds.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    if value.abs() < WHOLE { (value.abs() + WHOLE - WHOLE).copysign(value) } else { value }
}

/// PyTorch's `clamp`, which keeps a NaN. Unlike Rust's it takes any bounds.
#[inline]
pub(crate) fn clamp(value: f64, [min, max]: [f64; 2]) -> f64 {
    let raised = if value < min { min } else { value };
    if raised > max { max } else { raised }
}
