//! Checking tensors of indices, before anything is looked up.

use bytemuck::{Pod, cast_slice};

use crate::simd::dispatch;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets};
use crate::{DType, ET_ScalarType as Dtype, Error, ErrorKind, TensorView};

/// Checks that `indices` name rows of a table that has so many.
pub(super) fn check_rows(indices: &TensorView<'_>, rows: usize) -> Result<(), Error> {
    let checked = expect_integers(indices).and_then(|()| check_range(indices, rows, false));
    checked.map_err(|error| error.at("indices"))
}

pub(super) fn expect_integers(indices: &TensorView<'_>) -> Result<(), Error> {
    match indices.dtype {
        Dtype::Long | Dtype::Int => Ok(()),
        found => Err(Error::dtype("Int or Long", found)),
    }
}

/// Checks that each of the integer `indices` is within a dimension of `len`, counted from its end
/// too if they `may_be_negative`. The error names the first that is not.
pub(super) fn check_range(
    indices: &TensorView<'_>,
    len: usize,
    may_be_negative: bool,
) -> Result<(), Error> {
    fn find<T: Pod + DType + Into<i64>>(
        indices: &TensorView<'_>,
        [min, max]: [i64; 2],
    ) -> Option<i64> {
        // Negative unless the index is inside, which needs no comparison of 64-bit lanes.
        let margin = |index: T| index.into().wrapping_sub(min) | max.wrapping_sub(index.into());
        let mut margins = 0;
        for_each_run(indices, &mut |run| {
            let run: &[T] = cast_slice(run);
            margins |= dispatch!(|_simd| run.iter().fold(0, |all, &index| all | margin(index)));
        });
        if margins >= 0 {
            return None;
        }
        indices.typed::<T>().ok()?.iter().find(|&index| margin(index) < 0).map(Into::into)
    }

    let (min, max) = (if may_be_negative { -(len as i64) } else { 0 }, len as i64 - 1);
    let stray = match indices.dtype {
        Dtype::Long => find::<i64>(indices, [min, max]),
        _ => find::<i32>(indices, [min, max]),
    };
    match stray {
        None => Ok(()),
        Some(_) if len == 0 => {
            Err(ErrorKind::Invalid { expected: "no index into a dimension of size 0" }.into())
        }
        Some(found) => Err(ErrorKind::OutOfRange { min, max, found }.into()),
    }
}

/// Calls `visit` with each run of adjacent elements, in no particular order.
pub(super) fn for_each_run(view: &TensorView<'_>, visit: &mut dyn FnMut(&[u8])) {
    let mut axes = PerAxis::new();
    for dim in view.layout.memory_order() {
        axes.push_merged(Axis { size: view.sizes()[dim], strides: [view.strides()[dim]] });
    }
    let run = axes.pop_run();
    Offsets::new(&*axes, [0]).for_each(|[start]| visit(view.bytes(start, run)));
}
