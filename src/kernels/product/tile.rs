//! Products of `f32` matrices, a tile of registers at a time.
//!
//! An element of the left matrix is broadcast, and multiplied with vectors of the right one. So each
//! result has a lane to itself, and is one chain of fused multiply-adds in the order of depth. The
//! shape of a tile differs between CPUs, and cannot show in the bits.

use super::upcoming::{Ahead, Schedule};
use super::{Epilogue, Left, Panel, Results, Segment, Sink, Upcoming};
use crate::simd::{F32, LANES, Simd, dispatch};

/// The rows of the tallest tile, on every CPU. Multiples of it are the fastest.
pub(crate) const TILE_ROWS: usize = 6;
/// The vectors of the widest tile.
pub(crate) const TILE_VECTORS: usize = 4;

/// The sums of a tile, in registers.
pub(crate) type Sums<S, const ROWS: usize, const VECTORS: usize> = [[F32<S>; VECTORS]; ROWS];

/// One step of the depth: adds to each row of `sums` its `element` times the `factors`.
#[inline(always)]
pub(super) fn add_outer_product<S: Simd, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<S, ROWS, VECTORS>,
    element: impl Fn(usize) -> f32,
    factors: [F32<S>; VECTORS],
) {
    unrolled!(for row in 0..ROWS {
        let element = F32::splat(factors[0].simd(), element(row));
        unrolled!(for vector in 0..VECTORS {
            sums[row][vector] = element.mul_add(factors[vector], sums[row][vector]);
        });
    });
}

/// Sets `results` from `left · right` as `epilogue` says, and meanwhile fetches what is `upcoming`.
/// Lanes of `right` past the last column of the results do not matter.
#[inline(never)]
pub(crate) fn multiply(
    left: &Left<'_>,
    right: &Panel<'_>,
    epilogue: &Epilogue<'_>,
    results: &mut Results<'_>,
    upcoming: Upcoming,
) {
    let ([rows, depth], [_, columns]) = (left.sizes(), results.sizes());
    let vectors = columns.div_ceil(LANES);
    assert!(results.sizes()[0] == rows && right.sizes() == [depth, vectors]);
    let only = Segment::new(0, depth);
    let segments = left.segments().unwrap_or(only.as_slice());
    let product = Product { left, segments, right, sink: Sink::new(epilogue, results) };
    dispatch!(|simd| product.cover(simd, upcoming));
}

/// The most vectors for which the registers hold the sums of `rows`, a broadcast element, and the
/// factors that the rows share. Six rows take one on AVX2 and NEON, and four on AVX-512.
const fn widest<S: Simd>(rows: usize) -> usize {
    let fitting = if rows > 1 { (S::REGISTERS - 1) / (rows + 1) } else { S::REGISTERS - 2 };
    match fitting {
        // Where multiply-adds are emulated, larger tiles would add only code.
        _ if !S::IS_ROOMY => 1,
        TILE_VECTORS.. => TILE_VECTORS,
        _ => fitting,
    }
}

/// The arguments of [`multiply`], which checked that their sizes agree.
struct Product<'a> {
    left: &'a Left<'a>,
    segments: &'a [Segment],
    right: &'a Panel<'a>,
    sink: Sink<'a>,
}

