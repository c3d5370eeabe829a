//! Fully connected layers that multiply 8-bit integers.

use super::layer::{Fused, depth_of, result_sizes, row_axes};
use crate::driver::Tile;
use crate::kernels::product::integer::Steps;
use crate::ops::product::integer::{Stage, Stored, with_workspace};
use crate::ops::product::{Operand, Target};
use crate::simd::LANES;
use crate::simd::dots::{Multiplier, STEP};
use crate::tensor::axes::Axis;
use crate::threads::{self, Units};
use crate::{DynamicWeight, Error, Int8Layer, Output, Quantizer, TensorView};

/// Computes a layer from `i8` to `i8`, or from `u8` to `u8`, along the last dimension of `input`.
///
/// That has at most 65,536 elements. `workspace` is `u8`, twice as many as `input` has and 128.
///
/// ```
/// use etbridge::{ET_ScalarType as Dtype, Int8Layer, Tensor, TensorView};
///
/// let [mut weight, mut sums, mut workspace] = [Dtype::Int, Dtype::Int, Dtype::Byte].map(Tensor::new);
/// etbridge::pack_int8(&TensorView::from_slice(&[1_i8, 2, -3, -4], &[2, 2])?, &mut weight, &mut sums)?;
/// let halves = TensorView::from_slice(&[0.5_f32; 2], &[2])?;
/// let (weight, weight_sums, scale, bias) = (weight.view(), sums.view(), halves, halves);
/// let layer =
///     Int8Layer { weight, weight_sums, scale, bias, input_zero_point: 10, zero_point: 5, range: 0..=255 };
///
/// let mut out = [0_u8; 2];
/// etbridge::linear_int8(&TensorView::from_slice(&[11_u8, 20], &[2])?, &layer, &mut out, &mut workspace)?;
/// assert_eq!(out, [16, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_int8<'o, 'w>(
    input: &TensorView<'_>,
    layer: &Int8Layer<'_>,
    out: impl Into<Output<'o>>,
    workspace: impl Into<Output<'w>>,
) -> Result<(), Error> {
    run_static(input, layer, (out.into(), workspace.into()))
}

fn run_static(
    input: &TensorView<'_>,
    layer: &Int8Layer<'_>,
    outputs: (Output<'_>, Output<'_>),
) -> Result<(), Error> {
    let depth = depth_of(input)?;
    let (channels, steps) = (layer.check(input.dtype, depth)?, Steps::Shared(depth.div_ceil(STEP)));
    let weights = layer.panels(channels.div_ceil(LANES), 1, steps)?;
    let out = (input.dtype, &*result_sizes(input, channels));
    with_workspace(outputs, out, input.len().checked_mul(2), &mut |out, workspace| {
        let (stage, [rows, columns]) = (&Stage::new(layer, input.dtype, false), &row_axes(input));
        let (count, unit) = (out.len() / channels, depth * stage.size());
        let data = stage.pad_after(workspace, count * unit);
        threads::split(count, 2 * data.len(), [Units { data, unit }], |own, [target]| {
            let all = Operand { view: input, start: 0, rows, columns };
            stage.copy(&all, &Tile { rows: own, columns: 0..depth }, target);
        });
        let rows = &[Axis { size: count, strides: [unit as isize] }];
        let stored = Stored { bytes: workspace, group_bytes: 0, rows, lines: &[0], steps };
        let [rows, columns] = row_axes(&out.view());
        layer.run(weights, stage, &stored, Target::new(out, 0, [&[], &rows, &columns]));
    })
}

/// Rounds `input` to 8 bits as `quantizer` says, multiplies those by the weight's integers, and
/// does what is `fused` to that.
///
/// `workspace` is `u8`, and is resized to what the manual's page on integers gives.
///
/// ```
/// use etbridge::{Blocks, DynamicWeight, ET_ScalarType as Dtype, Fused, PackedFormat};
/// use etbridge::{Quantizer, Tensor, TensorView};
///
/// let [mut codes, mut workspace] = [Dtype::Int, Dtype::Byte].map(Tensor::new);
/// etbridge::pack_int4(&TensorView::from_slice(&[1_i8, 2, -8, 7], &[2, 2])?, &mut codes)?;
/// let scale = TensorView::from_slice(&[0.5_f32], &[1])?;
/// let row_sums = TensorView::from_slice(&[1.5_f32, -0.5], &[2])?;
/// let format = PackedFormat { bits: 4, group_size: 2, rows: 2, columns: 2 };
/// let weight = DynamicWeight::new(&codes.view(), &scale, None, &row_sums, format)?;
/// let (blocks, range) = (Blocks::Row, -127..=127);
/// let quantizer = Quantizer { blocks, is_symmetric: true, range, eps: 1e-5, is_narrow: false };
///
/// let (input, mut out) = (TensorView::from_slice(&[127.0_f32, 2.25], &[2])?, [0.0_f32; 2]);
/// etbridge::linear_dynamic(&input, &quantizer, &weight, &Fused::default(), &mut out, &mut workspace)?;
/// assert_eq!(out, [65.5, -501.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_dynamic<'o, 'w>(
    input: &TensorView<'_>,
    quantizer: &Quantizer,
    weight: &DynamicWeight<'_>,
    fused: &Fused<'_>,
    out: impl Into<Output<'o>>,
    workspace: impl Into<Output<'w>>,
) -> Result<(), Error> {
    run_dynamic(input, quantizer, weight, fused, (out.into(), workspace.into()))
}

fn run_dynamic(
    input: &TensorView<'_>,
    quantizer: &Quantizer,
    weight: &DynamicWeight<'_>,
    fused: &Fused<'_>,
    outputs: (Output<'_>, Output<'_>),
) -> Result<(), Error> {
    let (sizes, multiplier) = (fused.check(input, weight.format())?, Multiplier::current());
    let layout = &weight.layout(quantizer, multiplier)?;
    let bytes = sizes[..sizes.len() - 1]
        .iter()
        .try_fold(layout.pitch, |bytes, &size| bytes.checked_mul(size));
    with_workspace(outputs, (input.dtype, &sizes), bytes, &mut |out, workspace| {
        let [rows, columns] = row_axes(&out.view());
        let target = Target::new(out, 0, [&[], &rows, &columns]);
        fused.with_operands(input, |left, finish| {
            weight.multiply((quantizer, multiplier, layout), left, finish, workspace, target);
        });
    })
}
