//! Bad arguments are named, and nothing is written.

use etbridge::{ET_ScalarType as Dtype, Tensor, TensorView, TensorViewMut};

use crate::harness::Case;
use crate::oracle::Kind::{self, *};

/// The error of `kind` over `dims`, from a tensor of some dtype and sizes into another.
fn refusal(kind: Kind, from: (Dtype, &[usize]), dims: &[i64], to: (Dtype, &[usize])) -> String {
    let bytes =
        |(dtype, sizes): (Dtype, &[usize])| sizes.iter().product::<usize>() * dtype.element_size();
    let (source, mut target, mut indices) = ([0_u64; 12], [u64::MAX; 12], [7_i64; 2]);
    let input = TensorView::from_bytes(from.0, &bytemuck::bytes_of(&source)[..bytes(from)], from.1)
        .unwrap();
    let room = &mut bytemuck::bytes_of_mut(&mut target)[..bytes(to)];
    let out = &mut TensorViewMut::from_bytes(to.0, room, to.1).unwrap();
    let case = Case { kind, input, dims, keepdim: false, dtype: to.0 };
    let error = case.call(out.into(), (&mut indices).into()).unwrap_err();
    assert_eq!((target, indices), ([u64::MAX; 12], [7; 2]));
    error.to_string()
}

const MATRIX: (Dtype, &[usize]) = (Dtype::Float, &[2, 3]);
const PAIR: (Dtype, &[usize]) = (Dtype::Float, &[2]);

#[test]
fn dims_out_of_range_or_repeated() {
    for dim in [2, -3, i64::MAX, i64::MIN] {
        let expected = format!("dim: expected a value from -2 to 1, found {dim}");
        assert_eq!(refusal(Sum, MATRIX, &[dim], PAIR), expected);
        assert_eq!(refusal(MaxWithIndices, MATRIX, &[dim], PAIR), expected);
    }
    let twice = "dim: expected each dimension at most once, found one twice";
    assert_eq!(refusal(Mean, MATRIX, &[1, -1], PAIR), twice);
    assert_eq!(refusal(Sum, (Dtype::Float, &[]), &[0, -1], (Dtype::Float, &[])), twice);
}

#[test]
fn an_extreme_of_nothing() {
    for kind in [Max, Min, Argmax, Argmin, MaxWithIndices, MinWithIndices] {
        let error = refusal(kind, (Dtype::Long, &[2, 0]), &[1], (Dtype::Long, &[2]));
        assert_eq!(error, "self: expected elements to compare, found an empty dimension");
    }
}

#[test]
fn outputs_of_the_wrong_shape() {
    assert_eq!(refusal(Sum, MATRIX, &[0], PAIR), "out: expected size 3 in dimension 0, found 2");
    assert_eq!(refusal(Var, MATRIX, &[], PAIR), "out: expected rank 0, found 1");
    let error = refusal(MinWithIndices, MATRIX, &[0], (Dtype::Float, &[3]));
    assert_eq!(error, "indices: expected 3 elements, found 2");
}

#[test]
fn a_tensor_keeps_its_elements_if_the_other_output_is_refused() {
    let input = TensorView::from_slice(&[1.0, 2.0, 3.0, 4.0], &[2, 2]).unwrap();
    let mut first = Tensor::from_slice(&[5.0, 6.0, 7.0], &[3]).unwrap();
    let refusals = [
        etbridge::max_with_indices(&input, 0, false, &mut first, &mut [0_i64; 3]),
        etbridge::var_mean(&input, &[0], 1.0, false, &mut first, &mut [0.0; 3]),
    ];
    assert_eq!(
        refusals.map(|refusal| refusal.unwrap_err().argument()),
        [Some("indices"), Some("mean")]
    );
    assert_eq!(first.as_slice::<f64>().unwrap(), [5.0, 6.0, 7.0]);
}

#[test]
fn dtypes_that_are_not_served() {
    for (kind, from, to, blamed) in [
        (Max, Dtype::Float, Dtype::Double, "out"),
        (Max, Dtype::ComplexFloat, Dtype::ComplexFloat, "self"),
        (Sum, Dtype::QInt8, Dtype::Long, "self"),
        (Sum, Dtype::Byte, Dtype::Bits8, "out"),
        (Sum, Dtype::ComplexFloat, Dtype::Float, "out"),
        (Prod, Dtype::ComplexFloat, Dtype::ComplexFloat, "self"),
        (Mean, Dtype::Float, Dtype::Int, "out"),
        (Var, Dtype::Int, Dtype::Float, "self"),
        (Var, Dtype::Float, Dtype::Long, "out"),
        (VarMean, Dtype::Float, Dtype::Float, "mean"),
        (Any, Dtype::Bool, Dtype::Char, "out"),
        (Any, Dtype::Bits8, Dtype::Bool, "self"),
        (Argmax, Dtype::Bool, Dtype::Long, "self"),
        (Argmin, Dtype::Float, Dtype::Int, "out"),
        (MaxWithIndices, Dtype::Float, Dtype::Half, "values"),
    ] {
        let error = refusal(kind, (from, &[2, 3]), &[1], (to, &[2]));
        assert!(error.starts_with(&format!("{blamed}: expected ")), "{kind:?}: {error}");
    }
}
