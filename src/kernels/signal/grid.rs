//! The pixels that the points of a grid lie between, and their weights.

use core::array::from_fn;
use core::iter::zip;

use crate::kernels::real::{Real, vectorized};

/// The points that are worked on at once.
pub(crate) const POINTS: usize = 64;
/// The most pixels that a point has along one dimension.
pub(crate) const MOST_TAPS: usize = 4;

/// How the pixels around a point make its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// From the four nearest.
    Bilinear,
    /// The nearest alone, or the even one of two.
    Nearest,
    /// From the sixteen nearest.
    Bicubic,
}

/// What lies outside an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// Zeros.
    Zeros,
    /// The pixels of its border.
    Border,
    /// Its reflections.
    Reflection,
}

/// Keys's cubic with the parameter `a`, at a `distance` that is not negative.
#[inline(always)]
pub(crate) fn cubic<T: Real>(distance: T, a: T) -> T {
    let (x, [two, three, four, five, eight]) = (distance, [2, 3, 4, 5, 8].map(T::from_index));
    let near = ((a + two) * x - (a + three)) * x * x + T::ONE;
    let far = ((a * x - five * a) * x + eight * a) * x - four * a;
    match x {
        _ if x < T::ONE => near,
        _ if x >= two => T::ZERO,
        _ => far,
    }
}

/// The rules for a grid.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub interpolation: Interpolation,
    pub outside: Outside,
    pub align_corners: bool,
}

/// One dimension of an image. The offsets of its pixels fit `i32`.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub size: usize,
    pub stride: i32,
    /// Whether the two pixels of a point are fetched together. They are then adjacent and inside
    /// the image, though they may not count.
    pub is_paired: bool,
}

/// One pixel of each point: along one dimension, or in a plane.
#[derive(Clone, Copy)]
pub(crate) struct Tap<T> {
    /// Where it is. For one that is outside the image, that is some other pixel.
    pub offsets: [i32; POINTS],
    /// Negative for one that is outside.
    pub signs: [i32; POINTS],
    pub weights: [T; POINTS],
}

impl<T: Real> Tap<T> {
    pub const BLANK: Self =
        Self { offsets: [0; POINTS], signs: [0; POINTS], weights: [T::ZERO; POINTS] };

    /// Becomes the pixel that is in this `row` and this `column`.
    #[inline(always)]
    fn cross(&mut self, row: &Self, column: &Self) {
        self.offsets = from_fn(
            #[inline(always)]
            |point| row.offsets[point] + column.offsets[point],
        );
        self.signs = from_fn(
            #[inline(always)]
            |point| row.signs[point] | column.signs[point],
        );
        self.weights = from_fn(
            #[inline(always)]
            |point| row.weights[point] * column.weights[point],
        );
    }
}

impl Sampling {
    /// The pixels of a point along one dimension.
    pub fn taps(self) -> usize {
        match self.interpolation {
            Interpolation::Nearest => 1,
            Interpolation::Bilinear => 2,
            Interpolation::Bicubic => MOST_TAPS,
        }
    }

    /// Moves `places` into an image of `size`, unless zeros lie outside it. NaN becomes zero.
    #[inline(always)]
    fn confine<T: Real>(self, places: &mut [T; POINTS], size: usize) {
        let last = T::from_index(size - 1);
        if self.outside == Outside::Reflection {
            let edge = T::from_f64(if self.align_corners { 0.0 } else { -0.5 });
            let period = (last - edge - edge) * T::from_index(2);
            for place in &mut *places {
                let distance = (*place - edge).abs();
                let rest = distance - (distance / period).floor() * period;
                *place = rest.lower_to(period - rest) + edge;
            }
        }
        if self.outside != Outside::Zeros {
            places.iter_mut().for_each(|place| *place = T::ZERO.raise_to(*place).lower_to(last));
        }
    }

    /// Fills `taps`, row by row, for `points` of an x and a y, which are -1 and 1 at the ends of the
    /// `sides`. `lines` is scratch for the taps of both dimensions.
    #[inline(never)]
    pub fn locate<T: Real>(
        self,
        points: &[[T; 2]; POINTS],
        sides: [Side; 2],
        lines: &mut [[Tap<T>; MOST_TAPS]; 2],
        taps: &mut [Tap<T>],
    ) {
        let count = self.taps();
        vectorized!(T, {
            let mut places = [[T::ZERO; POINTS]; 2];
            for (point, &[x, y]) in points.iter().enumerate() {
                (places[0][point], places[1][point]) = (y, x);
            }
            for ((places, side), line) in zip(zip(&mut places, sides), &mut *lines) {
                self.locate_along(places, side, line);
            }
            for (row, taps) in zip(&lines[0], taps.chunks_mut(count)) {
                for (tap, column) in zip(taps, &lines[1]) {
                    tap.cross(row, column);
                }
            }
        });
    }

    #[inline(always)]
    fn locate_along<T: Real>(
        self,
        places: &mut [T; POINTS],
        Side { size, stride, is_paired }: Side,
        taps: &mut [Tap<T>; MOST_TAPS],
    ) {
        let (half, end) = (T::from_f64(0.5), T::from_index(size));
        let (scale, shift) =
            if self.align_corners { (T::from_index(size - 1), T::ZERO) } else { (end, half) };
        // PyTorch rounds the product and the shift as one, which shows in a large image.
        let (scale, shift) = ((scale * half).to_f64(), shift.to_f64());
        for place in &mut *places {
            *place = T::from_f64((*place + T::ONE).to_f64() * scale - shift);
        }
        // A large size may have been rounded up.
        let offset = |index: i32| index.min(size as i32 - 1).max(0) * stride;
        if self.interpolation != Interpolation::Bicubic {
            self.confine(places, size);
        }
        match (self.interpolation, taps) {
            (Interpolation::Nearest, [tap, ..]) => {
                for (point, place) in places.iter().enumerate() {
                    let index = place.nearest().index_below(end);
                    tap.weights[point] = T::ONE;
                    (tap.offsets[point], tap.signs[point]) = (offset(index), index);
                }
            }
            (Interpolation::Bilinear, [first, second, ..]) => {
                for (point, &place) in places.iter().enumerate() {
                    let (floor, last) = (place.floor(), size as i32 - 1);
                    let (left, right) = (floor.index_below(end), (floor + T::ONE).index_below(end));
                    let (near, far) = (T::ONE - (place - floor), place - floor);
                    // Where only one of a pair counts, it may have to take the other's place.
                    let is_swapped = is_paired & ((right == 0) | (left == last));
                    first.offsets[point] = offset(left.min(last - i32::from(is_paired)));
                    second.offsets[point] = offset(right);
                    (first.signs[point], second.signs[point]) =
                        if is_swapped { (right, left) } else { (left, right) };
                    (first.weights[point], second.weights[point]) =
                        if is_swapped { (far, near) } else { (near, far) };
                }
            }
            (Interpolation::Bicubic, taps) => {
                for (number, tap) in taps.iter_mut().enumerate() {
                    let (step, mut pixels) = (T::from_index(number) - T::ONE, [T::ZERO; POINTS]);
                    for (point, &place) in places.iter().enumerate() {
                        let floor = place.floor();
                        tap.weights[point] =
                            cubic((place - floor - step).abs(), T::from_f64(-0.75));
                        pixels[point] = floor + step;
                    }
                    self.confine(&mut pixels, size);
                    for (point, pixel) in pixels.iter().enumerate() {
                        let index = pixel.index_below(end);
                        (tap.offsets[point], tap.signs[point]) = (offset(index), index);
                    }
                }
            }
        }
    }
}
