//! A fully connected layer whose weights stay in float8.

use core::ops::Range;

use super::access::{Line, PerColumn};
use super::engine::{self, BLOCK_ROWS, BUFFER_BYTES, Layer, Rows, check_input};
use crate::kernels::convert::Conversion;
use crate::kernels::linear::dots::COLUMNS;
use crate::kernels::linear::row_major::{DEPTH, Panel, ROWS, Weights};
use crate::kernels::linear::{STRIP, Sums};
use crate::simd::LANES;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView};

const PANEL_BYTES: usize = Panel::bytes(DEPTH);
/// Room to gather the activations of a tile, or its weights, which are smaller.
const SPARE_BYTES: usize = ROWS * DEPTH * size_of::<f32>();
const _: () = assert!(PANEL_BYTES + SPARE_BYTES <= BUFFER_BYTES);

/// Computes `(input · weightᵀ) * scale + bias` in `f32`, and rounds it once to the input's dtype.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `input` | `[..., K]` | `f32`, `f16` or `bf16` |
/// | `weight` | `[N, K]` | any float8 |
/// | `scale` | `[]`, `[1]`, `[1, 1]`, `[N]` or `[N, 1]` | `f32`, `f16`, `bf16` or `f64` |
/// | `bias` | `[N]` | `f32`, `f16`, `bf16` or `f64` |
/// | `out` | `[..., N]` | that of `input` |
///
/// A row of the result has the same bits in any batch, on any CPU and on any number of threads.
///
/// ```
/// use etbridge::{F8E4M3Fn, TensorView, linear_float8};
///
/// let codes = [1.0, 2.0, 3.0, -0.5, 0.0, 448.0].map(F8E4M3Fn::from_f32);
/// let weight = TensorView::from_slice(&codes, &[2, 3])?;
/// let scale = TensorView::from_slice(&[0.5_f32, 2.0], &[2])?;
/// let bias = TensorView::from_slice(&[100.0_f32, 0.0], &[2])?;
/// let input = TensorView::from_slice(&[2.0_f32, 1.0, 0.25], &[1, 3])?;
///
/// let mut out = [0.0_f32; 2];
/// linear_float8(&input, &weight, &scale, Some(&bias), &mut out)?;
/// assert_eq!(out, [102.375, 222.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_float8<'o>(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    scale: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(input, weight, scale, bias, out.into())
}

fn check_and_run(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    scale: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    let depth = check_input(input)?;
    if weight.dtype().float8_format().is_none() {
        return Err(Error::dtype("a float8 dtype", weight.dtype()).at("weight"));
    }
    let columns = weight.sizes().first().copied().unwrap_or_default();
    weight.layout.expect_sizes(&[columns, depth]).map_err(|kind| kind.at("weight"))?;

    match *scale.sizes() {
        [] | [1] | [1, 1] => Ok(()),
        [_] => scale.layout.expect_sizes(&[columns]),
        [_, _] => scale.layout.expect_sizes(&[columns, 1]),
        _ => Err(ErrorKind::Number { expected: "rank 2 at most", found: scale.rank() as i64 }),
    }
    .map_err(|kind| kind.at("scale"))?;
    let scale = Some(PerColumn::new(scale, "scale")?);
    Layer { input, weights: &RowMajor(weight), columns, scale }.run(bias, out)
}

/// A float8 matrix with a row for each column of the output.
struct RowMajor<'a>(&'a TensorView<'a>);

impl engine::Weights for RowMajor<'_> {
    fn room(&self, _: &Rows<'_>) -> usize {
        PANEL_BYTES + SPARE_BYTES
    }

    fn add_products(
        &self,
        rows: &Rows<'_>,
        columns: Range<usize>,
        buffer: &mut [u8],
        sums: &mut [Sums],
    ) {
        for start in (0..rows.depth()).step_by(DEPTH) {
            let block = Block::new(rows.input, self.0, columns.clone(), start);
            match *rows.offsets {
                [offset] => block.add_row(offset, buffer, &mut sums[0]),
                _ => block.add_rows(rows.offsets, buffer, sums),
            }
        }
    }
}

