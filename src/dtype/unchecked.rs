//! Enums as C++ may hold them.

use core::fmt;
use core::marker::PhantomData;

use crate::{ET_ScalarType, Error};

/// An [`ET_ScalarType`] or a `ReduceOp` that comes from C++, and so may be any number.
///
/// A Rust enum with a value that it does not list is undefined behaviour, and C++ has
/// `ScalarType::Undefined`. So a cxx bridge that receives one names this type instead:
///
/// ```text
/// #[namespace = "etbridge"]
/// type ET_ScalarType = etbridge::Unchecked<etbridge::ET_ScalarType>;
/// ```
///
/// ```
/// use etbridge::{ET_ScalarType, Unchecked};
///
/// assert_eq!(Unchecked::from(ET_ScalarType::Half).check(), Ok(ET_ScalarType::Half));
/// assert!(Unchecked::<ET_ScalarType>::new(30).check().is_err());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Unchecked<E>(i8, PhantomData<E>);

impl<E: TryFrom<i8, Error = Error>> Unchecked<E> {
    /// Any number.
    pub const fn new(code: i8) -> Self {
        Self(code, PhantomData)
    }

    /// The enum, if the number is one of its values.
    pub fn check(self) -> Result<E, Error> {
        self.0.try_into()
    }
}

impl From<ET_ScalarType> for Unchecked<ET_ScalarType> {
    fn from(dtype: ET_ScalarType) -> Self {
        Self::new(dtype as i8)
    }
}

impl<E> fmt::Debug for Unchecked<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unchecked").field(&self.0).finish()
    }
}

// SAFETY: the C++ enum has one byte, as `build.rs` has its compiler check, and any byte is valid here.
#[cfg(feature = "cxx")]
unsafe impl cxx::ExternType for Unchecked<ET_ScalarType> {
    type Id = cxx::type_id!("etbridge::ET_ScalarType");
    type Kind = cxx::kind::Trivial;
}
