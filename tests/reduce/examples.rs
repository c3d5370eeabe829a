//! Known answers: accuracy, empty tensors, NaNs, ties and odd dtypes.

use etbridge::{DType, ET_ScalarType as Dtype, ReduceOp, TensorView, TensorViewMut, bf16, f16};

use crate::common::{Rng, for_each_level};

fn view<'a, T: DType>(data: &'a [T], sizes: &[usize]) -> TensorView<'a> {
    TensorView::from_slice(data, sizes).unwrap()
}

fn reduced<T: DType, const N: usize>(op: ReduceOp, input: &TensorView, dims: &[i64]) -> [T; N] {
    let mut out = [T::ONE; N];
    etbridge::reduce(op, input, dims, false, &mut out).unwrap();
    out
}

#[track_caller]
fn gives<T: DType, const N: usize>(
    op: ReduceOp,
    input: &TensorView,
    dims: &[i64],
    expected: [T; N],
) {
    assert_eq!(reduced::<T, N>(op, input, dims), expected);
}

#[test]
fn reduce_op_has_its_codes() {
    let ops = [ReduceOp::Max, ReduceOp::Min, ReduceOp::Sum, ReduceOp::Prod];
    assert_eq!(ops.map(|op| op as i8), [0, 1, 2, 3]);
    for code in i8::MIN..=i8::MAX {
        assert_eq!(ReduceOp::try_from(code).ok(), ops.get(code as usize).copied());
    }
}

#[test]
fn a_million_tenths_sum_to_a_hundred_thousand_along_any_axis() {
    let tenths = [0.1_f32];
    let dense = vec![0.1_f32; 3_000_000];
    let close = |sums: &[f32]| assert!(sums.iter().all(|sum| (sum - 1e5).abs() < 0.02), "{sums:?}");
    close(&reduced::<f32, 3>(ReduceOp::Sum, &view(&dense, &[3, 1_000_000]), &[1]));
    close(&reduced::<f32, 3>(ReduceOp::Sum, &view(&dense, &[1_000_000, 3]), &[0]));
    let wide = TensorView::from_strided(&dense, &[1_000_000, 16], &[0, 1], 0).unwrap();
    close(&reduced::<f32, 16>(ReduceOp::Sum, &wide, &[0]));
    let broadcast = TensorView::from_strided(&tenths, &[1000, 1000], &[0, 0], 0).unwrap();
    close(&reduced::<f32, 1>(ReduceOp::Sum, &broadcast, &[]));
}

#[test]
fn doubles_are_summed_as_doubles() {
    assert_eq!(
        reduced::<f64, 1>(ReduceOp::Sum, &view(&[1.0, 1e-9, 1e-9], &[1, 3]), &[1]),
        [1.0 + 1e-9 + 1e-9]
    );
    let [sum]: [f64; 1] = reduced(ReduceOp::Sum, &view(&vec![0.1; 1_000_000], &[1_000_000]), &[]);
    assert!((sum - 1e5).abs() < 1e-10, "{sum}");
}

#[test]
fn narrow_floats_round_once() {
    let (halves, brains) = (vec![f16::ONE; 10_000], vec![bf16::ONE; 10_240]);
    gives(ReduceOp::Sum, &view(&halves, &[10_000]), &[], [f16::from_f32(1e4)]);
    assert_eq!(
        reduced::<bf16, 16>(ReduceOp::Sum, &view(&brains, &[640, 16]), &[0]),
        [bf16::from_f32(640.0); 16]
    );
    let mut mean = [f16::ZERO];
    etbridge::mean(&view(&[f16::MAX; 100], &[100]), &[], false, &mut mean).unwrap();
    assert_eq!(mean, [f16::MAX]);
}

#[test]
fn variance_survives_a_large_mean() {
    let rng = &mut Rng::with_seed(1);
    let data: Vec<f32> = (0..100_000).map(|_| 1e4 + (rng.f32() - 0.5) * 12_f32.sqrt()).collect();
    let mean = data.iter().map(|&x| f64::from(x)).sum::<f64>() / 1e5;
    let expected = data.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / 99_999.0;
    let mut var = [0_f64];
    etbridge::var(&view(&data, &[100_000]), &[], 1.0, false, &mut var).unwrap();
    assert!(
        (expected - 1.0).abs() < 0.02 && (var[0] - expected).abs() < 1e-11,
        "{var:?} {expected}"
    );

    etbridge::var(&view(&[1e200; 3000], &[3000]), &[], 1.0, false, &mut var).unwrap();
    assert_eq!(var, [0.0]);
    etbridge::var(&view(&[1e200, -1e200], &[2]), &[], 1.0, false, &mut var).unwrap();
    assert_eq!(var, [f64::INFINITY]);
}

#[test]
fn variance_divides_by_no_less_than_zero() {
    for (correction, expected) in
        [(-2.0, 2.0), (0.0, 4.0), (1.5, 16.0), (2.0, f32::INFINITY), (9.0, f32::INFINITY)]
    {
        let mut var = [0_f32];
        etbridge::var(&view(&[1_f32, 5.0], &[2]), &[0], correction, false, &mut var).unwrap();
        assert_eq!(var, [expected]);
    }
}

