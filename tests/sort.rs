//! Sorting, choosing by rank and running sums, against plain loops, in every layout.
#![cfg(all(feature = "sort", feature = "alloc"))]

mod common;

use std::cmp::Ordering;

use common::{Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating_on};
use etbridge::{DType, Direction, ET_ScalarType, Tensor, TensorView, f16};

/// NaN is the largest.
fn compare<T: DType>(a: T, b: T) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.to_f64().is_nan().cmp(&b.to_f64().is_nan()))
}

fn with(index: &[usize], dim: usize, at: usize) -> Vec<usize> {
    let mut changed = index.to_vec();
    changed[dim] = at;
    changed
}

/// Checks `topk`, which for the whole line is `sort`, and the median.
fn check_ranks<T: DType>(rng: &mut Rng, x: &Strided<T>, dim: usize, k: usize) {
    let (len, view) = (x.sizes[dim], x.view());
    let direction = if rng.bool() { Direction::Ascending } else { Direction::Descending };
    let [mut first, mut middle] = [k, 1].map(|size| {
        let sizes = with(&x.sizes, dim, size);
        (
            Strided::random_dense(rng, &sizes, |_| T::ONE),
            Strided::random_dense(rng, &sizes, |_| -1_i64),
        )
    });
    let (values, places) = (&mut first.0.view_mut(), &mut first.1.view_mut());
    without_allocating_on(view.len(), || match k == len {
        true => etbridge::sort(&view, dim as i64, direction, values, places),
        false => etbridge::topk(&view, k, dim as i64, direction, values, places),
    })
    .unwrap();
    let (values, places) = (&mut middle.0.view_mut(), &mut middle.1.view_mut());
    let found = etbridge::median_with_indices(&view, dim as i64, true, values, places);
    assert_eq!(found.is_ok(), len > 0);

    for start in indices(&middle.0.sizes).filter(|_| len > 0) {
        let line: Vec<T> = (0..len).map(|at| x.at(&with(&start, dim, at))).collect();
        let mut order: Vec<usize> = (0..len).collect();
        order.sort_by(|&a, &b| compare(line[a], line[b]));
        let largest = line[order[len - 1]];
        let median = if largest.to_f64().is_nan() { largest } else { line[order[(len - 1) / 2]] };
        let place = line.iter().position(|&value| compare(value, median).is_eq()).unwrap();
        assert_eq!(middle.1.at(&start), place as i64, "the median of {view:?} along {dim}");
        assert!(same(middle.0.at(&start), line[place]));
        if direction == Direction::Descending {
            order.sort_by(|&a, &b| compare(line[b], line[a]));
        }
        for (rank, &place) in order[..k].iter().enumerate() {
            let index = with(&start, dim, rank);
            assert_eq!(first.1.at(&index), place as i64, "{k} of {view:?} along {dim}");
            assert!(same(first.0.at(&index), line[place]));
        }
    }
}

fn check_random_ranks<T: DType>(rng: &mut Rng, fill: impl FnMut(&mut Rng) -> T) {
    let mut sizes = random_sizes(rng, 3, 200);
    let dim = rng.usize(..=sizes.len());
    let most = if sizes.iter().product::<usize>() > 4 { 40 } else { 6000 };
    sizes.insert(dim, rng.usize(..most));
    let k =
        [sizes[dim], rng.usize(..=sizes[dim]), rng.usize(..=sizes[dim].min(20))][rng.usize(..3)];
    let x = Strided::random(rng, &sizes, fill);
    check_ranks(rng, &x, dim, k);
}

#[test]
fn ranks_are_those_of_a_stable_sort() {
    let mut rng = Rng::with_seed(1);
    for_each_level(|_| {
        for _ in 0..12 {
            check_random_ranks(&mut rng, |rng| rng.f32() - 0.5);
            check_random_ranks(&mut rng, |rng| f16::from_bits(rng.u16(..)));
            check_random_ranks(&mut rng, |rng| f64::from_bits(rng.u64(..) & 0xffe0_0001_8000_0003));
            check_random_ranks(&mut rng, |rng| rng.i64(-9..9) << rng.u32(..60));
            check_random_ranks(&mut rng, |rng| rng.u64(..) | u64::MAX << rng.u32(..64));
            check_random_ranks(&mut rng, |rng| rng.u32(..));
            check_random_ranks(&mut rng, |rng| rng.i8(..));
            check_random_ranks(&mut rng, Rng::bool);
        }
    });
}

