//! A convolution in which each channel has a window of its own, with a lane for each channel.
//!
//! A result is one chain of fused multiply-adds over the taps that lie on the input, in their order.

use core::ops::Range;

use super::{MOST_DIMS, Slide};
use crate::kernels::product::tile::Sums;
use crate::kernels::product::{Epilogue, Lanes, Matrix, Panel, Results, Sink};
use crate::simd::{F32, LANES, Simd, dispatch, prefetch};
use crate::tensor::Memory;

/// The most neighbours in a line that share each load of weights.
const MOST_PIXELS: usize = 8;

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
        dispatch!(|simd| block.cover(simd, pixels));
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

/// Up to [`MOST_PIXELS`] neighbours in a line of the output.
struct Stretch {
    first: [usize; MOST_DIMS],
    count: usize,
    /// Where the results have the first.
    row: usize,
    /// The layers and the rows of the window that lie on the input.
    taps: [Range<usize>; 2],
}

struct Block<'a> {
    own: &'a Depthwise<'a>,
    /// A row of `channels` for each pixel, unless those have to be gathered.
    image: Option<Matrix<'a>>,
    channels: Range<usize>,
    sink: Sink<'a>,
}

impl Block<'_> {
    #[inline(always)]
    fn cover<S: Simd>(&self, simd: S, pixels: Range<usize>) {
        let [deep, down, across] = self.own.slides;
        let (line, mut x) = (pixels.start / across.outputs, pixels.start % across.outputs);
        let (mut z, mut y, mut row) = (line / down.outputs, line % down.outputs, 0);
        while row < pixels.len() {
            let count = pixels_at_once::<S>().min(across.outputs - x).min(pixels.len() - row);
            let taps = [deep.taps_inside(z), down.taps_inside(y)];
            self.band(simd, &Stretch { first: [z, y, x], count, row, taps });
            (row, x) = (row + count, x + count);
            if x == across.outputs {
                (z, y, x) = if y + 1 < down.outputs { (z, y + 1, 0) } else { (z + 1, 0, 0) };
            }
        }
    }

    /// Covers all channels of a stretch. The usual windows have loops of their own.
    #[inline(always)]
    fn band<S: Simd>(&self, simd: S, stretch: &Stretch) {
        let (across, mut whole) = (&self.own.slides[2], 0);
        if const { S::IS_ROOMY }
            && let Some(image) = &self.image
        {
            whole = self.channels.len() / LANES;
            match (across.taps, across.stride, across.dilation) {
                (3, 1, 1) => self.whole_vectors::<S, 3, 1>(simd, image, stretch),
                (5, 1, 1) => self.whole_vectors::<S, 5, 1>(simd, image, stretch),
                (7, 1, 1) => self.whole_vectors::<S, 7, 1>(simd, image, stretch),
                (3, 2, 1) => self.whole_vectors::<S, 3, 2>(simd, image, stretch),
                (5, 2, 1) => self.whole_vectors::<S, 5, 2>(simd, image, stretch),
                _ => self.whole_vectors::<S, 1, 1>(simd, image, stretch),
            }
        }
        for vector in whole..self.channels.len().div_ceil(LANES) {
            self.any_vector(simd, stretch, vector);
        }
    }

    /// Two vectors share the finding of each pixel, where the registers hold their sums and weights.
    #[inline(always)]
    fn whole_vectors<S: Simd, const TAPS: usize, const STRIDE: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
    ) {
        let (whole, mut paired) = (self.channels.len() / LANES, 0);
        if const { 2 * (MOST_PIXELS + TAPS + 2) <= S::REGISTERS } {
            paired = whole / 2 * 2;
            self.tiles::<S, TAPS, STRIDE, 2>(simd, image, stretch, 0..paired);
        }
        if paired < whole {
            self.tiles::<S, TAPS, STRIDE, 1>(simd, image, stretch, paired..whole);
        }
    }

    /// Inlined among others, a tile would not keep its sums in registers.
    #[inline(never)]
    fn tiles<S: Simd, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
        vectors: Range<usize>,
    ) {
        let width = self.own.slides[2].inputs;
        simd.vectorize(
            #[inline(always)]
            move || {
                for first in vectors.step_by(VECTORS) {
                    let image = image.adjacent_columns(first * LANES, VECTORS * LANES);
                    if self.own.memory.is_far() {
                        self.prefetch_next::<STRIDE, VECTORS>(&image, stretch, first);
                    }
                    self.tile::<S, TAPS, STRIDE, VECTORS, _>(
                        simd,
                        stretch,
                        first,
                        #[inline(always)]
                        |line| {
                            let line = image.rows(line * width, width);
                            #[inline(always)]
                            move |x| {
                                if x as u64 >= width as u64 {
                                    return None;
                                }
                                line.row(x as usize)
                                    .as_flattened()
                                    .as_chunks()
                                    .0
                                    .first_chunk()
                                    .copied()
                            }
                        },
                    );
                }
            },
        );
    }

    /// Asks for what the next stretch is the first to touch: its results, and the last lines under it.
    #[inline(always)]
    fn prefetch_next<const STRIDE: usize, const VECTORS: usize>(
        &self,
        image: &Matrix<'_>,
        stretch: &Stretch,
        first: usize,
    ) {
        let ([deep, down, across], [z, y, x]) = (self.own.slides, stretch.first);
        self.sink.prefetch::<MOST_PIXELS, VECTORS>([stretch.row + MOST_PIXELS, first]);
        // These need not exist, and so may wrap.
        let layer = (deep.place(z, deep.taps - 1) as usize).wrapping_mul(down.inputs);
        let last = layer.wrapping_add(down.place(y, down.taps - 1) as usize);
        let next = across.place(x + MOST_PIXELS, across.taps - 1) as usize;
        for back in 0..STRIDE {
            let pixel = last.wrapping_sub(back).wrapping_mul(across.inputs).wrapping_add(next);
            let mut address = image.address(pixel, LANES - 1);
            for _ in 0..MOST_PIXELS * STRIDE {
                (0..VECTORS).for_each(|vector| prefetch(address, vector * size_of::<Lanes>()));
                address = address.wrapping_offset(image.strides()[0]);
            }
        }
    }

    /// One vector, which may be short or have to be gathered.
    #[inline(never)]
    fn any_vector<S: Simd>(&self, simd: S, stretch: &Stretch, vector: usize) {
        let ([_, down, across], first) = (self.own.slides, self.channels.start + vector * LANES);
        let channels = &(first..self.channels.end.min(first + LANES));
        simd.vectorize(
            #[inline(always)]
            move || {
                self.tile::<S, 1, 1, 1, _>(
                    simd,
                    stretch,
                    vector,
                    #[inline(always)]
                    |line| {
                        #[inline(always)]
                        move |x| {
                            let x = across.inside(x)?;
                            let Some(image) = &self.image else {
                                let place = [line / down.inputs, line % down.inputs, x];
                                return Some([self.own.gather(place, channels.clone())]);
                            };
                            let pixel = image.row(line * across.inputs + x).as_flattened();
                            Some([F32::load_first(simd, &pixel[vector * LANES..]).to_array()])
                        }
                    },
                );
            },
        );
    }

    /// The vectors of a stretch from `first` on. `line_at` gives a line of the input, which in turn
    /// gives those vectors of a pixel, unless it is in the padding.
    ///
    /// If the window is `TAPS` wide and moves by `STRIDE`, each pixel is loaded once for all the taps
    /// that meet it. With one for `TAPS`, the window may be any.
    #[inline(always)]
    fn tile<S: Simd, const TAPS: usize, const STRIDE: usize, const VECTORS: usize, L>(
        &self,
        simd: S,
        stretch: &Stretch,
        first: usize,
        line_at: impl Fn(usize) -> L,
    ) where
        L: Fn(i64) -> Option<[Lanes; VECTORS]>,
    {
        let ([deep, down, across], [z, y, x]) = (*self.own.slides, stretch.first);
        let (width, stride) = if TAPS > 1 { (TAPS, 1) } else { (across.taps, across.stride) };
        let (taps, panel) = (deep.taps * down.taps * width, self.channels.start / LANES + first);
        let floats = self.own.weights[panel * taps..].as_flattened();
        let weights = Panel::new(floats, [VECTORS, taps], [taps * LANES, LANES]);
        let zero = F32::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; MOST_PIXELS];
        for layer in stretch.taps[0].clone() {
            let lines = deep.place(z, layer) as usize * down.inputs;
            for row in stretch.taps[1].clone() {
                let line = line_at(lines + down.place(y, row) as usize);
                for column in 0..width / TAPS {
                    let tap = (layer * down.taps + row) * width + column;
                    let (weights, mut factors) =
                        (weights.columns(tap..tap + TAPS), [[zero; VECTORS]; TAPS]);
                    unrolled!(for tap in 0..TAPS {
                        unrolled!(for vector in 0..VECTORS {
                            factors[tap][vector] = F32::from_array(simd, weights.row(vector)[tap]);
                        });
                    });
                    let start = across.place(x, column);
                    add_line::<S, TAPS, STRIDE, VECTORS>(
                        &mut sums,
                        factors,
                        #[inline(always)]
                        |input| line(start + input as i64 * stride),
                    );
                }
            }
        }
        match stretch.count {
            count if count >= pixels_at_once::<S>() => {
                self.sink.store(sums, 0..pixels_at_once::<S>(), [stretch.row, first])
            }
            count => self.sink.store(sums, 0..count, [stretch.row, first]),
        }
    }
}

