//! Keys: unsigned integers that are in the order of the elements that they stand for.
//!
//! Every NaN has the same key, above infinity's, and -0 has that of 0. An element of four bytes has
//! its key in the upper half.

use core::iter::zip;

use bytemuck::cast_slice;

use crate::ET_ScalarType as Dtype;
use crate::simd::{LANES, dispatch};

/// How the elements of a tensor become keys.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// What they are converted to first, which has four bytes or eight.
    pub dtype: Dtype,
    /// The bits to invert last: an integer's sign, and all for a descending order.
    flips: u64,
}

macro_rules! float_key {
    ($name:ident, $bits:ty, $float:ty) => {
        #[inline(always)]
        fn $name(bits: $bits) -> $bits {
            const SIGN: $bits = 1 << (<$bits>::BITS - 1);
            let size = bits & !SIGN;
            let key = if bits == size { SIGN + size } else { SIGN - size };
            if size > <$float>::INFINITY.to_bits() { <$bits>::MAX } else { key }
        }
    };
}

float_key!(f32_key, u32, f32);
float_key!(f64_key, u64, f64);

impl Encoding {
    /// For a real, integer or bool `dtype`.
    pub fn new(dtype: Dtype, is_descending: bool) -> Self {
        let dtype = match dtype {
            _ if dtype.element_size() >= 4 => dtype,
            _ if dtype.is_floating_point() => Dtype::Float,
            _ => Dtype::Int,
        };
        let sign = u64::from(matches!(dtype, Dtype::Int | Dtype::Long)) << 63;
        Self { dtype, flips: if is_descending { !sign } else { sign } }
    }

    /// Whether the lower halves of keys can differ.
    pub fn is_wide(self) -> bool {
        self.dtype.element_size() == 8
    }

    /// The key of a NaN, if the elements can be one.
    pub fn nan(self) -> Option<u64> {
        let key = if self.is_wide() { u64::MAX } else { u64::MAX << 32 };
        self.dtype.is_floating_point().then_some(key ^ self.flips)
    }

    /// The key of an element of eight bytes.
    #[inline(always)]
    pub fn wide_key(self, bits: u64) -> u64 {
        (if self.dtype == Dtype::Double { f64_key(bits) } else { bits }) ^ self.flips
    }

    pub fn encode(self, elements: &[u8], keys: &mut [u64]) {
        dispatch!(|_simd| if self.is_wide() {
            for (key, &bits) in zip(&mut *keys, cast_slice(elements)) {
                *key = self.wide_key(bits);
            }
        } else {
            for (key, &bits) in zip(&mut *keys, cast_slice(elements)) {
                let upper = if self.dtype == Dtype::Float { f32_key(bits) } else { bits };
                *key = (u64::from(upper) << 32) ^ self.flips;
            }
        });
    }

    /// Makes elements of four bytes the upper halves of their keys, as signed numbers.
    pub fn encode_in_place(self, elements: &mut [i32]) {
        let flips = Self::signed(self.flips);
        dispatch!(|_simd| for element in &mut *elements {
            let bits = *element as u32;
            *element =
                (if self.dtype == Dtype::Float { f32_key(bits) } else { bits }) as i32 ^ flips;
        });
    }

    /// The upper half of a key, as a signed number.
    pub fn signed(key: u64) -> i32 {
        (key >> 32) as i32 ^ i32::MIN
    }
}

/// The least key and the greatest, of `keys` and of the `range` so far.
pub(crate) fn widen(range: [u64; 2], keys: &[u64]) -> [u64; 2] {
    dispatch!(|_simd| {
        let [mut least, mut most] = range;
        for &key in keys {
            (least, most) = (least.min(key), most.max(key));
        }
        [least, most]
    })
}

/// How many of the first `keys`, in whole vectors, are not `is_wanted`.
#[inline(always)]
fn count_unwanted(keys: &[u64], is_wanted: impl Fn(u64) -> bool) -> usize {
    let has_none =
        |keys: &&[u64; LANES]| !keys.iter().fold(false, |any, &key| any | is_wanted(key));
    LANES * keys.as_chunks().0.iter().take_while(has_none).count()
}

/// How many of the first `keys`, in whole vectors, are no less than `bound`.
pub(crate) fn count_no_less(keys: &[u64], bound: u64) -> usize {
    dispatch!(|_simd| count_unwanted(keys, |key| key < bound))
}

pub(crate) fn position_of(keys: &[u64], wanted: u64) -> Option<usize> {
    let is_wanted = |key: u64| key == wanted;
    let first =
        if keys.len() < LANES { 0 } else { dispatch!(|_simd| count_unwanted(keys, is_wanted)) };
    keys[first..].iter().position(|&key| is_wanted(key)).map(|place| first + place)
}

/// Lists where the keys from `least` to `most` are, at the start of `places`, which is as long as
/// `keys`. Gives their number. It is quickest where there are few.
pub(crate) fn find(keys: &[u64], [least, most]: [u64; 2], places: &mut [u16]) -> usize {
    dispatch!(|_simd| {
        let is_wanted = move |key: u64| key.wrapping_sub(least) <= most - least;
        let (mut count, mut first) = (0, 0);
        while first < keys.len() {
            first += count_unwanted(&keys[first..], is_wanted);
            for (place, &key) in zip(first.., &keys[first..keys.len().min(first + LANES)]) {
                places[count] = place as u16;
                count += usize::from(is_wanted(key));
            }
            first += LANES;
        }
        count
    })
}
