//! How the weights of a convolution move over its input.

use core::ops::Range;

use crate::{Error, ErrorKind, TensorView};

/// The most dimensions after the channels.
pub(super) const MOST_DIMS: usize = 3;
/// The greatest stride, padding or dilation.
const GREATEST: i64 = i32::MAX as i64;

/// How the weights of a [`convolution`](crate::convolution) move over its input.
///
/// Each list has a number for each dimension after the channels, or one for all.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Window<'a> {
    stride: &'a [i64],
    padding: &'a [i64],
    dilation: &'a [i64],
    /// Only a transposed window has this.
    output_padding: Option<&'a [i64]>,
    groups: i64,
}

impl Default for Window<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Window<'a> {
    /// One element at a time, with no padding, over all the channels.
    pub const fn new() -> Self {
        Self { stride: &[], padding: &[], dilation: &[], output_padding: None, groups: 1 }
    }

    /// How far it moves at a time.
    pub const fn stride(self, stride: &'a [i64]) -> Self {
        Self { stride, ..self }
    }

    /// How many zeros the input has at each end. A transposed window crops its result by that.
    pub const fn padding(self, padding: &'a [i64]) -> Self {
        Self { padding, ..self }
    }

    /// How far apart its weights are.
    pub const fn dilation(self, dilation: &'a [i64]) -> Self {
        Self { dilation, ..self }
    }

    /// Into how many groups the channels are cut, each with weights and outputs of its own.
    pub const fn groups(self, groups: i64) -> Self {
        Self { groups, ..self }
    }

    /// Makes it move over the result instead, which is longer by `output_padding` at its end.
    pub const fn transposed(self, output_padding: &'a [i64]) -> Self {
        Self { output_padding: Some(output_padding), ..self }
    }

    pub(super) fn is_transposed(&self) -> bool {
        self.output_padding.is_some()
    }

    /// The groups and the channels of the result, for so many `inputs` and a `weight` of these sizes.
    pub(super) fn channels(
        &self,
        inputs: usize,
        weight: &[usize],
    ) -> Result<(usize, usize), Error> {
        let (limit, found) = (weight[0] as i64, self.groups);
        let groups = usize::try_from(found).ok().filter(|_| found > 0 && limit % found == 0);
        let groups = groups
            .ok_or(ErrorKind::Limit { expected: "a divisor of", limit, found }.at("groups"))?;
        let (whole, grouped) = (weight[0], weight[1].saturating_mul(groups));
        let (expected, outputs) =
            if self.is_transposed() { (whole, grouped) } else { (grouped, whole) };
        match inputs == expected {
            true => Ok((groups, outputs)),
            false => Err(ErrorKind::Size { dim: 1, expected, found: inputs }.at("input")),
        }
    }

    /// Its movement along dimension `dim` of the input.
    pub(super) fn slide(
        &self,
        input: &TensorView<'_>,
        weight: &TensorView<'_>,
        dim: usize,
    ) -> Result<Slide, Error> {
        let pick = |list: &[i64], [min, max]: [i64; 2], name| {
            let (expected, found) = (input.rank() - 2, list.len());
            let found = match *list {
                [] => min,
                [all] => all,
                _ if found == expected => list[dim - 2],
                _ => return Err(ErrorKind::Length { expected, found }.at(name)),
            };
            let is_inside = (min..=max).contains(&found);
            is_inside.then_some(found).ok_or(ErrorKind::OutOfRange { min, max, found }.at(name))
        };
        let stride = pick(self.stride, [1, GREATEST], "stride")?;
        let padding = pick(self.padding, [0, GREATEST], "padding")?;
        let dilation = pick(self.dilation, [1, GREATEST], "dilation")?;
        let at_least = |limit: i128, found: usize, name| {
            let (limit, dim, found) = (limit.min(i64::MAX.into()) as i64, dim as u8, found as i64);
            ErrorKind::LimitInDimension { expected: "a size of at least", limit, dim, found }
                .at(name)
        };
        let (inputs, taps) = (input.sizes()[dim], weight.sizes()[dim]);
        if taps == 0 {
            return Err(at_least(1, taps, "weight"));
        }

        let span = (taps as i128 - 1) * i128::from(dilation) + 1;
        let (margins, len) = (2 * i128::from(padding), inputs as i128);
        // The length that the window moves over, less its own.
        let room = match self.output_padding {
            None => len + margins - span,
            Some(_) => (len - 1) * i128::from(stride),
        };
        let (room, span) = match (i64::try_from(room), i64::try_from(span)) {
            (Ok(room), Ok(span)) if room.max(span) < i64::MAX / 4 => (room, span),
            _ => return Err(ErrorKind::TooLarge.at("out")),
        };
        let outputs = match self.output_padding {
            None if room < 0 => return Err(at_least(len - i128::from(room), inputs, "input")),
            None => room / stride + 1,
            Some(extra) => {
                let extra = pick(extra, [0, stride.max(dilation) - 1], "output_padding")?;
                room + span + extra - 2 * padding
            }
        };
        if outputs < 1 {
            return Err(ErrorKind::Number { expected: "a positive size", found: outputs }.at("out"));
        }
        let outputs = usize::try_from(outputs).or(Err(ErrorKind::TooLarge.at("out")))?;
        Ok(Slide { inputs, outputs, taps, stride, padding, dilation, step: input.strides()[dim] })
    }
}

/// A window's movement along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    inputs: usize,
    pub outputs: usize,
    /// The weights along it.
    pub taps: usize,
    pub stride: i64,
    padding: i64,
    dilation: i64,
    /// The input's stride.
    pub step: isize,
}

/// Some outputs, and the inputs that one tap gives them. On one side they are a stride apart.
pub(super) struct Reach {
    pub output: usize,
    pub input: usize,
    pub count: usize,
}

impl Slide {
    /// Along a dimension that the tensors lack.
    pub const NONE: Self =
        Self { inputs: 1, outputs: 1, taps: 1, stride: 1, padding: 0, dilation: 1, step: 0 };

    /// That of a window with only this `tap`.
    pub fn only(self, tap: i64) -> Self {
        Self { taps: 1, padding: self.padding - tap * self.dilation, ..self }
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
