//! The operands of a product, each checked once to be inside its memory.

use core::marker::PhantomData;
use core::num::NonZeroUsize;
use core::ops::Range;

use bytemuck::must_cast_slice;

use super::Lanes;
use crate::simd::LANES;
use crate::tensor::Memory;

/// The least and the greatest offset of `count` places that are `stride` apart.
#[inline(always)]
fn reach(count: usize, stride: isize) -> [isize; 2] {
    let last = isize::try_from(count - 1).unwrap_or(isize::MAX).saturating_mul(stride);
    [last.min(0), last.max(0)]
}

/// Panics unless `cell` floats are in `memory` at every sum of `start` and an offset of each reach.
#[inline(always)]
fn check_corners(memory: Memory<'_>, start: isize, reaches: [[isize; 2]; 2], cell: usize) {
    for (down, across) in core::iter::zip(reaches[0], reaches[1]) {
        memory.run::<f32>(start.saturating_add(down).saturating_add(across), cell);
    }
}

/// A matrix whose cells are `CELL` adjacent floats.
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
            let reaches = [reach(sizes[0], strides[0]), reach(sizes[1], strides[1])];
            check_corners(memory, start, reaches, CELL);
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
    pub fn strides(&self) -> [isize; 2] {
        self.strides
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let (sizes, strides) = (self.sizes, self.strides);
        Self { sizes: [sizes[1], sizes[0]], strides: [strides[1], strides[0]], ..self }
    }

    /// So many of the rows from `first` on.
    #[inline(always)]
    pub fn rows(self, first: usize, count: usize) -> Self {
        assert!(first <= self.sizes[0] && count <= self.sizes[0] - first);
        Self { start: self.address(first, 0), sizes: [count, self.sizes[1]], ..self }
    }

    /// Some of the columns.
    #[inline(always)]
    pub fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.start <= columns.end && columns.end <= self.sizes[1]);
        let sizes = [self.sizes[0], columns.len()];
        Self { start: self.address(0, columns.start), sizes, ..self }
    }

    /// So many adjacent columns from `first` on, in a form that lets the compiler know as much.
    #[inline(always)]
    pub fn adjacent_columns(self, first: usize, count: usize) -> Self {
        assert!(self.strides[1] == CELL as isize);
        let (sizes, strides) = ([self.sizes[0], count], [self.strides[0], CELL as isize]);
        Self { sizes, strides, ..self.columns(first..first + count) }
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
    pub fn of_rows(cells: &'a [Lanes], vectors: usize) -> Self {
        Self::new(cells.as_flattened(), [cells.len() / vectors, vectors], [vectors * LANES, LANES])
    }
}

/// Consecutive steps of the depth whose elements are evenly spaced, from `offset` in each row on.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub offset: isize,
    pub steps: NonZeroUsize,
}

impl Segment {
    pub const UNUSED: Self = Self { offset: 0, steps: NonZeroUsize::MIN };

    /// None for no `steps`.
    #[inline(always)]
    pub fn new(offset: isize, steps: usize) -> Option<Self> {
        Some(Self { offset, steps: NonZeroUsize::new(steps)? })
    }
}

/// The left side of a product: the rows of a matrix, or the patches of an image. A patch is a row
/// that starts at a pixel and comes in segments, which makes a convolution the same product.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    /// For patches, its first stride is unused.
    matrix: Matrix<'a>,
    /// Where each row starts, and the segments that all have.
    patches: Option<(&'a [isize], &'a [Segment])>,
}

impl<'a> From<Matrix<'a>> for Left<'a> {
    #[inline(always)]
    fn from(matrix: Matrix<'a>) -> Self {
        Self { matrix, patches: None }
    }
}

impl<'a> Left<'a> {
    /// Patches that start at the floats `corners` of `memory`, with `stride` floats to a step.
    pub fn patches(
        memory: Memory<'a>,
        corners: &'a [isize],
        segments: &'a [Segment],
        stride: isize,
    ) -> Self {
        let widen =
            |[least, most]: [isize; 2], [low, high]: [isize; 2]| [least.min(low), most.max(high)];
        let ends = |segment: &Segment| {
            reach(segment.steps.get(), stride).map(|end| end.saturating_add(segment.offset))
        };
        let down = corners.iter().map(|&corner| [corner; 2]).reduce(widen);
        if let Some(reaches) = down.zip(segments.iter().map(ends).reduce(widen)) {
            check_corners(memory, 0, reaches.into(), 1);
        }
        let sizes = [corners.len(), segments.iter().map(|segment| segment.steps.get()).sum()];
        let start = memory.as_ptr().cast();
        let matrix = Matrix { start, sizes, strides: [0, stride], borrow: PhantomData };
        Self { matrix, patches: Some((corners, segments)) }
    }

