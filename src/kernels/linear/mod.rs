//! Dot products of activations with rows of float8 weights.
//!
//! Every dot product is summed in one order, whatever the tile that it falls in. Its terms are cut
//! into blocks of [`DEPTH`]. In a block, each of 16 lanes takes every 16th term by a fused
//! multiply-add, and then the lanes are added in halves. The blocks are added from first to last.

mod decode;
mod tile;

use bytemuck::{cast_slice, must_cast_slice};

use self::decode::{Decoder, with_decoder};
use self::tile::add_products;
use super::lanes::{self, Codec};
use crate::ET_ScalarType;
use crate::simd::{F32, LANES, dispatch, prefetch};

/// The terms of a block. A [`Panel`] and the activations that meet it fit in the first cache.
pub(crate) const DEPTH: usize = 512;
/// The rows of activations in a tile.
pub(crate) const ROWS: usize = 3;
/// The rows of weights in a tile, which are columns of the output.
pub(crate) const COLUMNS: usize = 8;

const CACHE_LINE: usize = 64;

/// One row of a tile's results.
pub(crate) type Sums = [f32; COLUMNS];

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
    pub fn multiply(&self, activations: &[u8], sums: &mut Sums) {
        let activations: &[[f32; LANES]] = cast_slice(activations);
        with_decoder!(self.dtype, |decode| dispatch!(|simd| {
            let (len, ahead) = (activations.len(), self.ahead);
            let mut rows: [&[[u8; LANES]]; COLUMNS] = [&[]; COLUMNS];
            for (row, bytes) in rows.iter_mut().zip(self.rows) {
                *row = &bytes.as_chunks().0[..len];
            }
            add_products(
                simd,
                len,
                #[inline(always)]
                |_, step| F32::from_array(simd, activations[step]),
                #[inline(always)]
                |column, step| {
                    if step % (CACHE_LINE / LANES) == 0 {
                        prefetch(&rows[column][step..], ahead);
                    }
                    decode.widen(simd, rows[column][step])
                },
                core::array::from_mut(sums),
            );
        }));
    }

    /// Decodes the weights into `buffer`, for many rows of activations to share.
    pub fn decode<'b>(&self, buffer: &'b mut [u8]) -> Panel<'b> {
        let steps: &mut [Step] =
            bytemuck::cast_slice_mut(&mut buffer[..Panel::bytes(self.rows[0].len())]);
        with_decoder!(self.dtype, |decode| dispatch!(|simd| {
            let (steps, ahead) = (&mut *steps, self.ahead);
            for (column, row) in self.rows.into_iter().enumerate() {
                row.chunks(CACHE_LINE).for_each(|line| prefetch(line, ahead));
                for (step, codes) in steps.iter_mut().zip(row.as_chunks().0) {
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

    /// Adds the products with `N` rows of activations, each as long as a row of the weights.
    pub fn multiply<const N: usize>(
        &self,
        dtype: ET_ScalarType,
        rows: [&[u8]; N],
        sums: &mut [Sums; N],
    ) {
        match dtype {
            ET_ScalarType::Half => self.multiply_as(lanes::Half, rows, sums),
            ET_ScalarType::BFloat16 => self.multiply_as(lanes::BFloat16, rows, sums),
            _ => self.multiply_as(lanes::Float, rows, sums),
        }
    }

    #[inline]
    fn multiply_as<C: Codec, const N: usize>(
        &self,
        codec: C,
        bytes: [&[u8]; N],
        sums: &mut [Sums; N],
    ) {
        dispatch!(|simd| {
            let steps = self.0;
            let mut rows: [&[[C::Raw; LANES]]; N] = [&[]; N];
            for (row, bytes) in rows.iter_mut().zip(bytes) {
                *row = &cast_slice(bytes).as_chunks().0[..steps.len()];
            }
            add_products(
                simd,
                steps.len(),
                #[inline(always)]
                |row, step| codec.decode(simd, rows[row][step]),
                #[inline(always)]
                |column, step| F32::from_array(simd, steps[step][column]),
                sums,
            );
        });
    }
}

/// The bytes of `sums * scales + biases`, in place.
#[inline]
pub(crate) fn scale_and_shift<'a>(sums: &'a mut [f32], scales: &[f32], biases: &[f32]) -> &'a [u8] {
    for ((sum, scale), bias) in sums.iter_mut().zip(scales).zip(biases) {
        *sum = *sum * scale + bias;
    }
    must_cast_slice(sums)
}
