//! Quantizing and dequantizing.

use bytemuck::Pod;
use etbridge::*;

use crate::common::{Rng, Strided, for_each_level};
use crate::oracle::{Cut, noise, real, rounded, scale};

/// Runs `test` on seeded cuts: of each of the largest shapes, and of `more` others.
fn for_each_cut(seed: u64, more: usize, test: impl Fn(&mut Rng, &Cut)) {
    let rng = &mut Rng::with_seed(seed);
    for round in 0..Cut::ROUNDS + more {
        let cut = Cut::random(rng, round);
        test(rng, &cut);
    }
}

fn decomposed<R: DType, Q: DType + Pod, S: DType, Z: DType>(min: i64, max: i64) {
    for_each_cut(max as u64, 80, |rng, cut| {
        let scales = Strided::random(rng, &cut.counts, scale::<S>);
        let reach = if rng.u8(..8) == 0 { 1 << 30 } else { 140 };
        let zeros =
            Strided::random(rng, &cut.counts, |rng| Z::from_f64(rng.i32(-reach..reach).into()));
        let (scale_view, zero_view, has_zeros) = (scales.view(), zeros.view(), rng.u8(..5) > 0);
        let params = QParams::new(cut.granularity(), &scale_view, has_zeros.then_some(&zero_view));
        let zero_at = |block: &[usize]| if has_zeros { zeros.at(block).to_f64() } else { 0.0 };

        let x = Strided::random(rng, &cut.sizes, real::<R>);
        let work = |out: &mut TensorViewMut| quantize(&x.view(), &params, min..=max, out);
        cut.check(rng, work, |index, block| {
            let inverse = 1.0 / scales.at(block).to_f64() as f32;
            let product = (x.at(index).to_f64() * f64::from(inverse)) as f32;
            let whole = if product.is_nan() { 0.0 } else { product.round_ties_even() };
            Q::from_f64(
                (whole as i128).saturating_add(zero_at(block) as i128).clamp(min.into(), max.into())
                    as f64,
            )
        });

        let q = Strided::random(rng, &cut.sizes, noise::<Q>);
        let work = |out: &mut TensorViewMut| dequantize(&q.view(), &params, out);
        cut.check(rng, work, |index, block| {
            let zero = if Q::INTEGRAL { zero_at(block) } else { rounded::<f32>(zero_at(block)) };
            let difference = (q.at(index).to_f64() - zero) as f32;
            R::from_f64((difference * scales.at(block).to_f64() as f32).into())
        });
    });
}

#[test]
fn decomposed_follows_its_formula() {
    decomposed::<f32, i8, f64, i64>(-128, 127);
    decomposed::<bf16, u8, f32, i32>(3, 200);
    decomposed::<f16, i16, f32, i64>(-32768, 32767);
    decomposed::<f64, u16, f64, i32>(0, 65535);
    decomposed::<f32, i32, f32, i64>(i32::MIN.into(), i32::MAX.into());
    decomposed::<f32, F8E4M3Fn, f32, i64>(-448, 448);
}

/// `P` is the dtype of the product of `R` and `S`, and `U` that of its sum with `Z`.
fn affine<R: DType, Q: DType + Pod, S: DType, Z: DType, P: DType, U: DType>(min: i64, max: i64) {
    for_each_cut(max as u64, 24, |rng, cut| {
        let scales = Strided::random(rng, &cut.counts, scale::<S>);
        let zeros = Strided::random(rng, &cut.counts, |rng| Z::from_f64(rng.f64() * 700.0 - 350.0));
        let (scale_view, zero_view) = (scales.view(), zeros.view());
        let params = QParams::new(cut.granularity(), &scale_view, Some(&zero_view));

        let x = Strided::random(rng, &cut.sizes, real::<R>);
        let work = |out: &mut TensorViewMut| quantize_affine(&x.view(), &params, min..=max, out);
        cut.check(rng, work, |index, block| {
            let inverse = rounded::<S>(1.0 / scales.at(block).to_f64());
            let whole = rounded::<P>(x.at(index).to_f64() * inverse).round_ties_even();
            let sum = rounded::<U>(whole + rounded::<U>(zeros.at(block).to_f64()));
            Q::from_f64(sum.clamp(rounded::<U>(min as f64), rounded::<U>(max as f64)))
        });

        let q = Strided::random(rng, &cut.sizes, noise::<Q>);
        let work = |out: &mut TensorViewMut| dequantize_affine(&q.view(), &params, out);
        cut.check(rng, work, |index, block| {
            let [q, zero] = [q.at(index).to_f64(), zeros.at(block).to_f64()].map(rounded::<R>);
            R::from_f64(rounded::<P>(rounded::<R>(q - zero) * scales.at(block).to_f64()))
        });
    });
}

