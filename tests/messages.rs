//! A refusal names the argument, what was expected and what came, with the numbers right.
#![cfg(all(feature = "alloc", feature = "pad", feature = "quantize"))]

use etbridge::{
    DType, ET_ScalarType as Dtype, Error, ErrorKind, F8E4M3Fn, Granularity, PadBuilder, QParams,
    Scalar, Tensor, TensorView, f16,
};

fn ones<T: DType>(sizes: &[usize]) -> Tensor {
    Tensor::from_slice(&vec![T::ONE; sizes.iter().product()], sizes).unwrap()
}

#[track_caller]
fn says(outcome: Result<(), Error>, text: &str) {
    assert_eq!(outcome.unwrap_err().to_string(), text);
}

#[test]
fn counts_and_ranges_read_as_english() {
    for (kind, text) in [
        (ErrorKind::Length { expected: 1, found: 2 }, "expected 1 element, found 2"),
        (ErrorKind::Length { expected: 0, found: 1 }, "expected 0 elements, found 1"),
        (ErrorKind::TooSmall { needed: 1 }, "expected room for 1 element, found less"),
        (ErrorKind::OutOfRange { min: 3, max: 3, found: 4 }, "expected 3, found 4"),
        (
            ErrorKind::OutOfRange { min: 3, max: i64::MAX, found: 2 },
            "expected a value of at least 3, found 2",
        ),
        (
            ErrorKind::OutOfRange { min: 0, max: -1, found: 0 },
            "expected no value, as the range is empty, found 0",
        ),
    ] {
        assert_eq!(kind.to_string(), text);
    }
}

#[test]
fn a_fill_that_does_not_fit_is_shown_with_the_range() {
    #[track_caller]
    fn check<T: DType>(value: impl Into<Scalar>, text: &str) {
        let outcome =
            etbridge::constant_pad(&ones::<T>(&[1]).view(), &[1, 0], value, &mut [T::ONE; 2]);
        says(outcome, &format!("value: expected a value from {text}"));
    }
    check::<i8>(300, "-128 to 127, found 300");
    check::<i8>(i64::MAX - 1, "-128 to 127, found 9223372036854775806");
    check::<i8>(-128.25, "-128 to 127, found -128.25");
    check::<i8>(f64::NAN, "-128 to 127, found NaN");
    check::<u8>(-2.5e-9, "0 to 255, found -2.5e-9");
    check::<i32>(999_999_999_999.0, "-2147483648 to 2147483647, found 999999999999");
    check::<f16>(65504.03125, "-65504 to 65504, found 65504.03125");
    check::<f32>(1e300, "-3.402823e38 to 3.402823e38, found 1e300");
    check::<F8E4M3Fn>(f64::NEG_INFINITY, "-448 to 448, found -inf");
}

#[test]
fn a_bad_amount_is_shown_with_its_dimension_and_its_limit() {
    let (x, out) = (ones::<f32>(&[2, 4]), &mut Tensor::new(Dtype::Float));
    let x = &x.view();
    says(
        etbridge::constant_pad(x, &[-5, 2], 0, &mut *out),
        "pad: expected crops that total at least -4 in dimension 1, found -5",
    );
    says(
        etbridge::reflection_pad(x, &[0, 0, 1, 2], &mut *out),
        "pad: expected an amount less than the size 2 in dimension 0, found 2",
    );
    says(
        etbridge::circular_pad(x, &[-1, 4], &mut *out),
        "pad: expected an amount to wrap around of at most 3 in dimension 1, found 4",
    );
    says(
        etbridge::replication_pad(&ones::<f32>(&[0]).view(), &[1, 1], &mut *out),
        "pad: expected a size to replicate of at least 1 in dimension 0, found 0",
    );
    says(
        etbridge::circular_pad(x, &[1; 3], &mut *out),
        "pad: expected an even number of amounts, found 3",
    );
    says(
        etbridge::circular_pad(x, &[1; 6], &mut *out),
        "pad: expected a length of at most twice the rank, which makes 4, found 6",
    );
    let pad = PadBuilder::new().source(x).static_low(&[None, Some(1)]).low(&[0, 2]).high(&[0, 0]);
    says(
        pad.reflect().build().map(drop),
        "low: expected the static amount 1 in dimension 1, found 2",
    );
}

#[test]
fn bad_quantization_arguments_are_shown() {
    let (x, q, three) = (ones::<f32>(&[2, 4]), ones::<i8>(&[2, 4]), ones::<f32>(&[2, 3]));
    let (x, q, three) = (&x.view(), &q.view(), &three.view());
    let out = &mut [0.0_f32; 8];
    says(
        etbridge::quantize(x, &QParams::per_tensor(1.0, 0), ..=(1 << 53) + 1, &mut [0_i8; 8]),
        "quant_max: expected a value from -128 to 127, found 9007199254740993",
    );
    says(
        etbridge::dequantize(q, &QParams::new(Granularity::Tensor, three, None), &mut *out),
        "scale: expected 1 element, found 6",
    );
    says(
        etbridge::choose_qparams(x, Granularity::Tensor, 5..=5, &mut [0.0], &mut [0]),
        "quant_max: expected more than 5, found 5",
    );
    says(
        etbridge::quantize_float8(x, three, &mut [F8E4M3Fn::ZERO; 8]),
        "scale: expected a size that divides 4 in dimension 1, found 3",
    );
    says(
        etbridge::dequantize_per_channel_group(q, three, None, 3, &mut *out),
        "group_size: expected a divisor of the row length 4, found 3",
    );
    let first = &TensorView::from_slice(&[0_i64], &[1]).unwrap();
    says(
        etbridge::quantized_embedding(q, 8, three, None, first, &mut *out),
        "weight_scales: expected a number of groups that divides the row length 4, found 3",
    );
}
