//! Sampling images at the points of a grid.
//!
//! ```text
//! for each batch of points:
//!     find the place and the weight of each of their pixels
//!     for each plane, or four interleaved ones: fetch the pixels, and weigh them
//!     or, if many channels are adjacent, for each point: weigh vectors of them where they lie
//! ```

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::signal::grid::{Sampling, Side, Tap};
use crate::kernels::signal::lanes::Float;
use crate::kernels::signal::samples::{
    fetch, try_weigh_quads, weigh_fetched, weigh_pixels, weigh_plane,
};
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
/// The taps of a batch, which stay in the first cache.
const TAPS: usize = 64;
/// The channels of a tile, if it has a row for each, and if it has a row for each point.
const PLANES: usize = 4;
const CHANNELS: usize = 4 * LANES;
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
        for_each_slab(&mut view, COST * sampling.taps(), &|slab, data| match input.dtype {
            Dtype::Double => self.fill::<f64>(&slab, data),
            _ => self.fill::<f32>(&slab, data),
        });
        Ok(())
    }

    #[inline(never)]
    fn fill<T: Float>(&self, slab: &Slab<'_>, data: &mut [u8]) {
        let Self { input, grid, sampling } = *self;
        let (mut taps, mut tile) = ([Tap::<T>::BLANK; TAPS], [0_u64; TILE_BYTES / 8]);
        let (tile, room): (&mut [u8], _) = (cast_slice_mut(&mut tile), TILE_BYTES / size_of::<T>());
        let (all_channels, per_point) = (slab.indices(1), sampling.taps());
        let is_interleaved =
            input.dtype == T::SCALAR_TYPE && input.strides()[1] == 1 && all_channels.len() >= LANES;
        // Fewer channels than fill a vector are loaded four at a time, from images without gaps.
        let [_, depth, height, width] = [0, 1, 2, 3].map(|dim| input.sizes()[dim]);
        let has_quads = input.dtype == Dtype::Float
            && all_channels.len() > 1
            && input.strides()[1..] == [1, width * depth, depth].map(|stride| stride as isize);
        // A plane of the output is filled where it lies.
        let has_planes = !is_interleaved && !has_quads && slab.layout.strides()[3] == 1;
        let group = if is_interleaved {
            CHANNELS
        } else if has_planes {
            1
        } else {
            PLANES
        };
        // A tile also holds the two coordinates of each point.
        let to_a_point = all_channels.len().min(group).max(2);
        let batch = LANES * (TAPS / per_point).min(room / to_a_point / LANES);
        let count = slab.indices(2).len() * slab.indices(3).len();

        let (start, points) = axes_of(slab, &grid.layout, [(0, 0), (2, 1), (3, 2)]);
        let widen = Conversion::new(grid.dtype, T::SCALAR_TYPE);
        let reader = Reader::matrix(grid, start, &points, &[along(&grid.layout, 3)], widen);
        let (start, axes) = axes_of(slab, slab.layout, [0, 1, 2, 3].map(|dim| (dim, dim)));
        let (start, narrow) = (slab.origin() + start, Conversion::new(T::SCALAR_TYPE, input.dtype));
        let mut writer = match is_interleaved {
            true => Writer::matrix(data, start, &[axes[0], axes[2], axes[3]], &axes[1..2], narrow),
            false => Writer::matrix(data, start, &axes[..2], &axes[2..], narrow),
        };
        let sides = [2, 3].map(|dim| {
            Side::<T>::new(input.sizes()[dim], input.strides()[dim] as i32, sampling.align_corners)
        });
        let lowest = input.origin - (sides[0].first + sides[1].first) as isize;

        for (number, image) in slab.indices(0).enumerate() {
            for points in steps(0..count, batch) {
                let of_all = number * count + points.start..number * count + points.end;
                let coordinates = reader.lend(&Tile { rows: of_all.clone(), columns: 0..2 }, tile);
                let taps = &mut taps[..points.len().div_ceil(LANES) * per_point];
                sampling.locate(cast_slice(coordinates), &sides, taps);
                let plane = |channel: usize| {
                    let channel = (all_channels.start + channel) as isize;
                    let at = image as isize * input.strides()[0] + channel * input.strides()[1];
                    input.memory.skip((lowest + at) as usize * input.dtype.element_size())
                };
                for channels in steps(0..all_channels.len(), group) {
                    if is_interleaved {
                        let columns = channels.start.min(channels.end - LANES)..channels.end;
                        let pixels = (plane(columns.start), columns.len());
                        writer.fill(&Tile { rows: of_all.clone(), columns }, tile, |sums| {
                            weigh_pixels(taps, per_point, pixels, cast_slice_mut(sums));
                        });
                        continue;
                    }
                    let first = number * all_channels.len();
                    let rows = first + channels.start..first + channels.end;
                    writer.fill(&Tile { rows, columns: points.clone() }, tile, |sums| {
                        let sums = cast_slice_mut(sums);
                        if has_quads {
                            let len = depth * height * width - all_channels.start - channels.start;
                            let image = plane(channels.start).run(0, len);
                            if try_weigh_quads(taps, [per_point, points.len()], image, sums) {
                                return;
                            }
                        }
                        for (channel, sums) in channels.zip(sums.chunks_exact_mut(points.len())) {
                            match size_of::<T>() == 8 || input.dtype == T::SCALAR_TYPE {
                                true => weigh_plane(taps, per_point, plane(channel), sums),
                                false => self.weigh_narrow(taps, plane(channel), sums),
                            }
                        }
                    });
                }
            }
        }
    }

    /// [`weigh_plane`] for floats of 16 bits or fewer.
    #[inline(never)]
    fn weigh_narrow<T: Float>(&self, taps: &[Tap<T>], plane: Memory<'_>, sums: &mut [T]) {
        let (dtype, len) = (self.input.dtype, taps.len() * LANES);
        let (mut narrow, mut wide) = ([0_u16; TAPS * LANES], [T::ZERO; TAPS * LANES]);
        match dtype.element_size() {
            1 => fetch::<T, u8>(taps, plane, cast_slice_mut(&mut narrow)),
            _ => fetch(taps, plane, &mut narrow),
        }
        let narrow = &cast_slice(&narrow)[..len * dtype.element_size()];
        Conversion::new(dtype, T::SCALAR_TYPE).run(narrow, cast_slice_mut(&mut wide[..len]));
        weigh_fetched(taps, self.sampling.taps(), &wide, sums);
    }
}

/// Where a slab starts in a tensor, and its axes there. Each of `dims` is the slab's, and the tensor's.
fn axes_of<const N: usize>(
    slab: &Slab<'_>,
    layout: &Layout,
    dims: [(usize, usize); N],
) -> (isize, [Axis<1>; N]) {
    let mut start = 0;
    let axes = dims.map(|(dim, own)| {
        let (indices, stride) = (slab.indices(dim), layout.strides()[own]);
        start += indices.start as isize * stride;
        Axis { size: indices.len(), strides: [stride] }
    });
    (start, axes)
}
