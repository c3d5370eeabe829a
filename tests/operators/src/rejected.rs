//! Rows that must not compile. `CMakeLists.txt` builds with each in turn, and says what it must read.
#![allow(dead_code, reason = "each function serves one row")]

use etbridge::executorch::{List, Operator};
use etbridge::{Output, TensorView};

fn good(_: TensorView, _: Output) {}
fn narrow_float(_: f32, _: Output) {}
fn mutable_view(_: &mut TensorView, _: Output) {}
fn list_of_ints(_: List<i64>, _: Output) {}
fn returns_a_value(_: Output) -> i64 {
    0
}
fn no_output(_: TensorView) {}
fn output_first(_: Output, _: TensorView) {}
fn optional_output(_: Option<Output>, _: Output) {}
fn keeps_its_input(_: TensorView<'static>, _: Output) {}

pub const OPERATORS: &[Operator] = etbridge::operators! {
    "test::good.out" => good,
    #[cfg(rejected = "narrow_float")]
    "test::bad.out" => narrow_float,
    #[cfg(rejected = "mutable_view")]
    "test::bad.out" => mutable_view,
    #[cfg(rejected = "list_of_ints")]
    "test::bad.out" => list_of_ints,
    #[cfg(rejected = "returns_a_value")]
    "test::bad.out" => returns_a_value,
    #[cfg(rejected = "no_output")]
    "test::bad.out" => no_output,
    #[cfg(rejected = "output_first")]
    "test::bad.out" => output_first,
    #[cfg(rejected = "optional_output")]
    "test::bad.out" => optional_output,
    #[cfg(rejected = "keeps_its_input")]
    "test::bad.out" => keeps_its_input,
    #[cfg(rejected = "not_a_function")]
    "test::bad.out" => 7,
    #[cfg(rejected = "no_namespace")]
    "bad.out" => good,
    #[cfg(rejected = "odd_name")]
    "test::bad name.out" => good,
};

struct Mine;

#[cfg(rejected = "own_outcome")]
impl etbridge::executorch::Outcome for Mine {}
