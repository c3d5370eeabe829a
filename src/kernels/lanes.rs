//! Between elements in memory and vectors of `f32`.

use core::iter::zip;

use bytemuck::{Pod, Zeroable};

use crate::dtype::float8::Format;
use crate::simd::{F32, I32, LANES, Simd, prefetch};

/// A way to store numbers, with the conversions of a cast.
pub(crate) trait Codec: Copy + Sync {
    /// What an element is in memory.
    type Raw: Pod + Send + Sync;

    fn decode<S: Simd>(self, simd: S, lanes: [Self::Raw; LANES]) -> F32<S>;
    fn encode<S: Simd>(self, values: F32<S>) -> [Self::Raw; LANES];
}

macro_rules! codecs {
    ($($name:ident($raw:ty): |$simd:ident, $lanes:ident| $decode:expr, |$values:ident| $encode:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub(crate) struct $name;

        impl Codec for $name {
            type Raw = $raw;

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
    Float(f32): |simd, lanes| F32::from_array(simd, lanes), |values| values.to_array();
    Half(u16): |simd, lanes| F32::from_f16(simd, lanes), |values| values.to_f16();
    BFloat16(u16): |simd, lanes| F32::from_bits(I32::from_u16(simd, lanes) << 16), |values| {
        let bits = values.to_bits();
        let rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
        values.is_nan().select(I32::splat(values.simd(), 0x7fc0), rounded).low_u16()
    };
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

/// One body serves the four float8 formats, whose constants only fill registers.
impl Codec for Format {
    type Raw = i8;

    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, lanes: [i8; LANES]) -> F32<S> {
        const INFINITY: i32 = f32::INFINITY.to_bits() as i32;
        let code = I32::from_i8(simd, lanes);
        let magnitude = code & 0x7f;
        let normal = F32::from_bits((magnitude << self.dropped_bits()) + self.rebias() as i32);
        // A subnormal was read with a leading one that it lacks, and at half its scale.
        let size = normal.min(normal + normal - self.smallest_normal()).to_bits();
        let special = I32::splat(simd, self.largest.into()).lt(magnitude);
        let value = special.select(size | INFINITY, size) | (code & i32::MIN);
        let is_nan = code.eq(I32::splat(simd, (self.nan as i8).into()));
        is_nan.select_f32(F32::splat(simd, f32::NAN), F32::from_bits(value))
    }

    #[inline(always)]
    fn encode<S: Simd>(self, values: F32<S>) -> [i8; LANES] {
        let (simd, dropped, rounder) =
            (values.simd(), self.dropped_bits(), self.subnormal_rounder());
        let size = values.abs();
        let bits = size.to_bits();
        let subnormal = (size + rounder).to_bits() - rounder.to_bits() as i32;
        let under_half = (1 << (dropped - 1)) - 1;
        let normal =
            (bits + (under_half - self.rebias() as i32) + ((bits >> dropped) & 1)) >> dropped;
        let magnitude = size.lt(F32::splat(simd, self.smallest_normal())).select(subnormal, normal);
        let magnitude = magnitude.min(I32::splat(simd, self.ceiling().into()));
        let magnitude = values.is_nan().select(I32::splat(simd, self.nan.into()), magnitude);
        let unsigned = I32::splat(simd, if self.has_negative_zero() { -1 } else { 0 });
        let signed = magnitude | ((values.to_bits() >> 24) & 0x80);
        bytemuck::cast(magnitude.eq(unsigned).select(magnitude, signed).low_u8())
    }
}

/// How many bytes ahead of a store to ask for its cache line. CPUs do this for loads, but too
/// timidly for stores: it doubles the speed of a large widening cast.
pub(crate) const WRITE_AHEAD: usize = 2048;

/// Sets `target` to `body` of `source`, a vector at a time. `body` is told where its vector starts.
///
/// The same `body` serves the ends, which therefore cannot disagree with the middle: vectors there
/// overlap their neighbours, and slices shorter than one are padded with zeros.
#[inline(always)]
pub(crate) fn map_lanes<A: Pod, B: Pod>(
    source: &[A],
    target: &mut [B],
    body: impl Fn(usize, [A; LANES]) -> [B; LANES],
) {
    let len = target.len();
    let source = &source[..len];
    let (mut short_source, mut short_target) = <([A; LANES], [B; LANES])>::zeroed();
    let (from, to) = if len < LANES {
        copy_short(source, &mut short_source);
        (&short_source[..], &mut short_target[..])
    } else {
        (source, &mut *target)
    };
    let end = to.len();
    // Stores that straddle cache lines are slow enough to be worth one more vector.
    let skew = to.as_ptr().addr().wrapping_neg() / size_of::<B>() % LANES;
    let aligned = if end < 8 * LANES { 0 } else { skew };
    let (mut start, mut stop) = (0, if aligned == 0 { end } else { LANES });
    loop {
        let vectors = zip(from[start..stop].as_chunks().0, to[start..stop].as_chunks_mut().0);
        for (index, (from, to)) in vectors.enumerate() {
            prefetch(&raw const *to, WRITE_AHEAD);
            *to = body(start + index * LANES, *from);
        }
        (start, stop) = match (stop - start) % LANES {
            _ if stop < end => (aligned, end),
            0 => break,
            _ => (end - LANES, end),
        };
    }
    if len < LANES {
        copy_short(&short_target[..len], target);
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
        0 => {}
        1 => target[0] = source[0],
        2..4 => both_ends::<T, 2>(source, target),
        4..8 => both_ends::<T, 4>(source, target),
        _ => both_ends::<T, 8>(source, target),
    }
}
