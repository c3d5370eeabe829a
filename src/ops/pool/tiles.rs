//! Pooling by way of the stack, for planes, for dtypes that need converting, and for indices.
//!
//! ```text
//! for each vector of lanes, and each tile of results:
//!     gather the pixels that the tile's windows cover, which transposes planes
//!     fold them; a window that the stage cannot hold is gathered and folded a piece at a time
//!     scatter the tile
//! ```

use core::array::from_fn;
use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::engine::{Block, Job, MOST_COLUMNS, Part, Sink, offset, spatial};
use super::window::{MOST_DIMS, Taps};
use crate::ET_ScalarType as Dtype;
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::pool::{Rule, Span, Windows};
use crate::kernels::{IS_MICROCONTROLLER, with_zeros};
use crate::simd::{CACHE_LINE, LANES};
use crate::tensor::axes::{Axis, steps};

/// For gathered pixels. With a tile's totals, they stay in the first cache.
const SOURCE_BYTES: usize = if IS_MICROCONTROLLER { 4 << 10 } else { 24 << 10 };
/// For a tile's totals and their places.
const TILE_BYTES: usize = if IS_MICROCONTROLLER { 1 << 10 } else { 8 << 10 };
/// The kernel takes a whole vector from the last pixel of a buffer too.
const SLACK_BYTES: usize = LANES * size_of::<f32>();
const STAGE_BYTES: usize = SOURCE_BYTES + TILE_BYTES + 3 * SLACK_BYTES;

/// Buffers for a tile, whose pixels have `lanes` elements each.
struct Stage<'a> {
    source: &'a mut [u8],
    totals: &'a mut [u8],
    places: &'a mut [i32],
    lanes: usize,
}

