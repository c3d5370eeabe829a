//! Checking tensors of indices, before anything is looked up.

use bytemuck::{Pod, cast_slice};

use crate::kernels::indices::are_within;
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
        let mut are_inside = true;
        for_each_run(indices, &mut |run| {
            are_inside &= are_within::<T>(cast_slice(run), [min, max])
        });
        if are_inside {
            return None;
        }
        indices.typed::<T>().ok()?.iter().map(Into::into).find(|index| !(min..=max).contains(index))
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
