//! Attention, against a naive computation in `f64`.
#![cfg(all(feature = "attention", feature = "std"))]

mod common;

use common::{Rng, Strided, for_each_level, indices, same, without_allocating};
use etbridge::{
    DType, ET_ScalarType as Dtype, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Tensor, TensorView,
    attention, bf16, f16,
};

/// The sizes of a call. `leading` has those of the query, the key, the value and the mask.
#[derive(Clone, Debug, Default)]
struct Shape {
    leading: [Vec<usize>; 4],
    queries: usize,
    keys: usize,
    width: usize,
    value_width: usize,
}

impl Shape {
    fn plain(heads: [usize; 2], queries: usize, keys: usize, width: usize) -> Self {
        let leading = [vec![heads[0]], vec![heads[1]], vec![heads[1]], vec![]];
        Self { leading, queries, keys, width, value_width: width }
    }

    fn result(&self) -> Vec<usize> {
        let rank = self.leading[..3].iter().map(Vec::len).max().unwrap();
        let size = |back: usize| {
            let sizes = self.leading[..3].iter().filter_map(|sizes| sizes.iter().rev().nth(back));
            sizes.copied().find(|&size| size != 1).unwrap_or(1)
        };
        (0..rank).rev().map(size).chain([self.queries, self.value_width]).collect()
    }
}

struct Call<Q, K, M> {
    shape: Shape,
    query: Strided<Q>,
    key: Strided<K>,
    value: Strided<K>,
    mask: Option<Strided<M>>,
    is_causal: bool,
    scale: Option<f64>,
}

fn row_major<T: DType>(sizes: &[usize], elements: impl IntoIterator<Item = T>) -> Strided<T> {
    let mut elements = elements.into_iter();
    Strided::dense(sizes, &Vec::from_iter(0..sizes.len()), || elements.next().unwrap())
}

fn number<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(rng.f64() * 4.0 - 2.0)
}

/// The element at `index` of a tensor that is repeated to have `sizes`.
fn repeated<T: DType>(tensor: &Strided<T>, sizes: &[usize], index: &[usize]) -> f64 {
    let dims = (tensor.sizes.iter().zip(&tensor.strides).rev()).zip(sizes.iter().zip(index).rev());
    let moved = dims.map(|((own, stride), (size, at))| (at * own / size) as isize * stride);
    tensor.data[(tensor.offset as isize + moved.sum::<isize>()) as usize].to_f64()
}

/// The `[rows, columns]` of `tensor` that belong to one head of the result.
fn matrix<T: DType>(
    tensor: &Strided<T>,
    [leading, head]: [&[usize]; 2],
    [rows, columns]: [usize; 2],
) -> Vec<Vec<f64>> {
    let (sizes, mut index) = ([leading, &[rows, columns]].concat(), [head, &[0, 0]].concat());
    let mut element = |row, column| {
        index[head.len()..].copy_from_slice(&[row, column]);
        repeated(tensor, &sizes, &index)
    };
    (0..rows).map(|row| (0..columns).map(|column| element(row, column)).collect()).collect()
}

impl<Q: DType, K: DType, M: DType> Call<Q, K, M> {
    /// With no mask, in row-major or in random layouts.
    fn new(rng: &mut Rng, shape: Shape, is_plain: bool) -> Self {
        fn tensor<T: DType>(rng: &mut Rng, sizes: &[&[usize]], is_plain: bool) -> Strided<T> {
            match is_plain {
                true => row_major(&sizes.concat(), std::iter::repeat_with(|| number(rng))),
                false => Strided::random(rng, &sizes.concat(), number),
            }
        }
        let Shape { leading, queries, keys, width, value_width } = &shape;
        let query = tensor(rng, &[&leading[0], &[*queries, *width]], is_plain);
        let key = tensor(rng, &[&leading[1], &[*keys, *width]], is_plain);
        let value = tensor(rng, &[&leading[2], &[*keys, *value_width]], is_plain);
        Self { shape, query, key, value, mask: None, is_causal: false, scale: None }
    }

