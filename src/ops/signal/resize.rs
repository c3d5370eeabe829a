//! Resizing through a filter of any width: first along rows, and then down columns.
//!
//! ```text
//! for each tile of the output, in each plane or group of interleaved channels:
//!     for each band of sixteen rows of the input that it reaches:
//!         read the band transposed, so that each row has a lane, and weigh its columns
//!         transpose the sums back, and add them to the rows of the tile that they reach
//! ```

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::bytes;
use super::taps::{ResizeFilter, Table, Taps};
use crate::driver::{Reader, Tile, Writer, copy_box};
use crate::kernels::convert::Conversion;
use crate::kernels::real::{Real, vectorized};
use crate::kernels::signal::filter::{Pixel, weigh};
use crate::kernels::with_zeros;
use crate::ops::lines::along;
use crate::ops::slabs::{Slab, for_each_slab};
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut, Upsampling};

/// A tile has so many rows of so many bytes.
const TILE_ROWS: usize = 28;
const ROW_BYTES: usize = 512;
const TABLE_BYTES: usize = 5 << 10;
const BAND_BYTES: usize = LANES * ROW_BYTES;
const BUFFER_BYTES: usize = TILE_ROWS * ROW_BYTES + 2 * BAND_BYTES + 2 * TABLE_BYTES;
/// An element of the input or of the output takes as long as copying so many bytes.
const COST: usize = 12;

/// Resizes images of sizes `[batch, channels, height, width]` through a filter. `align_corners` and
/// the dtypes are as for [`upsample_bilinear2d`](crate::upsample_bilinear2d).
///
/// ```
/// use etbridge::{ResizeFilter, TensorView, Upsampling};
///
/// let image = TensorView::from_slice(&[0_u8, 0, 0, 210], &[1, 1, 1, 4])?;
/// let mut out = [0_u8; 2];
/// let filter = ResizeFilter::BilinearAntialiased;
/// etbridge::resize(&image, Upsampling::Size([1, 2]), filter, false, &mut out)?;
/// assert_eq!(out, [0, 90]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn resize<'o>(
    input: &TensorView<'_>,
    upsampling: Upsampling,
    filter: ResizeFilter,
    align_corners: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (sizes, factors) = upsampling.resolve(input)?;
    let factors = factors.map_or([None; 2], |both| both.map(Some));
    resize_by(input, sizes, factors, (filter, align_corners), out.into())
}

/// [`resize`] to `sizes` that have been resolved. The `factors` are positive, and need not agree.
pub(crate) fn resize_by(
    input: &TensorView<'_>,
    sizes: [usize; 4],
    factors: [Option<f64>; 2],
    (filter, align_corners): (ResizeFilter, bool),
    out: Output<'_>,
) -> Result<(), Error> {
    if !input.dtype.is_floating_point() && !input.dtype.is_integer() {
        return Err(Error::dtype("a real or integer dtype", input.dtype).at("self"));
    }
    out.expect_dtype(input.dtype)?;
    let mut view = TensorViewMut::blank();
    out.resize_into(&sizes, &mut view)?;
    let job = Job { input, factors, filter, align_corners };
    match input.dtype {
        _ if view.is_empty() => {}
        Dtype::Byte => match job.taps(&view, true) {
            [down, across] if bytes::fits(&down, &across) => job.split(&mut view, &|slab, data| {
                bytes::fill(input, [&down, &across], &slab, data);
            }),
            taps => job.run::<f64, i32>(&taps, &mut view),
        },
        Dtype::Double => job.run::<f64, f64>(&job.taps(&view, false), &mut view),
        _ => job.run::<f32, f32>(&job.taps(&view, false), &mut view),
    }
    Ok(())
}

struct Job<'a> {
    input: &'a TensorView<'a>,
    factors: [Option<f64>; 2],
    filter: ResizeFilter,
    align_corners: bool,
}

impl Job<'_> {
    /// Those down, and those across.
    fn taps<W: Real>(&self, out: &TensorViewMut<'_>, is_fixed: bool) -> [Taps<W>; 2] {
        [2, 3].map(|dim| {
            let sizes = [self.input.sizes()[dim], out.sizes()[dim]];
            Taps::new(self.filter, sizes, self.factors[dim - 2], self.align_corners, is_fixed)
        })
    }

    fn split(&self, out: &mut TensorViewMut<'_>, work: &(dyn Fn(Slab<'_>, &mut [u8]) + Sync)) {
        for_each_slab(out, (self.input.len() / out.len() + 1).saturating_mul(COST), work);
    }

    /// Weights are worked out in `W`, and sums in `T`.
    fn run<W: Real, T: Pixel>(&self, [down, across]: &[Taps<W>; 2], out: &mut TensorViewMut<'_>) {
        let input = self.input;
        self.split(out, &|slab, data| {
            with_zeros::<BUFFER_BYTES, _>(BUFFER_BYTES, |buffer| {
                let (tile, rest) = buffer.split_at_mut(TILE_ROWS * ROW_BYTES);
                let (bands, tables) = rest.split_at_mut(2 * BAND_BYTES);
                let (upright, band) = bands.split_at_mut(BAND_BYTES);
                let (first, second) = tables.split_at_mut(TABLE_BYTES);
                let mut part = Part::<W, T> {
                    down: Table::new(down, 1, first),
                    across: Table::new(across, 1, second),
                    tile: cast_slice_mut(tile),
                    upright: cast_slice_mut(upright),
                    band: cast_slice_mut(band),
                };
                part.fill(input, &slab, data);
            });
        });
    }
}

