//! The arithmetic of each kind of quantization, on an element `x`, a scale and a zero point.

use core::array;

use bytemuck::cast;

use super::pattern::{Pattern, Run};
use super::precision::{clamp, narrow, narrow_lanes, round};
use crate::dtype::float8::Format;
use crate::kernels::lanes::{self, Codec, SHIFT};
use crate::kernels::with_zeros;
use crate::simd::{F32, F64, I32, LANES, Simd, dispatch};
use crate::{ET_ScalarType as Dtype, FloatDType, Overflow};

/// A loop of its own. Those that multiply to quantize are given the reciprocal of the scale.
#[derive(Clone, Copy)]
pub(crate) enum Formula {
    /// `clamp(round(x * scale) + zero)` from `f32` to bytes, for [small](Self::SMALL) whole zero
    /// points. A product that is NaN counts as zero.
    ToBytes { range: [f32; 2] },
    /// The same, but a product that is NaN gives the byte 0.
    ToBytesOrZero { range: [f32; 2] },
    /// As `ToBytes`, to `i32` and for any whole zero points.
    ToInts { range: [f64; 2] },
    /// The same from `f64`, in which it multiplies.
    DoublesToInts { range: [f64; 2] },
    /// The same from `f32` to `f32`, rounding the product and the sum to a precision each. If it
    /// `adds_first`, the sum is made a whole number, and not the product.
    ToSteps { product: FloatDType, sum: FloatDType, adds_first: bool, range: [f32; 2] },
    /// `x / scale`, saturated to a float8 dtype.
    ToFloat8(Dtype),
    /// `(x - zero) * scale` to `f32`, from any stored dtype of one or two bytes.
    FromCodes(Dtype),
    /// The same from `i32`, with an exact difference.
    FromInts,
    /// The same from `f32`, rounding each step.
    FromSteps(Roundings),
    /// All in `f64`, an element at a time.
    Wide(Wide),
}

/// The formulas that round each step, for when an `f32` cannot hold one.
#[derive(Clone, Copy)]
pub(crate) enum Wide {
    /// As [`Formula::ToSteps`], with the sum in `f64`.
    ToSteps { product: FloatDType, adds_first: bool, range: [f64; 2] },
    /// As [`Formula::ToFloat8`], for a dtype with this largest value.
    ToFloat8 { largest: f64 },
    /// As [`Formula::FromSteps`].
    FromSteps(Roundings),
}

/// What each step of `(x - zero) * scale` is rounded to.
#[derive(Clone, Copy)]
pub(crate) struct Roundings {
    pub x: FloatDType,
    /// The integer dtype in which the difference wraps around, before it is rounded.
    pub wrap: Option<Dtype>,
    pub difference: FloatDType,
    /// Only the wide formula heeds this: the other's scales are `f32` already.
    pub scale: FloatDType,
    pub product: FloatDType,
}

impl Roundings {
    /// For a difference that is taken in `precision`, and nothing else to round.
    #[inline]
    pub fn subtracting_in(precision: FloatDType) -> Self {
        let (scale, product) = (FloatDType::F64, FloatDType::F64);
        Self { x: precision, wrap: None, difference: precision, scale, product }
    }

    /// `[least, mask]`, by which a difference `d` wraps to `((d - least) & mask) + least`.
    #[inline(always)]
    fn wrapping(self) -> Option<[i64; 2]> {
        let span = 1 << (8 * self.wrap?.element_size());
        Some([if self.wrap == Some(Dtype::Byte) { 0 } else { -span / 2 }, span - 1])
    }
}

impl Formula {
    /// The size up to which a zero point is small.
    pub const SMALL: i64 = 1 << 21;

