//! Operators as a user writes them, for `mechanism.cpp` to call.
#![forbid(unsafe_code)]

mod rejected;
mod writing;

use etbridge::executorch::{List, Operator, Scratch};
use etbridge::{
    ET_ScalarType, Error, FloatDType, Output, Scalar, TensorView, TypedView, with_dtype,
};

/// Tells the test what the function was given.
fn echo(values: impl IntoIterator<Item = f64>, out: Output) -> Result<(), Error> {
    let values: Vec<_> = values.into_iter().collect();
    out.resize_typed(&[values.len()])?.assign(values)
}

fn code(dtype: impl Into<ET_ScalarType>) -> f64 {
    f64::from(dtype.into() as i8)
}

fn plain(int: i64, float: f64, flag: bool, text: &str, out: Output) -> Result<(), Error> {
    let letters = text.chars().map(|letter| u32::from(letter).into());
    echo([int as f64, float, flag.into()].into_iter().chain(letters), out)
}

fn scalar(value: Scalar, out: Output) -> Result<(), Error> {
    let tagged = match value {
        Scalar::Bool(flag) => [0.0, flag.into()],
        Scalar::Int(int) => [1.0, int as f64],
        Scalar::Float(float) => [2.0, float],
    };
    echo(tagged, out)
}

fn dtypes(any: ET_ScalarType, float: FloatDType, out: Output) -> Result<(), Error> {
    echo([code(any), code(float)], out)
}

fn lists(
    ints: &[i64],
    floats: &[f64],
    flags: &[bool],
    dtypes: List<ET_ScalarType>,
    out: Output,
) -> Result<(), Error> {
    let numbers = ints.iter().map(|&int| int as f64).chain(floats.iter().copied());
    echo(numbers.chain(flags.iter().map(|&flag| flag.into())).chain(dtypes.iter().map(code)), out)
}

#[allow(clippy::too_many_arguments)]
fn optionals(
    int: Option<i64>,
    float: Option<f64>,
    flag: Option<bool>,
    scalar: Option<Scalar>,
    dtype: Option<ET_ScalarType>,
    text: Option<&str>,
    ints: Option<&[i64]>,
    tensor: Option<TensorView>,
    tensors: Option<List<TensorView>>,
    out: Output,
) -> Result<(), Error> {
    let values = [
        int.map(|int| int as f64),
        float,
        flag.map(f64::from),
        scalar.map(Scalar::to_f64),
        dtype.map(code),
        text.map(|text| text.len() as f64),
        ints.map(|ints| ints.len() as f64),
        tensor.map(|tensor| tensor.len() as f64),
        tensors.map(|tensors| tensors.len() as f64),
    ];
    echo(values.map(|value| value.unwrap_or(-1.0)), out)
}

fn join(tensors: List<TypedView<f32>>, out: Output) -> Result<(), Error> {
    echo(tensors.iter().flat_map(|tensor| tensor.iter().map(f64::from)), out)
}

fn lengths(tensors: List<Option<TensorView>>, out: Output) -> Result<(), Error> {
    echo(tensors.iter().map(|tensor| tensor.map_or(-1.0, |tensor| tensor.len() as f64)), out)
}

/// The sizes of both outs depend on the data.
fn partition(input: TypedView<f32>, negative: Output, rest: Output) -> Result<(), Error> {
    let count = input.iter().filter(|&x| x < 0.0).count();
    let mut negative = negative.resize_typed::<f32>(&[count])?;
    let mut rest = rest.resize_typed::<f32>(&[input.len() - count])?;
    let mut places = [&mut rest, &mut negative].map(|out| out.as_mut_slice().unwrap().iter_mut());
    input.iter().for_each(|x| *places[usize::from(x < 0.0)].next().unwrap() = x);
    Ok(())
}

fn sorted(scratch: Scratch, input: TypedView<i64>, out: Output) -> Result<(), Error> {
    let items = scratch.zeros::<i64>(input.len())?;
    // Added, so that scratch memory that was not zeroed shows.
    items.iter_mut().zip(input.iter()).for_each(|(item, value)| *item += value);
    items.sort_unstable();
    out.resize_typed(input.sizes())?.assign(items.iter().copied())
}

fn running_max(input: TensorView, out: Output) -> Result<(), Error> {
    with_dtype!(input.dtype(), T => {
        let mut best = None::<T>;
        let step = |x| *best.insert(best.filter(|best| best.gt(&x)).unwrap_or(x));
        out.resize_typed(input.sizes())?.assign(input.typed()?.iter().map(step))
    })
}

fn complain(text: &str, out: Output) -> Result<(), Box<dyn std::error::Error>> {
    out.resize(&[1])?;
    Err(text.into())
}

fn panic(how: &str, out: Output) {
    let len = out.resize(&[1]).unwrap().len();
    match how {
        "literal" => panic!("100%s"),
        "formatted" => panic!("{len} %n\nline"),
        "opaque" => std::panic::panic_any(len),
        _ => {}
    }
}

fn not_a_permutation(_: TensorView, _: &[i64], out: Output) -> Result<(), Error> {
    echo([42.0], out)
}

const ARGUMENTS: &[Operator] = etbridge::operators! {
    "test::plain.out(int i, float f, bool b, str text, *, Tensor(a!) out) -> Tensor(a!)" => plain,
    "test::scalar.out(Scalar value, *, Tensor(a!) out) -> Tensor(a!)" => scalar,
    "test::dtypes.out(ScalarType any, ScalarType real, *, Tensor(a!) out) -> Tensor(a!)" => dtypes,
    "test::lists.out(int[] ints=[0, 1], float[] floats, bool[] flags, ScalarType[] dtypes, *, Tensor(a!) out) -> Tensor(a!)" => lists,
    "test::optionals.out" => optionals,
    "test::join.out(Tensor[] tensors, *, Tensor(a!) out) -> Tensor(a!)" => join,
    "test::lengths.out(Tensor?[] tensors, *, Tensor(a!) out) -> Tensor(a!)" => lengths,
};

const BEHAVIOURS: &[Operator] = etbridge::operators! {
    "test::partition.out(Tensor input, *, Tensor(a!) negative, Tensor(b!) rest) -> (Tensor(a!), Tensor(b!))" => partition,
    "test::sorted.out(Tensor input, *, Tensor(a!) out) -> Tensor(a!)" => sorted,
    "test::running_max.out(Tensor input, *, Tensor(a!) out) -> Tensor(a!)" => running_max,
    "test::complain.out" => complain,
    "test::panic.out" => panic,
    "test::closure.out" => |int: i64, out: Output| echo([-int as f64], out),
    "aten::permute_copy.out" => not_a_permutation,
};

etbridge::export_operators!(ARGUMENTS, BEHAVIOURS, writing::OPERATORS, rejected::OPERATORS);

#[test]
fn scratch_and_lists_need_no_runtime() -> Result<(), Error> {
    let (mut bytes, mut out) = ([0xff; 31], [0_i64; 3]);
    let memory = etbridge::executorch::ScratchMemory::new(&mut bytes);
    let input = TypedView::from_slice(&[3, -1, 2], &[3])?;
    sorted(memory.scratch(), input, (&mut out).into())?;
    assert_eq!(out, [-1, 2, 3]);
    assert!(sorted(memory.scratch(), input, (&mut out).into()).is_err());

    let mut found = [0.0; 2];
    lengths(List::from(&[Some(*input), None][..]), (&mut found).into())?;
    assert_eq!(found, [3.0, -1.0]);
    Ok(())
}