/// One thread's tables and buffers.
struct Part<'a, W, T> {
    down: Table<'a, W, T>,
    across: Table<'a, W, T>,
    /// Its rows are whole vectors.
    tile: &'a mut [[T; LANES]],
    /// The sums of a band, with a vector for each element of a row of the tile.
    upright: &'a mut [[T; LANES]],
    /// Some columns of the input, and later those sums transposed.
    band: &'a mut [[T; LANES]],
}

impl<W: Real, T: Pixel> Part<'_, W, T> {
    fn fill(&mut self, input: &TensorView<'_>, slab: &Slab<'_>, data: &mut [u8]) {
        let (from, to) = (&input.layout, slab.layout);
        let group = if from.strides()[1] == 1 { slab.indices(1).len().min(LANES) } else { 1 };
        let widen = Conversion::new(input.dtype, T::SCALAR_TYPE);
        let narrow = Conversion::new(T::SCALAR_TYPE, input.dtype);
        for columns in steps(slab.indices(3), self.across.room().min(self.upright.len() / group)) {
            self.across.fill(columns.clone());
            for rows in steps(slab.indices(2), self.down.room().min(TILE_ROWS)) {
                self.down.fill(rows.clone());
                for (image, channels) in slab.indices(0).flat_map(|image| {
                    steps(slab.indices(1), group).map(move |channels| (image, channels))
                }) {
                    let [(source, read), (target, written)] = [from, to].map(|layout| {
                        let strides = layout.strides();
                        let pixel = Axis { size: channels.len(), strides: [strides[1]] };
                        let corner =
                            image as isize * strides[0] + channels.start as isize * strides[1];
                        (corner, [along(layout, 3), pixel])
                    });
                    let reader = Reader::matrix(input, source, &read, &[along(from, 2)], widen);
                    self.sum_tile(&reader, channels.len());
                    let (origin, down) = (slab.origin() + target, [along(to, 2)]);
                    let mut writer = Writer::matrix(data, origin, &down, &written, narrow);
                    let columns = columns.start * channels.len()..columns.end * channels.len();
                    self.write(&mut writer, &Tile { rows: rows.clone(), columns });
                }
            }
        }
    }

    fn sum_tile(&mut self, reader: &Reader<'_>, channels: usize) {
        let width = self.across.results.len() * channels;
        let pitch = width.div_ceil(LANES);
        self.tile[..self.down.results.len() * pitch].fill([T::ZERO; LANES]);
        for rows in steps(self.down.reach(), LANES) {
            self.upright[..width].fill([T::ZERO; LANES]);
            for columns in steps(self.across.reach(), self.band.len() / channels) {
                self.read(reader, columns.start * channels..columns.end * channels, &rows);
                add_weighed(&mut self.across, &columns, self.band, self.upright, channels);
            }
            T::settle(self.upright[..width].as_flattened_mut(), self.across.taps.bits);
            let axes = [
                Axis { size: LANES, strides: [1, (pitch * LANES) as isize] },
                Axis { size: pitch * LANES, strides: [LANES as isize, 1] },
            ];
            let sums = Memory::new(cast_slice(self.upright));
            copy_box(sums, 0, &axes, size_of::<T>(), cast_slice_mut(self.band));
            add_weighed(&mut self.down, &rows, self.band, self.tile, pitch);
        }
    }

    /// Makes `band` a vector for each of some `elements` of the input's `rows`.
    fn read(&mut self, reader: &Reader<'_>, elements: Range<usize>, rows: &Range<usize>) {
        let (count, lanes) = (elements.len(), rows.len());
        reader.read(&Tile { rows: elements, columns: rows.clone() }, cast_slice_mut(self.band));
        if lanes < LANES {
            // The lanes that have no row get what follows, and are never added to the tile.
            let values = self.band.as_flattened_mut();
            for index in (1..count).rev() {
                values.copy_within(index * lanes..index * lanes + LANES, index * LANES);
            }
        }
    }

    fn write(&mut self, writer: &mut Writer<'_>, tile: &Tile) {
        let (width, pitch) = (tile.columns.len(), tile.columns.len().next_multiple_of(LANES));
        let values = &mut self.tile.as_flattened_mut()[..tile.rows.len() * pitch];
        for row in (1..tile.rows.len()).filter(|_| width < pitch) {
            values.copy_within(row * pitch..row * pitch + width, row * width);
        }
        T::settle(&mut values[..tile.len()], self.down.taps.bits);
        writer.write_tile(tile, cast_slice(values));
    }
}

/// Adds to the `sums` of each result of `table` what it takes of `terms`, which are those of some
/// `pixels`. A result and a pixel each have `width` vectors.
#[inline(never)]
fn add_weighed<W: Real, T: Pixel>(
    table: &mut Table<'_, W, T>,
    pixels: &Range<usize>,
    terms: &[[T; LANES]],
    sums: &mut [[T; LANES]],
    width: usize,
) {
    vectorized!(
        T,
        for slot in 0..table.results.len() {
            if let Some((skipped, weights)) = table.among(slot, pixels) {
                weigh(
                    &mut sums[slot * width..][..width],
                    &terms[skipped * width..],
                    width,
                    weights,
                );
            }
        }
    );
}
