//! Between elements in memory and vectors of `f32`.

use core::array::from_fn;
use core::iter::zip;

use bytemuck::{Pod, Zeroable};

use super::IS_MICROCONTROLLER;
use crate::simd::{ANY_NAN, F32, I32, LANES, Simd, prefetch, prefetch_all};

/// Adding this to a number of less than 2^22 rounds it, and leaves it in the low bits of the sum.
/// Other sums keep their order, as floats and as bits, which is all that clamping needs.
pub(crate) const SHIFT: f32 = (3 << 22) as f32;

/// A way to store numbers, with the conversions of a cast.
pub(crate) trait Codec: Copy + Sync {
    /// What an element is in memory.
    type Raw: Pod + Send + Sync;

    /// Whether casts among such codecs are worth a second, unrolled loop.
    const IS_COMMON: bool = false;

    fn decode<S: Simd>(self, simd: S, lanes: [Self::Raw; LANES]) -> F32<S>;
    fn encode<S: Simd>(self, values: F32<S>) -> [Self::Raw; LANES];
}

macro_rules! codecs {
    ($(
        $name:ident($raw:ty $(, common: $common:literal)?):
        |$simd:ident, $lanes:ident| $decode:expr, |$values:ident| $encode:expr;
    )*) => {$(
        #[derive(Clone, Copy)]
        pub(crate) struct $name;

        impl Codec for $name {
            type Raw = $raw;

            $(const IS_COMMON: bool = $common;)?

            #[inline(always)]
            fn decode<S: Simd>(self, $simd: S, $lanes: [$raw; LANES]) -> F32<S> {
                $decode
            }

            #[inline(always)]
            fn encode<S: Simd>(self, $values: F32<S>) -> [$raw; LANES] {
                $encode
            }
        }
    )*};
}

// Named after the dtypes that they serve.
codecs! {
    Float(f32, common: true): |simd, lanes| F32::from_array(simd, lanes),
        |values| values.to_array();
    Half(u16, common: true): |simd, lanes| F32::from_f16(simd, lanes), |values| values.to_f16();
    BFloat16(u16, common: true): |simd, lanes| F32::from_bits(I32::from_u16(simd, lanes) << 16),
        |values| {
            let bits = values.to_bits();
            let rounded = bits + 0x7fff + ((bits >> 16) & 1);
            (values.is_nan().select(I32::splat(values.simd(), ANY_NAN), rounded) >> 16).low_u16()
        };
    // For values that need no rounding.
    ExactBFloat16(u16): |simd, lanes| BFloat16.decode(simd, lanes),
        |values| (values.to_bits() >> 16).low_u16();
    Byte(u8): |simd, lanes| I32::from_u8(simd, lanes).to_f32(),
        |values| values.truncate_to_i32().low_u8();
    Char(i8): |simd, lanes| I32::from_i8(simd, lanes).to_f32(),
        |values| bytemuck::cast(Byte.encode(values));
    UInt16(u16): |simd, lanes| I32::from_u16(simd, lanes).to_f32(),
        |values| values.truncate_to_i32().low_u16();
    Short(i16): |simd, lanes| I32::from_i16(simd, lanes).to_f32(),
        |values| bytemuck::cast(UInt16.encode(values));
    Int(i32): |simd, lanes| I32::from_array(simd, lanes).to_f32(),
        |values| values.truncate_to_i32().to_array();
    Bool(u8): |simd, lanes| I32::from_u8(simd, lanes).min(I32::splat(simd, 1)).to_f32(),
        |values| values.abs().to_bits().min(I32::splat(values.simd(), 1)).low_u8();
}

/// How many bytes ahead of a store to ask for its cache line. CPUs do this for loads, but too
/// timidly for stores: it doubles the speed of a large widening cast.
pub(crate) const WRITE_AHEAD: usize = 2048;