    /// With a mask that has a row for each query, or one for all.
    fn masked(mut self, rows: usize, mut element: impl FnMut(usize, usize) -> f64) -> Self {
        let sizes = [&self.shape.leading[3][..], &[rows, self.shape.keys]].concat();
        let element = |index: Vec<usize>| element(index[index.len() - 2], index[index.len() - 1]);
        self.mask = Some(row_major(&sizes, indices(&sizes).map(element).map(M::from_f64)));
        self
    }

    fn naive(&self) -> Vec<f64> {
        let Shape { queries, keys, width, value_width, .. } = self.shape;
        let (sizes, mut results) = (self.shape.result(), Vec::new());
        let leading = &sizes[..sizes.len() - 2];
        let scale = self.scale.unwrap_or(1.0 / (width as f64).sqrt());
        for head in indices(leading) {
            let head = [leading, &head];
            let key = matrix(&self.key, head, [keys, width]);
            let value = matrix(&self.value, head, [keys, value_width]);
            let mask = self.mask.as_ref().map(|mask| matrix(mask, head, [queries, keys]));
            for (row, query) in matrix(&self.query, head, [queries, width]).iter().enumerate() {
                let score = |at: usize| {
                    let bias = mask.as_ref().map_or(0.0, |mask| match M::SCALAR_TYPE {
                        Dtype::Bool => mask[row][at].ln(),
                        _ => mask[row][at],
                    });
                    let is_seen = bias != f64::NEG_INFINITY && (!self.is_causal || at <= row);
                    let terms = query.iter().zip(&key[at]).map(|(q, k)| q * k * scale);
                    is_seen.then(|| (at, terms.sum::<f64>() + bias))
                };
                let mut seen: Vec<_> = (0..keys).filter_map(score).collect();
                let top = seen.iter().fold(f64::MIN, |top, (_, score)| top.max(*score));
                seen.iter_mut().for_each(|(_, score)| *score = (*score - top).exp());
                let sum: f64 = seen.iter().map(|(_, weight)| weight).sum();
                let result = |column: usize| {
                    seen.iter().map(|&(at, weight)| weight / sum * value[at][column]).sum::<f64>()
                };
                results.extend((0..value_width).map(result));
            }
        }
        results
    }

    fn run_into(&self, out: &mut Strided<Q>) {
        let (query, key, value) = (self.query.view(), self.key.view(), self.value.view());
        let (mask, mut out) = (self.mask.as_ref().map(Strided::view), out.view_mut());
        attention(&query, &key, &value, mask.as_ref(), self.is_causal, self.scale, &mut out)
            .unwrap();
    }

    fn run(&self) -> Vec<Q> {
        let mut out = row_major(&self.shape.result(), std::iter::repeat(Q::from_f64(7.0)));
        self.run_into(&mut out);
        out.data
    }

    /// Each level, with an out in a layout of its own, gives the same bits, near the naive result.
    #[track_caller]
    fn check(&self, rng: &mut Rng) {
        let (first, shape) = (self.run(), &self.shape);
        let expected = self.naive();
        let rounding = match Q::SCALAR_TYPE {
            Dtype::Half => 0.5_f64.powi(11),
            Dtype::BFloat16 => 0.5_f64.powi(8),
            _ => 0.0,
        };
        assert_eq!(first.len(), expected.len());
        for (at, (found, expected)) in first.iter().map(|x| x.to_f64()).zip(expected).enumerate() {
            let is_near = (found - expected).abs() <= 1e-5 + rounding * expected.abs();
            assert!(
                is_near || (found.is_nan() && expected.is_nan()),
                "{found} for {expected} at {at} of {shape:?}"
            );
        }
        for_each_level(|level| {
            let mut out = Strided::random_dense(rng, &shape.result(), number);
            self.run_into(&mut out);
            assert!(all_same(&out.to_vec(), &first), "{shape:?} on {level}");
        });
    }
}

fn all_same<T: DType>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| same(a, b))
}

