//! The four 8-bit floating-point types, and the formats behind them.

use core::cmp::Ordering;
use core::fmt;

use crate::{ET_ScalarType, Scalar};

/// What becomes of an infinity, or a number too large for a float8 format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// The largest finite value of the same sign. PyTorch does this for e4m3fn.
    Saturate,
    /// An infinity in e5m2, and NaN in the formats that have none. PyTorch does this for the rest.
    NonFinite,
}

/// One float8 encoding. A *magnitude* is a code less its sign bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub mantissa_bits: u32,
    pub bias: u32,
    /// The magnitude of the largest finite value.
    pub largest: u8,
    /// The code of a positive NaN: 0x80 in formats that give up -0 for it.
    pub nan: u8,
    /// What PyTorch does.
    pub overflow: Overflow,
}

impl Format {
    const E5M2: Self = Self {
        mantissa_bits: 2,
        bias: 15,
        largest: 0x7b,
        nan: 0x7f,
        overflow: Overflow::NonFinite,
    };
    const E4M3FN: Self =
        Self { mantissa_bits: 3, bias: 7, largest: 0x7e, nan: 0x7f, overflow: Overflow::Saturate };
    const E5M2FNUZ: Self = Self {
        mantissa_bits: 2,
        bias: 16,
        largest: 0x7f,
        nan: 0x80,
        overflow: Overflow::NonFinite,
    };
    const E4M3FNUZ: Self =
        Self { mantissa_bits: 3, bias: 8, largest: 0x7f, nan: 0x80, overflow: Overflow::NonFinite };

    #[inline(always)]
    pub const fn has_negative_zero(self) -> bool {
        self.nan != 0x80
    }

    /// The mantissa bits that `f32` has beyond ours.
    #[inline(always)]
    pub const fn dropped_bits(self) -> u32 {
        23 - self.mantissa_bits
    }

    /// What to add to our exponent, once it stands where `f32`'s does, to have `f32`'s.
    #[inline(always)]
    pub const fn rebias(self) -> u32 {
        (127 - self.bias) << 23
    }

    #[inline(always)]
    pub const fn smallest_normal(self) -> f32 {
        f32::from_bits(self.rebias() + (1 << 23))
    }

    /// The `f32` whose last place is worth our smallest subnormal, so that adding it rounds to one.
    #[inline(always)]
    pub const fn subnormal_rounder(self) -> f32 {
        self.smallest_normal() * (1 << self.dropped_bits()) as f32
    }

    /// The magnitude that overflow gives. In every format, the one after the largest is not finite.
    #[inline(always)]
    pub const fn ceiling(self) -> u8 {
        match self.overflow {
            Overflow::Saturate => self.largest,
            Overflow::NonFinite => self.largest + 1,
        }
    }

    pub const fn decode(self, code: u8) -> f32 {
        let magnitude = code & 0x7f;
        if magnitude == self.nan || code == self.nan {
            return f32::NAN;
        }
        let shifted = (magnitude as u32) << self.dropped_bits();
        let value = if magnitude > self.largest {
            f32::from_bits(shifted | f32::INFINITY.to_bits())
        } else if magnitude >> self.mantissa_bits == 0 {
            magnitude as f32 * (self.smallest_normal() / (1 << self.mantissa_bits) as f32)
        } else {
            f32::from_bits(shifted + self.rebias())
        };
        if code == magnitude { value } else { -value }
    }

    pub const fn encode(self, value: f32) -> u8 {
        let sign = (value.to_bits() >> 24) as u8 & 0x80;
        let size = value.abs();
        if size.is_nan() {
            return sign | self.nan;
        }
        let rounded = if size < self.smallest_normal() {
            (size + self.subnormal_rounder()).to_bits() - self.subnormal_rounder().to_bits()
        } else {
            let bits = size.to_bits() - self.rebias();
            let odd = (bits >> self.dropped_bits()) & 1;
            (bits + (1 << (self.dropped_bits() - 1)) - 1 + odd) >> self.dropped_bits()
        };
        match rounded {
            0 if !self.has_negative_zero() => 0,
            _ if rounded > self.largest as u32 => sign | self.ceiling(),
            _ => sign | rounded as u8,
        }
    }
}

impl ET_ScalarType {
    #[inline]
    pub(crate) const fn float8_format(self) -> Option<Format> {
        match self {
            Self::Float8_e5m2 => Some(Format::E5M2),
            Self::Float8_e4m3fn => Some(Format::E4M3FN),
            Self::Float8_e5m2fnuz => Some(Format::E5M2FNUZ),
            Self::Float8_e4m3fnuz => Some(Format::E4M3FNUZ),
            _ => None,
        }
    }

    /// The format of a dtype that is known to be a float8 one.
    #[inline]
    pub(crate) fn expect_float8(self) -> Format {
        self.float8_format().expect("only a float8 dtype comes this way")
    }
}

macro_rules! float8 {
    ($($(#[$doc:meta])* $name:ident = $format:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// Zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self::from_f32(1.0);
            /// The largest finite value.
            pub const MAX: Self = Self($format.largest);
            /// The most negative finite value.
            pub const MIN: Self = Self(0x80 | $format.largest);
            /// Not a number.
            pub const NAN: Self = Self($format.nan);

            /// The value with this encoding.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The encoding.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to nearest, ties to even, and overflows as PyTorch does.
            pub const fn from_f32(value: f32) -> Self {
                Self($format.encode(value))
            }

            /// Rounds to nearest, ties to even, and overflows as asked.
            pub const fn from_f32_with(value: f32, overflow: Overflow) -> Self {
                Self(Format { overflow, ..$format }.encode(value))
            }

            /// The same value, exactly.
            pub const fn to_f32(self) -> f32 {
                $format.decode(self.0)
            }

            /// Whether this is not a number.
            pub const fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }
        }

        // SAFETY: a transparent `u8`, of which every value is an encoding.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}

        impl From<$name> for f32 {
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl From<$name> for Scalar {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

float8! {
    /// `torch.float8_e5m2`: up to 57344, with infinities. It is the high byte of an `f16`.
    F8E5M2 = Format::E5M2;
    /// `torch.float8_e4m3fn`: up to 448, with no infinities.
    ///
    /// ```
    /// use etbridge::{F8E4M3Fn, Overflow};
    ///
    /// assert_eq!(F8E4M3Fn::from_f32(0.3).to_f32(), 0.3125);
    /// assert_eq!(F8E4M3Fn::from_f32(1e3), F8E4M3Fn::MAX);
    /// assert!(F8E4M3Fn::from_f32_with(1e3, Overflow::NonFinite).is_nan());
    /// ```
    F8E4M3Fn = Format::E4M3FN;
    /// `torch.float8_e5m2fnuz`: up to 57344, with one NaN and no infinities or -0.
    F8E5M2Fnuz = Format::E5M2FNUZ;
    /// `torch.float8_e4m3fnuz`: up to 240, with one NaN and no infinities or -0.
    F8E4M3Fnuz = Format::E4M3FNUZ;
}
