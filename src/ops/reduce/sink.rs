//! From finished totals to an output's dtype and places.

use super::method::Method;
use crate::ET_ScalarType as Dtype;
use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;

/// Results that need converting or scattering go through a buffer, this many at a time.
const BATCH: usize = 128;
const LARGEST: usize = size_of::<u64>();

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
        0 => method.reducer.values(totals, method.divisor, target),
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
    with_buffer::<{ 2 * BATCH * LARGEST }, _>(2 * len * LARGEST, |buffer| {
        let (results, converted) = buffer.split_at_mut(buffer.len() / 2);
        for start in (0..len).step_by(BATCH) {
            let count = BATCH.min(len - start);
            let results = &mut results[..count * from.element_size()];
            finish(method, which, &totals[start * total_bytes..][..count * total_bytes], results);
            let target = &mut sink.data[start * step * size..];
            if step == 1 {
                conversion.run(results, &mut target[..count * size]);
                continue;
            }
            let converted = &mut converted[..count * size];
            conversion.run(results, converted);
            match size {
                1 => scatter::<1>(converted, target, step),
                2 => scatter::<2>(converted, target, step),
                4 => scatter::<4>(converted, target, step),
                _ => scatter::<8>(converted, target, step),
            }
        }
    });
}

/// Copies elements of `SIZE` bytes to places `step` elements apart.
fn scatter<const SIZE: usize>(source: &[u8], target: &mut [u8], step: usize) {
    let target = target.as_chunks_mut::<SIZE>().0;
    for (index, element) in source.as_chunks().0.iter().enumerate() {
        target[index * step] = *element;
    }
}
