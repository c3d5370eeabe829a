//! Quantizing the input of a layer anew in each call.

use core::iter::zip;
use core::ops::{Range, RangeInclusive};

use bytemuck::{cast_slice, must_cast_slice_mut};

use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::product::integer::inputs::{BLOCK, measure, quantize, span};
use crate::kernels::product::integer::{Header, QuantizedRows};
use crate::kernels::quantize::choice::{Affine, MappingType};
use crate::ops::product::Operand;
use crate::simd::LANES;
use crate::simd::dots::STEP;
use crate::tensor::axes::steps;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType};

/// The blocks that are quantized at once, whose scales make a vector.
const PIECE: usize = LANES;
type Piece = [[f32; BLOCK]; PIECE];
/// An input takes as long as copying so many bytes.
const COST: usize = 8;

/// The inputs that share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blocks {
    /// All, as in PT2E.
    Tensor,
    /// A row, as in torchao.
    Row,
    /// Each 32 of a row, and the rest of it. These have no zero point.
    Of32,
}

/// How [`linear_dynamic`](crate::linear_dynamic) rounds its input to `i8`, by torchao's formulas.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantizer {
    /// What shares a scale.
    pub blocks: Blocks,
    /// If so, there is no zero point, and the middle of `range` must be zero.
    pub is_symmetric: bool,
    /// The least and the greatest code.
    pub range: RangeInclusive<i8>,
    /// The least scale.
    pub eps: f64,
    /// Whether the scale's reciprocal, and its product with an input, are rounded to the input's
    /// dtype. torchao does so where it keeps its scales in 16 bits.
    pub is_narrow: bool,
}

impl Quantizer {
    pub(super) fn check(&self) -> Result<(), Error> {
        let [min, max] = [*self.range.start(), *self.range.end()].map(i64::from);
        if min >= max {
            Err(ErrorKind::Limit { expected: "an end above", limit: min, found: max }.at("range"))
        } else if self.is_symmetric && (min + max + 1) / 2 != 0 {
            let found = (min + max + 1) / 2;
            Err(ErrorKind::Number { expected: "a middle of 0", found }.at("range"))
        } else if self.blocks == Blocks::Of32 && !self.is_symmetric {
            Err(Error::invalid("scheme", "symmetric blocks of 32, found asymmetric ones"))
        } else if self.eps.is_nan() || self.eps < 0.0 {
            Err(Error::invalid("eps", "a number that is not negative"))
        } else {
            Ok(())
        }
    }

    /// Fills the start of `workspace` with all of `input`, whose sizes are these.
    pub(super) fn run(
        &self,
        input: &Operand<'_>,
        [rows, depth]: [usize; 2],
        layout: &QuantizedRows,
        workspace: &mut [u8],
    ) {
        let view = input.view;
        if view.is_empty() {
            return;
        }
        let range = [*self.range.start(), *self.range.end()].map(f64::from);
        let mapping =
            if self.is_symmetric { MappingType::Symmetric } else { MappingType::Asymmetric };
        let job = || {
            let conversion = Conversion::new(view.dtype, Dtype::Float);
            let precision = FloatDType::try_from(view.dtype).expect("the caller checked");
            Job {
                reader: Reader::matrix(view, input.start, input.rows, input.columns, conversion),
                depth,
                affine: Affine { mapping, range, eps: Some(self.eps) },
                precision,
                product: if self.is_narrow { precision } else { FloatDType::F32 },
                buffer: [[0.0; BLOCK]; PIECE],
            }
        };
        let of_all = (self.blocks == Blocks::Tensor).then(|| job().choose_for(0..rows));
        let units = Units { data: workspace, unit: layout.pitch };
        threads::split(rows, view.len().saturating_mul(COST), [units], |rows, [data]| {
            let job = &mut job();
            for (row, target) in rows.zip(data.chunks_mut(layout.pitch)) {
                let is_own = self.blocks == Blocks::Row;
                let choice = if is_own { Some(job.choose_for(row..row + 1)) } else { of_all };
                job.store(row, choice, layout, target);
            }
        });
    }
}

/// A scale and a zero point.
type Choice = [f32; 2];

/// What one thread quantizes with.
struct Job<'a> {
    reader: Reader<'a>,
    depth: usize,
    affine: Affine,
    precision: FloatDType,
    /// That of an input times the reciprocal of its scale.
    product: FloatDType,
    buffer: Piece,
}