/// As many as the registers hold the sums of.
const fn pixels_at_once<S: Simd>() -> usize {
    if S::REGISTERS >= 2 * MOST_PIXELS { MOST_PIXELS } else { MOST_PIXELS / 2 }
}

/// Adds to the `sums` of neighbouring outputs what some `factors` make of the inputs under them.
#[inline(always)]
fn add_line<S: Simd, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
    sums: &mut Sums<S, MOST_PIXELS, VECTORS>,
    factors: [[F32<S>; VECTORS]; TAPS],
    load: impl Fn(usize) -> Option<[Lanes; VECTORS]>,
) {
    const { assert!((MOST_PIXELS - 1) * STRIDE + TAPS <= 3 * 8) };
    unrolled!(for eight in 0..3 {
        unrolled!(for rest in 0..8 {
            let input = eight * 8 + rest;
            if input < (pixels_at_once::<S>() - 1) * STRIDE + TAPS
                && let Some(lanes) = load(input)
            {
                add_input::<S, TAPS, STRIDE, VECTORS>(sums, &factors, input, lanes);
            }
        });
    });
}

#[inline(always)]
fn add_input<S: Simd, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
    sums: &mut Sums<S, MOST_PIXELS, VECTORS>,
    factors: &[[F32<S>; VECTORS]; TAPS],
    input: usize,
    lanes: [Lanes; VECTORS],
) {
    unrolled!(for pixel in 0..MOST_PIXELS {
        let tap = input.wrapping_sub(pixel * STRIDE);
        if pixel < pixels_at_once::<S>() && tap < TAPS {
            for (vector, sum) in sums[pixel].iter_mut().enumerate() {
                let factor = factors[tap][vector];
                *sum = F32::from_array(factor.simd(), lanes[vector]).mul_add(factor, *sum);
            }
        }
    });
}
