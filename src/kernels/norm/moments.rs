//! From sums to a mean and a deviation, without losing a small variance beside a large mean.
//!
//! ```text
//! rough = a guess at the mean, or 0
//! slip  = sum(x - rough) / n, which is what that lacks of the mean
//! var   = sum((x - rough)^2) / n - slip^2
//! if that cancelled more than a bit: add slip to rough, and measure once more
//! ```

/// What a norm measures.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    /// The mean and the variance.
    Variance,
    /// The same, but for two corners in which batch norm differs, as it does in PyTorch and stock.
    BatchVariance,
    /// The mean of the squares, about a mean that is taken to be zero.
    MeanSquare,
}

/// The mean of some elements, which is `rough + slip`, and their variance.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    pub rough: f64,
    pub slip: f64,
    pub variance: f64,
}

impl Moments {
    /// From the sums of `x - rough` and of its square. `share` is one over their count.
    #[inline(always)]
    pub fn new(rough: f64, [slips, squares]: [f64; 2], share: f64) -> Self {
        let slip = slips * share;
        Self { rough, slip, variance: squares * share - slip * slip }
    }

    /// Whether the centre was near enough to the mean.
    #[inline(always)]
    pub fn is_sound(self) -> bool {
        (self.slip * self.slip..f64::INFINITY).contains(&self.variance)
    }

    /// A centre that is nearer to the mean, if there is one. `round` makes it one of the
    /// numbers that the sums are computed in.
    #[inline(always)]
    pub fn better_centre(self, round: impl Fn(f64) -> f64) -> Option<f64> {
        let centre = round(self.rough + self.slip);
        (centre.is_finite() && centre != self.rough).then_some(centre)
    }
}

/// How elements are normalised.
#[derive(Clone, Copy)]
pub(crate) struct Normalizer {
    pub measure: Measure,
    pub eps: f64,
}

impl Normalizer {
    /// The moments of a row, of which `sums` gives those that [`Moments::new`] takes.
    #[inline(always)]
    pub fn moments(
        self,
        share: f64,
        round: impl Fn(f64) -> f64,
        mut sums: impl FnMut(f64) -> [f64; 2],
    ) -> Moments {
        let mut rough = 0.0;
        loop {
            let [slips, squares] = sums(rough);
            if self.measure == Measure::MeanSquare {
                return Moments { variance: squares * share, ..Moments::default() };
            }
            let moments = Moments::new(rough, [slips, squares], share);
            if moments.is_sound() || rough != 0.0 {
                return moments;
            }
            let Some(centre) = moments.better_centre(&round) else { return moments };
            rough = centre;
        }
    }

    /// What the rstd is one over the root of.
    #[inline(always)]
    pub fn spread(self, variance: f64) -> f64 {
        // Rounding can take it under zero. A NaN stays.
        let variance = if variance < 0.0 { 0.0 } else { variance };
        let is_flat = self.measure == Measure::BatchVariance && variance == 0.0 && self.eps == 0.0;
        if is_flat { f64::INFINITY } else { variance + self.eps }
    }
}

/// The nearest `f32`.
#[inline(always)]
pub(crate) fn to_single(value: f64) -> f64 {
    (value as f32).into()
}
