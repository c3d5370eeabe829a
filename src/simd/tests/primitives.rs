//! Each primitive against the portable one, and the exact public operations against Rust's own.

use std::vec::Vec;

use bytemuck::cast;

use super::{canonical, random_lanes};
use crate::simd::{F32, F64, I32, LANES, Mask, Shuffle, Simd};

/// What a result is compared by.
trait Bits {
    fn lane_bits(self) -> Vec<u64>;
}

macro_rules! bits {
    ($($ty:ty $(where $s:ident)?: |$value:ident| $lanes:expr;)*) => {$(
        impl$(<$s: Simd>)? Bits for $ty {
            fn lane_bits(self) -> Vec<u64> {
                let $value = self;
                $lanes.into_iter().map(|lane| lane as u64).collect()
            }
        }
    )*};
}

bits! {
    F32<S> where S: |v| v.to_array().map(canonical);
    F64<S> where S: |v| v.to_array().map(|x| if x.is_nan() { -1 } else { x.to_bits() as i64 });
    I32<S> where S: |v| v.to_array();
    // Through `select`, since `bits` sees only a part of each lane.
    Mask<S> where S: |v| v.select(I32::splat(v.simd(), -1), I32::splat(v.simd(), 0)).to_array();
    [u8; LANES]: |v| v;
    [u8; 4 * LANES]: |v| v;
    [u16; LANES]: |v| v;
}

macro_rules! named {
    ($($result:expr),* $(,)?) => {
        std::vec![$((stringify!($result), $result.lane_bits())),*]
    };
}

fn every_primitive<S: Simd>(simd: S, lanes: [[f32; LANES]; 3]) -> Vec<(&'static str, Vec<u64>)> {
    let [a, b, c] = lanes.map(|lanes| F32::from_array(simd, lanes));
    let [i, j] = [a, b].map(F32::to_bits);
    let (p, q) = (a.to_f64() * 1.000000001, b.to_f64());
    let (m, n) = (a.lt(b), a.le(c));
    let (bytes, words) =
        (cast::<_, [[u8; LANES]; 4]>(lanes[0])[0], cast::<_, [[u16; LANES]; 2]>(lanes[0])[0]);
    let shift = u32::from(bytes[1] % 32);
    // Some primitives leave open what they give for NaN, or for what is out of range.
    let [x, y] = [a, b].map(|v| v.is_nan().select(1.0, v));
    let columns = simd
        .transpose_quads(|lane| cast([0, 1, 2, 3].map(|at| lanes[at % 3][lane ^ at])))
        .map(|column| I32::new(simd, column));
    named![
        F32::splat(simd, lanes[0][0]),
        a + b,
        a - b,
        a * b,
        a / b,
        a.sqrt(),
        a.min(b),
        a.max(b),
        x.least(y),
        x.greatest(y),
        a.mul_add(b, c),
        a.mul_add(b, -(a * b)),
        a.round(),
        m,
        n,
        a.eq(b),
        a.unordered(b),
        m.and_ordered(b, c),
        m | n,
        m & n,
        !m,
        [m.bits(); LANES],
        m.select(i, j),
        i.max_bytes(j),
        i.multiply_pairs(j),
        F32::unzip(simd, &cast([lanes[0], lanes[1]]))[0],
        F32::unzip(simd, &cast([lanes[0], lanes[1]]))[1],
        I32::pack_bytes([i, j, i - j, j >> 9], shift),
        columns[0],
        columns[1],
        columns[2],
        columns[3],
        simd.look_up(&core::array::from_fn(|at| (at * 167 + 13) as u8), cast(lanes[0])),
        a.truncate_to_i32(),
        i.to_f32(),
        I32::splat(simd, words[0].into()),
        i + j,
        i - j,
        i * j,
        i.min(j),
        i.max(j),
        i & j,
        i | j,
        i ^ j,
        i << shift,
        i >> shift,
        i.lt(j),
        i.eq(j),
        i.swap_lanes(1),
        i.swap_lanes(2),
        i.swap_lanes(4),
        i.swap_lanes(8),
        i.zip(j).0,
        i.zip(j).1,
        p.zip(q).0,
        p.zip(q).1,
        q,
        p + q,
        p - q,
        p * q,
        p / q,
        (p * q).to_f32(),
        I32::from_u8(simd, bytes),
        I32::from_i8(simd, cast(bytes)),
        I32::from_u16(simd, words),
        I32::from_i16(simd, cast(words)),
        i.low_u8(),
        i.low_u16(),
        F32::from_f16(simd, words),
        x.to_f16(),
        F32::from_f16(simd, a.to_f16()),
    ]
}

#[test]
fn each_primitive_equals_the_portable_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let lanes = [(); 3].map(|()| random_lanes(&mut random));
        let levels = on_each_level!(|simd| every_primitive(simd, lanes));
        for (level, results) in levels.iter().enumerate() {
            for (found, expected) in results.iter().zip(&levels[0]) {
                assert_eq!(found, expected, "on level {level}, of {lanes:?}");
            }
        }
    }
}

