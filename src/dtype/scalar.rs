//! A number whose type is known only at run time.

/// PyTorch's `Scalar`: one number that is an argument, not a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

macro_rules! scalar_from {
    ($($variant:ident: $($ty:ty),*;)*) => {$($(
        impl From<$ty> for Scalar {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

scalar_from! {
    Bool: bool;
    Int: u8, i8, u16, i16, u32, i32, i64;
    Float: half::f16, half::bf16, f32, f64;
}
