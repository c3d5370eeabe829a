//! A formula, with the way that it wants its scales and zero points.

use bytemuck::{cast_slice_mut, must_cast_mut, must_cast_slice};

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
            self.prepare_wide(cast_slice_mut(scales), cast_slice_mut(zeros));
        } else {
            self.prepare_narrow(cast_slice_mut(scales), cast_slice_mut(zeros));
        }
    }

    /// The pattern of one scale and one zero point, whose entries go in `room`.
    #[inline(always)]
    pub fn uniform<'a>(&self, [scale, zero]: [f64; 2], room: &'a mut [f64; 2]) -> Pattern<'a> {
        if self.formula.has_wide_entries() {
            *room = [scale, zero];
            let (scale, zero) = room.split_at_mut(1);
            self.prepare_wide(scale, zero);
            return Pattern::uniform(must_cast_slice(scale), must_cast_slice(zero));
        }
        let [scale_entry, zero_entry, ..]: &mut [[f32; 1]; 4] = must_cast_mut(room);
        (*scale_entry, *zero_entry) = ([scale as f32], [zero as f32]);
        self.prepare_narrow(scale_entry, zero_entry);
        Pattern::uniform(must_cast_slice(scale_entry), must_cast_slice(zero_entry))
    }

    #[inline(always)]
    fn prepare_narrow(&self, scales: &mut [f32], zeros: &mut [f32]) {
        if let Some(precision) = self.reciprocal {
            scales.iter_mut().for_each(|scale| *scale = 1.0 / *scale);
            narrow_all(precision, scales);
        }
        narrow_all(self.zero_precision, zeros);
    }

    fn prepare_wide(&self, scales: &mut [f64], zeros: &mut [f64]) {
        if let Some(precision) = self.reciprocal {
            scales
                .iter_mut()
                .for_each(|scale| *scale = narrow(precision, 1.0 / narrow(precision, *scale)));
        }
        zeros.iter_mut().for_each(|zero| *zero = narrow(self.zero_precision, *zero));
    }
}

#[inline]
fn narrow_all(precision: FloatDType, values: &mut [f32]) {
    if matches!(precision, FloatDType::F16 | FloatDType::BF16) {
        values.iter_mut().for_each(|value| *value = narrow_f32(precision, *value));
    }
}
