//! Sampling images at the points of a grid.
//!
//! ```text
//! for each batch of points:
//!     find the place and the weight of each of their pixels
//!     for each plane: fetch the pixels, by pairs if those are adjacent, and weigh them
//!     or, if channels are adjacent, for each point: weigh vectors of them where they lie
//! ```

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::real::Real;
use crate::kernels::signal::grid::{MOST_TAPS, POINTS, Sampling, Side, Tap};
use crate::kernels::signal::samples::{weigh_pixels, weigh_plane};
use crate::ops::lines::along;
use crate::ops::slabs::{Slab, for_each_slab};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, steps};
use crate::tensor::{Layout, Memory};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, Interpolation, Output, Outside, TensorView,
    TensorViewMut,
};

/// What the sums of a batch of points take, for a group of channels.
const TILE_BYTES: usize = 8 << 10;
/// The most pixels of a batch in one plane.
const PIXELS: usize = MOST_TAPS * MOST_TAPS * POINTS;
/// A pixel takes as long as copying so many bytes.
const COST: usize = 8;

/// Samples images `[batch, channels, height, width]` at the points of `grid`, which has the sizes
/// `[batch, rows, columns, 2]`. The result is `[batch, channels, rows, columns]`, in the input's dtype.
///
/// A point is its x and then its y, from -1 to 1. With `align_corners` those are the centres of the
/// outermost pixels, and without it their outer edges.
///
/// ```
/// use etbridge::{Interpolation, Outside, TensorView};
///
/// let image = TensorView::from_slice(&[2.0_f32, 6.0], &[1, 1, 1, 2])?;
/// let grid = TensorView::from_slice(&[0.5_f32, 0.0, 2.0, 0.0], &[1, 1, 2, 2])?;
/// let mut out = [0.0_f32; 2];
/// etbridge::grid_sample(&image, &grid, Interpolation::Bilinear, Outside::Zeros, true, &mut out)?;
/// assert_eq!(out, [5.0, 3.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn grid_sample<'o>(
    input: &TensorView<'_>,
    grid: &TensorView<'_>,
    interpolation: Interpolation,
    outside: Outside,
    align_corners: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    Job { input, grid, sampling: Sampling { interpolation, outside, align_corners } }
        .run(out.into())
}

struct Job<'a> {
    input: &'a TensorView<'a>,
    grid: &'a TensorView<'a>,
    sampling: Sampling,
}

impl Job<'_> {
    fn run(&self, out: Output<'_>) -> Result<(), Error> {
        let Self { input, grid, sampling } = *self;
        for (tensor, name) in [(input, "input"), (grid, "grid")] {
            if !tensor.dtype.is_floating_point() {
                return Err(Error::dtype("floats", tensor.dtype).at(name));
            }
            if tensor.rank() != 4 {
                return Err(ErrorKind::Rank { expected: 4, found: tensor.rank() }.at(name));
            }
        }
        let sizes = [input.sizes()[0], input.sizes()[1], grid.sizes()[1], grid.sizes()[2]];
        grid.layout
            .expect_sizes(&[sizes[0], sizes[2], sizes[3], 2])
            .map_err(|kind| kind.at("grid"))?;
        if input.sizes()[2..].contains(&0) {
            return Err(Error::invalid("input", "images with at least one pixel, found none"));
        }
        let reach = |dim: usize| input.sizes()[dim] * input.strides()[dim].unsigned_abs().max(1);
        if !input.is_empty() && reach(2).saturating_add(reach(3)) > i32::MAX as usize {
            return Err(ErrorKind::TooLarge.at("input"));
        }
        out.expect_dtype(input.dtype)?;
        let mut view = TensorViewMut::blank();
        out.resize_into(&sizes, &mut view)?;
        for_each_slab(&mut view, COST * sampling.taps().pow(2), &|slab, data| match input.dtype {
            Dtype::Double => self.fill::<f64>(&slab, data),
            _ => self.fill::<f32>(&slab, data),
        });
        Ok(())
    }

    /// How many adjacent pixels are fetched at once.
    fn width(&self) -> usize {
        let is_paired = self.sampling.interpolation == Interpolation::Bilinear
            && self.input.strides()[3] == 1
            && self.input.sizes()[3] > 1;
        1 + usize::from(is_paired)
    }

    #[inline(never)]
    fn fill<T: Real>(&self, slab: &Slab<'_>, data: &mut [u8]) {
        let Self { input, grid, .. } = *self;
        let (mut batch, mut tile) = (Batch::<T>::BLANK, [0_u64; TILE_BYTES / 8]);
        let tile: &mut [T] = cast_slice_mut(&mut tile);
        let is_interleaved = input.dtype == T::SCALAR_TYPE
            && input.strides()[1] == 1
            && slab.indices(1).len() >= LANES
            && self.width() == 1;
        // With few channels, a tile has several batches.
        let group = slab.indices(1).len().min(tile.len() / POINTS);
        let stretch = tile.len() / POINTS / group * POINTS;
        let count = slab.indices(2).len() * slab.indices(3).len();
        for image in slab.indices(0) {
            let (start, points) = points_of(slab, &grid.layout, image, 1);
            let widen = Conversion::new(grid.dtype, T::SCALAR_TYPE);
            let reader = Reader::matrix(grid, start, &points, &[along(&grid.layout, 3)], widen);
            let (start, points) = points_of(slab, slab.layout, image, 2);
            let (start, planes) = (slab.origin() + start, [along(slab.layout, 1)]);
            let narrow = Conversion::new(T::SCALAR_TYPE, input.dtype);
            let mut writer = match is_interleaved {
                true => Writer::matrix(data, start, &points, &planes, narrow),
                false => Writer::matrix(data, start, &planes, &points, narrow),
            };
            let first = input.origin + image as isize * input.strides()[0];
            let plane =
                |channel: usize| (input.memory, first + channel as isize * input.strides()[1]);
            let mut located = 0..0;
            for (stretch, mut channels) in steps(0..count, stretch).flat_map(|stretch| {
                steps(slab.indices(1), group).map(move |channels| (stretch.clone(), channels))
            }) {
                if is_interleaved {
                    channels.start = channels.start.min(channels.end - LANES);
                }
                for points in steps(stretch.clone(), POINTS) {
                    if core::mem::replace(&mut located, points.clone()) != points {
                        batch.locate(self, &reader, points.clone());
                    }
                    let done = points.start - stretch.start;
                    if is_interleaved {
                        let sums =
                            &mut tile[done * channels.len()..][..points.len() * channels.len()];
                        let taps = &batch.taps[..self.sampling.taps().pow(2)];
                        weigh_pixels(taps, plane(channels.start), channels.len(), sums);
                        continue;
                    }
                    for (row, channel) in channels.clone().enumerate() {
                        let sums = &mut tile[row * stretch.len() + done..][..points.len()];
                        batch.sample(self, plane(channel), sums);
                    }
                }
                let (rows, columns) =
                    if is_interleaved { (stretch, channels) } else { (channels, stretch) };
                writer.write_tile(&Tile { rows, columns }, cast_slice(tile));
            }
        }
    }
}

