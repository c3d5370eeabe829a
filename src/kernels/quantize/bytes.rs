//! From runs of 8-bit codes to others: through a table, or as a sum or a product.

use core::array::from_fn;
use core::iter::zip;

use crate::kernels::coding::{Decoder, Encoder};
use crate::simd::{BYTE_LANES, Backend, F32, Simd, dispatch};

/// Sets each byte of `out` to the entry that the same one of `input` numbers.
pub(crate) fn look_up(table: &[u8; 256], input: &[u8], out: &mut [u8]) {
    dispatch!(|simd| map_bytes(
        [input],
        out,
        #[inline(always)]
        |[bytes], out| *out = simd.look_up(table, *bytes)
    ));
}

/// The sum or the product of what two codes stand for, as a code.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub multiplies: bool,
    pub operands: [Decoder; 2],
    pub result: Encoder,
}

impl Arithmetic {
    /// All three runs have the same length.
    pub fn run(self, inputs: [&[u8]; 2], out: &mut [u8]) {
        match self.multiplies {
            true => dispatch!(|simd| self.run_on::<_, true>(simd, inputs, out)),
            false => dispatch!(|simd| self.run_on::<_, false>(simd, inputs, out)),
        }
    }

    #[inline(always)]
    fn run_on<S: Simd, const MULTIPLIES: bool>(self, simd: S, inputs: [&[u8]; 2], out: &mut [u8]) {
        let Self { operands: [first, second], result, .. } = self;
        map_bytes(
            inputs,
            out,
            #[inline(always)]
            |[left, right], out| {
                let mut values = [F32::splat(simd, 0.0); 4];
                unrolled!(for vector in 0..4 {
                    let a = first.decode(simd, left.as_chunks().0[vector]);
                    let b = second.decode(simd, right.as_chunks().0[vector]);
                    values[vector] = if MULTIPLIES { a * b } else { a + b };
                });
                result.encode_four(values, out);
            },
        );
    }
}

/// Sets `out` to `body` of the `inputs`, a vector of bytes at a time. The last vector steps back to
/// be whole, and a run of less than one is padded.
#[inline(always)]
fn map_bytes<const N: usize>(
    inputs: [&[u8]; N],
    out: &mut [u8],
    body: impl Fn([&[u8; BYTE_LANES]; N], &mut [u8; BYTE_LANES]),
) {
    let (len, mut short_inputs, mut short_out) = (out.len(), [[0; BYTE_LANES]; N], [0; BYTE_LANES]);
    let (from, to) = if len < BYTE_LANES {
        zip(&mut short_inputs, inputs).for_each(|(short, run)| short[..len].copy_from_slice(run));
        (short_inputs.each_ref().map(|short| &short[..]), &mut short_out[..])
    } else {
        (inputs, &mut *out)
    };
    let mut start = 0;
    loop {
        let to = to[start..].as_chunks_mut().0;
        let from = from.map(|run| &run[start..].as_chunks().0[..to.len()]);
        for (index, vector) in to.iter_mut().enumerate() {
            body(from_fn(|input| &from[input][index]), vector);
        }
        if start + to.len() * BYTE_LANES >= len {
            break;
        }
        start = len - BYTE_LANES;
    }
    if len < BYTE_LANES {
        out.copy_from_slice(&short_out[..len]);
    }
}
