//! Seeded sweeps over operation, dtype, shape, layout and dimensions.

use etbridge::{DType, ET_ScalarType as Dtype, TensorView, bf16};

use crate::common::{Rng, random_sizes};
use crate::harness::{Case, bits, tensor};
use crate::oracle::Kind::{self, *};
use crate::oracle::Number;

const KINDS: [Kind; 12] =
    [Sum, Prod, Max, Min, Mean, Var, VarMean, Any, Argmax, Argmin, MaxWithIndices, MinWithIndices];
const FLOATS: [Dtype; 4] = [Dtype::Float, Dtype::Half, Dtype::BFloat16, Dtype::Double];

fn compares(kind: Kind) -> bool {
    matches!(kind, Max | Min) || has_indices(kind)
}

fn has_indices(kind: Kind) -> bool {
    matches!(kind, Argmax | Argmin | MaxWithIndices | MinWithIndices)
}

/// Every dtype that `kind` reads, with the one that it usually writes.
fn dtypes(kind: Kind) -> Vec<(Dtype, Dtype)> {
    let result = |from: Dtype| match kind {
        _ if !from.is_integral() && !from.is_floating_point() => None,
        Var | VarMean if from.is_integral() => None,
        Argmax | Argmin => (from != Dtype::Bool).then_some(Dtype::Long),
        Any => Some(Dtype::Bool),
        Sum | Prod if from.is_integral() => Some(Dtype::Long),
        Sum | Prod | Mean | Var | VarMean if !FLOATS.contains(&from) => Some(Dtype::Float),
        _ => Some(from),
    };
    Dtype::ALL.iter().filter_map(|&from| Some((from, result(from)?))).collect()
}

fn check_dense(
    rng: &mut Rng,
    kind: Kind,
    (from, dtype): (Dtype, Dtype),
    sizes: &[usize],
    dims: &[i64],
) {
    let (order, style) = (Vec::from_iter(0..sizes.len()), rng.u8(..4));
    let input = tensor(rng, kind, (from, style), sizes, Some(&order));
    Case { kind, input: input.view(), dims, keepdim: false, dtype }
        .check(&input.numbers(), rng.u64(..));
}

#[test]
fn any_rank_layout_dtype_and_dims() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..6000 {
        let kind = KINDS[round % KINDS.len()];
        let (from, mut dtype) = rng.choice(dtypes(kind)).unwrap();
        let sizes = random_sizes(rng, if round % 50 == 0 { 16 } else { 5 }, 3000);
        let rank = sizes.len().max(1) as i64;
        let mut dims: Vec<i64> = (0..rank).map(|dim| dim - rank * rng.i64(0..2)).collect();
        rng.shuffle(&mut dims);
        dims.truncate(match kind {
            MaxWithIndices | MinWithIndices => 1,
            Argmax | Argmin => rng.usize(..4).min(1),
            _ => rng.usize(..=dims.len()),
        });
        let is_reduced =
            |dim: usize| dims.is_empty() || dims.iter().any(|d| d.rem_euclid(rank) == dim as i64);
        if compares(kind) && (0..sizes.len()).any(|dim| sizes[dim] == 0 && is_reduced(dim)) {
            continue;
        }
        if kind == Any && rng.bool() {
            dtype = Dtype::Byte;
        }
        let style = rng.u8(..4);
        let input = tensor(rng, kind, (from, style), &sizes, None);
        let case = Case { kind, input: input.view(), dims: &dims, keepdim: rng.bool(), dtype };
        case.check(&input.numbers(), rng.u64(..));
    }
}

#[test]
fn every_length_around_a_vector_along_rows_and_columns() {
    let rng = &mut Rng::with_seed(2);
    for kind in KINDS {
        for pair in dtypes(kind) {
            for len in (1..=35).chain([47, 48, 49, 63, 64, 65, 81]) {
                let other = [1, 3, 7, 16, 21][rng.usize(..5)];
                check_dense(rng, kind, pair, &[other, len], &[1]);
                check_dense(rng, kind, pair, &[other, len], &[0]);
            }
        }
    }
}

