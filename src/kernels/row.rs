//! A row as its body sees it: something to make passes over, a vector at a time.

use core::array::{from_fn, from_mut, from_ref};
use core::mem::MaybeUninit;
use core::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};

use crate::kernels::lanes::WRITE_AHEAD;
use crate::simd::{F32, LANES, Shuffle, Simd, prefetch};
use crate::tensor::axes::steps;

/// A pass takes so many bytes of each row at a time, wherever they are, so that its sums are added
/// in the same order for every layout.
pub(crate) const PAGE_BYTES: usize = 2048;

/// Rows whose elements must be gathered or converted before a pass can read them.
pub(crate) trait Gather: Sync {
    fn width(&self) -> usize;
    /// Equal for two pages of one length only if they have the same elements.
    fn identify(&self, row: usize, columns: Range<usize>) -> [usize; 2];
    fn read(&self, row: usize, columns: Range<usize>, page: &mut [u8]);
}

/// The same for rows that a pass writes. Their matrix starts at element `origin` of `data`.
pub(crate) trait Scatter: Sync {
    fn write_page(&self, page: &[u8], row: usize, columns: Range<usize>, to: (&mut [u8], isize));
}

#[repr(align(64))]
struct Room([u8; PAGE_BYTES]);

/// The bytes that a row passes through, and [which](Gather::identify) of its elements they hold.
struct Page<'p> {
    bytes: &'p mut [u8],
    held: Option<[usize; 2]>,
}

impl<'p> Page<'p> {
    /// A row that is used where it lies needs no bytes, and they are not zeroed for it.
    #[inline(always)]
    fn new(room: &'p mut MaybeUninit<Room>, is_needed: bool) -> Self {
        let bytes = if is_needed { &mut room.write(Room([0; PAGE_BYTES])).0[..] } else { &mut [] };
        Self { bytes, held: None }
    }

    #[inline(never)]
    fn read(&mut self, rows: &dyn Gather, row: usize, columns: Range<usize>) -> &[u8] {
        let identity = Some(rows.identify(row, columns.clone()));
        if core::mem::replace(&mut self.held, identity) != identity {
            rows.read(row, columns, self.bytes);
        }
        self.bytes
    }
}

/// A row of an input, in the body's dtype.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a>(Place<'a>);

#[derive(Clone, Copy)]
enum Place<'a> {
    Whole(&'a [u8]),
    Paged(&'a dyn Gather, usize),
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn whole(bytes: &'a [u8]) -> Self {
        Self(Place::Whole(bytes))
    }

    #[inline(always)]
    pub fn paged(rows: &'a dyn Gather, row: usize) -> Self {
        Self(Place::Paged(rows, row))
    }

    /// The number of its elements, which are of type `T`.
    #[inline(always)]
    pub fn len<T>(self) -> usize {
        match self.0 {
            Place::Whole(bytes) => bytes.len() / size_of::<T>(),
            Place::Paged(rows, _) => rows.width(),
        }
    }

    #[inline(always)]
    fn is_paged(self) -> bool {
        matches!(self.0, Place::Paged(..))
    }

    #[inline(always)]
    fn page<'p, T: Pod>(self, columns: Range<usize>, page: &'p mut Page<'_>) -> &'p [T]
    where
        'a: 'p,
    {
        match self.0 {
            Place::Whole(bytes) => &cast_slice(bytes)[columns],
            Place::Paged(rows, row) => {
                &cast_slice(page.read(rows, row, columns.clone()))[..columns.len()]
            }
        }
    }
}

/// A row of an output, in the body's dtype.
pub(crate) struct LineMut<'a> {
    /// The row, or else all of the output that this thread has.
    data: &'a mut [u8],
    /// In that case how it is written, where it starts, and the row's number.
    paged: Option<(&'a dyn Scatter, isize, usize)>,
}

impl<'a> LineMut<'a> {
    #[inline(always)]
    pub fn whole(data: &'a mut [u8]) -> Self {
        Self { data, paged: None }
    }

    #[inline(always)]
    pub fn paged(rows: &'a dyn Scatter, row: usize, data: &'a mut [u8], origin: isize) -> Self {
        Self { data, paged: Some((rows, origin, row)) }
    }

    /// The elements as the body wrote them, unless they have been converted or moved since.
    #[inline(always)]
    pub fn as_mut_slice<T: Pod>(&mut self) -> Option<&mut [T]> {
        (self.paged.is_none() && !self.data.is_empty()).then(|| cast_slice_mut(self.data))
    }

    /// Sets the one element of an output that has a value for each row.
    #[inline(always)]
    pub fn set<T: Pod>(&mut self, value: T) {
        match self.paged {
            None => self.data.copy_from_slice(bytes_of(&value)),
            Some((rows, origin, row)) => {
                rows.write_page(bytes_of(&value), row, 0..1, (self.data, origin));
            }
        }
    }

    #[inline(always)]
    fn page<'p, T: Pod>(&'p mut self, at: Range<usize>, page: &'p mut Page<'_>) -> &'p mut [T] {
        match self.paged {
            None => &mut cast_slice_mut(self.data)[at],
            Some(_) => &mut cast_slice_mut(page.bytes)[..at.len()],
        }
    }

    #[inline(always)]
    fn flush(&mut self, columns: Range<usize>, page: &Page<'_>) {
        if let Some((rows, origin, row)) = self.paged {
            rows.write_page(page.bytes, row, columns, (self.data, origin));
        }
    }
}

