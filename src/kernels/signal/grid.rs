//! The pixels that the points of a grid lie between, and their weights.

use super::lanes::{Float, Lanes, With};
use crate::kernels::real::Real;
use crate::simd::{I32, LANES, Simd, dispatch};

/// The most pixels that a point has along one dimension.
const MOST_TAPS: usize = 4;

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
    match distance {
        _ if distance < T::ONE => near_cubic(distance, a),
        _ if distance >= T::from_index(2) => T::ZERO,
        _ => far_cubic(distance, a),
    }
}

#[inline(always)]
fn near_cubic<T: Real, V: With<V> + With<T>>(x: V, a: T) -> V {
    (x * (a + T::from_index(2)) - (a + T::from_index(3))) * x * x + T::ONE
}

#[inline(always)]
fn far_cubic<T: Real, V: With<V> + With<T>>(x: V, a: T) -> V {
    ((x * a - T::from_index(5) * a) * x + T::from_index(8) * a) * x - T::from_index(4) * a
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
pub(crate) struct Side<T> {
    /// The pixels to one unit of a coordinate.
    scale: T,
    /// The last pixel that a `T` can number.
    last: T,
    /// The place of the coordinate -1.
    edge: T,
    /// How soon reflections repeat.
    period: T,
    stride: i32,
    /// The offset of the first pixel from the lowest in memory.
    pub first: i32,
}

impl<T: Real> Side<T> {
    pub fn new(size: usize, stride: i32, align_corners: bool) -> Self {
        let spare_bits = (size.ilog2() + 1).saturating_sub((T::WHOLE.to_f64() as u64).ilog2() + 1);
        let (half, last) = (T::from_f64(0.5), T::from_index(size - 1));
        let (span, edge) =
            if align_corners { (last, T::ZERO) } else { (T::from_index(size), -half) };
        Self {
            scale: span * half,
            last: T::from_index((size - 1) >> spare_bits << spare_bits),
            edge,
            period: span + span,
            stride,
            first: (size as i32 - 1) * (-stride).max(0),
        }
    }
}

/// One pixel for each of a vector of points.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Tap<T> {
    /// From the lowest of its plane. For one that is outside the image, that is some other pixel.
    pub offsets: [i32; LANES],
    /// All ones, or zeros for one that is outside.
    pub masks: [i32; LANES],
    pub weights: [T; LANES],
}

impl<T: Real> Tap<T> {
    pub const BLANK: Self =
        Self { offsets: [0; LANES], masks: [0; LANES], weights: [T::ZERO; LANES] };
}

/// The same along one dimension.
#[derive(Clone, Copy)]
struct Line<T: Float, S: Simd> {
    offsets: I32<S>,
    masks: I32<S>,
    weights: T::Lanes<S>,
}

impl Sampling {
    /// The pixels of a point.
    #[inline(always)]
    pub fn taps(self) -> usize {
        self.taps_along().pow(2)
    }

    #[inline(always)]
    fn taps_along(self) -> usize {
        match self.interpolation {
            Interpolation::Nearest => 1,
            Interpolation::Bilinear => 2,
            Interpolation::Bicubic => MOST_TAPS,
        }
    }

    /// Gives each vector of `points` its `taps`, row by row. A point is an x and a y, which are -1
    /// and 1 at the ends of the `sides`.
    #[inline(never)]
    pub fn locate<T: Float>(self, points: &[[T; 2]], sides: &[Side<T>; 2], taps: &mut [Tap<T>]) {
        use Interpolation::{Bilinear, Nearest};

        // With a constant number of taps, the lines stay in registers.
        dispatch!(|simd| match self.interpolation {
            interpolation @ Nearest if size_of::<T>() == 4 =>
                Self { interpolation, ..self }.locate_all(simd, points, sides, taps),
            interpolation @ Bilinear if size_of::<T>() == 4 =>
                Self { interpolation, ..self }.locate_all(simd, points, sides, taps),
            _ => self.locate_all(simd, points, sides, taps),
        });
    }

