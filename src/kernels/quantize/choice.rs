//! From the least and the greatest value of each block to its scale and its zero point, in place.
//!
//! The loops select rather than branch, so that the compiler vectorises them.

use core::iter::zip;

use super::precision::{clamp, narrow, promote, round};
use crate::simd::dispatch;
use crate::{FloatDType, f16};

/// How torchao maps the values of a block, and zero, onto the quantized range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MappingType {
    /// Zero is in the middle, and the largest size spans half of the range.
    Symmetric,
    /// Zero is in the middle, and the scale is the least at which neither end is clipped.
    SymmetricNoClippingErr,
    /// The least value is the start of the range, and the greatest is its end.
    Asymmetric,
}

/// ExecuTorch's choice. Where it narrows to `f32` decides the last bits.
///
/// ```text
/// scale = (high - low) / (max - min), or 0.1 if that has no reciprocal
/// if scale is below the smallest: raise it to that, and stretch low and high alike
/// zero point = what puts low at min, or high at max, whichever errs less
/// ```
pub(crate) fn decomposed([min, max]: [f64; 2], lows: &mut [f64], highs: &mut [f64]) {
    const SMALLEST_SCALE: f32 = 6.1e-5;
    /// The greatest `f32` whose reciprocal overflows.
    const NO_RECIPROCAL: f32 = f32::MIN_POSITIVE / 4.0;

    let span = SMALLEST_SCALE * (max - min) as f32;
    // ExecuTorch takes the absolute value in 32 bits, where that of the least is itself.
    let min_size = f64::from((min as i32).wrapping_abs());
    dispatch!(|_simd| {
        // Copies, which the compiler knows that no store changes.
        let (min, max, span, min_size) = (min, max, span, min_size);
        for (low_out, high_out) in zip(&mut *lows, &mut *highs) {
            let finite = [f32::MIN.into(), f32::MAX.into()];
            let (low, high) = (clamp(*low_out, finite) as f32, clamp(*high_out, finite) as f32);
            let scale = (f64::from(high) - f64::from(low)) / (max - min);
            let scale = if scale as f32 <= NO_RECIPROCAL { 0.1 } else { scale };

            let stretch = SMALLEST_SCALE / scale as f32;
            let far_low = if high == 0.0 { -span } else { low * stretch };
            let far_high = if low == 0.0 { span } else { high * stretch };
            let (low, high, scale) = match scale < SMALLEST_SCALE.into() {
                true => (far_low, far_high, SMALLEST_SCALE.into()),
                false => (low, high, scale),
            };

            let (low, high) = (f64::from(low) / scale, f64::from(high) / scale);
            let from_low = min_size - low.abs() < max.abs() - high.abs();
            let zero = if from_low { min - low } else { max - high };
            let inside = (min <= zero) & (zero <= max);
            *low_out = scale;
            *high_out = clamp(if inside { round((zero as f32).into()) } else { zero }, [min, max]);
        }
    });
}

/// The arguments of torchao's choice.
pub(crate) struct Affine {
    pub mapping: MappingType,
    pub range: [f64; 2],
    pub eps: Option<f64>,
}

impl Affine {
    /// Rounds each step to `precision`.
    pub fn choose(&self, precision: FloatDType, lows: &mut [f64], highs: &mut [f64]) {
        if precision == FloatDType::F32 {
            dispatch!(|_simd| self.choose_inline(FloatDType::F32, lows, highs));
        } else {
            self.choose_inline(precision, lows, highs);
        }
    }

    #[inline(always)]
    fn choose_inline(&self, precision: FloatDType, lows: &mut [f64], highs: &mut [f64]) {
        let rounded = |value| narrow(precision, value);
        // PyTorch divides by a Python number without rounding it to less than `f32`.
        let divisor = |value| narrow(promote(precision, FloatDType::F32), value);
        let [min, max] = self.range;
        let eps = rounded(self.eps.unwrap_or(match precision {
            FloatDType::F16 => f16::MIN_POSITIVE.to_f64(),
            FloatDType::F64 => f64::MIN_POSITIVE,
            _ => f32::MIN_POSITIVE.into(),
        }));
        let raised = |scale: f64| if (scale < eps) | eps.is_nan() { eps } else { scale };
        let middle = rounded((((max + min + 1.0) / 2.0) as i64) as f64);
        let (span, ends) = (divisor(max - min), [rounded(min), rounded(max)]);
        let blocks = zip(lows, highs);
        match self.mapping {
            MappingType::Symmetric => {
                for (low, high) in blocks {
                    let size = if -*low > *high { -*low } else { *high };
                    (*low, *high) = (raised(rounded(size / (span / 2.0))), middle);
                }
            }
            MappingType::SymmetricNoClippingErr => {
                for (low, high) in blocks {
                    let (below, above) =
                        (rounded(*low / divisor(min)), rounded(*high / divisor(max)));
                    (*low, *high) = (raised(if below > above { below } else { above }), middle);
                }
            }
            MappingType::Asymmetric => {
                for (low, high) in blocks {
                    let scale = raised(rounded(rounded(*high - *low) / span));
                    let zero = rounded(ends[0] - round(rounded(*low / scale)));
                    (*low, *high) = (scale, clamp(zero, ends));
                }
            }
        }
    }
}
