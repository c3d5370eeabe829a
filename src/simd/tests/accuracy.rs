//! The elementary functions against those of `f64`. For every input, and the largest errors:
//! `cargo test --release --lib -- --ignored --nocapture`. `STRIDE=n` takes each nth.

use std::println;
use std::vec::Vec;

use super::{EDGES, canonical, random_lanes};
use crate::simd::{F32, LANES, Simd, dispatch};

/// How far `found` is from `truth`, in units of the last place of an `f32` of that size.
fn ulps(found: f32, truth: f64) -> f64 {
    if truth.is_nan() || found.is_nan() || found.is_sign_negative() != truth.is_sign_negative() {
        return if truth.is_nan() && found.is_nan() { 0.0 } else { f64::INFINITY };
    }
    // Infinity stands one step beyond the largest number.
    let beyond = f64::from_bits((1023 + 128) << 52);
    let [found, truth] = [found.into(), truth].map(|value: f64| value.abs().min(beyond));
    let binade = truth.clamp(f32::MIN_POSITIVE.into(), f32::MAX.into()).to_bits() & (0x7ff << 52);
    (found - truth).abs() / (f64::from_bits(binade) * f64::from(f32::EPSILON))
}

#[inline(always)]
fn apply<S: Simd>(simd: S, inputs: &[f32], results: &mut [f32], f: impl Fn(F32<S>) -> F32<S>) {
    for (input, result) in inputs.as_chunks().0.iter().zip(results.as_chunks_mut().0) {
        *result = f(F32::from_array(simd, *input)).to_array();
    }
}

/// The largest error over `inputs`, and where it is.
fn worst(inputs: &[f32], results: &[f32], error: impl Fn(f32, f32) -> f64) -> (f64, f32) {
    let errors = inputs.iter().zip(results).map(|(&x, &found)| (error(x, found), x));
    errors.fold((0.0, 0.0), |worst, next| if next.0 > worst.0 { next } else { worst })
}

fn samples() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(5);
    let mut inputs: Vec<f32> = (0..1000).flat_map(|_| random_lanes(&mut random)).collect();
    inputs.extend((0..8000).map(|_| (random.f32() - 0.5) * 2.0_f32.powi(random.i32(10..24))));
    // Next to multiples of π/2, sines and cosines lose the most digits.
    inputs.extend(
        (0..8000).map(|_| (random.u32(..700_000) as f64 * core::f64::consts::FRAC_PI_2) as f32),
    );
    inputs
}

fn sweep(
    name: &str,
    limit: f64,
    compute: impl Fn(&[f32], &mut [f32]),
    error: impl Fn(f32, f32) -> f64,
) {
    const BATCH: usize = 1024;
    let stride: u32 = std::env::var("STRIDE").map_or(1, |stride| stride.parse().unwrap());
    let (mut largest, mut results) = ((0.0, 0.0), [0.0; BATCH]);
    for first in (0..=u32::MAX).step_by(BATCH * stride as usize) {
        let inputs: [f32; BATCH] =
            core::array::from_fn(|step| f32::from_bits(first.wrapping_add(step as u32 * stride)));
        compute(&inputs, &mut results);
        let found = worst(&inputs, &results, &error);
        largest = if found.0 > largest.0 { found } else { largest };
    }
    println!("{name}: {:.2} ulp, at {:e}", largest.0, largest.1);
    assert!(largest.0 <= limit);
}

