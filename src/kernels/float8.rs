//! Vectors of float8. They are read by way of `f16`, which the CPU widens, subnormals and all.

use super::lanes::Codec;
use crate::dtype::float8::Format;
use crate::simd::{ANY_NAN, F32, I32, LANES, Simd};

const F16_NAN: i16 = ANY_NAN as i16;
/// The NaN of the formats that have no -0.
const FNUZ_NAN: i16 = -0x80;
/// The highest bit of an `f16`'s exponent, which e4m3 has no use for.
const SPARE_BIT: i16 = 0x4000;

/// A float8 format, all of whose values are an `f16` times one power of two.
pub(super) trait Decoder: Copy {
    const FACTOR: f32 = 1.0;

    /// The bits of that `f16`, from a code whose sign has been extended.
    fn to_f16(code: i16) -> i16;

    #[inline(always)]
    fn widen<S: Simd>(self, simd: S, codes: [u8; LANES]) -> F32<S> {
        let mut halves = [0; LANES];
        for (half, code) in halves.iter_mut().zip(codes) {
            *half = Self::to_f16((code as i8).into()) as u16;
        }
        let values = F32::from_f16(simd, halves);
        if Self::FACTOR == 1.0 { values } else { values * Self::FACTOR }
    }
}

#[derive(Clone, Copy)]
pub(super) struct E5M2;

impl Decoder for E5M2 {
    #[inline(always)]
    fn to_f16(code: i16) -> i16 {
        code << 8
    }
}

#[derive(Clone, Copy)]
pub(super) struct E4M3Fn;

impl Decoder for E4M3Fn {
    const FACTOR: f32 = 256.0;

    #[inline(always)]
    fn to_f16(code: i16) -> i16 {
        // The spare bit is a copy of the sign, which this clears. Only NaN, all ones, carries into
        // it, and so ends up with it set.
        (code << 7) ^ ((code << 7).wrapping_add(1 << 7) & SPARE_BIT)
    }
}

#[derive(Clone, Copy)]
pub(super) struct E5M2Fnuz;

impl Decoder for E5M2Fnuz {
    #[inline(always)]
    fn to_f16(code: i16) -> i16 {
        // Half of what the code means in e5m2: a shift for the smallest, and else a lower exponent.
        let magnitude = code & 0x7f;
        let halved = (magnitude << 7).max((magnitude << 8) - (1 << 10));
        if code == FNUZ_NAN { F16_NAN } else { halved | (code & i16::MIN) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct E4M3Fnuz;

impl Decoder for E4M3Fnuz {
    const FACTOR: f32 = 128.0;

    #[inline(always)]
    fn to_f16(code: i16) -> i16 {
        if code == FNUZ_NAN { F16_NAN } else { (code << 7) & !SPARE_BIT }
    }
}

/// For loops that take their format at run time.
impl Codec for Format {
    type Raw = u8;

    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, codes: [u8; LANES]) -> F32<S> {
        match (self.mantissa_bits, self.has_negative_zero()) {
            (2, true) => E5M2.widen(simd, codes),
            (2, false) => E5M2Fnuz.widen(simd, codes),
            (_, true) => E4M3Fn.widen(simd, codes),
            (_, false) => E4M3Fnuz.widen(simd, codes),
        }
    }

    #[inline(always)]
    fn encode<S: Simd>(self, values: F32<S>) -> [u8; LANES] {
        const EXPONENT: i32 = f32::INFINITY.to_bits() as i32;
        let (simd, dropped) = (values.simd(), self.dropped_bits());
        let value_of = |code: u8| f32::from_bits((u32::from(code) << dropped) + self.rebias());
        // Only a NaN gets past the ceiling, and then becomes the number that has its code.
        let size = F32::splat(simd, value_of(self.ceiling())).min(values.abs()).to_bits();
        let size = size.min(F32::splat(simd, value_of(self.nan)).to_bits());
        let power = (size & EXPONENT).max(F32::splat(simd, self.smallest_normal()).to_bits());
        // Adding a number whose last place is worth the format's rounds to it, and leaves the digits
        // in the sum's low byte. That number's own low byte, which is even, corrects the bias.
        let unbias = (self.smallest_normal().to_bits() >> dropped).wrapping_neg() & 0xff;
        let rounder = F32::from_bits(power + ((dropped << 23) + unbias) as i32);
        let magnitude = (F32::from_bits(size) + rounder).to_bits() + (power >> dropped);
        let signed = magnitude | ((values.to_bits() >> 24) & 0x80);
        if self.has_negative_zero() {
            return signed.low_u8();
        }
        (magnitude << 24).eq(I32::splat(simd, 0)).select(magnitude, signed).low_u8()
    }
}

/// Runs `body` with the [`Decoder`] of a float8 dtype.
#[cfg(any(
    feature = "attention",
    feature = "convolution",
    feature = "linear",
    feature = "norm",
    feature = "recurrent"
))]
macro_rules! with_decoder {
    ($dtype:expr, |$decoder:ident| $body:expr) => {
        $crate::kernels::float8::with_decoder!(@match $dtype, $decoder, $body,
            Float8_e5m2 E5M2, Float8_e4m3fn E4M3Fn, Float8_e5m2fnuz E5M2Fnuz, Float8_e4m3fnuz E4M3Fnuz)
    };
    (@match $dtype:expr, $decoder:ident, $body:expr, $($tag:ident $format:ident),*) => {
        match $dtype {
            $($crate::ET_ScalarType::$tag => {
                let $decoder = $crate::kernels::float8::$format;
                $body
            })*
            _ => unreachable!("the weights were checked to be float8"),
        }
    };
}

#[cfg(any(
    feature = "attention",
    feature = "convolution",
    feature = "linear",
    feature = "norm",
    feature = "recurrent"
))]
pub(super) use with_decoder;
