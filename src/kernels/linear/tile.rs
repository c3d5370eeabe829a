//! The innermost loop: a few rows of activations against a few rows of weights, in registers.

use super::{COLUMNS, Sums};
use crate::simd::{F32, LANES, Simd};

/// Adds to `sums` the dot products of `steps` vectors. `activation` gives the vector of a row at a
/// step, and `weight` that of a column.
#[inline(always)]
pub(super) fn add_products<S: Simd, const ROWS: usize>(
    simd: S,
    steps: usize,
    activation: impl Fn(usize, usize) -> F32<S>,
    weight: impl Fn(usize, usize) -> F32<S>,
    sums: &mut [Sums; ROWS],
) {
    // As many columns at once as leave a quarter of the registers for operands.
    let lanes = match const { S::REGISTERS * 3 / 4 / ROWS } {
        8.. => accumulate::<S, ROWS, 8>(simd, steps, activation, weight),
        4.. => accumulate::<S, ROWS, 4>(simd, steps, activation, weight),
        2.. => accumulate::<S, ROWS, 2>(simd, steps, activation, weight),
        _ => accumulate::<S, ROWS, 1>(simd, steps, activation, weight),
    };
    for row in 0..ROWS {
        let totals = add_lanes(lanes[row]);
        for column in 0..COLUMNS {
            sums[row][column] += totals[column];
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices become registers when the loops unroll")]
fn accumulate<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    steps: usize,
    activation: impl Fn(usize, usize) -> F32<S>,
    weight: impl Fn(usize, usize) -> F32<S>,
) -> [[F32<S>; COLUMNS]; ROWS] {
    let zero = F32::splat(simd, 0.0);
    let mut all = [[zero; COLUMNS]; ROWS];
    for group in 0..COLUMNS / WIDTH {
        let mut lanes = [[zero; WIDTH]; ROWS];
        for step in 0..steps {
            for column in 0..WIDTH {
                let weights = weight(group * WIDTH + column, step);
                for row in 0..ROWS {
                    lanes[row][column] = activation(row, step).mul_add(weights, lanes[row][column]);
                }
            }
        }
        for row in 0..ROWS {
            for column in 0..WIDTH {
                all[row][group * WIDTH + column] = lanes[row][column];
            }
        }
    }
    all
}

/// The sum of each vector's lanes: those 8 apart first, then 4, 2 and 1.
#[inline(always)]
fn add_lanes<S: Simd>([a, b, c, d, e, f, g, h]: [F32<S>; COLUMNS]) -> Sums {
    let even = fold::<S, 4>(fold::<S, 8>(a, e), fold::<S, 8>(c, g));
    let odd = fold::<S, 4>(fold::<S, 8>(b, f), fold::<S, 8>(d, h));
    let pairs = fold::<S, 2>(even, odd);
    let totals = fold::<S, 1>(pairs, pairs).to_array();
    [totals[0], totals[2], totals[4], totals[6], totals[8], totals[10], totals[12], totals[14]]
}

/// Adds lanes that are `APART`. The sums of `a` take the lower lane of each two, and `b`'s the upper.
#[inline(always)]
fn fold<S: Simd, const APART: usize>(a: F32<S>, b: F32<S>) -> F32<S> {
    let (simd, a, b) = (a.simd(), a.to_array(), b.to_array());
    let (mut own, mut partner) = ([0.0; LANES], [0.0; LANES]);
    for lane in 0..LANES {
        let source = if lane & APART == 0 { &a } else { &b };
        (own[lane], partner[lane]) = (source[lane], source[lane ^ APART]);
    }
    F32::from_array(simd, own) + F32::from_array(simd, partner)
}
