//! Cutting a convolution into products that fit the stack.
//!
//! ```text
//! for each item, group, block of its output channels and block of pixels:
//!     sums = the biases
//!     for each block of the group's input channels and taps:
//!         gather its patches
//!         for each band of the channels: sums += weights · patches
//!     round the sums, and write them
//! ```

use core::iter::zip;
use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::patches::Patches;
use super::window::{MOST_DIMS, Slide};
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::tile::{Matrix, Panel, TILE_ROWS, Upcoming, Update, multiply};
use crate::kernels::with_zeros;
use crate::simd::LANES;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, steps};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The most channels of a block of sums, and the most rows of its patches. The second decides how
/// the sums round.
const BLOCK: usize = 16 * TILE_ROWS;
/// For the sums, and as many for the patches.
const BLOCK_BYTES: usize = BLOCK * 2 * LANES * size_of::<f32>();
/// For a band of weights, or for what is yet to be converted.
const STAGE_BYTES: usize = 4 * TILE_ROWS * BLOCK * size_of::<f32>();

/// The arguments of a call, checked.
pub(super) struct Job<'a> {
    pub input: &'a TensorView<'a>,
    pub weight: &'a TensorView<'a>,
    pub bias: Option<&'a TensorView<'a>>,
    pub slides: [Slide; MOST_DIMS],
    pub groups: usize,
    pub is_transposed: bool,
    /// What it computes in: `Float`, `Double` or `Long`.
    pub dtype: Dtype,
}

