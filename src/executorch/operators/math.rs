//! Operators of arithmetic, comparison and selection.

use core::iter::zip;

use crate::executorch::list::List;
use crate::executorch::operator::Operator;
use crate::math::{MOST_INPUTS, MOST_STEPS, Step};
use crate::ops::numbers::within;
use crate::tensor::PerAxis;
use crate::{Error, ErrorKind, Input, Output, Scalar, TensorView, math};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::abs.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => abs,
    "aten::add.Scalar_out(Tensor self, Scalar other, Scalar alpha=1, *, Tensor(a!) out) -> Tensor(a!)" => add,
    "aten::add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)" => add,
    "aten::arange.start_out(Scalar start, Scalar end, Scalar step=1, *, Tensor(a!) out) -> Tensor(a!)" => arange,
    "aten::atan2.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => atan2,
    "aten::bitwise_and.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => bitwise_and,
    "aten::bitwise_not.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => bitwise_not,
    "aten::bitwise_or.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => bitwise_or,
    "aten::ceil.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => ceil,
    "aten::clamp.Tensor_out(Tensor self, Tensor? min=None, Tensor? max=None, *, Tensor(a!) out) -> Tensor(a!)" => clamp_tensor,
    "aten::clamp.out(Tensor self, Scalar? min=None, Scalar? max=None, *, Tensor(a!) out) -> Tensor(a!)" => clamp,
    "aten::cos.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => cos,
    "aten::div.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => div,
    "aten::div.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => div,
    "aten::div.out_mode(Tensor self, Tensor other, *, str? rounding_mode, Tensor(a!) out) -> Tensor(a!)" => div_rounding,
    "aten::elu.out(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1, *, Tensor(a!) out) -> Tensor(a!)" => elu,
    "aten::eq.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => eq,
    "aten::eq.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => eq,
    "aten::erf.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => erf,
    "aten::exp.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => exp,
    "aten::expm1.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => expm1,
    "aten::floor.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => floor,
    "aten::floor_divide.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => floor_divide,
    "aten::fmod.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => fmod,
    "aten::fmod.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => fmod,
    "aten::full.out(SymInt[] size, Scalar fill_value, *, Tensor(a!) out) -> Tensor(a!)" => full,
    "aten::full_like.out(Tensor self, Scalar fill_value, *, MemoryFormat? memory_format=None, Tensor(a!) out) -> Tensor(a!)" => full_like,
    "aten::ge.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => ge,
    "aten::ge.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => ge,
    "aten::gelu.out(Tensor self, *, str approximate=\"none\", Tensor(a!) out) -> Tensor(a!)" => gelu,
    "aten::gt.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => gt,
    "aten::gt.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => gt,
    "aten::hardtanh.out(Tensor self, Scalar min_val=-1, Scalar max_val=1, *, Tensor(a!) out) -> Tensor(a!)" => hardtanh,
    "aten::isinf.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => isinf,
    "aten::isnan.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => isnan,
    "aten::le.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => le,
    "aten::le.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => le,
    "aten::leaky_relu.out(Tensor self, Scalar negative_slope=0.01, *, Tensor(a!) out) -> Tensor(a!)" => leaky_relu,
    "aten::log.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => log,
    "aten::log10.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => log10,
    "aten::log1p.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => log1p,
    "aten::log2.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => log2,
    "aten::logical_and.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => logical_and,
    "aten::logical_not.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => logical_not,
    "aten::logical_or.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => logical_or,
    "aten::lt.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => lt,
    "aten::lt.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => lt,
    "aten::masked_fill.Scalar_out(Tensor self, Tensor mask, Scalar value, *, Tensor(a!) out) -> Tensor(a!)" => masked_fill,
    "aten::maximum.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => maximum,
    "aten::minimum.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => minimum,
    "aten::mul.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => mul,
    "aten::mul.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => mul,
    "aten::ne.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => ne,
    "aten::ne.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => ne,
    "aten::neg.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => neg,
    "aten::pow.Scalar_out(Scalar self, Tensor exponent, *, Tensor(a!) out) -> Tensor(a!)" => pow_tensor,
    "aten::pow.Tensor_Scalar_out(Tensor self, Scalar exponent, *, Tensor(a!) out) -> Tensor(a!)" => pow,
    "aten::pow.Tensor_Tensor_out(Tensor self, Tensor exponent, *, Tensor(a!) out) -> Tensor(a!)" => pow_tensor,
    "aten::reciprocal.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => reciprocal,
    "aten::relu.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => relu,
    "aten::remainder.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)" => remainder,
    "aten::remainder.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => remainder,
    "aten::round.decimals_out(Tensor self, *, int decimals, Tensor(a!) out) -> Tensor(a!)" => round_decimals,
    "aten::round.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => round,
    "aten::rsqrt.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => rsqrt,
    "aten::scalar_tensor.out(Scalar s, *, Tensor(a!) out) -> Tensor(a!)" => scalar_tensor,
    "aten::sigmoid.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => sigmoid,
    "aten::sign.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => sign,
    "aten::sin.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => sin,
    "aten::sqrt.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => sqrt,
    "aten::sub.Scalar_out(Tensor self, Scalar other, Scalar alpha=1, *, Tensor(a!) out) -> Tensor(a!)" => sub,
    "aten::sub.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)" => sub,
    "aten::tanh.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => tanh,
    "aten::trunc.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => trunc,
    "aten::where.self_out(Tensor condition, Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)" => select_where,
    "etbridge::elementwise.out(Tensor[] inputs, float[] numbers, int[] steps, *, Tensor(a!) out) -> Tensor(a!)" => elementwise,
};

