//! The operators on packed weights, against the layout and the sums that docs/linear.md describes.
#![cfg(all(feature = "linear", feature = "std"))]

mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating};
use etbridge::{
    DType, ET_ScalarType as D, Error, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, PackedFormat,
    PackedWeight, Tensor, TensorView, TensorViewMut, bf16, embedding_packed, f16, linear_packed,
    pack_int4, pack_int8, pack_panels,
};

fn number<T: DType>(rng: &mut Rng) -> T {
    T::from_f64((rng.f64() - 0.5) * f64::from(1 << rng.u8(..5)))
}

fn singles<T: DType>(values: &[T]) -> Vec<f32> {
    values.iter().map(|value| value.to_f64() as f32).collect()
}

/// A row-major matrix in panels, with `filler` in the rows past its last.
fn panels<T: DType>(matrix: &[T], [rows, width]: [usize; 2], filler: T) -> Tensor {
    let sizes = [rows.div_ceil(16), width, 16];
    let at = |index: Vec<usize>| match index[0] * 16 + index[2] {
        row if row < rows => matrix[row * width + index[1]],
        _ => filler,
    };
    Tensor::from_slice(&Vec::from_iter(indices(&sizes).map(at)), &sizes).unwrap()
}

/// 4-bit codes in panels of words, with the bits of `filler` where there is no code.
fn words(codes: &[i8], [rows, columns]: [usize; 2], filler: i32) -> Tensor {
    let width = columns.div_ceil(8);
    let mut words = vec![filler; rows * width];
    for (at, &code) in codes.iter().enumerate() {
        let (word, shift) =
            (&mut words[at / columns * width + at % columns / 8], at % columns % 8 * 4);
        *word = *word & !(15 << shift) | (i32::from(code) + 8) << shift;
    }
    panels(&words, [rows, width], filler)
}

/// A random matrix, packed without the library's help. Its padding is not zero.
struct Quantized {
    format: PackedFormat,
    weight: Tensor,
    scale: Tensor,
    zero_point: Option<Tensor>,
    /// `code - zero_point` and the scale, for each element.
    elements: Vec<(f32, f32)>,
}

impl Quantized {
    /// `kind` picks the dtypes of the codes and the scales.
    fn new(rng: &mut Rng, kind: usize, [rows, groups, group_size]: [usize; 3]) -> Self {
        fn floats<T: DType>(rng: &mut Rng, sizes: [usize; 2]) -> (Tensor, Vec<f32>) {
            let values = Vec::from_iter((0..sizes[0] * sizes[1]).map(|_| number::<T>(rng)));
            (panels(&values, sizes, T::from_f64(f64::NAN)), singles(&values))
        }
        fn single<T: DType>(rng: &mut Rng, _: [usize; 2]) -> (Tensor, Vec<f32>) {
            let value = [number::<T>(rng)];
            (Tensor::from_slice(&value, &[1]).unwrap(), singles(&value))
        }
        let columns = groups * group_size;
        let (sizes, bits) = ([rows, columns], if kind % 8 < 2 { 4 } else { 8 });
        let (weight, codes) = match kind % 8 {
            0..4 => {
                let codes = Vec::from_iter((0..rows * columns).map(|_| rng.i8(..) >> (8 - bits)));
                let packed =
                    if bits == 4 { words(&codes, sizes, -1) } else { panels(&codes, sizes, 99) };
                (packed, singles(&codes))
            }
            4 => floats::<F8E4M3Fn>(rng, sizes),
            5 => floats::<F8E5M2>(rng, sizes),
            6 => floats::<F8E4M3Fnuz>(rng, sizes),
            _ => floats::<F8E5M2Fnuz>(rng, sizes),
        };
        let is_single = groups == 1 && rng.bool();
        let (scale, scales) = match is_single {
            true => [single::<f32>, single::<f16>, single::<bf16>][kind % 3](rng, [1, 1]),
            false => [floats::<f32>, floats::<f16>, floats::<bf16>][kind % 3](rng, [rows, groups]),
        };
        let has_zeros = matches!(kind % 8, 0 | 2);
        let zeros = Vec::from_iter(scales.iter().map(|_| if has_zeros { rng.i8(..) } else { 0 }));
        let zero_point = has_zeros.then(|| match is_single {
            true => Tensor::from_slice(&zeros, &[1]).unwrap(),
            false => panels(&zeros, [rows, groups], 99),
        });
        let elements = Vec::from_iter(codes.iter().enumerate().map(|(at, code)| {
            let group = at / group_size % scales.len();
            (code - f32::from(zeros[group]), scales[group])
        }));
        let format = PackedFormat { bits, group_size, rows, columns };
        Self { format, weight, scale, zero_point, elements }
    }

