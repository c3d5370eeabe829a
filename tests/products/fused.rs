//! `linear_fused` and the lookup, on packed floats.

use etbridge::{
    ET_ScalarType as D, Fused, PackedWeight, Tensor, TensorView, embedding_packed, linear_fused,
    pack_panels,
};

use crate::common::{Rng, random_sizes};
use crate::harness::{Expected, Layout, Numbers, REALS, Sum, pick, random_activation};

/// A matrix of `rows` by `columns`, and its panels. tests/packed.rs checks their layout.
fn weights(rng: &mut Rng, dtype: D, [rows, columns]: [usize; 2]) -> (Vec<f64>, Tensor) {
    let weight = Numbers::scaled(rng, dtype, &[rows, columns], 4.0 / (1.0 + columns as f64).sqrt());
    let mut packed = Tensor::new(dtype);
    pack_panels(&weight.view(Layout::Any), &mut packed).unwrap();
    (weight.values, packed)
}

fn check(rng: &mut Rng, [dtype, stored]: [D; 2], batch: &[usize], [rows, columns]: [usize; 2]) {
    let (weight, packed) = weights(rng, stored, [rows, columns]);
    let (x, sizes) = (Numbers::new(rng, dtype, &[batch, &[columns]].concat()), [batch, &[rows]]);
    let (sizes, bias_dtype) = (&sizes.concat(), pick(rng, &[dtype, D::Float, D::Double]));
    let bias = rng.bool().then(|| Numbers::new(rng, bias_dtype, &[rows]));
    let [residual, gate] = [(); 2].map(|()| rng.bool().then(|| Numbers::new(rng, dtype, sizes)));
    let activation = random_activation(rng);
    let sums = &Vec::from_iter((0..sizes.iter().product()).map(|at: usize| {
        let (x, weight) = (&x.values[at / rows * columns..], &weight[at % rows * columns..]);
        let mut sum = Sum::default();
        x.iter().zip(&weight[..columns]).for_each(|(x, weight)| sum.add(x * weight));
        sum.add(bias.as_ref().map_or(0.0, |bias| bias.values[at % rows]));
        sum.add(residual.as_ref().map_or(0.0, |residual| residual.values[at]));
        let (sum, gate) =
            (sum.activated(activation), gate.as_ref().map_or(1.0, |gate| gate.values[at]));
        Sum { value: sum.value * gate, size: sum.size * gate.abs() }
    }));
    let packed = PackedWeight::of_floats(&packed.view(), rows, columns).unwrap();
    let story = &format!("{dtype} {batch:?} by {packed:?}, {activation:?}");
    Expected { dtype, sizes, sums, story }.check(rng, &|layout, out| {
        let [bias, residual, gate] =
            [&bias, &residual, &gate].map(|each| Some(each.as_ref()?.view(layout)));
        let (bias, residual, gate) = (bias.as_ref(), residual.as_ref(), gate.as_ref());
        linear_fused(&x.view(layout), &packed, &Fused { bias, residual, activation, gate }, out)
            .unwrap();
    });
}

#[test]
fn any_rank_dtype_and_activation() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..270 {
        let (batch, sizes) = (random_sizes(rng, 3, 20), [rng.usize(..40), rng.usize(..34)]);
        check(rng, [REALS[round % 3], REALS[round / 3 % 3]], &batch, sizes);
    }
}

#[test]
fn sizes_around_every_run_strip_and_block() {
    let rng = &mut Rng::with_seed(2);
    let deep = [127, 128, 136, 511, 512, 513, 520, 1032];
    let deep = deep.iter().flat_map(|&depth| [1, 2, 3, 14].map(|batch| [batch, 17, depth]));
    let wide = [63, 64, 65, 80, 129, 260].map(|rows| [[1, rows, 16], [13, rows, 9]]);
    let tall = (4..20).chain([47, 191, 192, 193, 390]).map(|batch| [batch, 50, 8]);
    for [batch, rows, columns] in deep.chain(wide.concat()).chain(tall).chain([[100, 65, 136]]) {
        let [dtype, stored] = [0, 1].map(|_| pick(rng, &REALS[1..]));
        for dtypes in [[D::Float; 2], [D::Float, stored], [dtype, D::Float], [dtype, stored]] {
            check(rng, dtypes, &[batch], [rows, columns]);
        }
    }
}

#[test]
fn layers_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(3);
    check(rng, [D::Float; 2], &[20], [1000, 140]);
    check(rng, [D::Float; 2], &[5, 200], [40, 70]);
    check(rng, [D::Float, D::Half], &[], [700, 600]);
    check(rng, [D::BFloat16; 2], &[150], [170, 136]);
}

#[test]
fn a_row_is_summed_as_documented_in_any_batch() {
    const COLUMNS: usize = 1096;
    let rng = &mut Rng::with_seed(4);
    let (x, bias) = (Numbers::new(rng, D::Float, &[14, COLUMNS]), [0.3_f32, -7.0, 0.0]);
    for (stored, run) in [(D::Float, 512), (D::Half, 128), (D::BFloat16, 128)] {
        let (weight, packed) = weights(rng, stored, [3, COLUMNS]);
        let packed = PackedWeight::of_floats(&packed.view(), 3, COLUMNS).unwrap();
        let expected = Vec::from_iter((0..14 * 3).map(|at| {
            let terms = x.values[at / 3 * COLUMNS..].iter().zip(&weight[at % 3 * COLUMNS..]);
            let terms = Vec::from_iter(terms.take(COLUMNS).map(|(&x, &w)| (x as f32, w as f32)));
            let sum = |run: &[(f32, f32)]| run.iter().fold(0.0, |sum, (x, w)| x.mul_add(*w, sum));
            terms.chunks(run).map(sum).fold(bias[at % 3], |result, sum| result + sum)
        }));
        for batch in 1..=14 {
            let x = x.view(Layout::RowMajor).slice(0, 0..batch as i64).unwrap();
            let (bias, mut out) = (TensorView::from_slice(&bias, &[3]).unwrap(), [0.0_f32; 42]);
            let out = &mut out[..3 * batch];
            let fused = &Fused { bias: Some(&bias), ..Fused::default() };
            linear_fused(&x, &packed, fused, &mut *out).unwrap();
            assert_eq!(out, &expected[..3 * batch], "{batch} rows by {stored}");
        }
    }
}

#[test]
fn a_lookup_gives_the_rows_of_the_layers_weights() {
    let rng = &mut Rng::with_seed(5);
    for (round, columns) in [0, 1, 17, 255, 256, 257, 600, 8, 33].into_iter().enumerate() {
        let (weight, packed) = weights(rng, REALS[round % 3], [35, columns]);
        let packed = PackedWeight::of_floats(&packed.view(), 35, columns).unwrap();
        let chosen = [34, 0, 16, 15, 34, 7];
        let values = chosen.iter().flat_map(|&row| &weight[row as usize * columns..][..columns]);
        let sums = &Vec::from_iter(values.map(|&value| Sum { value, size: 0.0 }));
        let (chosen, story) = (TensorView::from_slice(&chosen, &[2, 3]).unwrap(), "a lookup");
        Expected { dtype: REALS[round / 3], sizes: &[2, 3, columns], sums, story }
            .check(rng, &|_, out| embedding_packed(&chosen, &packed, out).unwrap());
    }
}
