//! The overlap of boxes, with torchvision's roundings and its way with NaNs.

use crate::kernels::real::{Real, vectorized};
use crate::simd::LANES;

/// The most that [`Boxes`] holds.
pub(crate) const BATCH: usize = 8 * LANES;

/// Boxes that suppress those which overlap them by more than a threshold.
pub(crate) struct Boxes<T> {
    len: usize,
    threshold: T,
    /// Left, top, right, bottom and area. A free lane has an area of NaN, and suppresses nothing.
    vectors: [[[T; LANES]; 5]; BATCH / LANES],
}

impl<T: Real> Boxes<T> {
    pub fn new(threshold: T) -> Self {
        Self { len: 0, threshold, vectors: [[[T::from_f64(f64::NAN); LANES]; 5]; BATCH / LANES] }
    }

    pub fn push(&mut self, corners @ [left, top, right, bottom]: [T; 4]) {
        let fields = self.vectors[self.len / LANES].iter_mut();
        for (lanes, value) in fields.zip([left, top, right, bottom, area(corners)]) {
            lanes[self.len % LANES] = value;
        }
        self.len += 1;
    }

    pub fn suppress(&self, corners: [T; 4]) -> bool {
        vectorized!(T, self.overlap(corners))
    }

    #[inline(always)]
    fn overlap(&self, corners @ [left, top, right, bottom]: [T; 4]) -> bool {
        let own = area(corners);
        for [lefts, tops, rights, bottoms, areas] in &self.vectors[..self.len.div_ceil(LANES)] {
            let mut any = false;
            for lane in 0..LANES {
                let width = rights[lane].lower_to(right) - lefts[lane].raise_to(left);
                let height = bottoms[lane].lower_to(bottom) - tops[lane].raise_to(top);
                let shared = T::ZERO.raise_to(width) * T::ZERO.raise_to(height);
                any |= shared / (areas[lane] + own - shared) > self.threshold;
            }
            if any {
                return true;
            }
        }
        false
    }
}

#[inline(always)]
fn area<T: Real>([left, top, right, bottom]: [T; 4]) -> T {
    (right - left) * (bottom - top)
}
