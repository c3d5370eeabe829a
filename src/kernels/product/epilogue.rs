//! What becomes of a tile's sums between the registers and their one store.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use super::tile::{Sums, multiply};
use super::{Lanes, Matrix, Panel, Results, Upcoming};
use crate::simd::{F32, LANES, Simd, prefetch};

/// A number for each column of the results.
#[derive(Clone, Copy)]
pub(crate) enum PerColumn<'a> {
    All(f32),
    Each(&'a [Lanes]),
}

impl PerColumn<'_> {
    #[inline(always)]
    fn is_all(self, number: f32) -> bool {
        matches!(self, Self::All(own) if own.to_bits() == number.to_bits())
    }

    #[inline(always)]
    pub(super) fn vector<S: Simd>(self, simd: S, index: usize) -> F32<S> {
        match self {
            Self::All(number) => F32::splat(simd, number),
            Self::Each(vectors) => F32::from_array(simd, vectors[index]),
        }
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Prior<'a> {
    Nothing,
    /// What the results hold.
    Results,
    /// A matrix of the results' sizes, whose columns are adjacent.
    Other(Matrix<'a>),
}

/// What becomes of a product, which is summed from zero, while it is in the registers:
///
/// ```text
/// result = clamp(fma(product, scale, fma(prior, factor, bias)), bounds)
/// ```
#[derive(Clone, Copy)]
pub(crate) struct Epilogue<'a> {
    pub scale: PerColumn<'a>,
    pub prior: Prior<'a>,
    pub factor: PerColumn<'a>,
    pub bias: PerColumn<'a>,
    pub bounds: Option<[f32; 2]>,
}

impl Epilogue<'_> {
    /// `result = product`. Adding -0 changes nothing, not even a zero's sign.
    pub const SET: Self = Self {
        scale: PerColumn::All(1.0),
        prior: Prior::Nothing,
        factor: PerColumn::All(1.0),
        bias: PerColumn::All(-0.0),
        bounds: None,
    };
    /// `result += product`.
    pub const ADD: Self = Self { prior: Prior::Results, ..Self::SET };

    /// That of some `rows` of the results.
    #[inline]
    pub fn of_rows(self, rows: Range<usize>) -> Self {
        let Prior::Other(other) = self.prior else { return self };
        Self { prior: Prior::Other(other.rows(rows.start, rows.len())), ..self }
    }

    /// Does to `results` all but the adding of a product, for loops that do that themselves.
    pub fn apply(self, results: &mut Results<'_>) {
        let [rows, columns] = results.sizes();
        let left = Matrix::new(&[], [rows, 0], [0, 1]).into();
        let right = Panel::new(&[], [0, columns.div_ceil(LANES)], [0, LANES]);
        // The empty product is 0, which this makes -0.
        let epilogue = Self { scale: PerColumn::All(-1.0), ..self };
        multiply(&left, &right, &epilogue, results, Upcoming::NOTHING);
    }
}

