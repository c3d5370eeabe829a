//! Looking up rows of a quantized table.
//!
//! The codes, scales and zero points of the rows are gathered a piece at a time, so that one call of
//! the kernel serves many short rows.

use bytemuck::cast_slice;

use super::check;
use super::table::{self, div_rem};
use crate::kernels::convert::Conversion;
use crate::kernels::quantize::bits::Packing;
use crate::kernels::quantize::{Formula, Pattern};
use crate::kernels::with_buffer;
use crate::ops::indices::check_rows;
use crate::tensor::PerAxis;
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, TensorView, TensorViewMut,
};

/// The most elements in a piece, and the most groups.
const PIECE: usize = 2048;
const GROUPS: usize = 256;
/// Rows of up to this many bytes are copied with one move, rather than a call.
const SHORT_ROW: usize = 16;

/// Dequantizes the rows of `weight` that `indices` name: `(w - zero_point) * scale` in `f32`.
///
/// | `bits` | a byte of `weight` holds |
/// |---|---|
/// | 8 | one `u8` or `i8` |
/// | 4 | two values from -8 to 7, plus 8, the high nibble first |
/// | 2 | four values from -2 to 1, plus 2, the lowest bits first |
///
/// `weight_scales` and `weight_zero_points` are floats of sizes `[rows]`, or `[rows, groups]` where
/// the groups divide a row. `out` gets the sizes of `indices`, and then the values in a row.
///
/// ```
/// use etbridge::{TensorView, quantized_embedding};
///
/// let weight = TensorView::from_slice(&[0x89_u8, 0x0f], &[2, 1])?;
/// let scales = TensorView::from_slice(&[1.0_f32, 0.5], &[2])?;
/// let indices = TensorView::from_slice(&[1_i64, 0], &[2])?;
/// let mut out = [0.0_f32; 4];
/// quantized_embedding(&weight, 4, &scales, None, &indices, &mut out)?;
/// assert_eq!(out, [-4.0, 3.5, 0.0, 1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn quantized_embedding<'o>(
    weight: &TensorView<'_>,
    bits: u32,
    weight_scales: &TensorView<'_>,
    weight_zero_points: Option<&TensorView<'_>>,
    indices: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    embed(weight, bits, weight_scales, weight_zero_points, indices, out.into())
}

fn embed(
    weight: &TensorView<'_>,
    bits: u32,
    scales: &TensorView<'_>,
    zeros: Option<&TensorView<'_>>,
    indices: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let (packing, codes) = check_weight(weight, bits)?;
    let (rows, row_bytes) = (weight.sizes()[0], weight.sizes()[1]);
    let width = row_bytes * packing.map_or(1, Packing::count);
    let (groups, group) = check_scales(scales, zeros, rows, width)?;
    check_rows(indices, rows)?;
    check::real(out.dtype(), "out")?;
    if indices.rank() == MAX_RANK {
        return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.at("out"));
    }
    let mut sizes = PerAxis::new();
    indices.sizes().iter().for_each(|&size| sizes.push(size));
    sizes.push(width);
    let (output, out) = (out, &mut TensorViewMut::blank());
    output.resize_into(&sizes, out)?;
    let formula = Formula::FromCodes(codes);
    let lookup = Lookup { formula, indices, weight, scales, zeros, packing, groups, group };
    let cost = 1 + out.dtype.element_size();
    table::write(out, Dtype::Float, cost, &|first, target| lookup.fill(first, target))
}

/// How the weight is packed, and the dtype of its values.
fn check_weight(weight: &TensorView<'_>, bits: u32) -> Result<(Option<Packing>, Dtype), Error> {
    if weight.rank() != 2 {
        return Err(ErrorKind::Rank { expected: 2, found: weight.rank() }.at("weight"));
    }
    match (bits, check::stored(weight.dtype, "weight")) {
        (8, Ok(codes @ (Dtype::Byte | Dtype::Char))) => Ok((None, codes)),
        (4, Ok(Dtype::Byte)) => Ok((Some(Packing::SignedNibbles), Dtype::Char)),
        (2, Ok(Dtype::Byte)) => Ok((Some(Packing::SignedPairs), Dtype::Char)),
        (8, _) => Err(Error::dtype("Byte or Char", weight.dtype).at("weight")),
        (4 | 2, _) => Err(Error::dtype("Byte", weight.dtype).at("weight")),
        _ => Err(Error::invalid("bits", "8, 4 or 2")),
    }
}

/// The groups in a row, and the values in a group.
fn check_scales(
    scales: &TensorView<'_>,
    zeros: Option<&TensorView<'_>>,
    rows: usize,
    width: usize,
) -> Result<(usize, usize), Error> {
    check::real(scales.dtype, "weight_scales")?;
    let (found, groups) = match *scales.sizes() {
        [found] => (found, 1),
        [found, groups] => (found, groups),
        _ => {
            let (expected, found) = ("rank 1 or 2", scales.rank() as i64);
            return Err(ErrorKind::Number { expected, found }.at("weight_scales"));
        }
    };
    if found != rows {
        return Err(ErrorKind::Size { dim: 0, expected: rows, found }.at("weight_scales"));
    }
    let Some((group, 0)) = (groups > 0).then(|| div_rem(width, groups)) else {
        let expected = "a number of groups that divides the row length";
        let (limit, found) = (width as i64, groups as i64);
        return Err(ErrorKind::Limit { expected, limit, found }.at("weight_scales"));
    };
    if let Some(zeros) = zeros {
        check::zero_point(zeros.dtype, "weight_zero_points")?;
        zeros.layout.expect_sizes(scales.sizes()).map_err(|kind| kind.at("weight_zero_points"))?;
    }
    Ok((groups, group))
}

