//! The float8 linear layer, against sums in `f64` and against its documented order of summation.
#![cfg(all(feature = "linear", feature = "std"))]

mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating};
use etbridge::{
    DType, ET_ScalarType, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Tensor, TensorView, bf16, f16,
    linear_float8,
};

/// `bias` plus the scaled dot product, as docs/linear.md says that it is summed for so many `rows`.
fn documented_sum(rows: usize, x: &[f32], weights: &[f32], scale: f32, bias: f32) -> f32 {
    let (run, width) = if rows <= 6 && x.len() >= 32 { (512, 16) } else { (128, 1) };
    x.chunks(run).zip(weights.chunks(run)).fold(bias, |sum, (x, weights)| {
        let mut lanes = [0.0; 16];
        for (k, (x, weight)) in x.iter().zip(weights).enumerate() {
            lanes[k % width] = x.mul_add(*weight, lanes[k % width]);
        }
        for half in [8, 4, 2, 1].into_iter().filter(|&half| half < width) {
            (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
        }
        lanes[0].mul_add(scale, sum)
    })
}

fn singles<T: DType>(tensor: &Strided<T>) -> Vec<f32> {
    tensor.to_vec().iter().map(|value| value.to_f64() as f32).collect()
}

fn number<T: DType>(rng: &mut Rng) -> T {
    T::from_f64((rng.f64() - 0.5) * f64::from(1 << rng.u8(..5)))
}

/// Row-major, or in any layout.
fn tensor<T: DType>(rng: &mut Rng, sizes: &[usize], plain: bool) -> Strided<T> {
    match plain {
        true => Strided::dense(sizes, &Vec::from_iter(0..sizes.len()), || number(rng)),
        false => Strided::random(rng, sizes, number),
    }
}

/// A random layer with activations `X`, weights `W`, and a scale and a bias of `P`.
fn check<X: DType, W: DType, P: DType>(
    rng: &mut Rng,
    batch: &[usize],
    n: usize,
    k: usize,
    plain: bool,
) {
    let x = tensor::<X>(rng, &[batch, &[k]].concat(), plain);
    let weight = tensor::<W>(rng, &[n, k], plain);
    let scale_sizes = [&[][..], &[1], &[1, 1], &[n], &[n, 1]][rng.usize(..5)].to_vec();
    let scale = tensor::<P>(rng, &scale_sizes, plain);
    let bias = rng.bool().then(|| tensor::<P>(rng, &[n], plain));
    let (xs, weights, scales) = (singles(&x), singles(&weight), singles(&scale));
    let biases = bias.as_ref().map(singles);

    let sizes = [batch, &[n]].concat();
    let expected = Vec::from_iter((0..sizes.iter().product()).map(|flat: usize| {
        let (row, column) = (flat / n, flat % n);
        let (x, weights) = (&xs[row * k..][..k], &weights[column * k..][..k]);
        // Adding a negative zero changes nothing.
        let nothing = if k > 0 { -0.0 } else { 0.0 };
        let bias = biases.as_ref().map_or(nothing, |biases| biases[column]);
        let scale = scales[column % scales.len()];
        let sum = documented_sum(batch.iter().product(), x, weights, scale, bias);
        let products = x.iter().zip(weights).map(|(&x, &weight)| f64::from(x) * f64::from(weight));
        let terms = products.map(|product| product * f64::from(scale)).chain([bias.into()]);
        let error = (f64::from(sum) - terms.clone().sum::<f64>()).abs();
        assert!(error <= 3e-7 * terms.map(f64::abs).sum::<f64>());
        X::from_f64(sum.into())
    }));

    let mut out =
        if plain { tensor(rng, &sizes, true) } else { Strided::random_dense(rng, &sizes, number) };
    let bias = bias.as_ref().map(Strided::view);
    for_each_level(|level| {
        out.data.fill(X::ONE);
        linear_float8(&x.view(), &weight.view(), &scale.view(), bias.as_ref(), &mut out.view_mut())
            .unwrap();
        for (index, &expected) in indices(&sizes).zip(&expected) {
            let (found, x, weight) = (out.at(&index), x.view(), weight.view());
            assert!(
                same(found, expected),
                "{found:?} for {expected:?} at {index:?} of {x:?} by {weight:?} on {level}"
            );
        }
    });
}

type Check = fn(&mut Rng, &[usize], usize, usize, bool);

const DTYPES: [Check; 5] = [
    check::<f32, F8E4M3Fn, f32>,
    check::<f16, F8E5M2, f64>,
    check::<bf16, F8E4M3Fnuz, bf16>,
    check::<f32, F8E5M2Fnuz, f16>,
    check::<bf16, F8E4M3Fn, f32>,
];

#[test]
fn any_rank_layout_and_dtype() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..400 {
        let (batch, n, k) = (random_sizes(rng, 3, 10), rng.usize(..40), rng.usize(..50));
        DTYPES[round % 5](rng, &batch, n, k, round % 4 == 0);
    }
}

