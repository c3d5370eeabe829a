//! The arithmetic of each kind of quantization, on an element `x`, a scale and a zero point.

use core::array;

use super::Pattern;
use super::precision::{clamp, narrow, narrow_lanes, round};
use crate::dtype::float8::Format;

use crate::kernels::lanes::{self, Codec};
use crate::simd::{F32, F64, LANES, Simd, dispatch};
use crate::{ET_ScalarType as Dtype, FloatDType, Overflow};

/// A loop of its own. Those that multiply to quantize are given the reciprocal of the scale.
#[derive(Clone, Copy)]
pub(crate) enum Formula {
    /// `clamp(round(x * scale) + zero)` from `f32` to bytes, with `nan` for a product that is NaN.
    ToBytes { nan: f32, range: [f32; 2] },
    /// The same to `i32`, with an exact sum. A product that is NaN counts as zero.
    ToInts { range: [f64; 2] },
    /// The same from `f64`, in which it multiplies.
    DoublesToInts { range: [f64; 2] },
    /// The same from `f32` to `f32`, rounding the product and the sum to a precision each.
    ToSteps { product: FloatDType, sum: FloatDType, range: [f32; 2] },
    /// `x / scale`, saturated to a float8 dtype.
    ToFloat8(Dtype),
    /// `(x - zero) * scale` to `f32`, from `u8`, `i8` or a float8 dtype.
    FromBytes(Dtype),
    /// The same from `i32`, with an exact difference.
    FromInts,
    /// The same from `f32`, rounding `x` and the difference to a precision.
    FromSteps(FloatDType),
    /// All in `f64`, an element at a time.
    Wide(Wide),
}

/// torchao's formulas, for when a scale or a zero point is an `f64`.
#[derive(Clone, Copy)]
pub(crate) enum Wide {
    /// As [`Formula::ToSteps`], with the sum in `f64`.
    ToSteps { product: FloatDType, range: [f64; 2] },
    /// As [`Formula::ToFloat8`], for a dtype with this largest value.
    ToFloat8 { largest: f64 },
    /// As [`Formula::FromSteps`].
    FromSteps(FloatDType),
}

impl Formula {
    /// What it reads, and what it writes.
    #[inline]
    pub(super) fn dtypes(&self) -> [Dtype; 2] {
        match *self {
            Self::ToBytes { .. } => [Dtype::Float, Dtype::Byte],
            Self::ToInts { .. } => [Dtype::Float, Dtype::Int],
            Self::DoublesToInts { .. } => [Dtype::Double, Dtype::Int],
            Self::ToSteps { .. } | Self::FromSteps(_) => [Dtype::Float, Dtype::Float],
            Self::ToFloat8(dtype) => [Dtype::Float, dtype],
            Self::FromBytes(dtype) => [dtype, Dtype::Float],
            Self::FromInts => [Dtype::Int, Dtype::Float],
            Self::Wide(_) => [Dtype::Double, Dtype::Double],
        }
    }

    /// Whether its scales and zero points are `f64`, rather than `f32`.
    #[inline]
    pub(super) fn has_wide_entries(&self) -> bool {
        matches!(
            self,
            Self::ToInts { .. } | Self::DoublesToInts { .. } | Self::FromInts | Self::Wide(_)
        )
    }

