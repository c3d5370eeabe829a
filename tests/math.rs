//! The math family against naive loops, in any layout and on every SIMD level. tests/reference has
//! PyTorch's answers, and src/simd/tests the accuracy of the functions.
#![cfg(all(feature = "math", feature = "alloc"))]

mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating};
use etbridge::{
    DType, ET_ScalarType, Error, F8E4M3Fn, Input, Output, Scalar, Tensor, TensorView,
    TensorViewMut, bf16, f16, math,
};

type Operation = fn([Input<'_>; 3], Output<'_>) -> Result<(), Error>;

/// An operation of up to three inputs, and what it gives for one element of each.
struct Case<T, R> {
    name: &'static str,
    run: Operation,
    oracle: fn([T; 3]) -> R,
}

macro_rules! cases {
    ($(|$a:pat_param, $b:pat_param, $c:pat_param| $name:ident($($argument:expr),*) => $oracle:expr;)*) => {
        [$(#[allow(unused_variables)] Case {
            name: stringify!($name($($argument),*)),
            run: |[$a, $b, $c], out| math::$name($($argument,)* out),
            oracle: |[$a, $b, $c]| $oracle,
        }),*]
    };
}

/// Sizes that broadcast to `sizes`: some are one, and some of the first are left out.
fn narrowed(rng: &mut Rng, sizes: &[usize]) -> Vec<usize> {
    let kept = &sizes[if rng.bool() { 0 } else { rng.usize(..=sizes.len()) }..];
    kept.iter().map(|&size| if rng.u8(..4) == 0 { 1 } else { size }).collect()
}

fn broadcast_at<T: DType>(tensor: &Strided<T>, index: &[usize]) -> T {
    let own = &index[index.len() - tensor.sizes.len()..];
    tensor.at(&own.iter().zip(&tensor.sizes).map(|(at, size)| at % size).collect::<Vec<_>>())
}

/// Runs each case on random layouts. The first input has the result's sizes; the others broadcast.
fn check<T: DType, R: DType>(
    cases: &[Case<T, R>],
    draw: fn(&mut Rng) -> T,
    agrees: fn(R, R) -> bool,
) {
    let rng = &mut Rng::with_seed(1);
    for case in cases {
        for round in 0..12 {
            let sizes = if round == 0 { vec![3, 1111] } else { random_sizes(rng, 5, 500) };
            let shapes = [sizes.clone(), narrowed(rng, &sizes), narrowed(rng, &sizes)];
            let inputs = shapes.map(|sizes| Strided::random(rng, &sizes, draw));
            let expected: Vec<R> = indices(&sizes)
                .map(|index| {
                    (case.oracle)(inputs.each_ref().map(|input| broadcast_at(input, &index)))
                })
                .collect();
            let views = inputs.each_ref().map(Strided::view);
            let mut first: Option<Vec<R>> = None;
            for_each_level(|level| {
                let mut out = Strided::random_dense(rng, &sizes, |_| R::from_f64(77.0));
                let view = &mut out.view_mut();
                without_allocating(|| (case.run)(views.each_ref().map(Input::from), view.into()))
                    .unwrap();
                let found = out.to_vec();
                let first = first.get_or_insert_with(|| found.clone());
                for (at, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                    assert!(
                        agrees(found, expected) && same(found, first[at]),
                        "{} of {} {sizes:?} on {level}: element {at} is {}, not {}",
                        case.name,
                        T::SCALAR_TYPE,
                        found.to_f64(),
                        expected.to_f64(),
                    );
                }
            });
        }
    }
}

