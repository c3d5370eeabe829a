//! Products of `f32` matrices, a tile of registers at a time.
//!
//! An element of the left matrix is broadcast, and multiplied with vectors of the right one. So each
//! result has a lane to itself, and is one chain of fused multiply-adds in the order of depth. The
//! shape of a tile differs between CPUs, and cannot show in the bits.

use super::upcoming::{Ahead, Schedule};
use super::{Epilogue, Left, Panel, Results, Segment, Sink, Upcoming};
use crate::simd::chain::{Chains, Factors};
use crate::simd::{F32, LANES, Simd, dispatch, opaque};

#[cfg(fused = "cortex_m")]
mod cortex_m;
#[cfg(neon)]
mod neon;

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
        let element = element(row);
        unrolled!(for vector in 0..VECTORS {
            sums[row][vector] = sums[row][vector].add_product(element, factors[vector]);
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
        // One row of one vector is all that such registers hold beside its operands.
        _ if !S::IS_ROOMY => 1,
        // NEON cannot multiply from memory, so even a single row's factors take registers.
        _ if cfg!(neon) && rows == 1 => 2,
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
                if simd.fuses() {
                    self.bands::<S, 1>(simd, row, rows - row, schedule)
                } else {
                    self.emulated_band(simd, row, schedule)
                }
            } else {
                match rows - row {
                    1 => self.bands::<S, 1>(simd, row, 1, schedule),
                    2 => self.bands::<S, 2>(simd, row, 1, schedule),
                    3 => self.bands::<S, 3>(simd, row, 1, schedule),
                    // A last band of one or two rows would wait for each multiply-add.
                    4 | 7 | 8 => self.bands::<S, 4>(simd, row, 1, schedule),
                    5 => self.bands::<S, 5>(simd, row, 1, schedule),
                    left => {
                        let count =
                            left / TILE_ROWS - usize::from(matches!(left % TILE_ROWS, 1 | 2));
                        self.bands::<S, TILE_ROWS>(simd, row, count, schedule)
                    }
                }
            };
        }
    }

    /// Covers so many bands of `ROWS` from `row` on with tiles as wide as fit, and gives their rows.
    #[inline(always)]
    fn bands<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        row: usize,
        count: usize,
        schedule: &mut Schedule,
    ) -> usize {
        let ([_, vectors], mut vector) = (self.right.sizes(), 0);
        macro_rules! widths {
            ($($width:literal)*) => {$(
                if const { $width <= widest::<S>(ROWS) } && vectors - vector >= $width {
                    let across = (vectors - vector) / $width;
                    self.tile::<S, ROWS, $width>(simd, [row, vector], [count, across], schedule);
                    vector += across * $width;
                }
            )*};
        }
        widths!(4 3 2 1);
        debug_assert!(vector == vectors);
        count * ROWS
    }

    /// Tiles a part of the results from its first row and vector on, so many times down and across.
    /// Inlined among others, a tile would not keep its sums in registers.
    #[inline(never)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        [first_row, first]: [usize; 2],
        [down, across]: [usize; 2],
        schedule: &mut Schedule,
    ) {
        let depth = self.right.sizes()[0];
        simd.vectorize(
            #[inline(always)]
            move || {
                for row in (0..down).map(|band| first_row + band * ROWS) {
                    let offsets = self.left.offsets::<ROWS>(row);
                    for vector in (0..across).map(|index| first + index * VECTORS) {
                        let ahead = schedule.next(depth);
                        self.sink.prefetch::<ROWS, VECTORS>([row + ROWS, vector]);
                        let sums = self.sum::<S, ROWS, VECTORS>(simd, offsets, vector, ahead);
                        self.sink.store(sums, 0..ROWS, [row, vector]);
                    }
                }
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
        ahead: Ahead,
    ) -> Sums<S, ROWS, VECTORS> {
        let (zero, across) = (F32::splat(simd, 0.0), self.right.strides()[1]);
        let (mut sums, mut walk) = ([[zero; VECTORS]; ROWS], self.walk(first, ahead));
        for segment in self.segments {
            walk.enter(segment);
            #[cfg(fused = "cortex_m")]
            if const { ROWS == 1 && VECTORS == 1 } {
                // SAFETY: the steps are those of the loop below.
                let after =
                    unsafe { cortex_m::add_segment(sums[0][0].to_array(), offsets[0], &mut walk) };
                sums[0][0] = F32::from_array(simd, after);
                continue;
            }
            #[cfg(neon)]
            if const { S::IS_ROOMY && ROWS == TILE_ROWS && VECTORS == 1 }
                && walk.stride == 1
                && walk.steps >= neon::STEPS
            {
                use core::array::from_fn;
                let before = from_fn(|row| sums[row][0].to_array());
                // SAFETY: it has a turn of adjacent elements, and the steps are those of the loop below.
                let after =
                    unsafe { neon::add_turns(before, from_fn(|row| offsets[row]), &mut walk) };
                sums = from_fn(|row| [F32::from_array(simd, after[row]); VECTORS]);
                if walk.steps == 0 {
                    continue;
                }
            }
            loop {
                let mut factors = [zero; VECTORS];
                unrolled!(for vector in 0..VECTORS {
                    // SAFETY: `right` has this vector, and as many steps as the segments together.
                    let lanes = unsafe { *walk.cells.offset(vector as isize * across).cast() };
                    factors[vector] = F32::from_array(simd, lanes);
                });
                add_outer_product(
                    &mut sums,
                    // SAFETY: it is a step of a segment of a row of `left`, which is in its memory.
                    #[inline(always)]
                    |row| unsafe { *walk.elements.wrapping_offset(offsets[row]) },
                    factors,
                );
                if !walk.advance() {
                    break;
                }
            }
        }
        sums
    }

    /// [`Self::bands`] for a CPU with no fused multiply-add. Its rows share the widening of each vector.
    #[inline(never)]
    fn emulated_band<S: Simd>(&self, simd: S, first: usize, schedule: &mut Schedule) -> usize {
        let (rows, [depth, vectors]) =
            (TILE_ROWS.min(self.left.sizes()[0] - first), self.right.sizes());
        let offsets: [isize; TILE_ROWS] =
            core::array::from_fn(|row| self.left.offsets::<1>(first + row.min(rows - 1))[0]);
        for vector in 0..vectors {
            let sums = &mut [Chains::ZERO; TILE_ROWS][..rows];
            let mut walk = self.walk(vector, schedule.next(depth));
            for segment in self.segments {
                walk.enter(segment);
                loop {
                    // SAFETY: `right` has this vector, and as many steps as the segments together.
                    let factors = Factors::new(unsafe { &*walk.cells.cast() });
                    for (sums, &offset) in sums.iter_mut().zip(&offsets) {
                        // SAFETY: it is a step of a segment of a row of `left`, which is in its memory.
                        sums.add_product(
                            unsafe { *walk.elements.wrapping_offset(offset) },
                            &factors,
                        );
                    }
                    if !walk.advance() {
                        break;
                    }
                }
            }
            for (row, sums) in (first..).zip(sums) {
                self.sink.store([[F32::from_array(simd, sums.to_array())]], 0..1, [row, vector]);
            }
        }
        rows
    }

    /// A walk down the vector `first` of `right`, which has yet to enter a segment.
    #[inline(always)]
    fn walk(&self, first: usize, ahead: Ahead) -> Walk {
        let ((origin, stride), down) = (self.left.origin(), self.right.strides()[0]);
        let cells = self.right.address(0, first);
        Walk { origin, elements: origin, stride, cells, down, steps: 0, ahead }
    }
}

/// Where a tile is along the depth.
struct Walk {
    origin: *const f32,
    /// Where the offsets of rows count from at this step, and the floats to the next.
    elements: *const f32,
    stride: isize,
    /// Likewise, the first vector of the right side.
    cells: *const f32,
    down: isize,
    /// Those left of the segment, with this one.
    steps: usize,
    ahead: Ahead,
}

impl Walk {
    #[inline(always)]
    fn enter(&mut self, segment: &Segment) {
        self.elements = self.origin.wrapping_offset(segment.offset);
        self.steps = segment.steps.get();
    }

    /// Moves on, and says whether the segment has that step.
    #[inline(always)]
    fn advance(&mut self) -> bool {
        self.ahead.step();
        self.elements = opaque(self.elements.wrapping_offset(self.stride));
        self.cells = self.cells.wrapping_offset(self.down);
        self.steps -= 1;
        self.steps > 0
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::SimdLevel;
    use crate::kernels::product::{Matrix, PerColumn, Prior};
    use crate::tensor::Memory;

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
                let (depth, strides) =
                    (1 + (rows + vectors) % 13, [[20, 2], [1, 15], [17, 1]][vectors % 3]);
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

    #[test]
    fn patches_sum_their_segments_in_order() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut floats = |len| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
        let parts = [(7, 4), (-3, 3), (20, 13), (0, 8), (40, 1), (2, 6)];
        let segments = parts.map(|(offset, steps)| Segment::new(offset, steps).unwrap());
        let places = Vec::from_iter(parts.iter().flat_map(|&(at, steps)| at..at + steps as isize));
        let (image, weights, corners) =
            (floats(100), floats(places.len() * LANES), [3, 59, 9, 4, 30, 3]);
        let left = Left::patches(Memory::new(bytemuck::cast_slice(&image)), &corners, &segments, 1);
        let right = Panel::of_rows(weights.as_chunks().0, 1);
        let expected = corners.map(|corner| {
            core::array::from_fn::<_, LANES, _>(|lane| {
                let terms = places.iter().zip(weights.chunks(LANES));
                terms.fold(0.0, |sum, (at, cell)| {
                    image[(corner + at) as usize].mul_add(cell[lane], sum)
                })
            })
        });
        for level in SimdLevel::available() {
            level.select().unwrap();
            let mut found = [[0.0; LANES]; TILE_ROWS];
            let results = &mut Results::new(found.as_flattened_mut(), [TILE_ROWS, LANES], LANES);
            multiply(&left, &right, &Epilogue::SET, results, Upcoming::NOTHING);
            assert!(found == expected, "on {level}");
        }
    }
}
