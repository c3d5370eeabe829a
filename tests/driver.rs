//! The driver as users have it, against loops over indices.
#![cfg(feature = "std")]

mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating};
use etbridge::simd::{F32, Simd};
use etbridge::{
    DType, ET_ScalarType as Dtype, Error, ErrorKind, Input, Output, Outputs, Tensor, TensorView,
    TensorViewMut, bf16, f16, lanes, map, map_rows, reduce_rows, rows, update,
};

/// Small whole numbers, whose sums and products are exact in any order.
fn small<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(rng.u8(..12).into())
}

/// Sizes that broadcast to `sizes`.
fn narrowed(rng: &mut Rng, sizes: &[usize]) -> Vec<usize> {
    let first = if rng.bool() { 0 } else { rng.usize(..=sizes.len()) };
    sizes[first..].iter().map(|&size| if rng.u8(..3) == 0 { 1 } else { size }).collect()
}

fn broadcast_at<T: DType>(tensor: &Strided<T>, index: &[usize]) -> f64 {
    let own = &index[index.len() - tensor.sizes.len()..];
    let own: Vec<_> = own.iter().zip(&tensor.sizes).map(|(&i, &size)| i.min(size - 1)).collect();
    tensor.at(&own).to_f64()
}

/// Mostly small shapes, and some of several tiles, with long rows or long columns.
fn shapes(rng: &mut Rng) -> Vec<Vec<usize>> {
    let large = [&[3, 2500][..], &[2500, 3], &[70, 90], &[2, 37, 5, 19], &[9, 300], &[13_001]];
    (0..60).map(|_| random_sizes(rng, 5, 1500)).chain(large.map(<[_]>::to_vec)).collect()
}

fn check_map<A: DType, B: DType, O: DType>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for sizes in shapes(rng) {
        let a = Strided::random(rng, &sizes, small::<A>);
        let [b, c] = [(); 2].map(|()| {
            let sizes = narrowed(rng, &sizes);
            Strided::random(rng, &sizes, small::<B>)
        });
        let mut first = Strided::random_dense(rng, &sizes, |_| O::ONE);
        let mut second = Strided::random_dense(rng, &sizes, |_| -1.0_f32);
        let (inputs, mut views) =
            ([b.view(), a.view(), c.view()], (first.view_mut(), second.view_mut()));
        let outs: [Output; 2] = [(&mut views.0).into(), (&mut views.1).into()];
        without_allocating(|| map(inputs, outs, lanes!(|b, a, c| [a * b + c, a - b]))).unwrap();
        for index in indices(&sizes) {
            let (a, b, c) =
                (a.at(&index).to_f64(), broadcast_at(&b, &index), broadcast_at(&c, &index));
            assert!(same(first.at(&index), O::from_f64(a * b + c)), "{sizes:?} at {index:?}");
            assert_eq!(f64::from(second.at(&index)), a - b, "{sizes:?} at {index:?}");
        }
    }
}

#[test]
fn map_broadcasts_and_converts_in_any_layout() {
    for_each_level(|level| check_map::<f32, f32, f32>(level as u64));
    check_map::<bf16, u8, f16>(10);
    check_map::<i64, bool, f64>(11);
    check_map::<f32, f64, bool>(12);
}

#[test]
fn update_works_in_place_in_any_layout() {
    fn check<T: DType>(rng: &mut Rng) {
        for sizes in shapes(rng) {
            let mut target = Strided::random_dense(rng, &sizes, small::<T>);
            let own = narrowed(rng, &sizes);
            let (before, step) = (target.to_vec(), Strided::random(rng, &own, small::<f32>));
            update(&mut target.view_mut(), [step.view()], lanes!(|old, step| old * 2.0 + step))
                .unwrap();
            for (index, old) in indices(&sizes).zip(before) {
                let expected = old.to_f64() * 2.0 + broadcast_at(&step, &index);
                assert_eq!(target.at(&index).to_f64(), expected, "{sizes:?} at {index:?}");
            }
        }
    }
    check::<f32>(&mut Rng::with_seed(1));
    check::<i16>(&mut Rng::with_seed(2));
}

