//! The innermost loop: a few rows of activations against a few rows of weights, in registers.

use super::Sums;
use crate::kernels::tile::{merge, unrolled};
use crate::simd::{F32, Simd};

/// The rows of weights in a tile, which are columns of the output.
pub(crate) const COLUMNS: usize = 8;

/// Adds to one `tile` of `sums` the dot products of `steps` vectors. `activation` gives the vector of a row at a
/// step, and `weight` that of a column.
#[inline(always)]
pub(super) fn add_products<S: Simd, const ROWS: usize>(
    simd: S,
    steps: usize,
    activation: impl Fn(usize, usize) -> F32<S>,
    weight: impl Fn(usize, usize) -> F32<S>,
    sums: &mut [Sums; ROWS],
    tile: usize,
) {
    // As many columns at once as leave a quarter of the registers for operands.
    if const { S::REGISTERS * 3 / 4 >= ROWS * 8 } {
        add_groups::<S, ROWS, 8>(simd, steps, activation, weight, sums, tile);
    } else if const { S::REGISTERS * 3 / 4 >= ROWS * 4 } {
        add_groups::<S, ROWS, 4>(simd, steps, activation, weight, sums, tile);
    } else if const { S::REGISTERS >= 8 } {
        add_groups::<S, ROWS, 2>(simd, steps, activation, weight, sums, tile);
    } else {
        add_groups::<S, ROWS, 1>(simd, steps, activation, weight, sums, tile);
    }
}

/// [`add_products`], `WIDTH` columns at a time.
#[inline(always)]
fn add_groups<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    steps: usize,
    activation: impl Fn(usize, usize) -> F32<S>,
    weight: impl Fn(usize, usize) -> F32<S>,
    sums: &mut [Sums; ROWS],
    tile: usize,
) {
    let zero = F32::splat(simd, 0.0);
    for group in 0..COLUMNS / WIDTH {
        // Row after row, in batches of as many as `add_lanes` takes.
        let mut batches = [[zero; COLUMNS]; ROWS];
        for step in 0..steps {
            let mut activations = [zero; ROWS];
            for (row, activations) in activations.iter_mut().enumerate() {
                *activations = activation(row, step);
            }
            unrolled!(for column in 0..WIDTH {
                let weights = weight(group * WIDTH + column, step);
                for (row, activations) in activations.iter().enumerate() {
                    let lanes = &mut batches.as_flattened_mut()[row * WIDTH + column];
                    *lanes = activations.mul_add(weights, *lanes);
                }
            });
        }
        let mut totals = [[0.0; COLUMNS]; ROWS];
        unrolled!(for batch in 0..(usize::div_ceil(ROWS * WIDTH, COLUMNS)) {
            totals.as_mut_slice()[batch] = add_lanes(batches.as_slice()[batch]);
        });
        for (row, sums) in sums.iter_mut().enumerate() {
            let sums = &mut sums.as_flattened_mut().as_chunks_mut::<COLUMNS>().0[tile];
            for column in 0..WIDTH {
                sums[group * WIDTH + column] += totals.as_flattened()[row * WIDTH + column];
            }
        }
    }
}

/// The sum of each vector's lanes: those 8 apart first, then 4, 2 and 1.
#[inline(always)]
fn add_lanes<S: Simd>([a, b, c, d, e, f, g, h]: [F32<S>; COLUMNS]) -> [f32; COLUMNS] {
    let even = merge::<S, 4>(merge::<S, 8>(a, e), merge::<S, 8>(c, g));
    let odd = merge::<S, 4>(merge::<S, 8>(b, f), merge::<S, 8>(d, h));
    let pairs = merge::<S, 2>(even, odd);
    let totals = merge::<S, 1>(pairs, pairs).to_array();
    [totals[0], totals[2], totals[4], totals[6], totals[8], totals[10], totals[12], totals[14]]
}