    /// The rows, and the steps of each.
    #[inline(always)]
    pub fn sizes(&self) -> [usize; 2] {
        self.matrix.sizes
    }

    /// The plain matrix that it is, if it is one.
    #[inline(always)]
    pub fn as_matrix(&self) -> Option<&Matrix<'a>> {
        self.patches.is_none().then_some(&self.matrix)
    }

    /// Where the offsets of rows and of segments count from, and the floats to a step.
    #[inline(always)]
    pub(super) fn origin(&self) -> (*const f32, isize) {
        (self.matrix.start, self.matrix.strides[1])
    }

    /// The offsets of `ROWS` rows from `first` on, which must exist.
    #[inline(always)]
    pub(super) fn offsets<const ROWS: usize>(&self, first: usize) -> [isize; ROWS] {
        assert!(first < self.sizes()[0] && ROWS <= self.sizes()[0] - first);
        match self.patches {
            Some((corners, _)) => core::array::from_fn(|row| corners[first + row]),
            None => core::array::from_fn(|row| (first + row) as isize * self.matrix.strides[0]),
        }
    }

    /// Those of patches, whose steps add up to a row's.
    #[inline(always)]
    pub(super) fn segments(&self) -> Option<&'a [Segment]> {
        self.patches.map(|(_, segments)| segments)
    }
}

/// Rows of adjacent elements to write. What lies between them may be another thread's.
pub(crate) struct Results<'a, T = f32> {
    start: *mut T,
    sizes: [usize; 2],
    pitch: usize,
    /// Whether they are in a buffer, and so in a cache.
    pub(super) is_near: bool,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> Results<'a, T> {
    /// Rows that are `pitch` apart, from the start of `elements`.
    #[inline(always)]
    pub fn new(elements: &'a mut [T], sizes: [usize; 2], pitch: usize) -> Self {
        let len = sizes[0].checked_sub(1).map_or(0, |last| last.saturating_mul(pitch));
        assert!(sizes[1] <= pitch && len.saturating_add(sizes[1]) <= elements.len());
        // SAFETY: by that check the rows are apart, and inside what is borrowed.
        Self { is_near: true, ..unsafe { Self::from_raw(elements.as_mut_ptr(), sizes, pitch) } }
    }

    /// # Safety
    ///
    /// The rows must be aligned, initialised, and used by nothing else for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw(start: *mut T, sizes: [usize; 2], pitch: usize) -> Self {
        Self { start, sizes, pitch, is_near: false, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn sizes(&self) -> [usize; 2] {
        self.sizes
    }

    /// The same, for a while.
    #[inline(always)]
    pub fn all(&mut self) -> Results<'_, T> {
        Results { ..*self }
    }

    /// Some rows and columns.
    #[inline(always)]
    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Results<'_, T> {
        assert!(rows.start <= rows.end && rows.end <= self.sizes[0]);
        assert!(columns.start <= columns.end && columns.end <= self.sizes[1]);
        let start = self.start.wrapping_add(rows.start * self.pitch + columns.start);
        Results { start, sizes: [rows.len(), columns.len()], ..*self }
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.sizes[0]);
        // SAFETY: it is one of the rows, which are ours alone, and `self` is borrowed meanwhile.
        unsafe { core::slice::from_raw_parts_mut(self.start.add(row * self.pitch), self.sizes[1]) }
    }

    /// The first element, and the elements from row to row.
    #[inline(always)]
    pub(super) fn as_raw(&mut self) -> (*mut T, usize) {
        (self.start, self.pitch)
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "assertion failed"]
    fn a_matrix_stays_inside_its_memory() {
        Panel::new(&[0.0; 47], [2, 2], [16, 16]);
    }

    #[test]
    #[should_panic = "assertion failed"]
    fn patches_stay_inside_their_memory() {
        let segments = [4, 0].map(|offset| Segment::new(offset, 2).unwrap());
        Left::patches(Memory::new(must_cast_slice(&[0.0_f32; 8])), &[3, 0], &segments, 1);
    }
}
