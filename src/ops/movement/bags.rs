//! Sums, means and maxima of the rows that groups of indices name.

use core::iter::zip;
use core::ops::{Add, Div, Mul, Range};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};

use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::ops::indices::{check_rows, expect_integers};
use crate::ops::numbers::within;
use crate::simd::dispatch;
use crate::tensor::axes::{Axis, steps};
use crate::{
    DType, ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, TensorView, TensorViewMut,
};

/// The columns that are worked out at once.
const WIDTH: usize = 256;
/// The indices that are read at once.
const BATCH: usize = 64;

/// What becomes of the rows of a bag. An empty one gives zeros.
#[derive(Clone, Copy, Debug)]
pub enum BagMode<'a> {
    /// Their sum. If a tensor is given, it has a factor for each index, in the dtype of the rows.
    Sum(Option<&'a TensorView<'a>>),
    /// Their mean.
    Mean,
    /// The greatest of each column. As in PyTorch, NaN shows only if the first row has it.
    Max,
}

/// Indices into a table, in consecutive groups. Both tensors have one dimension, of `i64` or `i32`.
#[derive(Clone, Copy, Debug)]
pub struct Bags<'a> {
    /// Those of all bags.
    pub indices: &'a TensorView<'a>,
    /// Where each bag starts among those. They begin at 0, and never fall.
    pub offsets: &'a TensorView<'a>,
    /// Whether the last offset starts no bag, and is the number of indices.
    pub include_last_offset: bool,
    /// An index that is passed over.
    pub padding: Option<usize>,
}

/// Gives a row for each of the `bags`, from the rows of `weight` that it names. Sums are added in
/// order, in `f32` or for `f64` in that, and rounded once.
///
/// ```
/// use etbridge::{BagMode, Bags, TensorView};
///
/// let weight = TensorView::from_slice(&[1.0_f32, 2.0, 4.0], &[3, 1])?;
/// let indices = &TensorView::from_slice(&[0, 2, 1], &[3])?;
/// let offsets = &TensorView::from_slice(&[0, 2], &[2])?;
/// let bags = Bags { indices, offsets, include_last_offset: false, padding: None };
/// let mut out = [0.0_f32; 2];
/// etbridge::embedding_bag(&weight, bags, BagMode::Mean, &mut out)?;
/// assert_eq!(out, [2.5, 2.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn embedding_bag<'o>(
    weight: &TensorView<'_>,
    bags: Bags<'_>,
    mode: BagMode<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (out, mut view) = (out.into(), TensorViewMut::blank());
    let pooling = Pooling::new(weight, bags, mode)?;
    out.expect_dtype(weight.dtype)?;
    out.resize_region(&pooling.sizes, &mut view)?;
    pooling.run(&mut view, None);
    Ok(())
}

