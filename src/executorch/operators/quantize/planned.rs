//! Results whose rank the arguments do not settle. An out's rank cannot change, so it decides.

use crate::executorch::argument::{Argument, Role, Slot};
use crate::executorch::tensor::Described;
use crate::tensor::PerAxis;
use crate::{Error, ErrorKind, Output, TensorView};

/// An out, and its sizes before the call.
pub(super) struct Planned<'a> {
    pub out: Output<'a>,
    pub sizes: PerAxis<usize>,
}

impl<'a> Argument<'a> for Planned<'a> {
    const ROLE: Role = Role::Output;

    #[inline(always)]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        let parts = slot.value().parts();
        let out = Output::decode(slot)?;
        let tensor = Described::new(parts.ok_or(ErrorKind::Null)?)?;
        Ok(Self { out, sizes: tensor.sizes().iter().map(|&size| size as usize).collect() })
    }
}

/// Sets the `sizes` of one number, which stock writes in any rank. The exporter plans rank 1.
pub(super) fn one_number(sizes: &mut PerAxis<usize>, planned: &[usize]) {
    let rank = if planned.iter().all(|&size| size == 1) { planned.len() } else { 1 };
    sizes.clear();
    (0..rank).for_each(|_| sizes.push(1));
}

/// The `counts` of blocks, less each dimension that is one block of several elements.
///
/// Export decided which those are for any value of a dynamic size. Where that is now 1, or the size
/// of one block, the same rule gives another rank, and then as many ones stay as were planned.
pub(super) fn without_whole_dimensions(
    counts: &[usize],
    block_size: &[i64],
    planned: &[usize],
) -> PerAxis<usize> {
    let stays = |dim: &usize| counts[*dim] != 1 || block_size[*dim] == 1;
    let mut sizes: PerAxis<usize> =
        (0..counts.len()).filter(stays).map(|dim| counts[dim]).collect();
    let fewest = counts.iter().filter(|&&count| count != 1).count();
    if sizes.len() == planned.len() || !(fewest..=counts.len()).contains(&planned.len()) {
        return sizes;
    }
    sizes.clear();
    let mut spare = planned.len() - fewest;
    for (dim, &count) in counts.iter().enumerate() {
        let (later, place) = (&counts[dim + 1..], sizes.len());
        // A one gives way to the next other count, if the out has that in this place.
        let next = later.iter().find(|&&count| count != 1);
        let gives_way = planned.get(place) == next && planned.get(place + 1) != next;
        let is_needed = place + later.len() < planned.len();
        if count != 1 || (spare > 0 && (is_needed || !gives_way)) {
            sizes.push(count);
            spare -= usize::from(count == 1);
        }
    }
    sizes
}

/// `tensor` broadcast to the higher rank of `scale`, if the out has that rank. torchao's result does
/// when it runs, but has the rank of `tensor` when it is traced.
pub(super) fn broadcast<'a>(
    tensor: &TensorView<'a>,
    scale: &TensorView<'_>,
    planned: &[usize],
) -> Result<Option<TensorView<'a>>, Error> {
    if scale.rank() <= tensor.rank() || scale.rank() != planned.len() {
        return Ok(None);
    }
    let mut sizes: PerAxis<usize> = scale.sizes().iter().copied().collect();
    for (size, &own) in sizes.iter_mut().rev().zip(tensor.sizes().iter().rev()) {
        *size = if own == 1 { *size } else { own };
    }
    tensor.broadcast_to(&sizes).map(Some).map_err(|error| error.at("scale"))
}
