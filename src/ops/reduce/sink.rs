//! From finished totals to an output's dtype and places.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use super::method::{EXTRAS, Method, VALUES};
use crate::ET_ScalarType as Dtype;
use crate::driver::copy_box;
use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, steps};

/// Results that need converting or spacing go through a buffer, this many at a time.
const BATCH: usize = 128;
/// The most bytes of a result.
const RESULT_BYTES: usize = size_of::<u64>();

/// The elements of an output.
pub(super) struct Sink<'a> {
    pub data: &'a mut [u8],
    pub dtype: Dtype,
}

impl Sink<'_> {
    #[inline]
    pub fn unwanted() -> Self {
        Self { data: &mut [], dtype: Dtype::Byte }
    }
}

/// Writes the values and the extras of `len` totals, `step` elements apart from the one `at` on.
#[inline]
pub(super) fn emit(
    method: &Method<'_>,
    totals: &[u8],
    len: usize,
    sinks: &mut [Sink<'_>; 2],
    at: usize,
    step: usize,
) {
    // A reducer's bools may be any byte.
    let takes_as_is = |(sink, dtype): (&Sink<'_>, Dtype)| {
        sink.data.is_empty() || (sink.dtype == dtype && dtype != Dtype::Bool)
    };
    if step != 1 || method.rewrite.is_some() || !zip(&*sinks, method.results).all(takes_as_is) {
        return emit_converted(method, totals, len, sinks, at, step);
    }
    for (which, Sink { data, dtype }) in sinks.iter_mut().enumerate() {
        if !data.is_empty() {
            let size = dtype.element_size();
            finish(method, which, totals, &mut data[at * size..][..len * size]);
        }
    }
}

#[inline(always)]
fn finish(method: &Method<'_>, which: usize, totals: &[u8], target: &mut [u8]) {
    match which {
        VALUES => method.reducer.values(totals, method.divisor, target),
        _ => method.reducer.extras(totals, target),
    }
}

#[inline(never)]
fn emit_converted(
    method: &Method<'_>,
    totals: &[u8],
    len: usize,
    sinks: &mut [Sink<'_>; 2],
    at: usize,
    step: usize,
) {
    let total_bytes = method.reducer.traits().total_bytes;
    let room = BATCH.min(len) * RESULT_BYTES;
    with_buffer::<{ 3 * BATCH * RESULT_BYTES }, _>(3 * room, |buffer| {
        let (values, rest) = buffer.split_at_mut(room);
        let (extras, converted) = rest.split_at_mut(room);
        for batch in steps(0..len, BATCH) {
            let count = batch.len();
            let totals = &totals[batch.start * total_bytes..batch.end * total_bytes];
            let bytes = method.results.map(|dtype| count * dtype.element_size());
            let mut results = [&mut values[..bytes[VALUES]], &mut extras[..bytes[EXTRAS]]];
            for which in [VALUES, EXTRAS] {
                if method.rewrite.is_some() || !sinks[which].data.is_empty() {
                    finish(method, which, totals, results[which]);
                }
            }
            if let (Some(rewrite), [values, extras]) = (method.rewrite, &mut results) {
                rewrite(cast_slice_mut(values), cast_slice_mut(extras));
            }
            for ((results, from), sink) in zip(zip(results, method.results), &mut *sinks) {
                let (conversion, size) =
                    (Conversion::new(from, sink.dtype), sink.dtype.element_size());
                let start = (at + batch.start * step) * size;
                if sink.data.is_empty() {
                    continue;
                } else if step == 1 {
                    conversion.run(results, &mut sink.data[start..][..count * size]);
                } else {
                    conversion.run(results, &mut converted[..count * size]);
                    let axis = Axis { size: count, strides: [1, step as isize] };
                    copy_box(Memory::new(converted), 0, &[axis], size, &mut sink.data[start..]);
                }
            }
        }
    });
}
