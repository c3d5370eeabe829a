//! Sums, products, powers and bounds. Integers wrap.

use crate::simd::{F32, F64, Simd};

bodies! {
    ADD(a, b) {
        Half | BFloat16 | Float | Double | ComplexDouble => a + b,
        Int | Long => a.wrapping_add(b),
        Bool => a | b,
    }
    ADD_SCALED(a, b, alpha) {
        Float => b.mul_add(alpha, a),
        Double => libm::fma(b, alpha, a),
        ComplexDouble => a + alpha * b,
        Int | Long => a.wrapping_add(alpha.wrapping_mul(b)),
        Bool => a | (alpha & b),
    }
    SUB(a, b) {
        Float | Double | ComplexDouble => a - b,
        Int | Long => a.wrapping_sub(b),
    }
    MUL(a, b) {
        Half | BFloat16 | Float | Double | ComplexDouble => a * b,
        Int | Long => a.wrapping_mul(b),
        Bool => a & b,
    }
    DIV(a, b) costs 4 {
        Float | Double | ComplexDouble => a / b,
    }
    NEG(x) {
        Float | Double => -x,
        Int | Long => x.wrapping_neg(),
    }
    ABS(x) {
        Float | Double | ComplexDouble => x.abs(),
        Int | Long => x.wrapping_abs(),
        UInt64 => x,
    }

    MAXIMUM(a, b) {
        Float => b.max(a).or_nan(b.is_nan()),
        Double => if b > a || b.is_nan() { b } else { a },
        Bool | Int | Long | UInt64 => a.max(b),
    }
    MINIMUM(a, b) {
        Float => b.min(a).or_nan(b.is_nan()),
        Double => if b < a || b.is_nan() { b } else { a },
        Bool | Int | Long | UInt64 => a.min(b),
    }
    /// For bounds that are not NaN.
    CLAMP(x, min, max) {
        Float | Bool | Int | Long | UInt64 => max.min(min.max(x)),
        Double => clamp(x, min, max),
    }
    /// For floats, with any bounds.
    CLAMP_TO_ANY(x, min, max) {
        Float => max.min(min.max(x)).or_nan(min.unordered(max)),
        Double => if min.is_nan() || max.is_nan() { f64::NAN } else { clamp(x, min, max) },
    }

    POWER(x, exponent) costs 100 {
        Float => x.powf(exponent),
        Double => libm::pow(x, exponent),
        Long => integer_power(x, exponent),
        Bool => x | !exponent,
    }
    /// For exponents that differ, of which some may be whole. Exact results stay exact.
    CLOSE_POWER(x, exponent) costs 140 {
        Float => x.powf_closely(exponent),
    }
    /// For one whole exponent, no larger than [`LARGEST_WHOLE_EXPONENT`]. Exact results stay exact.
    WHOLE_POWER(x, exponent) costs 20 {
        Float => whole_power(x, exponent.to_array()[0] as i32),
    }
    SQUARE(x) {
        Float | Double => x * x,
    }
    CUBE(x) {
        Float | Double => x * x * x,
    }
    INVERSE_SQUARE(x) costs 4 {
        Float | Double => 1.0 / (x * x),
    }
}

/// Any dtype of floats holds the whole numbers up to here.
pub(crate) const LARGEST_WHOLE_EXPONENT: f64 = 256.0;

#[inline(always)]
fn clamp(x: f64, min: f64, max: f64) -> f64 {
    let raised = if x < min { min } else { x };
    if raised > max { max } else { raised }
}

#[inline(always)]
fn whole_power<S: Simd>(base: F32<S>, exponent: i32) -> F32<S> {
    let (mut square, mut power) = (base.to_f64(), F64::splat(base.simd(), 1.0));
    let mut bits = exponent.unsigned_abs();
    while bits != 0 {
        if bits & 1 == 1 {
            power = power * square;
        }
        (square, bits) = (square * square, bits >> 1);
    }
    if exponent < 0 { F64::splat(base.simd(), 1.0) / power } else { power }.to_f32()
}

/// A negative power is rounded towards zero, and that of zero is zero.
fn integer_power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let (mut square, mut power, mut bits) = (base, 1_i64, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            power = power.wrapping_mul(square);
        }
        (square, bits) = (square.wrapping_mul(square), bits >> 1);
    }
    power
}
