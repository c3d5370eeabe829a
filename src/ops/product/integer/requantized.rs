//! What a linear layer and a convolution from bytes to bytes share.

use core::ops::RangeInclusive;

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use super::{check_terms, strip_of};
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::product::Results;
use crate::kernels::product::integer::inputs::store;
use crate::kernels::product::integer::{Patches, Requantized, Steps};
use crate::kernels::product::tile::{TILE_ROWS, TILE_VECTORS};
use crate::kernels::{IS_MICROCONTROLLER, with_buffer};
use crate::ops::numbers::{codes_of, within};
use crate::ops::product::driver::{STRIP, even_height};
use crate::ops::product::packed::contents;
use crate::ops::product::{BLOCK_ROWS, Operand, Part, Source, Target, cost, find_corners};
use crate::simd::dots::{Form, Multiplier};
use crate::simd::{CACHE_LINE, LANES};
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, TensorView};

/// The most inputs that are gathered at once.
const PIECE: usize = if IS_MICROCONTROLLER { 256 } else { 4096 };
/// The rows of a strip that is not written in place.
const TRANSIT_ROWS: usize = if IS_MICROCONTROLLER { 16 } else { 8 * TILE_ROWS };

/// A layer whose input and result are both `i8`, or both `u8`:
///
/// ```text
/// out = clamp(round(Σ (input - input_zero_point) * weight * scale + bias) + zero_point, range)
/// ```
///
/// The sum is exact, and the rest is one fused multiply-add in `f32`.
#[derive(Clone, Debug)]
pub struct Int8Layer<'a> {
    /// What [`pack_int8`](crate::pack_int8) made, or for a convolution, `pack_filters_int8`.
    pub weight: TensorView<'a>,
    /// The sums that it made with that: an `i32` for each channel of the result.
    pub weight_sums: TensorView<'a>,
    /// An `f32` for each: the input's scale, times the weight's, over the result's.
    pub scale: TensorView<'a>,
    /// An `f32` for each, over the result's scale.
    pub bias: TensorView<'a>,
    /// The input that stands for zero.
    pub input_zero_point: i64,
    /// The result that does.
    pub zero_point: i64,
    /// The least and the greatest result, which is also how a ReLU is applied.
    pub range: RangeInclusive<i64>,
}

/// The input as the workspace has it.
pub(crate) struct Stored<'a> {
    pub bytes: &'a [u8],
    /// From one group's first patch to the next's.
    pub group_bytes: usize,
    /// The axes that lead from patch to patch, and where each of its lines starts.
    pub rows: &'a [Axis<1>],
    pub lines: &'a [usize],
    pub steps: Steps,
}

/// How one call stores its input.
pub(crate) struct Stage {
    multiplier: Multiplier,
    form: Form,
    /// What a byte is exclusive-ored with.
    flip: u8,
    /// The byte that stands for zero, after that.
    zero: u8,
}

impl Stage {
    pub fn new(layer: &Int8Layer<'_>, dtype: Dtype, is_depthwise: bool) -> Self {
        let multiplier = Multiplier::current();
        let form = if is_depthwise { Form::Unsigned } else { multiplier.form() };
        let flip = if (dtype == Dtype::Char) == (form == Form::Signed) { 0 } else { 0x80 };
        Self { multiplier, form, flip, zero: layer.input_zero_point as u8 ^ flip }
    }

    /// The bytes of an element.
    pub fn size(&self) -> usize {
        self.form.size()
    }

    /// Sets `target` to a `tile` of `input`, row after row.
    pub fn copy(&self, input: &Operand<'_>, tile: &Tile, target: &mut [u8]) {
        let (view, width) = (input.view, tile.columns.len());
        if view.is_empty() {
            return;
        }
        if input.pitch() == Some(width as isize) {
            let bytes = view.bytes(input.corner(tile, width as isize) - view.origin, tile.len());
            return store(bytes, self.flip, self.form, target);
        }
        let conversion = Conversion::new(view.dtype, view.dtype);
        let reader = Reader::matrix(view, input.start, input.rows, input.columns, conversion);
        with_buffer::<PIECE, _>(tile.len(), |buffer| {
            let pieces = tile.split([(PIECE / width).max(1), PIECE]);
            pieces.fold(0, |done, piece| {
                let own = &mut target[done * self.size()..];
                store(reader.lend(&piece, buffer), self.flip, self.form, own);
                done + piece.len()
            });
        });
    }

    /// Pads what a tile may read past the first `len` bytes of `workspace`, and gives those.
    pub fn pad_after<'w>(&self, workspace: &'w mut [u8], len: usize) -> &'w mut [u8] {
        let (data, rest) = workspace.split_at_mut(len);
        self.pad(&mut rest[..CACHE_LINE]);
        data
    }

    /// Sets all of `target` to what stands for zero.
    pub fn pad(&self, target: &mut [u8]) {
        match self.form {
            Form::Wide => target.as_chunks_mut().0.fill([self.zero, 0]),
            _ => target.fill(self.zero),
        }
    }
}