    #[inline(always)]
    fn locate_all<T: Float, S: Simd>(
        self,
        simd: S,
        points: &[[T; 2]],
        &[down, across]: &[Side<T>; 2],
        taps: &mut [Tap<T>],
    ) {
        let (count, zeros) = (self.taps_along(), I32::splat(simd, 0));
        let blank = Line { offsets: zeros, masks: zeros, weights: T::ZERO.splat(simd) };
        let [mut rows, mut columns] = [[blank; MOST_TAPS]; 2];
        let ((whole, rest), mut padded) = (points.as_chunks(), [[T::ZERO; 2]; LANES]);
        padded[..rest.len()].copy_from_slice(rest);
        for (vector, taps) in taps.chunks_exact_mut(count * count).enumerate() {
            let [xs, ys] = T::Lanes::of_pairs(simd, whole.get(vector).unwrap_or(&padded));
            self.locate_along(simd, ys, &down, &mut rows);
            self.locate_along(simd, xs, &across, &mut columns);
            for (index, tap) in taps.iter_mut().enumerate() {
                let (row, column) = (&rows[index / count], &columns[index % count]);
                tap.offsets = (row.offsets + column.offsets).to_array();
                tap.masks = (row.masks & column.masks).to_array();
                tap.weights = (row.weights * column.weights).lanes();
            }
        }
    }

    #[inline(always)]
    fn locate_along<T: Float, S: Simd>(
        self,
        simd: S,
        coordinates: T::Lanes<S>,
        side: &Side<T>,
        lines: &mut [Line<T, S>; MOST_TAPS],
    ) {
        // PyTorch rounds the product and the shift as one, which shows in a large image.
        let (places, one) =
            ((coordinates + T::ONE).times_plus(side.scale, side.edge), T::ONE.splat(simd));
        if self.interpolation == Interpolation::Bicubic {
            let (floor, a) = (places.floored(), T::from_f64(-0.75));
            let (past, before) = (places - floor, one - (places - floor));
            lines[0].weights = far_cubic(past + T::ONE, a);
            lines[1].weights = near_cubic(past, a);
            lines[2].weights = near_cubic(before, a);
            lines[3].weights = far_cubic(before + T::ONE, a);
            for (index, line) in lines.iter_mut().enumerate() {
                let pixels = floor + (T::from_index(index) - T::ONE);
                *line = Line::new(simd, self.confine(simd, pixels, side), line.weights, side);
            }
            return;
        }
        let places = self.confine(simd, places, side);
        if self.interpolation == Interpolation::Nearest {
            lines[0] = Line::new(simd, places.rounded(), one, side);
        } else {
            let floor = places.floored();
            lines[0] = Line::new(simd, floor, one - (places - floor), side);
            lines[1] = Line::new(simd, floor + T::ONE, places - floor, side);
        }
    }

    /// Moves `places` into the image, unless zeros lie outside it.
    #[inline(always)]
    fn confine<T: Float, S: Simd>(
        self,
        simd: S,
        mut places: T::Lanes<S>,
        side: &Side<T>,
    ) -> T::Lanes<S> {
        if self.outside == Outside::Reflection {
            let distance = (places - side.edge).size();
            let rest = distance - (distance / side.period).floored() * side.period;
            places = (side.period.splat(simd) - rest).lesser(rest) + side.edge;
        }
        if self.outside == Outside::Zeros { places } else { clamp(simd, places, side) }
    }
}

/// NaN becomes zero.
#[inline(always)]
fn clamp<T: Float, S: Simd>(simd: S, places: T::Lanes<S>, side: &Side<T>) -> T::Lanes<S> {
    places.greater(T::ZERO.splat(simd)).lesser(side.last.splat(simd))
}

impl<T: Float, S: Simd> Line<T, S> {
    #[inline(always)]
    fn new(simd: S, pixels: T::Lanes<S>, weights: T::Lanes<S>, side: &Side<T>) -> Self {
        let inside = clamp(simd, pixels, side);
        let offsets = I32::from_array(simd, inside.integers()) * side.stride + side.first;
        Self { offsets, masks: inside.matches(pixels), weights }
    }
}
