//! From finished totals to an output's dtype and places.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use super::method::{EXTRAS, Method, VALUES};
use crate::ET_ScalarType as Dtype;
use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;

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
    with_buffer::<{ 2 * BATCH * RESULT_BYTES }, _>(2 * len * RESULT_BYTES, |buffer| {
        let (values, extras) = buffer.split_at_mut(buffer.len() / 2);
        for done in (0..len).step_by(BATCH) {
            let count = BATCH.min(len - done);
            let totals = &totals[done * total_bytes..][..count * total_bytes];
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
                if !sink.data.is_empty() {
                    let target = &mut sink.data[(at + done * step) * sink.dtype.element_size()..];
                    Conversion::new(from, sink.dtype).run_spaced(results, target, step);
                }
            }
        }
    });
}