    pub(super) fn run(&self, pattern: &mut Pattern<'_>, source: &[u8], target: &mut [u8]) {
        /// Compiles the body for each level and each kind of pattern, and runs the one at hand.
        macro_rules! walk {
            ([$($constant:ident),*] |$simd:ident, $x:ident, $scale:ident, $zero:pat_param| $body:expr) => {
                if pattern.per_element {
                    walk!(@as true, [$($constant),*] $simd, $x, $scale, $zero, $body)
                } else {
                    walk!(@as false, [$($constant),*] $simd, $x, $scale, $zero, $body)
                }
            };
            (@as $kind:literal, [$($constant:ident),*] $simd:ident, $x:ident, $scale:ident, $zero:pat, $body:expr) => {
                dispatch!(|$simd| {
                    // Copies, which the compiler knows that no store changes.
                    $(let $constant = $constant;)*
                    pattern.walk::<$kind, _, _, _>(source, target, #[inline(always)] |$x, $scale, $zero| $body)
                })
            };
        }

        match *self {
            Self::ToBytes { nan, range } => walk!(
                [nan, range] | simd,
                x,
                scale,
                zero | {
                    let product = F32::from_array(simd, x) * F32::from_array(simd, scale);
                    lanes::Byte.encode(clamp_lanes(
                        whole(product, nan) + F32::from_array(simd, zero),
                        range,
                    ))
                }
            ),
            Self::ToInts { range } => walk!(
                [range] | simd,
                x,
                scale,
                zero | { to_ints(F32::from_array(simd, x) * to_f32(simd, scale), zero, range) }
            ),
            Self::DoublesToInts { range } => walk!(
                [range] | simd,
                x,
                scale,
                zero | {
                    let product = F64::from_array(simd, x) * F64::from_array(simd, scale);
                    to_ints(to_f32(simd, product.to_array()), zero, range)
                }
            ),
            Self::ToSteps { product, sum, range } => {
                walk!(
                    [product, sum, range] | simd,
                    x,
                    scale,
                    zero | {
                        let scaled = F32::from_array(simd, x) * F32::from_array(simd, scale);
                        let moved =
                            narrow_lanes(product, scaled).round() + F32::from_array(simd, zero);
                        clamp_lanes(narrow_lanes(sum, moved), range).to_array()
                    }
                )
            }
            Self::ToFloat8(dtype) => {
                let format = Format { overflow: Overflow::Saturate, ..format_of(dtype) };
                walk!(
                    [format] | simd,
                    x,
                    scale,
                    _zero | {
                        Codec::encode(
                            format,
                            F32::from_array(simd, x) / F32::from_array(simd, scale),
                        )
                    }
                )
            }
            Self::FromBytes(Dtype::Byte) => {
                walk!(
                    [] | simd,
                    x,
                    scale,
                    zero | restored(lanes::Byte.decode(simd, x), scale, zero)
                )
            }
            Self::FromBytes(Dtype::Char) => {
                walk!(
                    [] | simd,
                    x,
                    scale,
                    zero | restored(lanes::Char.decode(simd, x), scale, zero)
                )
            }
            Self::FromBytes(dtype) => {
                let format = format_of(dtype);
                walk!(
                    [format] | simd,
                    x,
                    scale,
                    zero | restored(Codec::decode(format, simd, x), scale, zero)
                )
            }
            Self::FromInts => walk!(
                [] | simd,
                x,
                scale,
                zero | {
                    let (x, zero): ([i32; LANES], [f64; LANES]) = (x, zero);
                    let difference = array::from_fn(|lane| f64::from(x[lane]) - zero[lane]);
                    (to_f32(simd, difference) * to_f32(simd, scale)).to_array()
                }
            ),
            Self::FromSteps(precision) => walk!(
                [precision] | simd,
                x,
                scale,
                zero | {
                    let x = narrow_lanes(precision, F32::from_array(simd, x));
                    let difference = narrow_lanes(precision, x - F32::from_array(simd, zero));
                    (difference * F32::from_array(simd, scale)).to_array()
                }
            ),
            Self::Wide(wide) if pattern.per_element => {
                pattern.walk::<true, _, _, _>(source, target, |x, s, z| wide.lanes(&x, &s, &z))
            }
            Self::Wide(wide) => {
                pattern.walk::<false, _, _, _>(source, target, |x, s, z| wide.lanes(&x, &s, &z))
            }
        }
    }
}

impl Wide {
    #[inline(never)]
    fn lanes(&self, x: &[f64; LANES], scale: &[f64; LANES], zero: &[f64; LANES]) -> [f64; LANES] {
        array::from_fn(|lane| self.one(x[lane], scale[lane], zero[lane]))
    }

    #[inline(never)]
    fn one(&self, x: f64, scale: f64, zero: f64) -> f64 {
        match *self {
            Self::ToSteps { product, range } => {
                clamp(round(narrow(product, x * scale)) + zero, range)
            }
            Self::ToFloat8 { largest } => {
                clamp(narrow(FloatDType::F32, x) / scale, [-largest, largest])
            }
            Self::FromSteps(precision) => narrow(precision, narrow(precision, x) - zero) * scale,
        }
    }
}

fn format_of(dtype: Dtype) -> Format {
    dtype.float8_format().expect("these formulas are chosen for float8 dtypes")
}

#[inline(always)]
fn to_f32<S: Simd>(simd: S, values: [f64; LANES]) -> F32<S> {
    F32::from_array(simd, array::from_fn(|lane| values[lane] as f32))
}

#[inline(always)]
fn whole<S: Simd>(product: F32<S>, nan: f32) -> F32<S> {
    product.is_nan().select_f32(F32::splat(product.simd(), nan), product.round())
}

/// Keeps a NaN.
#[inline(always)]
fn clamp_lanes<S: Simd>(values: F32<S>, [min, max]: [f32; 2]) -> F32<S> {
    F32::splat(values.simd(), max).min(F32::splat(values.simd(), min).max(values))
}

#[inline(always)]
fn to_ints<S: Simd>(product: F32<S>, zero: [f64; LANES], range: [f64; 2]) -> [i32; LANES] {
    let sum = (whole(product, 0.0).to_f64() + F64::from_array(product.simd(), zero)).to_array();
    // Added to a whole number, this leaves it in the low bits.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    array::from_fn(|lane| (clamp(sum[lane], range) + SHIFT).to_bits() as i32)
}

#[inline(always)]
fn restored<S: Simd>(x: F32<S>, scale: [f32; LANES], zero: [f32; LANES]) -> [f32; LANES] {
    ((x - F32::from_array(x.simd(), zero)) * F32::from_array(x.simd(), scale)).to_array()
}
