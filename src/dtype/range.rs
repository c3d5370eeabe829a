//! Which numbers a dtype can hold.

use super::{ET_ScalarType as Dtype, Scalar};
use crate::{ErrorKind, bf16, f16};

impl Dtype {
    /// The least and the greatest value, unless this is a floating-point or complex type. Quantized
    /// and bit types count as the integers that they store.
    pub(crate) fn integer_range(self) -> Option<[i128; 2]> {
        let bits = 8 * self.element_size();
        match self {
            _ if self.is_floating_point() || self.complex_part().is_some() => None,
            Self::Bool => Some([0, 1]),
            Self::Char | Self::Short | Self::Int | Self::Long | Self::QInt8 | Self::QInt32 => {
                Some([-1 << (bits - 1), (1 << (bits - 1)) - 1])
            }
            _ => Some([0, (1 << bits) - 1]),
        }
    }

    /// The largest finite value of a floating-point or complex type.
    fn largest(self) -> f64 {
        match (self, self.float8_format()) {
            (_, Some(format)) => format.decode(format.largest).into(),
            (Self::Double | Self::ComplexDouble, _) => f64::MAX,
            (Self::Half, _) => f16::MAX.to_f32().into(),
            (Self::BFloat16, _) => bf16::MAX.to_f32().into(),
            // PyTorch holds `ComplexHalf` to this too.
            _ => f32::MAX.into(),
        }
    }
}

impl Scalar {
    /// Checks that this converts to `dtype` without what PyTorch calls an overflow.
    pub(crate) fn check_fits(self, dtype: Dtype) -> Result<(), ErrorKind> {
        let Some([least, greatest]) = dtype.integer_range() else {
            let (size, largest) = (self.to_f64().abs(), dtype.largest());
            let has_infinity = dtype.float8_format().is_none() || dtype == Dtype::Float8_e5m2;
            let is_outside = size > largest && !(has_infinity && size.is_infinite());
            return if is_outside {
                Err(ErrorKind::outside([-largest, largest], self))
            } else {
                Ok(())
            };
        };
        // An unsigned type takes a negative integer whose magnitude fits, and wraps it.
        let least = if least == 0 && matches!(self, Self::Int(_)) { -greatest } else { least };
        let fits = match self {
            Self::Bool(_) => true,
            _ if dtype == Dtype::Bool => true,
            Self::Int(value) => (least..=greatest).contains(&value.into()),
            Self::Float(value) => (least as f64..(greatest + 1) as f64).contains(&value),
        };
        if fits { Ok(()) } else { Err(ErrorKind::outside([least as f64, greatest as f64], self)) }
    }
}
