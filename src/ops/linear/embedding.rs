//! Looking up rows of a packed matrix.

use core::iter::zip;
use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::layer::with_rows;
use crate::driver::Tile;
use crate::kernels::convert::Conversion;
use crate::kernels::product::packed::Runs;
use crate::kernels::product::{NIBBLE_OFFSET, NIBBLES};
use crate::kernels::with_zeros;
use crate::ops::indices::check_rows;
use crate::ops::product::{axes_of, check_real};
use crate::simd::LANES;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Offsets, steps};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, PackedWeight, TensorView, bf16, f16,
};

/// The most columns that are decoded at once.
const PIECE: usize = 256;
const PIECE_BYTES: usize = PIECE * size_of::<f32>();
/// Fetching a code from among those of 15 other rows takes as long as copying so many bytes.
const COST: usize = 16;

/// Dequantizes the rows of `weight` that `indices` name, in `f32`, and rounds them once to the dtype
/// of `out`: `f32`, `f16` or `bf16`.
///
/// `indices` are `i32` or `i64`, and not negative. `out` gets their sizes, and then the columns.
///
/// ```
/// use etbridge::{ET_ScalarType, PackedFormat, PackedWeight, Tensor, TensorView};
///
/// let mut codes = Tensor::new(ET_ScalarType::Char);
/// etbridge::pack_panels(&TensorView::from_slice(&[1_i8, 2, 3, 4, 5, 6], &[3, 2])?, &mut codes)?;
/// let scale = TensorView::from_slice(&[0.5_f32], &[1])?;
/// let format = PackedFormat { bits: 8, group_size: 2, rows: 3, columns: 2 };
/// let table = PackedWeight::new(&codes.view(), &scale, None, format)?;
///
/// let mut out = [0.0_f32; 4];
/// etbridge::embedding_packed(&TensorView::from_slice(&[2_i64, 0], &[2])?, &table, &mut out)?;
/// assert_eq!(out, [2.5, 3.0, 0.5, 1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn embedding_packed<'o>(
    indices: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(indices, weight, out.into())
}

fn check_and_run(
    indices: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    output: Output<'_>,
) -> Result<(), Error> {
    check_rows(indices, weight.format.rows)?;
    let dtype = output.dtype();
    check_real(dtype, "out")?;
    if indices.rank() == MAX_RANK {
        return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.at("out"));
    }
    let sizes: PerAxis<usize> =
        indices.sizes().iter().copied().chain([weight.format.columns]).collect();
    with_rows(output, &sizes, &mut |target| {
        let batch = axes_of(&indices.layout, 0..indices.rank());
        let cost = indices.len().saturating_mul(weight.format.columns).saturating_mul(COST);
        target.split(cost, &|part| {
            with_zeros::<{ 2 * PIECE_BYTES }, _>(2 * PIECE_BYTES, |buffer| {
                let (values, spare) = buffer.split_at_mut(PIECE_BYTES);
                let Tile { rows, columns } = part.tile();
                for (row, [offset]) in zip(rows.clone(), Offsets::within(&*batch, [0], rows)) {
                    for columns in steps(columns.clone(), PIECE) {
                        let values = &mut values[..columns.len() * size_of::<f32>()];
                        weight.dequantize(index(indices, offset) as usize, &columns, spare, values);
                        part.write(&Tile::line(row, columns), values, Dtype::Float, PIECE);
                    }
                }
            });
        });
    })
}

fn index(indices: &TensorView<'_>, offset: isize) -> i64 {
    match indices.dtype {
        Dtype::Int => indices.memory.run::<i32>(indices.origin + offset, 1)[0].into(),
        _ => indices.memory.run(indices.origin + offset, 1)[0],
    }
}

impl PackedWeight<'_> {
    /// Sets `values` to some `columns` of a row as `f32`. The first of them starts a word.
    fn dequantize(&self, row: usize, columns: &Range<usize>, spare: &mut [u8], values: &mut [u8]) {
        let (panel, lane) = (self.panel(row), row % LANES);
        let mut dtype = self.dtype;
        if dtype == Dtype::Int {
            if self.format.bits == 4 {
                let words = &cast_slice::<_, [u32; LANES]>(panel.codes)[columns.start / NIBBLES..];
                let codes = spare[..columns.len().next_multiple_of(NIBBLES)].as_chunks_mut().0;
                zip(codes, words).for_each(|(codes, words)| *codes = nibbles(words[lane]));
            } else {
                let words =
                    columns.start / size_of::<u32>()..columns.end.div_ceil(size_of::<u32>());
                pick_lane::<u32>(panel.codes, &words, lane, spare);
            }
            dtype = Dtype::Char;
        } else {
            match dtype.element_size() {
                1 => pick_lane::<u8>(panel.codes, columns, lane, spare),
                2 => pick_lane::<u16>(panel.codes, columns, lane, spare),
                _ => pick_lane::<u32>(panel.codes, columns, lane, spare),
            }
        }
        let codes = &spare[..columns.len() * dtype.element_size()];
        Conversion::new(dtype, Dtype::Float).run(codes, values);

        let values: &mut [f32] = cast_slice_mut(values);
        let offset = if self.format.bits == 4 { NIBBLE_OFFSET } else { 0 };
        for (group, run) in Runs::new(columns.clone(), self.format.group_size) {
            let zero = offset + panel.zeros.get(group).map_or(0, |zeros| zeros[lane].into());
            let at = group * LANES + lane;
            let scale = match self.scale_dtype {
                Dtype::Half => cast_slice::<_, f16>(panel.scales)[at].to_f32(),
                Dtype::BFloat16 => cast_slice::<_, bf16>(panel.scales)[at].to_f32(),
                _ => cast_slice(panel.scales)[at],
            };
            for value in &mut values[run.start - columns.start..][..run.len()] {
                *value = (*value - zero as f32) * scale;
            }
        }
    }
}

/// Copies one `lane` of some `steps` of a panel to the start of `target`.
fn pick_lane<T: Pod>(panel: &[u8], steps: &Range<usize>, lane: usize, target: &mut [u8]) {
    let steps = &cast_slice::<_, [T; LANES]>(panel)[steps.clone()];
    zip(cast_slice_mut(target), steps).for_each(|(code, step)| *code = step[lane]);
}

/// The nibbles of a word from the lowest, a byte each.
#[inline(always)]
fn nibbles(word: u32) -> [u8; NIBBLES] {
    let halves = (u64::from(word) | u64::from(word) << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (halves | halves << 8) & 0x00ff_00ff_00ff_00ff;
    ((bytes | bytes << 4) & 0x0f0f_0f0f_0f0f_0f0f).to_le_bytes()
}