#[test]
fn a_region_is_written_and_nothing_around_it() {
    let rng = &mut Rng::with_seed(3);
    for sizes in shapes(rng).into_iter().filter(|sizes| !sizes.is_empty()) {
        let dim = rng.usize(..sizes.len());
        let (start, mut whole) = (rng.usize(..3), sizes.clone());
        whole[dim] += start + rng.usize(..3);
        let (source, mut target) = (
            Strided::random(rng, &sizes, small::<f32>),
            Strided::random_dense(rng, &whole, |_| -1.0_f32),
        );
        let mut view = target.view_mut();
        let mut region =
            view.region().slice(dim as i64, start as i64..(start + sizes[dim]) as i64).unwrap();
        map([source.view()], &mut region, lanes!(|x| x + 1.0)).unwrap();
        for index in indices(&whole) {
            let mut inner = index.clone();
            inner[dim] = inner[dim].wrapping_sub(start);
            let expected = if inner[dim] < sizes[dim] { source.at(&inner) + 1.0 } else { -1.0 };
            assert_eq!(target.at(&index), expected, "{whole:?} at {index:?}");
        }
    }
}

#[test]
#[cfg(all(feature = "cast", feature = "reduce"))]
fn a_region_with_gaps_takes_copies_and_refuses_a_reduction() -> Result<(), Error> {
    let (mut data, input) = ([0; 6], TensorView::from_slice(&[7, 8, 9], &[3, 1])?);
    let mut view = TensorViewMut::from_slice(&mut data, &[3, 2])?;
    etbridge::copy(&input.select(1, 0)?, &mut view.region().select(1, -1)?)?;
    let sum = etbridge::ReduceOp::Sum;
    let refused = etbridge::reduce(sum, &input, &[1], false, &mut view.region().select(1, 0)?);
    assert_eq!(refused.unwrap_err().argument(), Some("out"));
    assert_eq!(data, [0, 7, 0, 8, 0, 9]);
    Ok(())
}

fn check_rows<A: DType, O: DType>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for sizes in shapes(rng).into_iter().filter(|sizes| !sizes.is_empty()) {
        let (dim, own) = (rng.usize(..sizes.len()), narrowed(rng, &sizes));
        let (x, w) =
            (Strided::random(rng, &sizes, small::<A>), Strided::random(rng, &own, small::<f32>));
        let mut kept = sizes.clone();
        kept[dim] = 1;
        let mut out = Strided::random_dense(rng, &sizes, |_| O::ZERO);
        let mut least = Strided::random_dense(rng, &kept, |_| 0.0_f64);
        let (inputs, mut views) = ([x.view(), w.view()], (out.view_mut(), least.view_mut()));
        without_allocating(|| {
            let body = rows!(|[x, w], out| {
                // Padding that reached the sum or the maximum would show in each.
                let shift = x.sum_with(w, |x, w| x * w + 1.0) + x.max(|x| -1.0 - x);
                out.fill([w, x], |[w, x]| x - w + shift);
            });
            map_rows(inputs, dim as i64, &mut views.0, body)?;
            reduce_rows([inputs[0]], dim as i64, &mut views.1, rows!(|[x]| x.min(|x| x + 1.0)))
        })
        .unwrap();
        for row in indices(&kept) {
            let along = (0..sizes[dim]).map(|i| [&row[..dim], &[i], &row[dim + 1..]].concat());
            let terms: Vec<_> =
                along.map(|i| (x.at(&i).to_f64(), broadcast_at(&w, &i), i)).collect();
            let lowest = terms.iter().fold(f64::INFINITY, |low, (x, ..)| low.min(x + 1.0));
            let shift = terms.iter().map(|(x, w, _)| x * w + 1.0).sum::<f64>() - lowest;
            assert_eq!(least.at(&row), lowest, "{sizes:?} along {dim}");
            for (x, w, index) in terms {
                assert!(same(out.at(&index), O::from_f64(x - w + shift)), "{sizes:?} at {index:?}");
            }
        }
    }
}

#[test]
fn rows_of_any_length_lie_along_any_dimension() {
    for_each_level(|level| check_rows::<f32, f32>(level as u64));
    (20..24).for_each(check_rows::<f16, i32>);
}

#[test]
fn a_sum_has_the_same_bits_in_every_layout_and_on_every_level() {
    let rng = &mut Rng::with_seed(4);
    let data: Vec<f32> = (0..2 * 7001).map(|_| rng.f32()).collect();
    let woven: Vec<f32> = (0..data.len()).map(|i| data[i % 2 * 7001 + i / 2]).collect();
    let mut sums = vec![];
    for_each_level(|_| {
        for (data, order) in [(&data, [0, 1]), (&woven, [1, 0])] {
            let view =
                TensorView::from_slice(data, &[2, 7001]).unwrap().with_dim_order(&order).unwrap();
            sums.push([0.0_f32; 2]);
            reduce_rows([view], 1, sums.last_mut().unwrap(), rows!(|[x]| x.sum(|x| x))).unwrap();
        }
    });
    let exact: f64 = data[..7001].iter().map(|&x| f64::from(x)).sum();
    assert!((f64::from(sums[0][0]) / exact - 1.0).abs() < 1e-7);
    assert!(sums.iter().all(|sum| *sum == sums[0]));
}

