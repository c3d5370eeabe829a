//! The walk of bilinear upsampling.
//!
//! ```text
//! for each strip of the output's columns:
//!     for each plane, or each group of channels if those are adjacent in the output:
//!         for each row of the output:
//!             interpolate along the two rows of the input that it lies between, unless the row
//!                 before did
//!             blend the two
//! ```

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::{Reader, Tile, copy_box};
use crate::kernels::convert::Conversion;
use crate::kernels::movement::interpolate::{Strip, Tap, blend_rows, round_half_up};
use crate::kernels::real::Real;
use crate::kernels::with_buffer;
use crate::ops::slabs::{Slab, for_each_slab};
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The most that a row of a strip takes, in the input and in the output.
const ROW_BYTES: usize = 4096;
/// Two interpolated rows, a row of the input, and one of the output in each of two dtypes.
const BUFFER_BYTES: usize = 6 * ROW_BYTES;
/// The most that a pixel of a group of channels takes, so that a strip can read two. A group that
/// has all the channels is read and written where it lies.
const PIXEL_BYTES: usize = ROW_BYTES / 2;
/// An element of the result takes as long as copying so many bytes.
const COST: usize = 12;

/// Fills `out` from `input`. Both have four dimensions, and the input's images have pixels.
pub(super) fn interpolate(
    input: &TensorView<'_>,
    factors: Option<[f64; 2]>,
    align_corners: bool,
    out: &mut TensorViewMut<'_>,
) {
    for_each_slab(out, COST, &|slab, data| {
        let mut part = Part { input, factors, align_corners, slab, data };
        if input.dtype == Dtype::Double {
            part.fill::<f64>();
        } else {
            part.fill::<f32>();
        }
    });
}

/// Where the indices of one dimension of the output lie in the input, as PyTorch has it.
struct Coordinates<T> {
    len: usize,
    /// `None` if the size stays, and then nothing is interpolated.
    scale: Option<T>,
    /// From the edge of a pixel to the point of it that is scaled.
    centre: T,
}

impl<T: Real> Coordinates<T> {
    fn new([from, to]: [usize; 2], factor: Option<f64>, align_corners: bool) -> Self {
        let scale = match factor {
            _ if align_corners => T::from_index(from - 1) / T::from_index((to - 1).max(1)),
            Some(factor) => T::from_f64(1.0 / factor),
            None => T::from_index(from) / T::from_index(to),
        };
        let centre = T::from_f64(if align_corners { 0.0 } else { 0.5 });
        Self { len: from, scale: (from != to).then_some(scale), centre }
    }

    #[inline(always)]
    fn tap(&self, index: usize) -> Tap<T> {
        let [zero, one] = [0, 1].map(T::from_index);
        let Some(scale) = self.scale else {
            return Tap { indices: [index; 2], weights: [one, zero] };
        };
        let place = scale * (T::from_index(index) + self.centre) - self.centre;
        let first = place.to_index().min(self.len - 1);
        let past = place - T::from_index(first);
        let far = if past < zero {
            zero
        } else if past > one {
            one
        } else {
            past
        };
        Tap { indices: [first, (first + 1).min(self.len - 1)], weights: [one - far, far] }
    }
}

/// [`Coordinates`] for any dtype. PyTorch resizes `u8` in fixed point, with weights of 16 bits.
enum Taps<T> {
    Real(Coordinates<T>),
    /// The weights are whole numbers over `one`, so `f32` holds their sums exactly.
    Fixed {
        exact: Coordinates<f64>,
        one: f64,
    },
}

impl<T: Real> Taps<T> {
    fn new(dtype: Dtype, sizes: [usize; 2], factor: Option<f64>, align_corners: bool) -> Self {
        if dtype != Dtype::Byte {
            return Self::Real(Coordinates::new(sizes, factor, align_corners));
        }
        let exact = Coordinates::<f64>::new(sizes, factor, align_corners);
        // They have as many bits as leave the largest in an `i16`.
        let overflows = |index| {
            let Tap { indices: [left, right], weights: [near, far] } = exact.tap(index);
            left == right || near.max(far) * 32768.0 + 0.5 >= 32768.0
        };
        Self::Fixed { one: if (0..sizes[1]).any(overflows) { 16384.0 } else { 32768.0 }, exact }
    }

    fn tap(&self, index: usize) -> Tap<T> {
        match self {
            Self::Real(coordinates) => coordinates.tap(index),
            Self::Fixed { exact, one } => {
                let Tap { indices, weights } = exact.tap(index);
                let weights = if indices[0] == indices[1] { [1.0, 0.0] } else { weights };
                let fixed = |weight: f64| T::from_f64(f64::from((weight * one + 0.5) as u16) / one);
                Tap { indices, weights: weights.map(fixed) }
            }
        }
    }
}

/// One thread's part of the work.
struct Part<'a> {
    input: &'a TensorView<'a>,
    factors: Option<[f64; 2]>,
    align_corners: bool,
    slab: Slab<'a>,
    data: &'a mut [u8],
}

/// A strip of one plane, or of a group of them.
struct Plane<'a, T> {
    strip: &'a Strip<T>,
    down: &'a Taps<T>,
    channels: usize,
    source: Reader<'a>,
    /// The elements in a row of `source`.
    reach: usize,
    /// Where its row zero is in the output.
    corner: isize,
    /// Four rows of `row_bytes`, and room for one in the output's dtype.
    buffer: &'a mut [u8],
    row_bytes: usize,
}

