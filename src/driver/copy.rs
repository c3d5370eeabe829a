//! Copies, which need no body and no buffer.

use core::iter::zip;

use super::elements::by_element;
use super::operand::Input;
use super::strided::copy_box;
use crate::kernels::convert::{Conversion, has_stray_bools};
use crate::tensor::PerAxis;
use crate::tensor::axes::Axis;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, Error, TensorView, TensorViewMut};

/// Sets `out`, which may have gaps, to `input` as it is after `conversion`. Their sizes are the same.
pub(crate) fn copy(
    input: &TensorView<'_>,
    conversion: Conversion,
    out: &mut TensorViewMut<'_>,
) -> Result<(), Error> {
    if !conversion.is_copy() || input.is_in_place() {
        let (source, sink) = (Input::from(input).read_as(input.dtype), out.write_as(out.dtype));
        return by_element([source], [sink], conversion.cost(), &|_, [from], [to]| {
            conversion.run(from, to);
        });
    }
    if out.is_empty() {
        return Ok(());
    }
    let mut axes = PerAxis::new();
    for (&size, (&from, &to)) in zip(out.sizes(), zip(input.strides(), out.strides())) {
        if size > 1 {
            axes.insert_by_key(Axis { size, strides: [from, to] }, |axis| axis.strides[1] as usize);
        }
    }
    // Threads share the outermost axis, which gives each one stretch of the output.
    let axes = crate::tensor::axes::merge(axes.iter().copied());
    let (&outermost, inner) = axes.split_first().unwrap_or((&Axis::SINGLE, &[]));
    let (size, cost) = (out.dtype.element_size(), out.len().saturating_mul(conversion.cost()));
    let slabs = Units { data: out.data, unit: outermost.strides[1] as usize * size };
    threads::split(outermost.size, cost, [slabs], |slabs, [target]| {
        let mut axes = PerAxis::new();
        axes.push(Axis { size: slabs.len(), ..outermost });
        inner.iter().for_each(|&axis| axes.push(axis));
        let [origin, _] = outermost.advance([input.origin, 0], slabs.start);
        copy_box(input.memory, origin, &axes, size, target);
    });
    Ok(())
}

/// Lets `engine` move bytes of `input` into `out`, which has its dtype, whatever that is.
///
/// An input's bools may be any bytes, and an out's must be zeros and ones, since it may be a
/// `[bool]`. A [`Conversion`] sees to that for all that goes through one, and this for the rest.
#[inline(always)]
pub(crate) fn move_bytes<'o>(
    input: &TensorView<'_>,
    out: &mut TensorViewMut<'o>,
    engine: impl FnOnce(&mut TensorViewMut<'o>),
) {
    /// It mends them after a panic too.
    struct Mender<'a, 'o>(&'a TensorView<'a>, &'a mut TensorViewMut<'o>);

    impl Drop for Mender<'_, '_> {
        fn drop(&mut self) {
            let Self(input, out) = self;
            // Looking is quicker than writing, and the smaller tensor is quicker still.
            let smaller = || input.as_bytes().filter(|bytes| bytes.len() < out.len());
            if out.dtype == Dtype::Bool && has_stray_bools(smaller().unwrap_or(out.data)) {
                out.normalize_bools();
            }
        }
    }

    let mender = Mender(input, out);
    engine(mender.1);
}
