//! The transforms of Winograd's algorithm for 3x3 windows, with a lane for each channel.
//!
//! A tile of `M` by `M` outputs takes `(M + 2)²` products for each pair of channels, not `9 M²`.
//! Along each dimension, inputs and weights are polynomials that are multiplied at some points. For
//! `M` of 2 those are 0, ±1 and infinity. For 4 they are 0, ±√½, ±√2 and infinity, which round less
//! than whole numbers do.

use core::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
use core::ops::Range;

use crate::kernels::product::{Epilogue, Lanes, Results, Sink};
use crate::simd::{F32, LANES, Simd, dispatch};

/// The points of the larger tile along one dimension. The smaller uses the first four places.
const MOST_POINTS: usize = 6;

/// The finite points for a tile of `side` outputs.
pub(crate) fn finite_points(side: usize) -> &'static [f64] {
    use core::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

    match side {
        2 => &[0.0, 1.0, -1.0],
        _ => &[0.0, FRAC_1_SQRT_2, -FRAC_1_SQRT_2, SQRT_2, -SQRT_2],
    }
}

/// Where a buffer has the vectors of each point of each tile.
#[derive(Clone, Copy)]
pub(crate) struct Points {
    /// The outputs along a tile: 2 or 4.
    pub side: usize,
    /// The vectors from one point to the next, and from one tile to the next.
    pub vectors: usize,
    pub pitch: usize,
}

impl Points {
    /// Fills `target` with the points of `tiles`, which lie in rows of so many `across`. `window` has
    /// the pixels under all those rows, each of as many vectors as a point.
    pub fn spread(
        self,
        window: &[Lanes],
        across: usize,
        tiles: Range<usize>,
        target: &mut [Lanes],
    ) {
        let line = (across * self.side + 2) * self.vectors;
        for (tile, target) in tiles.zip(target.chunks_mut(self.pitch)) {
            let corner = (tile / across * line + tile % across * self.vectors) * self.side;
            match self.side {
                2 => dispatch!(|simd| self.spread_tile::<_, 4>(
                    simd,
                    &window[corner..],
                    line,
                    target
                )),
                _ => dispatch!(|simd| self.spread_tile::<_, 6>(
                    simd,
                    &window[corner..],
                    line,
                    target
                )),
            }
        }
    }

    #[inline(always)]
    fn spread_tile<S: Simd, const N: usize>(
        self,
        simd: S,
        window: &[Lanes],
        line: usize,
        target: &mut [Lanes],
    ) {
        let (zeros, vectors) = ([F32::splat(simd, 0.0); MOST_POINTS], self.vectors);
        let mut columns = [zeros; N];
        for vector in 0..vectors {
            for (x, column) in columns.iter_mut().enumerate() {
                let mut pixels = zeros;
                unrolled!(for y in 0..N {
                    pixels[y] = F32::from_array(simd, window[y * line + x * vectors + vector]);
                });
                *column = to_points::<S, N>(pixels);
            }
            for y in 0..N {
                let mut row = zeros;
                unrolled!(for x in 0..N {
                    row[x] = columns[x][y];
                });
                let row = to_points::<S, N>(row);
                unrolled!(for x in 0..N {
                    target[(y * N + x) * vectors + vector] = row[x].to_array();
                });
            }
        }
    }

    /// Sets `results` to some `pixels` and `channels` of one `line` of the outputs of a row of tiles,
    /// whose `products` these are. The first of the channels starts a vector.
    pub fn gather(
        self,
        products: &[Lanes],
        line: usize,
        [pixels, channels]: [Range<usize>; 2],
        epilogue: &Epilogue<'_>,
        results: &mut Results<'_>,
    ) {
        let (sink, side) = (&Sink::new(epilogue, results), self.side);
        let (products, vectors) =
            (&products[channels.start / LANES..], channels.len().div_ceil(LANES));
        let tiles = (pixels.start / side..pixels.end.div_ceil(side)).map(|tile| {
            let own = pixels.start.max(tile * side)..pixels.end.min((tile + 1) * side);
            let rows = own.start - tile * side..own.end - tile * side;
            (&products[tile * self.pitch..], rows, own.start - pixels.start)
        });
        match side {
            2 => dispatch!(|simd| self.gather_line::<_, 4, 2>(simd, tiles, line, vectors, sink)),
            _ => dispatch!(|simd| self.gather_line::<_, 6, 4>(simd, tiles, line, vectors, sink)),
        }
    }

