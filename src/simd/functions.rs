//! The elementary functions of vectors of `f32`.
//!
//! They use only operations that IEEE defines exactly, so every CPU gives the same bits. Each
//! polynomial is a minimax fit for the relative error of its function, and lists its lowest power first.

use core::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, LOG10_E, PI};
use core::iter::zip;

use super::float::SIGN;
use super::vector::Operand;
use super::{F32, F64, I32, LANES, Mask, Simd};

/// Adding this rounds a small number to a whole one, which the low bits of the sum then hold.
const ROUNDER: f32 = 12_582_912.0;
const EXPONENT_BIAS: f32 = 127.0;
const FRACTION_BITS: u32 = 23;

/// What [`LN_2`] lacks of ln 2.
const LN_2_REST: f32 = -1.904_654_2e-9;
/// Three numbers whose sum is π.
const PI_PARTS: [f32; 3] = [PI, -8.742_278e-8, -3.430_249e-15];
/// Up to here, [`PI_PARTS`] have digits enough to take multiples of π from an angle.
const LARGEST_QUICK_ANGLE: f32 = 1_048_576.0;

/// e^r for |r| ≤ ln 2 / 2, to 9e-8.
const EXP_QUICK: [f32; 6] = [1.0, 0.9999997, 0.49999148, 0.16667649, 0.041898157, 0.00828962];
/// The same, to 1.4e-8.
const EXP: [f32; 7] = [1.0, 1.0, 0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646];
/// (ln(1 + f) - f) / f² for 1 + f between √½ and √2.
const LN: [f32; 8] = [
    -0.4999999,
    0.33333948,
    -0.25001785,
    0.19962156,
    -0.16570027,
    0.14916784,
    -0.14309916,
    0.08740536,
];
/// (sin r - r) / r³ in r², for |r| ≤ 1.62. The last is nudged so that cos 0 is 1.
const SIN: [f32; 4] = [-0.16666658, 0.008333025, -0.00019806194, 2.598042e-6];
/// (atan t - t) / t³ in t², for t up to 1.
const ATAN: [f32; 8] = [
    -0.33333153,
    0.19993769,
    -0.14211024,
    0.10665893,
    -0.075519934,
    0.043209426,
    -0.01636652,
    0.0029203598,
];
/// ln(erfc a) / a + 1 for a up to 4.
const LN_ERFC: [f32; 8] = [
    -0.12837921,
    -0.63661635,
    -0.10281569,
    0.01932603,
    -0.00021262355,
    -0.0012461678,
    0.00037881586,
    -4.0379728e-5,
];
/// The numerator and the denominator of erfc(a / √2) exp(a² / 2) / 2, for a up to 15.
const NORMAL_TAIL: ([f32; 5], [f32; 6]) = (
    [0.5, 0.43759632, 0.18269116, 0.04044216, 0.0040856563],
    [1.0, 1.6730775, 1.2003012, 0.4680276, 0.10138006, 0.010241098],
);

/// Where e^x may be subnormal, 2^32 is moved from the polynomial to 2^n, which then is normal
/// wherever the result is not 0. From x = -109.9 down to -110.5, its bits are all zero.
const LIFTED_BIAS: f32 = EXPONENT_BIAS + 32.0;
const LIFT: f32 = 4_294_967_296.0;

impl<S: Simd> F32<S> {
    /// e to this power.
    #[inline(always)]
    pub fn exp(self) -> Self {
        self.exp_of_sum(None)
    }

    /// `exp(self) - 1`, which is accurate near 0 too.
    #[inline(always)]
    pub fn exp_m1(self) -> Self {
        // 2^n may be out of range, so this works with half of it.
        let (r, twos) = self.at_least(-20.0).at_most(89.0).split_by_ln_2(EXPONENT_BIAS - 1.0);
        let (less_one, half) = (r.small_exp_m1(), Self::from_bits(twos << FRACTION_BITS));
        half.eq(0.5).select(less_one, less_one.mul_add(half, half - 0.5) * 2.0).copysign(self)
    }

