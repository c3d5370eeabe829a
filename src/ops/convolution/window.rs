//! How the weights of a convolution move over its input.

use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::ops::numbers::{setting, within};
use crate::tensor::PerAxis;
use crate::{Error, ErrorKind, TensorView};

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
    end_padding: Option<&'a [i64]>,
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
        Self {
            stride: &[],
            padding: &[],
            end_padding: None,
            dilation: &[],
            output_padding: None,
            groups: 1,
        }
    }

    /// How far it moves at a time.
    pub const fn stride(self, stride: &'a [i64]) -> Self {
        Self { stride, ..self }
    }

    /// How many zeros the input has at each end. A transposed window crops its result by that.
    pub const fn padding(self, padding: &'a [i64]) -> Self {
        Self { padding, ..self }
    }

    /// The padding after the input, where that differs from the one before it.
    pub const fn end_padding(self, end_padding: &'a [i64]) -> Self {
        Self { end_padding: Some(end_padding), ..self }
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

    /// Whether it has no stride, dilation or groups, and moves over the input.
    pub(super) fn is_dense(&self) -> bool {
        let mut steps = self.stride.iter().chain(self.dilation);
        self.groups == 1 && !self.is_transposed() && steps.all(|&step| step == 1)
    }

    /// Whether its taps are adjacent along the last dimension.
    pub(super) fn ends_dense(&self) -> bool {
        self.dilation.last().is_none_or(|&apart| apart == 1)
    }

    /// The groups, which must divide so many `channels`.
    pub(super) fn groups_of(&self, channels: usize) -> Result<usize, Error> {
        let (limit, found) = (channels as i64, self.groups);
        let groups = usize::try_from(found).ok().filter(|_| found > 0 && limit % found == 0);
        groups.ok_or(ErrorKind::Limit { expected: "a divisor of", limit, found }.at("groups"))
    }

    /// The groups and the channels of the result, for so many `inputs` and a `weight` of these sizes.
    pub(super) fn channels(
        &self,
        inputs: usize,
        weight: &[usize],
    ) -> Result<(usize, usize), Error> {
        let groups = self.groups_of(weight[0])?;
        let (whole, grouped) = (weight[0], weight[1].saturating_mul(groups));
        let (expected, outputs) =
            if self.is_transposed() { (whole, grouped) } else { (grouped, whole) };
        match inputs == expected {
            true => Ok((groups, outputs)),
            false => Err(ErrorKind::Size { dim: 1, expected, found: inputs }.at("input")),
        }
    }

    /// Its movement over `input`, with the `taps` of each dimension, and the sizes of a result with
    /// so many `channels`.
    pub(super) fn slides(
        &self,
        input: &TensorView<'_>,
        taps: &[usize],
        channels: usize,
    ) -> Result<([Slide; MOST_DIMS], PerAxis<usize>), Error> {
        let mut slides = [Slide::NONE; MOST_DIMS];
        let mut sizes: PerAxis<usize> = [input.sizes()[0], channels].into_iter().collect();
        for (index, slide) in slides[MOST_DIMS - taps.len()..].iter_mut().enumerate() {
            *slide = self.slide(input, taps[index], 2 + index)?;
            sizes.push(slide.outputs);
        }
        Ok((slides, sizes))
    }

    fn slide(&self, input: &TensorView<'_>, taps: usize, dim: usize) -> Result<Slide, Error> {
        let pick = |list: &[i64], [min, max]: [i64; 2], name| {
            within(
                setting(list, [dim - 2, input.rank() - 2], name)?.unwrap_or(min),
                [min, max],
                name,
            )
        };
        let stride = pick(self.stride, [1, GREATEST], "stride")?;
        let padding = pick(self.padding, [0, GREATEST], "padding")?;
        let dilation = pick(self.dilation, [1, GREATEST], "dilation")?;
        let most_extra = if self.is_transposed() { stride.max(dilation) - 1 } else { 0 };
        let mut end_padding = match self.end_padding {
            // A transposed window grows its result by what is negative.
            Some(ends @ [_, ..]) => pick(ends, [-most_extra, GREATEST], "padding")?,
            _ => padding,
        };
        if let Some(extra) = self.output_padding {
            end_padding -= pick(extra, [0, most_extra], "output_padding")?;
        }
        let at_least = |limit: i128, found: usize, name| {
            let (limit, dim, found) = (limit.min(i64::MAX.into()) as i64, dim as u8, found as i64);
            ErrorKind::LimitInDimension { expected: "a size of at least", limit, dim, found }
                .at(name)
        };
        let inputs = input.sizes()[dim];
        if taps == 0 {
            return Err(at_least(1, taps, "weight"));
        }

        let span = (taps as i128 - 1) * i128::from(dilation) + 1;
        let (margins, len) = (i128::from(padding + end_padding), inputs as i128);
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
            Some(_) => room + span - padding - end_padding,
        };
        if outputs < 1 {
            return Err(ErrorKind::Number { expected: "a positive size", found: outputs }.at("out"));
        }
        let outputs = usize::try_from(outputs).or(Err(ErrorKind::TooLarge.at("out")))?;
        let step = if input.is_empty() { 0 } else { input.strides()[dim] };
        Ok(Slide { inputs, outputs, taps, stride, padding, end_padding, dilation, step })
    }
}

/// Checks that `input` is `[N, C, ...]` with one to three more dimensions.
pub(super) fn check_rank(input: &TensorView<'_>) -> Result<(), Error> {
    match input.rank() as i64 {
        3..=5 => Ok(()),
        found => Err(ErrorKind::Number { expected: "rank 3, 4 or 5", found }.at("input")),
    }
}
