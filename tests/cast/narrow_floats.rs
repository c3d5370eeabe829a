//! f16, bf16 and float8: every code, and both sides of every tie.

use etbridge::*;

use crate::common::narrow::Narrow;
use crate::common::{for_each_level, same};

fn every_code(format: &Narrow) -> Tensor {
    let size = format.dtype.element_size();
    let bytes: Vec<u8> =
        format.codes().flat_map(|code| code.to_le_bytes().into_iter().take(size)).collect();
    let mut tensor = Tensor::zeros(format.dtype, &[bytes.len() / size]).unwrap();
    tensor.view_mut().as_bytes_mut().unwrap().copy_from_slice(&bytes);
    tensor
}

fn edges(format: &Narrow) -> Vec<f32> {
    let around_ties = format.ties().flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
    let odd = [0.0, 1e-45, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN];
    let nans = [0x7f80_0001, 0x7fff_ffff].map(f32::from_bits);
    around_ties.chain(odd).chain(nans).flat_map(|value| [value, -value]).collect()
}

#[track_caller]
fn check_encoded(format: &Narrow, overflow: Overflow, values: &[f32], out: &Tensor) {
    assert_eq!(out.len(), values.len());
    for (&value, found) in values.iter().zip(format.read(out.view().as_bytes().unwrap())) {
        let (expected, level) = (format.encode(value, overflow), SimdLevel::current());
        assert!(
            format.agrees(expected, found),
            "{value:e} to {} on {level}: {found:#x}",
            format.dtype
        );
    }
}

#[test]
fn every_code_converts_to_f32_and_to_each_other_format() {
    let formats = Narrow::all();
    for_each_level(|level| {
        for from in &formats {
            let (codes, mut wide) = (every_code(from), Tensor::new(ET_ScalarType::Float));
            cast(&codes.view(), &mut wide).unwrap();
            let wide = wide.as_slice::<f32>().unwrap();
            for (code, &found) in from.codes().zip(wide) {
                assert!(
                    same(found, from.decode(code)),
                    "{} {code:#x} on {level}: {found}",
                    from.dtype
                );
            }
            for to in formats.iter().filter(|to| to.dtype != from.dtype) {
                let mut out = Tensor::new(to.dtype);
                cast(&codes.view(), &mut out).unwrap();
                check_encoded(to, to.overflow, wide, &out);
            }
        }
    });
}

#[test]
fn rounding_changes_at_each_tie_and_overflow_is_as_asked() {
    for format in Narrow::all() {
        let (values, mut out) = (edges(&format), Tensor::new(format.dtype));
        let input = TensorView::from_slice(&values, &[values.len()]).unwrap();
        for_each_level(|_| {
            cast(&input, &mut out).unwrap();
            check_encoded(&format, format.overflow, &values, &out);
            if format.dtype.element_size() == 1 {
                for overflow in [Overflow::Saturate, Overflow::NonFinite] {
                    cast_with_overflow(&input, overflow, &mut out).unwrap();
                    check_encoded(&format, overflow, &values, &out);
                }
            }
        });
    }
}

#[test]
fn saturating_to_the_same_format_clamps_infinities() {
    let mut out = [F8E5M2::ZERO];
    let infinity = [F8E5M2::from_f32(f32::NEG_INFINITY)];
    cast_with_overflow(
        &TensorView::from_slice(&infinity, &[1]).unwrap(),
        Overflow::Saturate,
        &mut out,
    )
    .unwrap();
    assert_eq!(out[0].to_f32(), -57344.0);
}

#[test]
fn the_scalar_float8_types_follow_the_definitions() {
    macro_rules! check {
        ($($ty:ty: $largest:literal),*) => {$(
            let format = Narrow::all().into_iter().find(|format| format.dtype == <$ty>::SCALAR_TYPE).unwrap();
            assert_eq!((<$ty>::MIN.to_f32(), <$ty>::MAX.to_f32()), (-$largest, $largest));
            assert!(<$ty>::NAN.is_nan() && <$ty>::NAN != <$ty>::NAN);
            for code in format.codes() {
                assert!(same(<$ty>::from_bits(code as u8).to_f32(), format.decode(code)), "{code:#x}");
            }
            for value in edges(&format) {
                assert_eq!(u16::from(<$ty>::from_f32(value).to_bits()), format.encode(value, format.overflow));
                for overflow in [Overflow::Saturate, Overflow::NonFinite] {
                    let found = <$ty>::from_f32_with(value, overflow).to_bits();
                    assert_eq!(u16::from(found), format.encode(value, overflow), "{value:e}");
                }
            }
        )*};
    }
    check!(F8E5M2: 57344.0, F8E4M3Fn: 448.0, F8E5M2Fnuz: 57344.0, F8E4M3Fnuz: 240.0);
}