/// Results, and the epilogue that leads to them.
pub(crate) struct Sink<'a> {
    epilogue: &'a Epilogue<'a>,
    /// Each is the first float, and the floats from row to row. Both have `sizes`.
    prior: Option<(*const f32, isize)>,
    results: (*mut f32, usize),
    sizes: [usize; 2],
    is_near: bool,
    /// Whether the epilogue has more to do than its clamp.
    adds: bool,
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> Sink<'a> {
    #[inline(always)]
    pub fn new(epilogue: &'a Epilogue<'a>, results: &'a mut Results<'_>) -> Self {
        let (sizes, (start, pitch)) = (results.sizes(), results.as_raw());
        let prior = match epilogue.prior {
            Prior::Nothing => None,
            Prior::Results => Some((start.cast_const(), pitch as isize)),
            Prior::Other(other) => {
                assert!(other.sizes() == sizes && other.strides()[1] == 1);
                Some((other.address(0, 0), other.strides()[0]))
            }
        };
        let adds = prior.is_some() || !epilogue.scale.is_all(1.0) || !epilogue.bias.is_all(-0.0);
        let (is_near, results) = (results.is_near, (start, pitch));
        Self { epilogue, prior, results, sizes, is_near, adds, borrow: PhantomData }
    }

    /// Asks for the memory of a tile of `ROWS` by `VECTORS` at `corner`, which need not exist. A CPU
    /// foresees loads well enough, but not stores.
    #[inline(always)]
    pub fn prefetch<const ROWS: usize, const VECTORS: usize>(
        &self,
        [first_row, first]: [usize; 2],
    ) {
        if self.is_near {
            return;
        }
        let (start, pitch) = self.results;
        unrolled!(for row in 0..ROWS {
            let row = start.wrapping_add((first_row + row).wrapping_mul(pitch) + first * LANES);
            unrolled!(for vector in 0..VECTORS {
                prefetch(row, (vector + 1) * size_of::<Lanes>() - 1);
            });
        });
    }

    /// Runs the epilogue on some `rows` of `sums`, and stores them from this row and vector on.
    #[inline(always)]
    pub fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: Sums<S, ROWS, VECTORS>,
        rows: Range<usize>,
        corner: [usize; 2],
    ) {
        if const { S::MASKS_MOVES || ROWS * VECTORS == 1 } {
            return self.store_lanes::<S, ROWS, VECTORS, false>(sums, rows, corner);
        }
        if (corner[1] + VECTORS) * LANES <= self.sizes[1] {
            return self.store_lanes::<S, ROWS, VECTORS, true>(sums, rows, corner);
        }
        // A short vector takes calls. Inlined, they would have all sums spilled in either case.
        let spilled = sums;
        self.store_each(spilled[rows].as_flattened(), VECTORS, corner);
    }

    /// [`Self::store`], a vector at a time, for rows of so many `vectors`.
    #[inline(never)]
    fn store_each<S: Simd>(&self, sums: &[F32<S>], vectors: usize, [first_row, first]: [usize; 2]) {
        let Some(simd) = sums.first().map(|sum| sum.simd()) else { return };
        simd.vectorize(
            #[inline(always)]
            || {
                for (row, sums) in (first_row..).zip(sums.chunks(vectors)) {
                    for (vector, &sum) in (first..).zip(sums) {
                        self.store_lanes::<S, 1, 1, false>([[sum]], 0..1, [row, vector]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn store_lanes<S: Simd, const ROWS: usize, const VECTORS: usize, const IS_WHOLE: bool>(
        &self,
        mut sums: Sums<S, ROWS, VECTORS>,
        rows: Range<usize>,
        [first_row, first]: [usize; 2],
    ) {
        let (simd, epilogue, [all_rows, columns]) = (sums[0][0].simd(), self.epilogue, self.sizes);
        assert!(first_row < all_rows && rows.len() <= all_rows - first_row);
        assert!(first < columns && (first + VECTORS - 1) * LANES < columns);
        let last_lanes = LANES.min(columns - (first + VECTORS - 1) * LANES);
        assert!(!IS_WHOLE || last_lanes == LANES);
        let lanes =
            |vector: usize| if IS_WHOLE || vector + 1 < VECTORS { LANES } else { last_lanes };
        let place = |row: usize, vector: usize, pitch: isize| {
            (first_row + row - rows.start) as isize * pitch + ((first + vector) * LANES) as isize
        };
        if self.adds {
            unrolled!(for vector in 0..VECTORS {
                let scale = epilogue.scale.vector(simd, first + vector);
                let bias = epilogue.bias.vector(simd, first + vector);
                if let Some((start, pitch)) = self.prior {
                    let factor = epilogue.factor.vector(simd, first + vector);
                    unrolled!(for row in 0..ROWS {
                        if rows.contains(&row) {
                            // SAFETY: by the checks above these floats are in the prior, and no
                            // reference to the results is alive.
                            let prior = unsafe {
                                slice::from_raw_parts(
                                    start.offset(place(row, vector, pitch)),
                                    lanes(vector),
                                )
                            };
                            let addend = F32::load_first(simd, prior).mul_add(factor, bias);
                            sums[row][vector] = sums[row][vector].mul_add(scale, addend);
                        }
                    });
                } else {
                    unrolled!(for row in 0..ROWS {
                        sums[row][vector] = sums[row][vector].mul_add(scale, bias);
                    });
                }
            });
        }
        if let Some([min, max]) = epilogue.bounds {
            unrolled!(for row in 0..ROWS {
                unrolled!(for vector in 0..VECTORS {
                    sums[row][vector] = sums[row][vector].at_least(min).at_most(max);
                });
            });
        }
        let (start, pitch) = self.results;
        unrolled!(for row in 0..ROWS {
            if rows.contains(&row) {
                unrolled!(for vector in 0..VECTORS {
                    let at = place(row, vector, pitch as isize);
                    // SAFETY: likewise they are in the results, which this borrows on one thread.
                    let results =
                        unsafe { slice::from_raw_parts_mut(start.offset(at), lanes(vector)) };
                    sums[row][vector].store_first(results);
                });
            }
        });
    }
}
