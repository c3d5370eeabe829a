//! A formula, with the way that it wants its scales and zero points.

use bytemuck::{bytes_of_mut, cast_slice_mut};

use super::precision::{narrow, narrow_f32};
use super::{Formula, Pattern};
use crate::{ET_ScalarType as Dtype, FloatDType};

/// Quantizes or dequantizes, between the plain dtypes `from` and `to`.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub formula: Formula,
    pub from: Dtype,
    pub to: Dtype,
    /// The precision of the scale's reciprocal, for a formula that takes that.
    pub reciprocal: Option<FloatDType>,
    /// What zero points are rounded to.
    pub zero_precision: FloatDType,
}

impl Kernel {
    /// One that takes scales and zero points as they are.
    #[inline]
    pub fn new(formula: Formula, from: Dtype, to: Dtype) -> Self {
        Self { formula, from, to, reciprocal: None, zero_precision: FloatDType::F64 }
    }

    /// The dtype of a pattern's scales and zero points.
    #[inline]
    pub fn entry_dtype(&self) -> Dtype {
        if self.formula.has_wide_entries() { Dtype::Double } else { Dtype::Float }
    }

    /// The work for an element, in bytes copied or what takes as long.
    #[inline]
    pub fn cost(&self) -> usize {
        let arithmetic = match self.formula {
            Formula::FromCodes(Dtype::Byte | Dtype::Char)
            | Formula::ToBytes { .. }
            | Formula::ToBytesOrZero { .. } => 0,
            Formula::Wide(_) => 64,
            _ => 8,
        };
        self.from.element_size() + self.to.element_size() + arithmetic
    }

    /// Turns scales and zero points of the [entry dtype](Self::entry_dtype) into a pattern's.
    pub fn prepare(&self, scales: &mut [u8], zeros: &mut [u8]) {
        if self.formula.has_wide_entries() {
            let (scales, zeros): (&mut [f64], &mut [f64]) =
                (cast_slice_mut(scales), cast_slice_mut(zeros));
            if let Some(to) = self.reciprocal {
                scales.iter_mut().for_each(|scale| *scale = narrow(to, 1.0 / narrow(to, *scale)));
            }
            zeros.iter_mut().for_each(|zero| *zero = narrow(self.zero_precision, *zero));
        } else {
            let scales: &mut [f32] = cast_slice_mut(scales);
            if let Some(to) = self.reciprocal {
                scales.iter_mut().for_each(|scale| *scale = 1.0 / *scale);
                narrow_all(to, scales);
            }
            narrow_all(self.zero_precision, cast_slice_mut(zeros));
        }
    }

    /// The pattern of one scale and one zero point, which are made its entries where they are.
    #[inline]
    pub fn uniform<'a>(&self, scale_and_zero: &'a mut [f64; 2]) -> Pattern<'a> {
        let [scale, zero] = scale_and_zero.each_mut().map(|number| {
            let (single, bytes) = ((*number as f32).to_ne_bytes(), bytes_of_mut(number));
            if self.formula.has_wide_entries() {
                return bytes;
            }
            bytes[..4].copy_from_slice(&single);
            &mut bytes[..4]
        });
        self.prepare(scale, zero);
        Pattern::uniform(scale, zero)
    }
}

#[inline]
fn narrow_all(precision: FloatDType, values: &mut [f32]) {
    if matches!(precision, FloatDType::F16 | FloatDType::BF16) {
        values.iter_mut().for_each(|value| *value = narrow_f32(precision, *value));
    }
}
