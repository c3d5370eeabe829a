//! Dot products of activations with rows of float8 weights.
//!
//! Every dot product is summed in one order, whatever the tile that it falls in. Its terms are cut
//! into blocks of [`DEPTH`]. In a block, each of 16 lanes takes every 16th term by a fused
//! multiply-add, and then the lanes are added in halves. The blocks are added from first to last.
//!
//! That order is promised, and puts the lanes along the depth, so these weights have a tile of their
//! own. The outer-product tile would need them transposed on each call, and 16 passes over a block.
//! On AVX2 that comes to 0.9 to 1.1 times this speed, for twice the buffer.

use core::array::{from_mut, from_ref};
use core::iter::zip;

use bytemuck::cast_slice;

use super::Sums;
use super::dots::{COLUMNS, add_products};
use crate::ET_ScalarType;
use crate::kernels::float8::{Decoder, with_decoder};
use crate::kernels::lanes::{self, Codec};
use crate::simd::{F32, LANES, Simd, dispatch, prefetch};

/// The terms of a block. A [`Panel`] and the activations that meet it fit in the first cache.
pub(crate) const DEPTH: usize = 512;
/// The rows of activations in a tile.
pub(crate) const ROWS: usize = 3;

/// How many bytes before their turn activations are fetched from the second cache.
const ACTIVATIONS_AHEAD: usize = 256;

/// One vector of each row of weights.
type Step = [[f32; LANES]; COLUMNS];

/// The float8 weights of a tile.
pub(crate) struct Weights<'a> {
    pub dtype: ET_ScalarType,
    /// All as long as each other: whole vectors, and at most a block.
    pub rows: [&'a [u8]; COLUMNS],
    /// How many bytes on are the weights to ask the memory for meanwhile.
    pub ahead: usize,
}

impl Weights<'_> {
    /// Adds the products with one row of `f32` activations. The weights never leave the registers.
    pub fn multiply(&self, activations: &[u8], sums: &mut Sums, tile: usize) {
        let activations: &[[f32; LANES]] = cast_slice(activations);
        with_decoder!(self.dtype, |decode| dispatch!(|simd| {
            let (len, ahead) = (activations.len(), self.ahead);
            let mut rows: [&[[u8; LANES]]; COLUMNS] = [&[]; COLUMNS];
            for (row, bytes) in zip(&mut rows, &self.rows) {
                *row = &bytes.as_chunks().0[..len];
            }
            add_products(
                simd,
                len,
                #[inline(always)]
                |_, step| F32::from_array(simd, activations[step]),
                #[inline(always)]
                |column, step| {
                    let codes = &rows[column][step];
                    prefetch(codes, ahead);
                    decode.widen(simd, *codes)
                },
                from_mut(sums),
                tile,
            );
        }));
    }

    /// Decodes the weights into `buffer`, for many rows of activations to share.
    pub fn decode<'b>(&self, buffer: &'b mut [u8]) -> Panel<'b> {
        let steps: &mut [Step] =
            bytemuck::cast_slice_mut(&mut buffer[..Panel::bytes(self.rows[0].len())]);
        with_decoder!(self.dtype, |decode| dispatch!(|simd| {
            let (steps, ahead) = (&mut *steps, self.ahead);
            for (column, row) in self.rows.iter().enumerate() {
                for (step, codes) in steps.iter_mut().zip(row.as_chunks().0) {
                    prefetch(codes, ahead);
                    step[column] = decode.widen(simd, *codes).to_array();
                }
            }
        }));
        Panel(steps)
    }
}

/// The weights of a tile as `f32`.
pub(crate) struct Panel<'a>(&'a [Step]);

impl Panel<'_> {
    /// The room that rows of `len` weights take.
    pub const fn bytes(len: usize) -> usize {
        len.div_ceil(LANES) * size_of::<Step>()
    }

    /// Adds the products with `rows` of activations, each as long as a row of the weights, to as
    /// many `sums`.
    pub fn multiply(&self, dtype: ET_ScalarType, rows: &[&[u8]], sums: &mut [Sums], tile: usize) {
        match dtype {
            ET_ScalarType::Half => self.multiply_as(lanes::Half, rows, sums, tile),
            ET_ScalarType::BFloat16 => self.multiply_as(lanes::BFloat16, rows, sums, tile),
            _ => self.multiply_as(lanes::Float, rows, sums, tile),
        }
    }

    #[inline]
    fn multiply_as(&self, codec: impl Codec, rows: &[&[u8]], sums: &mut [Sums], tile: usize) {
        dispatch!(|simd| self.multiply_rows(simd, codec, rows, sums, tile));
    }

    #[inline(always)]
    fn multiply_rows<S: Simd>(
        &self,
        simd: S,
        codec: impl Codec,
        mut rows: &[&[u8]],
        mut sums: &mut [Sums],
        tile: usize,
    ) {
        // With fewer registers, whole tiles would add only code.
        if const { S::REGISTERS >= 2 * ROWS } {
            let (whole, whole_sums);
            (whole, rows) = rows.as_chunks::<ROWS>();
            (whole_sums, sums) = sums.as_chunks_mut();
            for (rows, sums) in zip(whole, whole_sums) {
                self.multiply_tile(simd, codec, rows, sums, tile);
            }
        }
        for (row, sums) in zip(rows, sums) {
            self.multiply_tile(simd, codec, from_ref(row), from_mut(sums), tile);
        }
    }

    #[inline(always)]
    fn multiply_tile<S: Simd, C: Codec, const N: usize>(
        &self,
        simd: S,
        codec: C,
        bytes: &[&[u8]; N],
        sums: &mut [Sums; N],
        tile: usize,
    ) {
        let steps = self.0;
        let mut rows: [&[[C::Raw; LANES]]; N] = [&[]; N];
        for (row, bytes) in zip(&mut rows, bytes) {
            *row = &cast_slice(bytes).as_chunks().0[..steps.len()];
        }
        add_products(
            simd,
            steps.len(),
            #[inline(always)]
            |row, step| {
                prefetch(&rows[row][step], ACTIVATIONS_AHEAD);
                codec.decode(simd, rows[row][step])
            },
            #[inline(always)]
            |column, step| F32::from_array(simd, steps[step][column]),
            sums,
            tile,
        );
    }
}
