//! The tag that names a tensor's element type.

use core::fmt;

use crate::{Error, ErrorKind};

macro_rules! scalar_types {
    ($($variant:ident, $short:ident = $code:literal, $size:literal, $doc:literal;)*) => {
        /// ExecuTorch's `ScalarType`, value for value.
        ///
        /// Everyday code uses the short constants, which work in patterns too.
        ///
        /// ```
        /// use etbridge::ET_ScalarType;
        ///
        /// assert_eq!(ET_ScalarType::Float, ET_ScalarType::ET_ScalarType_Float);
        /// assert_eq!(ET_ScalarType::try_from(5_i8)?.to_string(), "Half");
        /// # Ok::<(), etbridge::Error>(())
        /// ```
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i8)]
        pub enum ET_ScalarType {
            $(#[doc = $doc] $variant = $code,)*
        }

        #[allow(non_upper_case_globals)]
        impl ET_ScalarType {
            $(#[doc = $doc] pub const $short: Self = Self::$variant;)*

            /// Every dtype, in the order of its code.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The bytes that one element takes.
            #[inline]
            pub const fn element_size(self) -> usize {
                match self {
                    $(Self::$variant => $size,)*
                }
            }

            /// ExecuTorch's name for the dtype, such as `"Float"`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($short),)*
                }
            }
        }
    };
}

include!("table.rs");

const _: () = {
    let mut code = 0;
    while code < ET_ScalarType::ALL.len() {
        assert!(ET_ScalarType::ALL[code] as usize == code, "tables are indexed by the code");
        code += 1;
    }
};

impl ET_ScalarType {
    /// By a table: the compiler would copy the code after a `match` for each of its arms.
    #[inline]
    pub(crate) fn from_code(code: i64) -> Result<Self, Error> {
        let found = usize::try_from(code).ok().and_then(|index| Self::ALL.get(index));
        found.copied().ok_or(ErrorKind::UnknownDtype { code }.into())
    }

    /// Whether this is bool or a plain integer.
    pub const fn is_integral(self) -> bool {
        matches!(
            self,
            Self::Bool
                | Self::Byte
                | Self::Char
                | Self::Short
                | Self::UInt16
                | Self::Int
                | Self::UInt32
                | Self::Long
                | Self::UInt64
        )
    }

    /// Whether this is a plain integer.
    #[inline]
    pub(crate) const fn is_integer(self) -> bool {
        self.is_integral() && !matches!(self, Self::Bool)
    }

    /// Whether this is a real floating-point type, float8 included.
    pub const fn is_floating_point(self) -> bool {
        matches!(self, Self::Half | Self::BFloat16 | Self::Float | Self::Double)
            || self.float8_format().is_some()
    }

    /// Whether this holds bools or numbers, rather than quantized values or bits.
    pub(crate) const fn is_number(self) -> bool {
        self.is_integral() || self.is_floating_point() || self.complex_part().is_some()
    }

    /// PyTorch's `can_cast`: whether `to` is of the same kind or a higher one, however narrow.
    pub(crate) fn can_cast(self, to: Self) -> bool {
        let kind =
            |of: Self| [of.complex_part().is_some(), of.is_floating_point(), of.is_integer()];
        kind(self) <= kind(to)
    }

    /// The type of each half of a complex element.
    pub const fn complex_part(self) -> Option<Self> {
        match self {
            Self::ComplexHalf => Some(Self::Half),
            Self::ComplexFloat => Some(Self::Float),
            Self::ComplexDouble => Some(Self::Double),
            _ => None,
        }
    }

    /// The bytes of a layout's `len` elements, which only with 32 bits can be too many.
    #[inline(always)]
    pub(crate) fn bytes_of(self, len: usize) -> Result<usize, ErrorKind> {
        let bytes = len as u64 * self.element_size() as u64;
        if usize::BITS > 32 || bytes <= isize::MAX as u64 {
            Ok(bytes as usize)
        } else {
            Err(ErrorKind::TooLarge)
        }
    }

    /// What a tensor's address must be a multiple of.
    #[inline]
    pub(crate) const fn alignment(self) -> usize {
        const ALIGNMENTS: [u8; ET_ScalarType::ALL.len()] = {
            let (mut table, mut code) = ([0; ET_ScalarType::ALL.len()], 0);
            while code < table.len() {
                let dtype = ET_ScalarType::ALL[code];
                let part = dtype.element_size() >> dtype.complex_part().is_some() as u8;
                // On 32-bit x86, a `u64` or an `f64` may be at any multiple of four.
                table[code] = if part < align_of::<u64>() { part } else { align_of::<u64>() } as u8;
                code += 1;
            }
            table
        };
        ALIGNMENTS[self as usize] as usize
    }
}

impl TryFrom<i8> for ET_ScalarType {
    type Error = Error;

    #[inline]
    fn try_from(code: i8) -> Result<Self, Error> {
        Self::from_code(code.into())
    }
}

impl fmt::Display for ET_ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

const _: () = assert!(size_of::<ET_ScalarType>() == 1);

// SAFETY: both sides are one-byte enums, and `build.rs` has the C++ compiler check the size, each
// value and the count. C++ also has `Undefined`, so a bridge receives an `Unchecked`.
#[cfg(feature = "cxx")]
unsafe impl cxx::ExternType for ET_ScalarType {
    type Id = cxx::type_id!("etbridge::ET_ScalarType");
    type Kind = cxx::kind::Trivial;
}
