//! How the taps of a window combine where they are bytes.

use bytemuck::must_cast;

use super::folds::{Fold, load, store};
use crate::kernels::coding::{Decoder, Encoder};
use crate::simd::{BYTE_LANES, I32, LANES, Simd};

/// The greatest of `N` bytes at a time, which are [`LANES`] or [`BYTE_LANES`], with what
/// [makes them unsigned](crate::kernels::coding::unsigning).
#[derive(Clone, Copy)]
pub(super) struct GreatestByte<S, const N: usize>(pub S, pub u8);

impl<S: Simd, const N: usize> GreatestByte<S, N> {
    #[inline(always)]
    fn flipped(self, bytes: I32<S>) -> I32<S> {
        bytes ^ i32::from_ne_bytes([self.1; 4])
    }
}

impl<S: Simd, const N: usize> Fold for GreatestByte<S, N> {
    type Lane = u8;
    type State = I32<S>;

    const LANES: usize = N;

    #[inline(always)]
    fn start(self, _: i32) -> I32<S> {
        I32::splat(self.0, 0)
    }

    #[inline(always)]
    fn resume(self, totals: &[u8], _: &[i32], at: usize) -> I32<S> {
        self.step(self.start(0), &totals[at..], 0)
    }

    #[inline(always)]
    fn step(self, greatest: I32<S>, lanes: &[u8], _: i32) -> I32<S> {
        if N == LANES {
            return greatest.max(I32::from_u8(self.0, load(lanes, 0)) ^ i32::from(self.1));
        }
        let bytes = I32::from_array(self.0, must_cast::<[u8; BYTE_LANES], _>(load(lanes, 0)));
        greatest.max_bytes(self.flipped(bytes))
    }

    #[inline(always)]
    fn finish(self, greatest: I32<S>, _: i64, totals: &mut [u8], _: &mut [i32], at: usize) {
        match self.flipped(greatest) {
            words if N == LANES => store(words.low_u8(), totals, at),
            bytes => store::<u8, BYTE_LANES>(must_cast(bytes.to_array()), totals, at),
        }
    }
}

/// The mean of what codes stand for, as a code. The sum is exact, and a window that is folded in
/// pieces keeps it in its places.
#[derive(Clone, Copy)]
pub(super) struct CodedMean<S>(pub S, pub Decoder, pub Encoder);

impl<S: Simd> Fold for CodedMean<S> {
    type Lane = u8;
    type State = I32<S>;

    #[inline(always)]
    fn start(self, _: i32) -> I32<S> {
        I32::splat(self.0, 0)
    }

    #[inline(always)]
    fn resume(self, _: &[u8], places: &[i32], at: usize) -> I32<S> {
        I32::from_array(self.0, load(places, at))
    }

    #[inline(always)]
    fn step(self, sum: I32<S>, lanes: &[u8], _: i32) -> I32<S> {
        sum + self.1.steps(self.0, load(lanes, 0))
    }

    #[inline(always)]
    fn finish(self, sum: I32<S>, divisor: i64, totals: &mut [u8], places: &mut [i32], at: usize) {
        store(self.2.encode(sum.to_f32() * (self.1.scale / divisor as f32)), totals, at);
        if !places.is_empty() {
            store(sum.to_array(), places, at);
        }
    }
}
