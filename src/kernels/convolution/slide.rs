//! How a window moves along one dimension.

use core::ops::Range;

/// The most dimensions after the channels.
pub(crate) const MOST_DIMS: usize = 3;

/// A window's movement along one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Slide {
    pub inputs: usize,
    pub outputs: usize,
    /// The weights along it.
    pub taps: usize,
    pub stride: i64,
    /// Before the input, and after it.
    pub padding: i64,
    pub end_padding: i64,
    pub dilation: i64,
    /// The input's stride.
    pub step: isize,
}

/// Some outputs, and the inputs that one tap gives them. On one side they are a stride apart.
pub(crate) struct Reach {
    pub output: usize,
    pub input: usize,
    pub count: usize,
}

impl Slide {
    /// Along a dimension that the tensors lack.
    pub const NONE: Self = Self {
        inputs: 1,
        outputs: 1,
        taps: 1,
        stride: 1,
        padding: 0,
        end_padding: 0,
        dilation: 1,
        step: 0,
    };

    /// The input that a `tap` lies on for an `output`, which may be in the padding.
    #[inline(always)]
    pub fn place(&self, output: usize, tap: usize) -> i64 {
        output as i64 * self.stride + tap as i64 * self.dilation - self.padding
    }

    /// The input at a `place`, unless that is in the padding.
    #[inline(always)]
    pub fn inside(&self, place: i64) -> Option<usize> {
        ((place as u64) < self.inputs as u64).then_some(place as usize)
    }

    /// Those of `outputs` for which `tap` lies on the input, if there are any.
    ///
    /// ```text
    /// place = stop * stride + tap * dilation - padding
    /// stops are outputs and places are inputs, or if it is transposed the other way round
    /// ```
    #[inline(always)]
    pub fn reach(&self, outputs: Range<usize>, tap: usize, is_transposed: bool) -> Option<Reach> {
        let (outputs, inputs) = (outputs.start as i64..outputs.end as i64, 0..self.inputs as i64);
        let (stops, places) = if is_transposed { (inputs, outputs) } else { (outputs, inputs) };
        let shift = tap as i64 * self.dilation - self.padding;
        let first_from = |place: i64| match self.stride {
            1 => place - shift,
            stride => -(shift - place).div_euclid(stride),
        };
        let first = stops.start.max(first_from(places.start));
        let count = stops.end.min(first_from(places.end)) - first;
        (count > 0).then(|| {
            let (stop, place) = (first as usize, (first * self.stride + shift) as usize);
            let (output, input) = if is_transposed { (place, stop) } else { (stop, place) };
            Reach { output, input, count: count as usize }
        })
    }
}