/// Sets the `targets` to `body` of the `sources`, a vector at a time, or two if it goes `by_pairs`.
/// All have the same length.
///
/// The same `body` serves the ends, which therefore cannot disagree with the middle.
///
/// ```text
/// if there is less than a vector: work on copies that are padded with zeros
/// one vector at the start, if the first target is long and not aligned
/// whole vectors from its first aligned element on
/// one vector that ends at the end, if any elements are left
/// ```
#[inline(always)]
pub(crate) fn map_lanes<S: Simd, A: Pod, B: Pod, const N: usize, const M: usize>(
    _simd: S,
    sources: [&[A]; N],
    mut targets: [&mut [B]; M],
    by_pairs: bool,
    body: impl Fn([[A; LANES]; N]) -> [[B; LANES]; M],
) {
    let len = targets[0].len();
    let mut short_sources = [<[A; LANES]>::zeroed(); N];
    let mut short_targets = [<[B; LANES]>::zeroed(); M];
    let (from, mut to) = if len < LANES {
        zip(sources, &mut short_sources).for_each(|(from, short)| copy_short(&from[..len], short));
        (short_sources.each_ref().map(|at| &at[..]), short_targets.each_mut().map(|at| &mut at[..]))
    } else {
        (sources, targets.each_mut().map(|target| &mut **target))
    };
    let end = to[0].len();
    // Stores that straddle cache lines are slow enough to be worth one more vector.
    let skew = to[0].as_ptr().addr().wrapping_neg() / size_of::<B>() % LANES;
    let aligned = if IS_MICROCONTROLLER || end < 8 * LANES { 0 } else { skew };
    let (mut start, mut stop) = (0, if aligned == 0 { end } else { LANES });
    loop {
        let count = (stop - start) / LANES;
        let from = from.map(|from| &from[start..].as_chunks::<LANES>().0[..count]);
        let mut to = to.each_mut().map(|to| &mut to[start..].as_chunks_mut::<LANES>().0[..count]);
        let mut done = 0;
        if by_pairs && S::IS_ROOMY {
            let from = from.map(|from| &from.as_chunks::<2>().0[..count / 2]);
            let mut to = to.each_mut().map(|to| &mut to.as_chunks_mut::<2>().0[..count / 2]);
            for pair in 0..count / 2 {
                let results =
                    [body(from_fn(|i| from[i][pair][0])), body(from_fn(|i| from[i][pair][1]))];
                for (out, to) in to.iter_mut().enumerate() {
                    prefetch_all(&to[pair], WRITE_AHEAD);
                    to[pair] = [results[0][out], results[1][out]];
                }
            }
            done = count / 2 * 2;
        }
        for index in done..count {
            for (to, result) in zip(&mut to, body(from_fn(|i| from[i][index]))) {
                prefetch(&raw const to[index], WRITE_AHEAD);
                to[index] = result;
            }
        }
        (start, stop) = match (stop - start) % LANES {
            _ if stop < end => (aligned, end),
            0 => break,
            _ => (end - LANES, end),
        };
    }
    if len < LANES {
        zip(&short_targets, targets).for_each(|(short, to)| copy_short(&short[..len], to));
    }
}

/// Copies fewer elements than a vector has, as two moves that may overlap: sooner than `memcpy`.
#[inline(always)]
fn copy_short<T: Pod>(source: &[T], target: &mut [T]) {
    #[inline(always)]
    fn both_ends<T: Pod, const N: usize>(source: &[T], target: &mut [T]) {
        let last = source.len() - N;
        target[..N].copy_from_slice(&source[..N]);
        target[last..last + N].copy_from_slice(&source[last..]);
    }
    match source.len() {
        len if IS_MICROCONTROLLER => target[..len].copy_from_slice(source),
        0 => {}
        1 => target[0] = source[0],
        2..4 => both_ends::<T, 2>(source, target),
        4..8 => both_ends::<T, 4>(source, target),
        _ => both_ends::<T, 8>(source, target),
    }
}
