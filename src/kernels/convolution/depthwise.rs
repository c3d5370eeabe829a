//! A convolution in which each channel has a window of its own, with a lane for each channel.
//!
//! A result is one chain of fused multiply-adds over the taps that lie on the input, in their order.

use core::ops::Range;

use super::{MOST_DIMS, Slide};
use crate::kernels::product::tile::{Sums, widest};
use crate::kernels::product::{Epilogue, Lanes, Matrix, Results, Sink, unrolled};
use crate::simd::{F32, LANES, Simd, dispatch};
use crate::tensor::Memory;

/// The neighbours in a line that share each load of weights.
const PIXELS: usize = 4;

/// One item of an input in `f32`, and the weights.
pub(crate) struct Depthwise<'a> {
    pub memory: Memory<'a>,
    /// The first channel of the first pixel, and the floats to the next channel.
    pub corner: isize,
    pub channel_step: isize,
    /// The floats from each pixel to the next, if that is even and its channels are adjacent.
    pub pixel_step: Option<isize>,
    pub slides: &'a [Slide; MOST_DIMS],
    /// For each sixteen channels, a vector for each tap.
    pub weights: &'a [Lanes],
}

impl Depthwise<'_> {
    /// Sets `results` to some `pixels` and `channels`, the first of which starts a vector.
    pub fn run(
        &self,
        pixels: Range<usize>,
        channels: Range<usize>,
        epilogue: &Epilogue<'_>,
        results: &mut Results<'_>,
    ) {
        let count = self.slides.iter().map(|slide| slide.inputs).product();
        let image = self.pixel_step.map(|step| {
            let start = self.corner + channels.start as isize;
            Matrix::within(self.memory, start, [count, channels.len()], [step, 1])
        });
        let block = Block { own: self, image, channels, sink: Sink::new(epilogue, results) };
        let [_, down, across] = self.slides;
        let (line, mut x) = (pixels.start / across.outputs, pixels.start % across.outputs);
        let (mut z, mut y, mut row) = (line / down.outputs, line % down.outputs, 0);
        dispatch!(|simd| while row < pixels.len() {
            let count = PIXELS.min(across.outputs - x).min(pixels.len() - row);
            block.band(simd, &Stretch { first: [z, y, x], count, row });
            (row, x) = (row + count, x + count);
            if x == across.outputs {
                (z, y, x) = if y + 1 < down.outputs { (z, y + 1, 0) } else { (z + 1, 0, 0) };
            }
        });
    }

    /// Some channels of the pixel at `place`, from any layout.
    #[inline(never)]
    fn gather(&self, place: [usize; MOST_DIMS], channels: Range<usize>) -> Lanes {
        let offsets = place.iter().zip(self.slides).map(|(&at, slide)| at as isize * slide.step);
        let (pixel, mut lanes) = (self.corner + offsets.sum::<isize>(), [0.0; LANES]);
        for (lane, channel) in lanes.iter_mut().zip(channels) {
            *lane = self.memory.run(pixel + channel as isize * self.channel_step, 1)[0];
        }
        lanes
    }
}

/// Up to [`PIXELS`] neighbours in a line of the output.
struct Stretch {
    first: [usize; MOST_DIMS],
    count: usize,
    /// Where the results have the first.
    row: usize,
}

struct Block<'a> {
    own: &'a Depthwise<'a>,
    /// A row of `channels` for each pixel, unless those have to be gathered.
    image: Option<Matrix<'a>>,
    channels: Range<usize>,
    sink: Sink<'a>,
}

impl Block<'_> {
    /// Covers all channels of a stretch with tiles as wide as fit.
    #[inline(always)]
    fn band<S: Simd>(&self, simd: S, stretch: &Stretch) {
        let (whole, mut vector) = (self.channels.len() / LANES, 0);
        if let Some(image) = &self.image {
            macro_rules! widths {
                ($($width:literal)*) => {$(
                    if const { $width <= widest::<S>(PIXELS) } {
                        while whole - vector >= $width {
                            self.whole_tile::<S, $width>(simd, image, stretch, vector);
                            vector += $width;
                        }
                    }
                )*};
            }
            widths!(4 2 1);
        }
        for vector in vector..self.channels.len().div_ceil(LANES) {
            self.any_tile(simd, stretch, vector);
        }
    }

    /// Inlined among others, a tile would not keep its sums in registers.
    #[inline(never)]
    fn whole_tile<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
        first: usize,
    ) {
        simd.vectorize(
            #[inline(always)]
            move || {
                let image = image.adjacent_columns(first * LANES, VECTORS * LANES);
                self.tile::<S, VECTORS>(
                    simd,
                    stretch,
                    first,
                    #[inline(always)]
                    |_, pixel, vector| {
                        F32::from_array(simd, image.row(pixel).as_flattened().as_chunks().0[vector])
                    },
                );
            },
        );
    }

    /// One vector, which may be short or have to be gathered.
    #[inline(never)]
    fn any_tile<S: Simd>(&self, simd: S, stretch: &Stretch, vector: usize) {
        let first = self.channels.start + vector * LANES;
        let channels = first..self.channels.end.min(first + LANES);
        simd.vectorize(
            #[inline(always)]
            move || {
                self.tile::<S, 1>(
                    simd,
                    stretch,
                    vector,
                    #[inline(always)]
                    |place, pixel, _| match &self.image {
                        Some(image) => F32::load_first(
                            simd,
                            &image.row(pixel).as_flattened()[vector * LANES..],
                        ),
                        None => F32::from_array(simd, self.own.gather(place, channels.clone())),
                    },
                );
            },
        );
    }

    /// `load` gives one of the tile's vectors of a pixel, whose place and number it is told.
    #[inline(always)]
    fn tile<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        stretch: &Stretch,
        first: usize,
        load: impl Fn([usize; MOST_DIMS], usize, usize) -> F32<S>,
    ) {
        let [deep, down, across] = self.own.slides;
        let (taps, panel) =
            (deep.taps * down.taps * across.taps, self.channels.start / LANES + first);
        let zero = F32::splat(simd, 0.0);
        let mut sums: Sums<S, PIXELS, VECTORS> = [[zero; VECTORS]; PIXELS];
        for layer in 0..deep.taps {
            let Some(z) = deep.inside(deep.place(stretch.first[0], layer)) else { continue };
            for row in 0..down.taps {
                let Some(y) = down.inside(down.place(stretch.first[1], row)) else { continue };
                let line = (z * down.inputs + y) * across.inputs;
                let tap = (layer * down.taps + row) * across.taps;
                let mut weights: [&[Lanes]; VECTORS] = [&[]; VECTORS];
                unrolled!(for vector in 0..VECTORS {
                    weights[vector] =
                        &self.own.weights[(panel + vector) * taps + tap..][..across.taps];
                });
                for column in 0..across.taps {
                    let mut factors = [zero; VECTORS];
                    unrolled!(for vector in 0..VECTORS {
                        factors[vector] = F32::from_array(simd, weights[vector][column]);
                    });
                    unrolled!(for pixel in 0..PIXELS {
                        if let Some(x) =
                            across.inside(across.place(stretch.first[2] + pixel, column))
                        {
                            unrolled!(for vector in 0..VECTORS {
                                let lanes = load([z, y, x], line + x, vector);
                                sums[pixel][vector] =
                                    lanes.mul_add(factors[vector], sums[pixel][vector]);
                            });
                        }
                    });
                }
            }
        }
        self.sink.store(sums, 0..stretch.count, [stretch.row, first]);
    }
}
