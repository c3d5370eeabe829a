//! Norms with a lane for each channel, for images whose channels are innermost.

use core::array::from_fn;
use core::iter::zip;

use super::line::map_line;
use crate::simd::{F32, LANES, Shuffle, Simd, dispatch, prefetch};
use crate::tensor::axes::steps;

/// Adds each `x - centre` of `N` lines to its element of `slips`, and its square to that of
/// `squares`. Those three have whole vectors. The lines have `width` elements, and are `pitch` apart.
#[inline(never)]
pub(crate) fn accumulate<const N: usize>(
    x: &[f32],
    [width, pitch]: [usize; 2],
    centres: &[f32],
    [slips, squares]: [&mut [f32]; 2],
) {
    dispatch!(|simd| {
        let (count, zero) = (width / LANES, F32::splat(simd, 0.0));
        let lines: [&[[f32; LANES]]; N] = from_fn(|line| &x[line * pitch..].as_chunks().0[..count]);
        let centres = centres.as_chunks::<LANES>().0;
        let (slips, squares) = (slips.as_chunks_mut().0, squares.as_chunks_mut().0);
        let mut parts = [zero; N];
        for (index, (&centre, sums)) in zip(0..count, zip(centres, zip(&mut *slips, &mut *squares)))
        {
            for (part, line) in zip(&mut parts, lines) {
                prefetch(&raw const line[index], N * pitch * size_of::<f32>());
                *part = F32::from_array(simd, line[index]) - F32::from_array(simd, centre);
            }
            add(parts, sums);
        }
        if width % LANES != 0 {
            for (line, part) in parts.iter_mut().enumerate() {
                let rest = F32::load_first(simd, &x[line * pitch..][count * LANES..width]);
                *part = (rest - F32::from_array(simd, centres[count])).splice(width % LANES, zero);
            }
            add(parts, (&mut slips[count], &mut squares[count]));
        }
    });
}

#[inline(always)]
fn add<S: Simd, const N: usize>(parts: [F32<S>; N], sums: (&mut [f32; LANES], &mut [f32; LANES])) {
    let (simd, mut slips, mut squares) = (parts[0].simd(), parts[0], parts[0] * parts[0]);
    for &part in &parts[1..] {
        (slips, squares) = (slips + part, squares + part * part);
    }
    *sums.0 = (F32::from_array(simd, *sums.0) + slips).to_array();
    *sums.1 = (F32::from_array(simd, *sums.1) + squares).to_array();
}

/// Sets lines of `width` elements to `(x - centre) * factor + offset`. The last may be shorter.
#[inline(never)]
pub(crate) fn rescale(
    x: &[f32],
    width: usize,
    [centres, factors, offsets]: [&[f32]; 3],
    out: &mut [f32],
) {
    dispatch!(|simd| for line in steps(0..out.len(), width) {
        map_line(
            simd,
            [&x[line.clone()], centres, factors, offsets],
            &mut out[line],
            #[inline(always)]
            |[x, centre, factor, offset]| (x - centre) * factor + offset,
        );
    });
}

/// Moves the `sums` of several pixels to the `totals` of their channels.
#[inline(never)]
pub(crate) fn carry(sums: &mut [f32], totals: &mut [f64]) {
    dispatch!(|_simd| {
        for pixel in sums.chunks(totals.len()) {
            zip(&mut *totals, pixel).for_each(|(total, &sum)| *total += f64::from(sum));
        }
    });
    sums.fill(0.0);
}
