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

    /// The taps that lie on the input for an `output`.
    #[inline(always)]
    pub fn taps_inside(&self, output: usize) -> Range<usize> {
        let first_from = |place: i64| {
            let distance = (place - self.place(output, 0)).max(0) as u64;
            let taps =
                if self.dilation == 1 { distance } else { distance.div_ceil(self.dilation as u64) };
            taps.min(self.taps as u64) as usize
        };
        first_from(0)..first_from(self.inputs as i64)
    }

    /// All outputs, in stretches that each have the same [taps inside](Self::taps_inside).
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        core::iter::from_fn(move || {
            let (start, taps) = (end, self.taps_inside(end));
            end += (start..self.outputs).take_while(|&x| self.taps_inside(x) == taps).count();
            (start < end).then_some(start..end)
        })
    }

    /// Those of `outputs` for which `tap` lies on the input, if there are any, and the first's input.
    #[inline(always)]
    pub fn reach(&self, outputs: Range<usize>, tap: usize) -> Option<(Range<usize>, usize)> {
        let shift = self.place(0, tap);
        let first_from = |place: i64| match self.stride {
            1 => place - shift,
            stride => -(shift - place).div_euclid(stride),
        };
        let first = first_from(0).max(outputs.start as i64);
        let end = first_from(self.inputs as i64).min(outputs.end as i64);
        (first < end)
            .then(|| (first as usize..end as usize, (first * self.stride + shift) as usize))
    }

    /// For a transposed window, the first tap from `tap` on that reaches an `output` from an input or
    /// from the padding, or else the number of taps.
    pub fn next_reaching(&self, output: usize, mut tap: usize) -> usize {
        while tap < self.taps {
            match self.behind(output, tap).rem_euclid(self.stride) as usize {
                0 => break,
                // Trying each tap for each phase would take the square of a long window's time.
                missing => tap += missing.div_ceil(self.dilation as usize).min(self.taps - tap),
            }
        }
        tap
    }

    /// For a transposed window, a stride times the input from which a `tap` reaches an `output`.
    #[inline(always)]
    pub fn behind(&self, output: usize, tap: usize) -> i64 {
        output as i64 + self.padding - tap as i64 * self.dilation
    }

    /// A transposed window is an ordinary one that runs backwards, for the outputs that are a stride
    /// apart from the `first` on. This gives that one, its first tap, and the distance of its taps.
    pub fn phase(&self, first: usize) -> (Self, [usize; 2]) {
        let tap = self.next_reaching(first, 0);
        let step = (self.next_reaching(first, tap + 1) - tap).max(1);
        let own = Self {
            outputs: (self.outputs - first).div_ceil(self.stride as usize),
            taps: (self.taps - tap).div_ceil(step),
            stride: 1,
            padding: -self.behind(first, tap) / self.stride,
            dilation: -(step as i64 * self.dilation) / self.stride,
            ..*self
        };
        (own, [tap, step])
    }
}

/// For a transposed window, the first output along each dimension of each of its phases.
pub(crate) fn phases(
    slides: &[Slide; MOST_DIMS],
) -> impl Iterator<Item = [usize; MOST_DIMS]> + use<> {
    let [deep, down, across] = slides.map(|slide| slide.outputs.min(slide.stride as usize));
    (0..deep * down * across)
        .map(move |index| [index / across / down, index / across % down, index % across])
}
