//! Laying out the weights of a convolution as [`Filters`](crate::Filters) has them.

use bytemuck::{bytes_of, bytes_of_mut};

use super::filters::{Algorithm, Shape};
use super::window::{Window, check_rank};
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::convolution::winograd::finite_points;
use crate::ops::product::{check_real, zeroed_panels};
use crate::simd::LANES;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView};

/// Packs a `weight` of `f32`, `f16` or `bf16`, whose sizes are those of
/// [`convolution`](crate::convolution), for a `window` and an `algorithm`.
///
/// `out` is contiguous, and has any of those dtypes. It must be `f32` for Winograd's algorithm, and
/// for a depthwise window.
pub fn pack_filters<'o>(
    weight: &TensorView<'_>,
    window: &Window<'_>,
    algorithm: Algorithm,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    pack(weight, window, algorithm, out.into())
}

fn pack(
    weight: &TensorView<'_>,
    window: &Window<'_>,
    algorithm: Algorithm,
    out: Output<'_>,
) -> Result<(), Error> {
    check_real(weight.dtype, "weight")?;
    check_rank(weight).map_err(|error| error.at("weight"))?;
    let ([whole, each], taps) = weight.sizes().split_first_chunk().expect("its rank was checked");
    let groups = window.groups_of(*whole)?;
    let grouped = each.checked_mul(groups).ok_or(ErrorKind::TooLarge.at("weight"))?;
    let channels = if window.is_transposed() { [*whole, grouped] } else { [grouped, *whole] };
    let shape = Shape::new(channels, groups, taps, window, algorithm)?;
    let dtype = if shape.needs_f32(algorithm) { Dtype::Float } else { out.dtype() };
    check_real(dtype, "out")?;
    let rows =
        shape.sets.checked_mul(shape.panels() * LANES).ok_or(ErrorKind::TooLarge.at("out"))?;
    let packed = zeroed_panels(out, dtype, rows, shape.depth)?;
    if weight.is_empty() {
        return Ok(());
    }

    let (reader, rounding) =
        (Reader::new(weight, Dtype::Double), Conversion::new(Dtype::Double, dtype));
    let read = |index: usize| {
        let mut number = 0.0_f64;
        reader.read(&Tile::line(0, index..index + 1), bytes_of_mut(&mut number));
        number
    };
    let mut write = |set: usize, row: usize, step: usize, number: f64| {
        let panel = set * shape.panels() + row / LANES;
        let (at, size) = ((panel * shape.depth + step) * LANES + row % LANES, dtype.element_size());
        rounding.run(bytes_of(&number), &mut packed[at * size..][..size]);
    };
    let (taps, inputs) = (taps.iter().product::<usize>(), channels[0] / groups);
    for filter in 0..whole * each {
        let (group, first, second) =
            (filter / each / (whole / groups), filter / each % (whole / groups), filter % each);
        let (output, input) =
            if window.is_transposed() { (second, first) } else { (first, second) };
        let (set, row) = if shape.is_depthwise { (0, group) } else { (group, output) };
        let Some(side) = algorithm.side() else {
            (0..taps)
                .for_each(|tap| write(set, row, tap * inputs + input, read(filter * taps + tap)));
            continue;
        };
        let weights: [f64; 9] = core::array::from_fn(|tap| read(filter * taps + tap));
        for point in 0..shape.sets {
            let [down, across] =
                [point / (side + 2), point % (side + 2)].map(|at| factors(side, at));
            let terms = weights
                .iter()
                .enumerate()
                .map(|(tap, weight)| down[tap / 3] * across[tap % 3] * weight);
            write(point, row, input, terms.sum());
        }
    }
    Ok(())
}

/// What three neighbouring weights count for at one of Winograd's points. The last is infinity.
fn factors(side: usize, index: usize) -> [f64; 3] {
    let points = finite_points(side);
    let Some(&point) = points.get(index) else { return [0.0, 0.0, 1.0] };
    let distances = points.iter().filter(|&&other| other != point).map(|other| point - other);
    let divisor: f64 = distances.product();
    [1.0, point, point * point].map(|power| power / divisor)
}