impl Part<'_> {
    /// The input is gathered unless it can be read `in_place`.
    #[inline(never)]
    pub fn fill_by_tiles(&mut self, in_place: Option<&[u8]>) {
        let (job, channels) = (self.job, self.ranges[1].clone());
        let (lanes, size) = (channels.len().min(LANES), job.dtype.element_size());
        let room = if in_place.is_some() { usize::MAX } else { SOURCE_BYTES / (lanes * size) };
        let share = if self.indices.is_some() { TILE_BYTES / 2 } else { TILE_BYTES };
        let tile = self.tile(room, share / (lanes * size));
        let ([rows, columns], pixels) = tile.unwrap_or(([1, 1], room));
        let bytes =
            |pixels: usize| (pixels * lanes * size).next_multiple_of(CACHE_LINE) + SLACK_BYTES;
        let (source, totals) =
            (if in_place.is_some() { 0 } else { bytes(pixels) }, bytes(rows * columns));
        let places = match job.rule {
            Rule::Located { .. } => totals,
            Rule::CodedMean { .. } if tile.is_none() => size_of::<[i32; LANES]>(),
            _ => 0,
        };
        with_zeros::<STAGE_BYTES, _>(source + totals + places, |buffer| {
            let (source, buffer) = buffer.split_at_mut(source);
            let (totals, places) = buffer.split_at_mut(totals);
            let stage = &mut Stage { source, totals, places: cast_slice_mut(places), lanes };
            for image in self.ranges[0].clone() {
                // The last vector steps back to be whole.
                for channel in steps(channels.clone(), lanes).map(|vector| vector.end - lanes) {
                    let start = offset(self.strides, [image, channel], [0; _]);
                    for layer in self.ranges[2].clone() {
                        for down in steps(self.ranges[3].clone(), rows) {
                            for along in steps(self.ranges[4].clone(), columns) {
                                let block = [layer..layer + 1, down.clone(), along];
                                match tile {
                                    Some(_) => self.fold_tile(start, &block, in_place, stage),
                                    None => self.fold_by_pieces(start, &block, room, stage),
                                }
                                self.scatter([image, channel], &block, stage);
                            }
                        }
                    }
                }
            }
        });
    }

    /// The rows and the columns of a tile of up to so many `results`, and the pixels that its windows
    /// cover, which are at most `room`. There is none if one window covers more.
    fn tile(&self, room: usize, results: usize) -> Option<([usize; 2], usize)> {
        let slides = &self.job.slides.all;
        let cover = |[rows, columns]: [usize; 2]| {
            let reaches = zip(slides, [1, rows, columns]).map(|(slide, n)| slide.most_reach(n));
            reaches.fold(1, usize::saturating_mul)
        };
        // The fewest even parts of a length that `fit`, as one element does.
        let longest = |len: usize, most: usize, fits: &dyn Fn(usize) -> bool| {
            let (mut low, mut high) = (1, len.min(most));
            while low < high {
                let middle = (low + high).div_ceil(2);
                (low, high) = if fits(middle) { (middle, high) } else { (low, middle - 1) };
            }
            len.div_ceil(len.div_ceil(low))
        };
        (cover([1, 1]) <= room).then(|| {
            // With few lanes a result spills into the next, so rows must be folded whole and in order.
            let widest = results.min(MOST_COLUMNS);
            let columns = longest(self.ranges[4].len(), widest, &|n| cover([1, n]) <= room);
            let rows =
                longest(self.ranges[3].len(), results / columns, &|n| cover([n, columns]) <= room);
            ([rows, columns], cover([rows, columns]))
        })
    }

    /// Sets the totals to a `block` of results, of the lanes whose image starts at element `start`.
    fn fold_tile(
        &self,
        start: isize,
        block: &Block,
        in_place: Option<&[u8]>,
        stage: &mut Stage<'_>,
    ) {
        let source = match in_place {
            Some(source) => {
                let start = start as usize * self.job.dtype.element_size();
                (&source[start..], [0; _], spatial(self.strides))
            }
            None => {
                let reach: Block = from_fn(|axis| self.job.slides.all[axis].reach(&block[axis]));
                let corner = reach.each_ref().map(|range| range.start);
                let sizes = reach.map(|range| range.len());
                self.gather(start, corner, sizes, [1; _], stage);
                (&*stage.source, corner, packed(sizes, stage.lanes))
            }
        };
        let to = packed(block.each_ref().map(|range| range.len()), stage.lanes);
        self.job.fold(block, stage.lanes, source, (stage.totals, stage.places, to));
    }

    /// [`Self::fold_tile`] for one window, whose taps are gathered in order, up to `room` at a time.
    fn fold_by_pieces(&self, start: isize, block: &Block, room: usize, stage: &mut Stage<'_>) {
        let (job, lanes, place_steps) = (self.job, stage.lanes, self.job.place_steps());
        let taps: [Taps; MOST_DIMS] = from_fn(|axis| job.slides.all[axis].taps(block[axis].start));
        let dilations = job.slides.all.map(|slide| slide.dilation());
        // A window with no taps has one piece, of none.
        let counts = taps.map(|taps| taps.count.max(1));
        let columns = counts[2].min(room);
        let mut pieces = (0..counts[0])
            .flat_map(|layer| steps(0..counts[1], room / columns).map(move |rows| (layer, rows)))
            .flat_map(|(layer, rows)| {
                steps(0..counts[2], columns).map(move |part| [layer..layer + 1, rows.clone(), part])
            })
            .peekable();
        let mut resumes = false;
        while let Some(piece) = pieces.next() {
            let corner: [usize; MOST_DIMS] =
                from_fn(|axis| taps[axis].first + piece[axis].start * dilations[axis]);
            let sizes = from_fn(|axis| piece[axis].len().min(taps[axis].count));
            if !sizes.contains(&0) {
                self.gather(start, corner, sizes, dilations, stage);
            }
            let place = |axis: usize, index: usize| (index as i32).wrapping_mul(place_steps[axis]);
            let [deep, down, along] = from_fn(|axis| {
                let (count, weight) = (sizes[axis], taps[axis].weight);
                Span { offset: 0, count, place: place(axis, corner[axis]), weight }
            });
            let rule = match job.rule {
                Rule::Mean { .. } if pieces.peek().is_some() => Rule::Mean { divisor: Some(1) },
                rule => rule,
            };
            let windows = Windows {
                rule,
                dtype: job.dtype,
                source: stage.source,
                lanes,
                steps: from_fn(|axis| (packed(sizes, lanes)[axis], place(axis, dilations[axis]))),
                outer: [deep, down],
                columns: &[along],
                pitch: lanes,
                resumes,
            };
            (job.folder)(&windows, stage.totals, stage.places);
            resumes = true;
        }
    }

    /// Packs a box of pixels, which are `gaps` apart from `corner` on, into the stage.
    #[inline(never)]
    fn gather(
        &self,
        start: isize,
        corner: [usize; MOST_DIMS],
        sizes: [usize; MOST_DIMS],
        gaps: [usize; MOST_DIMS],
        stage: &mut Stage<'_>,
    ) {
        let Job { input, dtype, .. } = *self.job;
        let pixels: [_; MOST_DIMS] = from_fn(|axis| Axis {
            size: sizes[axis],
            // That of a single tap is never used, and may be of any size.
            strides: [self.strides[2 + axis].wrapping_mul(gaps[axis] as isize)],
        });
        let lanes = [Axis { size: stage.lanes, strides: [self.strides[1]] }];
        let start = start + offset(self.strides, [0, 0], corner);
        Reader::matrix(input, start, &pixels, &lanes, Conversion::new(input.dtype, dtype))
            .read(&Tile { rows: 0..sizes.iter().product(), columns: 0..stage.lanes }, stage.source);
    }

    /// Writes the results that are in the stage to the outs.
    fn scatter(&mut self, leading: [usize; 2], block: &Block, stage: &Stage<'_>) {
        let corner = block.each_ref().map(|range| range.start);
        let tile = Tile { rows: 0..block[1].len() * block[2].len(), columns: 0..stage.lanes };
        let write = |sink: &mut Sink<'_>, source: &[u8], dtype: Dtype| {
            let axis = |dim: usize, size: usize| Axis { size, strides: [sink.strides[dim]] };
            let pixels = [axis(3, block[1].len()), axis(4, block[2].len())];
            let lanes = [axis(1, stage.lanes)];
            let start = sink.origin + offset(sink.strides, leading, corner);
            let conversion = Conversion::new(dtype, sink.dtype);
            Writer::matrix(sink.data, start, &pixels, &lanes, conversion).write_tile(&tile, source);
        };
        write(&mut self.values, stage.totals, self.job.dtype);
        if let Some(indices) = &mut self.indices {
            write(indices, cast_slice(stage.places), Dtype::Int);
        }
    }
}

/// The strides of a box of pixels in the stage.
fn packed([_, height, width]: [usize; MOST_DIMS], lanes: usize) -> [usize; MOST_DIMS] {
    [height * width * lanes, width * lanes, lanes]
}