#[test]
fn shapes_past_the_end_of_a_run_a_tile_and_a_stage() {
    let shapes: [(&[usize], &[i64]); 19] = [
        (&[2, 1039], &[1]),
        (&[2, 2065], &[1]),
        (&[1, 8200], &[1]),
        (&[131, 37], &[0]),
        (&[3, 1541], &[0]),
        (&[1541, 3], &[1]),
        (&[1541, 3], &[0]),
        (&[2, 99, 13], &[1]),
        (&[150, 2, 2], &[1]),
        (&[5, 18, 49], &[2]),
        (&[17, 128], &[1]),
        (&[17, 129], &[1]),
        (&[19, 149], &[0]),
        (&[20, 3, 17], &[1]),
        (&[50, 2, 70], &[1]),
        (&[2, 2100], &[0]),
        (&[17, 1100], &[1]),
        (&[8, 3, 300], &[1]),
        (&[41, 7], &[0]),
    ];
    let rng = &mut Rng::with_seed(3);
    for kind in KINDS {
        for pair in dtypes(kind) {
            shapes.iter().for_each(|(sizes, dims)| check_dense(rng, kind, pair, sizes, dims));
        }
    }
}

#[test]
fn long_rows() {
    let rng = &mut Rng::with_seed(7);
    for kind in KINDS {
        let pairs = dtypes(kind).into_iter();
        for pair in
            pairs.filter(|pair| pair.0 == Dtype::Float || (kind == Sum && FLOATS.contains(&pair.0)))
        {
            for sizes in [[1, 32_768], [3, 32_768 + 63], [2, 8192 + 2047], [1, 70_001]] {
                check_dense(rng, kind, pair, &sizes, &[1]);
            }
        }
    }
}

#[test]
fn a_lone_extreme_is_found_at_the_seams_of_a_long_row() {
    const LEN: usize = 34_817;
    let seams = [0, 2048, LEN / 64 * 16, LEN / 64 * 48, 32_768, LEN / 64 * 64];
    for place in seams.into_iter().flat_map(|seam| [seam, (seam + LEN - 1) % LEN]) {
        for (kind, extreme) in [
            (Sum, 9.0),
            (Min, -9.0),
            (Max, f32::NAN),
            (MaxWithIndices, 9.0),
            (MinWithIndices, -9.0),
            (MinWithIndices, f32::NAN),
        ] {
            let mut elements = vec![0.0; 2 * LEN];
            elements[LEN + place] = extreme;
            let numbers: Vec<_> = elements.iter().copied().map(Number::of).collect();
            let input = TensorView::from_slice(&elements, &[2, LEN]).unwrap();
            Case { kind, input, dims: &[1], keepdim: false, dtype: Dtype::Float }
                .check(&numbers, 0);
        }
    }
}

/// Long rows are read from the start of a cache line, which must not show in the results.
#[test]
fn bits_do_not_depend_on_the_address() {
    fn check<T: DType>(rng: &mut Rng, kind: Kind, value: impl Fn(&mut Rng) -> f64) {
        for sizes in [[2, 131], [17, 200], [1, 2500], [1, 33_001]] {
            let elements: Vec<T> =
                (0..sizes[0] * sizes[1]).map(|_| T::from_f64(value(rng))).collect();
            let numbers: Vec<_> = elements.iter().copied().map(Number::of).collect();
            let mut memory = vec![T::ZERO; elements.len() + 16];
            let mut first = None;
            for offset in 0..16 {
                let place = &mut memory[offset..][..elements.len()];
                place.copy_from_slice(&elements);
                let input = TensorView::from_slice(place, &sizes).unwrap();
                let case = Case { kind, input, dims: &[1], keepdim: false, dtype: T::SCALAR_TYPE };
                let first = first.get_or_insert_with(|| bits(&case.check(&numbers, 0)));
                assert!(bits(&case.run(0)) == *first, "{offset} elements on: {case:?}");
            }
        }
    }
    let rng = &mut Rng::with_seed(6);
    for kind in [Sum, Prod, VarMean] {
        let value = |rng: &mut Rng| (rng.f64() - 0.5).exp2();
        check::<f32>(rng, kind, value);
        check::<f64>(rng, kind, value);
        check::<bf16>(rng, kind, value);
    }
    // The extreme is a zero of either sign, in several places.
    for (kind, other) in [(Max, -1.0), (Min, 1.0), (MaxWithIndices, -1.0)] {
        check::<f32>(rng, kind, |rng| *[0.0, -0.0].get(rng.usize(..40)).unwrap_or(&other));
    }
}

