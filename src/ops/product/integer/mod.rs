//! Products of 8-bit integers. Each stores its whole input in a workspace, and then multiplies.

#[cfg(feature = "linear")]
mod dynamic;
mod pack;
#[cfg(feature = "linear")]
mod quantizer;
mod requantized;
#[cfg(all(test, feature = "std", feature = "convolution", feature = "linear"))]
mod tests;

#[cfg(feature = "linear")]
pub use self::dynamic::DynamicWeight;
pub use self::pack::pack_int8;
pub(crate) use self::pack::{Lines, pack_lines};
#[cfg(feature = "linear")]
pub use self::quantizer::{Blocks, Quantizer};
pub use self::requantized::Int8Layer;
pub(crate) use self::requantized::{Stage, Stored};
use crate::kernels::product::Upcoming;
use crate::simd::CACHE_LINE;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorViewMut};

/// The most terms of a sum, which then fits in 32 bits.
const MOST_TERMS: usize = 1 << 16;

fn check_terms(found: usize, name: &'static str) -> Result<(), Error> {
    let (limit, found) = (MOST_TERMS as i64, found.try_into().unwrap_or(i64::MAX));
    match found <= limit {
        true => Ok(()),
        false => {
            Err(ErrorKind::Limit { expected: "sums of a length up to", limit, found }.at(name))
        }
    }
}

/// Gives the out its `sizes`, and the workspace room for so many `bytes` from a cache line on. Unless
/// the out is empty, lends it to `work` with those and a line more, which a tile may read.
pub(crate) fn with_workspace(
    outputs: (Output<'_>, Output<'_>),
    out: (Dtype, &[usize]),
    bytes: Option<usize>,
    work: &mut dyn FnMut(&mut TensorViewMut<'_>, &mut [u8]),
) -> Result<(), Error> {
    let len = bytes.and_then(|bytes| bytes.checked_add(2 * CACHE_LINE));
    let len = len.ok_or(ErrorKind::TooLarge.at("workspace"))?;
    super::with_outs(outputs, out, (Dtype::Byte, len), work)
}

/// The `len` bytes of `weights` from `first` on, and as many after them to fetch meanwhile.
fn strip_of(weights: &[u8], first: usize, len: usize) -> (&[u8], Upcoming) {
    let (own, rest) = weights[first..].split_at(len);
    (own, Upcoming { start: rest.as_ptr(), rows: 1, row_bytes: rest.len().min(len), stride: 0 })
}
