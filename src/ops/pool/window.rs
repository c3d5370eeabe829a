//! How the window of a pool moves over its input.

use core::ops::Range;

use crate::ops::numbers::{setting, within};
use crate::{Error, ErrorKind, TensorView};

/// The most dimensions that are pooled.
pub(super) const MOST_DIMS: usize = 3;
/// The greatest size, stride, padding or dilation along one of them.
pub(super) const GREATEST: i64 = i32::MAX as i64;

/// How the window of [`max_pool`](crate::max_pool) or [`avg_pool`](crate::avg_pool) moves.
///
/// Each list has a number for each dimension of the window, or one for all.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PoolWindow<'a> {
    size: &'a [i64],
    stride: &'a [i64],
    padding: &'a [i64],
    dilation: &'a [i64],
    ceil_mode: bool,
}

impl<'a> PoolWindow<'a> {
    /// A window of these sizes over the last one to three dimensions, which moves by its own size.
    pub const fn new(kernel_size: &'a [i64]) -> Self {
        Self { size: kernel_size, stride: &[], padding: &[], dilation: &[], ceil_mode: false }
    }

    /// How far it moves at a time.
    pub const fn stride(self, stride: &'a [i64]) -> Self {
        Self { stride, ..self }
    }

    /// How far it may reach past each end of the input: at most half of its size.
    pub const fn padding(self, padding: &'a [i64]) -> Self {
        Self { padding, ..self }
    }

    /// How far apart its elements are. Only a maximum takes another than 1.
    pub const fn dilation(self, dilation: &'a [i64]) -> Self {
        Self { dilation, ..self }
    }

    /// Whether a last window that reaches past the padding counts, if it starts before that.
    pub const fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { ceil_mode, ..self }
    }

    pub(super) fn is_dilated(&self) -> bool {
        self.dilation.iter().any(|&dilation| dilation != 1)
    }

    /// Its ways along the dimensions of `input`. Its padding `weighs` in a mean's divisor, or not.
    pub(super) fn slides(&self, input: &TensorView<'_>, weighs: bool) -> Result<Slides, Error> {
        let dims = self.size.len();
        Slides::new(input, dims, "kernel_size", &|axis, inputs| {
            let pick = |list: &[i64], absent, range, name| {
                within(setting(list, [axis, dims], name)?.unwrap_or(absent), range, name)
            };
            let size = pick(self.size, 0, [1, GREATEST], "kernel_size")?;
            let stride = pick(self.stride, size, [1, GREATEST], "stride")?;
            let padding = pick(self.padding, 0, [0, size / 2], "padding")?;
            let dilation = pick(self.dilation, 1, [1, GREATEST], "dilation")?;
            let overhang = if self.ceil_mode { stride - 1 } else { 0 };
            let limit = (size - 1) * dilation + 1 - 2 * padding - overhang;
            if inputs < limit {
                let (dim, found) = ((input.rank() - dims + axis) as u8, inputs);
                let expected = "room for the window, which takes a size of";
                return Err(ErrorKind::LimitInDimension { expected, limit, dim, found }.at("self"));
            }
            let last = (inputs - limit) / stride;
            let outputs = last + i64::from(last * stride < inputs + padding);
            let pace = Some(Pace { size, stride, padding, dilation, weighs });
            Ok(Slide { inputs, outputs, pace })
        })
    }
}

/// The ways of a window along the depth, the height and the width. It has the last `dims` of those.
pub(super) struct Slides {
    pub dims: usize,
    pub all: [Slide; MOST_DIMS],
}

impl Slides {
    /// Windows that cut `input` into so many parts, as evenly as they can.
    pub fn adaptive(input: &TensorView<'_>, output_size: &[i64]) -> Result<Self, Error> {
        Self::new(input, output_size.len(), "output_size", &|axis, inputs| {
            let outputs = within(output_size[axis], [0, GREATEST], "output_size")?;
            Ok(Slide { inputs, outputs, pace: None })
        })
    }

