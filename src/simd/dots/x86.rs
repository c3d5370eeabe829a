//! Products of bytes on x86-64: with VNNI, or else in pairs of 16 bits.

use core::arch::asm;
use core::arch::x86_64::*;

use bytemuck::must_cast as cast;

use super::{Dots, Form, Found, Inputs, Sums, by_words};
use crate::simd::avx2::Avx2;
use crate::simd::avx512::Avx512;
use crate::simd::sse2::Sse2;
use crate::simd::{Backend, I32, LANES};

/// One if the CPU has VNNI for AVX2.
pub(super) fn avx2_extensions() -> usize {
    static FOUND: Found = Found::new();
    FOUND.get(|| x86_has!("avxvnni").into())
}

/// Likewise for AVX-512.
pub(super) fn avx512_extensions() -> usize {
    static FOUND: Found = Found::new();
    FOUND.get(|| x86_has!("avx512vnni").into())
}

/// What each level can do with the halves of its lanes.
pub(crate) trait Pairs: Backend {
    /// The largest tile.
    const TILE: [usize; 2];
    /// Whether all of a vector's products come before their additions. On Zen, fewer of those then
    /// take a multiplier's port.
    const MULTIPLIES_FIRST: bool = false;

    /// Each half's two products of bytes, added. The sum must fit.
    fn dot_bytes(self, unsigned: Self::I32, signed: Self::I32) -> Self::I32;
    fn add_i16(self, a: Self::I32, b: Self::I32) -> Self::I32;
    /// The first or the second `pair` of each lane's signed bytes, as `i16`.
    fn widen_pair(self, a: Self::I32, pair: usize) -> Self::I32;
    /// `a`, which is now computed. The compiler would else reorder a tile's additions and keep what
    /// it has loaded, for which there are no registers.
    fn pin(self, a: Self::I32) -> Self::I32;
}

macro_rules! pins {
    ($($name:ident($vector:ty, $class:ident, $feature:literal);)*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(mut a: $vector) -> $vector {
            // SAFETY: it is no instruction.
            unsafe { asm!("/* {} */", inout($class) a, options(nostack, preserves_flags)) };
            a
        }
    )*};
}

pins! {
    pin_128(__m128i, xmm_reg, "sse2");
    pin_256(__m256i, ymm_reg, "avx");
    pin_512(__m512i, zmm_reg, "avx512f");
}

/// The shuffle that puts a `pair` of each lane's bytes in the tops of its halves.
#[inline(always)]
fn tops(pair: usize) -> __m128i {
    let first = if pair == 0 { 0x0180_0080 } else { 0x0380_0280 };
    cast([first, first + 0x0400_0400, first + 0x0800_0800, first + 0x0c00_0c00])
}

impl Pairs for Sse2 {
    const TILE: [usize; 2] = [2, 1];

    per_register! { [0 1 2 3]
        fn dot_bytes(unsigned: I32, signed: I32) -> I32 = _mm_add_epi16(
            _mm_mullo_epi16(_mm_srli_epi16::<8>(unsigned), _mm_srai_epi16::<8>(signed)),
            _mm_mullo_epi16(
                _mm_and_si128(unsigned, _mm_set1_epi16(0xff)),
                _mm_srai_epi16::<8>(_mm_slli_epi16::<8>(signed)),
            ),
        );
        fn add_i16(a: I32, b: I32) -> I32 = _mm_add_epi16(a, b);
        fn pin(a: I32) -> I32 = pin_128(a);
        fn widen_pair(a: I32; pair: usize) -> I32 = {
            let (low, high) = (cast(_mm_unpacklo_epi8(a, a)), cast(_mm_unpackhi_epi8(a, a)));
            let [even, odd] = [_mm_shuffle_ps::<0x88>(low, high), _mm_shuffle_ps::<0xdd>(low, high)];
            _mm_srai_epi16::<8>(cast(if pair == 0 { even } else { odd }))
        };
    }
}

impl Pairs for Avx2 {
    const TILE: [usize; 2] = [4, 1];
    const MULTIPLIES_FIRST: bool = true;

    per_register! { [0 1]
        fn dot_bytes(unsigned: I32, signed: I32) -> I32 = _mm256_maddubs_epi16(unsigned, signed);
        fn add_i16(a: I32, b: I32) -> I32 = _mm256_add_epi16(a, b);
        fn pin(a: I32) -> I32 = pin_256(a);
        fn widen_pair(a: I32; pair: usize) -> I32 =
            _mm256_srai_epi16::<8>(_mm256_shuffle_epi8(a, _mm256_broadcastsi128_si256(tops(pair))));
    }
}

impl Pairs for Avx512 {
    const TILE: [usize; 2] = [6, 4];

    per_register! { [0]
        fn dot_bytes(unsigned: I32, signed: I32) -> I32 = _mm512_maddubs_epi16(unsigned, signed);
        fn add_i16(a: I32, b: I32) -> I32 = _mm512_add_epi16(a, b);
        fn pin(a: I32) -> I32 = pin_512(a);
        fn widen_pair(a: I32; pair: usize) -> I32 =
            _mm512_srai_epi16::<8>(_mm512_shuffle_epi8(a, _mm512_broadcast_i32x4(tops(pair))));
    }
}

