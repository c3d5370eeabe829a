//! Many short lines, such as the experts of each token, with a lane for each.

use core::ops::Range;

use bytemuck::cast_slice_mut;

use super::ranking::Choice;
use crate::TensorView;
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::sort::keys::Encoding;
use crate::kernels::sort::ranks::{LONGEST, put_in_order};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, steps};

/// Fewer lines leave too many lanes unused.
const FEWEST: usize = LANES / 2;
/// With more elements than this for each that is chosen, a scan is quicker than ranking them all.
const ELEMENTS_TO_A_CHOICE: usize = 32;

pub(super) fn serves(encoding: Encoding, [lines, len]: [usize; 2], choice: Choice) -> bool {
    let chosen = if let Choice::First(count) = choice { count } else { len };
    !encoding.is_wide() && lines >= FEWEST && len <= LONGEST && len <= ELEMENTS_TO_A_CHOICE * chosen
}

/// Gives each of some `lines` its stretch of `indices`. The axes lead from line to line, and along one.
#[inline(never)]
pub(super) fn choose(
    (input, across, along): (&TensorView<'_>, &[Axis<1>], Axis<1>),
    encoding: Encoding,
    choice: Choice,
    lines: Range<usize>,
    indices: &mut [u64],
) {
    let conversion = Conversion::new(input.dtype, encoding.dtype);
    let (reader, len) = (Reader::matrix(input, 0, &[along], across, conversion), along.size);
    let (mut keys, mut order) = ([0; LONGEST * LANES], [[0; LANES]; LONGEST]);
    let (count, nan) = (indices.len() / lines.len(), encoding.nan().map(Encoding::signed));
    for (lines, indices) in steps(lines, LANES).zip(indices.chunks_mut(LANES * count)) {
        let pitch = lines.len();
        reader.read(&Tile { rows: 0..len, columns: lines }, cast_slice_mut(&mut keys));
        encoding.encode_in_place(&mut keys[..len * pitch]);
        put_in_order(&keys, [len, pitch], &mut order);
        for (lane, indices) in (0..LANES).zip(indices.chunks_mut(count)) {
            let mut first = 0;
            if let Choice::Median = choice {
                let key = |rank: usize| keys[usize::from(order[rank][lane]) * pitch + lane];
                first = if Some(key(len - 1)) == nan { len - 1 } else { (len - 1) / 2 };
                while first > 0 && key(first - 1) == key(first) {
                    first -= 1;
                }
            }
            for (index, ranked) in indices.iter_mut().zip(&order[first..]) {
                *index = ranked[lane].into();
            }
        }
    }
}
