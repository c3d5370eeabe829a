//! The innermost loop: a few rows of activations against a few rows of weights, in registers.

use super::Sums;
use crate::simd::{F32, LANES, Simd};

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

/// A loop of up to eight turns, written out. Left to choose, the compiler keeps some of these as
/// loops, and with them their vectors in memory.
macro_rules! unrolled {
    (for $index:ident in 0..$count:tt $body:block) => {
        unrolled!(@turns $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@turns $index:ident, $count:expr, $body:block, $($turn:literal)*) => {{$(
        if const { $turn < $count } {
            let $index: usize = $turn;
            $body
        }
    )*}};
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
