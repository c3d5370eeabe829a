//! From runs of 8-bit codes to others: through a table, or as a sum or a product.

use core::array::from_fn;
use core::iter::zip;

use bytemuck::must_cast;

use crate::kernels::coding::{Decoder, Encoder};
use crate::simd::{BYTE_LANES, Backend, F32, LANES, Simd, dispatch};

/// Sets each byte of `out` to the entry that the same one of `input` numbers.
pub(crate) fn look_up(table: &[u8; 256], input: &[u8], out: &mut [u8]) {
    dispatch!(|simd| map_bytes(
        [input],
        out,
        #[inline(always)]
        |[bytes]| simd.look_up(table, bytes)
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
        dispatch!(|simd| {
            // A copy, which the compiler knows that no store changes.
            let own = self;
            map_bytes(
                inputs,
                out,
                #[inline(always)]
                |[left, right]| {
                    let ([a, b, c, d], [e, f, g, h]) = (must_cast(left), must_cast(right));
                    own.result.encode_four([
                        own.combine(simd, a, e),
                        own.combine(simd, b, f),
                        own.combine(simd, c, g),
                        own.combine(simd, d, h),
                    ])
                },
            );
        });
    }

    #[inline(always)]
    fn combine<S: Simd>(self, simd: S, left: [u8; LANES], right: [u8; LANES]) -> F32<S> {
        let (a, b) = (self.operands[0].decode(simd, left), self.operands[1].decode(simd, right));
        if self.multiplies { a * b } else { a + b }
    }
}

/// Sets `out` to `body` of the `inputs`, a vector of bytes at a time. The last vector steps back to
/// be whole, and a run of less than one is padded.
#[inline(always)]
fn map_bytes<const N: usize>(
    inputs: [&[u8]; N],
    out: &mut [u8],
    body: impl Fn([[u8; BYTE_LANES]; N]) -> [u8; BYTE_LANES],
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
            *vector = body(from_fn(|input| from[input][index]));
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
