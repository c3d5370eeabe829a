//! Element types: their tags at run time, and their Rust types.

mod dispatch;
mod element;
pub(crate) mod float8;
mod float_dtype;
mod range;
mod scalar;
mod scalar_type;
mod unchecked;

pub use element::DType;
pub(crate) use element::{truncate_to_i32, truncate_to_i64, truncate_to_u64};
pub use float_dtype::FloatDType;
pub use float8::{F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Overflow};
pub use scalar::Scalar;
pub use scalar_type::ET_ScalarType;
pub use unchecked::Unchecked;
