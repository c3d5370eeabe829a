//! The blocks of a [`Plain`] product that is not summed in `f32`.

use super::driver::Rows;
use super::operand::Source;
use super::plain::{Plain, Scale};
use super::target::Part;
use crate::driver::Tile;
use crate::kernels::convert::Conversion;
use crate::kernels::product::wide::{ROW_BYTES, add_products};
use crate::kernels::{IS_MICROCONTROLLER, with_zeros};
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, Scalar};

/// The most rows of a block. Its three parts fit in the first cache.
const ROWS: usize = if IS_MICROCONTROLLER { 8 } else { 30 };
/// Two more rows hold the terms of the last step, and one its factors.
const BYTES: usize = (2 * ROWS + MOST_STEPS + 3) * ROW_BYTES;
const MOST_STEPS: usize = ROW_BYTES / size_of::<i32>();

impl Plain<'_> {
    /// Writes all of `part`. Blocks of the depth continue one chain of sums.
    #[inline(never)]
    pub(super) fn run_wide(&self, part: &mut Part<'_>) {
        let (whole, dtype, depth) = (part.tile(), self.dtype, self.left.steps_from(0));
        let pitch = ROW_BYTES / dtype.element_size();
        let (height, run) = (ROWS.min(whole.rows.len()), pitch.min(depth.len()));
        with_zeros::<BYTES, _>((2 * height + run + 3) * ROW_BYTES, |buffer| {
            let (sums, rest) = buffer.split_at_mut(height * ROW_BYTES);
            let (left, rest) = rest.split_at_mut(height * ROW_BYTES);
            let (right, spare) = rest.split_at_mut(run * ROW_BYTES);
            for tile in whole.split([height, pitch]) {
                let sums = &mut sums[..tile.rows.len() * ROW_BYTES];
                sums.fill(0);
                for run in steps(depth.clone(), pitch) {
                    let own = Tile { rows: tile.rows.clone(), columns: run.clone() };
                    let left = &mut left[..own.len() * dtype.element_size()];
                    self.left.read(&own, dtype, run.len(), left);
                    let right = &mut right[..run.len() * ROW_BYTES];
                    let own = Tile { rows: run, columns: tile.columns.clone() };
                    self.right.read(&own, dtype, pitch, right);
                    add_products(dtype, left, right, sums, tile.columns.len());
                }
                self.scale_and_add(&tile, sums, spare);
                part.write(&tile, sums, dtype, pitch);
            }
        });
    }

    /// Makes each row of `sums` one more product: of the scale and the addend's factor, with that
    /// row and the addend's.
    fn scale_and_add(&self, tile: &Tile, sums: &mut [u8], spare: &mut [u8]) {
        let (dtype, size) = (self.dtype, self.dtype.element_size());
        let Scale::All(scale) = self.scale else { unreachable!("only `f32` has other scales") };
        if self.addend.is_none() && scale.to_f64() == 1.0 {
            return;
        }
        let (factors, terms) = spare.split_at_mut(ROW_BYTES);
        let count = 1 + usize::from(self.addend.is_some());
        convert(scale, dtype, &mut factors[..size]);
        for (row, sums) in tile.rows.clone().zip(sums.chunks_mut(ROW_BYTES)) {
            terms[..ROW_BYTES].copy_from_slice(sums);
            if let Some((addend, factor)) = &self.addend {
                convert(*factor, dtype, &mut factors[size..2 * size]);
                let line = Tile::line(row, tile.columns.clone());
                addend.read(&line, dtype, ROW_BYTES / size, &mut terms[ROW_BYTES..]);
            }
            sums.fill(0);
            let (factors, terms) = (&factors[..count * size], &terms[..count * ROW_BYTES]);
            add_products(dtype, factors, terms, sums, tile.columns.len());
        }
    }
}

fn convert(number: Scalar, dtype: Dtype, target: &mut [u8]) {
    let (own, bits) = match number {
        Scalar::Int(whole) => (Dtype::Long, whole as u64),
        other => (Dtype::Double, other.to_f64().to_bits()),
    };
    Conversion::new(own, dtype).run(bytemuck::bytes_of(&bits), target);
}
