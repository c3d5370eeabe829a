//! Why a call was refused.

use core::fmt;

use crate::{ET_ScalarType, Scalar};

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
    /// A size that does not divide another.
    #[error("expected a divisor of {of} in dimension {dim}, found {found}")]
    Divisor { dim: usize, of: usize, found: usize },
    /// A list or a buffer of the wrong length.
    #[error("expected {}, found {found}", Count(*.expected, "element"))]
    Length { expected: usize, found: usize },
    /// A number outside its range.
    #[error("expected {}, found {found}", Between(*.min, *.max))]
    OutOfRange { min: i64, max: i64, found: i64 },
    /// A real number outside its range.
    #[error("expected a value from {min} to {max}, found {found}")]
    RealOutOfRange { min: Real, max: Real, found: Real },
    /// A number that breaks a rule, such as `"rank 1 or 2"`.
    #[error("expected {expected}, found {found}")]
    Number { expected: &'static str, found: i64 },
    /// A number that breaks a rule which ends in another, such as `"a divisor of"`.
    #[error("expected {expected} {limit}, found {found}")]
    Limit { expected: &'static str, limit: i64, found: i64 },
    /// [`Limit`](Self::Limit), for one dimension of several.
    #[error("expected {expected} {limit} in dimension {dim}, found {found}")]
    LimitInDimension { expected: &'static str, limit: i64, dim: u8, found: i64 },
    /// Sizes whose product cannot be addressed, or that ExecuTorch cannot hold.
    #[error("expected sizes that can be addressed, found larger ones")]
    TooLarge,
    /// An output that cannot grow to hold the result.
    #[error("expected room for {}, found less", Count(*.needed, "element"))]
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
    #[error("expected {} of memory to be available, found less", Count(*.bytes, "byte"))]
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
    /// A number outside a range, in whole numbers if all three are.
    #[cold]
    pub(crate) fn outside([min, max]: [f64; 2], found: Scalar) -> Self {
        let is_whole = |end: f64| end == end as i64 as f64;
        match found {
            Scalar::Int(found) if is_whole(min) && is_whole(max) => {
                Self::OutOfRange { min: min as i64, max: max as i64, found }
            }
            _ => {
                let [min, max, found] = [min, max, found.to_f64()].map(|real| Real(real.to_bits()));
                Self::RealOutOfRange { min, max, found }
            }
        }
    }

    /// An error of this kind, blamed on `argument`.
    pub const fn at(self, argument: &'static str) -> Error {
        Error { argument: Some(argument), kind: self }
    }
}

/// `expect` for what cannot fail. That of a `Result` would link the `Debug` of every kind of error.
#[inline(always)]
#[track_caller]
pub(crate) fn certain<T, E>(result: Result<T, E>, reason: &str) -> T {
    result.unwrap_or_else(|_| unreachable!("{reason}"))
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

/// "1 element", or "2 elements".
struct Count(usize, &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.0, self.1, if self.0 == 1 { "" } else { "s" })
    }
}

/// The whole numbers from one to another.
struct Between(i64, i64);

impl fmt::Display for Between {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(min, max) if min > max => f.write_str("no value, as the range is empty"),
            Self(min, max) if min == max => write!(f, "{min}"),
            Self(min, i64::MAX) => write!(f, "a value of at least {min}"),
            Self(min, max) => write!(f, "a value from {min} to {max}"),
        }
    }
}

/// An `f64` in an error, which is equal to another of the same bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Real(u64);

impl From<Real> for f64 {
    fn from(real: Real) -> Self {
        Self::from_bits(real.0)
    }
}

impl fmt::Debug for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// To six decimals. `core`'s own way would add its tables and big integers to every program.
impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = f64::from_bits(self.0);
        f.write_str(if value < 0.0 { "-" } else { "" })?;
        if !value.is_finite() {
            return f.write_str(if value.is_nan() { "NaN" } else { "inf" });
        }
        let (mut size, mut exponent) = (value.abs(), 0);
        if size != 0.0 && !(1e-3..1e12).contains(&size) {
            while !(1.0..10.0).contains(&size) {
                (size, exponent) = if size < 1.0 {
                    (size * 10.0, exponent - 1)
                } else {
                    (size / 10.0, exponent + 1)
                };
            }
        }
        let millionths = ((size - size as u64 as f64) * 1e6 + 0.5) as u64;
        let (mut digits, mut decimals) = (size as u64 * 1_000_000 + millionths, 6);
        if exponent != 0 && digits == 10_000_000 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        while decimals > 0 && digits % 10 == 0 {
            (digits, decimals) = (digits / 10, decimals - 1);
        }
        let one = 10_u64.pow(decimals as u32);
        write!(f, "{}", digits / one)?;
        if decimals > 0 {
            write!(f, ".{:0decimals$}", digits % one)?;
        }
        if exponent == 0 { Ok(()) } else { write!(f, "e{exponent}") }
    }
}