fn random_shape(rng: &mut Rng) -> Shape {
    let pick = |rng: &mut Rng, sizes: &[usize]| sizes[rng.usize(..sizes.len())];
    let (batch, heads) = (pick(rng, &[1, 1, 2]), pick(rng, &[1, 2, 4, 6]));
    let divisors: Vec<_> = (1..=heads).filter(|count| heads.is_multiple_of(*count)).collect();
    let shared = pick(rng, &divisors);
    let other = if rng.u8(..4) == 0 { pick(rng, &divisors) } else { shared };
    let mut leading = [heads, shared, other, pick(rng, &[1, heads])]
        .map(|heads| vec![pick(rng, &[1, batch]), heads]);
    leading[3][0] = leading[3][0].min(leading[..3].iter().map(|sizes| sizes[0]).max().unwrap());
    for (index, sizes) in leading.iter_mut().enumerate() {
        while sizes.first() == Some(&1) && (index == 3 || rng.bool()) {
            sizes.remove(0);
        }
    }
    let queries = pick(rng, &[1, 1, 1, 2, 5, 8, 9, 16, 17, 33, 45]);
    let [width, value_width] = [(); 2].map(|()| pick(rng, &[1, 3, 16, 16, 21, 32]));
    let keys = rng.usize(1..=(3000 / (batch * heads * queries)).clamp(20, 200));
    Shape { leading, queries, keys, width, value_width }
}

/// A random call, whose mask hides with `hidden`.
fn check_random<Q: DType, K: DType, M: DType>(rng: &mut Rng, hidden: f64) {
    let (shape, is_plain) = (random_shape(rng), rng.bool());
    let (queries, keys) = (shape.queries, shape.keys);
    let mut call = Call::<Q, K, M>::new(rng, shape, is_plain);
    (call.is_causal, call.scale) = (rng.u8(..3) == 0, rng.bool().then(|| rng.f64() - 0.3));
    if rng.u8(..4) > 0 {
        let (start, len, kind) = (rng.usize(..keys), rng.usize(..=keys), rng.u8(..4));
        let is_bool = M::SCALAR_TYPE == Dtype::Bool;
        call = call.masked(if rng.bool() { queries } else { 1 }, |row, key| match kind {
            0 | 1 if !(start..start + len).contains(&(key + row * usize::from(kind))) => hidden,
            2 if rng.bool() => hidden,
            3 if !is_bool => number(rng),
            _ => f64::from(u8::from(is_bool)),
        });
    }
    if let Some(mask) = call.mask.as_mut().filter(|_| !is_plain) {
        let elements = mask.data.clone();
        let mut elements = elements.iter().cycle();
        *mask = Strided::random(rng, &mask.sizes, |_| *elements.next().unwrap());
    }
    call.check(rng);

    fn plain<T: DType>(tensor: &Strided<T>) -> Strided<T> {
        row_major(&tensor.sizes, tensor.to_vec())
    }
    let before = call.run();
    (call.query, call.key, call.value) = (plain(&call.query), plain(&call.key), plain(&call.value));
    call.mask = call.mask.as_ref().map(plain);
    assert!(all_same(&call.run(), &before), "row-major copies of {:?}", call.shape);
}

#[test]
fn random_calls_agree_with_the_naive_result() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..12 {
        for _ in 0..3 {
            check_random::<f32, f32, bool>(rng, 0.0);
            check_random::<f32, f32, f32>(rng, f64::NEG_INFINITY);
        }
        check_random::<f32, f32, f32>(rng, f32::MIN.into());
        check_random::<f16, f16, f16>(rng, f64::NEG_INFINITY);
        check_random::<bf16, bf16, bf16>(rng, bf16::MIN.into());
        check_random::<f32, f16, bool>(rng, 0.0);
        check_random::<f32, F8E4M3Fn, bool>(rng, 0.0);
        check_random::<f16, F8E5M2, f32>(rng, f64::NEG_INFINITY);
        check_random::<bf16, F8E4M3Fnuz, bool>(rng, 0.0);
        check_random::<f32, F8E5M2Fnuz, bf16>(rng, f64::NEG_INFINITY);
    }
}

#[test]
fn heads_have_any_width() {
    let rng = &mut Rng::with_seed(2);
    let widths = [
        (64, 64),
        (80, 80),
        (128, 128),
        (129, 7),
        (100, 16),
        (16, 112),
        (240, 16),
        (256, 256),
        (257, 300),
        (530, 1),
        (2, 520),
    ];
    for (width, value_width) in widths {
        for queries in [2, 33] {
            let shape = Shape { value_width, ..Shape::plain([1, 1], queries, 35, width) };
            Call::<f32, f32, bool>::new(rng, shape.clone(), true).check(rng);
            // These are staged, in several blocks and pieces.
            let call = Call::<f16, f16, bool>::new(rng, Shape { keys: 90, ..shape }, false);
            call.masked(queries, |row, key| ((row + key) % 3) as f64).check(rng);
        }
    }
}

