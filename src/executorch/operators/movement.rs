//! Operators that move and index.

use crate::executorch::argument::InPlace;
use crate::executorch::list::List;
use crate::executorch::operator::Operator;
use crate::ops::movement::{cat_list, put_from_list, take_from_list, update_from_list};
use crate::{Error, ErrorKind, Output, Outputs, TensorView, TensorViewMut, Upsampling};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::cat.out(Tensor[] tensors, int dim=0, *, Tensor(a!) out) -> Tensor(a!)" => cat,
    "aten::embedding.out(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False, *, Tensor(a!) out) -> Tensor(a!)" => embedding,
    "aten::expand_copy.out(Tensor self, SymInt[] size, *, bool implicit=False, Tensor(a!) out) -> Tensor(a!)" => expand,
    "aten::flip.out(Tensor self, int[] dims, *, Tensor(a!) out) -> Tensor(a!)" => flip,
    "aten::gather.out(Tensor self, int dim, Tensor index, *, bool sparse_grad=False, Tensor(a!) out) -> Tensor(a!)" => gather,
    "aten::index.Tensor_out(Tensor self, Tensor?[] indices, *, Tensor(a!) out) -> Tensor(a!)" => index,
    "aten::index_put.out(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, *, Tensor(a!) out) -> Tensor(a!)" => index_put,
    "aten::index_put_(Tensor(a!) self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor(a!)" => index_put_in_place,
    "aten::index_select.out(Tensor self, int dim, Tensor index, *, Tensor(a!) out) -> Tensor(a!)" => index_select,
    "aten::repeat.out(Tensor self, SymInt[] repeats, *, Tensor(a!) out) -> Tensor(a!)" => repeat,
    "aten::select_copy.int_out(Tensor self, int dim, SymInt index, *, Tensor(a!) out) -> Tensor(a!)" => select,
    "aten::slice_copy.Tensor_out(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1, *, Tensor(a!) out) -> Tensor(a!)" => slice,
    "aten::split_with_sizes_copy.out(Tensor self, SymInt[] split_sizes, int dim=0, *, Tensor(a!)[] out) -> ()" => split,
    "aten::upsample_bilinear2d.vec_out(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)" => bilinear,
    "aten::upsample_nearest2d.vec_out(Tensor input, SymInt[]? output_size, float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)" => nearest,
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
    crate::upsample_nearest2d(input, upsampling(size, factors)?, out)
}

fn bilinear(
    input: &TensorView,
    size: Option<&[i64]>,
    align_corners: bool,
    factors: Option<&[f64]>,
    out: Output,
) -> Result<(), Error> {
    crate::upsample_bilinear2d(input, upsampling(size, factors)?, align_corners, out)
}

fn upsampling(size: Option<&[i64]>, factors: Option<&[f64]>) -> Result<Upsampling, Error> {
    let no_pair = |found: usize, name| Err(ErrorKind::Length { expected: 2, found }.at(name));
    match (size, factors) {
        (Some(&[height, width]), None) => {
            let pixels = |size: i64| usize::try_from(size.max(0)).unwrap_or(usize::MAX);
            Ok(Upsampling::Size([height, width].map(pixels)))
        }
        (None, Some(&[down, across])) => Ok(Upsampling::Factors([down, across])),
        (Some(size), None) => no_pair(size.len(), "output_size"),
        (None, Some(factors)) => no_pair(factors.len(), "scale_factors"),
        (None, None) => Err(Error::invalid("output_size", "this or scale_factors, found neither")),
        _ => Err(Error::invalid("output_size", "this or scale_factors, found both")),
    }
}
