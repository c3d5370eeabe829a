//! Operators on the driver, and each way in which one can write.

use etbridge::executorch::{List, Operator};
use etbridge::{
    Error, Input, Output, Outputs, TensorView, TensorViewMut, copy, lanes, map, update,
};

fn swiglu(gate: Input, up: Input, out: Output) -> Result<(), Error> {
    map([gate, up], out, lanes!(|gate, up| gate * gate.sigmoid() * up))
}

/// Writes to memory of its own, where an input that is in place cannot be read.
fn detour(input: Input, out: Output) -> Result<(), Error> {
    let mut doubled = [0.0_f32; 2];
    map([input], &mut doubled, lanes!(|x| x + x))?;
    out.resize_typed(&[2])?.assign(doubled)
}

/// Resizes its out by itself, which must not wipe an input that is the same elements.
fn twice(input: Input, out: Output) -> Result<(), Error> {
    map([input], &mut out.resize(input.sizes())?, lanes!(|x| x + x))
}

fn append(
    mut cache: TensorViewMut,
    row: TensorView,
    position: i64,
    out: Output,
) -> Result<(), Error> {
    let mut count = out.resize_typed(&[])?;
    copy(&row, &mut cache.region().select(0, position)?)?;
    count.assign([position + 1])
}

fn accumulate(mut total: TensorViewMut, step: Input) -> Result<(), Error> {
    update(&mut total, [step], lanes!(|total, step| total + step))
}

fn unbind(input: TensorView, mut outs: Outputs) -> Result<(), Error> {
    for index in 0..outs.len() {
        outs.check(index, input.dtype(), input.select(0, index as i64)?.sizes())?;
    }
    outs.zip(0..).try_for_each(|(out, index)| copy(&input.select(0, index)?, out))
}

/// Sets its first element to the sum of what it finds in its out, read in one of three ways.
fn peek(way: i64, out: Output) -> Result<(), Error> {
    let mut out = out.resize_typed::<u8>(&[4])?;
    let found: Vec<u8> = match way {
        0 => out.view().typed()?.iter().collect(),
        1 => out.as_mut_slice().unwrap().to_vec(),
        _ => (0..4).map(|index| *out.get_mut(&[index]).unwrap()).collect(),
    };
    *out.get_mut(&[0]).unwrap() = 1 + found.iter().fold(0, |bits, byte| bits | byte) / 2;
    Ok(())
}

/// Ignores that its first out cannot grow, and tells the length that the first item then has.
fn stubborn(tensors: List<TensorView>, first: Output, second: Output) -> Result<(), Error> {
    let is_refused = first.resize(&[3]).is_err();
    second.resize_typed(&[2])?.assign([is_refused.into(), tensors.get(0).unwrap().len() as i64])
}

fn on_threads(first: Output, second: Output) {
    std::thread::scope(|scope| {
        for (out, len) in [(first, 2), (second, 3)] {
            scope.spawn(move || out.resize_typed(&[len]).unwrap().assign(vec![len as i64; len]));
        }
    });
}

pub const OPERATORS: &[Operator] = etbridge::operators! {
    "test::swiglu.out(Tensor gate, Tensor up, *, Tensor(a!) out) -> Tensor(a!)" => swiglu,
    "test::detour.out(Tensor input, *, Tensor(a!) out) -> Tensor(a!)" => detour,
    "test::twice.out" => twice,
    "test::out_as_view.out(*, Tensor(a!) out) -> Tensor(a!)" => |_: TensorViewMut| (),
    "test::append.out(Tensor(b!) cache, Tensor row, int position, *, Tensor(a!) out) -> Tensor(a!)" => append,
    "test::accumulate_(Tensor(a!) total, Tensor step) -> Tensor(a!)" => accumulate,
    "test::unbind.out(Tensor input, *, Tensor(a!)[] out) -> ()" => unbind,
    "test::peek.out" => peek,
    "test::stubborn.out" => stubborn,
    "test::on_threads.out" => on_threads,
};
