//! Linear interpolation along a row and between two rows.
//!
//! Each result is two products and a sum, rounded one by one, as ExecuTorch's own kernel has it.

use core::iter::zip;

use crate::kernels::real::{Real, vectorized};

/// The most columns of a [`Strip`].
pub(crate) const STRIP_LEN: usize = 256;

/// The two indices of the input that one of the output lies between, and the weight of each.
/// The second is the next after the first, or else the same.
#[derive(Clone, Copy)]
pub(crate) struct Tap<T> {
    pub indices: [usize; 2],
    pub weights: [T; 2],
}

/// The taps of some neighbouring columns.
pub(crate) struct Strip<T> {
    len: usize,
    /// So many of the first columns have two different indices, and none of the others has.
    paired: usize,
    lefts: [u16; STRIP_LEN],
    weights: [[T; STRIP_LEN]; 2],
}

impl<T: Real> Strip<T> {
    pub fn new() -> Self {
        Self { len: 0, paired: 0, lefts: [0; STRIP_LEN], weights: [[T::zeroed(); STRIP_LEN]; 2] }
    }

    /// Takes as many `taps` as it has room for, while they read no more than `reach` columns, which
    /// is at least two. Gives the columns that they read.
    pub fn fill(&mut self, taps: impl Iterator<Item = Tap<T>>, reach: usize) -> [usize; 2] {
        let (mut first, mut last) = (None, 0);
        (self.len, self.paired) = (0, 0);
        for Tap { indices: [left, right], weights } in taps.take(STRIP_LEN) {
            let first = *first.get_or_insert(left);
            if right - first >= reach {
                break;
            }
            self.lefts[self.len] = (left - first) as u16;
            [self.weights[0][self.len], self.weights[1][self.len]] = weights;
            self.paired += right - left;
            (self.len, last) = (self.len + 1, right);
        }
        [first.unwrap_or(0), last + 1]
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Interpolates along a row of `source`, whose pixels have `channels` adjacent elements.
    pub fn apply(&self, source: &[T], channels: usize, target: &mut [T]) {
        vectorized!(T, self.interpolate(source, channels, target));
    }

    #[inline(always)]
    fn interpolate(&self, source: &[T], channels: usize, target: &mut [T]) {
        // Pairs are fetched one by one, and then weighed a vector at a time.
        const BATCH: usize = 8;
        let mut done = 0;
        while channels == 1 && done + BATCH <= self.paired {
            let lefts = &self.lefts[done..][..BATCH];
            let mut pairs = [[T::zeroed(); 2]; BATCH];
            for (pair, &left) in zip(&mut pairs, lefts) {
                pair.copy_from_slice(&source[usize::from(left)..usize::from(left) + 2]);
            }
            let [near, far] = self.weights.each_ref().map(|weights| &weights[done..][..BATCH]);
            let batch: [T; BATCH] =
                core::array::from_fn(|i| pairs[i][0] * near[i] + pairs[i][1] * far[i]);
            target[done..][..BATCH].copy_from_slice(&batch);
            done += BATCH;
        }
        for column in done..self.len {
            let left = usize::from(self.lefts[column]);
            let right = left + usize::from(column < self.paired);
            let weights = [self.weights[0][column], self.weights[1][column]];
            if channels == 1 {
                target[column] = source[left] * weights[0] + source[right] * weights[1];
            } else {
                let pixels = [&source[left * channels..], &source[right * channels..]];
                blend(pixels, weights, &mut target[column * channels..][..channels]);
            }
        }
    }
}

/// Fills `target` with the weighted sum of the starts of two `rows`.
pub(crate) fn blend_rows<T: Real>(rows: [&[T]; 2], weights: [T; 2], target: &mut [T]) {
    vectorized!(T, blend(rows, weights, target));
}

/// Rounds values from 0 to 256 that have at most 15 bits after the point.
pub(crate) fn round_half_up<T: Real>(values: &mut [T]) {
    // A nudge breaks ties upwards, and adding `shift` leaves no bits after the point.
    let (nudge, shift) = (T::from_f64(1.0 / 65536.0), T::WHOLE);
    vectorized!(T, values.iter_mut().for_each(|value| *value = *value + nudge + shift - shift));
}

#[inline(always)]
fn blend<T: Real>(rows: [&[T]; 2], [near, far]: [T; 2], target: &mut [T]) {
    for (sum, (&a, &b)) in zip(target, zip(rows[0], rows[1])) {
        *sum = a * near + b * far;
    }
}
