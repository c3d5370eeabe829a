//! Fourier transforms, and operators that resample images.
#![allow(clippy::too_many_arguments, reason = "the schema decides")]

use crate::executorch::operator::Operator;
use crate::executorch::replaced::Replaced;
use crate::ops::numbers::size;
use crate::ops::signal::{resize_by, transform, wants_workspace};
use crate::{
    Error, ErrorKind, Fourier, Interpolation, Output, Outside, ResizeFilter, Scaling, TensorView,
    Upsampling,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_fft_c2c.out(Tensor self, SymInt[] dim, int normalization, bool forward, *, Tensor(a!) out) -> Tensor(a!)" => complex_to_complex,
    "aten::_fft_c2r.out(Tensor self, int[] dim, int normalization, SymInt last_dim_size, *, Tensor(a!) out) -> Tensor(a!)" => complex_to_real,
    "aten::_fft_r2c.out(Tensor self, int[] dim, int normalization, bool onesided, *, Tensor(a!) out) -> Tensor(a!)" => real_to_complex,
    "aten::_upsample_bicubic2d_aa.out(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None, *, Tensor(a!) out) -> Tensor(a!)" => antialias::<true>,
    "aten::_upsample_bilinear2d_aa.out(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None, *, Tensor(a!) out) -> Tensor(a!)" => antialias::<false>,
    "aten::grid_sampler_2d.out(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners, *, Tensor(a!) out) -> Tensor(a!)" => grid_sample,
    "aten::unfold_copy.out(Tensor self, int dimension, int size, int step, *, Tensor(a!) out) -> Tensor(a!)" => unfold,
    "etbridge::fft.out(Tensor self, int[] dim, int normalization, str kind, SymInt last_dim_size, SymInt workspace_size, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))" => fft,
    "etbridge::upsample_bicubic2d.out(Tensor self, SymInt[]? output_size, bool align_corners, float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)" => bicubic,
};

/// The one of three `choices` that has this code.
fn decode<T: Copy>(choices: [T; 3], found: i64, name: &'static str) -> Result<T, Error> {
    let choice = usize::try_from(found).ok().and_then(|code| choices.get(code).copied());
    choice.ok_or(ErrorKind::OutOfRange { min: 0, max: 2, found }.at(name))
}

fn scaling(normalization: i64) -> Result<Scaling, Error> {
    decode([Scaling::None, Scaling::RootOfLength, Scaling::Length], normalization, "normalization")
}

fn unfold(input: &TensorView, dim: i64, len: i64, step: i64, out: Output) -> Result<(), Error> {
    // Any step past the end gives one frame, so it need not fit a 32-bit size.
    let step = step.min(isize::MAX as i64);
    crate::unfold_copy(input, dim, size(len, "size")?, size(step, "step")?, out)
}

/// A file that `lower` did not make has no room for a large transform. It stays as fast as it was.
fn without_workspace(
    input: &TensorView,
    dims: &[i64],
    (kind, scaling): (Fourier, Scaling),
    replaced: Replaced,
    out: Output,
) -> Result<(), Error> {
    // Stock has no other kind, and does not check all that it should.
    let is_plain = match kind {
        Fourier::FromReal => out.dtype().complex_part() == Some(input.dtype()),
        Fourier::ToReal(_) => input.dtype().complex_part() == Some(out.dtype()),
        _ => false,
    } && dims.iter().all(|&dim| dim >= 0);
    if is_plain && wants_workspace(input, dims, kind) && replaced.takes_the_call() {
        return Ok(());
    }
    crate::fft(input, dims, kind, scaling, &mut [], out)
}

fn complex_to_complex(
    input: &TensorView,
    dims: &[i64],
    normalization: i64,
    forward: bool,
    replaced: Replaced,
    out: Output,
) -> Result<(), Error> {
    let kind = if forward { Fourier::Forward } else { Fourier::Inverse };
    without_workspace(input, dims, (kind, scaling(normalization)?), replaced, out)
}

fn complex_to_real(
    input: &TensorView,
    dims: &[i64],
    normalization: i64,
    last_dim_size: i64,
    replaced: Replaced,
    out: Output,
) -> Result<(), Error> {
    let kind = Fourier::ToReal(size(last_dim_size, "last_dim_size")?);
    without_workspace(input, dims, (kind, scaling(normalization)?), replaced, out)
}

fn real_to_complex(
    input: &TensorView,
    dims: &[i64],
    normalization: i64,
    onesided: bool,
    replaced: Replaced,
    out: Output,
) -> Result<(), Error> {
    let kind = if onesided { Fourier::FromReal } else { Fourier::Forward };
    without_workspace(input, dims, (kind, scaling(normalization)?), replaced, out)
}

fn fft(
    input: &TensorView,
    dims: &[i64],
    normalization: i64,
    kind: &str,
    last_dim_size: i64,
    workspace_size: i64,
    out: Output,
    workspace: Output,
) -> Result<(), Error> {
    let kind = match kind {
        "forward" => Fourier::Forward,
        "inverse" => Fourier::Inverse,
        "from_real" => Fourier::FromReal,
        "to_real" => Fourier::ToReal(size(last_dim_size, "last_dim_size")?),
        _ => return Err(Error::invalid("kind", "forward, inverse, from_real or to_real")),
    };
    let workspace = (workspace, size(workspace_size, "workspace_size")?);
    transform(input, dims, (kind, scaling(normalization)?), out, workspace)
}

fn bicubic(
    input: &TensorView,
    size: Option<&[i64]>,
    align_corners: bool,
    factors: Option<&[f64]>,
    out: Output,
) -> Result<(), Error> {
    crate::resize(
        input,
        Upsampling::of_lists(size, factors)?,
        ResizeFilter::Bicubic,
        align_corners,
        out,
    )
}

fn antialias<const IS_CUBIC: bool>(
    input: &TensorView,
    output_size: &[i64],
    align_corners: bool,
    scales_h: Option<f64>,
    scales_w: Option<f64>,
    out: Output,
) -> Result<(), Error> {
    let filter =
        if IS_CUBIC { ResizeFilter::BicubicAntialiased } else { ResizeFilter::BilinearAntialiased };
    let (sizes, _) = Upsampling::of_lists(Some(output_size), None)?.resolve(input)?;
    let factors = [scales_h, scales_w].map(|factor| factor.filter(|&factor| factor > 0.0));
    resize_by(input, sizes, factors, (filter, align_corners), out)
}

fn grid_sample(
    input: &TensorView,
    grid: &TensorView,
    interpolation_mode: i64,
    padding_mode: i64,
    align_corners: bool,
    out: Output,
) -> Result<(), Error> {
    let modes = [Interpolation::Bilinear, Interpolation::Nearest, Interpolation::Bicubic];
    let interpolation = decode(modes, interpolation_mode, "interpolation_mode")?;
    let outside = decode(
        [Outside::Zeros, Outside::Border, Outside::Reflection],
        padding_mode,
        "padding_mode",
    )?;
    crate::grid_sample(input, grid, interpolation, outside, align_corners, out)
}
