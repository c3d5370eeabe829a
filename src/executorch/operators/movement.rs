//! Operators that move and index.

use crate::executorch::argument::InPlace;
use crate::executorch::list::List;
use crate::executorch::operator::Operator;
use crate::ops::movement::{
    assign_like, cat_list, embedding_bag_for_training, put_from_list, take_from_list,
    update_from_list,
};
use crate::{
    BagMode, Bags, Error, ErrorKind, Output, Outputs, Scalar, TensorView, TensorViewMut, Upsampling,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_embedding_bag.out(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1, *, Tensor(a!) out0, Tensor(b!) out1, Tensor(c!) out2, Tensor(d!) out3) -> (Tensor(a!), Tensor(b!), Tensor(c!), Tensor(d!))" => embedding_bag,
    "aten::_embedding_bag_forward_only.out(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1, *, Tensor(a!) out0, Tensor(b!) out1, Tensor(c!) out2, Tensor(d!) out3) -> (Tensor(a!), Tensor(b!), Tensor(c!), Tensor(d!))" => embedding_bag,
    "aten::alias_copy.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => alias,
    "aten::as_strided_copy.out(Tensor self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None, *, Tensor(a!) out) -> Tensor(a!)" => as_strided,
    "aten::cat.out(Tensor[] tensors, int dim=0, *, Tensor(a!) out) -> Tensor(a!)" => cat,
    "aten::copy.out(Tensor self, Tensor src, bool non_blocking=False, *, Tensor(a!) out) -> Tensor(a!)" => copy,
    "aten::copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)" => copy_in_place,
    "aten::embedding.out(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False, *, Tensor(a!) out) -> Tensor(a!)" => embedding,
    "aten::expand_copy.out(Tensor self, SymInt[] size, *, bool implicit=False, Tensor(a!) out) -> Tensor(a!)" => expand,
    "aten::flip.out(Tensor self, int[] dims, *, Tensor(a!) out) -> Tensor(a!)" => flip,
    "aten::gather.out(Tensor self, int dim, Tensor index, *, bool sparse_grad=False, Tensor(a!) out) -> Tensor(a!)" => gather,
    "aten::index.Tensor_out(Tensor self, Tensor?[] indices, *, Tensor(a!) out) -> Tensor(a!)" => index,
    "aten::index_put.out(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, *, Tensor(a!) out) -> Tensor(a!)" => index_put,
    "aten::index_put_(Tensor(a!) self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor(a!)" => index_put_in_place,
    "aten::index_select.out(Tensor self, int dim, Tensor index, *, Tensor(a!) out) -> Tensor(a!)" => index_select,
    "aten::repeat.out(Tensor self, SymInt[] repeats, *, Tensor(a!) out) -> Tensor(a!)" => repeat,
    "aten::scatter.src_out(Tensor self, int dim, Tensor index, Tensor src, *, Tensor(a!) out) -> Tensor(a!)" => scatter,
    "aten::scatter.value_out(Tensor self, int dim, Tensor index, Scalar value, *, Tensor(a!) out) -> Tensor(a!)" => scatter_value,
    "aten::scatter_add.out(Tensor self, int dim, Tensor index, Tensor src, *, Tensor(a!) out) -> Tensor(a!)" => scatter_add,
    "aten::select_copy.int_out(Tensor self, int dim, SymInt index, *, Tensor(a!) out) -> Tensor(a!)" => select,
    "aten::select_scatter.out(Tensor self, Tensor src, int dim, SymInt index, *, Tensor(a!) out) -> Tensor(a!)" => select_scatter,
    "aten::slice_copy.Tensor_out(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1, *, Tensor(a!) out) -> Tensor(a!)" => slice,
    "aten::slice_scatter.out(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1, *, Tensor(a!) out) -> Tensor(a!)" => slice_scatter,
    "aten::split_copy.Tensor_out(Tensor self, SymInt split_size, int dim=0, *, Tensor(a!)[] out) -> ()" => split_evenly,
    "aten::split_with_sizes_copy.out(Tensor self, SymInt[] split_sizes, int dim=0, *, Tensor(a!)[] out) -> ()" => split,
    "aten::squeeze_copy.dim_out(Tensor self, int dim, *, Tensor(a!) out) -> Tensor(a!)" => squeeze_one,
    "aten::squeeze_copy.dims_out(Tensor self, int[] dim, *, Tensor(a!) out) -> Tensor(a!)" => squeeze,
    "aten::unsqueeze_copy.out(Tensor self, int dim, *, Tensor(a!) out) -> Tensor(a!)" => unsqueeze,
    "aten::upsample_bilinear2d.vec_out(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)" => bilinear,
    "aten::upsample_nearest2d.vec_out(Tensor input, SymInt[]? output_size, float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)" => nearest,
    "aten::view_as_complex_copy.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => view_as_complex,
    "aten::view_as_real_copy.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => view_as_real,
    "aten::view_copy.out(Tensor self, SymInt[] size, *, Tensor(a!) out) -> Tensor(a!)" => view,
};

