//! Choosing scales and zero points. Their last bits are held to stock and torchao in tests/cpp.

use std::collections::HashMap;

use etbridge::*;

use crate::common::{Rng, Strided, for_each_level, indices, same};
use crate::oracle::{Cut, rounded};

fn each_block_gets_its_own_extremes<R: DType>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for round in 0..4 * Cut::ROUNDS {
        let cut = Cut::random(rng, round);
        let len: usize = cut.sizes.iter().product();
        let x = Strided::random(rng, &cut.sizes, |rng| match rng.usize(..len.max(30)) {
            0 => R::from_f64(f64::NAN),
            _ => R::from_f64((rng.f64() - 0.4) / (rng.f64() + 0.001) + 2.0),
        });
        let mut extremes = HashMap::new();
        for index in indices(&cut.sizes) {
            let (low, high, nan) =
                extremes.entry(cut.block_of(&index)).or_insert((0.0, 0.0, false));
            let value = x.at(&index).to_f64();
            (*low, *high, *nan) = (value.min(*low), value.max(*high), *nan || value.is_nan());
        }

        for_each_level(|_| {
            let mut scales = Strided::random_dense(rng, &cut.counts, |_| 0.0_f64);
            let mut zeros = Strided::random_dense(rng, &cut.counts, |_| -1_i32);
            let (by, x) = (cut.granularity(), x.view());
            let result =
                choose_qparams(&x, by, 0..=255, &mut scales.view_mut(), &mut zeros.view_mut());
            assert_eq!(result.is_err(), len == 0, "{cut}");
            for (block, &(low, high, _)) in &extremes {
                let (low, high) = (rounded::<f32>(low), rounded::<f32>(high));
                let scale = if high == low { 0.1 } else { (high - low) / 255.0 };
                assert_eq!(scales.at(block), scale.max(6.1e-5_f32.into()), "{cut} at {block:?}");
                assert!((f64::from(zeros.at(block)) + low / scale).abs() < 0.501, "{cut}");
            }
            if len == 0 {
                return;
            }

            let (scale_out, zero_out) = (&mut scales.view_mut(), &mut zeros.view_mut());
            choose_qparams_affine(
                &x,
                MappingType::Asymmetric,
                by,
                0..=255,
                Some(0.5),
                scale_out,
                zero_out,
            )
            .unwrap();
            for (block, &(low, high, nan)) in &extremes {
                let scale = rounded::<R>(rounded::<R>(high - low) / 255.0).max(0.5);
                let zero = -rounded::<R>(low / scale).round_ties_even().max(-255.0);
                assert!(
                    same(scales.at(block), if nan { f64::NAN } else { scale }),
                    "{cut} at {block:?}"
                );
                assert!(nan || zeros.at(block) == zero as i32, "{cut} at {block:?}");
            }
        });
    }
}

#[test]
fn every_layout_and_block_is_surveyed() {
    each_block_gets_its_own_extremes::<f32>(1);
    each_block_gets_its_own_extremes::<bf16>(2);
    each_block_gets_its_own_extremes::<f64>(3);
}

fn choose(values: &[f32]) -> (f64, i64) {
    let (mut scale, mut zero) = ([0.0], [0]);
    let input = TensorView::from_slice(values, &[values.len()]).unwrap();
    choose_qparams(&input, Granularity::Tensor, -128..=127, &mut scale, &mut zero).unwrap();
    (scale[0], zero[0])
}

#[test]
fn an_extreme_is_found_at_every_place() {
    for_each_level(|_| {
        for len in (1..100).chain([300_001]) {
            for place in (0..len).rev().step_by(1 + len / 100 * 7) {
                let mut values = vec![f32::NAN; len];
                values[place] = -510.0;
                assert_eq!(choose(&values), (2.0, 127), "{place} of {len}");
                values[place] = 510.0;
                assert_eq!(choose(&values), (2.0, -128), "{place} of {len}");
            }
        }
    });
}

#[test]
fn degenerate_ranges_get_usable_scales() {
    assert_eq!(choose(&[0.0]).0, 0.1);
    assert_eq!(choose(&[f32::NAN]).0, 0.1);
    assert_eq!(choose(&[1e-40]).0, 0.1);
    assert_eq!(choose(&[1e-6]), (6.1e-5_f32.into(), -128));
    assert_eq!(choose(&[-1e-6, 4e-6]), (6.1e-5_f32.into(), -77));
    assert_eq!(choose(&[f32::INFINITY]), (f64::from(f32::MAX) / 255.0, -128));
    assert_eq!(choose(&[f32::NEG_INFINITY, f32::INFINITY]), choose(&[f32::MIN, f32::MAX]));
}

#[test]
fn scales_keep_their_elements_if_the_zero_points_are_refused() {
    let input = TensorView::from_slice(&[1.0_f32; 4], &[2, 2]).unwrap();
    let mut scales = Tensor::from_slice(&[5.0, 6.0, 7.0], &[3]).unwrap();
    let refusal = choose_qparams(&input, Granularity::Token, 0..=255, &mut scales, &mut [0; 3]);
    assert_eq!(refusal.unwrap_err().argument(), Some("zero_point_out"));
    assert_eq!(scales.as_slice::<f64>().unwrap(), [5.0, 6.0, 7.0]);
}
