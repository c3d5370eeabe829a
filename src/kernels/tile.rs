//! Products of `f32` matrices, a tile of registers at a time.
//!
//! An element of the left matrix is broadcast, and multiplied with vectors of the right one. So each
//! result has a lane to itself, and is one chain of fused multiply-adds in the order of depth. The
//! shape of a tile differs between CPUs, and cannot show in the bits.

use core::hint::black_box;
use core::marker::PhantomData;

use bytemuck::must_cast_slice;

use crate::simd::{CACHE_LINE, F32, LANES, Simd, dispatch, prefetch};
use crate::tensor::Memory;

/// The rows of the tallest tile, on every CPU. Multiples of it are the fastest.
pub(crate) const TILE_ROWS: usize = 6;

/// A matrix whose cells are `CELL` adjacent floats, checked once to be inside its memory.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, const CELL: usize = 1> {
    start: *const f32,
    sizes: [usize; 2],
    /// In floats.
    strides: [isize; 2],
    borrow: PhantomData<&'a [f32]>,
}

/// The right side of a product: for each step of the depth, a row of vectors.
pub(crate) type Panel<'a> = Matrix<'a, LANES>;

impl<'a, const CELL: usize> Matrix<'a, CELL> {
    /// The cells of a view's `memory` from float `start` on. `strides` are counted in floats.
    #[inline(always)]
    pub fn within(
        memory: Memory<'a>,
        start: isize,
        sizes: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        if sizes[0] > 0 && sizes[1] > 0 {
            let reach = |size: usize, stride: isize| {
                isize::try_from(size - 1).unwrap_or(isize::MAX).saturating_mul(stride)
            };
            // Places are linear in the row and the column, so the corners bound them all.
            let (down, across) = (reach(sizes[0], strides[0]), reach(sizes[1], strides[1]));
            memory
                .run::<f32>(start.saturating_add(down.min(0)).saturating_add(across.min(0)), CELL);
            memory
                .run::<f32>(start.saturating_add(down.max(0)).saturating_add(across.max(0)), CELL);
        }
        let start = memory.as_ptr().cast::<f32>().wrapping_offset(start);
        Self { start, sizes, strides, borrow: PhantomData }
    }

    /// [`Self::within`] a slice, from its start.
    #[inline(always)]
    pub fn new(floats: &'a [f32], sizes: [usize; 2], strides: [usize; 2]) -> Self {
        let strides = [strides[0] as isize, strides[1] as isize];
        Self::within(Memory::new(must_cast_slice(floats)), 0, sizes, strides)
    }

    /// The rows, and the cells of each.
    #[inline(always)]
    pub fn sizes(&self) -> [usize; 2] {
        self.sizes
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let (sizes, strides) = (self.sizes, self.strides);
        Self { sizes: [sizes[1], sizes[0]], strides: [strides[1], strides[0]], ..self }
    }

    /// Some of the rows.
    #[inline(always)]
    pub fn rows(self, rows: core::ops::Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.sizes[0]);
        Self { start: self.address(rows.start, 0), sizes: [rows.len(), self.sizes[1]], ..self }
    }

    /// The address of a cell, which need not exist.
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *const f32 {
        let down = (row as isize).wrapping_mul(self.strides[0]);
        let across = (column as isize).wrapping_mul(self.strides[1]);
        self.start.wrapping_offset(down).wrapping_offset(across)
    }

    /// A row whose cells are adjacent.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [[f32; CELL]] {
        assert!(row < self.sizes[0] && self.sizes[1] > 0 && self.strides[1] == CELL as isize);
        // SAFETY: by that check these are cells of the matrix, which `within` found in its memory.
        unsafe { core::slice::from_raw_parts(self.address(row, 0).cast(), self.sizes[1]) }
    }
}

impl<'a> Panel<'a> {
    /// All of `cells`, in rows of so many `vectors`.
    #[inline(always)]
    pub fn of_rows(cells: &'a [[f32; LANES]], vectors: usize) -> Self {
        Self::new(cells.as_flattened(), [cells.len() / vectors, vectors], [vectors * LANES, LANES])
    }
}

/// The sums of a tile, in registers.
pub(crate) type Sums<S, const ROWS: usize, const VECTORS: usize> = [[F32<S>; VECTORS]; ROWS];

