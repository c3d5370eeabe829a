//! Several operations in one pass over memory. Each runs its own body, on blocks in the first cache.

use core::array::from_fn;
use core::iter::zip;

use bytemuck::cast_slice_mut;

use crate::driver::{broadcast, by_element};
use crate::kernels::math::arithmetic::{ABS, ADD, DIV, MAXIMUM, MINIMUM, MUL, NEG, SUB};
use crate::kernels::math::functions::{
    COS, ERF, EXP, GELU, GELU_TANH, LOG, RECIPROCAL, RSQRT, SIGMOID, SIN, SQRT, TANH,
};
use crate::kernels::math::{Bodies, Kernel};
use crate::kernels::with_zeros;
use crate::simd::CACHE_LINE;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Input, Output, TensorView, TensorViewMut};

pub(crate) const MOST_INPUTS: usize = 4;
pub(crate) const MOST_STEPS: usize = 16;
const MOST_NUMBERS: usize = 8;
/// For a block of each number, and of each result but the last.
const ROOM_BYTES: usize = 12 << 10;
/// A longer block would spare no more of the calls' time.
const BLOCK_BYTES: usize = 2048;

macro_rules! steps {
    ($($code:literal $name:ident($($operand:ident),+) = $bodies:ident $doc:literal,)*) => {
        /// An operation of [`elementwise`], with the places of its operands among the values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Step {
            $(#[doc = concat!("As [`", $doc, "`](super::", $doc, ").")]
            $name($(steps!(@place $operand)),+),)*
        }

        impl Step {
            /// The step that a program stores as its code and two operands. Codes never change.
            pub(crate) fn decode([code, operands @ ..]: [i64; 3]) -> Result<Self, Error> {
                // What is no `u8` is no value's place either.
                let operands = operands.map(|place| u8::try_from(place).unwrap_or(u8::MAX));
                match code {
                    $($code => {
                        let [$($operand,)+ ..] = operands;
                        Ok(Self::$name($($operand),+))
                    })*
                    found => Err(ErrorKind::Number { expected: "an operation's code", found }.at("steps")),
                }
            }

            /// Its body, and the work for an element beyond moving it.
            fn call(self) -> (Call, usize) {
                match self {
                    $(Self::$name($($operand),+) => {
                        (Call::from((of_floats(&$bodies), [$($operand),+])), $bodies.cost)
                    })*
                }
            }
        }
    };
    (@place $operand:ident) => { u8 };
}

steps! {
    0 Add(a, b) = ADD "add",
    1 Sub(a, b) = SUB "sub",
    2 Mul(a, b) = MUL "mul",
    3 Div(a, b) = DIV "div",
    4 Maximum(a, b) = MAXIMUM "maximum",
    5 Minimum(a, b) = MINIMUM "minimum",
    6 Neg(x) = NEG "neg",
    7 Abs(x) = ABS "abs",
    8 Exp(x) = EXP "exp",
    9 Log(x) = LOG "log",
    10 Sqrt(x) = SQRT "sqrt",
    11 Rsqrt(x) = RSQRT "rsqrt",
    12 Reciprocal(x) = RECIPROCAL "reciprocal",
    13 Sin(x) = SIN "sin",
    14 Cos(x) = COS "cos",
    15 Tanh(x) = TANH "tanh",
    16 Sigmoid(x) = SIGMOID "sigmoid",
    17 Erf(x) = ERF "erf",
    18 Gelu(x) = GELU "gelu",
    19 GeluTanh(x) = GELU_TANH "gelu_tanh",
}

fn of_floats<const N: usize>(bodies: &Bodies<N>) -> Kernel<N> {
    bodies.serving(Dtype::Float).expect("each step has a body for f32").1
}

/// A body, with the places of its operands.
#[derive(Clone, Copy)]
enum Call {
    Unary(Kernel<1>, [u8; 1]),
    Binary(Kernel<2>, [u8; 2]),
}

impl From<(Kernel<1>, [u8; 1])> for Call {
    fn from((kernel, places): (Kernel<1>, [u8; 1])) -> Self {
        Self::Unary(kernel, places)
    }
}

impl From<(Kernel<2>, [u8; 2])> for Call {
    fn from((kernel, places): (Kernel<2>, [u8; 2])) -> Self {
        Self::Binary(kernel, places)
    }
}

/// Runs `steps` on each element, with the bits that the separate operations would give.
///
/// The values that a step can name are the `inputs`, then the `numbers`, and then the results of the
/// steps before it. The last result goes to `out`. The inputs broadcast, and they and `out` are `f32`.
/// There are 1 to 4 inputs, up to 8 numbers, and 1 to 16 steps.
///
/// ```
/// use etbridge::TensorView;
/// use etbridge::math::{Step, elementwise};
///
/// let x = TensorView::from_slice(&[-3.0_f32, 2.0], &[2])?;
/// let mut out = [0.0_f32; 2];
/// // The values are x, 0.5, |x| and |x| * x.
/// elementwise(&[x], &[0.5], &[Step::Abs(0), Step::Mul(2, 0), Step::Add(3, 1)], &mut out)?;
/// assert_eq!(out, [-8.5, 4.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn elementwise<'o>(
    inputs: &[TensorView<'_>],
    numbers: &[f64],
    steps: &[Step],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(inputs, numbers, steps, out.into())
}

