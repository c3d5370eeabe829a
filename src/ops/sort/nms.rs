//! Non-maximum suppression.
//!
//! ```text
//! until every box is kept or suppressed:
//!     in one pass over those that are neither:
//!         suppress what overlaps the boxes that were kept last
//!         find a batch of the best that remain
//!     keep each of the batch, from the best, that none of it which was kept suppresses
//! ```
//!
//! The size of the result is known only at the end, so the stack has a bit for each box.

use bytemuck::{bytes_of_mut, cast_slice, cast_slice_mut};

use super::Direction;
use super::keys::{Keys, PAGE, Source};
use super::ranking::{sort_words, word};
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::real::Real;
use crate::kernels::sort::boxes::{BATCH, Boxes};
use crate::kernels::with_buffer;
use crate::ops::lines::along;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

const MOST_BOXES: usize = 1 << 17;

/// The indices of the boxes that no better one which is kept overlaps by more than `iou_threshold`,
/// from the best, as torchvision's `nms` gives them.
///
/// `boxes` has a row of left, top, right and bottom for each of the `scores`, of which there are at
/// most 131,072. The overlap is the area of the intersection over that of the union. `out` is `i64`.
///
/// ```
/// use etbridge::{ET_ScalarType, Tensor, TensorView};
///
/// let corners = [0.0_f32, 0.0, 4.0, 4.0, 0.0, 1.0, 4.0, 4.0, 3.0, 3.0, 5.0, 5.0];
/// let boxes = TensorView::from_slice(&corners, &[3, 4])?;
/// let scores = TensorView::from_slice(&[0.8_f32, 0.9, 0.1], &[3])?;
/// let mut kept = Tensor::new(ET_ScalarType::Long);
/// etbridge::nms(&boxes, &scores, 0.5, &mut kept)?;
/// assert_eq!(kept.as_slice::<i64>()?, [1, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn nms<'o>(
    boxes: &TensorView<'_>,
    scores: &TensorView<'_>,
    iou_threshold: f64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(boxes, scores, iou_threshold, out.into())
}

fn run(
    boxes: &TensorView<'_>,
    scores: &TensorView<'_>,
    threshold: f64,
    out: Output<'_>,
) -> Result<(), Error> {
    let count = check(boxes, scores)?;
    out.expect_dtype(Dtype::Long)?;
    let mut view = TensorViewMut::blank();
    if count == 0 {
        return out.resize_into(&[0], &mut view);
    }
    let axis = along(&scores.layout, 0);
    let source = Source::new(scores, &[], &[axis], Direction::Descending);
    with_buffer::<{ MOST_BOXES / 8 }, _>(count.div_ceil(8), |bits| {
        let mut suppressed = Marks(bits);
        source.with_keys(|keys| {
            let kept = if boxes.dtype == Dtype::Double {
                suppress(boxes, keys, threshold, &mut suppressed)
            } else {
                // An `f32` is above the threshold just if it is above the next `f32` down from that.
                let near = threshold as f32;
                let below = if f64::from(near) > threshold { near.next_down() } else { near };
                suppress(boxes, keys, below, &mut suppressed)
            };
            out.resize_into(&[kept], &mut view)?;
            let words: &mut [u64] = cast_slice_mut(view.data);
            let mut slots = words.iter_mut();
            keys.scan(0, |first, page| {
                let kept = (first..).zip(page).filter(|&(index, _)| !suppressed.has(index));
                kept.zip(&mut slots).for_each(|((index, &key), slot)| *slot = word(index, key));
            });
            sort_words(words, source.encoding, (scores, 0, axis.strides[0]));
            Ok(())
        })
    })
}

/// Gives the number of boxes.
fn check(boxes: &TensorView<'_>, scores: &TensorView<'_>) -> Result<usize, Error> {
    let count = boxes.sizes().first().copied().unwrap_or(0);
    for (tensor, sizes, name) in [(boxes, &[count, 4][..], "boxes"), (scores, &[count], "scores")] {
        if !tensor.dtype.is_floating_point() {
            return Err(Error::dtype("floats", tensor.dtype).at(name));
        }
        tensor.layout.expect_sizes(sizes).map_err(|kind| kind.at(name))?;
    }
    if count > MOST_BOXES {
        let (limit, found) = (MOST_BOXES as i64, count as i64);
        return Err(ErrorKind::Limit { expected: "a number of at most", limit, found }.at("boxes"));
    }
    Ok(count)
}

/// A bit for each box.
struct Marks<'a>(&'a mut [u8]);

impl Marks<'_> {
    fn has(&self, index: usize) -> bool {
        self.0[index / 8] >> (index % 8) & 1 == 1
    }

    fn set(&mut self, index: usize) {
        self.0[index / 8] |= 1 << (index % 8);
    }
}

/// The key of a box's score, and its index. The least is the best.
type Rank = (u64, usize);

/// The best ranks among those that it is offered.
struct Batch {
    ranks: [Rank; 2 * BATCH],
    len: usize,
    /// One that is known to be too poor.
    bound: Rank,
}

impl Batch {
    fn offer(&mut self, rank: Rank) {
        if rank < self.bound {
            self.ranks[self.len] = rank;
            self.len += 1;
            if self.len == self.ranks.len() {
                self.ranks.sort_unstable();
                (self.len, self.bound) = (BATCH, self.ranks[BATCH]);
            }
        }
    }

    fn best(&mut self) -> &[Rank] {
        self.ranks[..self.len].sort_unstable();
        &self.ranks[..self.len.min(BATCH)]
    }
}

/// Marks the boxes that are suppressed, and gives the number of the others.
#[inline(never)]
fn suppress<T: Real>(
    boxes: &TensorView<'_>,
    keys: &mut Keys<'_>,
    threshold: T,
    suppressed: &mut Marks<'_>,
) -> usize {
    let [down, across] = [0, 1].map(|dim| [along(&boxes.layout, dim)]);
    let conversion = Conversion::new(boxes.dtype, T::SCALAR_TYPE);
    let reader = Reader::matrix(boxes, 0, &down, &across, conversion);
    let mut stage = [[T::ZERO; 4]; PAGE];
    let (mut latest, mut decided, mut kept) = (Boxes::new(threshold), None, 0);
    loop {
        let mut batch = Batch { ranks: [(0, 0); 2 * BATCH], len: 0, bound: (u64::MAX, usize::MAX) };
        keys.scan(0, |first, page| {
            let tile = Tile { rows: first..first + page.len(), columns: 0..4 };
            let corners: &[[T; 4]] = cast_slice(reader.lend(&tile, cast_slice_mut(&mut stage)));
            for ((index, &key), &corners) in (first..).zip(page).zip(corners) {
                match !suppressed.has(index) && Some((key, index)) > decided {
                    true if latest.suppress(corners) => suppressed.set(index),
                    true => batch.offer((key, index)),
                    false => {}
                }
            }
        });
        latest = Boxes::new(threshold);
        let best = batch.best();
        for &(_, index) in best {
            let mut corners = [T::ZERO; 4];
            reader.read(&Tile::line(index, 0..4), bytes_of_mut(&mut corners));
            if latest.suppress(corners) {
                suppressed.set(index);
            } else {
                latest.push(corners);
                kept += 1;
            }
        }
        if best.len() < BATCH {
            return kept;
        }
        decided = best.last().copied();
    }
}
