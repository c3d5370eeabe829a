//! The indices of the elements that are not zero.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use crate::driver::{Reader, Tile};
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, Error, MAX_RANK, Output, TensorView, TensorViewMut};

/// The elements that are read at once.
const PAGE: usize = 1024;
/// So many zeros are passed over at once.
const WORD: usize = 8;

/// Gives `out`, which is `i64`, a row for each element that is not zero, in row-major order. The row
/// is that element's index.
///
/// ```
/// let mask = etbridge::TensorView::from_slice(&[false, true, true, false], &[2, 2])?;
/// let mut indices = etbridge::Tensor::new(etbridge::ET_ScalarType::Long);
/// etbridge::nonzero(&mask, &mut indices)?;
/// assert_eq!(indices.as_slice::<i64>()?, [0, 1, 1, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn nonzero<'o>(input: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    run(input, out.into())
}

fn run(input: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
    if !input.dtype.is_number() {
        return Err(Error::dtype("numbers or bools", input.dtype).at("self"));
    }
    out.expect_dtype(Dtype::Long)?;
    let (reader, mut page) = (Reader::new(input, Dtype::Bool), [0; PAGE]);
    let mut count = 0;
    for run in steps(0..input.len(), PAGE) {
        count +=
            reader.lend(&Tile::line(0, run), &mut page).iter().filter(|&&flag| flag != 0).count();
    }
    let mut view = TensorViewMut::blank();
    out.resize_into(&[count, input.rank()], &mut view)?;
    if view.is_empty() {
        return Ok(());
    }
    let [down, across] = [0, 1].map(|dim| view.strides()[dim] as usize);
    let indices: &mut [i64] = cast_slice_mut(view.data);
    let (mut index, mut latest, mut row) = ([0; MAX_RANK], 0, 0);
    let index = &mut index[..input.rank()];
    for run in steps(0..input.len(), PAGE) {
        let flags = reader.lend(&Tile::line(0, run.clone()), &mut page);
        let words =
            zip(run.step_by(WORD), flags.chunks(WORD)).filter(|(_, word)| **word != [0; WORD]);
        for (place, _) in
            words.flat_map(|(first, word)| zip(first.., word)).filter(|(_, flag)| **flag != 0)
        {
            advance(index, input.sizes(), place - core::mem::replace(&mut latest, place));
            for (dim, &at) in index.iter().enumerate() {
                indices[row * down + dim * across] = at as i64;
            }
            row += 1;
        }
    }
    Ok(())
}

/// Moves `index` so many elements on. It divides only where a dimension wraps.
#[inline(always)]
fn advance(index: &mut [usize], sizes: &[usize], mut count: usize) {
    for (at, &size) in zip(index, sizes).rev() {
        *at += count;
        if *at < size {
            return;
        }
        (count, *at) = (*at / size, *at % size);
    }
}
