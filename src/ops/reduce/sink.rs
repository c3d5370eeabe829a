//! From finished totals to an output's dtype and places.

use super::method::Method;
use crate::ET_ScalarType as Dtype;
use crate::kernels::convert::Conversion;
use crate::kernels::reduce::NUMBER_BYTES;
use crate::kernels::with_buffer;

/// Results that need converting or spacing go through a buffer, this many at a time.
const BATCH: usize = 128;

/// The places of the two sinks, and of their dtypes in a method.
pub(super) const VALUES: usize = 0;
pub(super) const EXTRAS: usize = 1;

/// The elements of an output, which are none if it is not wanted.
pub(super) struct Sink<'a> {
    pub data: &'a mut [u8],
    pub dtype: Dtype,
}

/// Writes the values and the extras of `len` totals, `step` elements apart from the one `at` on.
#[inline(always)]
pub(super) fn emit(
    method: &Method,
    totals: &[u8],
    len: usize,
    sinks: &mut [Sink<'_>; 2],
    at: usize,
    step: usize,
) {
    for (which, Sink { data, dtype }) in sinks.iter_mut().enumerate() {
        if data.is_empty() {
            continue;
        }
        let (dtype, target) = (*dtype, &mut data[at * dtype.element_size()..]);
        // A reducer's bools may be any byte.
        if step == 1 && dtype == method.results[which] && dtype != Dtype::Bool {
            finish(method, which, totals, &mut target[..len * dtype.element_size()]);
        } else {
            emit_converted(method, which, totals, len, Sink { data: target, dtype }, step);
        }
    }
}

#[inline(always)]
fn finish(method: &Method, which: usize, totals: &[u8], target: &mut [u8]) {
    match which {
        VALUES => method.reducer.values(totals, method.divisor, target),
        _ => method.reducer.extras(totals, target),
    }
}

#[inline(never)]
fn emit_converted(
    method: &Method,
    which: usize,
    totals: &[u8],
    len: usize,
    sink: Sink<'_>,
    step: usize,
) {
    let (from, total_bytes) = (method.results[which], method.reducer.traits().total_bytes);
    let (conversion, size) = (Conversion::new(from, sink.dtype), sink.dtype.element_size());
    with_buffer::<{ BATCH * NUMBER_BYTES }, _>(len * NUMBER_BYTES, |buffer| {
        let mut done = 0;
        while done < len {
            let count = BATCH.min(len - done);
            let results = &mut buffer[..count * from.element_size()];
            finish(method, which, &totals[done * total_bytes..][..count * total_bytes], results);
            conversion.run_spaced(results, &mut sink.data[done * step * size..], step);
            done += count;
        }
    });
}