/// Some `columns` of a row, and zeros up to the end of a block.
fn read<'b>(
    reader: &'b Reader<'_>,
    row: usize,
    columns: Range<usize>,
    buffer: &'b mut Piece,
) -> &'b [[f32; BLOCK]] {
    let (len, tile) = (columns.len(), &Tile::line(row, columns));
    if len.is_multiple_of(BLOCK) {
        return cast_slice(reader.lend(tile, must_cast_slice_mut(buffer)));
    }
    buffer[len / BLOCK] = [0.0; BLOCK];
    reader.read(tile, must_cast_slice_mut(buffer));
    &buffer[..len.div_ceil(BLOCK)]
}

/// What PyTorch's results are with the `scale` and the `zero_point` that it chose.
fn settled(scale: f64, zero_point: f64) -> Choice {
    // An infinite input makes them NaN. Only a scale that is NaN or zero has no zero point.
    let scale = if scale.is_finite() { scale as f32 } else { f32::NAN };
    [scale, if zero_point.is_nan() { 0.0 } else { zero_point as f32 }]
}

impl Job<'_> {
    /// For all of some `rows`.
    fn choose_for(&mut self, rows: Range<usize>) -> Choice {
        let (mut low, mut high) = (0.0_f64, 0.0_f64);
        for tile in (Tile { rows, columns: 0..self.depth }).split([1, PIECE * BLOCK]) {
            let blocks = read(&self.reader, tile.rows.start, tile.columns, &mut self.buffer);
            let [least, most] = span(blocks);
            if least.is_nan() {
                return [f32::NAN, 0.0];
            }
            (low, high) = (low.min(least), high.max(most));
        }
        let (mut scale, mut zero_point) = ([low], [high]);
        self.affine.choose(self.precision, &mut scale, &mut zero_point);
        settled(scale[0], zero_point[0])
    }

    /// Sets `target` to a `row`. With no `choice`, each block has its own.
    fn store(
        &mut self,
        row: usize,
        choice: Option<Choice>,
        layout: &QuantizedRows,
        target: &mut [u8],
    ) {
        let (headers, mut target) = target.split_at_mut(layout.runs() * Header::BYTES);
        let mut headers = headers.as_chunks_mut().0.iter_mut();
        let (mut sum, mut left, mut run) = (0, layout.steps, layout.run_steps);
        let (mut codes, mut sums) = ([[0; BLOCK]; PIECE], [0; PIECE * BLOCK / STEP]);
        let [scale, zero_point] = choice.unwrap_or([1.0, 0.0]);
        let (mut scales, range) = ([scale; PIECE], self.affine.range.map(|end| end as f32));
        for columns in steps(0..self.depth, PIECE * BLOCK) {
            let (len, blocks) = (columns.len(), read(&self.reader, row, columns, &mut self.buffer));
            if choice.is_none() {
                let [lows, highs] = &mut [[0.0; PIECE]; 2];
                measure(blocks, highs);
                let (lows, highs) = (&mut lows[..blocks.len()], &mut highs[..blocks.len()]);
                self.affine.choose(self.precision, lows, highs);
                zip(&mut scales, lows)
                    .for_each(|(scale, chosen)| [*scale, _] = settled(*chosen, 0.0));
            }
            quantize(blocks, (&scales, zero_point), range, self.product, &mut codes);
            let codes = &mut codes.as_flattened_mut()[..len.next_multiple_of(STEP)];
            codes[len..].fill(0);

            let (steps, own) = (codes.as_chunks().0, len.div_ceil(STEP) * layout.step_bytes());
            layout.store(steps, &mut target[..own], &mut sums);
            target = &mut target[own..];
            let mut step = 0;
            while step < steps.len() {
                let count = run.min(steps.len() - step);
                sum += match sums[step..][..count] {
                    [a, b, c, d] => a + b + c + d,
                    ref many => many.iter().sum(),
                };
                (left, run) = (left - count, run - count);
                if run == 0 || left == 0 {
                    let scale = scales[step * STEP / BLOCK];
                    *headers.next().expect("each run has one") =
                        Header::new(layout, scale, sum, zero_point).0;
                    (sum, run) = (0, layout.run_steps);
                }
                step += count;
            }
        }
    }
}
