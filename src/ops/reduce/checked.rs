//! Each reduction's rules for its arguments. The public functions and the operators both start here.

use super::engine;
use super::method::Method;
use super::op::ReduceOp;
use super::plan::Cut;
use crate::tensor::{PerAxis, wrap_dim};
use crate::{ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut};

/// Which dimensions of an input are reduced, and whether the result keeps them, with size one.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    /// A bit for each dimension.
    mask: u32,
    keepdim: bool,
    /// How many elements go into each result.
    pub count: usize,
}

impl Selection {
    /// `dims`, or all of them if there are none.
    #[inline]
    pub fn new(input: &TensorView<'_>, dims: &[i64], keepdim: bool) -> Result<Self, Error> {
        if dims.is_empty() {
            return Ok(Self { mask: u32::MAX, keepdim, count: input.len() });
        }
        let mut selection = Self { keepdim, ..Self::NOTHING };
        for &dim in dims {
            let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
            if selection.has(dim) {
                return Err(Error::invalid("dim", "each dimension at most once, found one twice"));
            }
            selection.mask |= 1 << dim;
            selection.count *= input.sizes().get(dim).unwrap_or(&1);
        }
        Ok(selection)
    }

    /// Each element is a result of its own.
    pub const NOTHING: Self = Self { mask: 0, keepdim: false, count: 1 };

    #[inline]
    fn has(self, dim: usize) -> bool {
        self.mask >> dim & 1 != 0
    }

    /// Appends how each dimension of `input` is cut, and the sizes of the result.
    #[inline]
    fn apply(self, input: &TensorView<'_>, cuts: &mut PerAxis<Cut>, sizes: &mut PerAxis<usize>) {
        for (dim, &size) in input.sizes().iter().enumerate() {
            let (count, block) = if self.has(dim) { (1, size) } else { (size, 1) };
            cuts.push((count, block));
            if self.keepdim || !self.has(dim) {
                sizes.push(count);
            }
        }
    }
}

pub(crate) fn reduce(
    op: ReduceOp,
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
) -> Result<(), Error> {
    let method = match op {
        ReduceOp::Max | ReduceOp::Min => {
            out.expect_dtype(comparable(input, selection)?)?;
            Method::extreme(input.dtype(), op == ReduceOp::Min)
        }
        ReduceOp::Sum => {
            let (from, to) = summed_parts(input.dtype(), out.dtype())?;
            Method::sum(from, to)
        }
        ReduceOp::Prod => Method::product(real(input.dtype(), "self")?, real(out.dtype(), "out")?),
    };
    run(&method, input, selection, out)
}

pub(crate) fn mean(
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
) -> Result<(), Error> {
    let (from, to) = summed_parts(input.dtype(), out.dtype())?;
    // Unlike a sum, PyTorch's mean does not round the elements to a narrow result first.
    let to = if floating(to, "out")? == Dtype::Double { to } else { Dtype::Float };
    let method = Method { divisor: selection.count as f64, ..Method::sum(from, to) };
    run(&method, input, selection, out)
}

/// `names` are those of `var` and `mean`, for errors.
pub(crate) fn var(
    input: &TensorView<'_>,
    selection: Selection,
    correction: f64,
    (var, mean): (Output<'_>, Option<Output<'_>>),
    names: [&'static str; 2],
) -> Result<(), Error> {
    let from = floating(input.dtype(), "self")?;
    floating(var.dtype(), names[0])?;
    if let Some(mean) = &mean {
        floating(mean.dtype(), names[1])?;
    }
    let freedom = selection.count as f64 - correction;
    let method = Method { divisor: freedom.max(0.0), ..Method::moments(from) };
    match mean {
        Some(mean) => run_both(&method, input, selection, (var, mean), names),
        None => run(&method, input, selection, var),
    }
}

pub(crate) fn any(
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
) -> Result<(), Error> {
    if !input.dtype().is_number() {
        return Err(Error::dtype("bool or a number type", input.dtype()).at("self"));
    } else if !matches!(out.dtype(), Dtype::Bool | Dtype::Byte) {
        return Err(Error::dtype("Bool or Byte", out.dtype()).at("out"));
    }
    run(&Method::truth(input.dtype(), false), input, selection, out)
}

/// `selection` is one dimension or all. `names` are those of `values` and `indices`, for errors.
pub(crate) fn position(
    input: &TensorView<'_>,
    smallest: bool,
    selection: Selection,
    (values, indices): (Option<Output<'_>>, Output<'_>),
    names: [&'static str; 2],
) -> Result<(), Error> {
    let from = comparable(input, selection)?;
    match &values {
        Some(values) => values.expect_dtype(from).map_err(|error| error.at(names[0]))?,
        None if from == Dtype::Bool => return Err(Error::dtype("a number type", from).at("self")),
        None => {}
    }
    indices.expect_dtype(Dtype::Long).map_err(|error| error.at(names[1]))?;
    let method = Method::position(from, smallest);
    match values {
        Some(values) => run_both(&method, input, selection, (values, indices), names),
        None => run(&method, input, selection, indices),
    }
}

#[inline]
fn comparable(input: &TensorView<'_>, selection: Selection) -> Result<Dtype, Error> {
    if selection.count == 0 {
        return Err(Error::invalid("self", "elements to compare, found an empty dimension"));
    }
    real(input.dtype(), "self")
}

#[inline]
pub(crate) fn real(dtype: Dtype, argument: &'static str) -> Result<Dtype, Error> {
    let is_real = dtype.is_floating_point() || dtype.is_integral();
    is_real
        .then_some(dtype)
        .ok_or(Error::dtype("a real, integer or bool dtype", dtype).at(argument))
}

#[inline]
fn floating(dtype: Dtype, argument: &'static str) -> Result<Dtype, Error> {
    let refusal = Error::dtype("a floating-point dtype", dtype).at(argument);
    dtype.is_floating_point().then_some(dtype).ok_or(refusal)
}

/// The dtypes of the numbers that are added: a complex sum is two real ones.
#[inline]
fn summed_parts(from: Dtype, to: Dtype) -> Result<(Dtype, Dtype), Error> {
    match (from.complex_part(), to.complex_part()) {
        (Some(from), Some(to)) => Ok((from, to)),
        (Some(_), None) => Err(Error::dtype("a complex dtype, as the input has", to).at("out")),
        (None, _) => Ok((real(from, "self")?, real(to, "out")?)),
    }
}

/// Resizes `out`, and fills it.
pub(crate) fn run(
    method: &Method<'_>,
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
) -> Result<(), Error> {
    let (cuts, sizes) = (&mut PerAxis::new(), &mut PerAxis::new());
    selection.apply(input, cuts, sizes);
    let view = &mut TensorViewMut::blank();
    out.resize_into(sizes, view)?;
    engine::run(method, input, cuts, view, method.lone_result);
    Ok(())
}

/// [`run`] for both the values and the extras, which errors call by these `names`.
fn run_both(
    method: &Method<'_>,
    input: &TensorView<'_>,
    selection: Selection,
    outs: (Output<'_>, Output<'_>),
    names: [&'static str; 2],
) -> Result<(), Error> {
    let (cuts, sizes) = (&mut PerAxis::new(), &mut PerAxis::new());
    selection.apply(input, cuts, sizes);
    let (values, extras) = (&mut TensorViewMut::blank(), &mut TensorViewMut::blank());
    Output::resize_both(outs, [&**sizes; 2], (values, extras), names)?;
    engine::run_both(method, input, cuts, values, extras);
    Ok(())
}
