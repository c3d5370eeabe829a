//! Softmax and the norms, against their formulas in `f64`.
#![cfg(all(feature = "norm", feature = "std"))]

mod common;

use std::collections::BTreeMap;

use common::{Rng, Strided, for_each_level, indices, random_sizes, without_allocating};
use etbridge::{DType, Output, TensorView, bf16};

/// The indices of each row, which are those with the same `key`, in the order of the keys.
fn rows(sizes: &[usize], key: impl Fn(&[usize]) -> Vec<usize>) -> Vec<Vec<Vec<usize>>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    indices(sizes).for_each(|index| rows.entry(key(&index)).or_default().push(index));
    rows.into_values().collect()
}

/// Mostly small shapes, and some with rows too long for the driver's stage.
fn shapes(rng: &mut Rng) -> Vec<Vec<usize>> {
    let small = (0..40).map(|_| random_sizes(rng, 5, 600));
    let long = [vec![2, 7001], vec![1, 2, 3500], vec![2, 2100, 2]];
    small.filter(|sizes| sizes.len() > 1 && !sizes.contains(&0)).chain(long).collect()
}

#[track_caller]
fn assert_near(found: impl DType, expected: f64, tolerance: f64) {
    let error = (found.to_f64() - expected).abs();
    assert!(error <= tolerance * (1.0 + expected.abs()), "{found:?} for {expected}");
}

fn check_softmax<T: DType>(seed: u64, tolerance: f64) {
    let rng = &mut Rng::with_seed(seed);
    for sizes in shapes(rng) {
        let dim = if sizes[1] > 2000 { 1 } else { rng.usize(..sizes.len()) };
        let x = Strided::random(rng, &sizes, |rng| T::from_f64(rng.f64() * 20.0 - 110.0));
        let [mut shares, mut logs] =
            [(); 2].map(|()| Strided::random_dense(rng, &sizes, |_| T::ONE));
        without_allocating(|| {
            etbridge::softmax(&x.view(), dim as i64, &mut shares.view_mut())?;
            etbridge::log_softmax(&x.view(), dim as i64, &mut logs.view_mut())
        })
        .unwrap();
        for row in rows(&sizes, |index| [&index[..dim], &index[dim + 1..]].concat()) {
            let sum: f64 = row.iter().map(|index| x.at(index).to_f64().exp()).sum();
            for index in &row {
                let share = x.at(index).to_f64().exp() / sum;
                assert_near(shares.at(index).to_f64() / share, 1.0, tolerance);
                assert_near(logs.at(index), share.ln(), tolerance);
            }
        }
    }
}

#[test]
fn softmax_follows_its_formula_in_any_layout() {
    for_each_level(|level| check_softmax::<f32>(level as u64, 1e-6));
    check_softmax::<bf16>(10, 4e-3);
    check_softmax::<f64>(11, 1e-13);
}

#[test]
fn softmax_has_the_same_bits_in_each_layout() {
    let rng = &mut Rng::with_seed(1);
    for (len, width) in [(2, 16), (21, 37), (31, 19), (64, 50), (512, 17), (513, 17)] {
        let values: Vec<f32> = (0..2 * len * width).map(|_| rng.f32() * 30.0).collect();
        let columns = TensorView::from_slice(&values, &[2, len, width]).unwrap();
        let strided = columns.permute(&[0, 2, 1]).unwrap();
        let rows: Vec<f32> = strided.typed().unwrap().iter().collect();
        let rows = TensorView::from_slice(&rows, strided.sizes()).unwrap();
        for is_log in [false, true] {
            let run = |x: &TensorView, dim| {
                let mut out = vec![0.0_f32; values.len()];
                let function = if is_log { etbridge::log_softmax } else { etbridge::softmax };
                function(x, dim, &mut out[..]).unwrap();
                out
            };
            for_each_level(|_| {
                let (expected, down) = (run(&strided, 2), run(&columns, 1));
                assert!(run(&rows, 2) == expected, "{width} rows of {len}");
                let down = TensorView::from_slice(&down, columns.sizes()).unwrap();
                let down = down.permute(&[0, 2, 1]).unwrap().typed::<f32>().unwrap();
                assert!(down.iter().eq(expected), "{width} columns of {len}");
            });
        }
    }
}