    /// `slide` gets the number of one of the `dims`, and its size. The argument `name` has their count.
    fn new(
        input: &TensorView<'_>,
        dims: usize,
        name: &'static str,
        slide: &dyn Fn(usize, i64) -> Result<Slide, Error>,
    ) -> Result<Self, Error> {
        let Some(&expected) =
            ["rank 2 or 3", "rank 3 or 4", "rank 4 or 5"].get(dims.wrapping_sub(1))
        else {
            return Err(ErrorKind::Number { expected: "1 to 3 sizes", found: dims as i64 }.at(name));
        };
        if !(dims + 1..=dims + 2).contains(&input.rank()) {
            return Err(ErrorKind::Number { expected, found: input.rank() as i64 }.at("self"));
        }
        let mut all = [Slide { inputs: 1, outputs: 1, pace: None }; MOST_DIMS];
        for (axis, &size) in input.sizes()[input.rank() - dims..].iter().enumerate() {
            if size == 0 {
                return Err(Error::invalid("self", "images with at least one pixel, found none"));
            }
            let inputs = i32::try_from(size).or(Err(ErrorKind::TooLarge.at("self")))?;
            all[MOST_DIMS - dims + axis] = slide(axis, inputs.into())?;
        }
        Ok(Self { dims, all })
    }
}

#[derive(Clone, Copy)]
struct Pace {
    size: i64,
    stride: i64,
    padding: i64,
    dilation: i64,
    weighs: bool,
}

/// The windows along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub inputs: i64,
    pub outputs: i64,
    /// Adaptive windows have none.
    pace: Option<Pace>,
}

/// The elements of a window that are in the input.
#[derive(Clone, Copy)]
pub(super) struct Taps {
    /// Where the first is, or would be if the input were longer.
    pub first: usize,
    pub count: usize,
    /// What the window multiplies a mean's divisor by.
    pub weight: u32,
}

impl Slide {
    pub fn dilation(&self) -> usize {
        self.pace.map_or(1, |pace| pace.dilation as usize)
    }

    /// Where the window of an output starts and ends, which may be outside the input.
    #[inline]
    fn ends(&self, output: usize) -> [i64; 2] {
        let (output, Self { inputs, outputs, .. }) = (output as i64, *self);
        match self.pace {
            Some(Pace { size, stride, padding, dilation, .. }) => {
                let start = output * stride - padding;
                [start, start + (size - 1) * dilation + 1]
            }
            None if outputs == 1 => [0, inputs],
            None => [output * inputs / outputs, ((output + 1) * inputs + outputs - 1) / outputs],
        }
    }

    #[inline]
    pub fn taps(&self, output: usize) -> Taps {
        let ([start, end], dilation) = (self.ends(output), self.dilation() as i64);
        let (first, count) = if dilation == 1 {
            (start.max(0), end.min(self.inputs) - start.max(0))
        } else {
            let first = if start < 0 { start.rem_euclid(dilation) } else { start };
            (first, (end.min(self.inputs) - first + dilation - 1).max(0) / dilation)
        };
        let weight = match self.pace {
            Some(Pace { padding, weighs: true, .. }) => end.min(self.inputs + padding) - start,
            _ => count,
        };
        Taps { first: first as usize, count: count as usize, weight: weight as u32 }
    }

    /// The inputs that the windows of some `outputs` cover.
    pub fn reach(&self, outputs: &Range<usize>) -> Range<usize> {
        let ([start, _], [_, end]) = (self.ends(outputs.start), self.ends(outputs.end - 1));
        start.max(0) as usize..end.min(self.inputs) as usize
    }

    /// No fewer than the inputs that so many neighbouring windows cover, wherever they are.
    pub fn most_reach(&self, windows: usize) -> usize {
        let (windows, Self { inputs, outputs, .. }) = (windows as i64, *self);
        let reach = match self.pace {
            Some(pace) => (windows - 1) * pace.stride + (pace.size - 1) * pace.dilation + 1,
            None if inputs % outputs == 0 => windows * (inputs / outputs),
            None => windows * inputs / outputs + 2,
        };
        reach.min(inputs) as usize
    }

    /// No fewer than the taps of any window.
    pub fn most_taps(&self) -> usize {
        self.most_reach(1).div_ceil(self.dilation())
    }
}
