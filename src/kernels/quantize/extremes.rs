//! The least and the greatest value of each block.

use core::iter::zip;

use bytemuck::cast_slice;

use crate::ET_ScalarType as Dtype;
use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;
use crate::simd::{F32, LANES, Shuffle, Simd, dispatch};

const STAGE_BYTES: usize = 4096;

/// What a NaN does to the extremes of its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nans {
    Skip,
    /// The greatest value becomes NaN.
    Keep,
}

impl Nans {
    /// Widens the range from `low` to `high` to hold `value`.
    #[inline(always)]
    #[allow(clippy::eq_op, reason = "that is how a generic number is known to be NaN")]
    pub fn include<T: Copy + PartialOrd>(self, value: T, low: &mut T, high: &mut T) {
        *low = if value < *low { value } else { *low };
        *high =
            if (value > *high) | ((self == Self::Keep) & (value != value)) { value } else { *high };
    }
}

/// Widens each range to hold its block of `source`, which has `block` floats for each.
pub(crate) fn widen(
    nans: Nans,
    dtype: Dtype,
    source: &[u8],
    block: usize,
    lows: &mut [f32],
    highs: &mut [f32],
) {
    if dtype == Dtype::Float {
        return widen_f32(nans, cast_slice(source), block, lows, highs);
    }
    let (conversion, size) = (Conversion::new(dtype, Dtype::Float), dtype.element_size());
    with_buffer::<STAGE_BYTES, _>(lows.len() * block * 4, |buffer| {
        // A piece is some whole blocks, or a part of one.
        let room = buffer.len() / 4;
        let blocks = (room / block).max(1);
        let ranges = zip(lows.chunks_mut(blocks), highs.chunks_mut(blocks));
        for (source, (lows, highs)) in zip(source.chunks(blocks * block * size), ranges) {
            for piece in source.chunks(room * size) {
                let len = piece.len() >> size.ilog2();
                conversion.run(piece, &mut buffer[..len * 4]);
                widen_f32(nans, cast_slice(&buffer[..len * 4]), block.min(len), lows, highs);
            }
        }
    });
}

fn widen_f32(nans: Nans, values: &[f32], block: usize, lows: &mut [f32], highs: &mut [f32]) {
    if block == 1 {
        return dispatch!(|_simd| {
            let kept = if nans == Nans::Keep { u32::MAX } else { 0 };
            for (&value, (low, high)) in zip(values, zip(&mut *lows, &mut *highs)) {
                Nans::Skip.include(value, low, high);
                let nan = u32::from(value.is_nan()).wrapping_neg() & kept;
                // Adding zero forces a plain store. AMD is slow at the masked one that it replaces.
                (*low, *high) = (*low + 0.0, f32::from_bits(high.to_bits() | nan));
            }
        });
    }
    let ranges = zip(lows, highs).enumerate();
    let blocks = ranges.map(|(index, range)| (&values[index * block..][..block], range));
    if block < LANES {
        for (values, (low, high)) in blocks {
            let (mut least, mut greatest, mut has_nan) = (*low, *high, false);
            for &value in values {
                Nans::Skip.include(value, &mut least, &mut greatest);
                has_nan |= value.is_nan();
            }
            (*low, *high) =
                (least, if has_nan && nans == Nans::Keep { f32::NAN } else { greatest });
        }
        return;
    }
    dispatch!(|simd| {
        for (values, (low, high)) in blocks {
            let (least, greatest, has_nan) = extremes(simd, values);
            *low = if least < *low { least } else { *low };
            *high = if greatest > *high { greatest } else { *high };
            if has_nan && nans == Nans::Keep {
                *high = f32::NAN;
            }
        }
    });
}

/// The least and the greatest of zero and at least a vector of `values`, and whether any is NaN.
#[inline(always)]
fn extremes<S: Simd>(simd: S, values: &[f32]) -> (f32, f32, bool) {
    let zero = F32::splat(simd, 0.0);
    // Seeing a value twice does no harm, so the first and the last vector serve the ragged ends.
    let [first, last] =
        [values.first_chunk(), values.last_chunk()].map(|end| *end.expect("a vector"));
    let (first, last) = (F32::from_array(simd, first), F32::from_array(simd, last));
    let (mut lows, mut highs) =
        ([first.min(zero), last.min(zero)], [first.max(zero), last.max(zero)]);
    let mut nans = first.unordered(last);
    if values.len() > 2 * LANES {
        let aligned = LANES - values.as_ptr().addr() / 4 % LANES;
        let (pairs, rest) = values[aligned..].as_chunks::<LANES>().0.as_chunks::<2>();
        for &[a, b] in pairs {
            let (a, b) = (F32::from_array(simd, a), F32::from_array(simd, b));
            (lows, highs) = ([a.min(lows[0]), b.min(lows[1])], [a.max(highs[0]), b.max(highs[1])]);
            nans = nans.or(a.unordered(b));
        }
        if let [a] = *rest {
            let a = F32::from_array(simd, a);
            (lows[0], highs[0], nans) = (a.min(lows[0]), a.max(highs[0]), nans.or(a.is_nan()));
        }
    }
    let least = lows[0].min(lows[1]).across(F32::min).to_array()[0];
    (least, highs[0].max(highs[1]).across(F32::max).to_array()[0], nans.bits() != 0)
}