fn draw_float<T: DType>(rng: &mut Rng) -> T {
    const EDGES: [f64; 7] = [0.0, -0.0, 1.0, 2.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    T::from_f64(if rng.u8(..4) == 0 { EDGES[rng.usize(..7)] } else { rng.f64() * 8.0 - 4.0 })
}

fn comparisons<T: DType + PartialOrd>() -> [Case<T, bool>; 9] {
    cases! {
        |a, b, _| eq(a, b) => a == b;
        |a, b, _| ne(a, b) => a != b;
        |a, b, _| lt(a, b) => a < b;
        |a, b, _| le(a, b) => a <= b;
        |a, b, _| gt(a, b) => a > b;
        |a, b, _| ge(a, b) => a >= b;
        |a, _, _| logical_not(a) => a.to_f64() == 0.0;
        |a, b, _| logical_and(a, b) => a.to_f64() != 0.0 && b.to_f64() != 0.0;
        |a, b, _| logical_or(a, b) => a.to_f64() != 0.0 || b.to_f64() != 0.0;
    }
}

/// `f64` has digits enough that rounding its result again gives the correctly rounded one.
fn check_exact_floats<T: DType + PartialOrd>() {
    fn of<T: DType>(a: T, b: T, f: fn(f64, f64) -> f64) -> T {
        T::from_f64(f(a.to_f64(), b.to_f64()))
    }
    let cases: &[Case<T, T>] = &cases! {
        |a, b, _| add(a, b) => of(a, b, |a, b| a + b);
        |a, b, _| sub(a, b) => of(a, b, |a, b| a - b);
        |a, b, _| sub_scaled(a, b, 4) => of(a, b, |a, b| a - 4.0 * b);
        |a, b, _| mul(a, b) => of(a, b, |a, b| a * b);
        |a, b, _| div(a, b) => of(a, b, |a, b| a / b);
        |a, _, _| div(3, a) => of(a, a, |a, _| 3.0 / a);
        |a, _, _| sqrt(a) => of(a, a, |a, _| a.sqrt());
        |a, _, _| neg(a) => of(a, a, |a, _| -a);
        |a, _, _| abs(a) => of(a, a, |a, _| a.abs());
        |a, _, _| pow(a, 1) => a;
        |a, _, _| pow(a, 2) => of(a, a, |a, _| a * a);
        |a, _, _| relu(a) => of(a, a, |a, _| if a < 0.0 { 0.0 } else { a });
        |a, _, _| hardtanh(a, -1, 2.5) => of(a, a, |a, _| a.clamp(-1.0, 2.5));
        |a, b, _| maximum(a, b) => if b > a || b.to_f64().is_nan() { b } else { a };
        |a, b, _| minimum(a, b) => if b < a || b.to_f64().is_nan() { b } else { a };
        |a, b, c| clamp_tensor(a, Some(b), Some(c)) => {
            let raised = if b > a || b.to_f64().is_nan() { b } else { a };
            if c < raised || c.to_f64().is_nan() { c } else { raised }
        };
        |a, _, _| floor(a) => of(a, a, |a, _| a.floor());
        |a, _, _| ceil(a) => of(a, a, |a, _| a.ceil());
        |a, _, _| round(a) => of(a, a, |a, _| a.round_ties_even());
        |a, _, _| trunc(a) => of(a, a, |a, _| a.trunc());
        |a, _, _| sign(a) => of(a, a, |a, _| if a.abs() > 0.0 { a.signum() } else { 0.0 });
        |a, b, _| fmod(a, b) => of(a, b, |a, b| a % b);
        |a, _, _| leaky_relu(a, 0.25) => of(a, a, |a, _| if a > 0.0 { a } else { a / 4.0 });
    };
    check(cases, draw_float, same);
    check(&comparisons::<T>(), draw_float, same);
}

#[test]
fn floats_are_correctly_rounded() {
    check_exact_floats::<f32>();
    check_exact_floats::<f64>();
    check_exact_floats::<f16>();
    check_exact_floats::<bf16>();
}

#[test]
fn functions_are_close_to_those_of_f64() {
    fn of(x: f32, f: fn(f64) -> f64) -> f32 {
        f(x.into()) as f32
    }
    let cases: &[Case<f32, f32>] = &cases! {
        |x, _, _| exp(x) => of(x, f64::exp);
        |x, _, _| log(x) => of(x, f64::ln);
        |x, _, _| expm1(x) => of(x, f64::exp_m1);
        |x, _, _| log1p(x) => of(x, f64::ln_1p);
        |x, _, _| log2(x) => of(x, f64::log2);
        |x, _, _| log10(x) => of(x, f64::log10);
        |x, _, _| elu(x, 2, 3, 0.5) => of(x, |x| 3.0 * if x < 0.0 { 2.0 * (x / 2.0).exp_m1() } else { x });
        |y, x, _| atan2(y, x) => f64::from(y).atan2(x.into()) as f32;
        |x, y, _| pow_tensor(x, y) => f64::from(x).powf(y.into()) as f32;
        |x, _, _| rsqrt(x) => of(x, |x| 1.0 / x.sqrt());
        |x, _, _| reciprocal(x) => 1.0 / x;
        |x, _, _| sin(x) => of(x, f64::sin);
        |x, _, _| cos(x) => of(x, f64::cos);
        |x, _, _| tanh(x) => of(x, f64::tanh);
        |x, _, _| sigmoid(x) => of(x, |x| 1.0 / (1.0 + (-x).exp()));
        |x, _, _| erf(x) => of(x, libm::erf);
        |x, _, _| gelu(x) => of(x, |x| x * (1.0 + libm::erf(x / 2.0_f64.sqrt())) / 2.0);
        |x, _, _| pow(x, 3) => of(x, |x| x.powi(3));
        |x, _, _| pow(x, -7) => of(x, |x| x.powi(-7));
        |x, _, _| pow(x, 1.25) => of(x, |x| x.powf(1.25));
    };
    check(cases, draw_float, |a, b| same(a, b) || a.to_bits().abs_diff(b.to_bits()) <= 5);
}

macro_rules! check_integers {
    ($($ty:ident)*) => {$({
        let draw = |rng: &mut Rng| if rng.bool() { rng.$ty(..) } else { rng.$ty(0..3) };
        let cases: &[Case<$ty, $ty>] = &cases! {
            |a, b, _| add(a, b) => a.wrapping_add(b);
            |a, b, _| sub_scaled(a, b, 3) => a.wrapping_sub(b.wrapping_mul(3));
            |a, b, _| mul(a, b) => a.wrapping_mul(b);
            |a, _, _| neg(a) => a.wrapping_neg();
            |a, _, _| abs(a) => i128::from(a).unsigned_abs() as $ty;
            |a, _, _| pow(a, 127) => a.wrapping_pow(127);
            |a, b, _| maximum(a, b) => a.max(b);
            |a, _, _| clamp(a, Some(Scalar::Int(2)), None) => a.max(2);
            |a, _, _| bitwise_not(a) => !a;
            |a, b, _| bitwise_and(a, b) => a & b;
            |a, b, _| bitwise_or(a, b) => a | b;
        };
        check(cases, draw, same);
        check(&comparisons::<$ty>(), draw, same);
    })*};
}

#[test]
fn integers_wrap() {
    check_integers!(u8 i8 u16 i32 u32 i64 u64);
}

macro_rules! check_quotients {
    ($($ty:ident)*) => {$({
        fn down(a: $ty, b: $ty) -> i128 {
            (i128::from(a) * i128::from(b).signum()).div_euclid(i128::from(b).abs())
        }
        let cases: &[Case<$ty, $ty>] = &cases! {
            |a, b, _| div_trunc(a, b) => a.wrapping_div(b);
            |a, b, _| fmod(a, b) => a.wrapping_rem(b);
            |a, b, _| floor_divide(a, b) => down(a, b) as $ty;
            |a, b, _| remainder(a, b) => (i128::from(a) - down(a, b) * i128::from(b)) as $ty;
            |a, _, _| sign(a) => i128::from(a).signum() as $ty;
            |a, _, _| round(a) => a;
        };
        check(cases, |rng| [rng.$ty(..) | 1, rng.$ty(1..9), $ty::MIN.wrapping_sub(($ty::MIN == 0).into()), !0][rng.usize(..4)], same);
    })*};
}

#[test]
fn quotients_of_integers_are_exact() {
    check_quotients!(u8 i8 i32 u32 i64 u64);
}

#[test]
fn a_zero_at_the_end_of_a_divisor_is_found_before_any_write() {
    let mut divisors = vec![3; 5000];
    divisors[4999] = 0;
    let mut out = Tensor::new(ET_ScalarType::Int);
    let divisors = TensorView::from_slice(&divisors, &[50, 100]).unwrap().permute(&[1, 0]).unwrap();
    assert_eq!(math::remainder(7, &divisors, &mut out).unwrap_err().argument(), Some("other"));
    assert!(out.view().is_empty());
}

#[test]
fn selection_moves_elements() {
    let cases: &[Case<u8, u8>] = &cases! {
        |a, b, c| select_where(a, b, c) => if a != 0 { b } else { c };
    };
    check(cases, |rng| rng.u8(..3) * 100, same);
    let cases: &[Case<bool, bool>] = &cases! {
        |a, b, c| select_where(a, b, c) => if a { b } else { c };
        |a, b, _| masked_fill(a, b, true) => a | b;
    };
    check(cases, Rng::bool, same);
    let cases: &[Case<bool, f64>] = &cases! {
        |a, b, _| select_where(a, b, -0.5) => if a { f64::from(b) } else { -0.5 };
    };
    check(cases, Rng::bool, same);
}

#[test]
fn any_byte_but_zero_is_true() {
    let bools = |bytes| TensorView::from_bytes(ET_ScalarType::Bool, bytes, &[3]).unwrap();
    let (a, b) = (bools(&[2, 0, 255]), bools(&[1, 0, 4]));
    let operations: [Operation; 5] = [
        |[a, b, _], out| math::bitwise_and(a, b, out),
        |[a, b, _], out| math::add(a, b, out),
        |[a, b, _], out| math::maximum(a, b, out),
        |[a, b, c], out| math::select_where(a, b, c, out),
        |[a, _, _], out| math::eq(a, true, out),
    ];
    for operation in operations {
        let mut bytes = [9; 3];
        let mut out = TensorViewMut::from_bytes(ET_ScalarType::Bool, &mut bytes, &[3]).unwrap();
        operation([&a, &b, &a].map(Input::from), (&mut out).into()).unwrap();
        assert_eq!(bytes, [1, 0, 1]);
    }
}

#[test]
fn refusals_say_why_and_write_nothing() {
    let ints = &TensorView::from_slice(&[1, 2, 3], &[3]).unwrap();
    let pair = &TensorView::from_slice(&[1.0_f32, 2.0], &[2]).unwrap();
    let float8 = &TensorView::from_slice(&[F8E4M3Fn::ZERO], &[1]).unwrap();
    let out = &mut Tensor::new(ET_ScalarType::Char);
    math::full(&[2], 7, &mut *out).unwrap();
    let mut refuses = |call: &dyn Fn(&mut Tensor) -> Result<(), Error>, message: &str| {
        assert_eq!(call(out).unwrap_err().to_string(), message);
        assert_eq!(out.as_slice::<i8>().unwrap(), [7, 7]);
    };
    refuses(
        &|out| math::lt(ints, pair, out),
        "other: expected size 3 or 1 in dimension 0, found 2",
    );
    refuses(
        &|out| math::div(ints, 2, out),
        "out: expected a floating-point or complex type, for a result of floats, found Char",
    );
    refuses(
        &|out| math::bitwise_or(ints, pair, out),
        "other: expected bool or an integer type, found Float",
    );
    refuses(&|out| math::neg(true, out), "self: expected a number type, found Bool");
    refuses(
        &|out| math::exp(float8, out),
        "self: expected a type other than float8, found Float8_e4m3fn",
    );
    refuses(
        &|out| math::full(&[5], 128, out),
        "fill_value: expected a value from -128 to 127, found 128",
    );
    refuses(
        &|out| math::hardtanh(ints, 1_i64 << 31, 0, out),
        "min_val: expected a value from -2147483648 to 2147483647, found 2147483648",
    );
}
