//! From a fill value to the bytes of an element, by PyTorch's rules for what fits.

use bytemuck::{Pod, must_cast};

use crate::kernels::pad::Pattern;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Scalar, bf16, f16};

pub(super) const ZEROS: Pattern = [0; size_of::<Pattern>()];

/// `value` as elements of `dtype`. Quantized and bit types take it as the integer that they store.
#[inline]
pub(super) fn pattern_of(value: Scalar, dtype: Dtype) -> Result<Pattern, Error> {
    if value.to_f64().to_bits() == 0 {
        return Ok(ZEROS);
    }
    let pattern = match dtype {
        Dtype::Bool => Ok(repeated(u8::from(value.to_f64() != 0.0))),
        _ if dtype.is_floating_point() || dtype.complex_part().is_some() => float(value, dtype),
        _ => integer(value, dtype),
    };
    pattern.map_err(|range| ErrorKind::outside(range, value).at("value"))
}

/// The elements, or else the least and the greatest value that would do.
type Fitted = Result<Pattern, [f64; 2]>;

fn repeated<T: Pod>(element: T) -> Pattern {
    let mut words = [0_u64; size_of::<Pattern>() / 8];
    bytemuck::cast_slice_mut(&mut words).fill(element);
    must_cast(words)
}

fn integer(value: Scalar, dtype: Dtype) -> Fitted {
    let signed = matches!(
        dtype,
        Dtype::Char | Dtype::Short | Dtype::Int | Dtype::Long | Dtype::QInt8 | Dtype::QInt32
    );
    let end = 1_i128 << (8 * dtype.element_size() - usize::from(signed));
    let least = match value {
        _ if signed => -end,
        // An unsigned type takes a negative integer whose magnitude fits, and wraps it.
        Scalar::Int(_) => 1 - end,
        _ => 0,
    };
    let (whole, fits) = match value {
        Scalar::Bool(value) => (value.into(), true),
        Scalar::Int(value) => (value.into(), (least..end).contains(&value.into())),
        Scalar::Float(value) => (value as i128, (least as f64..end as f64).contains(&value)),
    };
    if !fits {
        return Err([least as f64, (end - 1) as f64]);
    }
    Ok(match dtype.element_size() {
        1 => repeated(whole as u8),
        2 => repeated(whole as u16),
        4 => repeated(whole as u32),
        _ => repeated(whole as u64),
    })
}

fn float(value: Scalar, dtype: Dtype) -> Fitted {
    let double = value.to_f64();
    let single = if let Scalar::Int(value) = value { value as f32 } else { double as f32 };
    let format = dtype.float8_format();
    let (largest, pattern) = match dtype {
        _ if format.is_some() => {
            let format = dtype.expect_float8();
            (format.decode(format.largest), repeated(format.encode(single)))
        }
        Dtype::Double => return Ok(repeated(double)),
        Dtype::ComplexDouble => return Ok(repeated([double, 0.0])),
        Dtype::Half => (f16::MAX.to_f32(), repeated(f16::from_f32(single))),
        Dtype::BFloat16 => (bf16::MAX.to_f32(), repeated(bf16::from_f32(single))),
        // PyTorch holds this one to the range of `f32`.
        Dtype::ComplexHalf => (f32::MAX, repeated([f16::from_f32(single), f16::ZERO])),
        Dtype::ComplexFloat => (f32::MAX, repeated([single, 0.0])),
        _ => (f32::MAX, repeated(single)),
    };
    let has_infinity = format.is_none() || dtype == Dtype::Float8_e5m2;
    let is_outside = double.abs() > largest.into() && !(has_infinity && double.is_infinite());
    if is_outside { Err([-largest, largest].map(f64::from)) } else { Ok(pattern) }
}
