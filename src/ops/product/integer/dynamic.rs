//! Integer weights, and their product with inputs that are quantized in each call.

use bytemuck::must_cast_slice_mut;

use super::{Blocks, Quantizer, check_terms, strip_of};
use crate::driver::{Reader, Tile};
use crate::kernels::product::integer::{Dynamic, Header, QuantizedRows};
use crate::ops::product::driver::{STRIP, even_height};
use crate::ops::product::finish::WIDEST;
use crate::ops::product::{BLOCK_ROWS, Finish, Operand, Target, cost};
use crate::simd::LANES;
use crate::simd::dots::{Multiplier, NIBBLE_RUN, STEP};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, PackedFormat, PackedWeight, TensorView};

/// The matrix `(code - zero_point) * scale`, for [`linear_dynamic`](crate::linear_dynamic).
///
/// Its tensors are those of a [`PackedWeight`], with 4-bit codes from [`pack_int4`](crate::pack_int4)
/// or 8-bit ones from [`pack_int8`](crate::pack_int8). A group is a multiple of 8 columns or a whole
/// row, and the last may be short.
#[derive(Clone, Copy, Debug)]
pub struct DynamicWeight<'a> {
    packed: PackedWeight<'a>,
    row_sums: TensorView<'a>,
}

impl<'a> DynamicWeight<'a> {
    /// Checks that the tensors fit `format` and each other. `row_sums` has the sum of each row of
    /// the matrix, in `f32`, by which an input's zero point is taken out.
    pub fn new(
        weight: &TensorView<'a>,
        scale: &TensorView<'a>,
        zero_point: Option<&TensorView<'a>>,
        row_sums: &TensorView<'a>,
        format: PackedFormat,
    ) -> Result<Self, Error> {
        let PackedFormat { bits, group_size, rows, columns } = format;
        if !matches!(bits, 4 | 8) {
            return Err(ErrorKind::Number { expected: "4 or 8", found: bits.into() }.at("bits"));
        }
        if group_size == 0 || (group_size < columns && !group_size.is_multiple_of(STEP)) {
            let (expected, found) = ("a multiple of 8 or a whole row", group_size as i64);
            return Err(ErrorKind::Number { expected, found }.at("group_size"));
        }
        if bits == 8 {
            check_terms(group_size.min(columns), "group_size")?;
        }
        for (view, expected, name) in
            [(weight, Dtype::Int, "weight"), (row_sums, Dtype::Float, "row_sums")]
        {
            if view.dtype != expected {
                return Err(ErrorKind::Dtype { expected, found: view.dtype }.at(name));
            }
        }
        row_sums.layout.expect_sizes(&[rows]).map_err(|kind| kind.at("row_sums"))?;
        let packed = PackedWeight::in_groups(weight, Some(scale), zero_point, format)?;
        Ok(Self { packed, row_sums: *row_sums })
    }

    pub(crate) fn format(&self) -> PackedFormat {
        self.packed.format
    }

    /// Checks `quantizer`, and says how the workspace holds its rows.
    pub(crate) fn layout(
        &self,
        quantizer: &Quantizer,
        multiplier: Multiplier,
    ) -> Result<QuantizedRows, Error> {
        quantizer.check()?;
        let PackedFormat { bits, group_size, columns, .. } = self.format();
        let run = match bits == 4 || quantizer.blocks == Blocks::Of32 {
            false => group_size.min(columns),
            true if group_size >= columns => NIBBLE_RUN,
            true => NIBBLE_RUN.min(1 << group_size.trailing_zeros()),
        };
        let (steps, run_steps) = (columns.div_ceil(STEP), run.div_ceil(STEP).max(1));
        let pitch = (steps + steps.div_ceil(run_steps) + 1).checked_mul(Header::BYTES);
        let (pitch, form) = (pitch.ok_or(ErrorKind::TooLarge.at("workspace"))?, multiplier.form());
        Ok(QuantizedRows { pitch, steps, run_steps, has_nibbles: bits == 4, form })
    }

    /// Writes all of `target`, which is one matrix.
    pub(crate) fn multiply(
        &self,
        (quantizer, multiplier, layout): (&Quantizer, Multiplier, &QuantizedRows),
        input: &Operand<'_>,
        finish: Finish<'_>,
        workspace: &mut [u8],
        target: Target<'_>,
    ) {
        let (sizes, depth, packed) = (target.sizes(), self.format().columns, &self.packed);
        quantizer.run(input, [sizes[1], depth], layout, workspace);
        let (workspace, panel) = (&*workspace, packed.codes.len() / sizes[2].div_ceil(LANES));
        target.split(cost(sizes, depth / 2), &|part| {
            let count = part.tile().rows.len();
            let (height, width) =
                (even_height(count, BLOCK_ROWS), if count == 1 { WIDEST } else { STRIP });
            finish.fill_by(part, [height, width], &|Tile { rows, columns }, epilogue, results| {
                let mut row_sums = [[0.0; LANES]; WIDEST / LANES];
                if !quantizer.is_symmetric {
                    let reader = Reader::new(&self.row_sums, Dtype::Float);
                    reader
                        .read(&Tile::line(0, columns.clone()), must_cast_slice_mut(&mut row_sums));
                }
                let (first, vectors) = (columns.start / LANES, columns.len().div_ceil(LANES));
                let (weights, upcoming) = strip_of(packed.codes, first * panel, vectors * panel);
                packed.with_panels::<{ WIDEST / LANES }, _>(columns, |strip| {
                    let bytes = &workspace[rows.start * layout.pitch..];
                    let row_sums = (!quantizer.is_symmetric).then_some(&row_sums[..]);
                    let layer = Dynamic { layout, bytes, strip, weights, row_sums };
                    layer.multiply(multiplier, epilogue, results, upcoming);
                });
            });
        });
    }
}