    fn packed(&self) -> Result<PackedWeight<'_>, Error> {
        let zero_point = self.zero_point.as_ref().map(Tensor::view);
        PackedWeight::new(&self.weight.view(), &self.scale.view(), zero_point.as_ref(), self.format)
    }

    fn row(&self, row: usize) -> &[(f32, f32)] {
        &self.elements[row * self.format.columns..][..self.format.columns]
    }

    /// `start` plus the dot product, in the documented order, which is checked against one in `f64`.
    fn dot(&self, x: &[f32], row: usize, start: f32) -> f32 {
        let (mut result, mut sum) = (start, 0.0);
        let (mut exact, mut size) = (f64::from(start), f64::from(start.abs()));
        for (k, (&x, &(weight, scale))) in x.iter().zip(self.row(row)).enumerate() {
            sum = x.mul_add(weight, sum);
            if (k + 1) % self.format.group_size == 0 || (k + 1) % 128 == 0 {
                (result, sum) = (sum.mul_add(scale, result), 0.0);
            }
            let term = f64::from(x) * f64::from(weight) * f64::from(scale);
            (exact, size) = (exact + term, size + term.abs());
        }
        assert!((f64::from(result) - exact).abs() <= 1e-6 * size);
        result
    }
}

/// Row-major, or in any layout that an output can have.
fn dense<T: DType>(rng: &mut Rng, sizes: &[usize], plain: bool) -> Strided<T> {
    match plain {
        true => Strided::dense(sizes, &Vec::from_iter(0..sizes.len()), || number(rng)),
        false => Strided::random_dense(rng, sizes, number),
    }
}

fn check_layer<X: DType, B: DType>(
    rng: &mut Rng,
    matrix: &Quantized,
    batch: &[usize],
    plain: bool,
) {
    let PackedFormat { rows: n, columns: k, .. } = matrix.format;
    let (input_sizes, sizes) = ([batch, &[k]].concat(), [batch, &[n]].concat());
    let x = if plain {
        dense::<X>(rng, &input_sizes, true)
    } else {
        Strided::random(rng, &input_sizes, number)
    };
    let bias = rng.bool().then(|| Strided::<B>::random(rng, &[n], number));
    let (xs, biases) = (singles(&x.to_vec()), bias.as_ref().map(|bias| singles(&bias.to_vec())));
    let expected = Vec::from_iter((0..sizes.iter().product()).map(|at: usize| {
        // Adding a negative zero changes nothing.
        let nothing = if k > 0 { -0.0 } else { 0.0 };
        let bias = biases.as_ref().map_or(nothing, |biases| biases[at % n]);
        X::from_f64(matrix.dot(&xs[at / n * k..][..k], at % n, bias).into())
    }));
    let (mut out, weight) = (dense::<X>(rng, &sizes, plain), matrix.packed().unwrap());
    let (x, bias) = (x.view(), bias.as_ref().map(Strided::view));
    for_each_level(|level| {
        out.data.fill(X::ONE);
        linear_packed(&x, &weight, bias.as_ref(), &mut out.view_mut()).unwrap();
        let wrong = out.to_vec().iter().zip(&expected).position(|(&a, &b)| !same(a, b));
        assert_eq!(wrong, None, "{x:?} by {weight:?} on {level}");
    });
}

type Check = fn(&mut Rng, &Quantized, &[usize], bool);

