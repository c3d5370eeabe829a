//! The dtypes and ranges that quantization takes.

use core::ops::{Bound, RangeBounds};

use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Scalar};

/// `quant_min` and `quant_max`, each the dtype's own where it is absent.
pub(crate) type Limits = [Option<Scalar>; 2];

#[inline]
pub(crate) fn limits(range: &impl RangeBounds<i64>) -> Limits {
    let included = |bound: Bound<&i64>, inwards: i64| match bound {
        Bound::Included(&end) => Some(end.into()),
        Bound::Excluded(&end) => Some(end.saturating_add(inwards).into()),
        Bound::Unbounded => None,
    };
    [included(range.start_bound(), 1), included(range.end_bound(), -1)]
}

#[inline]
pub(super) fn real(dtype: Dtype, argument: &'static str) -> Result<FloatDType, Error> {
    FloatDType::try_from(dtype).map_err(|error| error.at(argument))
}

/// The plain dtype of the numbers that a quantized `dtype` holds.
#[inline]
pub(crate) fn stored(dtype: Dtype, argument: &'static str) -> Result<Dtype, Error> {
    match dtype {
        Dtype::Byte | Dtype::QUInt8 => Ok(Dtype::Byte),
        Dtype::Char | Dtype::QInt8 => Ok(Dtype::Char),
        Dtype::Short => Ok(Dtype::Short),
        Dtype::UInt16 | Dtype::Bits16 => Ok(Dtype::UInt16),
        Dtype::Int | Dtype::QInt32 => Ok(Dtype::Int),
        _ if dtype.float8_format().is_some() => Ok(dtype),
        _ => {
            Err(Error::dtype("Byte, Char, Short, UInt16, Int or a float8 dtype", dtype)
                .at(argument))
        }
    }
}

/// The least and the greatest value of a [`stored`] dtype.
#[inline]
pub(super) fn bounds(stored: Dtype) -> [f64; 2] {
    match (stored, stored.float8_format()) {
        (_, Some(format)) => {
            let largest = f64::from(format.decode(format.largest));
            [-largest, largest]
        }
        (Dtype::Byte, _) => [u8::MIN.into(), u8::MAX.into()],
        (Dtype::Char, _) => [i8::MIN.into(), i8::MAX.into()],
        (Dtype::Short, _) => [i16::MIN.into(), i16::MAX.into()],
        (Dtype::UInt16, _) => [u16::MIN.into(), u16::MAX.into()],
        _ => [i32::MIN.into(), i32::MAX.into()],
    }
}

/// The range that `limits` name, which must lie in a [`stored`] dtype and not be empty.
#[inline]
pub(crate) fn range(limits: Limits, stored: Dtype) -> Result<[f64; 2], Error> {
    let [least, greatest] = bounds(stored);
    let checked = |limit: Option<Scalar>, from: f64, argument| match limit {
        Some(found) if !(from..=greatest).contains(&found.to_f64()) => {
            Err(ErrorKind::outside([from, greatest], found).at(argument))
        }
        _ => Ok(limit.map(Scalar::to_f64)),
    };
    let min = checked(limits[0], least, "quant_min")?.unwrap_or(least);
    Ok([min, checked(limits[1], min, "quant_max")?.unwrap_or(greatest)])
}

#[inline]
pub(super) fn zero_point(dtype: Dtype, argument: &'static str) -> Result<(), Error> {
    match dtype.is_integer() || FloatDType::try_from(dtype).is_ok() {
        true => Ok(()),
        false => {
            Err(Error::dtype("an integer, Half, BFloat16, Float or Double", dtype).at(argument))
        }
    }
}
