//! The packed weights of a convolution, and all else that stays the same from call to call.

use super::window::{Window, check_rank};
use super::{image, winograd};
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::ops::product::check_real;
use crate::simd::LANES;
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, PackedFormat, PackedWeight, TensorView};

/// How a packed convolution is computed, which decides how its weights are laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Each weight meets each input.
    #[default]
    Direct,
    /// Winograd's, on tiles of 2 by 2: 4/9 of the multiplications, and 16/9 of the weights.
    Winograd2,
    /// Winograd's, on tiles of 4 by 4: a quarter of the multiplications, and four times the weights.
    Winograd4,
}

impl Algorithm {
    /// The outputs along a tile, if it has tiles.
    pub(super) fn side(self) -> Option<usize> {
        match self {
            Self::Direct => None,
            Self::Winograd2 => Some(2),
            Self::Winograd4 => Some(4),
        }
    }
}

/// What lies in the padding of a packed convolution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Border {
    /// Zeros.
    #[default]
    Zeros,
    /// The input, mirrored about its last element, which it must have more of than the padding.
    Reflect,
    /// Its last element, again and again.
    Replicate,
    /// Zeros that are not multiplied, so the workspace needs no room for them. It suits a padding that
    /// dwarfs the input, and serves [`Algorithm::Direct`], but for a depthwise window.
    Skipped,
}

/// A convolution for [`convolution_packed`](crate::convolution_packed).
#[derive(Clone, Copy, Debug)]
pub struct Filters<'a> {
    /// What [`pack_filters`](crate::pack_filters) made for this `window` and `algorithm`.
    pub weight: TensorView<'a>,
    /// With these, `weight` has codes of 4 or 8 bits, as a [`PackedWeight`] of the same matrices has.
    /// They serve [`Algorithm::Direct`], but for a depthwise window.
    pub scale: Option<TensorView<'a>>,
    /// Those that go with the scales, if any.
    pub zero_point: Option<TensorView<'a>>,
    /// The channels of the result.
    pub channels: usize,
    /// The weights along each dimension after the channels.
    pub kernel_size: &'a [i64],
    /// How they move.
    pub window: Window<'a>,
    /// What lies in its padding. A transposed window takes only zeros.
    pub border: Border,
    /// Winograd's serve a 3x3 window in two dimensions that has no stride, dilation or groups.
    pub algorithm: Algorithm,
}

/// The sizes of a packed tensor of weights.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The matrices, one after another: one for each group, or for each of Winograd's points.
    pub sets: usize,
    /// The rows of each, and their length.
    pub rows: usize,
    pub depth: usize,
    /// Whether each channel is a group. All are then one matrix.
    pub is_depthwise: bool,
}

impl Shape {
    /// For so many channels in and out, which `groups` divides.
    pub fn new(
        [inputs, outputs]: [usize; 2],
        groups: usize,
        taps: &[usize],
        window: &Window<'_>,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        // The taps are counted first, as they are later even where there are no channels.
        let depth = taps.iter().copied().chain([inputs / groups]).try_fold(1, usize::checked_mul);
        let depth = depth.ok_or(ErrorKind::TooLarge.at("weight"))?;
        let is_depthwise =
            groups > 1 && [inputs, outputs] == [groups; 2] && !window.is_transposed();
        let (sets, rows, depth) = match algorithm.side() {
            None if is_depthwise => (1, outputs, depth),
            None => (groups, outputs / groups, depth),
            Some(side) if taps == [3, 3] && window.is_dense() => {
                ((side + 2).pow(2), outputs, inputs)
            }
            Some(_) => {
                let expected = "the direct one, as the window is no plain 3x3, found Winograd's";
                return Err(Error::invalid("algorithm", expected));
            }
        };
        Ok(Self { sets, rows, depth, is_depthwise })
    }

    /// Those of one set.
    pub fn panels(&self) -> usize {
        self.rows.div_ceil(LANES)
    }

    /// Only a direct product decodes its weights.
    pub fn needs_f32(&self, algorithm: Algorithm) -> bool {
        self.is_depthwise || algorithm != Algorithm::Direct
    }
}

/// Filters that were checked to fit an input.
pub(super) struct Fitted<'a> {
    pub weights: PackedWeight<'a>,
    pub shape: Shape,
    pub slides: [Slide; MOST_DIMS],
    /// Those of the result.
    pub sizes: PerAxis<usize>,
    pub is_transposed: bool,
    pub border: Border,
    /// The floats of the workspace.
    pub workspace: usize,
}