#[inline(always)]
fn leaky<S: Simd>(x: F32<S>) -> F32<S> {
    x.lt(0.0).select(x * 0.5, x)
}

#[test]
fn a_body_takes_numbers_and_gives_masks() -> Result<(), Error> {
    let x = TensorView::from_slice(&[-4.0_f32, 3.0, f32::NAN], &[3])?;
    let mut above = [true; 3];
    map([Input::from(&x), Input::from(-3)], &mut above, lanes!(|x, limit| leaky(x).gt(limit)))?;
    assert_eq!(above, [true, true, false]);
    Ok(())
}

#[test]
fn a_bad_call_is_named_and_writes_nothing() -> Result<(), Error> {
    let (matrix, row) =
        (TensorView::from_slice(&[1; 6], &[2, 3])?, TensorView::from_slice(&[1; 2], &[2])?);
    let (mut grows, mut short) = (Tensor::new(Dtype::Float), [9.0_f32; 5]);
    let text = |result: Result<(), Error>| result.unwrap_err().to_string();

    let refused = map([matrix, row], &mut grows, lanes!(|a, b| a + b));
    assert_eq!(text(refused), "input 1: expected size 3 or 1 in dimension 0, found 2");
    let outs: [Output; 2] = [(&mut grows).into(), (&mut short).into()];
    assert_eq!(
        text(map([matrix], outs, lanes!(|a| [a, a]))),
        "out 1: expected 6 elements, found 5"
    );
    let refused = map([matrix.reinterpret(Dtype::QInt32)?], &mut grows, lanes!(|a| a));
    assert_eq!(text(refused), "input 0: expected a real, integer or bool dtype, found QInt32");
    let refused = reduce_rows([matrix], 2, &mut grows, rows!(|[x]| x.len() as f32));
    assert_eq!(text(refused), "dim: expected a value from -2 to 1, found 2");
    let refused =
        update(&mut TensorViewMut::from_slice(&mut short, &[5])?, [row], lanes!(|_, b| b));
    assert_eq!(text(refused), "input 0: expected size 5 or 1 in dimension 0, found 2");
    assert_eq!((grows.sizes(), short), (&[0][..], [9.0; 5]));
    Ok(())
}

#[test]
fn a_list_of_outs_is_checked_without_a_change() -> Result<(), Error> {
    let mut tensors = [Tensor::new(Dtype::Int), Tensor::new(Dtype::Float)];
    let mut outs = Outputs::from(&mut tensors[..]);
    outs.check(0, Dtype::Int, &[4])?;
    let wrong = ErrorKind::Dtype { expected: Dtype::Int, found: Dtype::Float };
    assert_eq!(outs.check(1, Dtype::Int, &[4]), Err(wrong.at("out")));
    assert!(outs.check(2, Dtype::Int, &[4]).is_err());
    assert_eq!(outs.map(|out| out.dtype()).collect::<Vec<_>>(), [Dtype::Int, Dtype::Float]);
    assert!(tensors[0].is_empty());
    Ok(())
}

/// Whatever the features are.
const _: fn() = || {
    fn is_send_and_sync<T: Send + Sync + std::panic::RefUnwindSafe>() {}
    is_send_and_sync::<Output>();
};

#[test]
#[cfg(feature = "rayon")]
fn threads_share_elements_and_rows() {
    let rng = &mut Rng::with_seed(5);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for (sizes, order) in [([1, 200_003], [0, 1]), ([401, 499], [0, 1]), ([401, 499], [1, 0])] {
        let x = Strided::dense(&sizes, &order, || small::<f32>(rng));
        let w = Strided::dense(&sizes[1..], &[0], || small::<u8>(rng));
        let (mut out, mut sums) = (Tensor::new(Dtype::Short), Tensor::new(Dtype::Int));
        pool.install(|| {
            map([x.view(), w.view()], &mut out, lanes!(|x, w| x * w))?;
            update(&mut out.view_mut(), [x.view()], lanes!(|old, x| old + x))?;
            reduce_rows([out.view()], 1, &mut sums, rows!(|[x]| x.sum(|x| x)))
        })
        .unwrap();
        let expected: Vec<_> =
            indices(&sizes).map(|i| x.at(&i) as i16 * (1 + i16::from(w.data[i[1]]))).collect();
        assert_eq!(out.as_slice::<i16>().unwrap(), expected);
        let rows =
            expected.chunks(sizes[1]).map(|row| row.iter().map(|&x| i32::from(x)).sum::<i32>());
        assert!(rows.eq(sums.as_slice::<i32>().unwrap().iter().copied()));
    }
}