#[test]
fn many_short_lines_are_ranked_side_by_side() {
    let mut rng = Rng::with_seed(6);
    let values = [f32::NAN, -f32::NAN, 0.0, -0.0, f32::INFINITY, -1.0, 1.0, 2.0];
    for_each_level(|_| {
        for len in [1, 2, 8, 33, 64, 65] {
            let (lines, k, first) = (rng.usize(8..40), rng.usize(1..=len), rng.usize(..3));
            let x = Strided::random(&mut rng, &[lines, len], |rng| values[rng.usize(first..8)]);
            check_ranks(&mut rng, &x, 1, k);
            let x = Strided::random(&mut rng, &[len, lines], |rng| rng.i32(..) >> rng.u32(..32));
            check_ranks(&mut rng, &x, 0, k);
        }
    });
}

#[test]
fn lines_that_are_in_order_or_constant_are_ranked_too() {
    let mut rng = Rng::with_seed(2);
    for step in [1.0, -1.0, 0.0_f32] {
        let mut value = 0.0;
        let x = Strided::dense(&[9000], &[0], || (value += step, value).1);
        for k in [16, 17, 896, 897, 8999, 9000] {
            check_ranks(&mut rng, &x, 0, k);
        }
    }
}

#[test]
fn running_sums_are_exact_for_whole_numbers() {
    let mut rng = Rng::with_seed(3);
    for_each_level(|_| {
        for _ in 0..40 {
            let mut sizes = random_sizes(&mut rng, 3, 700);
            let dim = rng.usize(..=sizes.len());
            let most = 4000 / sizes.iter().product::<usize>().max(1);
            sizes.insert(dim, rng.usize(..=most));
            let x = Strided::random(&mut rng, &sizes, |rng| rng.i8(..));
            let mut out = Strided::random_dense(&mut rng, &sizes, |_| f32::NAN);
            let (view, target) = (x.view(), &mut out.view_mut());
            without_allocating_on(view.len(), || etbridge::cumsum(&view, dim as i64, target))
                .unwrap();
            for index in indices(&sizes) {
                let before =
                    index[dim].checked_sub(1).map_or(0.0, |at| out.at(&with(&index, dim, at)));
                assert_eq!(
                    out.at(&index),
                    before + f32::from(x.at(&index)),
                    "{view:?} along {dim}"
                );
            }
        }
    });
}

#[test]
fn a_long_running_sum_neither_drifts_nor_falls() {
    let mut rng = Rng::with_seed(4);
    let odds: Vec<f32> = (0..256_000).map(|_| rng.f32().powi(40)).collect();
    let mut sums = vec![0.0_f32; odds.len()];
    etbridge::cumsum(&TensorView::from_slice(&odds, &[odds.len()]).unwrap(), 0, &mut sums[..])
        .unwrap();
    assert!(sums.is_sorted());
    assert_eq!(sums[odds.len() - 1], odds.iter().map(|&odd| f64::from(odd)).sum::<f64>() as f32);
}

#[test]
fn suppression_is_greedy_across_batches() {
    let mut rng = Rng::with_seed(5);
    for_each_level(|_| {
        for count in [1, 127, 128, 129, 256, 1500] {
            let mut column = 0;
            let boxes = Strided::dense(&[count, 4], &[0, 1], || {
                column += 1;
                if column % 4 == 1 || column % 4 == 2 {
                    rng.f32() * 9.0
                } else {
                    9.5 + rng.f32() * 9.0
                }
            });
            let scores =
                Strided::random(&mut rng, &[count], |rng| 1.0 + f64::from(rng.u8(..)) * 1e-12);
            let overlap = |a: usize, b: usize| {
                let [a, b] = [a, b].map(|index| &boxes.data[4 * index..][..4]);
                let side = |axis: usize| a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis]);
                let area = |corners: &[f32]| (corners[2] - corners[0]) * (corners[3] - corners[1]);
                side(0) * side(1) / (area(a) + area(b) - side(0) * side(1))
            };
            let mut order: Vec<usize> = (0..count).collect();
            order.sort_by(|&a, &b| compare(scores.at(&[b]), scores.at(&[a])));
            let mut expected: Vec<i64> = Vec::new();
            for candidate in order {
                if expected.iter().all(|&kept| overlap(kept as usize, candidate) <= 0.75) {
                    expected.push(candidate as i64);
                }
            }
            let mut kept = Tensor::new(ET_ScalarType::Long);
            etbridge::nms(&boxes.view(), &scores.view(), 0.75, &mut kept).unwrap();
            assert_eq!(kept.as_slice::<i64>().unwrap(), expected);
        }
    });
}
