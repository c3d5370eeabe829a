//! The driver's form for bodies that treat every element alike, so that any run will do.

use core::array::from_fn;
use core::iter::zip;

use super::operand::{Sink, Source};
use super::port::Port;
use super::walk::{Body, Feed, Space, Walk, share};
use crate::tensor::{Layout, PerAxis};
use crate::{Error, ErrorKind};

/// Rows of so many adjacent elements are worth a call of the body each.
const LONG_ROW: usize = 256;
/// So many are enough, if that spares filling in parameters.
const STEADY_ROW: usize = 64;
/// The rows of a tile that is transposed: two cache lines of `f32` from each column.
const BAND: usize = 32;

/// Sets each element of the `sinks`, which have the same sizes, from those of the `sources` at its
/// index, which [broadcast](super::broadcast) to them. The walk follows the first sink's memory.
///
/// `cost` is the work for an element, in bytes copied or what takes as long. This fails, before it
/// writes, only if a source is in place of an out that is not among the sinks.
#[inline(never)]
pub(crate) fn by_element<const N: usize, const M: usize>(
    sources: [Source<'_>; N],
    sinks: [Sink<'_>; M],
    cost: usize,
    body: Body<'_, N, M>,
) -> Result<(), Error> {
    let out = sinks[0].layout;
    if out.len() == 0 {
        return Ok(());
    }
    let mut feeds: [_; N] = from_fn(|i| Feed::blank(&sources[i]));
    for (feed, source) in zip(&mut feeds, &sources).filter(|(_, source)| source.is_in_place()) {
        let is_same = |sink: &Sink<'_>| source.stands_for(sink);
        feed.alias = Some(sinks.iter().position(is_same).ok_or(ErrorKind::Overlap.at("input"))?);
    }

    let dims: PerAxis<usize> = out.memory_order().filter(|&dim| out.sizes()[dim] > 1).collect();
    let layouts = sources.iter().map(Source::layout).chain(sinks.iter().map(|sink| sink.layout));
    let mut cut = Cut::default();
    layouts.for_each(|layout| cut.consider(layout, out.sizes(), &dims));
    let (row_dims, column_dims) = dims.split_at(cut.transposed.unwrap_or(cut.run));
    let space = Space { sizes: out.sizes(), row_dims, column_dims };
    let whole = space.whole();
    let (rows, width) = (whole.rows.len(), whole.columns.len());

    let mut ports: [_; M] = from_fn(|out| Port::blank(sinks[out].conversion));
    zip(&mut feeds, &sources)
        .for_each(|(feed, source)| space.lay_out(&mut feed.port, source.layout()));
    zip(&mut ports, &sinks).for_each(|(port, sink)| space.lay_out(port, sink.layout));
    let is_steady = |(feed, source): (&Feed, &Source)| !source.is_parameter || feed.port.repeats();
    if width >= STEADY_ROW && zip(&feeds, &sources).all(is_steady) {
        let parameters = zip(&mut feeds, &sources).filter(|(_, source)| source.is_parameter);
        parameters.for_each(|(feed, _)| feed.port.narrow());
    }
    let walk = Walk::new(&feeds, &ports, width >= LONG_ROW);
    let shape = match walk.room() {
        Some([cells, _]) if out.len() > cells => {
            tile_shape(cells, if cut.transposed.is_some() { rows.min(BAND) } else { 1 }, width)
        }
        _ => [rows, width],
    };
    share(&whole, true, out.len().saturating_mul(cost), &ports, sinks, |part, drains| {
        walk.run(part, shape, false, drains, body);
    });
    Ok(())
}

/// Where the dimensions that count rows end, and those that count columns begin.
#[derive(Default)]
struct Cut {
    /// From here on, every operand steps evenly.
    run: usize,
    /// Just inside the dimension along which an operand has nearer elements than along the last.
    transposed: Option<usize>,
}

impl Cut {
    #[inline(never)]
    fn consider(&mut self, layout: &Layout, sizes: &[usize], dims: &[usize]) {
        let stride = |place: usize| layout.broadcast_stride(sizes.len(), dims[place]);
        let Some(last) = dims.len().checked_sub(1) else { return };
        let is_break =
            |&place: &usize| stride(place - 1) != stride(place) * sizes[dims[place]] as isize;
        self.run = (self.run + 1..=last).rfind(is_break).unwrap_or(self.run);

        let distance = |place: &usize| stride(*place).unsigned_abs();
        if distance(&last) > 1 {
            let nearer = (0..last).filter(|place| (1..distance(&last)).contains(&distance(place)));
            self.transposed = nearer.min_by_key(distance).map(|at| at + 1).or(self.transposed);
        }
    }
}

/// The rows and columns of a tile of about `cells` elements and at least `band` rows. Where it is
/// cut, it is cut between whole vectors.
fn tile_shape(cells: usize, band: usize, width: usize) -> [usize; 2] {
    let whole_vectors = |count: usize| if count > 16 { count / 16 * 16 } else { count.max(1) };
    let columns = if width * band <= cells { width } else { whole_vectors(cells / band) };
    [whole_vectors(cells / columns), columns]
}
