//! `mm`, `bmm`, `addmm` and `linear`.

use etbridge::{ET_ScalarType as D, addmm, bmm, linear, mm};

use crate::common::{Rng, indices, random_sizes};
use crate::harness::{Expected, Numbers, REALS, Sum, pick};

const OTHERS: [D; 6] = [D::Double, D::Char, D::Byte, D::Short, D::Int, D::Long];

/// Something that broadcasts to `sizes`, and its element for each of theirs.
fn addend(rng: &mut Rng, dtype: D, sizes: &[usize]) -> (Numbers, Vec<f64>) {
    let skipped = rng.usize(..=sizes.len());
    let own = sizes[skipped..].iter().map(|&size| if rng.u8(..3) == 0 { 1 } else { size });
    let own = Vec::from_iter(own);
    let numbers = Numbers::new(rng, dtype, &own);
    let spread = Vec::from_iter(indices(sizes).map(|index| {
        let places = index[skipped..].iter().zip(&own);
        numbers.values[places.fold(0, |at, (place, size)| at * size + place % size)]
    }));
    (numbers, spread)
}

/// The product of each pair of matrices, times `alpha`. `strides` are those of a right one.
fn products(
    [left, right]: [&Numbers; 2],
    [items, rows, depth, columns]: [usize; 4],
    strides: [usize; 2],
    alpha: f64,
) -> Vec<Sum> {
    Vec::from_iter((0..items * rows * columns).map(|at| {
        let (row, column, mut sum) = (at / columns, at % columns, Sum::default());
        let first = row / rows * depth * columns + column * strides[1];
        for (step, x) in left.values[row * depth..][..depth].iter().enumerate() {
            sum.add(alpha * x * right.values[first + step * strides[0]]);
        }
        sum
    }))
}

fn check_mm(rng: &mut Rng, dtype: D, [rows, depth, columns]: [usize; 3]) {
    let [a, b] = [[rows, depth], [depth, columns]].map(|sizes| Numbers::new(rng, dtype, &sizes));
    let (sizes, adds) = (&[rows, columns], rng.u8(..3) > 0);
    let [beta, alpha] = [pick(rng, &[0, 1, 1, 3]), if adds { pick(rng, &[1, 1, 2, 5]) } else { 1 }];
    let sums = &mut products([&a, &b], [1, rows, depth, columns], [columns, 1], alpha.into());
    let (added, spread) = addend(rng, dtype, sizes);
    if adds {
        sums.iter_mut().zip(spread).for_each(|(sum, term)| sum.add(f64::from(beta) * term));
    }
    let story = &format!("{dtype} {rows}x{depth}x{columns}, {adds} with {beta} and {alpha}");
    Expected { dtype, sizes, sums, story }.check(rng, &|layout, out| {
        let [a, b, added] = [&a, &b, &added].map(|each| each.view(layout));
        if adds { addmm(&added, &a, &b, beta, alpha, out) } else { mm(&a, &b, out) }.unwrap();
    });
}

fn check_bmm(rng: &mut Rng, dtype: D, all @ [items, rows, depth, columns]: [usize; 4]) {
    let [a, b] = [[items, rows, depth], [items, depth, columns]];
    let [a, b] = [a, b].map(|sizes| Numbers::new(rng, dtype, &sizes));
    let (sums, story) = (&products([&a, &b], all, [columns, 1], 1.0), &format!("{dtype} {all:?}"));
    Expected { dtype, sizes: &[items, rows, columns], sums, story }
        .check(rng, &|layout, out| bmm(&a.view(layout), &b.view(layout), out).unwrap());
}

fn check_linear(rng: &mut Rng, dtype: D, batch: &[usize], [depth, columns]: [usize; 2]) {
    let x = Numbers::new(rng, dtype, &[batch, &[depth]].concat());
    let weight = Numbers::new(rng, dtype, &[columns, depth]);
    let (sizes, rows) = (&[batch, &[columns]].concat(), batch.iter().product());
    let sums = &mut products([&x, &weight], [1, rows, depth, columns], [1, depth], 1.0);
    let bias = rng.bool().then(|| addend(rng, dtype, sizes));
    if let Some((_, spread)) = &bias {
        sums.iter_mut().zip(spread).for_each(|(sum, &term)| sum.add(term));
    }
    let story = &format!("a layer of {dtype}, {batch:?}x{depth}x{columns}");
    Expected { dtype, sizes, sums, story }.check(rng, &|layout, out| {
        let bias = bias.as_ref().map(|(bias, _)| bias.view(layout));
        linear(&x.view(layout), &weight.view(layout), bias.as_ref(), out).unwrap();
    });
}

#[test]
fn any_dtype_and_small_sizes() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..200 {
        let dtype = if round % 2 == 0 { pick(rng, &REALS) } else { pick(rng, &OTHERS) };
        let [items, rows, depth, columns] = [4, 15, 45, 40].map(|most| rng.usize(..most));
        let batch = random_sizes(rng, 3, 14);
        check_mm(rng, dtype, [rows, depth, columns]);
        check_bmm(rng, dtype, [items, rows, depth, columns]);
        check_linear(rng, dtype, &batch, [depth, columns]);
    }
}

#[test]
fn sizes_around_every_run_strip_and_block() {
    let rng = &mut Rng::with_seed(2);
    let deep = [31, 32, 127, 128, 129, 511, 512, 513, 1030].map(|depth| [3, depth, 17]);
    let wide = [63, 64, 65, 80, 255, 256, 257, 330, 529].map(|columns| [2, 35, columns]);
    let tall = [5, 6, 7, 18, 19, 47, 49, 191, 193, 390].map(|rows| [rows, 9, 33]);
    let others = [[13, 260, 70], [6, 130, 300], [5, 3, 600], [1, 1, 1], [1, 40, 1], [7, 513, 6]];
    for sizes @ [rows, depth, columns] in [&deep[..], &wide, &tall, &others].concat() {
        for dtype in [D::Float, pick(rng, &REALS[1..]), pick(rng, &OTHERS)] {
            check_mm(rng, dtype, sizes);
            check_mm(rng, dtype, [columns, depth, rows]);
            check_linear(rng, dtype, &[rows], [depth, columns]);
        }
    }
}

#[test]
fn products_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(3);
    for (dtype, [rows, depth, columns]) in [
        (D::Float, [20, 140, 1000]),
        (D::Half, [1000, 70, 40]),
        (D::Float, [1, 600, 700]),
        (D::Double, [150, 90, 170]),
    ] {
        check_mm(rng, dtype, [rows, depth, columns]);
        check_linear(rng, dtype, &[rows], [depth, columns]);
    }
    check_mm(rng, D::Float, [700, 600, 2]);
    check_bmm(rng, D::Float, [11, 31, 100, 70]);
}
