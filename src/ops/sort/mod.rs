//! What depends on the order of a line: sorting and choosing by rank, and running sums.
//!
//! Elements of any dtype become [`keys`]. The engine of [`ranking`] finds indices, with the out that
//! is to hold them as its only scratch, and then fetches the values. To [`select`] a few takes passes
//! over a line, and no room that grows with it. [`short`] lines are ranked sixteen at a time.

mod cumsum;
mod keys;
mod nms;
mod nonzero;
mod ranking;
mod select;
mod short;

pub use cumsum::cumsum;
pub use nms::nms;
pub use nonzero::nonzero;

use self::keys::Source;
use self::ranking::{Choice, Ranking};
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::tensor::{PerAxis, wrap_dim};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// Which elements come first. NaN is the largest, and equal ones stay in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The smallest.
    Ascending,
    /// The largest.
    Descending,
}

/// Sorts each line along `dim`. `values` has the input's dtype, and `indices`, which says where each
/// value was, is `i64`.
///
/// ```
/// use etbridge::{Direction, TensorView};
///
/// let input = TensorView::from_slice(&[2.0_f32, 5.0, 2.0], &[3])?;
/// let (mut values, mut indices) = ([0.0_f32; 3], [0_i64; 3]);
/// etbridge::sort(&input, 0, Direction::Descending, &mut values, &mut indices)?;
/// assert_eq!((values, indices), ([5.0, 2.0, 2.0], [1, 0, 2]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn sort<'v, 'i>(
    input: &TensorView<'_>,
    dim: i64,
    direction: Direction,
    values: impl Into<Output<'v>>,
    indices: impl Into<Output<'i>>,
) -> Result<(), Error> {
    let (dim, len) = line(input, dim)?;
    let ranking = Ranking { dim, choice: Choice::First(len), direction, keepdim: true };
    ranking.run(input, values.into(), indices.into())
}

/// The first `k` of each line that [`sort`] would give.
pub fn topk<'v, 'i>(
    input: &TensorView<'_>,
    k: usize,
    dim: i64,
    direction: Direction,
    values: impl Into<Output<'v>>,
    indices: impl Into<Output<'i>>,
) -> Result<(), Error> {
    let (dim, len) = line(input, dim)?;
    if k > len {
        let found = k.try_into().unwrap_or(i64::MAX);
        return Err(ErrorKind::OutOfRange { min: 0, max: len as i64, found }.at("k"));
    }
    // A tensor of rank zero cannot be empty.
    let choice = Choice::First(if input.rank() == 0 { 1 } else { k });
    Ranking { dim, choice, direction, keepdim: true }.run(input, values.into(), indices.into())
}

/// The middle value of each line along `dim`, or the lower of two, and the first index that has it.
/// A line with a NaN gives that.
pub fn median_with_indices<'v, 'i>(
    input: &TensorView<'_>,
    dim: i64,
    keepdim: bool,
    values: impl Into<Output<'v>>,
    indices: impl Into<Output<'i>>,
) -> Result<(), Error> {
    let (dim, len) = line(input, dim)?;
    if len == 0 {
        return Err(Error::invalid("dim", "a dimension with elements, found an empty one"));
    }
    let ranking = Ranking { dim, choice: Choice::Median, direction: Direction::Ascending, keepdim };
    ranking.run(input, values.into(), indices.into())
}

/// The median of all elements, as a tensor of rank zero. That of none is NaN, cast to their dtype.
pub fn median<'o>(input: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    median_of_all(input, out.into())
}

fn median_of_all(input: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
    check_line(input, input.len(), "self")?;
    out.expect_dtype(input.dtype)?;
    let mut view = TensorViewMut::blank();
    out.resize_into(&[], &mut view)?;
    if input.is_empty() {
        Conversion::new(Dtype::Float, input.dtype).run(bytemuck::bytes_of(&f32::NAN), view.data);
        return Ok(());
    }
    let source = Source::new(input, &PerAxis::new(), &input.layout.axes(), Direction::Ascending);
    let index = source.with_keys(|keys| select::median(keys, 0));
    Reader::new(input, input.dtype).read(&Tile::line(0, index..index + 1), view.data);
    view.normalize_bools();
    Ok(())
}

/// `dim` from the start, and the length of a line along it.
fn line(input: &TensorView<'_>, dim: i64) -> Result<(usize, usize), Error> {
    let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    let len = input.sizes().get(dim).copied().unwrap_or(1);
    check_line(input, len, "self").map(|()| (dim, len))
}

fn check_line(input: &TensorView<'_>, len: usize, name: &'static str) -> Result<(), Error> {
    expect_real(input.dtype, name)?;
    if u32::try_from(len).is_err() {
        let (limit, found) = (u32::MAX.into(), len as i64);
        return Err(ErrorKind::Limit { expected: "a line of at most", limit, found }.at(name));
    }
    Ok(())
}

fn expect_real(dtype: Dtype, name: &'static str) -> Result<(), Error> {
    match dtype.is_integral() || dtype.is_floating_point() {
        true => Ok(()),
        false => Err(Error::dtype("a real, integer or bool dtype", dtype).at(name)),
    }
}
