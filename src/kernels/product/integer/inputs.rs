//! Storing the inputs of an integer product in the form that its tiles read.

use core::iter::zip;

use bytemuck::must_cast;

use super::QuantizedRows;
use crate::FloatDType;
use crate::kernels::lanes::SHIFT;
use crate::kernels::quantize::precision::narrow_lanes;
use crate::simd::dots::{Form, NIBBLE_RUN, STEP};
use crate::simd::{F32, I32, LANES, Shuffle, Simd, dispatch};

/// The inputs that may have a scale of their own.
pub(crate) const BLOCK: usize = NIBBLE_RUN;

/// Sets `target` to `codes ^ flip`, as bytes or widened with zeros.
pub(crate) fn store(codes: &[u8], flip: u8, form: Form, target: &mut [u8]) {
    dispatch!(|_simd| {
        // A copy, which the compiler knows that no store changes.
        let mask = flip;
        if form == Form::Wide {
            let pairs = zip(target.as_chunks_mut().0, codes);
            pairs.for_each(|(wide, code)| *wide = u16::from(code ^ mask).to_le_bytes());
        } else {
            zip(&mut *target, codes).for_each(|(byte, code)| *byte = code ^ mask);
        }
    });
}

#[inline(always)]
fn vectors<S: Simd>(simd: S, block: &[f32; BLOCK]) -> [F32<S>; 2] {
    let [a, b] = must_cast(*block);
    [F32::from_array(simd, a), F32::from_array(simd, b)]
}

/// The least and the greatest of `blocks` and zero. A NaN makes both NaN.
pub(crate) fn span(blocks: &[[f32; BLOCK]]) -> [f64; 2] {
    dispatch!(|simd| {
        let zero = F32::splat(simd, 0.0);
        let (mut low, mut high, mut is_nan) = (zero, zero, zero.is_nan());
        for block in blocks {
            let [a, b] = vectors(simd, block);
            (low, high, is_nan) = (a.min(b).min(low), a.max(b).max(high), is_nan | a.unordered(b));
        }
        if is_nan.any() {
            [f64::NAN; 2]
        } else {
            [low.reduce_min().into(), high.reduce_max().into()]
        }
    })
}

/// Sets each of `sizes` to the greatest absolute value in a block, or to a NaN that it has.
pub(crate) fn measure(blocks: &[[f32; BLOCK]], sizes: &mut [f64]) {
    dispatch!(|simd| for (block, size) in zip(blocks, &mut *sizes) {
        // As integers, sizes keep their order, and NaN is above all.
        let [a, b] = vectors(simd, block);
        let greatest = a.abs().to_bits().max(b.abs().to_bits()).across(
            #[inline(always)]
            |a, b| a.max(b),
        );
        *size = F32::from_bits(greatest).to_array()[0].into();
    });
}

/// Sets each of `codes` to `clamp(round(x * (1 / scale)) + zero_point)`, for a block and its scale. The
/// reciprocal and the product have this `precision`. A NaN becomes the least of `range`.
pub(crate) fn quantize(
    blocks: &[[f32; BLOCK]],
    (scales, zero_point): (&[f32; LANES], f32),
    [min, max]: [f32; 2],
    precision: FloatDType,
    codes: &mut [[u8; BLOCK]; LANES],
) {
    dispatch!(|simd| {
        let reciprocals = narrow_lanes(precision, F32::from_array(simd, *scales).recip());
        let (min, max) = (F32::splat(simd, min - zero_point), F32::splat(simd, max - zero_point));
        let (precision, zero_point) = (precision, I32::splat(simd, zero_point as i32));
        for (block, (&reciprocal, codes)) in zip(blocks, zip(&reciprocals.to_array(), &mut *codes))
        {
            let values = vectors(simd, block);
            unrolled!(for half in 0..2 {
                let product = narrow_lanes(precision, values[half] * reciprocal);
                let whole = (product.max(min).min(max) + SHIFT).to_bits();
                codes[half * LANES..][..LANES].copy_from_slice(&(whole + zero_point).low_u8());
            });
        }
    });
}

impl QuantizedRows {
    /// Sets `target` to these steps of signed `codes`, and each of `sums` to that of a step.
    pub fn store(&self, codes: &[[u8; STEP]], target: &mut [u8], sums: &mut [i32]) {
        dispatch!(|_simd| {
            zip(&mut *sums, codes).for_each(|(sum, step)| *sum = sum_of(*step));
            if self.has_nibbles {
                let steps = zip(target.as_chunks_mut().0, codes);
                steps.for_each(|(target, step)| *target = evens_first(*step));
            } else if self.form == Form::Wide {
                let pairs = zip(target.as_chunks_mut().0, codes.as_flattened());
                pairs.for_each(|(wide, &code)| *wide = i16::from(code as i8).to_le_bytes());
            } else {
                target.copy_from_slice(codes.as_flattened());
            }
        });
    }
}

/// The sum of eight signed bytes, by steps that the compiler does for several words at once.
#[inline(always)]
fn sum_of(step: [u8; STEP]) -> i32 {
    const EVEN: u64 = 0x00ff_00ff_00ff_00ff;
    let raised = u64::from_le_bytes(step) ^ 0x8080_8080_8080_8080;
    let pairs = (raised & EVEN) + (raised >> 8 & EVEN);
    let fours = pairs + (pairs >> 16);
    ((fours + (fours >> 32)) & 0xffff) as i32 - 128 * STEP as i32
}

/// The bytes 0, 2, 4, 6, 1, 3, 5 and 7, likewise.
#[inline(always)]
fn evens_first(step: [u8; STEP]) -> [u8; STEP] {
    let swap = |word: u64, mask: u64, bits: u32| {
        let changed = (word ^ word >> bits) & mask;
        word ^ changed ^ changed << bits
    };
    let paired = swap(u64::from_le_bytes(step), 0x0000_ff00_0000_ff00, 8);
    swap(paired, 0x0000_0000_ffff_0000, 16).to_le_bytes()
}
