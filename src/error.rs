//! Why a call was refused.

use core::fmt;

use crate::ET_ScalarType;

/// A refused call: which argument was wrong, and how. Nothing was written.
///
/// ```
/// use etbridge::{ErrorKind, TensorView};
///
/// let error = TensorView::from_slice(&[1.0_f32; 5], &[2, 3]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Length { expected: 6, found: 5 });
/// assert_eq!(error.to_string(), "data: expected 6 elements, found 5");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    argument: Option<&'static str>,
    kind: ErrorKind,
}

/// What was wrong with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what the fields are")]
pub enum ErrorKind {
    /// A dtype that the operation does not serve.
    #[error("expected {expected}, found {found}")]
    UnsupportedDtype { expected: &'static str, found: ET_ScalarType },
    /// Not the one dtype that would do.
    #[error("expected dtype {expected}, found {found}")]
    Dtype { expected: ET_ScalarType, found: ET_ScalarType },
    /// A number that names no dtype.
    #[error("expected a dtype code from 0 to 29, found {code}")]
    UnknownDtype { code: i64 },
    /// The wrong number of dimensions.
    #[error("expected rank {expected}, found {found}")]
    Rank { expected: usize, found: usize },
    /// More dimensions than [`MAX_RANK`](crate::MAX_RANK).
    #[error("expected at most {} dimensions, found {found}", crate::MAX_RANK)]
    RankLimit { found: usize },
    /// The wrong size in one dimension.
    #[error("expected size {expected} in dimension {dim}, found {found}")]
    Size { dim: usize, expected: usize, found: usize },
    /// A size that does not broadcast with those of the inputs before it.
    #[error("expected size {expected} or 1 in dimension {dim}, found {found}")]
    Broadcast { dim: usize, expected: usize, found: usize },
    /// A list or a buffer of the wrong length.
    #[error("expected {expected} elements, found {found}")]
    Length { expected: usize, found: usize },
    /// A number outside its range.
    #[error("expected a value from {min} to {max}, found {found}")]
    OutOfRange { min: i64, max: i64, found: i64 },
    /// Sizes whose product cannot be addressed, or that ExecuTorch cannot hold.
    #[error("expected sizes that can be addressed, found larger ones")]
    TooLarge,
    /// An output that cannot grow to hold the result.
    #[error("expected room for {needed} elements, found less")]
    TooSmall { needed: usize },
    /// Data at an address that does not suit its dtype.
    #[error("expected an address that is a multiple of {alignment}, found a misaligned one")]
    Misaligned { alignment: usize },
    /// A null pointer where something was to be read or written.
    #[error("expected memory, found a null pointer")]
    Null,
    /// An output that shares memory with another argument.
    #[error("expected memory of its own, found an overlap with another argument")]
    Overlap,
    /// A boxed argument of the wrong type.
    #[error("expected {expected}, found {found}")]
    Type { expected: &'static str, found: &'static str },
    /// Memory that could not be had.
    #[error("expected {bytes} bytes of memory to be available, found less")]
    NoMemory { bytes: usize },
    /// Any other broken rule.
    #[error("expected {expected}")]
    Invalid { expected: &'static str },
}

impl Error {
    /// An argument that breaks a rule, which reads after "expected": `"a positive number"`.
    pub const fn invalid(argument: &'static str, expected: &'static str) -> Self {
        ErrorKind::Invalid { expected }.at(argument)
    }

    /// A dtype that is not among those served.
    pub const fn dtype(expected: &'static str, found: ET_ScalarType) -> Self {
        Self { argument: None, kind: ErrorKind::UnsupportedDtype { expected, found } }
    }

    /// The same error, blamed on `argument`.
    #[must_use]
    pub const fn at(self, argument: &'static str) -> Self {
        self.kind.at(argument)
    }

    /// The argument at fault, where one is.
    pub const fn argument(&self) -> Option<&'static str> {
        self.argument
    }

    /// What was wrong.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl ErrorKind {
    /// An error of this kind, blamed on `argument`.
    pub const fn at(self, argument: &'static str) -> Error {
        Error { argument: Some(argument), kind: self }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { argument: None, kind }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.argument {
            Some(argument) => write!(f, "{argument}: {}", self.kind),
            None => self.kind.fmt(f),
        }
    }
}

impl core::error::Error for Error {}
