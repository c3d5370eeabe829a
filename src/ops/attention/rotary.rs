//! The rotary embedding.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::expect_broadcast;
use crate::kernels::attention::rotary::{turn, turn_halves, turn_neighbours};
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// Which elements of a row [`rotary`] turns together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// Each of the first half with one of the second, as in Hugging Face's Llama.
    Halves,
    /// Each even one with the next, as in GPT-J.
    Neighbours,
}

/// Turns each pair `(a, b)` among the first `width` elements of each row of `input` into
/// `(a * cos - b * sin, b * cos + a * sin)`, and copies the other elements. All tensors are `f32`.
///
/// The last dimension of `cos` and `sin` has an element for each pair, or for each of the `width`.
/// Their other dimensions broadcast to those of `input`.
///
/// ```
/// use etbridge::{Pairs, TensorView, rotary};
///
/// let input = TensorView::from_slice(&[1.0_f32, 2.0, 3.0, 4.0, 5.0], &[5])?;
/// let cos = TensorView::from_slice(&[1.0_f32, 0.0], &[2])?;
/// let sin = TensorView::from_slice(&[0.0_f32, 1.0], &[2])?;
/// let mut out = [0.0_f32; 5];
/// rotary(&input, &cos, &sin, 4, Pairs::Halves, &mut out)?;
/// assert_eq!(out, [1.0, -4.0, 3.0, 2.0, 5.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn rotary<'o>(
    input: &TensorView<'_>,
    cos: &TensorView<'_>,
    sin: &TensorView<'_>,
    width: usize,
    pairs: Pairs,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    Rotation { operands: [input, cos, sin], width, pairs }.run(out.into())
}

struct Rotation<'a> {
    /// The input, the cosines and the sines.
    operands: [&'a TensorView<'a>; 3],
    width: usize,
    pairs: Pairs,
}

impl Rotation<'_> {
    fn run(&self, out: Output<'_>) -> Result<(), Error> {
        let lengths = self.check()?;
        out.expect_dtype(Dtype::Float)?;
        let mut view = TensorViewMut::blank();
        out.resize_into(self.operands[0].sizes(), &mut view)?;
        if view.is_empty() {
            return Ok(());
        }
        let ([input, cos, sin], rank) = (self.operands, view.rank());
        let layouts = [&input.layout, &cos.layout, &sin.layout, &view.layout];
        let axis = |dim: usize| Axis {
            size: input.sizes()[dim],
            strides: layouts.map(|layout| layout.broadcast_stride(rank, dim)),
        };
        let rows = merge(view.layout.memory_order().filter(|&dim| dim + 1 < rank).map(axis));
        let steps = axis(rank - 1).strides;
        let is_run = |(step, len): (isize, usize)| step == 1 || len == 1;
        if zip(steps, [lengths[0], lengths[1], lengths[2], lengths[0]]).all(is_run) {
            self.in_runs(&rows, lengths, view.data);
        } else {
            self.by_pair(&rows, steps, lengths, cast_slice_mut(view.data));
        }
        Ok(())
    }

    /// Returns the length of each operand's rows.
    fn check(&self) -> Result<[usize; 3], Error> {
        const NAMES: [&str; 3] = ["input", "cos", "sin"];
        let mut lengths = [0; 3];
        for ((view, name), len) in zip(self.operands, NAMES).zip(&mut lengths) {
            if view.dtype != Dtype::Float {
                return Err(ErrorKind::Dtype { expected: Dtype::Float, found: view.dtype }.at(name));
            }
            let scalar = ErrorKind::Number { expected: "rank 1 at least", found: 0 };
            *len = *view.sizes().last().ok_or(scalar.at(name))?;
        }
        let width = self.width;
        if !(2..=lengths[0]).contains(&width) || !width.is_multiple_of(2) {
            let (limit, found) = (lengths[0] as i64, width as i64);
            return Err(
                ErrorKind::Limit { expected: "an even number from 2 to", limit, found }.at("width")
            );
        }
        let expected = if lengths[1] == width / 2 { width / 2 } else { width };
        let leading = &self.operands[0].sizes()[..self.operands[0].rank() - 1];
        let sizes: PerAxis<usize> = leading.iter().copied().chain([expected]).collect();
        for ((table, name), found) in zip(self.operands, NAMES).zip(lengths).skip(1) {
            if found != expected {
                return Err(ErrorKind::Size { dim: table.rank() - 1, expected, found }.at(name));
            }
            expect_broadcast(table.sizes(), &sizes).map_err(|kind| kind.at(name))?;
        }
        Ok(lengths)
    }

    /// For rows whose elements are adjacent, which `rows` lists in the order of the out's memory.
    fn in_runs(&self, rows: &[Axis<4>], lengths: [usize; 3], out: &mut [u8]) {
        let (unit, cost) = (lengths[0] * size_of::<f32>(), out.len().saturating_mul(2));
        threads::split(out.len() / unit, cost, [Units { data: out, unit }], |range, [out]| {
            let targets = cast_slice_mut(out).chunks_exact_mut(lengths[0]);
            for (starts, out) in zip(Offsets::within(rows, [0; 4], range), targets) {
                let row = |at: usize| cast_slice(self.operands[at].bytes(starts[at], lengths[at]));
                let ((x, rest), tables) = (row(0).split_at(self.width), [row(1), row(2)]);
                match self.pairs {
                    Pairs::Halves => turn_halves(x, tables, out),
                    Pairs::Neighbours => turn_neighbours(x, tables, out),
                }
                if !rest.is_empty() {
                    out[self.width..].copy_from_slice(rest);
                }
            }
        });
    }

    /// For any other layout.
    fn by_pair(&self, rows: &[Axis<4>], steps: [isize; 4], lengths: [usize; 3], out: &mut [f32]) {
        let half = self.width / 2;
        for starts in Offsets::new(rows, [0; 4]) {
            let place = |at: usize, column: usize| starts[at] + column as isize * steps[at];
            let read = |at: usize, column| -> f32 {
                cast_slice(self.operands[at].bytes(place(at, column), 1))[0]
            };
            for pair in 0..half {
                let columns = match self.pairs {
                    Pairs::Halves => [pair, half + pair],
                    Pairs::Neighbours => [2 * pair, 2 * pair + 1],
                };
                let angles = if lengths[1] == half { [pair; 2] } else { columns };
                let tables = [1, 2].map(|table| angles.map(|column| read(table, column)));
                for (column, result) in zip(columns, turn(columns.map(|at| read(0, at)), tables)) {
                    out[place(3, column) as usize] = result;
                }
            }
            for column in self.width..lengths[0] {
                out[place(3, column) as usize] = read(0, column);
            }
        }
    }
}
