//! Operators that reduce dimensions.

use crate::executorch::operator::Operator;
use crate::ops::reduce::checked::{self, Selection};
use crate::ops::reduce::method::Method;
use crate::{ET_ScalarType, Error, ErrorKind, Output, ReduceOp, Scalar, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::amax.out(Tensor self, int[1] dim=[], bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => amax,
    "aten::amin.out(Tensor self, int[1] dim=[], bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => amin,
    "aten::any.all_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => any_all,
    "aten::any.dims_out(Tensor self, int[]? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => any_dims,
    "aten::any.out(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => any,
    "aten::argmax.out(Tensor self, int? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => argmax,
    "aten::argmin.out(Tensor self, int? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => argmin,
    "aten::max.dim_max(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) max, Tensor(b!) max_values) -> (Tensor(a!) values, Tensor(b!) indices)" => max_dim,
    "aten::max.unary_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => max_all,
    "aten::mean.dtype_out(Tensor self, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => mean_all,
    "aten::mean.out(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => mean,
    "aten::min.dim_min(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) min, Tensor(b!) min_indices) -> (Tensor(a!) values, Tensor(b!) indices)" => min_dim,
    "aten::min.unary_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => min_all,
    "aten::prod.int_out(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => prod,
    "aten::prod.out(Tensor self, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => prod_all,
    "aten::sum.IntList_out(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => sum,
    "aten::var.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, Tensor(a!) out) -> Tensor(a!)" => var_correction,
    "aten::var.out(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)" => var,
    "aten::var_mean.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, Tensor(a!) out0, Tensor(b!) out1) -> (Tensor(a!), Tensor(b!))" => var_mean,
};

type Outcome = Result<(), Error>;
type Dims<'a> = Option<&'a [i64]>;
type Dtype = Option<ET_ScalarType>;

fn check_dtype(dtype: Dtype, out: &Output) -> Outcome {
    match (dtype, out.dtype()) {
        (Some(found), expected) if found != expected => {
            Err(ErrorKind::Dtype { expected, found }.at("dtype"))
        }
        _ => Ok(()),
    }
}

fn sum(input: &TensorView, dim: Dims, keepdim: bool, dtype: Dtype, out: Output) -> Outcome {
    check_dtype(dtype, &out)?;
    // Stock sums nothing to zeros, even between real and complex dtypes.
    let input = match input.is_empty() {
        true => &TensorView::from_bytes(out.dtype(), &[], input.sizes())?,
        false => input,
    };
    crate::reduce(ReduceOp::Sum, input, dim.unwrap_or_default(), keepdim, out)
}

fn prod(input: &TensorView, dim: i64, keepdim: bool, dtype: Dtype, out: Output) -> Outcome {
    check_dtype(dtype, &out)?;
    crate::reduce(ReduceOp::Prod, input, &[dim], keepdim, out)
}

fn prod_all(input: &TensorView, dtype: Dtype, out: Output) -> Outcome {
    check_dtype(dtype, &out)?;
    crate::reduce(ReduceOp::Prod, input, &[], false, out)
}

fn mean(input: &TensorView, dim: Dims, keepdim: bool, dtype: Dtype, out: Output) -> Outcome {
    check_dtype(dtype, &out)?;
    if dtype.is_none() && input.dtype().is_integral() {
        return Err(Error::dtype("floats, unless dtype is given", input.dtype()).at("self"));
    }
    crate::mean(input, dim.unwrap_or_default(), keepdim, out)
}

fn mean_all(input: &TensorView, dtype: Dtype, out: Output) -> Outcome {
    mean(input, None, false, dtype, out)
}

fn amax(input: &TensorView, dim: &[i64], keepdim: bool, out: Output) -> Outcome {
    crate::reduce(ReduceOp::Max, input, dim, keepdim, out)
}

fn amin(input: &TensorView, dim: &[i64], keepdim: bool, out: Output) -> Outcome {
    crate::reduce(ReduceOp::Min, input, dim, keepdim, out)
}

fn max_all(input: &TensorView, out: Output) -> Outcome {
    overall_extreme(input, false, out)
}

fn min_all(input: &TensorView, out: Output) -> Outcome {
    overall_extreme(input, true, out)
}

/// The extreme of all elements, into any dtype of the same kind or a wider one.
fn overall_extreme(input: &TensorView, smallest: bool, out: Output) -> Outcome {
    let (from, to) = (checked::real(input.dtype(), "self")?, checked::real(out.dtype(), "out")?);
    if !from.can_cast(to) {
        out.expect_dtype(from)?;
    }
    // Stock converts the elements first. That shows where integers wrap, and where there are none,
    // since it then gives the far end of the out's dtype, at which a fold starts.
    let mut method =
        Method::extreme(if to.is_integral() || input.is_empty() { to } else { from }, smallest);
    method.route[0] = from;
    checked::run(&method, input, Selection::new(input, &[], false)?, out)
}

fn max_dim(input: &TensorView, dim: i64, keepdim: bool, max: Output, indices: Output) -> Outcome {
    let selection = Selection::new(input, &[dim], keepdim)?;
    checked::position(input, false, selection, (Some(max), indices), ["max", "max_values"])
}

fn min_dim(input: &TensorView, dim: i64, keepdim: bool, min: Output, indices: Output) -> Outcome {
    let selection = Selection::new(input, &[dim], keepdim)?;
    checked::position(input, true, selection, (Some(min), indices), ["min", "min_indices"])
}

fn argmax(input: &TensorView, dim: Option<i64>, keepdim: bool, out: Output) -> Outcome {
    crate::argmax(input, dim, keepdim, out)
}

fn argmin(input: &TensorView, dim: Option<i64>, keepdim: bool, out: Output) -> Outcome {
    crate::argmin(input, dim, keepdim, out)
}

fn var(input: &TensorView, dim: Dims, unbiased: bool, keepdim: bool, out: Output) -> Outcome {
    crate::var(input, dim.unwrap_or_default(), unbiased.into(), keepdim, out)
}

fn var_correction(
    input: &TensorView,
    dim: Dims,
    correction: Option<Scalar>,
    keepdim: bool,
    out: Output,
) -> Outcome {
    let correction = correction.map_or(1.0, Scalar::to_f64);
    crate::var(input, dim.unwrap_or_default(), correction, keepdim, out)
}

fn var_mean(
    input: &TensorView,
    dim: Dims,
    correction: Option<Scalar>,
    keepdim: bool,
    var: Output,
    mean: Output,
) -> Outcome {
    let selection = Selection::new(input, dim.unwrap_or_default(), keepdim)?;
    let correction = correction.map_or(1.0, Scalar::to_f64);
    checked::var(input, selection, correction, (var, Some(mean)), ["out0", "out1"])
}

fn any(input: &TensorView, dim: i64, keepdim: bool, out: Output) -> Outcome {
    crate::any(input, &[dim], keepdim, out)
}

fn any_all(input: &TensorView, out: Output) -> Outcome {
    crate::any(input, &[], false, out)
}

/// Alone among the reductions, this takes an empty list to mean no dimension.
fn any_dims(input: &TensorView, dim: Dims, keepdim: bool, out: Output) -> Outcome {
    match dim {
        Some([]) => checked::any(input, Selection::NOTHING, out),
        _ => crate::any(input, dim.unwrap_or_default(), keepdim, out),
    }
}
