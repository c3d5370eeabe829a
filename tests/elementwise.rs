//! Chains of operations, against the operations one by one.
#![cfg(all(feature = "math", feature = "std"))]

mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, without_allocating};
use etbridge::math::{self, Step};
use etbridge::{ET_ScalarType, Input, Tensor, TensorView};

/// Applies the operation of this number, and gives its step.
fn apply(number: usize, [a, b]: [u8; 2], [x, y]: [Input<'_>; 2], out: &mut Tensor) -> Step {
    let (step, result) = match number {
        0 => (Step::Add(a, b), math::add(x, y, out)),
        1 => (Step::Sub(a, b), math::sub(x, y, out)),
        2 => (Step::Mul(a, b), math::mul(x, y, out)),
        3 => (Step::Div(a, b), math::div(x, y, out)),
        4 => (Step::Maximum(a, b), math::maximum(x, y, out)),
        5 => (Step::Minimum(a, b), math::minimum(x, y, out)),
        6 => (Step::Neg(a), math::neg(x, out)),
        7 => (Step::Abs(a), math::abs(x, out)),
        8 => (Step::Tanh(a), math::tanh(x, out)),
        9 => (Step::Sigmoid(a), math::sigmoid(x, out)),
        _ => (Step::Gelu(a), math::gelu(x, out)),
    };
    result.unwrap();
    step
}

#[test]
fn a_chain_has_the_bits_of_its_operations_in_any_layout() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..60 {
        let sizes = if round % 10 == 0 { vec![2, 1500] } else { random_sizes(rng, 4, 600) };
        let inputs: Vec<_> = (0..rng.usize(1..=4))
            .map(|at| {
                let own: Vec<_> =
                    sizes.iter().map(|&n| if at > 0 && rng.bool() { 1 } else { n }).collect();
                Strided::random(rng, &own, |rng| rng.f32() * 4.0 - 2.0)
            })
            .collect();
        let views: Vec<_> = inputs.iter().map(Strided::view).collect();
        let numbers: Vec<f64> = (0..rng.usize(..=8)).map(|_| rng.f64()).collect();
        let given = views.len() + numbers.len();
        let (mut steps, mut results) = (vec![], Vec::<Tensor>::new());
        for done in 0..rng.usize(1..=16) {
            // Each step takes the one before, so the last has the full sizes.
            let places = [if done == 0 { 0 } else { given + done - 1 }, rng.usize(..given + done)];
            let earlier: Vec<_> = results.iter().map(Tensor::view).collect();
            let operands = places.map(|place| match place {
                _ if place < views.len() => Input::from(&views[place]),
                _ if place < given => Input::from(numbers[place - views.len()]),
                _ => Input::from(&earlier[place - given]),
            });
            let mut result = Tensor::new(ET_ScalarType::Float);
            steps.push(apply(rng.usize(..11), places.map(|at| at as u8), operands, &mut result));
            results.push(result);
        }
        let expected = results[results.len() - 1].as_slice::<f32>().unwrap();
        for_each_level(|_| {
            let mut out = Strided::random_dense(rng, &sizes, |_| 7.0_f32);
            without_allocating(|| math::elementwise(&views, &numbers, &steps, &mut out.view_mut()))
                .unwrap();
            for (index, expected) in indices(&sizes).zip(expected) {
                let found = out.at(&index);
                assert!(
                    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                    "{steps:?}"
                );
            }
        });
    }
}

#[test]
fn a_bad_chain_is_refused_and_nothing_is_written() {
    let x = TensorView::from_slice(&[1.0_f32, 2.0], &[2]).unwrap();
    let longer = TensorView::from_slice(&[1.0_f32; 3], &[3]).unwrap();
    let whole = TensorView::from_slice(&[1, 2], &[2]).unwrap();
    let refuses = |inputs: &[TensorView], numbers: &[f64], steps: &[Step], name: &str| {
        let mut out = [7.0_f32; 2];
        let message = math::elementwise(inputs, numbers, steps, &mut out).unwrap_err().to_string();
        assert!(message.starts_with(name) && out == [7.0; 2], "{message}");
    };
    refuses(&[], &[1.0], &[Step::Neg(0)], "inputs");
    refuses(&[x; 5], &[], &[Step::Neg(0)], "inputs");
    refuses(&[x, longer], &[], &[Step::Neg(0)], "inputs");
    refuses(&[x, whole], &[], &[Step::Neg(0)], "inputs");
    refuses(&[x], &[0.0; 9], &[Step::Neg(0)], "numbers");
    refuses(&[x], &[], &[], "steps");
    refuses(&[x], &[], &[Step::Neg(0); 17], "steps");
    refuses(&[x], &[1.0], &[Step::Add(0, 2)], "steps");
}
