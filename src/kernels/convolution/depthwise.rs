//! A convolution in which each channel has a window of its own, with a lane for each channel.
//!
//! A result is one chain of fused multiply-adds over the taps that lie on the input, in their order.

use core::ops::Range;

use super::{MOST_DIMS, Slide};
use crate::kernels::product::tile::Sums;
use crate::kernels::product::{Epilogue, Lanes, Matrix, Results, Sink, unrolled};
use crate::simd::{CACHE_LINE, F32, LANES, Simd, dispatch, prefetch};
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
        let [_, down, across] = self.own.slides;
        let (line, mut x) = (pixels.start / across.outputs, pixels.start % across.outputs);
        let (mut z, mut y, mut row) = (line / down.outputs, line % down.outputs, 0);
        while row < pixels.len() {
            let count = pixels_at_once::<S>().min(across.outputs - x).min(pixels.len() - row);
            self.band(simd, &Stretch { first: [z, y, x], count, row });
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

    /// Inlined among others, a tile would not keep its sums in registers.
    #[inline(never)]
    fn whole_vectors<S: Simd, const TAPS: usize, const STRIDE: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
    ) {
        let [deep, down, across] = *self.own.slides;
        let [z, y, x] = stretch.first;
        let line = deep
            .place(z, deep.taps - 1)
            .wrapping_mul(down.inputs as i64)
            .wrapping_add(down.place(y, down.taps - 1));
        let next = line
            .wrapping_mul(across.inputs as i64)
            .wrapping_add(across.place(x + MOST_PIXELS, TAPS - 1)) as usize;
        simd.vectorize(
            #[inline(always)]
            move || {
                for vector in 0..self.channels.len() / LANES {
                    let image = image.adjacent_columns(vector * LANES, LANES);
                    // The next stretch is the first to read the last lines under it, and to write its results.
                    self.sink.prefetch::<MOST_PIXELS, 1>([stretch.row + MOST_PIXELS, vector]);
                    for line in 0..STRIDE {
                        let ahead = image.address(next.wrapping_sub(line * across.inputs), 0);
                        for pixel in 0..MOST_PIXELS * STRIDE {
                            prefetch(
                                ahead.wrapping_offset(
                                    image.strides()[0].wrapping_mul(pixel as isize),
                                ),
                                CACHE_LINE - 1,
                            );
                        }
                    }
                    self.tile::<S, TAPS, STRIDE, _>(
                        simd,
                        stretch,
                        vector,
                        #[inline(always)]
                        |[z, y]| {
                            let line =
                                image.rows((z * down.inputs + y) * across.inputs, across.inputs);
                            #[inline(always)]
                            move |x| {
                                let is_inside = (x as u64) < line.sizes()[0] as u64;
                                is_inside.then(
                                    #[inline(always)]
                                    || line.row(x as usize).as_flattened().as_chunks().0[0],
                                )
                            }
                        },
                    );
                }
            },
        );
    }

    /// One vector, which may be short or have to be gathered.
    #[inline(never)]
    fn any_vector<S: Simd>(&self, simd: S, stretch: &Stretch, vector: usize) {
        let ([_, down, across], first) = (self.own.slides, self.channels.start + vector * LANES);
        let channels = &(first..self.channels.end.min(first + LANES));
        simd.vectorize(
            #[inline(always)]
            move || {
                self.tile::<S, 1, 1, _>(
                    simd,
                    stretch,
                    vector,
                    #[inline(always)]
                    |[z, y]| {
                        #[inline(always)]
                        move |x| {
                            let x = across.inside(x)?;
                            let Some(image) = &self.image else {
                                return Some(self.own.gather([z, y, x], channels.clone()));
                            };
                            let pixel =
                                image.row((z * down.inputs + y) * across.inputs + x).as_flattened();
                            Some(F32::load_first(simd, &pixel[vector * LANES..]).to_array())
                        }
                    },
                );
            },
        );
    }

    /// One `vector` of a stretch. `line_at` gives a line of the input, which in turn gives that vector
    /// of a pixel, unless it is in the padding.
    ///
    /// If the window is `TAPS` wide and moves by `STRIDE`, each pixel is loaded once for all the taps
    /// that meet it. With one for `TAPS`, the window may be any.
    #[inline(always)]
    fn tile<S: Simd, const TAPS: usize, const STRIDE: usize, L: Fn(i64) -> Option<Lanes>>(
        &self,
        simd: S,
        stretch: &Stretch,
        vector: usize,
        line_at: impl Fn([usize; 2]) -> L,
    ) {
        let [deep, down, across] = self.own.slides;
        let (width, stride) = if TAPS > 1 { (TAPS, 1) } else { (across.taps, across.stride) };
        let taps = deep.taps * down.taps * width;
        let weights = &self.own.weights[(self.channels.start / LANES + vector) * taps..][..taps];
        let zero = F32::splat(simd, 0.0);
        let mut sums = [[zero]; MOST_PIXELS];
        for layer in 0..deep.taps {
            let Some(z) = deep.inside(deep.place(stretch.first[0], layer)) else { continue };
            for row in 0..down.taps {
                let Some(y) = down.inside(down.place(stretch.first[1], row)) else { continue };
                let line = line_at([z, y]);
                let weights = &weights[(layer * down.taps + row) * width..][..width];
                for (column, weights) in weights.as_chunks::<TAPS>().0.iter().enumerate() {
                    let first = across.place(stretch.first[2], column);
                    let mut factors = [zero; TAPS];
                    unrolled!(for tap in 0..TAPS {
                        factors[tap] = F32::from_array(simd, weights[tap]);
                    });
                    add_line::<S, TAPS, STRIDE>(
                        &mut sums,
                        factors,
                        #[inline(always)]
                        |input| line(first + input as i64 * stride),
                    );
                }
            }
        }
        self.sink.store(sums, 0..stretch.count.min(pixels_at_once::<S>()), [stretch.row, vector]);
    }
}

