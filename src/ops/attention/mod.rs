//! Scaled dot-product attention, in tiles.

mod block;
mod heads;
mod plan;
mod queries;
mod rotary;

pub use self::rotary::{Pairs, rotary};

use self::heads::{Heads, size_from_end};
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// Computes `softmax(query · keyᵀ * scale + mask) · value` in `f32`, as PyTorch's
/// `scaled_dot_product_attention` does. The matrix of scores never exists.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `query` | `[..., Hq, L, E]` | `f32`, `f16` or `bf16` |
/// | `key` | `[..., Hkv, S, E]` | any of those, or any float8 |
/// | `value` | `[..., Hkv, S, Ev]` | any of those, or any float8 |
/// | `mask` | broadcasts to `[..., Hq, L, S]` | `bool`, `f32`, `f16` or `bf16` |
/// | `out` | `[..., Hq, L, Ev]` | that of `query` |
///
/// - Only the last two dimensions are needed, and the others broadcast. `Hq` may be a multiple of
///   `Hkv`: neighbouring heads of `query` then share their keys and values.
/// - A `bool` mask is true where a query sees a key, and any other is added to the scores. With
///   `is_causal`, query `i` also sees no key after key `i`. A query that sees no key gives zeros.
/// - `scale` is `1 / sqrt(E)` by default.
///
/// The result has the same bits on any CPU, on any number of threads and in any layout.
///
/// ```
/// use etbridge::{TensorView, attention};
///
/// let query = TensorView::from_slice(&[1.0_f32, 0.0, 0.0, 0.0], &[2, 2])?;
/// let key = TensorView::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let value = TensorView::from_slice(&[10.0_f32, 20.0], &[2, 1])?;
///
/// // The first query sees only the first key, and the second likes both as much.
/// let mut out = [0.0_f32; 2];
/// attention(&query, &key, &value, None, true, None, &mut out)?;
/// assert_eq!(out, [10.0, 15.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn attention<'o>(
    query: &TensorView<'_>,
    key: &TensorView<'_>,
    value: &TensorView<'_>,
    mask: Option<&TensorView<'_>>,
    is_causal: bool,
    scale: Option<f64>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run([query, key, value], mask, is_causal, scale, out.into())
}

fn check_and_run(
    [query, key, value]: [&TensorView<'_>; 3],
    mask: Option<&TensorView<'_>>,
    is_causal: bool,
    scale: Option<f64>,
    out: Output<'_>,
) -> Result<(), Error> {
    if !is_float(query.dtype) {
        return Err(Error::dtype("Float, Half or BFloat16", query.dtype).at("query"));
    }
    for (view, name) in [(key, "key"), (value, "value")] {
        if !is_float(view.dtype) && view.dtype.float8_format().is_none() {
            return Err(
                Error::dtype("Float, Half, BFloat16 or a float8 dtype", view.dtype).at(name)
            );
        }
    }
    let sizes = result_sizes(query, key, value)?;
    if let Some(mask) = mask {
        check_mask(mask, &sizes, size_from_end(key, 1)).map_err(|error| error.at("mask"))?;
    }
    out.expect_dtype(query.dtype)?;
    let mut view = TensorViewMut::blank();
    out.resize_into(&sizes, &mut view)?;

    if view.is_empty() || value.is_empty() {
        view.data.fill(0);
        return Ok(());
    }
    let scale = scale.unwrap_or_else(|| 1.0 / libm::sqrt(size_from_end(query, 0) as f64)) as f32;
    Heads { query, key, value, mask, is_causal, scale }.run(&mut view);
    Ok(())
}

fn is_float(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::Float | Dtype::Half | Dtype::BFloat16)
}

/// Checks a dimension of `view`, which is counted from its last.
fn expect_size(view: &TensorView<'_>, back: usize, expected: usize) -> Result<(), ErrorKind> {
    match size_from_end(view, back) {
        found if found == expected => Ok(()),
        found => Err(ErrorKind::Size { dim: view.rank() - 1 - back, expected, found }),
    }
}

fn result_sizes(
    query: &TensorView<'_>,
    key: &TensorView<'_>,
    value: &TensorView<'_>,
) -> Result<PerAxis<usize>, Error> {
    for (view, name) in [(query, "query"), (key, "key"), (value, "value")] {
        if view.rank() < 2 {
            let found = view.rank() as i64;
            return Err(ErrorKind::Number { expected: "rank 2 at least", found }.at(name));
        }
    }
    expect_size(key, 0, size_from_end(query, 0)).map_err(|kind| kind.at("key"))?;
    expect_size(value, 1, size_from_end(key, 1)).map_err(|kind| kind.at("value"))?;

    let mut sizes = PerAxis::new();
    for back in (2..query.rank().max(key.rank()).max(value.rank())).rev() {
        let mut size = size_from_end(query, back);
        let has_groups = back == 2 && size != 1;
        for (view, name) in [(key, "key"), (value, "value")] {
            let dim = view.rank().saturating_sub(1 + back);
            match size_from_end(view, back) {
                1 => {}
                found if found == size => {}
                found if size == 1 => size = found,
                found if has_groups && size.is_multiple_of(found) => {}
                found if has_groups => {
                    return Err(ErrorKind::Divisor { dim, of: size, found }.at(name));
                }
                found => return Err(ErrorKind::Broadcast { dim, expected: size, found }.at(name)),
            }
        }
        sizes.push(size);
    }
    sizes.push(size_from_end(query, 1));
    sizes.push(size_from_end(value, 0));
    Ok(sizes)
}

/// Checks that `mask` broadcasts to the scores: the result's `sizes`, with `keys` as the last.
fn check_mask(mask: &TensorView<'_>, sizes: &[usize], keys: usize) -> Result<(), Error> {
    if !is_float(mask.dtype) && mask.dtype != Dtype::Bool {
        return Err(Error::dtype("Bool, Float, Half or BFloat16", mask.dtype));
    }
    let scores: PerAxis<usize> = sizes[..sizes.len() - 1].iter().copied().chain([keys]).collect();
    Ok(crate::driver::expect_broadcast(mask.sizes(), &scores)?)
}