#[test]
fn causal_masks_start_at_the_top_left() {
    let rng = &mut Rng::with_seed(3);
    for (queries, keys) in [(1, 70), (5, 3), (100, 100), (70, 130), (134, 67)] {
        let mut call =
            Call::<f32, f32, bool>::new(rng, Shape::plain([2, 1], queries, keys, 4), true);
        call.is_causal = true;
        call.check(rng);
    }
}

#[test]
fn one_head_of_queries_broadcasts_and_large_groups_are_cut() {
    let rng = &mut Rng::with_seed(4);
    for (heads, queries) in [([1, 3], 1), ([1, 3], 10), ([71, 1], 1), ([24, 2], 1)] {
        Call::<f32, f32, bool>::new(rng, Shape::plain(heads, queries, 20, 8), false).check(rng);
    }
}

#[test]
fn anything_may_be_empty() {
    let rng = &mut Rng::with_seed(5);
    for queries in [1, 20] {
        let full = || Shape::plain([2, 1], queries, 70, 3);
        let shapes = [
            Shape::plain([0, 0], queries, 4, 3),
            Shape { queries: 0, ..full() },
            Shape { keys: 0, ..full() },
            Shape { width: 0, ..full() },
            Shape { value_width: 0, ..full() },
        ];
        for shape in shapes {
            Call::<f32, f32, bool>::new(rng, shape, true).masked(1, |_, key| key as f64).check(rng);
        }
    }
}

#[test]
fn the_unfilled_part_of_a_cache_is_never_read() {
    let rng = &mut Rng::with_seed(6);
    for (queries, hidden) in [(1, f32::MIN), (1, f32::NEG_INFINITY), (20, f32::MIN)] {
        let is_filled = |key| (70..77).contains(&key);
        let call = Call::<f32, f32, f32>::new(rng, Shape::plain([3, 1], queries, 200, 16), true);
        let mut call = call.masked(1, |_, key| if is_filled(key) { 0.0 } else { hidden.into() });
        call.check(rng);
        let clean = call.run();
        for at in (0..200 * 16).filter(|at| !is_filled(at / 16)) {
            (call.key.data[at], call.value.data[at]) = (f32::NAN, f32::NAN);
        }
        assert!(all_same(&call.run(), &clean));
    }
}

#[test]
fn a_row_of_the_lowest_number_weighs_all_keys_alike_and_one_of_infinities_gives_zeros() {
    let rng = &mut Rng::with_seed(7);
    for (queries, hidden) in
        [3, 20].into_iter().flat_map(|n| [(n, f32::MIN), (n, f32::NEG_INFINITY)])
    {
        let call = Call::<f32, f32, f32>::new(rng, Shape::plain([1, 1], queries, 150, 1), true);
        let call = call
            .masked(queries, |row, key| if row == 1 || key > row { hidden.into() } else { 0.0 });
        call.check(rng);
        let mean = call.value.data.iter().sum::<f32>() / 150.0;
        assert!((call.run()[1] - if hidden.is_finite() { mean } else { 0.0 }).abs() < 1e-6);
    }
}

#[test]
fn nan_reaches_the_queries_that_see_it_and_no_others() {
    let rng = &mut Rng::with_seed(8);
    for queries in [6, 40] {
        let mut call = Call::<f32, f32, f32>::new(rng, Shape::plain([1, 1], queries, 70, 2), true)
            .masked(queries, |row, key| if (row, key) == (1, 0) { f64::NAN } else { 0.0 });
        (call.key.data[2 * 4], call.is_causal) = (f32::NAN, true);
        call.check(rng);
        let nans: Vec<_> = call.run().iter().step_by(2).map(|result| result.is_nan()).collect();
        assert_eq!(nans[..6], [false, true, false, false, true, true]);
    }
}

