//! Softmax and normalisation of one row, written once for vectors of `f32` and for plain `f64`.

use super::moments::{Measure, Moments, Normalizer};
use super::real::Real;
use crate::kernels::row::{Line, LineMut, pass};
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
pub(crate) fn softmax(wide: bool, is_log: bool, x: Line<'_>, out: &mut LineMut<'_>) {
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

impl Normalizer {
    /// Sets the first of `outs` to `(x - mean) * rstd * weight + bias`, and any others to `mean` and
    /// `rstd`, the reciprocal of the standard deviation. The rows are `f64` if `wide`, and else `f32`.
    pub fn run(self, wide: bool, rows: [Line<'_>; 3], outs: &mut [LineMut<'_>]) {
        with_zero!(wide, |zero| self.run_in(zero, rows, outs));
    }

    #[inline(always)]
    fn run_in<V: Real>(self, zero: V, [x, weight, bias]: [Line<'_>; 3], outs: &mut [LineMut<'_>]) {
        let len = x.len::<V::Lane>();
        let Moments { rough, slip, variance } = self.moments(
            1.0 / len as f64,
            V::round,
            #[inline(always)]
            |rough| {
                let (centre, mut sums) = (zero.splat(rough), [0.0; 2]);
                pass(
                    len,
                    [x],
                    [],
                    [zero; 2],
                    #[inline(always)]
                    |[slips, squares], [x]| {
                        ([slips + (x - centre), squares + (x - centre) * (x - centre)], [])
                    },
                    #[inline(always)]
                    |page| sums = [sums[0] + page[0].sum(), sums[1] + page[1].sum()],
                );
                sums
            },
        );
        let rstd = zero.rsqrt(self.spread(variance));

        let (out, stats) = outs.split_first_mut().expect("there is an out");
        let (centre, shift, scale) = (zero.splat(rough), zero.splat(slip), zero.splat(rstd));
        pass(
            len,
            [x, weight, bias],
            [out],
            [zero],
            #[inline(always)]
            |nothing, [x, weight, bias]| (nothing, [(x - centre - shift) * scale * weight + bias]),
            |_| (),
        );
        if let [mean_out, rstd_out] = stats {
            let mean = if len == 0 && self.measure != Measure::BatchVariance {
                0.0
            } else {
                rough + V::round(slip)
            };
            mean_out.set(V::lane(mean));
            rstd_out.set(V::lane(rstd));
        }
    }
}