#[test]
fn affine_rounds_every_step() {
    affine::<f32, i8, f32, i8, f32, f32>(-8, 7);
    affine::<bf16, u8, bf16, i32, bf16, bf16>(0, 255);
    affine::<bf16, i8, f32, i8, f32, f32>(-128, 127);
    affine::<f16, i16, f16, f32, f16, f32>(-3001, 3001);
    affine::<f32, i8, f64, i64, f64, f64>(-127, 126);
}

fn scaled_float8<R: DType, Q: DType + Pod, S: DType>(largest: f64) {
    for_each_cut(largest as u64, 24, |rng, cut| {
        let scales = Strided::random(rng, &cut.counts, scale::<S>);
        let x = Strided::random(rng, &cut.sizes, real::<R>);
        let work = |out: &mut TensorViewMut| quantize_float8(&x.view(), &scales.view(), out);
        cut.check(rng, work, |index, block| {
            Q::from_f64((x.at(index).to_f64() / scales.at(block).to_f64()).clamp(-largest, largest))
        });

        let q = Strided::random(rng, &cut.sizes, noise::<Q>);
        let work = |out: &mut TensorViewMut| dequantize_float8(&q.view(), &scales.view(), out);
        cut.check(rng, work, |index, block| {
            R::from_f64(q.at(index).to_f64() * scales.at(block).to_f64())
        });
    });
}

#[test]
fn float8_is_a_saturating_scaled_cast() {
    scaled_float8::<f32, F8E4M3Fn, f32>(448.0);
    scaled_float8::<bf16, F8E5M2, bf16>(57344.0);
    scaled_float8::<f32, F8E4M3Fnuz, f64>(240.0);
    scaled_float8::<f16, F8E5M2Fnuz, f32>(57344.0);
}

/// Long runs to bytes go through 16 bits, and leave that way at the first value that might not fit.
#[test]
fn an_odd_value_in_a_long_run_disturbs_nothing() {
    fn check<Q: DType>(min: i64, max: i64) {
        let odd = [f32::NAN, f32::INFINITY, 3e9, -3e9, 5e6, -5e6, 32767.5, -32767.5, 40000.0];
        let zeros = [0, -7, 200, 8192, -8193, 32700, -40000, 1 << 21, -(1 << 22)];
        for (round, (odd, zero)) in
            odd.iter().flat_map(|&odd| zeros.map(|zero| (odd, zero))).enumerate()
        {
            let mut x: Vec<f32> = (0..400).map(|i| i as f32 * 1.25 - 200.0 - zero as f32).collect();
            x[round * 37 % 400] = odd;
            let (input, params) =
                (TensorView::from_slice(&x, &[400]).unwrap(), QParams::per_tensor(1.0, zero));
            let (mut plain, mut affine) = ([Q::ONE; 400], [Q::ONE; 400]);
            quantize(&input, &params, min..=max, &mut plain).unwrap();
            quantize_affine(&input, &params, min..=max, &mut affine).unwrap();
            for (i, x) in x.iter().enumerate() {
                let code = (x.round_ties_even() as i64).saturating_add(zero).clamp(min, max) as f64;
                let expected = [code, if x.is_nan() { 0.0 } else { code }].map(Q::from_f64);
                assert_eq!([plain[i], affine[i]], expected, "{x} with zero point {zero}");
            }
        }
    }
    for_each_level(|_| {
        check::<i8>(-128, 127);
        check::<i8>(-8, 7);
        check::<u8>(0, 255);
        check::<u8>(130, 250);
        check::<u8>(1, 15);
    });
}