impl Part<'_> {
    fn fill<T: Real>(&mut self) {
        let (input, layout) = (self.input, self.slab.layout);
        let [batch, channels, columns] = [0, 1, 3].map(|dim| self.slab.indices(dim));
        let [down, across] = [2, 3].map(|dim| {
            let sizes = [input.sizes()[dim], layout.sizes()[dim]];
            Taps::<T>::new(
                input.dtype,
                sizes,
                self.factors.map(|both| both[dim - 2]),
                self.align_corners,
            )
        });
        let (from, to) = (input.strides(), layout.strides());
        let group = if to[1] == 1 { channels.len().min(PIXEL_BYTES / size_of::<T>()) } else { 1 };
        let widest = columns.len().max(input.sizes()[3]).saturating_mul(group * size_of::<T>());
        let row_bytes = widest.min(ROW_BYTES).next_multiple_of(8);
        let room = row_bytes / size_of::<T>() / group;
        let conversion = Conversion::new(input.dtype, T::SCALAR_TYPE);
        let axis = |dim: usize, size: usize| Axis { size, strides: [from[dim]] };

        let (mut strip, mut column) = (Strip::new(), columns.start);
        with_buffer::<BUFFER_BYTES, _>(6 * row_bytes, |buffer| {
            while column < columns.end {
                let taps = (column..columns.end).take(room).map(|column| across.tap(column));
                let [first, end] = strip.fill(taps, room);
                for image in batch.clone() {
                    for channels in steps(channels.clone(), group) {
                        let offset = |strides: &[isize], column: usize| {
                            let index = [image, channels.start, 0, column];
                            (0..4).map(|dim| index[dim] as isize * strides[dim]).sum::<isize>()
                        };
                        let rows = [axis(2, input.sizes()[2])];
                        let pixels = [axis(3, end - first), axis(1, channels.len())];
                        let start = offset(from, first);
                        let mut plane = Plane {
                            strip: &strip,
                            down: &down,
                            channels: channels.len(),
                            source: Reader::matrix(input, start, &rows, &pixels, conversion),
                            reach: (end - first) * channels.len(),
                            corner: self.slab.origin() + offset(to, column),
                            buffer,
                            row_bytes,
                        };
                        self.fill_plane(&mut plane);
                    }
                }
                column += strip.len();
            }
        });
    }

    fn fill_plane<T: Real>(&mut self, plane: &mut Plane<'_, T>) {
        let Plane { strip, channels, reach, row_bytes, .. } = *plane;
        let (len, strides) = (strip.len() * channels, self.slab.layout.strides());
        let is_run = strip.len() == 1 || strides[3] == channels as isize;
        let is_direct = is_run && self.input.dtype == T::SCALAR_TYPE;
        let is_fixed = matches!(plane.down, Taps::Fixed { .. });
        let (held, rest) = plane.buffer.split_at_mut(2 * row_bytes);
        let (stage, rest) = rest.split_at_mut(row_bytes);
        let (result, transit) = rest.split_at_mut(row_bytes);
        // Neighbouring rows differ in parity, so that says where each is held.
        let (even, odd) = held.split_at_mut(row_bytes);
        let held: [&mut [T]; 2] = [cast_slice_mut(even), cast_slice_mut(odd)];
        let mut held_rows = [usize::MAX; 2];
        for row in self.slab.indices(2) {
            let Tap { indices, weights } = plane.down.tap(row);
            for index in indices {
                if core::mem::replace(&mut held_rows[index % 2], index) != index {
                    let source = plane.source.lend(&Tile::line(index, 0..reach), stage);
                    strip.apply(cast_slice(source), channels, held[index % 2]);
                    if is_fixed {
                        round_half_up(&mut held[index % 2][..len]);
                    }
                }
            }
            let start = (plane.corner + row as isize * strides[2]) as usize;
            let target =
                if is_direct { &mut self.data[start * size_of::<T>()..] } else { &mut *result };
            let target = &mut target[..len * size_of::<T>()];
            let target = cast_slice_mut(target);
            blend_rows([held[indices[0] % 2], held[indices[1] % 2]], weights, target);
            if is_fixed {
                round_half_up(target);
            }
            if !is_direct {
                let result = &result[..len * size_of::<T>()];
                self.store(T::SCALAR_TYPE, result, transit, start, [strip.len(), channels]);
            }
        }
    }

    /// Converts a `row` of `dtype`, and writes it from element `start` on.
    #[inline(never)]
    fn store(
        &mut self,
        dtype: Dtype,
        row: &[u8],
        transit: &mut [u8],
        start: usize,
        [columns, channels]: [usize; 2],
    ) {
        let size = self.input.dtype.element_size();
        let transit = &mut transit[..columns * channels * size];
        Conversion::new(dtype, self.input.dtype).run(row, transit);
        let axes = [
            Axis { size: columns, strides: [channels as isize, self.slab.layout.strides()[3]] },
            Axis { size: channels, strides: [1, 1] },
        ];
        copy_box(Memory::new(transit), 0, &axes, size, &mut self.data[start * size..]);
    }
}
