//! The choice of reduction that C++ and Rust share.

use crate::{Error, ErrorKind, Unchecked};

/// How [`reduce`](crate::reduce) combines elements. C++ has it as `etbridge::ReduceOp`.
///
/// ```
/// use etbridge::ReduceOp;
///
/// assert_eq!(ReduceOp::try_from(2), Ok(ReduceOp::Sum));
/// assert!(ReduceOp::try_from(4).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i8)]
pub enum ReduceOp {
    /// The largest element, or NaN if there is one.
    Max = 0,
    /// The smallest element, or NaN if there is one.
    Min = 1,
    /// The sum.
    Sum = 2,
    /// The product.
    Prod = 3,
}

impl TryFrom<i8> for ReduceOp {
    type Error = Error;

    #[inline]
    fn try_from(code: i8) -> Result<Self, Error> {
        let found =
            [Self::Max, Self::Min, Self::Sum, Self::Prod].into_iter().find(|&op| op as i8 == code);
        found.ok_or(ErrorKind::OutOfRange { min: 0, max: 3, found: code.into() }.at("op"))
    }
}

const _: () = assert!(size_of::<ReduceOp>() == 1);

// SAFETY: both sides are one-byte enums with these four values. C++ can cast any other number to
// its enum, so a bridge receives an `Unchecked`.
#[cfg(feature = "cxx")]
unsafe impl cxx::ExternType for ReduceOp {
    type Id = cxx::type_id!("etbridge::ReduceOp");
    type Kind = cxx::kind::Trivial;
}

impl From<ReduceOp> for Unchecked<ReduceOp> {
    fn from(op: ReduceOp) -> Self {
        Self::new(op as i8)
    }
}

// SAFETY: the C++ enum has one byte, and any byte is valid here.
#[cfg(feature = "cxx")]
unsafe impl cxx::ExternType for Unchecked<ReduceOp> {
    type Id = cxx::type_id!("etbridge::ReduceOp");
    type Kind = cxx::kind::Trivial;
}
