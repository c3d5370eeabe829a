//! A fully connected layer on packed weights.

use core::ops::Range;

use bytemuck::cast_slice;

use super::engine::{BUFFER_BYTES, Layer, Rows, Weights, check_input};
use super::weight::PackedWeight;
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::linear::Sums;
use crate::kernels::linear::packed::{BLOCK_BYTES, DEPTH, Strip};
use crate::kernels::tile::{Matrix, TILE_ROWS};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView};

/// The rows that are converted at once, beside a decoded block.
const STAGED_ROWS: usize = 2 * TILE_ROWS;
const STAGED_BYTES: usize = STAGED_ROWS * DEPTH * size_of::<f32>();
const _: () = assert!(BLOCK_BYTES + STAGED_BYTES <= BUFFER_BYTES);

/// Computes `input · weightᵀ + bias` in `f32`, and rounds it once to the input's dtype.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `input` | `[..., columns]` | `f32`, `f16` or `bf16` |
/// | `bias` | `[rows]` | `f32`, `f16`, `bf16` or `f64` |
/// | `out` | `[..., rows]` | that of `input` |
///
/// A row of the result has the same bits in any batch, on any CPU and on any number of threads.
///
/// ```
/// use etbridge::{ET_ScalarType, PackedFormat, PackedWeight, Tensor, TensorView};
///
/// let (mut codes, mut scales) = (Tensor::new(ET_ScalarType::Int), Tensor::new(ET_ScalarType::Float));
/// etbridge::pack_int4(&TensorView::from_slice(&[1_i8, 2, 3, 4, -8, 0, 0, 7], &[2, 4])?, &mut codes)?;
/// etbridge::pack_panels(&TensorView::from_slice(&[1.0_f32, 0.5, 2.0, 10.0], &[2, 2])?, &mut scales)?;
/// let format = PackedFormat { bits: 4, group_size: 2, rows: 2, columns: 4 };
/// let weight = PackedWeight::new(&codes.view(), &scales.view(), None, format)?;
///
/// let mut out = [0.0_f32; 2];
/// etbridge::linear_packed(&TensorView::from_slice(&[1.0_f32; 4], &[4])?, &weight, None, &mut out)?;
/// assert_eq!(out, [6.5, 54.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_packed<'o>(
    input: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    bias: Option<&TensorView<'_>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(input, weight, bias, out.into())
}

fn check_and_run(
    input: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    let (found, expected) = (check_input(input)?, weight.format.columns);
    if found != expected {
        return Err(ErrorKind::Size { dim: input.rank() - 1, expected, found }.at("input"));
    }
    Layer { input, weights: weight, columns: weight.format.rows, scale: None }.run(bias, out)
}

impl PackedWeight<'_> {
    /// Past the last panel, that one repeats.
    fn strip(&self, first: usize) -> Strip<'_> {
        let row = |vector: usize| (first + vector * LANES).min(self.format.rows - 1);
        Strip {
            panels: core::array::from_fn(|vector| self.panel(row(vector))),
            dtype: self.dtype,
            scale_dtype: self.scale_dtype,
            group_size: self.format.group_size,
        }
    }
}

impl Weights for PackedWeight<'_> {
    fn room(&self, rows: &Rows<'_>) -> usize {
        match (self.strip(0).decodes_in_registers(rows.offsets.len()), pitch_in_place(rows)) {
            (true, Some(_)) => 0,
            _ => BLOCK_BYTES + STAGED_BYTES,
        }
    }

    fn add_products(
        &self,
        rows: &Rows<'_>,
        columns: Range<usize>,
        buffer: &mut [u8],
        sums: &mut [Sums],
    ) {
        let (strip, depth, count) = (self.strip(columns.start), rows.depth(), sums.len());
        let is_in_place = pitch_in_place(rows).is_some();
        if strip.decodes_in_registers(count) {
            let blocks = || buffer.len() / (count * DEPTH * size_of::<f32>());
            for terms in steps(0..depth, if is_in_place { depth } else { blocks() * DEPTH }) {
                let activations = floats(rows, 0..count, terms.clone(), buffer);
                strip.multiply(&activations, terms.start, sums);
            }
            return;
        }
        let (decoded, spare) = buffer.split_at_mut(BLOCK_BYTES);
        for terms in steps(0..depth, DEPTH) {
            let block = strip.decode(terms.clone(), decoded);
            for band in steps(0..count, if is_in_place { count } else { STAGED_ROWS }) {
                block.multiply(&floats(rows, band.clone(), terms.clone(), spare), &mut sums[band]);
            }
        }
    }
}

/// The distance of the rows, if a tile can read them where they are.
fn pitch_in_place(rows: &Rows<'_>) -> Option<isize> {
    match (rows.input.dtype, rows.input.strides().last(), rows.batch) {
        (Dtype::Float, Some(1), []) => Some(0),
        (Dtype::Float, Some(1), [axis]) => Some(axis.strides[0]),
        _ => None,
    }
}

/// Some `columns` of a `band` of the rows: in place if that can be, and else in `spare`.
fn floats<'a>(
    rows: &Rows<'a>,
    band: Range<usize>,
    columns: Range<usize>,
    spare: &'a mut [u8],
) -> Matrix<'a> {
    let (input, sizes) = (rows.input, [band.len(), columns.len()]);
    if let Some(pitch) = pitch_in_place(rows) {
        let start = input.origin + rows.offsets[band.start] + columns.start as isize;
        return Matrix::within(input.memory, start, sizes, [pitch, 1]);
    }
    let line = Axis { size: rows.depth(), strides: [input.strides()[input.rank() - 1]] };
    let widening = Conversion::new(input.dtype, Dtype::Float);
    let tile = Tile { rows: rows.first + band.start..rows.first + band.end, columns };
    Reader::matrix(input, 0, rows.batch, &[line], widening).read(&tile, spare);
    Matrix::new(cast_slice(spare), sizes, [sizes[1], 1])
}