/// A loop of up to eight turns, written out. Left to choose, the compiler keeps some of these as
/// loops, and with them their vectors in memory.
macro_rules! unrolled {
    (for $index:ident in 0..$count:tt $body:block) => {
        $crate::kernels::tile::unrolled!(@turns $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@turns $index:ident, $count:expr, $body:block, $($turn:literal)*) => {{
        const { assert!($count <= 8) };
        $(if const { $turn < $count } {
            let $index = core::convert::identity::<usize>($turn);
            $body
        })*
    }};
}

pub(crate) use unrolled;

/// Adds lanes that are `APART`, in `low` for the lower lane of each two, and in `high` for the upper.
#[inline(always)]
pub(crate) fn merge<S: Simd, const APART: usize>(low: F32<S>, high: F32<S>) -> F32<S> {
    let (simd, sources) = (low.simd(), [low.to_array(), high.to_array()]);
    let mut terms = [[0.0; LANES]; 2];
    for lane in 0..LANES {
        let source = &sources[lane / APART % 2];
        (terms[0][lane], terms[1][lane]) = (source[lane & !APART], source[lane | APART]);
    }
    F32::from_array(simd, terms[0]) + F32::from_array(simd, terms[1])
}

/// One step of the depth: adds to each row of `sums` its `element` times the `factors`.
#[inline(always)]
pub(crate) fn add_outer_product<S: Simd, const ROWS: usize, const VECTORS: usize>(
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

/// Continues `sums` with the tile of `left · right` whose first `[row, vector]` is at `corner`.
#[inline(always)]
pub(crate) fn add_products<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: Sums<S, ROWS, VECTORS>,
    left: &Matrix<'_>,
    right: &Panel<'_>,
    corner: [usize; 2],
) -> Sums<S, ROWS, VECTORS> {
    let ([rows, depth], [steps, vectors]) = (left.sizes, right.sizes);
    assert!(depth == steps && corner[0] < rows && corner[1] < vectors);
    assert!(ROWS <= rows - corner[0] && VECTORS <= vectors - corner[1]);
    let (mut elements, mut cells) = (left.address(corner[0], 0), right.address(0, corner[1]));
    // If it knew these, the compiler would step from row to row, in a chain that slows the loop.
    let offsets: [isize; ROWS] =
        black_box(core::array::from_fn(|row| row as isize * left.strides[0]));
    for _ in 0..depth {
        let mut factors = [F32::splat(simd, 0.0); VECTORS];
        unrolled!(for vector in 0..VECTORS {
            // SAFETY: by the checks above this is a cell of `right`, which is inside its memory.
            let lanes = unsafe { *cells.offset(vector as isize * right.strides[1]).cast() };
            factors[vector] = F32::from_array(simd, lanes);
        });
        add_outer_product(
            &mut sums,
            // SAFETY: likewise for `left`, as this is asked only for the tile's rows.
            #[inline(always)]
            |row| unsafe { *elements.offset(offsets[row]) },
            factors,
        );
        elements = elements.wrapping_offset(left.strides[1]);
        cells = cells.wrapping_offset(right.strides[0]);
    }
    sums
}

/// What to do for a tile of any shape. `run` must be `#[inline(always)]`.
pub(crate) trait TileWork {
    /// `corner` is the tile's first row and first vector.
    fn run<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        corner: [usize; 2],
    );
}

/// Covers `rows` by `vectors` of results with the tiles that suit the CPU, band after band of rows.
///
/// Six rows take one vector on AVX2 and NEON, and four on AVX-512. Fewer rows take more vectors.
#[inline(always)]
pub(crate) fn for_each_tile<S: Simd>(
    simd: S,
    [rows, vectors]: [usize; 2],
    work: &mut impl TileWork,
) {
    let mut row = 0;
    while row < rows {
        // Where multiply-adds are emulated, larger tiles would add only code.
        row += if const { !S::IS_ROOMY } {
            band::<S, 1>(simd, row, vectors, work)
        } else {
            match rows - row {
                1 => band::<S, 1>(simd, row, vectors, work),
                2 => band::<S, 2>(simd, row, vectors, work),
                3 => band::<S, 3>(simd, row, vectors, work),
                // A last band of one or two rows would wait for each multiply-add.
                4 | 7 | 8 => band::<S, 4>(simd, row, vectors, work),
                5 => band::<S, 5>(simd, row, vectors, work),
                _ => band::<S, TILE_ROWS>(simd, row, vectors, work),
            }
        };
    }
}

/// Covers `ROWS` rows with tiles as wide as fit.
#[inline(always)]
fn band<S: Simd, const ROWS: usize>(
    simd: S,
    row: usize,
    vectors: usize,
    work: &mut impl TileWork,
) -> usize {
    let mut vector = 0;
    macro_rules! widths {
        ($($width:literal)*) => {$(
            if const { $width == 1 || S::IS_ROOMY && fits(ROWS, $width, S::REGISTERS) } {
                while vectors - vector >= $width {
                    work.run::<S, ROWS, $width>(simd, [row, vector]);
                    vector += $width;
                }
            }
        )*};
    }
    widths!(4 2 1);
    ROWS
}

/// Whether the registers hold a tile's sums, a broadcast element, and the factors that rows share.
const fn fits(rows: usize, vectors: usize, registers: usize) -> bool {
    rows * vectors + if rows > 1 { vectors } else { 1 } < registers
}

/// What becomes of a result and its product, which is summed from zero.
#[derive(Clone, Copy)]
pub(crate) enum Update<'a> {
    /// `product`
    Set,
    /// `result + product`
    Add,
    /// `result * factor + product`, rounded once, with a factor for each column.
    ScaleAndAdd(&'a [[f32; LANES]]),
}