type Indices<'a> = List<'a, Option<TensorView<'a>>>;

fn expand(input: &TensorView, size: &[i64], _implicit: bool, out: Output) -> Result<(), Error> {
    crate::expand_copy(input, size, out)
}

fn repeat(input: &TensorView, repeats: &[i64], out: Output) -> Result<(), Error> {
    crate::repeat(input, repeats, out)
}

fn flip(input: &TensorView, dims: &[i64], out: Output) -> Result<(), Error> {
    crate::flip(input, dims, out)
}

fn select(input: &TensorView, dim: i64, index: i64, out: Output) -> Result<(), Error> {
    crate::select_copy(input, dim, index, out)
}

fn slice(
    input: &TensorView,
    dim: i64,
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
    out: Output,
) -> Result<(), Error> {
    crate::slice_copy(input, dim, start.unwrap_or(0)..end.unwrap_or(i64::MAX), step, out)
}

fn view(input: &TensorView, size: &[i64], out: Output) -> Result<(), Error> {
    crate::view_copy(input, size, out)
}

fn unsqueeze(input: &TensorView, dim: i64, out: Output) -> Result<(), Error> {
    crate::unsqueeze_copy(input, dim, out)
}

fn squeeze(input: &TensorView, dims: &[i64], out: Output) -> Result<(), Error> {
    crate::squeeze_copy(input, dims, out)
}

fn squeeze_one(input: &TensorView, dim: i64, out: Output) -> Result<(), Error> {
    squeeze(input, &[dim], out)
}

fn alias(input: &TensorView, out: Output) -> Result<(), Error> {
    squeeze(input, &[], out)
}

fn as_strided(
    input: &TensorView,
    size: &[i64],
    stride: &[i64],
    storage_offset: Option<i64>,
    out: Output,
) -> Result<(), Error> {
    crate::as_strided_copy(input, size, stride, storage_offset.unwrap_or(0), out)
}

fn view_as_real(input: &TensorView, out: Output) -> Result<(), Error> {
    crate::view_as_real_copy(input, out)
}

fn view_as_complex(input: &TensorView, out: Output) -> Result<(), Error> {
    crate::view_as_complex_copy(input, out)
}

/// `self` gives only the sizes and the dtype.
fn copy(
    InPlace(like): InPlace,
    InPlace(src): InPlace,
    _non_blocking: bool,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(like.dtype())?;
    assign_like(like.sizes(), src, out)
}

fn copy_in_place(
    mut target: TensorViewMut,
    InPlace(src): InPlace,
    _non_blocking: bool,
) -> Result<(), Error> {
    crate::assign(&mut target, src)
}

fn slice_scatter(
    InPlace(input): InPlace,
    src: &TensorView,
    dim: i64,
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
    out: Output,
) -> Result<(), Error> {
    crate::slice_scatter(input, src, dim, start.unwrap_or(0)..end.unwrap_or(i64::MAX), step, out)
}

fn select_scatter(
    InPlace(input): InPlace,
    src: &TensorView,
    dim: i64,
    index: i64,
    out: Output,
) -> Result<(), Error> {
    crate::select_scatter(input, src, dim, index, out)
}

fn cat<'a>(tensors: List<'a, TensorView<'a>>, dim: i64, out: Output) -> Result<(), Error> {
    cat_list(tensors.iter(), dim, out)
}

