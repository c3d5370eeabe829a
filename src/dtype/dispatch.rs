//! From a dtype at run time to a type parameter.

/// Runs one generic body with `T` bound to the [`DType`](crate::DType) that a tag names.
///
/// The body gives a `Result`, and a dtype that is not served gives an [`Error`](crate::Error),
/// converted as by `?`. Each type served is one more copy of the body: list them to have fewer.
///
/// ```
/// use etbridge::{DType, ET_ScalarType, Error, with_dtype};
///
/// fn c_name(dtype: ET_ScalarType) -> Result<&'static str, Error> {
///     with_dtype!(dtype, T => Ok(T::C_NAME))
/// }
/// fn largest(dtype: ET_ScalarType) -> Result<i64, Error> {
///     with_dtype!(dtype, T in [i8, u8] => Ok(T::MAX.into()))
/// }
/// assert_eq!(c_name(ET_ScalarType::Byte), Ok("uint8_t"));
/// assert_eq!(largest(ET_ScalarType::Char), Ok(127));
/// let refused = largest(ET_ScalarType::Int).unwrap_err();
/// assert_eq!(refused.to_string(), "expected a dtype among i8, u8, found Int");
/// ```
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_dtype!(@match $dtype, "a real, integer or bool dtype", $T, $body,
            bool, u8, i8, u16, i16, u32, i32, u64, i64, $crate::f16, $crate::bf16, f32, f64,
            $crate::F8E5M2, $crate::F8E4M3Fn, $crate::F8E5M2Fnuz, $crate::F8E4M3Fnuz)
    };
    ($dtype:expr, $T:ident in [$($ty:ty),+ $(,)?] => $body:expr) => {
        $crate::with_dtype!(@match $dtype, concat!("a dtype among ", stringify!($($ty),+)),
            $T, $body, $($ty),+)
    };
    (@match $dtype:expr, $expected:expr, $T:ident, $body:expr, $($ty:ty),+) => {
        match $crate::ET_ScalarType::from($dtype) {
            $(<$ty as $crate::DType>::SCALAR_TYPE => {
                type $T = $ty;
                $body
            })+
            found => ::core::result::Result::Err($crate::Error::dtype($expected, found).into()),
        }
    };
}

/// [`with_dtype!`] over the types of [`FloatDType`](crate::FloatDType), given one of those or an
/// [`ET_ScalarType`](crate::ET_ScalarType).
///
/// ```
/// use etbridge::{DType, Error, FloatDType, with_float_dtype};
///
/// fn rounded(value: f64, dtype: FloatDType) -> Result<f64, Error> {
///     with_float_dtype!(dtype, T => Ok(<T as DType>::from_f64(value).to_f64()))
/// }
/// assert_eq!(rounded(257.0, FloatDType::BF16), Ok(256.0));
/// ```
#[macro_export]
macro_rules! with_float_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_dtype!(@match $dtype, "Half, BFloat16, Float or Double", $T, $body,
            $crate::f16, $crate::bf16, f32, f64)
    };
}
