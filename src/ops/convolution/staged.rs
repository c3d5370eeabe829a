//! A depthwise convolution whose weights are not packed. Sixteen channels of a box of pixels at a time
//! pass through the stack, where they are channels-last whatever the input is.

use core::ops::Range;

use bytemuck::{cast_slice_mut, must_cast_slice, must_cast_slice_mut};

use super::depthwise::TAP_COST;
use crate::driver::Tile;
use crate::kernels::convolution::depthwise::Depthwise;
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::kernels::product::{Epilogue, Lanes, PerColumn, Results};
use crate::kernels::with_zeros;
use crate::ops::product::{Operand, Part, Source, Target, axes_of, cost};
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The vectors on the stack: for the taps, and for the pixels of a box in the input and the result.
const ROOM: usize = 544;
const MOST_TAPS: usize = 128;
/// The most outputs along a line of a box, and the fewest that repay staging it.
const WIDEST: usize = 16;
const NARROWEST: usize = 8;
/// With fewer channels than this, too many lanes would be idle.
const FEWEST_CHANNELS: usize = 4;

/// The arguments of a call, checked. They are summed in `f32`, and none is empty.
pub(super) struct Staged<'a> {
    input: &'a TensorView<'a>,
    weight: &'a TensorView<'a>,
    bias: Option<&'a TensorView<'a>>,
    slides: [Slide; 2],
    /// The lines of a box of the result, and the pixels of each.
    sizes: [usize; 2],
    /// The most pixels under a box.
    inputs: usize,
}

impl<'a> Staged<'a> {
    /// None if the window is too large for the stack, or has three dimensions.
    pub fn new(
        [input, weight]: [&'a TensorView<'a>; 2],
        bias: Option<&'a TensorView<'a>>,
        [_, down, across]: [Slide; MOST_DIMS],
    ) -> Option<Self> {
        if input.rank() > 4
            || input.sizes()[1] < FEWEST_CHANNELS
            || down.taps * across.taps > MOST_TAPS
        {
            return None;
        }
        // A box has more inputs than outputs.
        let spare = ROOM - down.taps * across.taps;
        let (inputs, outputs) = (spare * 5 / 8, spare * 3 / 8);
        // The inputs under some outputs, and the outputs that some inputs have room for.
        let span = |slide: &Slide, outputs: usize| {
            slide.place(outputs - 1, slide.taps - 1) + slide.padding + 1
        };
        let fitting = |slide: &Slide, room: i64| {
            Some(usize::try_from(room - span(slide, 1)).ok()? / slide.stride as usize + 1)
        };
        let tallest = fitting(&down, inputs as i64 / span(&across, NARROWEST.min(across.outputs)))?;
        let most = fitting(&across, inputs as i64 / span(&down, tallest.min(4).min(down.outputs)))?;
        let most = if down.outputs > 1 { most.min(WIDEST) } else { most.min(outputs) };
        let width = across.outputs.div_ceil(across.outputs.div_ceil(most));
        let height = fitting(&down, inputs as i64 / span(&across, width))?.min(outputs / width);
        Some(Self { input, weight, bias, slides: [down, across], sizes: [height, width], inputs })
    }

    pub fn run(&self, out: &mut TensorViewMut<'_>) {
        let [items, channels, pixels] =
            [0..1, 1..2, 2..out.rank()].map(|dims| axes_of(&out.layout, dims));
        let target = Target::new(out, 0, [&items, &pixels, &channels]);
        let taps = self.slides[0].taps * self.slides[1].taps;
        let cost = cost(target.sizes(), TAP_COST * taps);
        let inputs = self.inputs.min(self.slides[0].inputs * self.slides[1].inputs);
        let outputs = self.sizes[0].min(self.slides[0].outputs) * self.sizes[1];
        target.split(cost, &|part| {
            const BYTES: usize = ROOM * size_of::<Lanes>();
            with_zeros::<BYTES, _>((taps + inputs + outputs) * size_of::<Lanes>(), |buffer| {
                let (weights, rest) = cast_slice_mut(buffer).split_at_mut(taps);
                let (pixels, sums) = rest.split_at_mut(inputs);
                for channels in steps(part.tile().columns, LANES) {
                    self.run_channels(channels, part, [weights, pixels, sums]);
                }
            });
        });
    }

