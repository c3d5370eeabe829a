//! From a fill value to the bytes of an element, by PyTorch's rules for what fits.

use bytemuck::{Pod, must_cast};

use crate::kernels::pad::Pattern;
use crate::{ET_ScalarType as Dtype, Error, Scalar, bf16, f16};

pub(super) const ZEROS: Pattern = [0; size_of::<Pattern>()];

/// `value` as elements of `dtype`. Quantized and bit types take it as the integer that they store.
#[inline]
pub(super) fn pattern_of(value: Scalar, dtype: Dtype) -> Result<Pattern, Error> {
    if value.to_f64().to_bits() == 0 {
        return Ok(ZEROS);
    }
    let pattern = match dtype {
        Dtype::Bool => Some(repeated(u8::from(value.to_f64() != 0.0))),
        _ if dtype.is_floating_point() || dtype.complex_part().is_some() => float(value, dtype),
        _ => integer(value, dtype),
    };
    pattern
        .ok_or(Error::invalid("value", "a number in the range of the dtype, found one outside it"))
}

fn repeated<T: Pod>(element: T) -> Pattern {
    let mut words = [0_u64; size_of::<Pattern>() / 8];
    bytemuck::cast_slice_mut(&mut words).fill(element);
    must_cast(words)
}

fn integer(value: Scalar, dtype: Dtype) -> Option<Pattern> {
    let signed = matches!(
        dtype,
        Dtype::Char | Dtype::Short | Dtype::Int | Dtype::Long | Dtype::QInt8 | Dtype::QInt32
    );
    let end = 1_i128 << (8 * dtype.element_size() - usize::from(signed));
    let lowest = if signed { -end } else { 0 };
    let whole = match value {
        Scalar::Bool(value) => value.into(),
        // An unsigned type takes a negative integer whose magnitude fits, and wraps it.
        Scalar::Int(value) if !signed => Some(value.into()).filter(|v: &i128| v.abs() < end)?,
        Scalar::Int(value) => Some(value.into()).filter(|v| (lowest..end).contains(v))?,
        Scalar::Float(value) => {
            (lowest as f64..end as f64).contains(&value).then_some(value as i128)?
        }
    };
    Some(match dtype.element_size() {
        1 => repeated(whole as u8),
        2 => repeated(whole as u16),
        4 => repeated(whole as u32),
        _ => repeated(whole as u64),
    })
}

fn float(value: Scalar, dtype: Dtype) -> Option<Pattern> {
    let double = value.to_f64();
    let single = if let Scalar::Int(value) = value { value as f32 } else { double as f32 };
    if let Some(format) = dtype.float8_format() {
        let has_infinity = dtype == Dtype::Float8_e5m2;
        let fits = fits(double, format.decode(format.largest));
        return (fits && (has_infinity || !double.is_infinite()))
            .then(|| repeated(format.encode(single)));
    }
    let (largest, pattern) = match dtype {
        Dtype::Double => return Some(repeated(double)),
        Dtype::ComplexDouble => return Some(repeated([double, 0.0])),
        Dtype::Half => (f16::MAX.to_f32(), repeated(f16::from_f32(single))),
        Dtype::BFloat16 => (bf16::MAX.to_f32(), repeated(bf16::from_f32(single))),
        // PyTorch holds this one to the range of `f32`.
        Dtype::ComplexHalf => (f32::MAX, repeated([f16::from_f32(single), f16::ZERO])),
        Dtype::ComplexFloat => (f32::MAX, repeated([single, 0.0])),
        _ => (f32::MAX, repeated(single)),
    };
    fits(double, largest).then_some(pattern)
}

fn fits(value: f64, largest: f32) -> bool {
    !value.is_finite() || value.abs() <= largest.into()
}