const LAYERS: [Check; 5] = [
    check_layer::<f32, f32>,
    check_layer::<f16, f64>,
    check_layer::<f32, bf16>,
    check_layer::<bf16, f16>,
    check_layer::<f32, f32>,
];

fn check_lookup<I: DType, X: DType>(
    rng: &mut Rng,
    matrix: &Quantized,
    batch: &[usize],
    plain: bool,
) {
    let PackedFormat { rows, columns, .. } = matrix.format;
    let chosen = Strided::random(rng, batch, |rng| I::from_f64(rng.usize(..rows) as f64));
    let expected = chosen.to_vec().into_iter().flat_map(|row| matrix.row(row.to_f64() as usize));
    let expected = Vec::from_iter(expected.map(|(code, scale)| X::from_f64((code * scale).into())));
    let mut out = dense::<X>(rng, &[batch, &[columns]].concat(), plain);
    let (chosen, weight) = (chosen.view(), matrix.packed().unwrap());
    embedding_packed(&chosen, &weight, &mut out.view_mut()).unwrap();
    let wrong = out.to_vec().iter().zip(&expected).position(|(&a, &b)| !same(a, b));
    assert_eq!(wrong, None, "{chosen:?} in {weight:?}");
}

const LOOKUPS: [Check; 3] =
    [check_lookup::<i64, f32>, check_lookup::<i32, f16>, check_lookup::<i64, bf16>];

#[test]
fn any_rank_layout_and_dtype() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..480 {
        let group_size = [1, 3, 8, 8, 12, 16, 24][rng.usize(..7)];
        let (sizes, batch) =
            ([rng.usize(..50), rng.usize(..4), group_size], random_sizes(rng, 3, 12));
        let (matrix, plain) = (Quantized::new(rng, round, sizes), rng.bool());
        LAYERS[round % 5](rng, &matrix, &batch, plain);
        if sizes[0] > 0 {
            LOOKUPS[round / 24 % 3](rng, &matrix, &batch, plain);
        }
    }
}

#[test]
fn groups_around_every_block() {
    let rng = &mut Rng::with_seed(2);
    for [groups, size] in [[5, 32], [3, 96], [2, 128], [1, 264], [1, 257], [43, 3], [2, 360]] {
        for (kind, rows) in
            [1, 2, 3, 7, 1, 9, 1, 4, 8, 1, 1, 13, 2, 1, 5, 1].into_iter().enumerate()
        {
            let matrix = Quantized::new(rng, kind, [18, groups, size]);
            LAYERS[(kind + size) % 5](rng, &matrix, &[rows], true);
            LOOKUPS[kind % 3](rng, &matrix, &[rows], true);
        }
    }
    // One row that is too long to be converted at once.
    let matrix = Quantized::new(rng, 0, [3, 60, 96]);
    LAYERS[1](rng, &matrix, &[], true);
}

#[test]
fn batches_around_every_tile() {
    let rng = &mut Rng::with_seed(3);
    for (round, rows) in (1..20).chain([65, 66, 67, 133]).enumerate() {
        for kind in [0, 3, 4] {
            let matrix = Quantized::new(rng, kind, [[33, 17, 49][round % 3], 2, 8]);
            LAYERS[0](rng, &matrix, &[rows], true);
            LAYERS[round % 5](rng, &matrix, &[rows], false);
        }
    }
}

#[test]
fn calls_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(4);
    let matrix = Quantized::new(rng, 0, [500, 17, 32]);
    LAYERS[0](rng, &matrix, &[], true);
    LAYERS[3](rng, &matrix, &[3, 3], false);
    LOOKUPS[0](rng, &matrix, &[130], true);
    LOOKUPS[1](rng, &matrix, &[10, 13], false);
}

