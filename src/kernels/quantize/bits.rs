//! Between bytes that hold one value each and bytes that hold two or four.

use core::iter::zip;

use bytemuck::{Pod, cast_slice_mut};

use crate::simd::dispatch;

/// How a byte holds several values.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    /// `QUInt4x2`: the low nibble first.
    Nibbles,
    /// `QUInt2x4`: the lowest pair of bits first.
    Pairs,
    /// A 4-bit embedding: the high nibble first, each 8 more than its value.
    SignedNibbles,
    /// A 2-bit embedding: the lowest pair first, each 2 more than its value.
    SignedPairs,
}

impl Packing {
    /// The values in a byte.
    #[inline]
    pub fn count(self) -> usize {
        match self {
            Self::Nibbles | Self::SignedNibbles => 2,
            Self::Pairs | Self::SignedPairs => 4,
        }
    }

    /// Writes a byte for each value in `packed`.
    pub fn unpack(self, packed: &[u8], values: &mut [u8]) {
        let pairs = |byte: u8| {
            let halves = u32::from(byte) | u32::from(byte) << 12;
            (halves | halves << 6) & 0x0303_0303
        };
        // Adding 128 less the offset, and then flipping that bit, carries into no other byte.
        match self {
            Self::Nibbles => spread(packed, values, |byte| {
                ((u16::from(byte) | u16::from(byte) << 4) & 0x0f0f).to_le_bytes()
            }),
            Self::SignedNibbles => spread(packed, values, |byte| {
                let nibbles = (u16::from(byte) >> 4 | u16::from(byte) << 8) & 0x0f0f;
                ((nibbles + 0x7878) ^ 0x8080).to_le_bytes()
            }),
            Self::Pairs => spread(packed, values, |byte| pairs(byte).to_le_bytes()),
            Self::SignedPairs => spread(packed, values, |byte| {
                ((pairs(byte) + 0x7e7e_7e7e) ^ 0x8080_8080).to_le_bytes()
            }),
        }
    }
}

#[inline(never)]
fn spread<T: Pod>(packed: &[u8], values: &mut [u8], unpack: impl Fn(u8) -> T) {
    let values: &mut [T] = cast_slice_mut(values);
    dispatch!(|_simd| zip(&mut *values, packed).for_each(|(to, &byte)| *to = unpack(byte)));
}

/// Joins each `count` values, which are 2 or 4 and fit, into a byte with the first lowest.
pub(crate) fn pack(count: usize, values: &[u8], packed: &mut [u8]) {
    if count == 2 {
        for (to, &pair) in zip(packed, values.as_chunks().0) {
            let pair = u16::from_le_bytes(pair);
            *to = (pair | pair >> 4) as u8;
        }
    } else {
        for (to, &four) in zip(packed, values.as_chunks().0) {
            let halves = u32::from_le_bytes(four) | u32::from_le_bytes(four) >> 6;
            *to = (halves | halves >> 12) as u8;
        }
    }
}
