//! Bad input gives a typed error, and nothing is written.

use etbridge::{ET_ScalarType as D, *};

#[track_caller]
fn refusal(
    dtype: D,
    sizes: &[usize],
    call: impl FnOnce(&mut TensorViewMut) -> Result<(), Error>,
) -> Error {
    let mut words = [u64::MAX; 16];
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)
        [..sizes.iter().product::<usize>() * dtype.element_size()];
    let error = call(&mut TensorViewMut::from_bytes(dtype, bytes, sizes).unwrap()).unwrap_err();
    assert_eq!(words, [u64::MAX; 16]);
    error
}

#[test]
fn a_wrong_output_is_refused() {
    let x = TensorView::from_slice(&[1_i8; 6], &[2, 3]).unwrap();
    let size = ErrorKind::Size { dim: 1, expected: 3, found: 4 };
    assert_eq!(refusal(D::Float, &[2, 4], |out| cast(&x, out)), size.at("out"));
    assert_eq!(
        refusal(D::Float, &[6], |out| cast(&x, out)),
        ErrorKind::Rank { expected: 2, found: 1 }.at("out")
    );
    assert_eq!(
        cast(&x, &mut [0.0_f32; 5]),
        Err(ErrorKind::Length { expected: 6, found: 5 }.at("out"))
    );
    let dtype = ErrorKind::Dtype { expected: D::Char, found: D::Byte };
    assert_eq!(refusal(D::Byte, &[2, 3], |out| copy(&x, out)), dtype.at("out"));
    let saturated =
        refusal(D::Half, &[2, 3], |out| cast_with_overflow(&x, Overflow::Saturate, out));
    assert_eq!(saturated.to_string(), "out: expected a float8 dtype, found Half");
}

#[test]
fn quantized_and_bit_types_are_only_copied() {
    let x = TensorView::from_slice(&[1_i8, 2], &[2]).unwrap();
    let quantized = x.reinterpret(D::QInt8).unwrap();
    assert_eq!(refusal(D::Bits8, &[2], |out| cast(&x, out)).argument(), Some("out"));
    assert_eq!(refusal(D::Float, &[2], |out| cast(&quantized, out)).argument(), Some("out"));
    let mut out = Tensor::new(D::QInt8);
    cast(&quantized, &mut out).unwrap();
    assert_eq!(out.view().as_bytes().unwrap(), [1, 2]);
}

#[test]
fn dims_must_be_a_permutation() {
    let x = TensorView::from_slice(&[1_i8; 4], &[2, 2]).unwrap();
    for (dims, message) in [
        (&[0][..], "dims: expected 2 elements, found 1"),
        (&[1, -1], "dims: expected each dimension exactly once"),
        (&[0, i64::MIN], "dims: expected a value from -2 to 1, found -9223372036854775808"),
    ] {
        assert_eq!(
            refusal(D::Char, &[2, 2], |out| permute_copy(&x, dims, out)).to_string(),
            message
        );
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_result_too_large_for_memory_is_an_error() {
    let endless = TensorView::from_strided(&[1_u8], &[1 << 28, 1 << 28], &[0, 0], 0).unwrap();
    let mut out = Tensor::new(D::Double);
    assert_eq!(cast(&endless, &mut out), Err(ErrorKind::NoMemory { bytes: 1 << 59 }.at("out")));
    assert_eq!(out.sizes(), [0]);
}

#[test]
#[cfg(target_pointer_width = "32")]
fn a_result_whose_bytes_overflow_is_an_error() {
    let long = TensorView::from_strided(&[1_u8], &[1 << 29], &[0], 0).unwrap();
    let mut out = Tensor::new(D::Double);
    assert_eq!(cast(&long, &mut out), Err(ErrorKind::TooLarge.at("out")));
    assert_eq!(out.sizes(), [0]);
    let square = TensorView::from_strided(&[1_u8], &[1 << 16, 1 << 16], &[0, 0], 0);
    assert_eq!(square.unwrap_err(), ErrorKind::TooLarge.at("sizes"));
}
