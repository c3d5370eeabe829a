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
    value.check_fits(dtype).map_err(|kind| kind.at("value"))?;
    Ok(match dtype {
        Dtype::Bool => repeated(u8::from(value.to_f64() != 0.0)),
        _ if dtype.integer_range().is_some() => integer(value, dtype),
        _ => float(value, dtype),
    })
}

fn repeated<T: Pod>(element: T) -> Pattern {
    let mut words = [0_u64; size_of::<Pattern>() / 8];
    bytemuck::cast_slice_mut(&mut words).fill(element);
    must_cast(words)
}

fn integer(value: Scalar, dtype: Dtype) -> Pattern {
    let whole = if let Scalar::Int(value) = value { value.into() } else { value.to_f64() as i128 };
    match dtype.element_size() {
        1 => repeated(whole as u8),
        2 => repeated(whole as u16),
        4 => repeated(whole as u32),
        _ => repeated(whole as u64),
    }
}

fn float(value: Scalar, dtype: Dtype) -> Pattern {
    let double = value.to_f64();
    let single = if let Scalar::Int(value) = value { value as f32 } else { double as f32 };
    match dtype {
        Dtype::Half => repeated(f16::from_f32(single)),
        Dtype::BFloat16 => repeated(bf16::from_f32(single)),
        Dtype::Float => repeated(single),
        Dtype::Double => repeated(double),
        Dtype::ComplexHalf => repeated([f16::from_f32(single), f16::ZERO]),
        Dtype::ComplexFloat => repeated([single, 0.0]),
        Dtype::ComplexDouble => repeated([double, 0.0]),
        _ => repeated(dtype.expect_float8().encode(single)),
    }
}
