//! Bytes that stand for `(code - zero_point) * scale`, to and from vectors of `f32`.
//!
//! Each way has the steps and the roundings of `dequantize` and `quantize`.

use bytemuck::must_cast;

use super::lanes::SHIFT;
use crate::simd::{BYTE_LANES, F32, I32, LANES, Simd};

/// From this float on, the last bit counts one.
const WHOLE: f32 = (1 << 23) as f32;

/// What to flip in a byte so that its order as a `u8` is that of its codes.
pub(crate) const fn unsigning(is_signed: bool) -> u8 {
    if is_signed { 0x80 } else { 0 }
}

/// Reads codes.
#[derive(Clone, Copy)]
pub(crate) struct Decoder {
    pub scale: f32,
    /// See [`unsigning`].
    pub flip: u8,
    /// The zero point, flipped.
    pub zero: u8,
}

impl Decoder {
    /// `code - zero_point`.
    #[inline(always)]
    pub fn steps<S: Simd>(self, simd: S, bytes: [u8; LANES]) -> I32<S> {
        (I32::from_u8(simd, bytes) ^ i32::from(self.flip)) - i32::from(self.zero)
    }

    #[inline(always)]
    pub fn decode<S: Simd>(self, simd: S, bytes: [u8; LANES]) -> F32<S> {
        // One operation both flips a byte and makes it a float, as the last bits of a large one.
        let bits = I32::from_u8(simd, bytes) ^ (WHOLE.to_bits() as i32 | i32::from(self.flip));
        (F32::from_bits(bits) - (WHOLE + f32::from(self.zero))) * self.scale
    }
}

/// Writes codes, for values that are not NaN. Its numbers are those of `i8`, so a `u8` less 128.
#[derive(Clone, Copy)]
pub(crate) struct Encoder {
    pub reciprocal: f32,
    pub zero: i8,
    pub range: [i8; 2],
    /// What to flip in such an `i8` to make it the code.
    pub flip: u8,
}

impl Encoder {
    #[inline(always)]
    pub fn encode<S: Simd>(self, values: F32<S>) -> [u8; LANES] {
        self.round(values * self.reciprocal)
    }

    #[inline(always)]
    fn round<S: Simd>(self, steps: F32<S>) -> [u8; LANES] {
        let [least, most] = self.range.map(|end| f32::from(end) - f32::from(self.zero));
        let steps = steps.at_least(least).at_most(most) + SHIFT;
        (steps.to_bits() + (i32::from(self.zero) + i32::from(self.flip))).low_u8()
    }

    /// [`Self::encode`] four times, with saturating instructions where there are such.
    #[inline(always)]
    pub fn encode_four<S: Simd>(self, [a, b, c, d]: [F32<S>; 4], out: &mut [u8; BYTE_LANES]) {
        let Self { reciprocal, zero, range: [least, most], flip } = self;
        let steps = [a * reciprocal, b * reciprocal, c * reciprocal, d * reciprocal];
        match F32::try_round_to_i8(steps, zero.into()) {
            Some(codes) => {
                // The only clamp of bytes is an unsigned maximum, which flips turn into both ends.
                let (simd, each) = (a.simd(), |byte: u8| i32::from_ne_bytes([byte; 4]));
                let codes = I32::from_array(simd, must_cast(codes)) ^ each(0x80);
                let raised = codes.max_bytes(I32::splat(simd, each(least as u8 ^ 0x80)));
                let lowered = (raised ^ -1).max_bytes(I32::splat(simd, each(most as u8 ^ 0x7f)));
                *out = must_cast((lowered ^ each(0x7f ^ flip)).to_array());
            }
            None => {
                unrolled!(for vector in 0..4 {
                    out.as_chunks_mut().0[vector] = self.round(steps[vector]);
                });
            }
        }
    }
}
