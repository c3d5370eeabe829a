//! Choosing and filling, which only move bits, and so go by the size of an element.

use core::hint::select_unpredictable;
use core::iter::zip;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Kernel;
use super::define::each;
use crate::ET_ScalarType as Dtype;
use crate::simd::dispatch;

/// Takes elements of the second input where the first, of bytes, is not zero, and else of the third.
pub(crate) fn chooser(dtype: Dtype) -> Kernel<3> {
    match dtype.element_size() {
        _ if dtype == Dtype::Bool => {
            |inputs, out| each(inputs, out, |[is, yes, no]: [bool; 3]| (is & yes) | (!is & no))
        }
        1 => choose::<u8>,
        2 => choose::<u16>,
        4 => choose::<u32>,
        8 => choose::<u64>,
        _ => choose::<[u64; 2]>,
    }
}

/// Repeats the first element of its input.
pub(crate) fn filler(dtype: Dtype) -> Kernel<1> {
    match dtype.element_size() {
        1 => fill::<u8>,
        2 => fill::<u16>,
        4 => fill::<u32>,
        8 => fill::<u64>,
        _ => fill::<[u64; 2]>,
    }
}

fn choose<T: Pod>([conditions, yes, no]: [&[u8]; 3], out: &mut [u8]) {
    let (yes, no, out): (&[T], &[T], &mut [T]) =
        (cast_slice(yes), cast_slice(no), cast_slice_mut(out));
    dispatch!(|_simd| {
        for ((to, &condition), (&yes, &no)) in zip(zip(out, conditions), zip(yes, no)) {
            *to = select_unpredictable(condition != 0, yes, no);
        }
    });
}

fn fill<T: Pod>([value]: [&[u8]; 1], out: &mut [u8]) {
    let (value, out): (T, &mut [T]) = (cast_slice(value)[0], cast_slice_mut(out));
    dispatch!(|_simd| out.fill(value));
}