/// Checks how many inputs, numbers and steps there are.
pub(crate) fn check_lengths(lengths: [usize; 3]) -> Result<(), Error> {
    let limits = [
        ("inputs", 1..=MOST_INPUTS, "1 to 4 tensors"),
        ("numbers", 0..=MOST_NUMBERS, "at most 8 numbers"),
        ("steps", 1..=MOST_STEPS, "1 to 16 steps"),
    ];
    zip(lengths, limits).try_for_each(|(len, (name, range, expected))| match range.contains(&len) {
        true => Ok(()),
        false => Err(ErrorKind::Number { expected, found: len as i64 }.at(name)),
    })
}

fn run(
    inputs: &[TensorView<'_>],
    numbers: &[f64],
    steps: &[Step],
    out: Output<'_>,
) -> Result<(), Error> {
    check_lengths([inputs.len(), numbers.len(), steps.len()])?;
    if let Some(input) = inputs.iter().find(|input| input.dtype != Dtype::Float) {
        return Err(ErrorKind::Dtype { expected: Dtype::Float, found: input.dtype }.at("inputs"));
    }
    let mut calls = [steps[0].call().0; MOST_STEPS];
    let mut cost = (inputs.len() + 1) * size_of::<f32>();
    for (known, (call, step)) in zip(inputs.len() + numbers.len().., zip(&mut calls, steps)) {
        let (own, work) = step.call();
        let (Call::Unary(_, [a @ b]) | Call::Binary(_, [a, b])) = own;
        if usize::from(a.max(b)) >= known {
            return Err(Error::invalid(
                "steps",
                "operands that come before their step, found another",
            ));
        }
        (*call, cost) = (own, cost + work + 1);
    }
    let all: [Input<'_>; MOST_INPUTS] = from_fn(|at| (&inputs[at % inputs.len()]).into());
    let sizes = broadcast(&all, &["inputs"; MOST_INPUTS])?;
    out.expect_dtype(Dtype::Float)?;
    let view = &mut TensorViewMut::blank();
    out.resize_region(&sizes, view)?;
    let program = Program { numbers, calls: &calls[..steps.len()], cost };
    match inputs.len() {
        1 => program.run::<1>(&all, view),
        2 => program.run::<2>(&all, view),
        3 => program.run::<3>(&all, view),
        _ => program.run::<MOST_INPUTS>(&all, view),
    }
}

struct Program<'a> {
    numbers: &'a [f64],
    calls: &'a [Call],
    /// The work for an element, in bytes copied or what takes as long.
    cost: usize,
}

impl Program<'_> {
    #[inline(never)]
    fn run<const N: usize>(
        &self,
        inputs: &[Input<'_>],
        out: &mut TensorViewMut<'_>,
    ) -> Result<(), Error> {
        let sources: [_; N] = from_fn(|at| inputs[at].read_as(Dtype::Float));
        let sinks = [out.write_as(Dtype::Float)];
        by_element(sources, sinks, self.cost, &|_, inputs, [out]| self.apply(&inputs, out))
    }

    /// Sets a run of the output from runs of the inputs.
    #[inline(never)]
    fn apply(&self, inputs: &[&[u8]], out: &mut [u8]) {
        let slots = self.numbers.len() + self.calls.len() - 1;
        let most = BLOCK_BYTES.min(ROOM_BYTES / slots.max(1) / CACHE_LINE * CACHE_LINE);
        let block = most.min(out.len().next_multiple_of(CACHE_LINE));
        with_zeros::<ROOM_BYTES, _>(slots * block, |room| {
            for (&number, slot) in zip(self.numbers, room.chunks_mut(block)) {
                cast_slice_mut(slot).fill(number as f32);
            }
            for (start, out) in zip((0..).step_by(block), out.chunks_mut(block)) {
                let len = out.len();
                for (slot, call) in zip(self.numbers.len().., self.calls) {
                    let (known, rest) = room.split_at_mut(slot * block);
                    let target = if slot == slots { &mut *out } else { &mut rest[..len] };
                    let value = |place: u8| match usize::from(place).checked_sub(inputs.len()) {
                        None => &inputs[usize::from(place)][start..][..len],
                        Some(slot) => &known[slot * block..][..len],
                    };
                    match *call {
                        Call::Unary(kernel, [x]) => kernel([value(x)], target),
                        Call::Binary(kernel, [a, b]) => kernel([value(a), value(b)], target),
                    }
                }
            }
        });
    }
}