impl Job<'_> {
    /// Fills `out`, which is not empty. Threads share the dimension that is outermost in its memory.
    pub fn run(&self, out: &mut TensorViewMut<'_>) {
        let (layout, size) = (&out.layout, out.dtype.element_size());
        let (sizes, conversion) = (layout.sizes(), Conversion::new(self.dtype, out.dtype));
        let whole = [sizes[0], sizes[1], sizes[2..].iter().product()];
        let dim = layout.memory_order().find(|&dim| sizes[dim] > 1).unwrap_or(0);
        // A unit of work is `count` of the items, channels or pixels, and `step` indices of `dim`.
        let (kind, step) = (dim.min(2), if dim == 1 { 4 * TILE_ROWS } else { 1 });
        let count = if kind == 2 { whole[2] / sizes[dim] } else { step };
        let is_in_order = kind < 2 || sizes[2..dim].iter().all(|&size| size == 1);
        let depth = self.weight.len() / sizes[1];
        let cost = if is_in_order { layout.len().saturating_mul(depth / 2 + 4) } else { 0 };
        let unit = step.min(sizes[dim]) * layout.strides()[dim] as usize;
        let parts = Units { data: out.data, unit: unit * size };
        threads::split(sizes[dim].div_ceil(step), cost, [parts], |units, [data]| {
            let mut ranges = whole.map(|size| 0..size);
            ranges[kind] = units.start * count..whole[kind].min(units.end * count);
            let writer = &mut Writer::of_part(layout, conversion, data, units.start * unit);
            self.run_part(whole, depth, ranges, writer);
        });
    }

    /// Writes some of the `whole` items, channels and pixels. Each is a sum of `depth` products.
    fn run_part(
        &self,
        [_, all_channels, all_pixels]: [usize; 3],
        depth: usize,
        [items, channels, pixels]: [Range<usize>; 3],
        out: &mut Writer<'_>,
    ) {
        let (per_group, size) = (all_channels / self.groups, self.dtype.element_size());
        let tallest = per_group.max(depth).min(BLOCK);
        let by_taps =
            self.is_transposed && matches!(self.input.dtype, Dtype::Half | Dtype::BFloat16);
        let most = (BLOCK_BYTES >> usize::from(by_taps)) / size / tallest / LANES * LANES;
        let pitch = most.min(pixels.len().next_multiple_of(LANES));
        let bytes = tallest * pitch * size;
        let needs = STAGE_BYTES + bytes * if by_taps { 3 } else { 2 };
        with_zeros::<{ STAGE_BYTES + 2 * BLOCK_BYTES }, _>(needs, |buffer| {
            let (stage, rest) = buffer.split_at_mut(STAGE_BYTES);
            let (sums, rest) = rest.split_at_mut(bytes);
            let (panel, totals) = rest.split_at_mut(bytes);
            let room = &mut Room { sums, panel, stage, pitch };
            for group in channels.start / per_group..channels.end.div_ceil(per_group) {
                let first = group * per_group;
                let own = channels.start.max(first) - first..per_group.min(channels.end - first);
                let all = Tile { rows: own, columns: pixels.clone() };
                for item in items.clone() {
                    for tile in all.split([BLOCK, pitch]) {
                        if by_taps {
                            self.sum_taps(
                                [item, group],
                                &tile,
                                depth,
                                cast_slice_mut(totals),
                                room,
                            );
                        }
                        self.set_biases(first + tile.rows.start..first + tile.rows.end, room);
                        if by_taps {
                            add(cast_slice_mut(room.sums), cast_slice(totals));
                        } else {
                            self.add_all([item, group], &tile, depth, room);
                        }
                        for (channel, sums) in zip(tile.rows, room.sums.chunks(pitch * size)) {
                            let start = (item * all_channels + first + channel) * all_pixels;
                            out.write(
                                start + tile.columns.start,
                                &sums[..tile.columns.len() * size],
                            );
                        }
                    }
                }
            }
        });
    }

    /// Adds all the products of a `tile` of the result of one item and group to the sums.
    #[inline(never)]
    fn add_all(&self, [item, group]: [usize; 2], tile: &Tile, depth: usize, room: &mut Room<'_>) {
        let (weights, patches) = (self.weights(group), self.patches(item, group));
        for rows in steps(0..depth, BLOCK) {
            self.add_products(&weights, &patches, tile, rows, room);
        }
    }

    /// Sets `totals` to those products as PyTorch's transposed convolution of 16 bits sums them: a
    /// tap at a time, rounding what each gives and the total so far.
    fn sum_taps(
        &self,
        place: [usize; 2],
        tile: &Tile,
        depth: usize,
        totals: &mut [f32],
        room: &mut Room<'_>,
    ) {
        let round = |floats: &mut [u8], stage: &mut [u8]| {
            let narrow = &mut stage[..floats.len() / 2];
            Conversion::new(Dtype::Float, self.input.dtype).run(floats, narrow);
            Conversion::new(self.input.dtype, Dtype::Float).run(narrow, floats);
        };
        totals.fill(0.0);
        let taps: usize = self.slides.iter().map(|slide| slide.taps).product();
        for mut tap in 0..taps.min(depth) {
            let (mut weight, mut slides) = (*self.weight, self.slides);
            for (dim, slide) in zip((2..weight.rank()).rev(), slides.iter_mut().rev()) {
                let index = (tap % slide.taps) as i64;
                weight = weight.slice(dim as i64, index..index + 1).expect("it has that dimension");
                (tap, *slide) = (tap / slide.taps, slide.only(index));
            }
            room.sums.fill(0);
            Job { weight: &weight, slides, ..*self }.add_all(place, tile, depth / taps, room);
            round(room.sums, room.stage);
            add(totals, cast_slice(room.sums));
            round(cast_slice_mut(totals), room.stage);
        }
    }

    /// A row for each output channel of a group, and a column for each row of its patches.
    fn weights(&self, group: usize) -> Reader<'_> {
        let axes = zip(self.weight.sizes(), self.weight.strides());
        let mut axes: PerAxis<_> =
            axes.map(|(&size, &step)| Axis { size, strides: [step] }).collect();
        axes[0].size /= self.groups;
        let offset = (group * axes[0].size) as isize * axes[0].strides[0];
        if self.is_transposed {
            axes.swap(0, 1);
        }
        let conversion = Conversion::new(self.weight.dtype, self.dtype);
        Reader::matrix(self.weight, offset, &axes[..1], &axes[1..], conversion)
    }

    fn patches(&self, item: usize, group: usize) -> Patches<'_> {
        let Self { input, ref slides, is_transposed, .. } = *self;
        let channel = group * (input.sizes()[1] / self.groups);
        let offset = item as isize * input.strides()[0] + channel as isize * input.strides()[1];
        Patches { input, corner: input.origin + offset, slides, is_transposed }
    }

    fn set_biases(&self, channels: Range<usize>, room: &mut Room<'_>) {
        fn spread<T: Pod>(biases: &[u8], sums: &mut [u8], pitch: usize) {
            let rows = cast_slice_mut::<_, T>(sums).chunks_mut(pitch);
            zip(rows, cast_slice(biases)).for_each(|(row, &bias)| row.fill(bias));
        }

        let Some(bias) = self.bias else { return room.sums.fill(0) };
        let biases = Reader::new(bias, self.dtype).lend(&Tile::line(0, channels), room.stage);
        match self.dtype {
            Dtype::Float => spread::<u32>(biases, room.sums, room.pitch),
            _ => spread::<u64>(biases, room.sums, room.pitch),
        }
    }

    /// Adds to the sums of a `tile` of the result what some `rows` of the patches give.
    fn add_products(
        &self,
        weights: &Reader<'_>,
        patches: &Patches<'_>,
        tile: &Tile,
        rows: Range<usize>,
        room: &mut Room<'_>,
    ) {
        let (pitch, depth, pixels) = (room.pitch, rows.len(), tile.columns.clone());
        let [own_size, size] = [self.input.dtype, self.dtype].map(Dtype::element_size);
        let panel = &mut room.panel[..depth * pitch * size];
        if own_size == size {
            patches.gather(rows.clone(), pixels, pitch, panel);
        } else {
            let narrow = &mut room.stage[..depth * pitch * own_size];
            patches.gather(rows.clone(), pixels, pitch, narrow);
            Conversion::new(self.input.dtype, self.dtype).run(narrow, panel);
        }
        for band in steps(tile.rows.clone(), STAGE_BYTES / BLOCK / size) {
            let sums = &mut room.sums[(band.start - tile.rows.start) * pitch * size..];
            let count = band.len();
            let weights = weights.lend(&Tile { rows: band, columns: rows.clone() }, room.stage);
            match self.dtype {
                Dtype::Float => {
                    let vectors = tile.columns.len().div_ceil(LANES);
                    let left = Matrix::new(cast_slice(weights), [count, depth], [depth, 1]);
                    let right = Panel::new(cast_slice(panel), [depth, vectors], [pitch, LANES]);
                    let sums = cast_slice_mut(sums);
                    multiply(&left, &right, Update::Add, sums, pitch / LANES, Upcoming::NOTHING);
                }
                Dtype::Double => {
                    add_plainly(weights, panel, sums, depth, |sum: f64, a, b| sum + a * b)
                }
                _ => add_plainly(weights, panel, sums, depth, |sum: i64, a, b| {
                    sum.wrapping_add(a.wrapping_mul(b))
                }),
            }
        }
    }
}

/// The buffers of one thread. Rows of the sums and of the panel of patches have `pitch` elements.
struct Room<'a> {
    sums: &'a mut [u8],
    panel: &'a mut [u8],
    stage: &'a mut [u8],
    pitch: usize,
}

fn add(sums: &mut [f32], terms: &[f32]) {
    zip(sums, terms).for_each(|(sum, term)| *sum += term);
}

/// `sums += left · right`, for the dtypes that few models have.
fn add_plainly<T: Pod>(
    left: &[u8],
    right: &[u8],
    sums: &mut [u8],
    depth: usize,
    add: impl Fn(T, T, T) -> T,
) {
    let (left, right): (&[T], &[T]) = (cast_slice(left), cast_slice(right));
    let pitch = right.len() / depth;
    for (weights, sums) in zip(left.chunks(depth), cast_slice_mut(sums).chunks_mut(pitch)) {
        for (&weight, values) in zip(weights, right.chunks(pitch)) {
            zip(&mut *sums, values).for_each(|(sum, &value)| *sum = add(*sum, weight, value));
        }
    }
}