impl<'a> Int8Layer<'a> {
    /// Checks all but the weight, for sums of so many `terms`, and gives the channels of the result.
    pub(crate) fn check(&self, dtype: Dtype, terms: usize) -> Result<usize, Error> {
        let codes = codes_of(dtype, "input")?;
        within(self.input_zero_point, codes, "input_zero_point")?;
        within(self.zero_point, codes, "zero_point")?;
        let least = within(*self.range.start(), codes, "min")?;
        within(*self.range.end(), [least, codes[1]], "max")?;
        let channels = self.weight_sums.len();
        for (view, expected, name) in [
            (&self.weight_sums, Dtype::Int, "weight_sums"),
            (&self.scale, Dtype::Float, "scale"),
            (&self.bias, Dtype::Float, "bias"),
        ] {
            if view.dtype != expected {
                return Err(ErrorKind::Dtype { expected, found: view.dtype }.at(name));
            }
            view.layout.expect_sizes(&[channels]).map_err(|kind| kind.at(name))?;
        }
        check_terms(terms, "weight").map(|()| channels)
    }

    /// The bytes of the weight, which must be so many `panels` for patches of so many `lines`.
    pub(crate) fn panels(
        &self,
        panels: usize,
        lines: usize,
        steps: Steps,
    ) -> Result<&'a [u8], Error> {
        let expected = if let Steps::Depthwise = steps { Dtype::Char } else { Dtype::Int };
        if self.weight.dtype != expected {
            return Err(ErrorKind::Dtype { expected, found: self.weight.dtype }.at("weight"));
        }
        let vectors = steps.panel_bytes(lines) / LANES / expected.element_size();
        contents(&self.weight, &[panels, vectors, LANES], "weight")
    }

    /// Writes all of `target`, which has a matrix for each group.
    pub(crate) fn run(
        &self,
        weights: &[u8],
        stage: &Stage,
        input: &Stored<'_>,
        target: Target<'_>,
    ) {
        let ([_, _, columns], panel) = (target.sizes(), input.steps.panel_bytes(input.lines.len()));
        // A tap of a depthwise window takes as long as a step.
        let depth = if let Steps::Depthwise = input.steps { panel / 8 } else { panel / 32 };
        let cost = cost(target.sizes(), depth);
        target.split(cost, &|part| {
            let (Tile { rows, columns: own }, group) = (part.tile(), part.item());
            let mut corners = [0; BLOCK_ROWS];
            for rows in steps(rows.clone(), even_height(rows.len(), BLOCK_ROWS)) {
                let (corners, start) = (&mut corners[..rows.len()], group * input.group_bytes);
                find_corners(input.rows, start as isize, rows.start, corners);
                for own in steps(own.clone(), STRIP) {
                    let first = group * columns.div_ceil(LANES) + own.start / LANES;
                    let (weights, upcoming) =
                        strip_of(weights, first * panel, own.len().div_ceil(LANES) * panel);
                    let strip = &self.strip(weights, stage, group * columns + own.start, own.len());
                    let skipped = if let Steps::Depthwise = input.steps { own.start } else { 0 };
                    let tile = Tile { rows: rows.clone(), columns: own };
                    write(part, &tile, &mut |first, results| {
                        let left = Patches {
                            bytes: &input.bytes[skipped..],
                            corners: must_cast_slice(&corners[first..][..results.sizes()[0]]),
                            lines: input.lines,
                            steps: input.steps,
                        };
                        strip.multiply(stage.multiplier, &left, results, upcoming);
                    });
                }
            }
        });
    }

    /// So many channels from the `first` on.
    fn strip<'s>(
        &self,
        weights: &'s [u8],
        stage: &Stage,
        first: usize,
        count: usize,
    ) -> Requantized<'s> {
        let from_zero = |bound: i64| (bound - self.zero_point) as f32;
        let mut strip = Requantized {
            weights,
            starts: [[0; LANES]; TILE_VECTORS],
            scales: [[0.0; LANES]; TILE_VECTORS],
            biases: [[0.0; LANES]; TILE_VECTORS],
            bounds: [from_zero(*self.range.start()), from_zero(*self.range.end())],
            zero_point: self.zero_point as i32,
        };
        for (view, target) in [
            (&self.weight_sums, must_cast_slice_mut(&mut strip.starts)),
            (&self.scale, must_cast_slice_mut(&mut strip.scales)),
            (&self.bias, must_cast_slice_mut(&mut strip.biases)),
        ] {
            let columns = &[Axis { size: view.len(), strides: [view.strides()[0]] }];
            let all = Operand { view, start: 0, rows: &[], columns };
            all.read(&Tile::line(0, first..first + count), view.dtype, count, target);
        }
        let zero: i32 =
            if stage.form == Form::Signed { (stage.zero as i8).into() } else { stage.zero.into() };
        strip.starts.as_flattened_mut().iter_mut().for_each(|sum| *sum = sum.wrapping_mul(-zero));
        strip
    }
}

/// Has `compute` set a `tile`, or some of its rows at a time, of which it is told the first.
fn write(part: &mut Part<'_>, tile: &Tile, compute: &mut dyn FnMut(usize, &mut Results<'_, u8>)) {
    if part.pitch().is_some() {
        return compute(0, &mut part.results(tile));
    }
    let (mut transit, dtype) = ([0; TRANSIT_ROWS * STRIP], part.dtype());
    for piece in tile.split([TRANSIT_ROWS, STRIP]) {
        let sizes = [piece.rows.len(), piece.columns.len()];
        compute(piece.rows.start - tile.rows.start, &mut Results::new(&mut transit, sizes, STRIP));
        part.write(&piece, &transit, dtype, STRIP);
    }
}