#[test]
fn an_infinity_reaches_only_its_own_row_and_nothing_allocates() {
    let matrix = Quantized::new(&mut Rng::with_seed(5), 0, [20, 2, 16]);
    let weight = matrix.packed().unwrap();
    for_each_level(|level| {
        for rows in [2, 12] {
            let (mut x, mut out) = (vec![0.0_f32; rows * 32], vec![1.0_f32; rows * 20]);
            x[5] = f32::INFINITY;
            let x = TensorView::from_slice(&x, &[rows, 32]).unwrap();
            without_allocating(|| linear_packed(&x, &weight, None, &mut out[..])).unwrap();
            for (column, &found) in out[..20].iter().enumerate() {
                let (code, scale) = matrix.row(column)[5];
                assert!(same(found, code * scale * f32::INFINITY), "{found} on {level}");
            }
            assert!(out[20..].iter().all(|&value| value == 0.0));
        }
    });
    let (row, mut out) = (TensorView::from_slice(&[19], &[]).unwrap(), [0.0_f32; 32]);
    without_allocating(|| embedding_packed(&row, &weight, &mut out)).unwrap();
}

#[test]
fn packing_gives_the_documented_layout() {
    let rng = &mut Rng::with_seed(6);
    let contents =
        |tensor: &Tensor| (tensor.sizes().to_vec(), tensor.view().as_bytes().unwrap().to_vec());
    for _ in 0..100 {
        let sizes = [rng.usize(..40), rng.usize(..40)];
        let (codes, scales) = (
            Strided::random(rng, &sizes, |rng| rng.i8(-8..8)),
            Strided::<f32>::random(rng, &sizes, number),
        );
        let [mut narrow, mut wide, mut floats] = [D::Int, D::Char, D::Float].map(Tensor::new);
        pack_int4(&codes.view(), &mut narrow).unwrap();
        pack_panels(&codes.view(), &mut wide).unwrap();
        pack_panels(&scales.view(), &mut floats).unwrap();
        assert_eq!(contents(&narrow), contents(&words(&codes.to_vec(), sizes, 0)));
        assert_eq!(contents(&wide), contents(&panels(&codes.to_vec(), sizes, 0)));
        assert_eq!(contents(&floats), contents(&panels(&scales.to_vec(), sizes, 0.0)));
    }
}

fn zeros(dtype: D, sizes: &[usize]) -> Tensor {
    Tensor::zeros(dtype, sizes).unwrap()
}

#[test]
fn a_weight_that_does_not_fit_its_format_is_refused() {
    let refusal = |spoil: fn(&mut Quantized)| {
        let mut matrix = Quantized::new(&mut Rng::with_seed(7), 0, [20, 3, 8]);
        spoil(&mut matrix);
        matrix.packed().unwrap_err().to_string()
    };
    assert_eq!(refusal(|m| m.format.bits = 3), "bits: expected 4, 8, 16 or 32, found 3");
    assert_eq!(refusal(|m| m.format.bits = 8), "weight: expected size 6 in dimension 1, found 3");
    assert_eq!(
        refusal(|m| m.format.bits = 16),
        "weight: expected Half or BFloat16, as bits is 16, found Int"
    );
    assert_eq!(refusal(|m| m.format.rows = 33), "weight: expected size 3 in dimension 0, found 2");
    assert_eq!(
        refusal(|m| m.format.columns = 32),
        "weight: expected size 4 in dimension 1, found 3"
    );
    assert_eq!(
        refusal(|m| m.format.group_size = 5),
        "group_size: expected a divisor of 24, found 5"
    );
    assert_eq!(
        refusal(|m| m.format.group_size = 0),
        "group_size: expected a divisor of 24, found 0"
    );
    assert_eq!(
        refusal(|m| m.format.group_size = 12),
        "scale: expected size 2 in dimension 1, found 3"
    );
    assert_eq!(refusal(|m| m.scale = zeros(D::Float, &[20, 3])), "scale: expected rank 3, found 2");
    assert_eq!(refusal(|m| m.scale = zeros(D::Float, &[1])), "scale: expected rank 3, found 1");
    assert_eq!(
        refusal(|m| m.scale = zeros(D::Double, &[2, 3, 16])),
        "scale: expected Float, Half or BFloat16, found Double"
    );
    assert_eq!(
        refusal(|m| m.zero_point = Some(zeros(D::Char, &[1]))),
        "zero_point: expected rank 3, found 1"
    );
    assert_eq!(
        refusal(|m| m.zero_point = Some(m.scale.clone())),
        "zero_point: expected Char, found Float"
    );
    assert_eq!(
        refusal(|m| (m.weight, m.format.bits) = (zeros(D::Float8_e5m2, &[2, 24, 16]), 8)),
        "zero_point: expected none for floats, found a tensor"
    );
    let matrix = Quantized::new(&mut Rng::with_seed(7), 1, [20, 3, 8]);
    let reversed = matrix.weight.view().flip(&[0]).unwrap();
    let refused = PackedWeight::new(&reversed, &matrix.scale.view(), None, matrix.format);
    assert_eq!(
        refused.unwrap_err().to_string(),
        "weight: expected a contiguous tensor, found another layout"
    );
}