    fn run_channels(
        &self,
        channels: Range<usize>,
        part: &mut Part<'_>,
        [weights, pixels, sums]: [&mut [Lanes]; 3],
    ) {
        let layout = &self.weight.layout;
        let (rows, columns) = (&axes_of(layout, 2..layout.rank()), &axes_of(layout, 0..1));
        let taps = Tile { rows: 0..weights.len(), columns: channels.clone() };
        Operand { view: self.weight, start: 0, rows, columns }.read(
            &taps,
            Dtype::Float,
            LANES,
            must_cast_slice_mut(weights),
        );
        let mut biases = [[-0.0; LANES]];
        if let Some(view) = self.bias {
            let bias = Operand { view, start: 0, rows: &[], columns: &axes_of(&view.layout, 0..1) };
            bias.read_floats(0, channels.start, &mut biases[0][..channels.len()]);
        }
        let epilogue = &Epilogue { bias: PerColumn::Each(&biases), ..Epilogue::SET };

        let (own, width) = (part.tile().rows, self.slides[1].outputs);
        let lines = Tile { rows: own.start / width..own.end.div_ceil(width), columns: 0..width };
        for outputs in lines.split(self.sizes) {
            let slides = &self.stage(part.item(), &channels, &outputs, pixels);
            let (memory, pixel_step) = (Memory::new(must_cast_slice(pixels)), Some(LANES as isize));
            let results = &mut Results::new(sums.as_flattened_mut(), [outputs.len(), LANES], LANES);
            Depthwise { memory, corner: 0, channel_step: 1, pixel_step, slides, weights }.run(
                0..outputs.len(),
                0..LANES,
                epilogue,
                results,
            );

            // Whole lines are written together. The first and the last may be partly another thread's.
            let run =
                if outputs.columns.len() == width { outputs.len() } else { outputs.columns.len() };
            for (line, sums) in outputs.rows.clone().zip(sums[..outputs.len()].chunks(run)) {
                let first = line * width + outputs.columns.start;
                let rows = first.max(own.start)..own.end.min(first + run);
                if !rows.is_empty() {
                    let sums = must_cast_slice(&sums[rows.start - first..]);
                    part.write(
                        &Tile { rows, columns: channels.clone() },
                        sums,
                        Dtype::Float,
                        LANES,
                    );
                }
            }
        }
    }

    /// Copies the inputs under a box of `outputs` to `pixels`, and says how the window moves there.
    fn stage(
        &self,
        item: usize,
        channels: &Range<usize>,
        outputs: &Tile,
        pixels: &mut [Lanes],
    ) -> [Slide; MOST_DIMS] {
        let (view, mut slides) = (self.input, self.slides);
        let mut start = item as isize * view.strides()[0];
        for (slide, outputs) in slides.iter_mut().zip([&outputs.rows, &outputs.columns]) {
            let (first, last) =
                (slide.place(outputs.start, 0), slide.place(outputs.end - 1, slide.taps - 1));
            let [low, high] = [first, last + 1].map(|place| place.clamp(0, slide.inputs as i64));
            start += low as isize * slide.step;
            *slide = Slide {
                inputs: (high - low) as usize,
                outputs: outputs.len(),
                padding: low - first,
                ..*slide
            };
        }
        let rows = &slides.map(|slide| Axis { size: slide.inputs, strides: [slide.step] });
        let tile = Tile { rows: 0..rows[0].size * rows[1].size, columns: channels.clone() };
        if tile.len() > 0 {
            Operand { view, start, rows, columns: &axes_of(&view.layout, 1..2) }.read(
                &tile,
                Dtype::Float,
                LANES,
                must_cast_slice_mut(pixels),
            );
        }
        [Slide::NONE, slides[0], slides[1]]
    }
}