    /// Each of `tiles` is its products, its pixels that are wanted, and the results' row of the first.
    #[inline(always)]
    fn gather_line<'p, S: Simd, const N: usize, const M: usize>(
        self,
        simd: S,
        tiles: impl Iterator<Item = (&'p [Lanes], Range<usize>, usize)>,
        line: usize,
        vectors: usize,
        sink: &Sink<'_>,
    ) {
        // Output `line` is the sum of the products, each times that power of its point.
        let mut powers = [F32::splat(simd, 0.0); MOST_POINTS];
        unrolled!(for y in 0..(N - 1) {
            let point = finite_points(M)[y];
            powers[y] = F32::splat(simd, (0..line).fold(1.0, |power, _| power * point) as f32);
        });
        let end = if line == 0 { Some(0) } else { (line == M - 1).then_some(N - 1) };
        for (products, pixels, first_row) in tiles {
            for vector in 0..vectors {
                let at = |y: usize, x: usize| products[(y * N + x) * self.vectors + vector];
                let mut row = [F32::splat(simd, 0.0); MOST_POINTS];
                if let Some(y) = end {
                    unrolled!(for x in 0..N {
                        row[x] = F32::from_array(simd, at(y, x));
                    });
                }
                unrolled!(for y in 0..(N - 2) {
                    unrolled!(for x in 0..N {
                        row[x] = F32::from_array(simd, at(y + 1, x)).mul_add(powers[y + 1], row[x]);
                    });
                });
                let (outputs, mut sums) = (to_outputs::<S, N>(row), [[row[0]]; M]);
                unrolled!(for x in 0..M {
                    sums[x] = [outputs[x]];
                });
                sink.store(sums, pixels.clone(), [first_row, vector]);
            }
        }
    }
}

/// From `N` neighbouring inputs to their factors at the points.
#[inline(always)]
fn to_points<S: Simd, const N: usize>(d: [F32<S>; MOST_POINTS]) -> [F32<S>; MOST_POINTS] {
    if N == 4 {
        return [d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1], d[4], d[5]];
    }
    let (near_even, near_odd) = (d[2].mul_add(-2.0, d[4]), d[1].mul_add(-2.0, d[3]));
    let (far_even, far_odd) = (d[2].mul_add(-0.5, d[4]), d[1].mul_add(-0.5, d[3]));
    [
        d[2].mul_add(-2.5, d[0] + d[4]),
        near_odd.mul_add(FRAC_1_SQRT_2, near_even),
        near_odd.mul_add(-FRAC_1_SQRT_2, near_even),
        far_odd.mul_add(SQRT_2, far_even),
        far_odd.mul_add(-SQRT_2, far_even),
        d[3].mul_add(-2.5, d[1] + d[5]),
    ]
}

/// From the products at `N` points to `N - 2` neighbouring outputs.
#[inline(always)]
fn to_outputs<S: Simd, const N: usize>(m: [F32<S>; MOST_POINTS]) -> [F32<S>; 4] {
    let (near_sum, near_difference) = (m[1] + m[2], m[1] - m[2]);
    if N == 4 {
        return [m[0] + near_sum, near_difference + m[3], m[4], m[5]];
    }
    let (far_sum, far_difference) = (m[3] + m[4], m[3] - m[4]);
    [
        m[0] + near_sum + far_sum,
        far_difference.mul_add(SQRT_2, near_difference * FRAC_1_SQRT_2),
        far_sum.mul_add(2.0, near_sum * 0.5),
        far_difference.mul_add(2.0 * SQRT_2, near_difference.mul_add(0.5 * FRAC_1_SQRT_2, m[5])),
    ]
}