/// Up to [`DEPTH`] terms of the dot products of some columns.
struct Block<'a> {
    inputs: Line<'a>,
    weights: Line<'a>,
    columns: Range<usize>,
    /// From these weights to those of the next block.
    ahead: usize,
}

impl<'a> Block<'a> {
    #[inline]
    fn new(
        input: &'a TensorView<'a>,
        weight: &'a TensorView<'a>,
        columns: Range<usize>,
        start: usize,
    ) -> Self {
        let rest = weight.sizes()[1] - start;
        let len = rest.min(DEPTH);
        let line = |view: &'a TensorView<'a>| {
            let stride = view.strides()[view.rank() - 1];
            Line {
                view,
                start: start as isize * stride,
                stride,
                len,
                padded: len.next_multiple_of(LANES),
            }
        };
        let next_columns = (weight.strides()[0] as usize).wrapping_mul(STRIP);
        let ahead = if rest > DEPTH { DEPTH } else { next_columns.wrapping_sub(start) };
        Self { inputs: line(input), weights: line(weight), columns, ahead }
    }

    fn tiles(&self) -> Range<usize> {
        0..self.columns.len().div_ceil(COLUMNS)
    }

    /// The weights of a tile. Past the last column, that one repeats.
    #[inline(always)]
    fn tile<'s>(&'s self, tile: usize, spare: &'s mut [u8]) -> Weights<'s> {
        let (view, first, last) =
            (self.weights.view, self.columns.start + tile * COLUMNS, self.columns.end - 1);
        let offsets: [isize; COLUMNS] =
            core::array::from_fn(|column| last.min(first + column) as isize * view.strides()[0]);
        let mut weights = Weights { dtype: view.dtype, rows: [&[]; COLUMNS], ahead: self.ahead };
        self.weights.read(&offsets, spare, &mut weights.rows);
        weights
    }

    /// Adds the products with the one row of the input at `offset`.
    fn add_row(&self, offset: isize, buffer: &mut [u8], sums: &mut Sums) {
        let (spare, rest) = buffer.split_at_mut(SPARE_BYTES);
        let (gathered, widened) = rest.split_at_mut(SPARE_BYTES);
        let mut row = [&[][..]];
        self.inputs.read(&[offset], gathered, &mut row);
        if self.inputs.view.dtype != Dtype::Float {
            let widened = &mut widened[..self.inputs.padded * size_of::<f32>()];
            Conversion::new(self.inputs.view.dtype, Dtype::Float).run(row[0], widened);
            row[0] = widened;
        }
        self.tiles().for_each(|tile| self.tile(tile, spare).multiply(row[0], sums, tile));
    }

    /// Adds the products with the rows of the input at `offsets`.
    fn add_rows(&self, offsets: &[isize], buffer: &mut [u8], sums: &mut [Sums]) {
        let (panel, spare) = buffer.split_at_mut(PANEL_BYTES);
        let (dtype, mut rows) = (self.inputs.view.dtype, [&[][..]; BLOCK_ROWS]);
        let rows = &mut rows[..offsets.len()];
        if self.inputs.is_run() {
            self.inputs.read(offsets, &mut [], rows);
        }
        for tile in self.tiles() {
            let panel = self.tile(tile, spare).decode(panel);
            if self.inputs.is_run() {
                panel.multiply(dtype, rows, sums, tile);
                continue;
            }
            for (offsets, sums) in offsets.chunks(ROWS).zip(sums.chunks_mut(ROWS)) {
                let gathered = &mut [&[][..]; ROWS][..offsets.len()];
                self.inputs.read(offsets, spare, gathered);
                panel.multiply(dtype, gathered, sums, tile);
            }
        }
    }
}
