//! Each reduction's rules for its dtypes. The public functions and the operators both start here.

use super::ReduceOp;
use super::engine;
use super::method::Method;
pub(crate) use super::plan::Selection;
use super::sink::{EXTRAS, Sink, VALUES};
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut};

pub(crate) fn reduce(
    op: ReduceOp,
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
) -> Result<(), Error> {
    let method = match op {
        ReduceOp::Max | ReduceOp::Min => {
            let method = extreme(input, op == ReduceOp::Min, selection)?;
            out.expect_dtype(input.dtype())?;
            method
        }
        ReduceOp::Sum => {
            let (from, to) = summed_parts(input.dtype(), out.dtype())?;
            Method::sum(from, to)
        }
        ReduceOp::Prod => Method::product(real(input.dtype(), "self")?, real(out.dtype(), "out")?),
    };
    run(&method, input, selection, out, VALUES)
}

/// The extreme of all elements, into any dtype of the same kind or a wider one.
#[cfg(feature = "executorch")]
pub(crate) fn overall_extreme(
    input: &TensorView<'_>,
    smallest: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    let selection = Selection::new(input, &[], false)?;
    let method = extreme(input, smallest, selection)?;
    let kind = |dtype: Dtype| (dtype.is_floating_point(), dtype != Dtype::Bool);
    if kind(real(out.dtype(), "out")?) < kind(input.dtype()) {
        out.expect_dtype(input.dtype())?;
    }
    run(&method, input, selection, out, VALUES)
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
    run(&method, input, selection, out, VALUES)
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
        None => run(&method, input, selection, var, VALUES),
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
    run(&Method::truth(input.dtype(), false), input, selection, out, VALUES)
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
        None => run(&method, input, selection, indices, EXTRAS),
    }
}

#[inline]
fn extreme(input: &TensorView<'_>, smallest: bool, selection: Selection) -> Result<Method, Error> {
    Ok(Method::extreme(comparable(input, selection)?, smallest))
}

#[inline]
fn comparable(input: &TensorView<'_>, selection: Selection) -> Result<Dtype, Error> {
    if selection.count == 0 {
        return Err(Error::invalid("self", "elements to compare, found an empty dimension"));
    }
    real(input.dtype(), "self")
}

#[inline]
fn real(dtype: Dtype, argument: &'static str) -> Result<Dtype, Error> {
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

/// Resizes `out`, and fills it with the method's values or its extras, as `which` says.
fn run(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    out: Output<'_>,
    which: usize,
) -> Result<(), Error> {
    let (sizes, view) = (&mut PerAxis::new(), &mut TensorViewMut::blank());
    selection.result_sizes(input, sizes);
    out.resize_into(sizes, view)?;
    fill(method, input, selection, view, which);
    Ok(())
}

/// [`run`] for both the values and the extras, which errors call by these `names`.
fn run_both(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    outs: (Output<'_>, Output<'_>),
    names: [&'static str; 2],
) -> Result<(), Error> {
    let sizes = &mut PerAxis::new();
    selection.result_sizes(input, sizes);
    let (values, extras) = (&mut TensorViewMut::blank(), &mut TensorViewMut::blank());
    Output::resize_both(outs, [&**sizes; 2], (values, extras), names)?;
    if values.layout.matches(&extras.layout) {
        let sinks = &mut [
            Sink { data: values.data, dtype: values.dtype },
            Sink { data: extras.data, dtype: extras.dtype },
        ];
        engine::run(method, input, selection, &values.layout, sinks);
    } else {
        fill(method, input, selection, values, VALUES);
        fill(method, input, selection, extras, EXTRAS);
    }
    Ok(())
}

#[inline(always)]
fn fill(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    out: &mut TensorViewMut<'_>,
    which: usize,
) {
    let sinks = &mut [(); 2].map(|()| Sink { data: &mut [], dtype: Dtype::Byte });
    sinks[which] = Sink { data: out.data, dtype: out.dtype.complex_part().unwrap_or(out.dtype) };
    engine::run(method, input, selection, &out.layout, sinks);
}
