//! Softmax and normalisation of one row, written once for vectors of `f32` and for plain `f64`.

use super::real::Real;
use crate::driver::row::{Line, LineMut, pass};
use crate::simd::{F32, dispatch};

/// Runs `body` with `zero` as a vector: of `f32` on the current instruction set, or if `wide` an `f64`.
macro_rules! with_zero {
    ($wide:expr, |$zero:ident| $body:expr) => {
        if $wide {
            apart(|| {
                let $zero = 0.0_f64;
                $body
            })
        } else {
            dispatch!(|simd| {
                let $zero = F32::splat(simd, 0.0);
                $body
            })
        }
    };
}

/// Keeps the pages of `work` out of its caller's stack frame.
#[inline(never)]
fn apart(work: impl FnOnce()) {
    work();
}

/// `exp(x - max) / sum`, or with `is_log` its logarithm. The rows are `f64` if `wide`, and else `f32`.
pub(super) fn softmax(wide: bool, is_log: bool, x: Line<'_>, out: &mut LineMut<'_>) {
    with_zero!(wide, |zero| softmax_in(zero, is_log, x, out));
}

/// ```text
/// max = the greatest x, NaNs aside: they come back through the sum
/// sum = that of exp(x - max), each of which is also written, unless its logarithm is wanted
/// out = x - max - ln(sum), or else what was written, over the sum
/// ```
#[inline(always)]
fn softmax_in<V: Real>(zero: V, is_log: bool, x: Line<'_>, out: &mut LineMut<'_>) {
    let len = x.len::<V::Lane>();
    let mut greatest = zero.splat(f64::NEG_INFINITY);
    pass(
        len,
        [x],
        [],
        [greatest],
        #[inline(always)]
        |[so_far], [x]| ([x.greater(so_far)], []),
        #[inline(always)]
        |[page]| greatest = page.greater(greatest),
    );
    let max = greatest.spread_greatest();

    let mut sum = 0.0;
    // Only a row that stays as it was written can be scaled where it is.
    if !is_log && out.as_mut_slice::<V::Lane>().is_some() {
        pass(
            len,
            [x],
            [&mut *out],
            [zero],
            #[inline(always)]
            |[sum], [x]| {
                let power = (x - max).exp_nonpositive();
                ([sum + power], [power])
            },
            #[inline(always)]
            |[page]| sum += page.sum(),
        );
        return V::scale(out.as_mut_slice().unwrap_or_default(), 1.0 / sum);
    }
    pass(
        len,
        [x],
        [],
        [zero],
        #[inline(always)]
        |[sum], [x]| ([sum + (x - max).exp_nonpositive()], []),
        #[inline(always)]
        |[page]| sum += page.sum(),
    );
    let last = zero.splat(if is_log { libm::log(sum) } else { 1.0 / sum });
    pass(
        len,
        [x],
        [out],
        [zero],
        #[inline(always)]
        |nothing, [x]| {
            (nothing, [if is_log { x - max - last } else { (x - max).exp_nonpositive() * last }])
        },
        |_| (),
    );
}

/// How a row is normalised.
#[derive(Clone, Copy)]
pub(super) struct Normalizer {
    /// Whether rows are `f64`, and not `f32`.
    pub wide: bool,
    pub eps: f64,
    /// Batch norm differs from the others in two corners, as it does in PyTorch and stock.
    pub is_batch: bool,
}

impl Normalizer {
    /// Sets the first of `outs` to `(x - mean) * rstd * weight + bias`, and any others to `mean` and
    /// `rstd`, the reciprocal of the standard deviation.
    pub fn run(self, rows: [Line<'_>; 3], outs: &mut [LineMut<'_>]) {
        with_zero!(self.wide, |zero| self.run_in(zero, rows, outs));
    }

    /// ```text
    /// rough = sum(x) / n, which is the mean but for rounding
    /// slip  = sum(x - rough) / n, which is that rounding
    /// var   = sum((x - rough)^2) / n - slip^2
    /// out   = (x - rough - slip) * rstd * weight + bias
    /// ```
    #[inline(always)]
    fn run_in<V: Real>(self, zero: V, [x, weight, bias]: [Line<'_>; 3], outs: &mut [LineMut<'_>]) {
        let len = x.len::<V::Lane>();
        let (share, mut sum) = (1.0 / len as f64, 0.0);
        pass(
            len,
            [x],
            [],
            [zero],
            #[inline(always)]
            |[sum], [x]| ([sum + x], []),
            #[inline(always)]
            |[page]| sum += page.sum(),
        );
        let (rough, mut slips, mut squares) = (zero.splat(sum * share), 0.0, 0.0);
        pass(
            len,
            [x],
            [],
            [zero; 2],
            #[inline(always)]
            |[slips, squares], [x]| {
                ([slips + (x - rough), squares + (x - rough) * (x - rough)], [])
            },
            #[inline(always)]
            |page| (slips, squares) = (slips + page[0].sum(), squares + page[1].sum()),
        );
        let slip = slips * share;
        let variance = squares * share - slip * slip;
        // Rounding can take it under zero. A NaN stays.
        let variance = if variance < 0.0 { 0.0 } else { variance };
        let is_flat = self.is_batch && variance == 0.0 && self.eps == 0.0;
        let rstd = if is_flat { 0.0 } else { 1.0 / libm::sqrt(variance + self.eps) };

        let (out, stats) = outs.split_first_mut().expect("there is an out");
        let (shift, scale) = (zero.splat(slip), zero.splat(rstd));
        pass(
            len,
            [x, weight, bias],
            [out],
            [zero],
            #[inline(always)]
            |nothing, [x, weight, bias]| (nothing, [(x - rough - shift) * scale * weight + bias]),
            |_| (),
        );
        if let [mean_out, rstd_out] = stats {
            let mean = match slip.is_finite() {
                true => V::round(sum * share) + slip,
                false if len == 0 && !self.is_batch => 0.0,
                false => sum * share,
            };
            mean_out.set(V::lane(mean));
            rstd_out.set(V::lane(rstd));
        }
    }
}
