//! What all layers share: cutting the output into blocks of rows and strips of columns.
//!
//! ```text
//! for each block of rows, which stays in the second cache:
//!     for each strip of this thread's columns:
//!         the weights add their products to the strip's sums
//!         scale the sums, add the bias, round and write
//! ```

use core::ops::Range;

use bytemuck::{cast_slice_mut, must_cast_slice};

use super::access::{PerColumn, Target};
use crate::kernels::convert::Conversion;
use crate::kernels::linear::{STRIP, Sums, VECTORS, scale_and_shift};
use crate::kernels::tile::TILE_ROWS;
use crate::kernels::with_zeros;
use crate::simd::LANES;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// The most rows of the output that share one decoding of the weights.
pub(super) const BLOCK_ROWS: usize = 11 * TILE_ROWS;
/// With fewer rows than this, decoding costs more than the cache saves.
const FEWEST_ROWS: usize = 4 * TILE_ROWS;
/// The activations that can stay in the second cache while the weights stream through it.
const CACHED_BYTES: usize = 512 << 10;

/// The most room that any weights ask for.
pub(super) const BUFFER_BYTES: usize = 22 << 10;
const SUMS_BYTES: usize = BLOCK_ROWS * size_of::<Sums>();

/// The weights of a layer, in one way of storing them.
pub(super) trait Weights: Sync {
    /// The bytes that `add_products` needs for these rows.
    fn room(&self, rows: &Rows<'_>) -> usize;

    /// Adds to `sums` the products of `rows` with the weights of one strip's `columns`.
    fn add_products(
        &self,
        rows: &Rows<'_>,
        columns: Range<usize>,
        buffer: &mut [u8],
        sums: &mut [Sums],
    );
}

/// A block of the input's rows.
pub(super) struct Rows<'a> {
    pub input: &'a TensorView<'a>,
    /// The axes that lead to all rows, and the place among those of the block's first.
    pub batch: &'a [Axis<1>],
    pub first: usize,
    /// Where each row of the block is.
    pub offsets: &'a [isize],
}

impl Rows<'_> {
    pub fn depth(&self) -> usize {
        self.input.sizes()[self.input.rank() - 1]
    }
}

/// Returns the length of a row.
pub(super) fn check_input(input: &TensorView<'_>) -> Result<usize, Error> {
    check_real(input.dtype(), "input")?;
    let depth = input.sizes().last().copied();
    depth.ok_or(ErrorKind::Number { expected: "rank 1 at least", found: 0 }.at("input"))
}

pub(super) fn check_real(dtype: Dtype, name: &'static str) -> Result<(), Error> {
    match dtype {
        Dtype::Float | Dtype::Half | Dtype::BFloat16 => Ok(()),
        _ => Err(Error::dtype("Float, Half or BFloat16", dtype).at(name)),
    }
}

/// An input and weights that were checked to fit each other.
pub(super) struct Layer<'a> {
    pub input: &'a TensorView<'a>,
    pub weights: &'a dyn Weights,
    /// Those of the output.
    pub columns: usize,
    /// For weights that leave their sums to be scaled.
    pub scale: Option<PerColumn<'a>>,
}

impl Layer<'_> {
    /// Checks the other arguments, and writes the result.
    pub fn run(&self, bias: Option<&TensorView<'_>>, output: Output<'_>) -> Result<(), Error> {
        if let Some(bias) = bias {
            bias.layout.expect_sizes(&[self.columns]).map_err(|kind| kind.at("bias"))?;
        }
        let bias = bias.map(|bias| PerColumn::new(bias, "bias")).transpose()?;
        output.expect_dtype(self.input.dtype())?;
        let (batch, depth) = self.input.sizes().split_at(self.input.rank() - 1);
        let sizes: PerAxis<usize> = batch.iter().copied().chain([self.columns]).collect();
        let out = &mut TensorViewMut::blank();
        output.resize_into(&sizes, out)?;

        // Decoding a weight takes as long as copying four bytes, and two multiplications as one.
        let cost = self.columns.saturating_mul(4).saturating_add(out.len() / 2);
        Target::split(out, self.input, cost.saturating_mul(depth[0]), &|batch, target| {
            self.run_columns(batch, bias.as_ref(), target);
        });
        Ok(())
    }

    fn run_columns(
        &self,
        batch: &[Axis<1>],
        bias: Option<&PerColumn<'_>>,
        target: &mut Target<'_>,
    ) {
        let (input, mut walk) = (self.input, Offsets::new(batch, [0]));
        let (count, depth) = (walk.len(), input.sizes()[input.rank() - 1]);
        let at_once = block_rows(count, depth.saturating_mul(input.dtype.element_size()));
        let mut offsets = [0; BLOCK_ROWS];
        for first_row in (0..count).step_by(at_once) {
            let offsets = &mut offsets[..at_once.min(count - first_row)];
            offsets.iter_mut().zip(&mut walk).for_each(|(offset, [row])| *offset = row);
            let rows = Rows { input, batch, first: first_row, offsets };
            let sums_bytes = offsets.len() * size_of::<Sums>();
            // The rounded sums pass through the same room.
            let room = self.weights.room(&rows).max(sums_bytes);
            with_zeros::<{ SUMS_BYTES + BUFFER_BYTES }, _>(sums_bytes + room, |buffer| {
                let (sums, buffer) = buffer.split_at_mut(sums_bytes);
                let sums: &mut [Sums] = cast_slice_mut(sums);
                for first in target.columns.clone().step_by(STRIP) {
                    let columns = first..target.columns.end.min(first + STRIP);
                    target.prefetch(first_row..first_row + sums.len(), first);
                    self.weights.add_products(&rows, columns.clone(), buffer, sums);
                    self.adjust(sums, bias, &columns);
                    self.write(sums, [first_row, first], buffer, target);
                    sums.fill(Sums::default());
                }
            });
        }
    }

    fn adjust(&self, sums: &mut [Sums], bias: Option<&PerColumn<'_>>, columns: &Range<usize>) {
        if self.scale.is_none() && bias.is_none() {
            return;
        }
        // Adding -0 changes nothing, not even a zero's sign.
        let (mut scales, mut biases) = ([[1.0; LANES]; VECTORS], [[-0.0; LANES]; VECTORS]);
        if let Some(scale) = &self.scale {
            scale.load(columns, &mut scales);
        }
        if let Some(bias) = bias {
            bias.load(columns, &mut biases);
        }
        scale_and_shift(sums, &scales, &biases);
    }

    fn write(
        &self,
        sums: &[Sums],
        [first_row, first]: [usize; 2],
        buffer: &mut [u8],
        target: &mut Target<'_>,
    ) {
        let (mut rounded, row_bytes) = (must_cast_slice(sums), STRIP * target.size);
        if self.input.dtype != Dtype::Float {
            let buffer = &mut buffer[..sums.len() * row_bytes];
            Conversion::new(Dtype::Float, self.input.dtype).run(rounded, buffer);
            rounded = buffer;
        }
        let len = STRIP.min(target.columns.end - first) * target.size;
        for row in 0..sums.len() {
            target.write(first_row + row, first, &rounded[row * row_bytes..][..len]);
        }
    }
}

/// How many of `count` rows of activations to take at once, in blocks of about the same size.
fn block_rows(count: usize, row_bytes: usize) -> usize {
    let most = (CACHED_BYTES / row_bytes.max(1)).clamp(FEWEST_ROWS, BLOCK_ROWS);
    count.div_ceil(count.div_ceil(most)).next_multiple_of(TILE_ROWS)
}