impl<'a> Filters<'a> {
    /// The `f32` of the workspace that a call on `input` needs. It may be none.
    pub fn workspace_len(&self, input: &TensorView<'_>) -> Result<usize, Error> {
        Ok(self.fit(input)?.workspace)
    }

    pub(super) fn fit(&self, input: &TensorView<'_>) -> Result<Fitted<'a>, Error> {
        let Self { ref weight, channels, ref window, border, algorithm, .. } = *self;
        check_real(input.dtype, "input")?;
        check_rank(input)?;
        let (taps, inputs) = (taps_of(self.kernel_size, input.rank() - 2)?, input.sizes()[1]);
        let groups = window.groups_of(inputs).and(window.groups_of(channels))?;
        let (slides, sizes) = window.slides(input, &taps, channels)?;
        let is_transposed = window.is_transposed();
        check_border(border, &slides, is_transposed)?;

        let shape = Shape::new([inputs, channels], groups, &taps, window, algorithm)?;
        if shape.needs_f32(algorithm) && border == Border::Skipped {
            let expected = "another for a depthwise window or Winograd's algorithm, found skipped";
            return Err(Error::invalid("padding_mode", expected));
        }
        if shape.needs_f32(algorithm) && weight.dtype != Dtype::Float {
            return Err(
                ErrorKind::Dtype { expected: Dtype::Float, found: weight.dtype }.at("weight")
            );
        }
        let rows = shape.sets.checked_mul(shape.panels()).and_then(|all| all.checked_mul(LANES));
        let rows = rows.ok_or(ErrorKind::TooLarge.at("weight"))?;
        let weights = self.matrices(rows, shape.depth)?;

        let mut fitted =
            Fitted { weights, shape, slides, sizes, is_transposed, border, workspace: 0 };
        let floats = match algorithm.side() {
            Some(side) => winograd::workspace_len(&fitted, side),
            None => image::workspace_len(input, &fitted),
        };
        // A workspace has room to start at a cache line.
        let floats =
            floats.and_then(|floats| floats.checked_add(if floats > 0 { LANES } else { 0 }));
        fitted.workspace = floats.ok_or(ErrorKind::TooLarge.at("workspace"))?;
        Ok(fitted)
    }

    /// All sets as one matrix, whose format its tensors tell.
    fn matrices(&self, rows: usize, columns: usize) -> Result<PackedWeight<'a>, Error> {
        let (weight, zero_point) = (&self.weight, self.zero_point.as_ref());
        let scale = match &self.scale {
            Some(scale)
                if !weight.dtype.is_floating_point() || weight.dtype.element_size() == 1 =>
            {
                scale
            }
            None if zero_point.is_none() => return PackedWeight::of_floats(weight, rows, columns),
            _ => return Err(Error::invalid("weight", "floats, or codes with scales, found a mix")),
        };
        let groups = scale.sizes().get(1).map_or(1, |&groups| groups.max(1));
        let bits = if weight.dtype == Dtype::Int { 4 } else { 8 };
        let format = PackedFormat { bits, group_size: (columns / groups).max(1), rows, columns };
        PackedWeight::new(weight, scale, zero_point, format).map_err(|error| error.at("weight"))
    }
}

/// A `kernel_size` that has so many dimensions.
pub(super) fn taps_of(kernel_size: &[i64], expected: usize) -> Result<PerAxis<usize>, Error> {
    let (found, max) = (kernel_size.len(), i32::MAX.into());
    if found != expected {
        return Err(ErrorKind::Length { expected, found }.at("kernel_size"));
    }
    match kernel_size.iter().find(|taps| !(1..=max).contains(*taps)) {
        Some(&found) => Err(ErrorKind::OutOfRange { min: 1, max, found }.at("kernel_size")),
        None => Ok(kernel_size.iter().map(|&taps| taps as usize).collect()),
    }
}

fn check_border(border: Border, slides: &[Slide], is_transposed: bool) -> Result<(), Error> {
    if border != Border::Zeros && is_transposed {
        return Err(Error::invalid("padding_mode", "zeros for a transposed window, found another"));
    }
    for slide in slides {
        let (found, limit) = (slide.padding.max(slide.end_padding), slide.inputs as i64);
        let is_served = match border {
            Border::Zeros | Border::Skipped => true,
            Border::Reflect => found < limit,
            Border::Replicate => limit > 0,
        };
        if !is_served {
            let expected = "less than the input's size of";
            return Err(ErrorKind::Limit { expected, limit, found }.at("padding"));
        }
    }
    Ok(())
}
