//! Softmax and the norms, against their formulas in `f64`.
#![cfg(all(feature = "norm", feature = "std"))]

mod common;

use std::collections::BTreeMap;

use common::{Rng, Strided, for_each_level, indices, random_sizes, without_allocating};
use etbridge::{Activation, DType, Norm, Output, TensorView, TensorViewMut, bf16};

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
enum Kind {
    Layer(usize),
    Group(usize),
    Batch,
    Running,
}

fn check_norm<T: DType>(rng: &mut Rng, sizes: &[usize], norm: Kind, offset: f64, tolerance: f64) {
    const EPS: f64 = 0.01;
    let dims = if let Kind::Layer(first) = norm { first..sizes.len() } else { 1..2 };
    let own = &sizes[dims.clone()];
    let x = Strided::random(rng, sizes, |rng| T::from_f64(offset + rng.f64() * 4.0));
    let [w, b, m, v] = [(); 4].map(|()| Strided::random(rng, own, |rng| T::from_f64(rng.f64())));
    let rows = rows(sizes, |index| match norm {
        Kind::Layer(first) => index[..first].to_vec(),
        Kind::Group(groups) => vec![index[0], index[1] / (sizes[1] / groups)],
        Kind::Batch | Kind::Running => vec![index[1]],
    });
    let mut out = Strided::random_dense(rng, sizes, |_| T::ONE);
    let (mut means, mut rstds) = (vec![T::ONE; rows.len()], vec![T::ONE; rows.len()]);
    let has_stats = rng.bool() && !matches!(norm, Kind::Running);
    without_allocating(|| {
        let stats: Option<[Output; 2]> =
            has_stats.then(|| [(&mut means[..]).into(), (&mut rstds[..]).into()]);
        let (x, w, b, out) = (&x.view(), Some(&w.view()), Some(&b.view()), &mut out.view_mut());
        match norm {
            Kind::Layer(_) => etbridge::layer_norm(x, own, w, b, EPS, out, stats),
            Kind::Group(groups) => etbridge::group_norm(x, groups, w, b, EPS, out, stats),
            Kind::Batch => etbridge::batch_norm(x, w, b, EPS, out, stats),
            Kind::Running => {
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
            if let Kind::Running = norm { m.at(&[number]).to_f64() } else { average(&|x| x) };
        let var = if let Kind::Running = norm {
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
            [Kind::Layer(rng.usize(..sizes.len())), Kind::Group(groups), Kind::Batch, Kind::Running]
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

/// `[items, channels, pixels]` in row-major order, or with the channels innermost.
fn order(channels_last: bool) -> &'static [usize] {
    if channels_last { &[0, 2, 1] } else { &[0, 1, 2] }
}

/// Group norm, or with no `groups` batch norm, of dense tensors that lie alike.
fn check_images<T: DType>(sizes: [usize; 3], groups: Option<usize>, last: bool, tolerance: f64) {
    const EPS: f64 = 0.01;
    let (rng, [items, channels, pixels]) = (&mut Rng::with_seed(3), sizes);
    let place = |n: usize, c: usize, p: usize| match last {
        true => (n * pixels + p) * channels + c,
        false => (n * channels + c) * pixels + p,
    };
    let (count, group) = groups.map_or((channels, 1), |groups| (items * groups, channels / groups));
    let rows: Vec<Vec<[usize; 2]>> = (0..count)
        .map(|row| {
            let (item, first) = (row * group / channels, row * group % channels);
            let items = if groups.is_some() { item..item + 1 } else { 0..items };
            let planes = items.flat_map(|n| (first..first + group).map(move |c| (n, c)));
            planes.flat_map(|(n, c)| (0..pixels).map(move |p| [place(n, c, p), c])).collect()
        })
        .collect();
    let mut x = vec![T::ONE; items * channels * pixels];
    for (row, offset) in rows.iter().zip([-2.0, 1e3, -0.85].into_iter().cycle()) {
        row.iter().for_each(|&[at, _]| x[at] = T::from_f64(offset + rng.f64() * 4.0));
    }
    let [w, b] = [(); 2].map(|()| (0..channels).map(|_| rng.f32()).collect::<Vec<_>>());
    let (mut out, mut means, mut rstds) = (x.clone(), vec![0.0_f32; count], vec![0.0_f32; count]);
    without_allocating(|| {
        let x = TensorView::from_slice(&x, &sizes)?.with_dim_order(order(last))?;
        let out = &mut TensorViewMut::from_slice(&mut out, &sizes)?.with_dim_order(order(last))?;
        let (w, b) =
            (TensorView::from_slice(&w, &[channels])?, TensorView::from_slice(&b, &[channels])?);
        let stats = Some([(&mut means[..]).into(), (&mut rstds[..]).into()]);
        match groups {
            Some(groups) => etbridge::group_norm(&x, groups, Some(&w), Some(&b), EPS, out, stats),
            None => etbridge::batch_norm(&x, Some(&w), Some(&b), EPS, out, stats),
        }
    })
    .unwrap();
    for (number, row) in rows.iter().enumerate() {
        let values = || row.iter().map(|&[at, _]| x[at].to_f64());
        let mean = values().sum::<f64>() / row.len() as f64;
        let rstd =
            (values().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64 + EPS).powf(-0.5);
        assert_near(means[number], mean, 1e-6);
        assert_near(rstds[number], rstd, 1e-6);
        for &[at, c] in row {
            let expected = (x[at].to_f64() - mean) * rstd * f64::from(w[c]) + f64::from(b[c]);
            assert_near(out[at], expected, tolerance);
        }
    }
}

/// Lines of several pixels and of one, short last lines, several stretches, blocks of channels, a
/// group that no block holds, and rows and planes that are longer than what stays in the cache.
const IMAGES: [([usize; 3], usize); 9] = [
    ([2, 6, 5], 3),
    ([3, 4, 1], 2),
    ([1, 3, 23_001], 3),
    ([2, 24, 301], 4),
    ([1, 32, 196], 1),
    ([1, 300, 131], 300),
    ([2, 650, 35], 50),
    ([1, 600, 3], 1),
    ([1, 4200, 1], 2),
];

#[test]
fn images_follow_the_formula_with_their_channels_first_or_last() {
    for ((sizes, groups), last) in
        IMAGES.into_iter().flat_map(|image| [(image, false), (image, true)])
    {
        for_each_level(|_| check_images::<f32>(sizes, Some(groups), last, 1e-6));
        check_images::<f32>(sizes, None, last, 1e-6);
        check_images::<bf16>(sizes, Some(groups), last, 4e-3);
    }
}

#[test]
fn given_statistics_give_the_same_bits_in_each_layout() {
    let rng = &mut Rng::with_seed(4);
    for ((sizes, _), last) in IMAGES.into_iter().flat_map(|image| [(image, false), (image, true)]) {
        let values: Vec<f32> = (0..sizes.iter().product()).map(|_| rng.f32()).collect();
        let x =
            TensorView::from_slice(&values, &sizes).unwrap().with_dim_order(order(last)).unwrap();
        let parameters = [(); 4].map(|()| (0..sizes[1]).map(|_| rng.f32()).collect::<Vec<_>>());
        let [w, b, m, v] =
            parameters.each_ref().map(|p| TensorView::from_slice(p, &[sizes[1]]).unwrap());
        let [alike, across] = [last, !last].map(|last| {
            let mut data = values.clone();
            let out = TensorViewMut::from_slice(&mut data, &sizes).unwrap();
            let out = &mut out.with_dim_order(order(last)).unwrap();
            etbridge::batch_norm_inference(&x, Some(&w), Some(&b), &m, &v, 0.01, &mut *out)
                .unwrap();
            out.view().typed::<f32>().unwrap().iter().collect::<Vec<_>>()
        });
        assert!(alike == across, "{sizes:?}");
    }
}

#[test]
fn rows_have_the_same_bits_adjacent_or_not() {
    let rng = &mut Rng::with_seed(5);
    for (rows, len) in [(35, 1), (17, 7), (19, 96), (5, 100), (3, 517), (2, 4500)] {
        let values: Vec<f32> = (0..rows * len).map(|_| rng.f32() * 3.0).collect();
        let apart =
            TensorView::from_slice(&values, &[len, rows]).unwrap().permute(&[1, 0]).unwrap();
        let copy: Vec<f32> = apart.typed().unwrap().iter().collect();
        let adjacent = TensorView::from_slice(&copy, &[rows, len]).unwrap();
        let own = TensorView::from_slice(&values[..len], &[len]).unwrap();
        for (norm, weight, bias, activation) in [
            (Norm::Layer(1), Some(&own), Some(&own), Activation::Gelu),
            (Norm::Layer(1), None, Some(&own), Activation::None),
            (Norm::Rms(1), Some(&own), None, Activation::Silu),
            (Norm::Group(1), None, None, Activation::RELU),
        ] {
            let run = |x: &TensorView| {
                let mut out = vec![0.0_f32; values.len()];
                etbridge::normalize(x, norm, weight, bias, 1e-5, activation, &mut out[..]).unwrap();
                out
            };
            let expected = run(&apart);
            for_each_level(|_| assert!(run(&adjacent) == expected, "{norm:?} of {rows} by {len}"));
        }
    }
}

#[test]
fn an_activation_reaches_each_element_once() {
    let rng = &mut Rng::with_seed(6);
    for ((sizes, groups), last) in
        IMAGES.into_iter().flat_map(|image| [(image, false), (image, true)])
    {
        let values: Vec<f32> = (0..sizes.iter().product()).map(|_| rng.f32()).collect();
        let x =
            TensorView::from_slice(&values, &sizes).unwrap().with_dim_order(order(last)).unwrap();
        let [plain, leaky] =
            [Activation::None, Activation::LeakyRelu { slope: 0.5 }].map(|activation| {
                let mut data = values.clone();
                let out = TensorViewMut::from_slice(&mut data, &sizes).unwrap();
                let out = &mut out.with_dim_order(order(last)).unwrap();
                etbridge::normalize(&x, Norm::Group(groups), None, None, 1e-5, activation, out)
                    .unwrap();
                data
            });
        assert!(plain.iter().map(|&y| if y > 0.0 { y } else { y * 0.5 }).eq(leaky), "{sizes:?}");
    }
}