/// The pixels of some points.
struct Batch<T> {
    points: [[T; 2]; POINTS],
    lines: [[Tap<T>; MOST_TAPS]; 2],
    taps: [Tap<T>; MOST_TAPS * MOST_TAPS],
    /// Their values in one plane, and those as they were fetched if they have 16 bits or fewer.
    values: [T; PIXELS],
    narrow: [u16; PIXELS],
}

impl<T: Real> Batch<T> {
    const BLANK: Self = Self {
        points: [[T::ZERO; 2]; POINTS],
        lines: [[Tap::BLANK; MOST_TAPS]; 2],
        taps: [Tap::BLANK; MOST_TAPS * MOST_TAPS],
        values: [T::ZERO; PIXELS],
        narrow: [0; PIXELS],
    };

    #[inline(never)]
    fn locate(&mut self, job: &Job<'_>, grid: &Reader<'_>, points: Range<usize>) {
        grid.read(&Tile { rows: points, columns: 0..2 }, cast_slice_mut(&mut self.points));
        let sides = [2, 3].map(|dim| Side {
            size: job.input.sizes()[dim],
            stride: job.input.strides()[dim] as i32,
            is_paired: dim == 3 && job.width() == 2,
        });
        let taps = &mut self.taps[..job.sampling.taps().pow(2)];
        job.sampling.locate(&self.points, sides, &mut self.lines, taps);
    }

    #[inline(always)]
    fn sample(&mut self, job: &Job<'_>, plane: (Memory<'_>, isize), sums: &mut [T]) {
        let (dtype, width) = (job.input.dtype, job.width());
        let (taps, size) = (&self.taps[..job.sampling.taps().pow(2)], dtype.element_size());
        let values = &mut self.values[..taps.len() * POINTS];
        let is_converted = dtype != T::SCALAR_TYPE;
        let fetched: &mut [u8] =
            if is_converted { cast_slice_mut(&mut self.narrow) } else { cast_slice_mut(values) };
        let mut index = 0;
        while let Some(tap) = taps.get(index) {
            tap.fetch(plane, [width, size], &mut fetched[index * POINTS * size..]);
            index += width;
        }
        if is_converted {
            let narrow = &cast_slice(&self.narrow)[..values.len() * size];
            Conversion::new(dtype, T::SCALAR_TYPE).run(narrow, cast_slice_mut(values));
        }
        weigh_plane(taps, width, values, sums);
    }
}

/// Where a slab's points of one image start, and their axes, in a tensor with their rows in `dim`.
fn points_of(slab: &Slab<'_>, layout: &Layout, image: usize, dim: usize) -> (isize, [Axis<1>; 2]) {
    let mut start = image as isize * layout.strides()[0];
    let axes = [0, 1].map(|axis| {
        let (indices, stride) = (slab.indices(2 + axis), layout.strides()[dim + axis]);
        start += indices.start as isize * stride;
        Axis { size: indices.len(), strides: [stride] }
    });
    (start, axes)
}