#[test]
fn bad_input_writes_nothing() {
    let matrix = Quantized::new(&mut Rng::with_seed(8), 0, [16, 2, 8]);
    let (weight, mut out) = (matrix.packed().unwrap(), [7.0_f32; 32]);
    let mut layer = |x: Tensor, bias: usize| {
        let bias = zeros(D::Float, &[bias]);
        linear_packed(&x.view(), &weight, Some(&bias.view()), &mut out).unwrap_err().to_string()
    };
    assert_eq!(
        layer(zeros(D::Float, &[2, 15]), 16),
        "input: expected size 16 in dimension 1, found 15"
    );
    assert_eq!(
        layer(zeros(D::Float, &[2, 16]), 15),
        "bias: expected size 16 in dimension 0, found 15"
    );
    assert_eq!(layer(zeros(D::Half, &[2, 16]), 16), "out: expected dtype Half, found Float");
    let mut lookup = |rows: Result<TensorView<'_>, Error>| {
        embedding_packed(&rows.unwrap(), &weight, &mut out).unwrap_err().to_string()
    };
    assert_eq!(
        lookup(TensorView::from_slice(&[0, 16], &[2])),
        "indices: expected a value from 0 to 15, found 16"
    );
    assert_eq!(
        lookup(TensorView::from_slice(&[0, -1_i64], &[2])),
        "indices: expected a value from 0 to 15, found -1"
    );
    assert_eq!(
        lookup(TensorView::from_slice(&[0_u8; 2], &[2])),
        "indices: expected Int or Long, found Byte"
    );
    assert_eq!(
        lookup(TensorView::from_slice(&[0], &[1; 16])),
        "out: expected at most 16 dimensions, found 17"
    );
    assert_eq!(out, [7.0; 32]);

    let (codes, mut out) = (TensorView::from_slice(&[7_i8, 8], &[1, 2]).unwrap(), [7; 16]);
    assert_eq!(
        pack_int4(&codes, &mut out).unwrap_err().to_string(),
        "codes: expected a value from -8 to 7, found 8"
    );
    assert_eq!(
        pack_panels(&codes, &mut out).unwrap_err().to_string(),
        "out: expected dtype Char, found Int"
    );
    assert_eq!(out, [7; 16]);
}

#[test]
fn an_out_in_another_layout_leaves_the_sums_as_they_were() {
    let codes = TensorView::from_slice(&[1_i8; 6], &[2, 3]).unwrap();
    let (mut words, mut sums) = ([7; 32], Tensor::from_slice(&[7], &[1]).unwrap());
    let out = TensorViewMut::from_slice(&mut words, &[1, 2, 16]).unwrap();
    let refused = pack_int8(&codes, &mut out.with_dim_order(&[0, 2, 1]).unwrap(), &mut sums);
    assert_eq!(
        refused.unwrap_err().to_string(),
        "out: expected a contiguous tensor, found another layout"
    );
    assert!(pack_int8(&codes, &mut words, &mut [0; 3]).is_err());
    assert_eq!((words, sums.as_slice::<i32>().unwrap()), ([7; 32], &[7][..]));
}