#[test]
fn scores_that_are_far_apart_do_not_overflow() {
    let rng = &mut Rng::with_seed(9);
    for (queries, slope) in [(1, 1e3), (1, -1e3), (20, 1e3), (20, -1e3)] {
        let call = Call::<f32, f32, f32>::new(rng, Shape::plain([1, 1], queries, 200, 4), true);
        call.masked(1, |_, key| key as f64 * slope).check(rng);
    }
}

#[test]
fn nothing_is_allocated() {
    let rng = &mut Rng::with_seed(10);
    let call = Call::<f16, F8E5M2, bool>::new(rng, Shape::plain([2, 1], 35, 70, 20), false);
    let call = call.masked(35, |row, key| (row ^ key) as f64);
    let mut out = Strided::random_dense(rng, &call.shape.result(), number);
    without_allocating(|| call.run_into(&mut out));
}

#[cfg(feature = "rayon")]
#[test]
fn threads_do_not_change_the_bits() {
    let rng = &mut Rng::with_seed(11);
    for (shape, is_causal) in
        [(Shape::plain([3, 1], 161, 161, 16), true), (Shape::plain([14, 7], 1, 1500, 32), false)]
    {
        let mut call = Call::<f32, f32, bool>::new(rng, shape, true);
        call.is_causal = is_causal;
        let [alone, shared @ ..] = [1, 2, 3, 7].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut out = Strided::random_dense(rng, &call.shape.result(), number);
            pool.install(|| call.run_into(&mut out));
            out.to_vec()
        });
        assert!(alone.iter().zip(call.naive()).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5));
        assert!(shared.iter().all(|results| all_same(results, &alone)));
    }
}

#[test]
fn errors_say_what_was_expected() {
    let floats = [0.0_f32; 720];
    let view =
        |sizes: &[usize]| TensorView::from_slice(&floats[..sizes.iter().product()], sizes).unwrap();
    let good = [view(&[2, 6, 3, 4]), view(&[2, 3, 5, 4]), view(&[2, 3, 5, 7]), view(&[3, 5])];
    let integers = |index: usize| good[index].reinterpret(Dtype::Int).unwrap();
    let refusals = [
        (0, integers(0), "query: expected Float, Half or BFloat16, found Int"),
        (0, view(&[4]), "query: expected rank 2 at least, found 1"),
        (1, integers(1), "key: expected Float, Half, BFloat16 or a float8 dtype, found Int"),
        (1, view(&[3, 5, 2]), "key: expected size 4 in dimension 2, found 2"),
        (1, view(&[2, 4, 5, 4]), "key: expected a divisor of 6 in dimension 1, found 4"),
        (1, view(&[0, 5, 4]), "key: expected a divisor of 6 in dimension 0, found 0"),
        (1, view(&[3, 3, 5, 4]), "key: expected size 2 or 1 in dimension 0, found 3"),
        (2, view(&[]), "value: expected rank 2 at least, found 0"),
        (2, view(&[2, 3, 1, 7]), "value: expected size 5 in dimension 2, found 1"),
        (3, integers(3), "mask: expected Bool, Float, Half or BFloat16, found Int"),
        (3, view(&[3, 7]), "mask: expected size 5 or 1 in dimension 1, found 7"),
        (3, view(&[3, 3, 5]), "mask: expected size 6 or 1 in dimension 0, found 3"),
        (3, view(&[1, 1, 1, 3, 5]), "mask: expected rank 4, found 5"),
    ];
    let run = |[query, key, value, mask]: [TensorView; 4], dtype| {
        let mut out = Tensor::new(dtype);
        let outcome = attention(&query, &key, &value, Some(&mask), false, None, &mut out);
        assert_eq!(out.view().is_empty(), outcome.is_err());
        outcome.map_err(|error| error.to_string())
    };
    assert_eq!(run(good, Dtype::Float), Ok(()));
    assert_eq!(run(good, Dtype::Half).unwrap_err(), "out: expected dtype Float, found Half");
    for (index, wrong, message) in refusals {
        let mut arguments = good;
        arguments[index] = wrong;
        assert_eq!(run(arguments, Dtype::Float).unwrap_err(), message);
    }
}