#[derive(Clone, Copy)]
enum Norm {
    Layer(usize),
    Group(usize),
    Batch,
    Running,
}

fn check_norm<T: DType>(rng: &mut Rng, sizes: &[usize], norm: Norm, offset: f64, tolerance: f64) {
    const EPS: f64 = 0.01;
    let dims = if let Norm::Layer(first) = norm { first..sizes.len() } else { 1..2 };
    let own = &sizes[dims.clone()];
    let x = Strided::random(rng, sizes, |rng| T::from_f64(offset + rng.f64() * 4.0));
    let [w, b, m, v] = [(); 4].map(|()| Strided::random(rng, own, |rng| T::from_f64(rng.f64())));
    let rows = rows(sizes, |index| match norm {
        Norm::Layer(first) => index[..first].to_vec(),
        Norm::Group(groups) => vec![index[0], index[1] / (sizes[1] / groups)],
        Norm::Batch | Norm::Running => vec![index[1]],
    });
    let mut out = Strided::random_dense(rng, sizes, |_| T::ONE);
    let (mut means, mut rstds) = (vec![T::ONE; rows.len()], vec![T::ONE; rows.len()]);
    let has_stats = rng.bool() && !matches!(norm, Norm::Running);
    without_allocating(|| {
        let stats: Option<[Output; 2]> =
            has_stats.then(|| [(&mut means[..]).into(), (&mut rstds[..]).into()]);
        let (x, w, b, out) = (&x.view(), Some(&w.view()), Some(&b.view()), &mut out.view_mut());
        match norm {
            Norm::Layer(_) => etbridge::layer_norm(x, own, w, b, EPS, out, stats),
            Norm::Group(groups) => etbridge::group_norm(x, groups, w, b, EPS, out, stats),
            Norm::Batch => etbridge::batch_norm(x, w, b, EPS, out, stats),
            Norm::Running => {
                etbridge::batch_norm_inference(x, w, b, &m.view(), &v.view(), EPS, out)
            }
        }
    })
    .unwrap();
    for (number, row) in rows.iter().enumerate() {
        let average = |f: &dyn Fn(f64) -> f64| {
            row.iter().map(|i| f(x.at(i).to_f64())).sum::<f64>() / row.len() as f64
        };
        let mean =
            if let Norm::Running = norm { m.at(&[number]).to_f64() } else { average(&|x| x) };
        let var = if let Norm::Running = norm {
            v.at(&[number]).to_f64()
        } else {
            average(&|x| (x - mean).powi(2))
        };
        let rstd = (var + EPS).sqrt().recip();
        if has_stats {
            assert_near(means[number], mean, tolerance);
            assert_near(rstds[number], rstd, tolerance);
        }
        for index in row {
            let [w, b] = [&w, &b].map(|parameter| parameter.at(&index[dims.clone()]).to_f64());
            assert_near(out.at(index), (x.at(index).to_f64() - mean) * rstd * w + b, tolerance);
        }
    }
}

fn check_norms<T: DType>(seed: u64, offset: f64, tolerance: f64) {
    let rng = &mut Rng::with_seed(seed);
    for sizes in shapes(rng) {
        let groups = (1..=rng.usize(1..=6)).rfind(|groups| sizes[1] % groups == 0).unwrap();
        for norm in
            [Norm::Layer(rng.usize(..sizes.len())), Norm::Group(groups), Norm::Batch, Norm::Running]
        {
            check_norm::<T>(rng, &sizes, norm, offset, tolerance);
        }
    }
}

#[test]
fn norms_follow_their_formula_in_any_layout_and_far_from_zero() {
    for_each_level(|level| check_norms::<f32>(level as u64, 1e4, 1e-6));
    // The mean is about one deviation from zero, where a single pass stops being enough.
    check_norms::<f32>(9, -0.85, 1e-6);
    check_norms::<bf16>(10, -2.0, 4e-3);
    check_norms::<f64>(11, 0.0, 1e-13);
}
