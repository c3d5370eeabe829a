//! Softmax and the norms.
#![allow(clippy::too_many_arguments, reason = "the schemas decide")]

use crate::executorch::operator::Operator;
use crate::ops::norm::layer_norm_over;
use crate::{Activation, Error, ErrorKind, Norm, Output, TensorView, TensorViewMut};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_log_softmax.out(Tensor self, int dim, bool half_to_float, *, Tensor(a!) out) -> Tensor(a!)" => log_softmax,
    "aten::_native_batch_norm_legit.no_stats_out(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))" => batch_norm,
    "aten::_native_batch_norm_legit_no_training.out(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float momentum, float eps, *, Tensor(a!) out0, Tensor(b!) out1, Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))" => batch_norm_inference,
    "aten::_softmax.out(Tensor self, int dim, bool half_to_float, *, Tensor(a!) out) -> Tensor(a!)" => softmax,
    "aten::native_group_norm.out(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, int group, float eps, *, Tensor(a!) out0, Tensor(b!) out1, Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))" => group_norm,
    "aten::native_layer_norm.out(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps, *, Tensor(a!) out0, Tensor(b!) out1, Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))" => layer_norm,
    "etbridge::normalize.out(Tensor input, str kind, int count, Tensor? weight, Tensor? bias, float eps, str activation, float[] parameters, *, Tensor(a!) out) -> Tensor(a!)" => normalize,
};

fn softmax(input: &TensorView, dim: i64, half_to_float: bool, out: Output) -> Result<(), Error> {
    refuse_widening(half_to_float)?;
    crate::softmax(input, dim, out)
}

fn log_softmax(
    input: &TensorView,
    dim: i64,
    half_to_float: bool,
    out: Output,
) -> Result<(), Error> {
    refuse_widening(half_to_float)?;
    crate::log_softmax(input, dim, out)
}

/// PyTorch does that only on a GPU.
fn refuse_widening(half_to_float: bool) -> Result<(), Error> {
    if half_to_float { Err(Error::invalid("half_to_float", "false, found true")) } else { Ok(()) }
}

fn layer_norm<'a>(
    input: &TensorView,
    shape: &[i64],
    weight: Option<&TensorView>,
    bias: Option<&TensorView>,
    eps: f64,
    out: Output<'a>,
    mean: Output<'a>,
    rstd: Output<'a>,
) -> Result<(), Error> {
    layer_norm_over(input, &mut shape.iter().copied(), [weight, bias], eps, out, Some([mean, rstd]))
}

fn group_norm<'a>(
    input: &TensorView,
    weight: Option<&TensorView>,
    bias: Option<&TensorView>,
    items: i64,
    channels: i64,
    area: i64,
    groups: i64,
    eps: f64,
    out: Output<'a>,
    mean: Output<'a>,
    rstd: Output<'a>,
) -> Result<(), Error> {
    if let [own_items, own_channels, rest @ ..] = input.sizes() {
        let own = [*own_items, *own_channels, rest.iter().product()];
        for (size, (found, name)) in
            own.into_iter().zip([(items, "N"), (channels, "C"), (area, "HxW")])
        {
            if size as i64 != found {
                return Err(ErrorKind::Limit {
                    expected: "the input's",
                    limit: size as i64,
                    found,
                }
                .at(name));
            }
        }
    }
    let not_positive = ErrorKind::Number { expected: "a positive number", found: groups };
    let groups = usize::try_from(groups).or(Err(not_positive.at("group")))?;
    crate::group_norm(input, groups, weight, bias, eps, out, Some([mean, rstd]))
}

/// With no running statistics, stock uses the batch's whatever `training` is.
fn batch_norm<'a>(
    input: &TensorView,
    weight: Option<&TensorView>,
    bias: Option<&TensorView>,
    _training: bool,
    _momentum: f64,
    eps: f64,
    out: Output<'a>,
    mean: Output<'a>,
    rstd: Output<'a>,
) -> Result<(), Error> {
    crate::batch_norm(input, weight, bias, eps, out, Some([mean, rstd]))
}

fn batch_norm_inference(
    input: &TensorView,
    weight: Option<&TensorView>,
    bias: Option<&TensorView>,
    running_mean: &TensorView,
    running_var: &TensorView,
    _momentum: f64,
    eps: f64,
    out: Output,
    no_mean: Output,
    no_rstd: Output,
) -> Result<(), Error> {
    no_mean.resize_into(&[0], &mut TensorViewMut::blank())?;
    no_rstd.resize_into(&[0], &mut TensorViewMut::blank())?;
    crate::batch_norm_inference(input, weight, bias, running_mean, running_var, eps, out)
}

fn normalize(
    input: &TensorView,
    kind: &str,
    count: i64,
    weight: Option<&TensorView>,
    bias: Option<&TensorView>,
    eps: f64,
    activation: &str,
    parameters: &[f64],
    out: Output,
) -> Result<(), Error> {
    let not_positive = ErrorKind::Number { expected: "a positive number", found: count };
    let count = usize::try_from(count).or(Err(not_positive.at("count")))?;
    let norm = match kind {
        "layer" => Norm::Layer(count),
        "rms" => Norm::Rms(count),
        "group" => Norm::Group(count),
        _ => return Err(Error::invalid("kind", "layer, rms or group, found another name")),
    };
    let activation = Activation::parse(activation, parameters)?;
    crate::normalize(input, norm, weight, bias, eps, activation, out)
}