    /// The natural logarithm.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let (ln, exponent) = self.ln_of_fraction_and_exponent();
        exponent.mul_add(LN_2, ln).or_nan(!self.ge(0.0))
    }

    /// `ln(1 + self)`, which is accurate near 0 too.
    #[inline(always)]
    pub fn ln_1p(self) -> Self {
        // What the sum has rounded away, times the slope of the logarithm.
        let sum = self + 1.0;
        let lost = (self - (sum - 1.0)) / sum;
        (sum.ln() + lost.is_finite().select(lost, 0.0)).copysign(self)
    }

    /// The logarithm to the base 2, which is exact for its powers.
    #[inline(always)]
    pub fn log2(self) -> Self {
        let (ln, exponent) = self.ln_of_fraction_and_exponent();
        ln.mul_add(LOG2_E, exponent).or_nan(!self.ge(0.0))
    }

    /// The logarithm to the base 10, which is exact for its powers.
    #[inline(always)]
    pub fn log10(self) -> Self {
        const SHORT_LOG10_2: f32 = 1233.0 / 4096.0;
        const REST: f32 = (core::f64::consts::LOG10_2 - SHORT_LOG10_2 as f64) as f32;
        let (ln, exponent) = self.ln_of_fraction_and_exponent();
        exponent.mul_add(SHORT_LOG10_2, ln.mul_add(LOG10_E, exponent * REST)).or_nan(!self.ge(0.0))
    }

    /// The sine. Lanes beyond ±2^20 are as accurate, but are worked out one at a time.
    #[inline(always)]
    pub fn sin(self) -> Self {
        let size = self.abs();
        let rounded = size.mul_add(FRAC_1_PI, ROUNDER);
        let sign = (rounded.to_bits() << 31) ^ (self.to_bits() & SIGN);
        let sine = size.sin_after_half_turns(rounded - ROUNDER);
        Self::from_bits(sine.to_bits() ^ sign)
            .mend(size.gt(LARGEST_QUICK_ANGLE), [self], |[x]| libm::sinf(x))
    }

    /// The cosine. Lanes beyond ±2^20 are as accurate, but are worked out one at a time.
    #[inline(always)]
    pub fn cos(self) -> Self {
        // cos x = ±sin(x - (n - ½)π), with a minus for odd n.
        let size = self.abs();
        let rounded = size.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
        let sine = size.sin_after_half_turns(rounded - ROUNDER - 0.5);
        Self::from_bits(sine.to_bits() ^ (rounded.to_bits() << 31)).mend(
            size.gt(LARGEST_QUICK_ANGLE),
            [self],
            |[x]| libm::cosf(x),
        )
    }

    /// The angle of the point (`x`, `self`), with the special cases of [`f32::atan2`].
    #[inline(always)]
    pub fn atan2(self, x: impl Operand<S, Vector = Self>) -> Self {
        let x = x.into_vector(self.simd());
        let (rise, run) = (self.abs(), x.abs());
        // Two zeros and two infinities have no quotient.
        let t = rise.eq(run).select(run.eq(0.0).select(0.0, 1.0), rise.min(run) / rise.max(run));
        let square = t * t;
        let angle = (square.polynomial(&ATAN) * square).mul_add(t, t);
        let angle = rise.gt(run).select(FRAC_PI_2 - angle, angle);
        let is_left = Self::splat(self.simd(), 1.0).copysign(x).lt(0.0);
        is_left.select(PI - angle, angle).copysign(self).or_nan(self.unordered(x))
    }

    /// The hyperbolic tangent.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        // The result is 1 from 9.02 on.
        let less_one = (self.abs().at_most(10.0) * -2.0).exp_m1_nonpositive();
        (less_one / (less_one + 2.0)).copysign(self)
    }

    /// `1 / (1 + exp(-self))`.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        let (r, twos) = (-self.abs()).at_least(-110.0).split_by_ln_2(LIFTED_BIAS);
        let small = r.lifted_exp(twos);
        self.lt(0.0).select(small, 1.0) / (small + 1.0)
    }

    /// The error function.
    #[inline(always)]
    pub fn erf(self) -> Self {
        // The result is 1 from 3.92 on.
        let size = self.abs().at_most(4.0);
        size.polynomial(&LN_ERFC).mul_add(size, -size).exp_m1_nonpositive().copysign(self)
    }

    /// PyTorch's `gelu`: `self * (1 + erf(self / √2)) / 2`.
    #[inline(always)]
    pub fn gelu(self) -> Self {
        // Few digits, so that its multiples are exact, and the square need not be rounded.
        const SHORT_LN_2: f32 = 355.0 / 512.0;
        const REST: f32 = (core::f64::consts::LN_2 - SHORT_LN_2 as f64) as f32;
        let size = self.abs().at_most(14.83);
        let half = size * -0.5;
        let rounded = (size * half).mul_add(LOG2_E, ROUNDER + LIFTED_BIAS);
        let n = rounded - (ROUNDER + LIFTED_BIAS);
        let r = n.mul_add(-REST, size.mul_add(half, n * -SHORT_LN_2));
        let ratio = size.polynomial(&NORMAL_TAIL.0) / size.polynomial(&NORMAL_TAIL.1);
        let tail = r.lifted_exp(rounded.to_bits()) * ratio;
        self * self.lt(0.0).select(tail, 1.0 - tail)
    }

    /// PyTorch's `gelu` with `approximate="tanh"`.
    #[inline(always)]
    pub fn gelu_tanh(self) -> Self {
        // (1 + tanh u) / 2 is the sigmoid of 2u, in which nothing cancels.
        const SCALE: f64 =
            2.0 * core::f64::consts::FRAC_2_SQRT_PI * core::f64::consts::FRAC_1_SQRT_2;
        self * (self * (self * self).mul_add((SCALE * 0.044715) as f32, SCALE as f32)).sigmoid()
    }

    /// This to the power `exponent`, with the special cases of [`f32::powf`].
    #[inline(always)]
    pub fn powf(self, exponent: impl Operand<S, Vector = Self>) -> Self {
        let exponent = exponent.into_vector(self.simd());
        // `exp` turns the absolute error of its argument into a relative one, so this needs `f64`.
        let product = self.abs().wide_ln() * exponent.to_f64();
        let high = product.to_f32();
        let low = high.abs().lt(128.0).select((product - high.to_f64()).to_f32(), 0.0);
        self.finish_power(exponent, high.exp_of_sum(Some(low)))
    }

    /// A slower [`powf`](Self::powf), which is exact wherever an `f32` holds the power.
    #[inline(always)]
    pub(crate) fn powf_closely(self, exponent: Self) -> Self {
        let product = self.abs().wide_ln() * exponent.to_f64();
        let high = product.to_f32();
        let (rough, twos) = high.at_least(-105.0).at_most(89.0).split_by_ln_2(2.0 * EXPONENT_BIAS);
        let n = Self::from_bits(twos) - (ROUNDER + 2.0 * EXPONENT_BIAS);
        let r = product - n.to_f64() * core::f64::consts::LN_2;
        // Taylor's series, as 1 + r (1 + r/2 (1 + r/3 ...)).
        let mut series = r * (1.0 / 9.0) + 1.0;
        for term in [8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
            series = series * (r * (1.0 / term)) + 1.0;
        }
        let is_in_range = high.gt(-105.0) & high.lt(89.0);
        let size = is_in_range.select(series.to_f32(), rough + 1.0).times_two_to(twos);
        self.finish_power(exponent, size)
    }

    /// What is left when the whole multiples of `divisor` are taken from this, as by `%`. It is exact.
    /// Lanes whose quotient is beyond ±2^23 are worked out one at a time.
    #[inline(always)]
    pub(crate) fn fmod(self, divisor: Self) -> Self {
        let (size, step) = (self.abs(), divisor.abs());
        // The quotient may have been rounded up to a whole number, and is then one too many.
        let times = (size / step).floor();
        let rest = times.mul_add(-step, size);
        let rest = rest.lt(0.0).select(rest + step, rest).copysign(self);
        rest.mend(times.ge(8_388_608.0) | step.eq(f32::INFINITY), [self, divisor], |[a, b]| {
            libm::fmodf(a, b)
        })
    }

    /// A quicker [`exp`](Self::exp), within 2.5 ulp, for lanes that are at most 0 or NaN. It gives
    /// exactly 1 for 0, and exactly 0 from -87.7 down, where subnormals would slow what follows.
    #[inline(always)]
    pub(crate) fn exp_nonpositive(self) -> Self {
        // At the bound, the bits of 2^n are all zero.
        let (r, twos) = self.at_least(-88.0).split_by_ln_2(EXPONENT_BIAS);
        r.polynomial(&EXP_QUICK) * Self::from_bits(twos << FRACTION_BITS)
    }

    /// By Horner's rule.
    #[inline(always)]
    pub(crate) fn polynomial(self, coefficients: &[f32]) -> Self {
        let (&highest, others) = coefficients.split_last().expect("a polynomial has a term");
        let mut sum = Self::splat(self.simd(), highest);
        for &coefficient in others.iter().rev() {
            sum = sum.mul_add(self, coefficient);
        }
        sum
    }

    /// Splits it into n ln 2 + r, for a whole n. Gives r, and an integer with n + `bias` in its low bits.
    #[inline(always)]
    fn split_by_ln_2(self, bias: f32) -> (Self, I32<S>) {
        let rounded = self.mul_add(LOG2_E, ROUNDER + bias);
        let n = rounded - (ROUNDER + bias);
        (n.mul_add(-LN_2_REST, n.mul_add(-LN_2, self)), rounded.to_bits())
    }

    /// e to the power of this plus a far smaller `rest`.
    #[inline(always)]
    fn exp_of_sum(self, rest: Option<Self>) -> Self {
        let (mut r, twos) = self.at_least(-105.0).at_most(89.0).split_by_ln_2(2.0 * EXPONENT_BIAS);
        if let Some(rest) = rest {
            r += rest;
        }
        r.polynomial(&EXP).times_two_to(twos)
    }

    /// This times 2^n, where the low bits of `twos` hold n plus twice the bias.
    #[inline(always)]
    fn times_two_to(self, twos: I32<S>) -> Self {
        // 2^n may be out of range, so it is applied in halves.
        let half = (twos >> 1) << FRACTION_BITS;
        self * Self::from_bits(half) * Self::from_bits((twos << FRACTION_BITS) - half)
    }

    /// The natural logarithm of what is not negative, to some 34 bits.
    #[inline(always)]
    fn wide_ln(self) -> F64<S> {
        // ln m = 2 (s + s³/3 + s⁵/5 + ...), where s = (m - 1) / (m + 1).
        let (fraction, twos) = self.fraction_and_exponent();
        let s = (fraction.to_f64() - 1.0) / (fraction.to_f64() + 1.0);
        let mut series = s * s * (2.0 / 11.0);
        for odd in [9.0, 7.0, 5.0, 3.0] {
            series = (series + 2.0 / odd) * (s * s);
        }
        twos.to_f64() * core::f64::consts::LN_2 + (series + 2.0) * s
    }

    /// This to the power `exponent`, from the `size` of that: its sign, and the special cases.
    #[inline(always)]
    fn finish_power(self, exponent: Self, size: Self) -> Self {
        let is_whole = exponent.round().eq(exponent);
        let is_odd = is_whole & (exponent * 0.5).round().ne(exponent * 0.5);
        let is_one = exponent.eq(0.0) | self.eq(1.0) | (self.abs().eq(1.0) & is_whole);
        let size = is_one.select(1.0, size.or_nan(self.is_nan()));
        let is_complex = self.lt(0.0) & self.is_finite() & !is_whole;
        is_odd.select(size.copysign(self), size).or_nan(is_complex)
    }

    /// e^self 2^n, where the low bits of `twos` hold n + [`LIFTED_BIAS`].
    #[inline(always)]
    fn lifted_exp(self, twos: I32<S>) -> Self {
        let mut coefficients = EXP;
        for coefficient in &mut coefficients {
            *coefficient /= LIFT;
        }
        self.polynomial(&coefficients) * Self::from_bits(twos << FRACTION_BITS)
    }

    /// `exp(self) - 1`, for lanes from -80 to 0.
    #[inline(always)]
    fn exp_m1_nonpositive(self) -> Self {
        // What `LN_2` lacks would show only where the power is too small to matter beside 1.
        let rounded = self.mul_add(LOG2_E, ROUNDER + EXPONENT_BIAS);
        let r = (rounded - (ROUNDER + EXPONENT_BIAS)).mul_add(-LN_2, self);
        let scale = Self::from_bits(rounded.to_bits() << FRACTION_BITS);
        r.small_exp_m1().mul_add(scale, scale - 1.0)
    }

    /// `exp(self) - 1`, for lanes within ±ln 2 / 2.
    #[inline(always)]
    fn small_exp_m1(self) -> Self {
        (self.polynomial(&EXP[2..]) * self).mul_add(self, self)
    }

    /// ln m and e, of the [split](Self::fraction_and_exponent) into m 2^e.
    #[inline(always)]
    fn ln_of_fraction_and_exponent(self) -> (Self, Self) {
        let (fraction, exponent) = self.fraction_and_exponent();
        let f = fraction - 1.0;
        ((f.polynomial(&LN) * f).mul_add(f, f), exponent)
    }

    /// Splits a positive number into m 2^e, with m between √½ and √2. For 0 and ∞, e is -∞ and ∞.
    #[inline(always)]
    fn fraction_and_exponent(self) -> (Self, Self) {
        const LEAST: i32 = FRAC_1_SQRT_2.to_bits() as i32;
        let is_tiny = self.lt(f32::MIN_POSITIVE);
        let bits = (self * is_tiny.select(8_388_608.0, 1.0)).to_bits();
        // The exponent's field steps up at √2 instead of at 2.
        let shifted = bits + (1.0_f32.to_bits() as i32 - LEAST);
        let fraction = Self::from_bits((shifted & ((1 << FRACTION_BITS) - 1)) + LEAST);
        let bias = is_tiny.select(EXPONENT_BIAS + FRACTION_BITS as f32, EXPONENT_BIAS);
        let exponent = (shifted >> FRACTION_BITS).to_f32() - bias;
        let exponent = self.eq(0.0).select(f32::NEG_INFINITY, exponent);
        (fraction, self.eq(f32::INFINITY).select(self, exponent))
    }

    /// The sine of this less `half_turns` times π, which must leave about π/2 at most.
    #[inline(always)]
    fn sin_after_half_turns(self, half_turns: Self) -> Self {
        let mut r = self;
        for part in PI_PARTS {
            r = half_turns.mul_add(-part, r);
        }
        let square = r * r;
        (square.polynomial(&SIN) * square).mul_add(r, r).at_least(-1.0).at_most(1.0)
    }

    /// This, but `exact` of the `operands` in the lanes that are `wrong`.
    #[inline(always)]
    fn mend<const N: usize>(
        self,
        wrong: Mask<S>,
        operands: [Self; N],
        exact: fn([f32; N]) -> f32,
    ) -> Self {
        #[cold]
        #[inline(never)]
        fn each<const N: usize>(
            results: &mut [f32; LANES],
            wrong: u16,
            operands: &[[f32; LANES]; N],
            exact: fn([f32; N]) -> f32,
        ) {
            for lane in (0..LANES).filter(|lane| wrong >> lane & 1 == 1) {
                results[lane] = exact(operands.each_ref().map(|operand| operand[lane]));
            }
        }
        if !wrong.any() {
            return self;
        }
        let (mut results, mut lanes) = (self.to_array(), [[0.0; LANES]; N]);
        for (lanes, operand) in zip(&mut lanes, operands) {
            *lanes = operand.to_array();
        }
        each(&mut results, wrong.bits(), &lanes, exact);
        Self::from_array(self.simd(), results)
    }
}
