//! The floating-point types that models compute in.

use crate::{ET_ScalarType, Error};

/// A floating-point type to compute in.
///
/// ```
/// use etbridge::{ET_ScalarType, FloatDType};
///
/// assert_eq!(ET_ScalarType::from(FloatDType::Flex32), ET_ScalarType::Float);
/// assert_eq!(FloatDType::try_from(ET_ScalarType::Float), Ok(FloatDType::F32));
/// assert!(FloatDType::try_from(ET_ScalarType::Int).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatDType {
    /// `f64`.
    F64,
    /// `f32`.
    F32,
    /// Stored as `f32`, by a caller who can do with less precision.
    Flex32,
    /// `f16`.
    F16,
    /// `bf16`.
    BF16,
}

impl From<FloatDType> for ET_ScalarType {
    fn from(dtype: FloatDType) -> Self {
        match dtype {
            FloatDType::F64 => Self::Double,
            FloatDType::F32 | FloatDType::Flex32 => Self::Float,
            FloatDType::F16 => Self::Half,
            FloatDType::BF16 => Self::BFloat16,
        }
    }
}

impl TryFrom<ET_ScalarType> for FloatDType {
    type Error = Error;

    fn try_from(dtype: ET_ScalarType) -> Result<Self, Error> {
        match dtype {
            ET_ScalarType::Double => Ok(Self::F64),
            ET_ScalarType::Float => Ok(Self::F32),
            ET_ScalarType::Half => Ok(Self::F16),
            ET_ScalarType::BFloat16 => Ok(Self::BF16),
            found => Err(Error::dtype("Half, BFloat16, Float or Double", found)),
        }
    }
}
