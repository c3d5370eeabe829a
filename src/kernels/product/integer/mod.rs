//! Products of 8-bit integers, a tile of registers at a time.
//!
//! As in `f32`, each result has a lane to itself, and a row's inputs are broadcast. Those were stored
//! beforehand in the form that the CPU's [`Dots`] want.

mod dynamic;
pub(crate) mod inputs;
mod requantized;

use core::marker::PhantomData;
use core::ops::Range;

pub(crate) use self::dynamic::{Dynamic, Header, QuantizedRows};
pub(crate) use self::requantized::{Patches, Requantized, Steps};
use super::Upcoming;
use super::tile::TILE_VECTORS;
use super::upcoming::Ahead;
use crate::simd::dots::{Dots, Job};
use crate::simd::{Backend, I32, Simd, prefetch};

/// What a tile computes.
trait Layer {
    /// The rows and the vectors of the results, and the steps of a tile.
    fn sizes(&self) -> [usize; 3];

    /// Writes some `rows` of the results, in vectors from the `first` on that are so many `apart`. If
    /// the rows are fewer than `ROWS`, the last is computed again in place of the others.
    fn tile<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        dots: D,
        rows: Range<usize>,
        first_and_apart: [usize; 2],
        ahead: Ahead,
    );
}

/// Covers the results of a layer with tiles, and meanwhile fetches what is upcoming.
struct Cover<L>(L, Upcoming);

impl<L: Layer> Job for Cover<L> {
    type Result = ();

    #[inline(always)]
    fn run<D: Dots>(mut self, dots: D) {
        let ([rows, vectors, _], height) = (self.0.sizes(), D::TILE[0]);
        // A tall tile takes as long as three single rows.
        let tall = if height > 1 && rows % height > 2 { rows } else { rows - rows % height };
        let mut done = [0; 2];
        macro_rules! shapes {
            ($($rows:literal by $vectors:literal),*) => {$(
                if const { has_shape::<D>($rows, $vectors) } {
                    let is_tall = $rows == height;
                    let (rows, done) = (if is_tall { 0..tall } else { tall..rows }, &mut done[usize::from(is_tall)]);
                    let own = *done..*done + ((vectors - *done) & !($vectors - 1));
                    *done = own.end;
                    if !rows.is_empty() && !own.is_empty() {
                        self.block::<D, $rows, $vectors>(dots, rows, own);
                    }
                }
            )*};
        }
        shapes!(6 by 4, 6 by 2, 6 by 1, 4 by 1, 2 by 1, 1 by 4, 1 by 1);
    }
}

const fn has_shape<D: Dots>(rows: usize, vectors: usize) -> bool {
    let widest = if <D::Simd as Backend>::IS_ROOMY { TILE_VECTORS } else { 1 };
    (rows == D::TILE[0] && vectors <= D::TILE[1]) || (rows == 1 && vectors <= widest)
}

impl<L: Layer> Cover<L> {
    /// Covers some `rows` and `vectors` with tiles of one shape. Inlined among others, they would not
    /// keep their sums in registers.
    #[inline(never)]
    fn block<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        dots: D,
        rows: Range<usize>,
        vectors: Range<usize>,
    ) {
        let (layer, upcoming) = (&mut self.0, core::mem::replace(&mut self.1, Upcoming::NOTHING));
        let (steps, across) = (layer.sizes()[2], vectors.len() / VECTORS);
        let mut ahead = upcoming.evenly(rows.len().div_ceil(ROWS) * across * steps);
        dots.vectorize(
            #[inline(always)]
            move || {
                for row in rows.clone().step_by(ROWS) {
                    for index in 0..across {
                        // One row waits for memory, which gives most to long streams far apart.
                        let [skipped, apart] =
                            if ROWS == 1 { [index, across] } else { [index * VECTORS, 1] };
                        let (rows, own) =
                            (row..rows.end.min(row + ROWS), [vectors.start + skipped, apart]);
                        layer.tile::<D, ROWS, VECTORS>(dots, rows, own, ahead);
                        ahead = ahead.after(steps);
                    }
                }
            },
        );
    }
}

/// A place in some bytes whose reach was checked beforehand.
#[derive(Clone, Copy)]
struct Cursor<'a>(*const u8, PhantomData<&'a [u8]>);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.as_ptr(), PhantomData)
    }

    #[inline(always)]
    fn skip(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes), PhantomData)
    }

    /// # Safety
    ///
    /// The bytes must have `N` from `offset` past this place on.
    #[inline(always)]
    unsafe fn at<const N: usize>(self, offset: usize) -> &'a [u8; N] {
        // SAFETY: the caller found them in what is borrowed.
        unsafe { &*self.skip(offset).0.cast() }
    }

    /// [`Self::at`], for a vector of weights. If it `is_streamed`, as for a single row, it asks for
    /// those that follow.
    ///
    /// # Safety
    ///
    /// As there.
    #[inline(always)]
    unsafe fn weights<S: Simd>(self, simd: S, offset: usize, is_streamed: bool) -> I32<S> {
        if is_streamed {
            prefetch(self.0, offset + LOOKAHEAD);
        }
        // SAFETY: the caller's duty is the same.
        I32::from_array(simd, bytemuck::must_cast(*unsafe { self.at::<VECTOR>(offset) }))
    }
}

/// The bytes of a vector of weights.
const VECTOR: usize = 4 * crate::simd::LANES;
/// How many bytes of a stream are on their way.
const LOOKAHEAD: usize = 768;
