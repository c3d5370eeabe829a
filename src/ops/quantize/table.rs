//! Tensors as lists of their elements in row-major order, whatever their layout and dtype.

use bytemuck::{Pod, bytes_of_mut, cast_slice};

use crate::driver::{Reader, Tile, Writer, by_element};
use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;
use crate::tensor::axes::{Axis, steps};
use crate::{DType, ET_ScalarType as Dtype, Error, TensorView, TensorViewMut};

const BUFFER_BYTES: usize = 2048;

/// Fills `target` with every `step`th element of `view` from `first` on, as `dtype`.
#[inline]
pub(super) fn read(
    view: &TensorView<'_>,
    first: usize,
    step: usize,
    dtype: Dtype,
    target: &mut [u8],
) {
    let (conversion, size) = (Conversion::new(view.dtype, dtype), dtype.element_size());
    let count = target.len() >> size.ilog2();
    match (view.is_contiguous(), step) {
        (true, 1) => conversion.run(view.bytes(first as isize, count), target),
        _ => read_apart(view, first, Axis { size: count, strides: [step as isize] }, dtype, target),
    }
}

#[inline(never)]
fn read_apart(
    view: &TensorView<'_>,
    first: usize,
    along: Axis<1>,
    dtype: Dtype,
    target: &mut [u8],
) {
    if view.is_contiguous() {
        let conversion = Conversion::new(view.dtype, dtype);
        let reader = Reader::matrix(view, first as isize, &[], &[along], conversion);
        return reader.read(&Tile::line(0, 0..along.size), target);
    }
    let (reader, step) = (Reader::new(view, dtype), along.strides[0] as usize);
    let run = if step == 1 { along.size } else { 1 };
    for (index, target) in target.chunks_mut(run * dtype.element_size()).enumerate() {
        let start = first + index * step;
        reader.read(&Tile::line(0, start..start + run), target);
    }
}

/// One element, as a `T`.
#[inline]
pub(super) fn element<T: DType + Pod>(view: &TensorView<'_>, index: usize) -> T {
    let mut element = T::ZERO;
    read(view, index, 1, T::SCALAR_TYPE, bytes_of_mut(&mut element));
    element
}

/// The first element, as a `T`, for which `is_wanted` holds.
pub(super) fn find<T: DType + Pod>(
    view: &TensorView<'_>,
    is_wanted: impl Fn(T) -> bool,
) -> Option<T> {
    let reader = Reader::new(view, T::SCALAR_TYPE);
    with_buffer::<BUFFER_BYTES, _>(view.len() * size_of::<T>(), |buffer| {
        steps(0..view.len(), buffer.len() / size_of::<T>()).find_map(|range| {
            let values: &[T] = cast_slice(reader.lend(&Tile::line(0, range), buffer));
            // A first look that never leaves early is vector code.
            let has_one = values.iter().fold(false, |found, &value| found | is_wanted(value));
            has_one.then(|| values.iter().copied().find(|&value| is_wanted(value)))?
        })
    })
}

/// Fills `out`. `produce` is asked for runs of its elements as `dtype`, in row-major order, which
/// start at multiples of four. `cost` is the work for an element, as the driver counts it.
pub(super) fn write(
    out: &mut TensorViewMut<'_>,
    dtype: Dtype,
    cost: usize,
    produce: &(dyn Fn(usize, &mut [u8]) + Sync),
) -> Result<(), Error> {
    if out.is_contiguous() {
        return by_element([], [out.write_as(dtype)], cost, &|first, [], [run]| {
            produce(first, run)
        });
    }
    // The driver would walk this in the order of its memory.
    let (len, size, mut writer) = (out.len(), dtype.element_size(), Writer::new(out, dtype));
    with_buffer::<BUFFER_BYTES, _>(len * size, |buffer| {
        for range in steps(0..len, buffer.len() / size) {
            let run = &mut buffer[..range.len() * size];
            produce(range.start, run);
            writer.write(range.start, run);
        }
    });
    Ok(())
}

/// `(a / b, a % b)`, without the division that small calls seldom need and would feel.
#[inline]
pub(super) fn div_rem(a: usize, b: usize) -> (usize, usize) {
    match b {
        _ if a < b => (0, a),
        _ if a == b => (1, 0),
        1 => (a, 0),
        _ => (a / b, a % b),
    }
}