impl Product<'_> {
    /// Covers the results with the tiles that suit the CPU, band after band of rows.
    #[inline(always)]
    fn cover<S: Simd>(&self, simd: S, upcoming: Upcoming) {
        let (rows, [depth, vectors], mut row) = (self.left.sizes()[0], self.right.sizes(), 0);
        let tiles = rows.div_ceil(TILE_ROWS) * vectors.div_ceil(widest::<S>(TILE_ROWS));
        let schedule = &mut upcoming.spread(tiles, depth);
        while row < rows {
            row += if const { !S::IS_ROOMY } {
                self.band::<S, 1>(simd, row, schedule)
            } else {
                match rows - row {
                    1 => self.band::<S, 1>(simd, row, schedule),
                    2 => self.band::<S, 2>(simd, row, schedule),
                    3 => self.band::<S, 3>(simd, row, schedule),
                    // A last band of one or two rows would wait for each multiply-add.
                    4 | 7 | 8 => self.band::<S, 4>(simd, row, schedule),
                    5 => self.band::<S, 5>(simd, row, schedule),
                    _ => self.band::<S, TILE_ROWS>(simd, row, schedule),
                }
            };
        }
    }

    /// Covers `ROWS` rows with tiles as wide as fit.
    #[inline(always)]
    fn band<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        row: usize,
        schedule: &mut Schedule,
    ) -> usize {
        let ([depth, vectors], mut vector) = (self.right.sizes(), 0);
        let offsets = &self.left.offsets::<ROWS>(row);
        macro_rules! widths {
            ($($width:literal)*) => {$(
                if const { $width <= widest::<S>(ROWS) } {
                    while vectors - vector >= $width {
                        self.tile::<S, ROWS, $width>(simd, offsets, [row, vector], schedule.next(depth));
                        vector += $width;
                    }
                }
            )*};
        }
        widths!(4 3 2 1);
        ROWS
    }

    /// Computes the tile whose first row and vector are at `corner`. It is inside the results, and
    /// `offsets` are those of its rows. Inlined among others, it would not keep its sums in registers.
    #[inline(never)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        offsets: &[isize; ROWS],
        corner: [usize; 2],
        ahead: Ahead,
    ) {
        simd.vectorize(
            #[inline(always)]
            move || {
                self.sink.prefetch::<ROWS, VECTORS>([corner[0] + ROWS, corner[1]]);
                let sums = self.sum::<S, ROWS, VECTORS>(simd, *offsets, corner[1], ahead);
                self.sink.store(sums, 0..ROWS, corner);
            },
        );
    }

    /// The products of the rows at `offsets` with the vectors from `first` on.
    #[inline(always)]
    fn sum<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        offsets: [isize; ROWS],
        first: usize,
        mut ahead: Ahead,
    ) -> Sums<S, ROWS, VECTORS> {
        let zero = F32::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        let ((origin, stride), [down, across]) = (self.left.origin(), self.right.strides());
        let mut cells = self.right.address(0, first);
        for segment in self.segments {
            let (mut elements, mut steps) =
                (origin.wrapping_offset(segment.offset), segment.steps.get());
            loop {
                let mut factors = [zero; VECTORS];
                unrolled!(for vector in 0..VECTORS {
                    // SAFETY: `right` has this vector, and as many steps as the segments together.
                    let lanes = unsafe { *cells.offset(vector as isize * across).cast() };
                    factors[vector] = F32::from_array(simd, lanes);
                });
                add_outer_product(
                    &mut sums,
                    // SAFETY: it is a step of a segment of a row of `left`, which is in its memory.
                    #[inline(always)]
                    |row| unsafe { *elements.wrapping_offset(offsets[row]) },
                    factors,
                );
                ahead.step();
                (elements, cells) = (elements.wrapping_offset(stride), cells.wrapping_offset(down));
                steps -= 1;
                if steps == 0 {
                    break;
                }
            }
        }
        sums
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::SimdLevel;
    use crate::kernels::product::{Matrix, PerColumn, Prior};

    #[test]
    fn every_shape_sums_in_the_order_of_depth() {
        const PITCH: usize = 131;
        let mut random = fastrand::Rng::with_seed(1);
        let mut floats = |len| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
        let (a, b, before, numbers) = (floats(400), floats(2000), floats(2000), floats(400));
        let each = |skipped: usize| PerColumn::Each(numbers[skipped..].as_chunks().0);
        for level in SimdLevel::available() {
            level.select().unwrap();
            for (rows, vectors) in (0..=14).flat_map(|rows| (0..=7).map(move |n| (rows, n))) {
                let (depth, strides) = (9, if vectors % 2 == 0 { [20, 2] } else { [1, 15] });
                let sizes = [rows, (vectors * LANES).saturating_sub(rows)];
                let left = Matrix::new(&a, [rows, depth], strides).into();
                let right = Panel::new(&b, [depth, vectors], [PITCH, LANES]);
                let full = Epilogue {
                    scale: each(0),
                    prior: Prior::Other(Matrix::new(&b, sizes, [PITCH, 1])),
                    factor: each(1),
                    bias: each(2),
                    bounds: Some([-0.2, 0.3]),
                };
                for epilogue in [Epilogue::SET, Epilogue::ADD, full] {
                    let (mut found, mut expected) = (before.clone(), before.clone());
                    let results = &mut Results::new(&mut found, sizes, PITCH);
                    multiply(&left, &right, &epilogue, results, Upcoming::NOTHING);
                    for index in 0..rows * sizes[1] {
                        let (row, column) = (index % rows, index / rows);
                        let product = (0..depth).fold(0.0, |sum, step| {
                            a[row * strides[0] + step * strides[1]]
                                .mul_add(b[step * PITCH + column], sum)
                        });
                        let at = row * PITCH + column;
                        expected[at] = match epilogue.prior {
                            Prior::Nothing => product,
                            Prior::Results => before[at] + product,
                            Prior::Other(_) => {
                                let addend =
                                    b[at].mul_add(numbers[column + 1], numbers[column + 2]);
                                product.mul_add(numbers[column], addend).clamp(-0.2, 0.3)
                            }
                        };
                    }
                    assert!(found == expected, "{rows} by {vectors} on {level}");
                }
            }
        }
    }
}
