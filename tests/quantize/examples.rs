//! The examples of docs/quantize.md, quantized dtypes, and refusals.

use etbridge::ET_ScalarType as Dtype;
use etbridge::*;

fn quantized<Q: DType, const N: usize>(values: [f32; N], scale: f32, zero: i64) -> [Q; N] {
    let (input, mut out) = (TensorView::from_slice(&values, &[N]).unwrap(), [Q::ONE; N]);
    quantize(&input, &QParams::per_tensor(scale, zero), .., &mut out).unwrap();
    out
}

#[test]
fn it_multiplies_by_the_reciprocal_and_rounds_before_it_adds() {
    assert_eq!(quantized::<i8, 1>([-3.555], 0.03, 3), [-116]);
    assert_eq!(quantized::<i8, 3>([0.5, 1.5, 2.5], 1.0, 1), [1, 3, 3]);
    assert_eq!(quantized::<F8E4M3Fn, 1>([0.3], 1.0, 0), [F8E4M3Fn::ZERO]);
}

#[test]
fn nan_gives_the_zero_point_and_infinities_saturate() {
    let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    assert_eq!(quantized::<u8, 3>(special, 1.0, 9), [9, 255, 0]);
    assert_eq!(quantized::<i8, 3>(special, 1.0, i64::MAX), [127, 127, -128]);
    assert_eq!(quantized::<i32, 3>(special, 1.0, -9), [-9, i32::MAX, i32::MIN]);
}

#[test]
fn quantized_dtypes_act_as_their_integers() -> Result<(), Error> {
    fn check<Q: DType>(dtype: Dtype, expected: [Q; 2], restored: [f32; 2]) -> Result<(), Error> {
        let (input, params) =
            (TensorView::from_slice(&[-1e3_f32, 2.0], &[2])?, QParams::per_tensor(0.5, 1));
        let (mut stored, mut out) = ([Q::ZERO; 2], [0.0_f32; 2]);
        let view = &mut TensorViewMut::from_slice(&mut stored, &[2])?.reinterpret(dtype)?;
        quantize(&input, &params, .., &mut *view)?;
        dequantize(&view.view(), &params, &mut out)?;
        assert_eq!((stored, out), (expected, restored));
        Ok(())
    }
    check(Dtype::QInt8, [-128_i8, 5], [-64.5, 2.0])?;
    check(Dtype::QUInt8, [0_u8, 5], [-0.5, 2.0])?;
    check(Dtype::QInt32, [-1999_i32, 5], [-1e3, 2.0])?;
    check(Dtype::Bits16, [0_u16, 5], [-0.5, 2.0])
}

#[test]
fn every_dtype_is_served_or_refused_as_the_table_says() -> Result<(), Error> {
    let table = include_str!("../../docs/cast.md");
    let (params, memory) = (QParams::per_tensor(1.0, 0), [0_u64; 2]);
    for &dtype in Dtype::ALL {
        let row = table
            .lines()
            .find(|line| line.starts_with(&format!("| {} | `{dtype}` |", dtype as i8)));
        let role = row.expect("a row for each dtype").rsplit('|').nth(1).unwrap().trim();
        let input = TensorView::from_bytes(
            dtype,
            &bytemuck::bytes_of(&memory)[..dtype.element_size()],
            &[1],
        )?;
        assert_eq!(quantize(&input, &params, .., &mut [0_i8]).is_ok(), role == "real", "{dtype}");
        assert_eq!(
            dequantize(&input, &params, &mut [0.0_f32]).is_ok(),
            role.starts_with("stored"),
            "{dtype}"
        );
        assert_eq!(
            unpack_quantized(&input, &[1], &mut [0_u8]).is_ok(),
            role == "packed",
            "{dtype}"
        );
    }
    Ok(())
}

#[test]
fn a_float8_scale_broadcasts_from_the_last_dimension() -> Result<(), Error> {
    let (ones, mut out) = ([F8E5M2::ONE; 4], [0.0_f32; 4]);
    let scales = TensorView::from_slice(&[2.0_f32, 3.0], &[2])?;
    dequantize_float8(&TensorView::from_slice(&ones, &[2, 2])?, &scales, &mut out)?;
    assert_eq!(out, [2.0, 3.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn a_bad_call_says_why_and_writes_nothing() -> Result<(), Error> {
    let input = TensorView::from_slice(&[1.0_f32; 6], &[2, 3])?;
    let scales = TensorView::from_slice(&[1.0_f32; 2], &[2])?;
    let mut out = [7_i8; 6];
    let mut refusal = |granularity, range| {
        let params = QParams::new(granularity, &scales, None);
        quantize(&input, &params, range, &mut out).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(Granularity::Token, 0..129),
        "quant_max: expected a value from 0 to 127, found 128"
    );
    assert_eq!(
        refusal(Granularity::Token, 5..5),
        "quant_max: expected a value from 5 to 127, found 4"
    );
    assert_eq!(refusal(Granularity::Channel(1), 0..9), "scale: expected 3 elements, found 2");
    assert_eq!(
        refusal(Granularity::Channel(2), 0..9),
        "axis: expected a value from -2 to 1, found 2"
    );
    assert_eq!(
        refusal(Granularity::Block(&[2, 2]), 0..9),
        "block_size: expected sizes that divide the input's"
    );
    assert_eq!(out, [7; 6]);
    Ok(())
}