/// [`embedding_bag`] with PyTorch's three outs for training: the bag of each index, the size of each
/// bag, and the row of each maximum.
pub(crate) fn embedding_bag_for_training(
    weight: &TensorView<'_>,
    bags: Bags<'_>,
    mode: BagMode<'_>,
    mut outs: [Output<'_>; 4],
) -> Result<(), Error> {
    const NAMES: [&str; 4] = ["out0", "out1", "out2", "out3"];
    let pooling = Pooling::new(weight, bags, mode)?;
    outs[0].expect_dtype(weight.dtype)?;
    if let Some(out) = outs[1..].iter().find(|out| !matches!(out.dtype(), Dtype::Long | Dtype::Int))
    {
        return Err(out.blame(Error::dtype("Int or Long", out.dtype())));
    }
    // PyTorch's sizes depend on the loop that it takes, and differ between a run and an export.
    let mut either = |out: usize, usual: usize, other: usize| {
        [if usual == other || outs[out].check(&[usual]).is_ok() { usual } else { other }]
    };
    let (is_sum, is_max) = (matches!(mode, BagMode::Sum(_)), matches!(mode, BagMode::Max));
    let (count, len) = (pooling.sizes[0], bags.indices.len());
    let owners = either(1, if is_sum && pooling.is_quick() { 0 } else { len }, len);
    let counts = either(2, count, bags.offsets.len());
    let rows: &[usize] =
        if is_max { &pooling.sizes } else { &either(3, count, bags.offsets.len()) };
    let mut views = [(); 4].map(|()| TensorViewMut::blank());
    Output::resize_all(outs, [&pooling.sizes, &owners, &counts, rows], NAMES, &mut views)?;

    let [out, owners, counts, rows] = &mut views;
    counts.data.fill(0);
    rows.data.fill(0);
    owners.data.fill(0);
    let (has_owners, mut owners) = (!owners.is_empty(), Writer::new(owners, Dtype::Long));
    for bag in 0..count {
        let places = pooling.places(bag);
        for run in steps(places.clone(), BATCH).filter(|_| has_owners) {
            owners.write(run.start, cast_slice(&[bag as i64; BATCH][..run.len()]));
        }
        if !is_sum {
            let size = pooling.size(places) as i64;
            Writer::new(counts, Dtype::Long).write(bag, bytes_of(&size));
            if !is_max {
                Writer::new(rows, Dtype::Long).write(bag, bytes_of(&size));
            }
        }
    }
    pooling.run(out, is_max.then(|| Writer::new(rows, Dtype::Long)));
    Ok(())
}

/// A call that has been checked.
struct Pooling<'a> {
    weight: &'a TensorView<'a>,
    bags: Bags<'a>,
    mode: BagMode<'a>,
    indices: Reader<'a>,
    offsets: Reader<'a>,
    /// Those of the result.
    sizes: [usize; 2],
}

impl<'a> Pooling<'a> {
    fn new(weight: &'a TensorView<'a>, bags: Bags<'a>, mode: BagMode<'a>) -> Result<Self, Error> {
        let Bags { indices, offsets, .. } = bags;
        FloatDType::try_from(weight.dtype).map_err(|error| error.at("weight"))?;
        let &[rows, columns] = weight.sizes() else {
            return Err(ErrorKind::Rank { expected: 2, found: weight.rank() }.at("weight"));
        };
        if indices.rank() != 1 {
            return Err(ErrorKind::Rank { expected: 1, found: indices.rank() }.at("indices"));
        }
        check_rows(indices, rows)?;
        expect_integers(offsets).map_err(|error| error.at("offsets"))?;
        let &[starts] = offsets.sizes() else {
            return Err(ErrorKind::Rank { expected: 1, found: offsets.rank() }.at("offsets"));
        };
        let count = starts.checked_sub(bags.include_last_offset.into());
        let sizes = [count.ok_or(Error::invalid("offsets", "a last offset, found none"))?, columns];
        if let BagMode::Sum(Some(factors)) = mode {
            let (expected, found) = (weight.dtype, factors.dtype);
            let fits = if expected == found {
                factors.layout.expect_sizes(&[indices.len()])
            } else {
                Err(ErrorKind::Dtype { expected, found })
            };
            fits.map_err(|kind| kind.at("per_sample_weights"))?;
        }
        let (len, [indices, offsets]) =
            (indices.len(), [indices, offsets].map(|view| Reader::new(view, Dtype::Long)));
        let mut allowed = [0, 0];
        for found in (0..starts).map(|at| read_one::<i64>(&offsets, at)) {
            allowed = [within(found, allowed, "offsets")?, len as i64];
        }
        Ok(Self { weight, bags, mode, indices, offsets, sizes })
    }

    /// Whether PyTorch takes its quick loop.
    fn is_quick(&self) -> bool {
        self.weight.dtype != Dtype::Double
            && self.bags.padding.is_none()
            && !matches!(self.mode, BagMode::Max)
    }

    /// Those of a bag's indices. The last bag has all that are left.
    fn places(&self, bag: usize) -> Range<usize> {
        let is_last = bag + 1 == self.sizes[0];
        self.offset(bag)..if is_last { self.bags.indices.len() } else { self.offset(bag + 1) }
    }

    fn offset(&self, at: usize) -> usize {
        read_one::<i64>(&self.offsets, at) as usize
    }

    /// How many of these places have no padding.
    fn size(&self, places: Range<usize>) -> usize {
        if self.bags.padding.is_none() {
            return places.len();
        }
        let mut size = 0;
        self.for_each_row(places, &mut |_, _| size += 1);
        size
    }