/// A level with no VNNI. Its product of bytes saturates, so it serves only 4-bit weights.
#[derive(Clone, Copy)]
pub(super) struct Plain<S>(pub S);

impl<S: Pairs> Plain<S> {
    #[inline(always)]
    fn in_order(self, products: S::I32) -> S::I32 {
        if S::MULTIPLIES_FIRST { self.0.pin(products) } else { products }
    }

    #[inline(always)]
    fn add_pairs(self, sums: I32<S>, a: S::I32, b: S::I32) -> I32<S> {
        let products = self.in_order(self.0.multiply_pairs(a, b));
        I32::new(self.0, self.0.pin(self.0.add_i32(sums.raw(), products)))
    }
}

impl<S: Pairs> Dots for Plain<S> {
    type Simd = S;

    const FORM: Form = Form::Wide;
    const TILE: [usize; 2] = S::TILE;
    const IS_NARROW: bool = true;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<S>,
    ) {
        let simd = self.0;
        by_words::<_, 4, _, _>(
            sums,
            inputs,
            #[inline(always)]
            |vector, word| {
                I32::new(simd, simd.widen_pair(weights(vector, word / 2).raw(), word % 2))
            },
            #[inline(always)]
            |sums, input, weights| self.add_pairs(sums, simd.splat_i32(input), weights.raw()),
        );
    }

    #[inline(always)]
    fn add_unsigned<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<S>,
    ) {
        let simd = self.0;
        by_words::<_, 2, _, _>(
            sums,
            inputs,
            weights,
            #[inline(always)]
            |sums, input, weights| {
                let products = self.in_order(simd.dot_bytes(weights.raw(), simd.splat_i32(input)));
                I32::new(simd, simd.pin(simd.add_i16(sums.raw(), products)))
            },
        );
    }

    #[inline(always)]
    fn widen(self, sums: I32<S>) -> I32<S> {
        sums.multiply_pairs(I32::splat(self.0, 0x0001_0001))
    }

    #[inline(always)]
    fn add_each(self, sums: I32<S>, inputs: [u8; LANES], weights: [i8; LANES]) -> I32<S> {
        // The upper half of each input is zero.
        self.add_pairs(sums, self.0.widen_u8(inputs), self.0.widen_i8(weights))
    }
}

/// A level with VNNI.
#[derive(Clone, Copy)]
pub(crate) struct Vnni<S>(S);

impl<S> Vnni<S> {
    /// # Safety
    ///
    /// [`avx2_extensions`] or [`avx512_extensions`], whichever is the level's, must have counted it.
    pub(super) const unsafe fn new_unchecked(simd: S) -> Self {
        Self(simd)
    }
}

macro_rules! vnni {
    ($level:ident $registers:tt, $features:literal, $add:ident, $tile:expr) => {
        impl Vnni<$level> {
            /// Adds to each lane its four products.
            #[inline(always)]
            fn add(self, sums: I32<$level>, unsigned: I32<$level>, signed: I32<$level>) -> I32<$level> {
                let (sums, unsigned, signed) = (sums.raw(), unsigned.raw(), signed.raw());
                I32::new(self.0, per_register!(@each $registers, i, {
                    // SAFETY: `self` proves that the CPU has this instruction, which touches no memory.
                    unsafe { $add(sums[i], unsigned[i], signed[i]) }
                }))
            }
        }

        impl Dots for Vnni<$level> {
            type Simd = $level;

            const FORM: Form = Form::Unsigned;
            const TILE: [usize; 2] = $tile;

            #[inline(always)]
            fn simd(self) -> $level {
                self.0
            }

            #[inline(always)]
            fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: `self` proves that the CPU has its level and VNNI, which are those features.
                unsafe { enabled(body) }
            }

            #[inline(always)]
            fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
                self,
                sums: &mut Sums<Self, ROWS, VECTORS>,
                inputs: impl Fn(usize) -> &'a Inputs,
                weights: impl Fn(usize, usize) -> I32<$level>,
            ) {
                by_words::<_, 2, _, _>(sums, inputs, weights, #[inline(always)] |sums, input, weights| {
                    self.add(sums, I32::splat(self.0, input), weights)
                });
            }

            #[inline(always)]
            fn add_unsigned<'a, const ROWS: usize, const VECTORS: usize>(
                self,
                sums: &mut Sums<Self, ROWS, VECTORS>,
                inputs: impl Fn(usize) -> &'a Inputs,
                weights: impl Fn(usize, usize) -> I32<$level>,
            ) {
                by_words::<_, 2, _, _>(sums, inputs, weights, #[inline(always)] |sums, input, weights| {
                    self.add(sums, weights, I32::splat(self.0, input))
                });
            }

            #[inline(always)]
            fn add_each(self, sums: I32<$level>, inputs: [u8; LANES], weights: [i8; LANES]) -> I32<$level> {
                // The upper three bytes of each input are zero.
                self.add(sums, I32::from_u8(self.0, inputs), I32::from_i8(self.0, weights))
            }
        }
    };
}

vnni!(Avx2 [0 1], "avxvnni,avx2,f16c,fma", _mm256_dpbusd_avx_epi32, [6, 1]);
vnni!(
    Avx512[0],
    "avx512vnni,avx512f,avx512bw,avx512dq,avx512vl,avx2,f16c,fma",
    _mm512_dpbusd_epi32,
    [6, 4]
);