    /// What it reads, and what it writes.
    #[inline]
    pub fn dtypes(&self) -> [Dtype; 2] {
        match *self {
            Self::ToBytes { .. } | Self::ToBytesOrZero { .. } => [Dtype::Float, Dtype::Byte],
            Self::ToInts { .. } => [Dtype::Float, Dtype::Int],
            Self::DoublesToInts { .. } => [Dtype::Double, Dtype::Int],
            Self::ToSteps { .. } | Self::FromSteps(_) => [Dtype::Float, Dtype::Float],
            Self::ToFloat8(dtype) => [Dtype::Float, dtype],
            Self::FromCodes(dtype) => [dtype, Dtype::Float],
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

    /// Converts all of `source` into all of `target`, and moves `pattern` on by as much.
    #[inline]
    pub fn run(&self, pattern: &mut Pattern<'_>, source: &[u8], target: &mut [u8]) {
        let sizes = self.dtypes().map(Dtype::element_size);
        let len = source.len() >> sizes[0].ilog2();
        let done =
            if len < LANES { 0 } else { self.walk(pattern, &mut Run { source, target, len }) };
        if done < len {
            let (source, target) = (&source[done * sizes[0]..], &mut target[done * sizes[1]..]);
            self.walk_padded(pattern, Run { source, target, len: len - done }, sizes);
        }
    }

    /// Pads an end of less than a vector for the same loop, so that it cannot disagree with the rest.
    #[inline(never)]
    fn walk_padded(&self, pattern: &mut Pattern<'_>, end: Run<'_>, [from, to]: [usize; 2]) {
        const ROOM: usize = 2 * LANES;
        with_zeros::<{ 2 * ROOM * size_of::<f64>() }, _>(ROOM * (from + to), |buffer| {
            let (source, target) = buffer.split_at_mut(ROOM * from);
            source[..end.source.len()].copy_from_slice(end.source);
            self.walk(pattern, &mut Run { source, target, len: end.len });
            end.target.copy_from_slice(&target[..end.target.len()]);
        });
    }

    fn walk(&self, pattern: &mut Pattern<'_>, run: &mut Run<'_>) -> usize {
        /// Compiles the body for each level, and runs the current one.
        macro_rules! walk {
            ($worth:ident: $constants:tt |$simd:ident, $x:ident, $scale:ident, $zero:ident|
             $body:block) => {
                walk!($worth: $constants |$simd, $x, $scale, $zero| $body or |_, _, _| None)
            };
            ($worth:ident: [$($constant:ident),*] |$simd:ident, $x:ident, $scale:ident, $zero:ident|
             $body:block or $four:expr) => {
                dispatch!(|$simd| {
                    // Copies, which the compiler knows that no store changes.
                    $(let $constant = $constant;)*
                    pattern.walk::<$worth, _, _, _>(
                        run,
                        #[inline(always)]
                        |$x, $scale, $zero| $body,
                        #[inline(always)]
                        $four,
                    )
                })
            };
        }
        const COMMON: bool = true;
        const RARE: bool = false;

        match *self {
            Self::ToBytes { range } => walk!(COMMON: [range] |simd, x, scale, zero| {
                let product = F32::from_array(simd, x) * F32::from_array(simd, scale);
                let shifted = product.is_nan().select(F32::splat(simd, SHIFT), product + SHIFT);
                clamp_shifted(shifted + F32::from_array(simd, zero), range).low_u8()
            } or |x, scale, zero| four_to_bytes(simd, x, scale, zero, range)),
            Self::ToBytesOrZero { range } => walk!(COMMON: [range] |simd, x, scale, zero| {
                let product = F32::from_array(simd, x) * F32::from_array(simd, scale);
                let clamped = clamp_shifted(product + SHIFT + F32::from_array(simd, zero), range);
                product.is_nan().select(I32::splat(simd, 0), clamped).low_u8()
            } or |x, scale, zero| four_to_bytes(simd, x, scale, zero, range)),
            Self::ToInts { range } => walk!(RARE: [range] |simd, x, scale, zero| {
                to_ints(F32::from_array(simd, x) * to_f32(simd, scale), zero, range)
            }),
            Self::DoublesToInts { range } => walk!(RARE: [range] |simd, x, scale, zero| {
                let product = F64::from_array(simd, x) * F64::from_array(simd, scale);
                to_ints(to_f32(simd, product.to_array()), zero, range)
            }),
            Self::ToSteps { product, sum, adds_first, range } => {
                walk!(RARE: [product, sum, adds_first, range] |simd, x, scale, zero| {
                    let scaled = F32::from_array(simd, x) * F32::from_array(simd, scale);
                    let scaled = narrow_lanes(product, scaled);
                    let scaled = if adds_first { scaled } else { scaled.round() };
                    let moved = narrow_lanes(sum, scaled + F32::from_array(simd, zero));
                    clamp_lanes(if adds_first { moved.round() } else { moved }, range).to_array()
                })
            }
            Self::ToFloat8(dtype) => {
                let format = Format { overflow: Overflow::Saturate, ..dtype.expect_float8() };
                walk!(RARE: [format] |simd, x, scale, _zero| {
                    Codec::encode(format, F32::from_array(simd, x) / F32::from_array(simd, scale))
                })
            }
            Self::FromCodes(Dtype::Byte) => walk!(COMMON: [] |simd, x, scale, zero| {
                restored(lanes::Byte.decode(simd, x), scale, zero)
            } or |x, scale, zero| four_restored(simd, lanes::Byte, x, scale, zero)),
            Self::FromCodes(Dtype::Char) => walk!(COMMON: [] |simd, x, scale, zero| {
                restored(lanes::Char.decode(simd, x), scale, zero)
            } or |x, scale, zero| four_restored(simd, lanes::Char, x, scale, zero)),
            Self::FromCodes(Dtype::UInt16) => walk!(RARE: [] |simd, x, scale, zero| {
                restored(lanes::UInt16.decode(simd, x), scale, zero)
            }),
            Self::FromCodes(Dtype::Short) => walk!(RARE: [] |simd, x, scale, zero| {
                restored(lanes::Short.decode(simd, x), scale, zero)
            }),
            Self::FromCodes(dtype) => {
                let format = dtype.expect_float8();
                walk!(RARE: [format] |simd, x, scale, zero| {
                    restored(Codec::decode(format, simd, x), scale, zero)
                })
            }
            Self::FromInts => walk!(RARE: [] |simd, x, scale, zero| {
                let (x, zero): ([i32; LANES], [f64; LANES]) = (x, zero);
                let difference = array::from_fn(|lane| f64::from(x[lane]) - zero[lane]);
                (to_f32(simd, difference) * to_f32(simd, scale)).to_array()
            }),
            Self::FromSteps(to) => walk!(RARE: [to] |simd, x, scale, zero| {
                let x = narrow_lanes(to.x, F32::from_array(simd, x));
                let mut difference = x - F32::from_array(simd, zero);
                if let Some([least, mask]) = to.wrapping() {
                    let raised = difference.truncate_to_i32() - least as i32;
                    difference = ((raised & mask as i32) + least as i32).to_f32();
                }
                let product = narrow_lanes(to.difference, difference) * F32::from_array(simd, scale);
                narrow_lanes(to.product, product).to_array()
            }),
            Self::Wide(wide) => wide.walk(pattern, run),
        }
    }
}

impl Wide {
    /// Apart, so that its vectors are not on the stack under the other formulas.
    #[inline(never)]
    fn walk(&self, pattern: &mut Pattern<'_>, run: &mut Run<'_>) -> usize {
        pattern.walk::<false, _, _, _>(run, |x, s, z| self.lanes(&x, &s, &z), |_, _, _| None)
    }

    #[inline(never)]
    fn lanes(&self, x: &[f64; LANES], scale: &[f64; LANES], zero: &[f64; LANES]) -> [f64; LANES] {
        array::from_fn(|lane| self.one(x[lane], scale[lane], zero[lane]))
    }

    #[inline(never)]
    fn one(&self, x: f64, scale: f64, zero: f64) -> f64 {
        match *self {
            Self::ToSteps { product, adds_first, range } => {
                let scaled = narrow(product, x * scale);
                clamp(if adds_first { round(scaled + zero) } else { round(scaled) + zero }, range)
            }
            Self::ToFloat8 { largest } => {
                clamp(narrow(FloatDType::F32, x) / scale, [-largest, largest])
            }
            Self::FromSteps(to) => {
                let mut difference = narrow(to.x, x) - zero;
                if let Some([least, mask]) = to.wrapping() {
                    difference = (((difference as i64 - least) & mask) + least) as f64;
                }
                narrow(to.product, narrow(to.difference, difference) * narrow(to.scale, scale))
            }
        }
    }
}

#[inline(always)]
fn to_f32<S: Simd>(simd: S, values: [f64; LANES]) -> F32<S> {
    F32::from_array(simd, array::from_fn(|lane| values[lane] as f32))
}

#[inline(always)]
fn clamp_shifted<S: Simd>(values: F32<S>, [min, max]: [f32; 2]) -> I32<S> {
    let (min, max) =
        (F32::splat(values.simd(), min + SHIFT), F32::splat(values.simd(), max + SHIFT));
    values.to_bits().max(min.to_bits()).min(max.to_bits())
}

/// [`Formula::ToBytes`] with saturating instructions, for everyday values and zero points.
#[inline(always)]
fn four_to_bytes<S: Simd>(
    simd: S,
    x: &[[f32; LANES]; 4],
    scale: f32,
    zero: f32,
    [min, max]: [f32; 2],
) -> Option<[[u8; LANES]; 4]> {
    // A `u8` less 128 is an `i8`, which flipping the top bit undoes.
    let bias = if max > 127.0 { 128 } else { 0 };
    let low_bits = |value: f32| (value + SHIFT).to_bits() as i16 - bias;
    if zero.abs() > 8192.0 {
        return None;
    }
    let (offset, min, max) = (low_bits(zero), low_bits(min) as i8, low_bits(max) as i8);
    let [a, b, c, d] = *x;
    let (a, b) = (F32::from_array(simd, a) * scale, F32::from_array(simd, b) * scale);
    let (c, d) = (F32::from_array(simd, c) * scale, F32::from_array(simd, d) * scale);
    let mut codes = F32::try_round_to_i8([a, b, c, d], offset)?;
    if (min, max) != (i8::MIN, i8::MAX) {
        codes.iter_mut().for_each(|code| *code = (*code).max(min).min(max));
    }
    codes.iter_mut().for_each(|code| *code ^= bias as i8);
    Some(cast(codes))
}

/// Keeps a NaN.
#[inline(always)]
fn clamp_lanes<S: Simd>(values: F32<S>, [min, max]: [f32; 2]) -> F32<S> {
    F32::splat(values.simd(), max).min(F32::splat(values.simd(), min).max(values))
}

#[inline(always)]
fn to_ints<S: Simd>(product: F32<S>, zero: [f64; LANES], range: [f64; 2]) -> [i32; LANES] {
    let simd = product.simd();
    let whole = product.is_nan().select(F32::splat(simd, 0.0), product.round());
    let sum = (whole.to_f64() + F64::from_array(simd, zero)).to_array();

    const WIDE_SHIFT: f64 = (3_u64 << 51) as f64;
    array::from_fn(|lane| (clamp(sum[lane], range) + WIDE_SHIFT).to_bits() as i32)
}

#[inline(always)]
fn restored<S: Simd>(x: F32<S>, scale: [f32; LANES], zero: [f32; LANES]) -> [f32; LANES] {
    ((x - F32::from_array(x.simd(), zero)) * F32::from_array(x.simd(), scale)).to_array()
}

/// [`restored`] four times, which spares the loop's own work, where the registers hold as much.
#[inline(always)]
fn four_restored<S: Simd, C: Codec>(
    simd: S,
    codec: C,
    x: &[[C::Raw; LANES]; 4],
    scale: f32,
    zero: f32,
) -> Option<[[f32; LANES]; 4]> {
    let (scale, zero) = ([scale; LANES], [zero; LANES]);
    let fours = [
        restored(codec.decode(simd, x[0]), scale, zero),
        restored(codec.decode(simd, x[1]), scale, zero),
        restored(codec.decode(simd, x[2]), scale, zero),
        restored(codec.decode(simd, x[3]), scale, zero),
    ];
    S::IS_ROOMY.then_some(fours)
}