/// As many as the registers hold the sums of.
const fn pixels_at_once<S: Simd>() -> usize {
    if S::REGISTERS >= 2 * MOST_PIXELS { MOST_PIXELS } else { MOST_PIXELS / 2 }
}

/// Adds to the `sums` of neighbouring outputs what some `factors` make of the inputs under them.
#[inline(always)]
fn add_line<S: Simd, const TAPS: usize, const STRIDE: usize>(
    sums: &mut Sums<S, MOST_PIXELS, 1>,
    factors: [F32<S>; TAPS],
    load: impl Fn(usize) -> Option<Lanes>,
) {
    let inputs = (pixels_at_once::<S>() - 1) * STRIDE + TAPS;
    const { assert!((MOST_PIXELS - 1) * STRIDE + TAPS <= 3 * 8) };
    unrolled!(for eight in 0..3 {
        unrolled!(for rest in 0..8 {
            let input = eight * 8 + rest;
            if input < inputs
                && let Some(lanes) = load(input)
            {
                add_input::<S, TAPS, STRIDE>(sums, &factors, input, lanes);
            }
        });
    });
}

#[inline(always)]
fn add_input<S: Simd, const TAPS: usize, const STRIDE: usize>(
    sums: &mut Sums<S, MOST_PIXELS, 1>,
    factors: &[F32<S>; TAPS],
    input: usize,
    lanes: Lanes,
) {
    let lanes = F32::from_array(factors[0].simd(), lanes);
    unrolled!(for pixel in 0..MOST_PIXELS {
        let tap = input.wrapping_sub(pixel * STRIDE);
        if pixel < pixels_at_once::<S>() && tap < TAPS {
            sums[pixel][0] = lanes.mul_add(factors[tap], sums[pixel][0]);
        }
    });
}