#[test]
fn over_nothing() {
    let empty = view::<f32>(&[], &[0, 3]);
    gives(ReduceOp::Sum, &empty, &[0], [0_f32; 3]);
    gives(ReduceOp::Prod, &empty, &[0], [1_f32; 3]);
    gives(ReduceOp::Max, &empty, &[1], [0_f32; 0]);
    let (mut mean, mut var, mut any) = ([0_f32], [0_f32], [true]);
    etbridge::mean(&empty, &[], false, &mut mean).unwrap();
    etbridge::var(&empty, &[], -1.0, false, &mut var).unwrap();
    etbridge::any(&empty, &[], false, &mut any).unwrap();
    assert!(mean[0].is_nan() && var[0].is_nan() && !any[0]);
}

#[test]
fn integers_are_converted_first_and_wrap() {
    let input = view(&[127_i8, 127], &[2]);
    gives(ReduceOp::Sum, &input, &[], [254_i64]);
    gives(ReduceOp::Sum, &input, &[], [-2_i8]);
    gives(ReduceOp::Sum, &view(&[0.9, 0.9], &[2]), &[], [0_i32]);
    gives(ReduceOp::Sum, &view(&[1, -1], &[2]), &[], [true]);
}

#[test]
fn any_bool_byte_but_zero_is_one() {
    let bytes: Vec<u8> = (216..=255).collect();
    let input = TensorView::from_bytes(Dtype::Bool, &bytes, &[40]).unwrap();
    gives(ReduceOp::Sum, &input, &[], [40_i64]);
    gives(ReduceOp::Prod, &input, &[], [1_i64]);
    let (mut byte, mut index) = ([0], [9_i64]);
    let mut out = TensorViewMut::from_bytes(Dtype::Bool, &mut byte, &[]).unwrap();
    etbridge::max_with_indices(&input, 0, false, &mut out, &mut index).unwrap();
    etbridge::reduce(ReduceOp::Max, &input, &[], false, &mut out).unwrap();
    assert_eq!((byte, index), ([1], [0]));
}

#[test]
fn the_first_nan_or_tie_wins_wherever_it_is() {
    for_each_level(|_| {
        for len in [5, 16, 83, 70_000] {
            for first in (0..len).rev().step_by(len / 83 + 1).take(83) {
                for (winner, rival) in
                    [(-0.0, 0.0), (0.0, -0.0), (f32::NAN, f32::NAN), (-f32::NAN, f32::INFINITY)]
                {
                    let mut data = vec![rival; len];
                    data[..first].fill(-1.0);
                    data[first] = winner;
                    let (mut value, mut index) = ([1_f32], [-1_i64]);
                    etbridge::max_with_indices(
                        &view(&data, &[len]),
                        0,
                        false,
                        &mut value,
                        &mut index,
                    )
                    .unwrap();
                    assert_eq!((value[0].to_bits(), index), (winner.to_bits(), [first as i64]));
                }
            }
        }
    });
}

#[test]
fn complex_numbers_are_added_by_parts() {
    let parts: Vec<f32> = (0..120_u8).map(f32::from).collect();
    let input = TensorView::from_bytes(Dtype::ComplexFloat, bytemuck::cast_slice(&parts), &[3, 20])
        .unwrap();
    let mut sums = [0_f64; 6];
    let mut out =
        TensorViewMut::from_bytes(Dtype::ComplexDouble, bytemuck::cast_slice_mut(&mut sums), &[3])
            .unwrap();
    etbridge::reduce(ReduceOp::Sum, &input, &[1], false, &mut out).unwrap();
    assert_eq!(sums, [380.0, 400.0, 1180.0, 1200.0, 1980.0, 2000.0]);

    let mut means = [0_f32; 40];
    let mut out =
        TensorViewMut::from_bytes(Dtype::ComplexFloat, bytemuck::cast_slice_mut(&mut means), &[20])
            .unwrap();
    etbridge::mean(&input, &[0], false, &mut out).unwrap();
    assert_eq!(means, parts[40..80]);
}

/// The kept dimensions are swapped in memory, so that they stay two.
#[test]
fn long_rows_keep_their_places_in_two_dimensions() {
    const LEN: usize = 32_771;
    let mut data = vec![0.0_f32; 128 * LEN];
    for result in 0..128 {
        data[(result % 16 * 8 + result / 16) * LEN + 250 * result] = 1.0 + result as f32;
    }
    let input = view(&data, &[8, 16, LEN]).with_dim_order(&[1, 0, 2]).unwrap();
    let (mut sums, mut places) = ([0.0_f32; 128], [0_i64; 128]);
    etbridge::reduce(ReduceOp::Sum, &input, &[2], false, &mut sums).unwrap();
    etbridge::argmax(&input, Some(2), false, &mut places).unwrap();
    assert_eq!(sums, std::array::from_fn(|result| 1.0 + result as f32));
    assert_eq!(places, std::array::from_fn(|result| 250 * result as i64));
}