struct Lookup<'a> {
    formula: Formula,
    indices: &'a TensorView<'a>,
    weight: &'a TensorView<'a>,
    scales: &'a TensorView<'a>,
    zeros: Option<&'a TensorView<'a>>,
    packing: Option<Packing>,
    /// The groups in a row, and the values in a group.
    groups: usize,
    group: usize,
}

impl Lookup<'_> {
    /// Fills `target` with the result's `f32` from `first` on, which starts a byte of the weight.
    ///
    /// ```text
    /// for each piece of the target, which may span rows:
    ///     gather the scales and the zero points of its groups, as f32
    ///     gather its bytes of the weight, and unpack them
    ///     run the kernel
    /// ```
    fn fill(&self, mut first: usize, target: &mut [u8]) {
        let (row_bytes, mut left) = (self.weight.sizes()[1], target.len() / 4);
        // A piece that starts and ends inside groups has two more than its length suggests.
        let piece = left.min(PIECE.min(self.group.saturating_mul(GROUPS - 4)));
        let entries = GROUPS.min((piece >> self.group.ilog2()) + 2);
        // As they are in the table, and then as the kernel takes them.
        let gathered_bytes = (entries * 8).max(piece.next_multiple_of(16) / 2);
        let entry_bytes = (entries + Pattern::PADDING) * 4;
        let needs = gathered_bytes + 2 * entry_bytes + piece;
        with_buffer::<{ GROUPS * 16 + Pattern::PADDING * 8 + PIECE }, _>(needs, |buffer| {
            let (gathered, rest) = buffer.split_at_mut(gathered_bytes);
            let (scales, rest) = rest.split_at_mut(entry_bytes);
            let (zeros, codes) = rest.split_at_mut(entry_bytes);
            let mut target = target;
            while left > 0 {
                let len = piece.min(left);
                let (first_group, phase) = div_rem(first, self.group);
                let count = div_rem(phase + len - 1, self.group).0 + 1;
                self.gather_floats(self.scales, first_group, gathered, &mut scales[..count * 4]);
                if let Some(table) = self.zeros {
                    self.gather_floats(table, first_group, gathered, &mut zeros[..count * 4]);
                }
                let codes = &mut codes[..len];
                if let Some(packing) = self.packing {
                    let shift = packing.count().ilog2();
                    let packed = &mut gathered[..len >> shift];
                    self.gather(self.weight, row_bytes, first >> shift, packed);
                    packing.unpack(packed, codes);
                } else {
                    self.gather(self.weight, row_bytes, first, codes);
                }
                let (now, later) = target.split_at_mut(len * 4);
                let mut pattern = match self.group {
                    1 => Pattern::of_elements(scales, zeros, len),
                    group => Pattern::of_blocks(scales, zeros, group, phase),
                };
                self.formula.run(&mut pattern, codes, now);
                (first, left, target) = (first + len, left - len, later);
            }
        });
    }

    fn gather_floats(
        &self,
        table: &TensorView<'_>,
        first: usize,
        spare: &mut [u8],
        target: &mut [u8],
    ) {
        if table.dtype == Dtype::Float {
            return self.gather(table, self.groups, first, target);
        }
        let gathered = &mut spare[..target.len() / 4 * table.dtype.element_size()];
        self.gather(table, self.groups, first, gathered);
        Conversion::new(table.dtype, Dtype::Float).run(gathered, target);
    }

    /// Fills `target` from the chosen rows of `table`, laid end to end, skipping `first` elements.
    fn gather(&self, view: &TensorView<'_>, width: usize, first: usize, mut target: &mut [u8]) {
        let size = view.dtype.element_size();
        let (bytes, indices) =
            (flat(view), flat(self.indices).map(|all| (self.indices.dtype, all)));
        let (mut place, mut column) = div_rem(first, width);
        while !target.is_empty() {
            let row: i64 = match indices {
                Some((Dtype::Long, all)) => cast_slice(all)[place],
                Some((_, all)) => cast_slice::<u8, i32>(all)[place].into(),
                None => table::element(self.indices, place),
            };
            let (start, len) =
                (row as usize * width + column, target.len().min((width - column) * size));
            let ahead = bytes.and_then(|bytes| bytes[start * size..].first_chunk::<SHORT_ROW>());
            match (ahead, target.first_chunk_mut()) {
                // This spills into the next row, which then writes over it.
                (Some(from), Some(to)) if len <= SHORT_ROW => *to = *from,
                _ => table::read(view, start, 1, view.dtype, &mut target[..len]),
            }
            (place, column, target) = (place + 1, 0, &mut target[len..]);
        }
    }
}

/// The elements, if they are row-major.
#[inline]
fn flat<'a>(view: &TensorView<'a>) -> Option<&'a [u8]> {
    view.is_contiguous().then(|| view.bytes(0, view.len()))
}
