//! A convolution in which each channel has a window of its own, with a lane for each channel.
//!
//! A result is one chain of fused multiply-adds over the taps that lie on the input, in their order.

use core::ops::Range;

use super::{MOST_DIMS, Slide};
use crate::kernels::product::tile::Sums;
use crate::kernels::product::{Epilogue, Lanes, Matrix, Results, Sink};
use crate::simd::{F32, LANES, Simd, dispatch, prefetch};
use crate::tensor::Memory;

/// The most neighbours in a line that share each load of weights.
const MOST_PIXELS: usize = 8;
/// The most lines of a window that has a loop of its own.
const MOST_LINES: usize = 9;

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
            let has_few_lines = stretch.taps[0].len() * stretch.taps[1].len() <= MOST_LINES;
            match (across.taps, across.stride, across.dilation, has_few_lines) {
                (3, 1, 1, true) => self.whole_vectors::<S, 3, 1>(simd, image, stretch),
                (5, 1, 1, true) => self.whole_vectors::<S, 5, 1>(simd, image, stretch),
                (7, 1, 1, true) => self.whole_vectors::<S, 7, 1>(simd, image, stretch),
                (3, 2, 1, true) => self.whole_vectors::<S, 3, 2>(simd, image, stretch),
                (5, 2, 1, true) => self.whole_vectors::<S, 5, 2>(simd, image, stretch),
                _ => self.any_window(simd, image, stretch),
            }
        }
        for vector in whole..self.channels.len().div_ceil(LANES) {
            self.any_vector(simd, stretch, vector);
        }
    }

    /// Two vectors share the finding of each pixel, where they can.
    #[inline(always)]
    fn whole_vectors<S: Simd, const TAPS: usize, const STRIDE: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
    ) {
        let (whole, mut paired) = (self.channels.len() / LANES, 0);
        if const { has_pairs::<S>(TAPS) } {
            paired = whole / 2 * 2;
            self.tiles::<S, TAPS, STRIDE, 2>(simd, image, stretch, 0..paired);
        }
        if paired < whole {
            self.tiles::<S, TAPS, STRIDE, 1>(simd, image, stretch, paired..whole);
        }
    }

    /// The window is `TAPS` wide and moves by `STRIDE`, and each pixel is loaded once for all the taps
    /// that meet it. Inlined among others, a tile would not keep its sums in registers.
    #[inline(never)]
    fn tiles<S: Simd, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
        &self,
        simd: S,
        image: &Matrix<'_>,
        stretch: &Stretch,
        vectors: Range<usize>,
    ) {
        let ([deep, down, across], [z, y, x]) = (self.own.slides, stretch.first);
        let (taps, step, start) =
            (deep.taps * down.taps * TAPS, image.strides()[0], across.place(x, 0));
        let weights = &self.own.weights[self.channels.start / LANES * taps..][..vectors.end * taps];
        let image = image.adjacent_columns(0, vectors.end * LANES);
        assert!(vectors.len().is_multiple_of(VECTORS));

        // What all channels share is found once: each line's first input, which may be in the
        // padding, and its first tap.
        let (mut lines, mut count) = ([(image.address(0, 0), 0); MOST_LINES], 0);
        for layer in stretch.taps[0].clone() {
            for row in stretch.taps[1].clone() {
                let line =
                    deep.place(z, layer) as usize * down.inputs + down.place(y, row) as usize;
                let first =
                    image.rows(line * across.inputs, across.inputs).address(start as usize, 0);
                (lines[count], count) = ((first, (layer * down.taps + row) * TAPS), count + 1);
            }
        }
        let (lines, under) = (&lines[..count], inputs_at_once::<S>(TAPS, STRIDE) as i64);
        let inside = (-start).clamp(0, under) as usize
            ..(across.inputs as i64 - start).clamp(0, under) as usize;
        let is_far = self.own.memory.is_far();
        simd.vectorize(
            #[inline(always)]
            move || {
                for first in vectors.step_by(VECTORS) {
                    if is_far {
                        self.prefetch_next::<S, STRIDE, VECTORS>(lines, step, stretch, first);
                    }
                    let own = weights[first * taps..].as_ptr();
                    macro_rules! sum {
                        (|$input:ident| $is_inside:expr) => {{
                            let zero = F32::splat(simd, 0.0);
                            let (mut sums, mut factors) = ([[zero; VECTORS]; MOST_PIXELS], [[zero; VECTORS]; TAPS]);
                            for &(line, tap) in lines {
                                unrolled!(for column in 0..TAPS {
                                    unrolled!(for vector in 0..VECTORS {
                                        // SAFETY: `weights` has all taps of each of the vectors.
                                        let lanes = unsafe { *own.add(vector * taps + tap + column) };
                                        factors[column][vector] = F32::from_array(simd, lanes);
                                    });
                                });
                                add_line::<S, TAPS, STRIDE, VECTORS>(&mut sums, factors, #[inline(always)] |$input| {
                                    let pixel = line.wrapping_add(first * LANES).wrapping_offset(step.wrapping_mul($input as isize));
                                    // SAFETY: it is a pixel of a line of `image`, which has these vectors of each.
                                    if $is_inside { Some(unsafe { *pixel.cast() }) } else { None }
                                });
                            }
                            sums
                        }};
                    }
                    // The odd vector after the pairs is not worth a loop without checks.
                    let is_odd = VECTORS == 1 && has_pairs::<S>(TAPS);
                    let sums = match inside.len() as i64 == under && !is_odd {
                        true => sum!(|input| true),
                        false => sum!(|input| inside.contains(&input)),
                    };
                    self.store(sums, stretch, first);
                }
            },
        );
    }

    /// Asks for what a later stretch is the first to touch: its results, and the last lines under it.
    #[inline(always)]
    fn prefetch_next<S: Simd, const STRIDE: usize, const VECTORS: usize>(
        &self,
        lines: &[(*const f32, usize)],
        step: isize,
        stretch: &Stretch,
        first: usize,
    ) {
        let corner = [stretch.row + MOST_PIXELS, first];
        match pixels_at_once::<S>() {
            MOST_PIXELS => self.sink.prefetch::<MOST_PIXELS, VECTORS>(corner),
            _ => self.sink.prefetch::<{ MOST_PIXELS / 2 }, VECTORS>(corner),
        }
        for &(line, _) in lines.iter().rev().take(STRIDE) {
            let skipped = step.wrapping_mul((MOST_PIXELS * STRIDE + 2) as isize);
            let mut address = line.wrapping_offset(skipped).wrapping_add((first + 1) * LANES - 1);
            for _ in 0..pixels_at_once::<S>() * STRIDE {
                (0..VECTORS).for_each(|vector| prefetch(address, vector * size_of::<Lanes>()));
                address = address.wrapping_offset(step);
            }
        }
    }

    /// The whole vectors of a window that has no loop of its own.
    #[inline(never)]
    fn any_window<S: Simd>(&self, simd: S, image: &Matrix<'_>, stretch: &Stretch) {
        let across = &self.own.slides[2];
        simd.vectorize(
            #[inline(always)]
            move || {
                for vector in 0..self.channels.len() / LANES {
                    let image = image.adjacent_columns(vector * LANES, LANES);
                    self.tap_by_tap(
                        simd,
                        stretch,
                        vector,
                        #[inline(always)]
                        |line| {
                            let line = image.rows(line * across.inputs, across.inputs);
                            #[inline(always)]
                            move |x| {
                                line.row(across.inside(x)?).as_flattened().first_chunk().copied()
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
                self.tap_by_tap(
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
                                return Some(self.own.gather(place, channels.clone()));
                            };
                            let pixel = image.row(line * across.inputs + x).as_flattened();
                            Some(F32::load_first(simd, &pixel[vector * LANES..]).to_array())
                        }
                    },
                );
            },
        );
    }

    /// One vector of a stretch, for any window. `line_at` gives a line of the input, which in turn gives
    /// that vector of a pixel, unless it is in the padding.
    #[inline(always)]
    fn tap_by_tap<S: Simd, L>(
        &self,
        simd: S,
        stretch: &Stretch,
        vector: usize,
        line_at: impl Fn(usize) -> L,
    ) where
        L: Fn(i64) -> Option<Lanes>,
    {
        let ([deep, down, across], [z, y, x]) = (*self.own.slides, stretch.first);
        let taps = deep.taps * down.taps * across.taps;
        let weights = &self.own.weights[(self.channels.start / LANES + vector) * taps..][..taps];
        let mut sums = [[F32::splat(simd, 0.0)]; MOST_PIXELS];
        for layer in stretch.taps[0].clone() {
            let lines = deep.place(z, layer) as usize * down.inputs;
            for row in stretch.taps[1].clone() {
                let line = line_at(lines + down.place(y, row) as usize);
                let weights = &weights[(layer * down.taps + row) * across.taps..][..across.taps];
                for (column, &lanes) in weights.iter().enumerate() {
                    let (start, factors) =
                        (across.place(x, column), [[F32::from_array(simd, lanes)]]);
                    add_line::<S, 1, 1, 1>(
                        &mut sums,
                        factors,
                        #[inline(always)]
                        |input| Some([line(start + input as i64 * across.stride)?]),
                    );
                }
            }
        }
        self.store(sums, stretch, vector);
    }

    #[inline(always)]
    fn store<S: Simd, const VECTORS: usize>(
        &self,
        sums: Sums<S, MOST_PIXELS, VECTORS>,
        stretch: &Stretch,
        first: usize,
    ) {
        match stretch.count {
            // A second store for a whole stretch of so many sums would be a quarter of the code.
            count if pixels_at_once::<S>() < MOST_PIXELS && count >= pixels_at_once::<S>() => {
                self.sink.store(sums, 0..pixels_at_once::<S>(), [stretch.row, first])
            }
            count => self.sink.store(sums, 0..count, [stretch.row, first]),
        }
    }
}

/// Whether the registers hold the sums and the weights of two vectors.
const fn has_pairs<S: Simd>(taps: usize) -> bool {
    2 * (MOST_PIXELS + taps + 2) <= S::REGISTERS
}

/// As many as the registers hold the sums of.
const fn pixels_at_once<S: Simd>() -> usize {
    if S::REGISTERS >= 2 * MOST_PIXELS { MOST_PIXELS } else { MOST_PIXELS / 2 }
}

/// The inputs of a line that lie under those.
const fn inputs_at_once<S: Simd>(taps: usize, stride: usize) -> usize {
    (pixels_at_once::<S>() - 1) * stride + taps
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
            if input < inputs_at_once::<S>(TAPS, STRIDE)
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
