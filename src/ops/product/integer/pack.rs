//! Laying out weights of 8 bits in words, four terms to a lane.

use bytemuck::cast_slice_mut;

use crate::ops::product::zeroed_panels;
use crate::simd::LANES;
use crate::simd::dots::STEP;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// Packs a matrix of `i8` into contiguous words of `i32`, and sums each of its rows.
///
/// `codes[row, column]` is byte `column % 4`, counted from the lowest, of
/// `out[row / 16, column / 4, row % 16]`. Zeros fill the columns up to a multiple of 8.
///
/// ```
/// use etbridge::{TensorView, pack_int8};
///
/// let (mut packed, mut sums) = ([9_i32; 32], [0_i32; 2]);
/// pack_int8(&TensorView::from_slice(&[1_i8, 2, 3, 4, 5, -6], &[2, 3])?, &mut packed, &mut sums)?;
/// assert_eq!((&packed[..3], sums), (&[0x030201, 0xfa0504, 0][..], [6, 3]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pack_int8<'o, 's>(
    codes: &TensorView<'_>,
    out: impl Into<Output<'o>>,
    sums: impl Into<Output<'s>>,
) -> Result<(), Error> {
    let &[_, terms] = codes.sizes() else {
        return Err(ErrorKind::Rank { expected: 2, found: codes.rank() }.at("codes"));
    };
    let lines = Lines { groups: 1, count: 1, terms, is_depthwise: false };
    pack_lines(codes, lines, (out.into(), sums.into()))
}

/// How the rows of a weight are cut.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    /// Each has panels of its own.
    pub groups: usize,
    /// The lines of a row, and the terms of each.
    pub count: usize,
    pub terms: usize,
    /// If so, a line is one byte, and there are no words.
    pub is_depthwise: bool,
}

/// Packs `codes`, whose first dimension counts rows and whose others hold `lines` in their order.
pub(crate) fn pack_lines(
    codes: &TensorView<'_>,
    lines: Lines,
    (out, mut sums): (Output<'_>, Output<'_>),
) -> Result<(), Error> {
    let Lines { groups, count, terms, is_depthwise } = lines;
    let (channels, codes) =
        (codes.sizes()[0], codes.typed::<i8>().map_err(|error| error.at("codes"))?);
    let (dtype, line) =
        if is_depthwise { (Dtype::Char, 1) } else { (Dtype::Int, terms.next_multiple_of(STEP)) };
    let (rows, word) = (channels / groups, dtype.element_size());
    let (steps, view) = (count * line / word, &mut TensorViewMut::blank());
    // The sums are checked before the out is written, and resized once that has been.
    let checked = sums.expect_dtype(Dtype::Int).and(sums.expect_no_gaps());
    checked.and_then(|()| sums.check(&[channels])).map_err(|error| error.at("sums"))?;
    let out = zeroed_panels(out, dtype, groups * rows.next_multiple_of(LANES), steps)?;
    sums.resize_into(&[channels], view)?;
    let mut codes = codes.iter();
    for (channel, sum) in cast_slice_mut::<_, i32>(view.data).iter_mut().enumerate() {
        let (panel, lane) = (
            channel / rows * rows.div_ceil(LANES) + channel % rows / LANES,
            channel % rows % LANES,
        );
        *sum = 0;
        for (index, code) in codes.by_ref().take(count * terms).enumerate() {
            let column = index / terms * line + index % terms;
            out[((panel * steps + column / word) * LANES + lane) * word + column % word] =
                code as u8;
            *sum = sum.wrapping_add(code.into());
        }
    }
    Ok(())
}