#[test]
fn a_lone_nan_is_found_in_every_place() {
    for (sizes, dims) in [([1, 300], [1]), ([16, 20], [1]), ([5, 65], [0]), ([100, 3], [0])] {
        for place in 0..300 {
            let mut elements = vec![1.0_f32; sizes[0] * sizes[1]];
            elements[place] = f32::NAN;
            let numbers: Vec<_> = elements.iter().copied().map(Number::of).collect();
            let input = TensorView::from_slice(&elements, &sizes).unwrap();
            for kind in [Max, Min, MinWithIndices] {
                Case { kind, input, dims: &dims, keepdim: false, dtype: Dtype::Float }
                    .check(&numbers, 0);
            }
        }
    }
}

#[test]
fn every_pair_of_dtypes_converts_first() {
    let rng = &mut Rng::with_seed(4);
    let plain = || {
        dtypes(Max).into_iter().map(|pair| pair.0).filter(|d| d.is_integral() || FLOATS.contains(d))
    };
    for (from, dtype) in plain().flat_map(|from| plain().map(move |to| (from, to))) {
        for kind in [Sum, Prod, Mean, VarMean] {
            let is_served = match kind {
                Mean => dtype.is_floating_point(),
                VarMean => dtype.is_floating_point() && from.is_floating_point(),
                _ => true,
            };
            for dims in [[0], [1]].iter().filter(|_| is_served) {
                let input = tensor(rng, kind, (from, 3), &[5, 19], None);
                Case { kind, input: input.view(), dims, keepdim: true, dtype }
                    .check(&input.numbers(), 0);
            }
        }
    }
}

/// These are large enough to be cut up for threads, by results or within each.
#[test]
fn large_tensors_give_the_same_bits_on_any_number_of_threads() {
    let shapes: [(&[usize], &[i64]); 8] = [
        (&[300_007], &[0]),
        (&[1_100_003], &[0]),
        (&[3, 100_003], &[1]),
        (&[100_003, 3], &[0]),
        (&[4001, 71], &[0]),
        (&[2003, 149], &[0]),
        (&[3, 1009, 97], &[1]),
        (&[67, 5, 1013], &[0, 2]),
    ];
    let rng = &mut Rng::with_seed(5);
    for (kind, from, dtype) in [
        (Sum, Dtype::Float, Dtype::Float),
        (Mean, Dtype::Byte, Dtype::Float),
        (VarMean, Dtype::Double, Dtype::Double),
        (MaxWithIndices, Dtype::Float, Dtype::Float),
        (Min, Dtype::Long, Dtype::Long),
    ] {
        for (sizes, dims) in
            shapes.into_iter().filter(|shape| shape.1.len() == 1 || !has_indices(kind))
        {
            let input = tensor(rng, kind, (from, 3), sizes, Some(&Vec::from_iter(0..sizes.len())));
            let case = Case { kind, input: input.view(), dims, keepdim: false, dtype };
            let _expected = case.check(&input.numbers(), 7);
            #[cfg(feature = "rayon")]
            for threads in [1, 2, 5] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                let found = pool.install(|| case.run(7));
                assert!(bits(&found) == bits(&_expected), "{threads} threads differ on {case:?}");
            }
        }
    }
}
