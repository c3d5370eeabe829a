//! The driver's form for bodies that need a whole row, as softmax and norms do.

use core::array::from_fn;
use core::iter::{empty, zip};

use super::operand::{Sink, Source};
use super::port::{Port, Tile};
use super::walk::{Feed, Space, Walk, share};
use crate::kernels::row::{Line, LineMut};
use crate::tensor::PerAxis;
use crate::tensor::axes::Axis;
use crate::{Error, ErrorKind};

/// Writes a row of each output from one of each input. Rows come in any order, and on any thread.
pub(crate) type RowBody<'a, const N: usize, const M: usize> =
    &'a (dyn Fn([Line<'_>; N], [LineMut<'_>; M]) + Sync);

/// Calls `body` for each row of the `sources`, which [broadcast](super::broadcast) to `sizes`.
///
/// A row runs along the dimensions for which `is_along` holds, in row-major order. The first `full`
/// of the `sinks` have these `sizes`. Each of the others has an element for each row, in row-major
/// order, whatever its sizes. `cost` is the work for an element, in bytes copied or what takes as
/// long. This fails, before it writes, only if a source is in place of an out.
#[inline(never)]
pub(crate) fn by_row<const N: usize, const M: usize>(
    sizes: &[usize],
    is_along: &dyn Fn(usize) -> bool,
    sources: [Source<'_>; N],
    (sinks, full): ([Sink<'_>; M], usize),
    cost: usize,
    body: RowBody<'_, N, M>,
) -> Result<(), Error> {
    if sources.iter().any(Source::is_in_place) {
        return Err(ErrorKind::Overlap.at("input"));
    }
    if sinks.iter().all(|sink| sink.layout.len() == 0) {
        return Ok(());
    }
    let dims =
        |along| -> PerAxis<_> { (0..sizes.len()).filter(|&d| is_along(d) == along).collect() };
    let space = Space { sizes, row_dims: &dims(false), column_dims: &dims(true) };
    let whole = space.whole();
    let width = whole.columns.len();

    let mut feeds: [_; N] = from_fn(|i| Feed::blank(&sources[i]));
    let mut ports: [_; M] = from_fn(|out| Port::blank(sinks[out].conversion));
    zip(&mut feeds, &sources)
        .for_each(|(feed, source)| space.lay_out(&mut feed.port, source.layout()));
    for (out, (port, Sink { layout, .. })) in zip(&mut ports, &sinks).enumerate() {
        if out < full {
            space.lay_out(port, layout);
        } else {
            let axes = zip(layout.sizes(), layout.strides());
            port.lay_out(axes.map(|(&size, &step)| Axis { size, strides: [step] }), empty());
        }
    }
    let walk = Walk::new(&feeds, &ports, true);
    let tile_rows = match walk.room() {
        _ if width == 0 => None,
        None => Some(whole.rows.len()),
        Some([best, most]) => (width <= most).then(|| (best / width).max(1)),
    };
    let cost = whole.len().saturating_mul(cost);
    share(&whole, false, cost, &ports, sinks, |part, mut drains| {
        if let Some(rows) = tile_rows {
            return in_tiles(&walk, part, [rows, width], drains, body);
        }
        // A row that the stage cannot hold is read anew, a page at a time, in each pass over it.
        for row in part.rows.clone() {
            let inputs = feeds.each_ref().map(|feed| feed.line(row));
            body(inputs, drains.each_mut().map(|drain| drain.line(row)));
        }
    });
    Ok(())
}

/// Apart, so that the stage is on the stack only while it is in use.
#[inline(never)]
fn in_tiles<const N: usize, const M: usize>(
    walk: &Walk<'_, N, M>,
    part: &Tile,
    shape: [usize; 2],
    drains: [super::walk::Drain<'_>; M],
    body: RowBody<'_, N, M>,
) {
    walk.run(part, shape, true, drains, |_, inputs, outputs| {
        body(inputs.map(Line::whole), outputs.map(LineMut::whole));
    });
}