#[test]
fn sizes_around_every_tile_and_block() {
    let rng = &mut Rng::with_seed(2);
    for (round, k) in [1, 15, 16, 17, 31, 32, 128, 129, 496, 511, 512, 513, 528, 1024, 1100]
        .into_iter()
        .enumerate()
    {
        for rows in 1..9 {
            DTYPES[(round + rows) % 5](rng, &[rows], 9, k, rows != round % 6);
        }
    }
    for (round, rows) in [65, 66, 67, 192, 193].into_iter().enumerate() {
        for n in [1, 31, 32, 33, 65] {
            DTYPES[round](rng, &[rows], n, 16, n != 33);
        }
    }
}

#[test]
fn layers_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(3);
    DTYPES[0](rng, &[40], 333, 528, true);
    DTYPES[1](rng, &[6, 8], 300, 520, false);
}

#[test]
fn every_code_has_its_value_and_non_finite_ones_propagate() {
    fn sweep<W: DType>(from_bits: fn(u8) -> W) {
        // Column `code` has that code at one place, and zeros at the others.
        let codes = Vec::from_iter(
            (0..256 * 32)
                .map(|at| from_bits(if at % 32 == at / 32 % 32 { (at / 32) as u8 } else { 0 })),
        );
        let weight = TensorView::from_slice(&codes, &[256, 32]).unwrap();
        let one = TensorView::from_slice(&[1.0_f32], &[]).unwrap();
        for_each_level(|level| {
            for (rows, factor) in [1, 4, 7]
                .into_iter()
                .flat_map(|rows| [1.0, 0.0, 1e-40].map(|factor| (rows, factor)))
            {
                let (x, mut out) = (vec![factor; rows * 32], vec![7.0_f32; rows * 256]);
                let x = TensorView::from_slice::<f32>(&x, &[rows, 32]).unwrap();
                without_allocating(|| linear_float8(&x, &weight, &one, None, &mut out[..]))
                    .unwrap();
                for (at, &found) in out.iter().enumerate() {
                    let expected = from_bits(at as u8).to_f64() as f32 * factor + 0.0;
                    assert!(same(found, expected), "{} {at}: {found} on {level}", W::SCALAR_TYPE);
                }
            }
        });
    }
    sweep(F8E5M2::from_bits);
    sweep(F8E4M3Fn::from_bits);
    sweep(F8E5M2Fnuz::from_bits);
    sweep(F8E4M3Fnuz::from_bits);
}

#[test]
fn bad_input_writes_nothing() {
    use ET_ScalarType as D;

    let zeros = |dtype, sizes: &[usize]| Tensor::zeros(dtype, sizes).unwrap();
    let names = ["input", "weight", "scale", "bias"];
    let good = [
        zeros(D::Float, &[2, 4]),
        zeros(D::Float8_e5m2, &[3, 4]),
        zeros(D::Float, &[3]),
        zeros(D::Half, &[3]),
    ];
    let mut out = [7.0_f32; 6];
    let mut blamed = |[x, weight, scale, bias]: &[Tensor; 4]| {
        let refused =
            linear_float8(&x.view(), &weight.view(), &scale.view(), Some(&bias.view()), &mut out);
        refused.unwrap_err().argument().unwrap()
    };
    let wrong: [(D, &[&[usize]]); 4] = [
        (D::Double, &[&[]]),
        (D::Byte, &[&[], &[12], &[3, 5], &[3, 4, 1]]),
        (D::Int, &[&[0], &[2], &[1, 3], &[3, 4], &[1, 1, 1]]),
        (D::Float8_e5m2, &[&[], &[1], &[3, 1]]),
    ];
    for (place, (dtype, shapes)) in wrong.into_iter().enumerate() {
        let misshapen = shapes.iter().map(|sizes| zeros(good[place].dtype(), sizes));
        for spoiled in misshapen.chain([zeros(dtype, good[place].sizes())]) {
            let mut arguments = good.clone();
            arguments[place] = spoiled;
            assert_eq!(blamed(&arguments), names[place], "{arguments:?}");
        }
    }
    for input in [zeros(D::Half, &[2, 4]), zeros(D::Float, &[3, 4])] {
        let mut arguments = good.clone();
        arguments[0] = input;
        assert_eq!(blamed(&arguments), "out");
    }
    assert_eq!(out, [7.0; 6]);
}