#[test]
fn rounding_to_bytes_is_right_or_declines() {
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..500 {
        let offset = random.i16(-200..200);
        let mut values: [f32; 4 * LANES] =
            core::array::from_fn(|_| random.i32(-900..900) as f32 / 2.0);
        values[round % (4 * LANES)] = random_lanes(&mut random)[0];
        let expected = values.map(|value| (value.round_ties_even() + f32::from(offset)) as i8);
        let vectors: [[f32; LANES]; 4] = cast(values);
        let levels = on_each_level!(|simd| {
            F32::try_round_to_i8(vectors.map(|lanes| F32::from_array(simd, lanes)), offset)
        });
        for found in levels.into_iter().flatten() {
            assert!(!values.iter().any(|value| value.is_nan()));
            assert_eq!(found, expected, "of {values:?}");
        }
    }
}

fn minimum(a: f32, b: f32) -> f32 {
    if a.is_nan() || b.is_nan() { f32::NAN } else { core::cmp::min_by(a, b, f32::total_cmp) }
}

fn maximum(a: f32, b: f32) -> f32 {
    -minimum(-a, -b)
}

fn check_against_scalars<S: Simd>(simd: S, lanes: [[f32; LANES]; 3]) {
    macro_rules! check {
        (|$a:ident, $b:ident, $c:ident| $($vector:expr => $scalar:expr;)*) => {$({
            let [$a, $b, $c] = lanes.map(|lanes| F32::from_array(simd, lanes));
            let _ = ($b, $c);
            for (lane, found) in $vector.to_array().into_iter().enumerate() {
                let [$a, $b, $c] = lanes.map(|lanes| lanes[lane]);
                let [found, expected] = [found, $scalar].map(|result| canonical(f32::from(result)));
                assert_eq!(found, expected, "{} of {:?}", stringify!($vector), ($a, $b, $c));
            }
        })*};
    }
    check! { |a, b, c|
        -a => -a;
        2.0 - a / 3.0 => 2.0 - a / 3.0;
        { let mut x = a; x += b; x -= 1.0; x *= c; x /= 3.0; x } => (a + b - 1.0) * c / 3.0;
        a.abs() => a.abs();
        a.copysign(b) => a.copysign(b);
        a.sqrt() => a.sqrt();
        a.recip() => a.recip();
        a.mul_add(b, c) => a.mul_add(b, c);
        a.round() => a.round_ties_even();
        a.floor() => a.floor();
        a.ceil() => a.ceil();
        a.trunc() => a.trunc();
        a.minimum(b) => minimum(a, b);
        a.maximum(b) => maximum(a, b);
        a.clamp(b, c) => minimum(maximum(a, b), c);
        a.lt(b) => a < b;
        a.le(b) => a <= b;
        a.gt(b) => a > b;
        a.ge(1.0) => a >= 1.0;
        a.eq(b) => a == b;
        a.ne(b) => a != b;
        a.is_nan() => a.is_nan();
        a.is_finite() => a.is_finite();
        a.gt(0.0).select(b, 2.0) => if a > 0.0 { b } else { 2.0 };
    }
}

#[test]
fn exact_operations_equal_those_of_f32() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let lanes = [(); 3].map(|()| random_lanes(&mut random));
        on_each_level!(|simd| check_against_scalars(simd, lanes));
    }
}

#[test]
fn lanes_are_joined_in_a_fixed_order() {
    let mut random = fastrand::Rng::with_seed(4);
    for round in 0..200 {
        let mut lanes: [f32; LANES] = core::array::from_fn(|_| random.f32() - 0.5);
        lanes[round % LANES] = random_lanes(&mut random)[0];
        let mut sums = lanes;
        for half in [8, 4, 2, 1] {
            (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
        }
        let [least, greatest] =
            [minimum, maximum].map(|join| lanes.into_iter().reduce(join).unwrap());
        let truths = (lanes.iter().any(|&x| x > 0.5), lanes.iter().all(|&x| x < 0.5));
        on_each_level!(|simd| {
            let v = F32::from_array(simd, lanes);
            let found = [v.reduce_sum(), v.reduce_min(), v.reduce_max()];
            assert_eq!(found.map(canonical), [sums[0], least, greatest].map(canonical));
            assert_eq!((v.gt(0.5).any(), v.lt(0.5).all()), truths);
        });
    }
}

#[test]
fn mul_add_rounds_once_where_f64_would_make_a_tie() {
    let (tie, tiny) = (1.0 + 2.0_f32.powi(-12), 2.0_f32.powi(-75));
    let (above, below) = (1.0 + f32::EPSILON, 1.0 - f32::EPSILON);
    let odd_subnormal = f32::from_bits(0x40_0001);
    for [a, b, c] in [[tie, tie, tiny], [above * tiny, below * tiny, odd_subnormal]] {
        assert_ne!((f64::from(a) * f64::from(b) + f64::from(c)) as f32, a.mul_add(b, c));
        for lane in 0..LANES {
            let alone = |value| core::array::from_fn(|at| if at == lane { value } else { 1.0 });
            on_each_level!(|simd| check_against_scalars(simd, [a, b, c].map(alone)));
        }
    }
}