    /// Calls `visit` with the place and the value of each index that is no padding.
    fn for_each_row(&self, places: Range<usize>, visit: &mut dyn FnMut(usize, usize)) {
        let mut buffer = [0_i64; BATCH];
        for batch in steps(places, BATCH) {
            let rows: &[i64] = cast_slice(
                self.indices.lend(&Tile::line(0, batch.clone()), cast_slice_mut(&mut buffer)),
            );
            for (place, &row) in
                zip(batch, rows).filter(|&(_, &row)| Some(row as usize) != self.bags.padding)
            {
                visit(place, row as usize);
            }
        }
    }

    fn run(&self, out: &mut TensorViewMut<'_>, winners: Option<Writer<'_>>) {
        match self.weight.dtype {
            _ if out.is_empty() => {}
            Dtype::Double => self.run_in::<f64>(|size| size as f64, out, winners),
            _ => self.run_in::<f32>(|size| size as f32, out, winners),
        }
    }

    /// ```text
    /// for each bag, for each stretch of columns:
    ///     fold that stretch of each of its rows into the results, and write them
    /// ```
    fn run_in<T>(
        &self,
        to_float: fn(usize) -> T,
        out: &mut TensorViewMut<'_>,
        mut winners: Option<Writer<'_>>,
    ) where
        T: DType + Pod + PartialOrd + Add<Output = T> + Mul<Output = T> + Div<Output = T>,
    {
        let (weight, [count, width]) = (self.weight, self.sizes);
        let axis =
            |dim: usize| [Axis { size: weight.sizes()[dim], strides: [weight.strides()[dim]] }];
        let table = Reader::matrix(
            weight,
            0,
            &axis(0),
            &axis(1),
            Conversion::new(weight.dtype, T::SCALAR_TYPE),
        );
        let factors = if let BagMode::Sum(Some(factors)) = self.mode {
            Some(Reader::new(factors, T::SCALAR_TYPE))
        } else {
            None
        };
        let (mut out, zero) = (Writer::new(out, T::SCALAR_TYPE), to_float(0));
        let (mut buffer, mut results, mut best) = ([zero; WIDTH], [zero; WIDTH], [0_i64; WIDTH]);
        for bag in 0..count {
            let mut places = self.places(bag);
            let divisor = matches!(self.mode, BagMode::Mean)
                .then(|| to_float(self.size(places.clone()).max(1)));
            // PyTorch's quick loop stops at a last offset that falls short, though its divisor does not.
            if self.bags.include_last_offset && self.is_quick() {
                places.end = self.offset(bag + 1);
            }
            for columns in steps(0..width, WIDTH) {
                let (results, best) = (&mut results[..columns.len()], &mut best[..columns.len()]);
                results.fill(zero);
                best.fill(0);
                let mut is_first = true;
                self.for_each_row(places.clone(), &mut |place, row| {
                    let values: &[T] = cast_slice(
                        table.lend(&Tile::line(row, columns.clone()), cast_slice_mut(&mut buffer)),
                    );
                    if matches!(self.mode, BagMode::Max) {
                        for (&value, (result, best)) in zip(values, zip(&mut *results, &mut *best))
                        {
                            let wins = is_first || value > *result;
                            (*result, *best) =
                                if wins { (value, row as i64) } else { (*result, *best) };
                        }
                        is_first = false;
                    } else {
                        let factor = factors
                            .as_ref()
                            .map_or(to_float(1), |factors| read_one(factors, place));
                        dispatch!(|_simd| for (result, &value) in zip(&mut *results, values) {
                            *result = *result + value * factor;
                        });
                    }
                });
                if let Some(divisor) = divisor {
                    results.iter_mut().for_each(|result| *result = *result / divisor);
                }
                out.write(bag * width + columns.start, cast_slice(results));
                if let Some(winners) = &mut winners {
                    winners.write(bag * width + columns.start, cast_slice(best));
                }
            }
        }
    }
}

fn read_one<T: Pod>(reader: &Reader<'_>, at: usize) -> T {
    cast_slice(reader.lend(&Tile::line(0, at..at + 1), cast_slice_mut(&mut [T::zeroed()])))[0]
}