fn split<'a>(
    input: &TensorView,
    sizes: &[i64],
    dim: i64,
    outs: Outputs<'a, 'a>,
) -> Result<(), Error> {
    crate::split_with_sizes_copy(input, sizes, dim, outs)
}

fn split_evenly<'a>(
    input: &TensorView,
    size: i64,
    dim: i64,
    outs: Outputs<'a, 'a>,
) -> Result<(), Error> {
    crate::split_copy(input, size, dim, outs)
}

/// The other arguments say what the gradient is.
fn embedding(
    weight: &TensorView,
    indices: &TensorView,
    _padding_idx: i64,
    _scale_grad_by_freq: bool,
    _sparse: bool,
    out: Output,
) -> Result<(), Error> {
    crate::embedding(weight, indices, out)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn embedding_bag<'a>(
    weight: &'a TensorView<'a>,
    indices: &'a TensorView<'a>,
    offsets: &'a TensorView<'a>,
    _scale_grad_by_freq: bool,
    mode: i64,
    _sparse: bool,
    per_sample_weights: Option<&'a TensorView<'a>>,
    include_last_offset: bool,
    padding_idx: i64,
    out0: Output<'a>,
    out1: Output<'a>,
    out2: Output<'a>,
    out3: Output<'a>,
) -> Result<(), Error> {
    let mode = match (mode, per_sample_weights) {
        (0, factors) => BagMode::Sum(factors),
        (1, None) => BagMode::Mean,
        (2, None) => BagMode::Max,
        (1 | 2, Some(_)) => {
            return Err(Error::invalid(
                "per_sample_weights",
                "None unless the mode is 0, found a tensor",
            ));
        }
        (found, _) => return Err(ErrorKind::OutOfRange { min: 0, max: 2, found }.at("mode")),
    };
    let bags = Bags { indices, offsets, include_last_offset, padding: padding_idx.try_into().ok() };
    embedding_bag_for_training(weight, bags, mode, [out0, out1, out2, out3])
}

fn index_select(
    input: &TensorView,
    dim: i64,
    index: &TensorView,
    out: Output,
) -> Result<(), Error> {
    crate::index_select(input, dim, index, out)
}

fn gather(
    input: &TensorView,
    dim: i64,
    index: &TensorView,
    _sparse_grad: bool,
    out: Output,
) -> Result<(), Error> {
    crate::gather(input, dim, index, out)
}

fn scatter(
    InPlace(input): InPlace,
    dim: i64,
    index: &TensorView,
    src: &TensorView,
    out: Output,
) -> Result<(), Error> {
    crate::scatter(input, dim, index, src, out)
}

fn scatter_add(
    InPlace(input): InPlace,
    dim: i64,
    index: &TensorView,
    src: &TensorView,
    out: Output,
) -> Result<(), Error> {
    crate::scatter_add(input, dim, index, src, out)
}

fn scatter_value(
    InPlace(input): InPlace,
    dim: i64,
    index: &TensorView,
    value: Scalar,
    out: Output,
) -> Result<(), Error> {
    crate::scatter_value(input, dim, index, value, out)
}

fn index(input: &TensorView, indices: Indices, out: Output) -> Result<(), Error> {
    take_from_list(input, &mut indices.iter(), out)
}

/// If the out is `self`, only the chosen elements are written.
fn index_put(
    InPlace(input): InPlace,
    indices: Indices,
    values: &TensorView,
    accumulate: bool,
    out: Output,
) -> Result<(), Error> {
    put_from_list(input, &mut indices.iter(), values, accumulate, out)
}

fn index_put_in_place(
    mut target: TensorViewMut,
    indices: Indices,
    values: &TensorView,
    accumulate: bool,
) -> Result<(), Error> {
    update_from_list(&mut target, &mut indices.iter(), values, accumulate)
}

fn nearest(
    input: &TensorView,
    size: Option<&[i64]>,
    factors: Option<&[f64]>,
    out: Output,
) -> Result<(), Error> {
    crate::upsample_nearest2d(input, Upsampling::of_lists(size, factors)?, out)
}

fn bilinear(
    input: &TensorView,
    size: Option<&[i64]>,
    align_corners: bool,
    factors: Option<&[f64]>,
    out: Output,
) -> Result<(), Error> {
    crate::upsample_bilinear2d(input, Upsampling::of_lists(size, factors)?, align_corners, out)
}