/// Rows of bytes that will soon be read, to ask the memory for a few at a time. They need not exist.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    pub start: *const u8,
    pub rows: usize,
    pub row_bytes: usize,
    pub stride: isize,
}

impl Upcoming {
    pub const NOTHING: Self = Self { start: core::ptr::null(), rows: 0, row_bytes: 0, stride: 0 };

    /// Asks for the next `rows`, or as many as are left.
    #[inline(always)]
    pub fn fetch(&mut self, rows: usize) {
        for _ in 0..rows.min(self.rows) {
            let mut line = 0;
            while line < self.row_bytes {
                prefetch(self.start, line);
                line += CACHE_LINE;
            }
            (self.start, self.rows) = (self.start.wrapping_offset(self.stride), self.rows - 1);
        }
    }
}

/// Updates `results`, whose rows are `pitch` vectors apart, with `left · right`, and meanwhile
/// fetches what is `upcoming`.
#[inline(never)]
pub(crate) fn multiply(
    left: &Matrix<'_>,
    right: &Panel<'_>,
    update: Update<'_>,
    results: &mut [[f32; LANES]],
    pitch: usize,
    upcoming: Upcoming,
) {
    let pace = upcoming
        .rows
        .div_ceil(left.sizes[0].div_ceil(TILE_ROWS).saturating_mul(right.sizes[1]).max(1));
    dispatch!(|simd| {
        let mut work =
            Product { left: *left, right: *right, update, results, pitch, upcoming, pace };
        for_each_tile(simd, [left.sizes[0], right.sizes[1]], &mut work);
    });
}

struct Product<'a> {
    left: Matrix<'a>,
    right: Panel<'a>,
    update: Update<'a>,
    results: &'a mut [[f32; LANES]],
    pitch: usize,
    upcoming: Upcoming,
    /// The rows of that to fetch for each vector of a tile.
    pace: usize,
}

impl TileWork for Product<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        corner: [usize; 2],
    ) {
        self.upcoming.fetch(self.pace * VECTORS);
        let zeros = [[F32::splat(simd, 0.0); VECTORS]; ROWS];
        let mut sums = add_products(simd, zeros, &self.left, &self.right, corner);
        let (pitch, first) = (self.pitch, corner[0] * self.pitch + corner[1]);
        let factors = match self.update {
            Update::Set => None,
            Update::Add => Some(&[[1.0; LANES]; VECTORS][..]),
            Update::ScaleAndAdd(factors) => Some(&factors[corner[1]..][..VECTORS]),
        };
        unrolled!(for row in 0..ROWS {
            let results = &mut self.results[first + row * pitch..][..VECTORS];
            if let Some(factors) = factors {
                unrolled!(for vector in 0..VECTORS {
                    let factor = F32::from_array(simd, factors[vector]);
                    let result = F32::from_array(simd, results[vector]);
                    sums[row][vector] = result.mul_add(factor, sums[row][vector]);
                });
            }
            unrolled!(for vector in 0..VECTORS {
                results[vector] = sums[row][vector].to_array();
            });
        });
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn every_shape_sums_in_the_order_of_depth() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut floats = |len| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
        let (a, b, before, factors) = (floats(400), floats(2000), floats(2000), floats(200));
        for level in SimdLevel::available() {
            level.select().unwrap();
            for (rows, vectors) in (0..=14).flat_map(|rows| (0..=7).map(move |n| (rows, n))) {
                let (depth, strides) = (9, if vectors % 2 == 0 { [20, 2] } else { [1, 15] });
                let left = Matrix::new(&a, [rows, depth], strides);
                let right = Panel::new(&b, [depth, vectors], [131, LANES]);
                let updates =
                    [Update::Set, Update::Add, Update::ScaleAndAdd(factors.as_chunks().0)];
                for update in updates {
                    let (mut found, mut expected) = (before.clone(), before.clone());
                    multiply(&left, &right, update, found.as_chunks_mut().0, 8, Upcoming::NOTHING);
                    for index in 0..rows * vectors * LANES {
                        let (row, column) = (index % rows, index / rows);
                        let product = (0..depth).fold(0.0, |sum, step| {
                            a[row * strides[0] + step * strides[1]]
                                .mul_add(b[step * 131 + column], sum)
                        });
                        let result = &mut expected[row * 8 * LANES + column];
                        *result = match update {
                            Update::Set => product,
                            Update::Add => *result + product,
                            Update::ScaleAndAdd(_) => result.mul_add(factors[column], product),
                        };
                    }
                    assert!(found == expected, "{rows} by {vectors} on {level}");
                }
            }
        }
    }

    #[test]
    #[should_panic = "assertion failed"]
    fn a_matrix_stays_inside_its_memory() {
        Panel::new(&[0.0; 47], [2, 2], [16, 16]);
    }
}