/// What a pass computes in.
pub(crate) trait Vector: Copy {
    type Lane: Pod;
    /// An array of them.
    type Lanes: Pod;

    /// A vector on the same instruction set as this one.
    fn load(self, lanes: Self::Lanes) -> Self;
    fn store(self) -> Self::Lanes;
    /// The first `count` lanes of `self`, and the others of `rest`.
    fn first_lanes(self, count: usize, rest: Self) -> Self;
}

impl<S: Simd> Vector for F32<S> {
    type Lane = f32;
    type Lanes = [f32; LANES];

    #[inline(always)]
    fn load(self, lanes: Self::Lanes) -> Self {
        Self::from_array(self.simd(), lanes)
    }

    #[inline(always)]
    fn store(self) -> Self::Lanes {
        self.to_array()
    }

    #[inline(always)]
    fn first_lanes(self, count: usize, rest: Self) -> Self {
        self.splice(count, rest)
    }
}

/// One pass over rows of `len` elements. `step` takes running totals and a vector of each input,
/// and gives the next totals and a vector of each output. It is called from one place, so that the
/// compiler inlines it whatever its size.
///
/// ```text
/// for each page:
///     if it is less than a vector: work on copies, with zeros before them
///     total = start
///     for each whole vector: total = step(total, ..)
///     for a vector that ends at the end: the same, keeping only the lanes that are new
///     finish(total)
/// ```
#[inline(always)]
pub(crate) fn pass<V: Vector, const T: usize, const N: usize, const M: usize>(
    len: usize,
    inputs: [Line<'_>; N],
    mut outputs: [&mut LineMut<'_>; M],
    start: [V; T],
    mut step: impl FnMut([V; T], [V; N]) -> ([V; T], [V; M]),
    mut finish: impl FnMut([V; T]),
) {
    let lanes = size_of::<V::Lanes>() / size_of::<V::Lane>();
    let mut input_rooms = [const { MaybeUninit::uninit() }; N];
    let mut output_rooms = [const { MaybeUninit::uninit() }; M];
    let mut input_pages: [_; N] = from_fn(|_| Page { bytes: &mut [], held: None });
    let mut output_pages: [_; M] = from_fn(|_| Page { bytes: &mut [], held: None });
    for ((page, room), input) in input_pages.iter_mut().zip(&mut input_rooms).zip(inputs) {
        *page = Page::new(room, input.is_paged());
    }
    for ((page, room), out) in output_pages.iter_mut().zip(&mut output_rooms).zip(&outputs) {
        *page = Page::new(room, out.paged.is_some());
    }
    for columns in steps(0..len, PAGE_BYTES / size_of::<V::Lane>()) {
        let (is_short, left) = (columns.len() < lanes, columns.len() % lanes);
        let mut sources: [&[V::Lane]; N] = [&[]; N];
        for ((source, input), page) in sources.iter_mut().zip(inputs).zip(&mut input_pages) {
            *source = input.page(columns.clone(), page);
        }
        let mut targets: [&mut [V::Lane]; M] = from_fn(|_| Default::default());
        for ((target, out), page) in targets.iter_mut().zip(&mut outputs).zip(&mut output_pages) {
            *target = out.page(columns.clone(), page);
        }

        let (mut short_in, mut short_out) = ([V::Lanes::zeroed(); N], [V::Lanes::zeroed(); M]);
        let mut to = targets.each_mut().map(|target| &mut **target);
        if is_short {
            for (short, source) in short_in.iter_mut().zip(&mut sources) {
                let short: &mut [V::Lane] = cast_slice_mut(from_mut(short));
                short[lanes - left..].copy_from_slice(source);
                *source = short;
            }
            to = short_out.each_mut().map(|short| cast_slice_mut(from_mut(short)));
        }
        let (mut total, mut part, mut is_end) = (start, 0..columns.len() - left, false);
        loop {
            let (before, count) = (total, part.len() / lanes);
            let from_now: [&[V::Lanes]; N] =
                sources.map(|source| &cast_slice(&source[part.clone()])[..count]);
            let mut to_now: [&mut [V::Lanes]; M] =
                to.each_mut().map(|to| &mut cast_slice_mut(&mut to[part.clone()])[..count]);
            for index in 0..count {
                let mut vectors = [start[0]; N];
                for (vector, from) in vectors.iter_mut().zip(from_now) {
                    *vector = start[0].load(from[index]);
                }
                let results;
                (total, results) = step(total, vectors);
                for (to, result) in to_now.iter_mut().zip(results) {
                    prefetch(&raw const to[index], WRITE_AHEAD);
                    to[index] = result.store();
                }
            }
            if is_end {
                for (total, before) in total.iter_mut().zip(before) {
                    *total = before.first_lanes(lanes - left, *total);
                }
            }
            if is_end || left == 0 {
                break;
            }
            let end = columns.len().max(lanes);
            (part, is_end) = (end - lanes..end, true);
        }
        if is_short {
            for (target, short) in targets.iter_mut().zip(&short_out) {
                target.copy_from_slice(&cast_slice(from_ref(short))[lanes - left..]);
            }
        }
        finish(total);
        for (out, page) in outputs.iter_mut().zip(&output_pages) {
            out.flush(columns.clone(), page);
        }
    }
}
