//! The emulated multiply-adds against `f32::mul_add`, on sums that are built to round wrongly twice.

use super::{canonical, random_lanes};
use crate::simd::chain::{Chains, Factors};
use crate::simd::{F32, LANES};

/// Holds every way to `a * b + c`, in one lane. The others are plain, so that they hide nothing.
/// Says whether rounding twice would be wrong.
fn check(lane: usize, [a, b, c]: [f32; 3]) -> bool {
    let alone =
        |value| core::array::from_fn::<_, LANES, _>(|at| if at == lane { value } else { 0.0 });
    let mut found = on_each_level!(|simd| {
        let [b, c] = [b, c].map(|value| F32::from_array(simd, alone(value)));
        c.add_product(a, b).to_array()[lane]
    });
    let mut chains = Chains::ZERO;
    chains.add_product(c, &Factors::new(&[1.0; LANES]));
    chains.add_product(a, &Factors::new(&alone(b)));
    // A chain starts from 0, which -0 does not change. The last step shows a sum that is no `f32`.
    let first = a.mul_add(b, c + 0.0);
    assert_eq!(canonical(chains.to_array()[lane]), canonical(first), "{a:e} {b:e} {c:e}");
    chains.add_product(-c, &Factors::new(&[1.0; LANES]));
    assert_eq!(canonical(chains.to_array()[lane]), canonical(first - c), "{a:e} {b:e} {c:e}");

    let expected = canonical(a.mul_add(b, c));
    found.retain(|&sum| canonical(sum) != expected);
    assert!(found.is_empty(), "{a:e} {b:e} {c:e} gave {found:?}");
    canonical((f64::from(a) * f64::from(b) + f64::from(c)) as f32) != expected
}

/// `number * 2^exponent`, with either sign.
fn scaled(random: &mut fastrand::Rng, number: u32, exponent: i32) -> f32 {
    (f64::from(number) * 2.0_f64.powi(exponent)) as f32 * if random.bool() { 1.0 } else { -1.0 }
}

#[test]
fn sums_near_halfway_round_once_at_every_exponent() {
    let (random, mut traps) = (&mut fastrand::Rng::with_seed(5), 0);
    // Each `unit` is the exponent of half of a sum's last place, from subnormals to overflow.
    for unit in -152..=105 {
        for _ in 0..200 {
            let (lane, share) = (random.usize(..LANES), unit / 2 + random.i32(-30..=30));
            // A product just under half of the addend's last place.
            let (gap, any) = (random.u32(..400), random.u32(1..1 << 24));
            let addend = [any, (1 << 24) - 1, 1 << 23][random.usize(..3)];
            let small_product = [
                scaled(random, (1 << 23) + gap, share - 23),
                scaled(random, (1 << 23) - gap, unit - share - 23),
                scaled(random, addend, unit + 1),
            ];
            // A product of 25 bits, which is halfway itself, and an addend that `f64` may lose.
            let [a, b] = [(); 2].map(|()| random.u32(4096..5792) | 1);
            let tiny = unit - random.i32(20..90);
            let small_addend = [
                scaled(random, a, share),
                scaled(random, b, unit - share),
                scaled(random, 1, tiny),
            ];
            traps +=
                usize::from(check(lane, small_product)) + usize::from(check(lane, small_addend));
        }
    }
    assert!(traps > 20_000, "only {traps} cases would catch a second rounding");
}

#[test]
fn any_sum_rounds_once() {
    let random = &mut fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let [a, b, c] = [(); 3].map(|()| random_lanes(random));
        for lane in 0..LANES {
            check(lane, [a[lane], b[lane], c[lane]]);
            check(lane, [a[lane], b[lane], -(a[lane] * b[lane])]);
        }
    }
}