/// Functions that hand these parameters, and an out, to the Rust API's function of the same name.
macro_rules! forward {
    ($($parameters:tt: $($name:ident)+;)*) => {$($(forward!(@one $name $parameters);)+)*};
    (@one $name:ident ($($parameter:ident: $ty:ty),+)) => {
        fn $name<'a>($($parameter: $ty,)+ out: Output<'a>) -> Result<(), Error> {
            math::$name($($parameter,)+ out)
        }
    };
}

forward! {
    (input: Input<'a>):
        abs bitwise_not ceil cos erf exp expm1 floor isinf isnan log log10 log1p log2 logical_not neg
        reciprocal relu round rsqrt sigmoid sign sin sqrt tanh trunc;
    (input: Input<'a>, other: Input<'a>):
        atan2 bitwise_and bitwise_or div eq floor_divide fmod ge gt le logical_and logical_or lt
        maximum minimum mul ne pow_tensor remainder;
    (start: Scalar, end: Scalar, step: Scalar): arange;
    (input: Input<'a>, alpha: Scalar, scale: Scalar, input_scale: Scalar): elu;
    (input: Input<'a>, decimals: i64): round_decimals;
    (input: Input<'a>, negative_slope: Scalar): leaky_relu;
    (input: Input<'a>, min: Option<Input<'a>>, max: Option<Input<'a>>): clamp_tensor;
    (input: Input<'a>, exponent: Scalar): pow;
    (input: Input<'a>, min: Option<Scalar>, max: Option<Scalar>): clamp;
    (input: Input<'a>, min_val: Scalar, max_val: Scalar): hardtanh;
    (condition: Input<'a>, input: Input<'a>, other: Input<'a>): select_where;
    (input: Input<'a>, mask: Input<'a>, value: Scalar): masked_fill;
}

fn add<'a>(input: Input<'a>, other: Input<'a>, alpha: Scalar, out: Output) -> Result<(), Error> {
    math::add_scaled(input, other, alpha, out)
}

fn sub<'a>(input: Input<'a>, other: Input<'a>, alpha: Scalar, out: Output) -> Result<(), Error> {
    math::sub_scaled(input, other, alpha, out)
}

fn div_rounding<'a>(
    input: Input<'a>,
    other: Input<'a>,
    rounding_mode: Option<&str>,
    out: Output,
) -> Result<(), Error> {
    match rounding_mode {
        None => math::div(input, other, out),
        Some("trunc") => math::div_trunc(input, other, out),
        Some("floor") => math::floor_divide(input, other, out),
        _ => Err(Error::invalid(
            "rounding_mode",
            "None, \"trunc\" or \"floor\", found another string",
        )),
    }
}

fn scalar_tensor(number: Scalar, out: Output) -> Result<(), Error> {
    let blame =
        |error: Error| if error.argument() == Some("fill_value") { error.at("s") } else { error };
    math::full(&[], number, out).map_err(blame)
}

fn gelu(input: Input, approximate: &str, out: Output) -> Result<(), Error> {
    match approximate {
        "none" => math::gelu(input, out),
        "tanh" => math::gelu_tanh(input, out),
        _ => Err(Error::invalid("approximate", "\"none\" or \"tanh\", found another string")),
    }
}

fn full(size: &[i64], fill_value: Scalar, out: Output) -> Result<(), Error> {
    let mut sizes = PerAxis::with_rank(size.len()).map_err(|error| error.at("size"))?;
    for (size, &found) in sizes.iter_mut().zip(size) {
        *size = within(found, [0, i32::MAX.into()], "size")? as usize;
    }
    math::full(&sizes, fill_value, out)
}

/// The dtype and the layout are the output's own.
fn full_like(
    input: Input,
    fill_value: Scalar,
    memory_format: Option<i64>,
    out: Output,
) -> Result<(), Error> {
    match memory_format {
        None | Some(0..=3) => math::full(input.sizes(), fill_value, out),
        Some(found) => Err(ErrorKind::OutOfRange { min: 0, max: 3, found }.at("memory_format")),
    }
}

/// `steps` has three integers for each: its code and its operands.
fn elementwise<'a>(
    inputs: List<'a, TensorView<'a>>,
    numbers: &[f64],
    steps: &[i64],
    out: Output,
) -> Result<(), Error> {
    let (codes, []) = steps.as_chunks() else {
        let kind =
            ErrorKind::Number { expected: "a length that 3 divides", found: steps.len() as i64 };
        return Err(kind.at("steps"));
    };
    math::check_lengths([inputs.len(), numbers.len(), codes.len()])?;
    let mut views = [TensorView::blank(); MOST_INPUTS];
    zip(&mut views, inputs.iter()).for_each(|(view, input)| *view = input);
    let mut steps = [Step::Neg(0); MOST_STEPS];
    for (step, &code) in zip(&mut steps, codes) {
        *step = Step::decode(code)?;
    }
    math::elementwise(&views[..inputs.len()], numbers, &steps[..codes.len()], out)
}