/// For each function, a quick test on every level, and a sweep on the best. An error is divided by
/// what follows `per`.
macro_rules! functions {
    ($($name:ident within $limit:literal: |$x:ident| $body:expr, $truth:expr $(, per $scale:expr)?;)*) => {$(
        mod $name {
            use super::*;

            fn error(input: f32, found: f32) -> f64 {
                let $x = f64::from(input);
                ulps(found, $truth) $(/ $scale)?
            }

            #[test]
            fn is_accurate_and_the_same_on_each_level() {
                let inputs = samples();
                let levels = on_each_level!(|simd| {
                    let mut results = inputs.clone();
                    apply(simd, &inputs, &mut results, #[inline(always)] |$x| $body);
                    results
                });
                let (error, input) = worst(&inputs, &levels[0], error);
                assert!(error <= $limit, "{error} ulp at {input:e}");
                for results in &levels {
                    assert!(results.iter().zip(&levels[0]).all(|(&a, &b)| canonical(a) == canonical(b)));
                }
            }

            #[test]
            #[ignore = "sweeps 2^32 inputs"]
            fn is_accurate_everywhere() {
                let compute = |inputs: &[f32], results: &mut [f32]| {
                    dispatch!(|simd| apply(simd, inputs, results, #[inline(always)] |$x| $body));
                };
                sweep(stringify!($name), $limit, compute, error);
            }
        }
    )*};
}

/// Twice the argument of the `tanh` in GELU.
fn cubic(x: f64) -> f64 {
    (8.0 / core::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x)
}

functions! {
    exp within 1.5: |x| x.exp(), x.exp();
    exp_nonpositive within 2.5: |x| (-x.abs()).exp_nonpositive(),
        if x.abs() * f64::from(core::f32::consts::LOG2_E) > 126.5 { 0.0 } else { (-x.abs()).exp() };
    ln within 1.5: |x| x.ln(), x.ln();
    exp_m1 within 2.5: |x| x.exp_m1(), x.exp_m1();
    ln_1p within 2.5: |x| x.ln_1p(), x.ln_1p();
    log2 within 2.5: |x| x.log2(), x.log2();
    log10 within 2.5: |x| x.log10(), x.log10();
    atan2 within 3.0: |x| x.atan2(0.7), x.atan2(0.7_f32.into());
    sin within 3.0: |x| x.sin(), x.sin();
    cos within 3.0: |x| x.cos(), x.cos();
    tanh within 3.0: |x| x.tanh(), x.tanh();
    sigmoid within 3.0: |x| x.sigmoid(), 1.0 / (1.0 + (-x).exp());
    erf within 3.0: |x| x.erf(), libm::erf(x);
    // Below -12.9, a factor is subnormal.
    gelu within 7.0: |x| x.gelu(), x / 2.0 * libm::erfc(-x / 2.0_f64.sqrt()),
        per if x < -12.9 { 3.0 } else { 1.0 };
    // The rounding of the cubic grows with it.
    gelu_tanh within 4.0: |x| x.gelu_tanh(), x / (1.0 + (-cubic(x)).exp()),
        per 1.0 - cubic(x.clamp(-11.0, 0.0)).min(0.0);
    powf within 2.0: |x| x.powf(2.4), x.powf(2.4_f32.into());
}

/// Operands for the functions that have two.
fn pairs() -> Vec<(f32, f32)> {
    let mut random = fastrand::Rng::with_seed(6);
    let signed: Vec<f32> = EDGES.iter().flat_map(|&edge| [edge, -edge]).collect();
    let mut pairs: Vec<_> =
        signed.iter().flat_map(|&x| signed.iter().map(move |&y| (x, y))).collect();
    for _ in 0..1000 {
        for (x, y) in random_lanes(&mut random).into_iter().zip(random_lanes(&mut random)) {
            // Also results of every size, from bases near 1 too.
            let (near_one, ln) = (0.6 + random.f32(), random.f32() * 200.0 - 105.0);
            pairs.extend([
                (x, y),
                (x, y.round()),
                (x, ln / x.ln()),
                (near_one, ln / near_one.ln()),
            ]);
        }
    }
    pairs
}

/// For each function of two operands, a test on every level.
macro_rules! functions_of_two {
    ($($name:ident within $limit:literal: $truth:expr;)*) => {$(
        #[test]
        fn $name() {
            for pairs in pairs().as_chunks::<LANES>().0 {
                let (first, second) = (pairs.map(|pair| pair.0), pairs.map(|pair| pair.1));
                let levels = on_each_level!(|simd| {
                    F32::from_array(simd, first).$name(F32::from_array(simd, second)).to_array()
                });
                for found in &levels {
                    assert_eq!(found.map(canonical), levels[0].map(canonical), "{pairs:?}");
                }
                for (&(x, y), found) in pairs.iter().zip(levels[0]) {
                    let error = ulps(found, $truth(f64::from(x), f64::from(y)));
                    assert!(error <= $limit, "{found:e} for {x:e} and {y:e} is off by {error} ulp");
                }
            }
        }
    )*};
}

functions_of_two! {
    powf within 2.0: f64::powf;
    // A subnormal result is rounded twice.
    powf_closely within 0.8: f64::powf;
    atan2 within 3.0: f64::atan2;
    fmod within 0.0: libm::fmod;
}

#[test]
fn what_models_rely_on_is_exact() {
    on_each_level!(|simd| {
        let of = |value| F32::splat(simd, value);
        let ones = [
            of(0.0).exp(),
            of(0.0).exp_nonpositive(),
            of(0.0).cos(),
            of(20.0).tanh(),
            of(20.0).sigmoid(),
            of(5.0).erf(),
        ];
        assert!(ones.iter().all(|one| one.eq(1.0).all()), "{ones:?}");
        let (never, masked) = (of(f32::NEG_INFINITY), of(f32::MIN));
        let zeros = [
            never.exp(),
            never.exp_nonpositive(),
            masked.exp_nonpositive(),
            never.sigmoid(),
            of(1.0).ln(),
        ];
        assert!(zeros.iter().all(|zero| zero.eq(0.0).all()), "{zeros:?}");
        for whole in -37..=38 {
            let [two, ten] = [2.0_f64, 10.0].map(|base| base.powi(whole) as f32);
            let logarithms = [of(two).log2(), of(ten).log10()];
            assert!(logarithms.iter().all(|found| found.eq(whole as f32).all()), "{logarithms:?}");
        }
    });
}
