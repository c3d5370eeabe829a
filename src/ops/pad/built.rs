//! A pad that has been built and checked.

use core::fmt;
use core::iter::zip;

use super::amounts::{Amount, Mode};
use super::engine;
use crate::kernels::pad::Border;
use crate::tensor::{Layout, PerAxis};
use crate::{DType, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// The type of the closure in a pad that has none.
pub(super) type NoRegion = fn(&[usize]) -> bool;

/// For each dimension a fixed amount, or `None` for a dynamic one.
pub(super) type StaticAmounts = PerAxis<Option<i64>>;

const SIDES: [&str; 2] = ["low", "high"];
const STATIC_SIDES: [&str; 2] = ["static_low", "static_high"];

/// What a pad keeps, whichever source it runs on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attributes {
    pub static_amounts: [Option<StaticAmounts>; 2],
    pub result: Option<PerAxis<usize>>,
    pub nofold: bool,
}

/// The state of a [`PadBuilder`](crate::PadBuilder) that has its fill.
#[derive(Clone, Copy)]
pub struct Fill<F> {
    pub(super) mode: Mode,
    /// Overwrites the border, which `mode` then only clears.
    pub(super) region: Option<F>,
}

/// A checked pad of one source, from [`PadBuilder`](crate::PadBuilder). `F` is its region, if any.
///
/// ```
/// use etbridge::{PadBuilder, TensorView};
///
/// // Pads any sequence to four elements: one in front, and as many as it takes behind.
/// let (short, long) = (TensorView::from_slice(b"a", &[1])?, TensorView::from_slice(b"xyz", &[3])?);
/// let pad = PadBuilder::new().static_low(&[Some(1)]).result(&[4]).constant(b'.');
/// let pad = pad.source(&short).low(&[]).high(&[2]).build()?;
///
/// let mut out = [0; 4];
/// pad.run_into(&mut out)?;
/// assert_eq!(&out, b".a..");
/// pad.with_operands(&long, &[], &[0])?.run_into(&mut out)?;
/// assert_eq!(&out, b".xyz");
/// assert!(pad.with_source(&long).is_err());
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone)]
pub struct Pad<'a, F = NoRegion> {
    checked: Checked<'a>,
    fill: Fill<F>,
}

/// The part of a [`Pad`] that does not depend on the type of its region.
#[derive(Clone)]
struct Checked<'a> {
    source: TensorView<'a>,
    attributes: Attributes,
    amounts: PerAxis<Amount>,
    sizes: PerAxis<usize>,
    border: Border,
}

impl<'a, T: DType, F: Fn(&[usize]) -> T> Pad<'a, F> {
    pub(super) fn new(
        source: &TensorView<'a>,
        dynamic: [&[i64]; 2],
        attributes: &Attributes,
        fill: Fill<F>,
    ) -> Result<Self, Error> {
        if fill.region.is_some() && T::SCALAR_TYPE != source.dtype() {
            return Err(
                ErrorKind::Dtype { expected: source.dtype(), found: T::SCALAR_TYPE }.at("region")
            );
        }
        Ok(Self { checked: Checked::new(source, dynamic, attributes, fill.mode)?, fill })
    }

    /// The sizes of the result.
    pub fn sizes(&self) -> &[usize] {
        &self.checked.sizes
    }

    /// The source itself, if every amount is zero and `nofold` is not set.
    pub fn folded(&self) -> Option<TensorView<'a>> {
        let Checked { source, attributes, amounts, .. } = &self.checked;
        (!attributes.nofold && amounts.iter().all(|&amount| amount == [0, 0])).then_some(*source)
    }

    /// Writes the result to `out`, even where it could be [`folded`](Self::folded).
    pub fn run_into<'o>(&self, out: impl Into<Output<'o>>) -> Result<(), Error> {
        let out = &mut self.checked.run(out.into())?;
        if let Some(region) = &self.fill.region {
            self.checked.visit_border(out, &|index, element| {
                element.copy_from_slice(bytemuck::bytes_of(&region(index)));
            });
        }
        Ok(())
    }

    /// The result: the source if the pad folds, and else a new row-major tensor.
    ///
    /// ```
    /// use etbridge::{PadBuilder, Padded, TensorView};
    ///
    /// let source = TensorView::from_slice(&[1, 2], &[2])?;
    /// let nothing = PadBuilder::new().source(&source).low(&[0]).high(&[0]).reflect();
    /// assert!(matches!(nothing.clone().build()?.run()?, Padded::Borrowed(_)));
    /// assert!(matches!(nothing.nofold().build()?.run()?, Padded::Owned(_)));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    #[cfg(feature = "alloc")]
    pub fn run(&self) -> Result<Padded<'a>, Error> {
        if let Some(source) = self.folded() {
            return Ok(Padded::Borrowed(source));
        }
        let mut tensor = crate::Tensor::new(self.checked.source.dtype());
        self.run_into(&mut tensor)?;
        Ok(Padded::Owned(tensor))
    }

    /// The same pad of another source of the same rank, checked anew.
    pub fn with_source<'b>(&self, source: &TensorView<'b>) -> Result<Pad<'b, F>, Error>
    where
        F: Clone,
    {
        let amounts = &self.checked.amounts;
        if source.rank() != amounts.len() {
            return Err(
                ErrorKind::Rank { expected: amounts.len(), found: source.rank() }.at("source")
            );
        }
        let [low, high]: [PerAxis<i64>; 2] =
            [0, 1].map(|side| amounts.iter().map(|amount| amount[side]).collect());
        self.with_operands(source, &low, &high)
    }

    /// [`with_source`](Self::with_source), with other dynamic amounts too. Static ones stay.
    pub fn with_operands<'b>(
        &self,
        source: &TensorView<'b>,
        low: &[i64],
        high: &[i64],
    ) -> Result<Pad<'b, F>, Error>
    where
        F: Clone,
    {
        Pad::new(source, [low, high], &self.checked.attributes, self.fill.clone())
    }
}

impl<'a> Checked<'a> {
    fn new(
        source: &TensorView<'a>,
        dynamic: [&[i64]; 2],
        attributes: &Attributes,
        mode: Mode,
    ) -> Result<Self, Error> {
        let all_dynamic = StaticAmounts::with_rank(source.rank())?;
        let mut amounts = PerAxis::with_rank(source.rank())?;
        for (side, fixed) in attributes.static_amounts.iter().enumerate() {
            resolve(side, fixed.as_ref().unwrap_or(&all_dynamic), dynamic[side], &mut amounts)?;
        }
        let mut sizes = PerAxis::new();
        let border = mode.check(source, &amounts, SIDES, &mut sizes)?;
        Layout::contiguous(&sizes).map_err(|error| error.at("result"))?;
        if let Some(declared) = &attributes.result {
            let declared = Layout::contiguous(declared).map_err(|error| error.at("result"))?;
            declared.expect_sizes(&sizes).map_err(|kind| kind.at("result"))?;
        }
        Ok(Self { source: *source, attributes: *attributes, amounts, sizes, border })
    }

    fn run<'o>(&self, out: Output<'o>) -> Result<TensorViewMut<'o>, Error> {
        out.expect_dtype(self.source.dtype())?;
        let mut view = TensorViewMut::blank();
        out.resize_into(&self.sizes, &mut view)?;
        engine::run(&self.source, &self.amounts, &self.border, &mut view);
        Ok(view)
    }

    /// Calls `visit` with the index and the bytes of each element of the border, row-major.
    fn visit_border(&self, out: &mut TensorViewMut<'_>, visit: &dyn Fn(&[usize], &mut [u8])) {
        let Some(last) = self.sizes.len().checked_sub(1) else { return };
        let middle = |dim: usize| {
            let [before, after] = self.amounts[dim].map(|amount| amount.max(0) as usize);
            before..self.sizes[dim] - after
        };
        let size = out.dtype.element_size();
        let mut index: PerAxis<usize> = self.sizes.iter().map(|_| 0).collect();
        while let Some(offset) = out.layout.offset(&index) {
            if (0..=last).all(|dim| middle(dim).contains(&index[dim])) {
                index[last] = middle(last).end;
            } else {
                visit(&index, &mut out.data[offset as usize * size..][..size]);
                index[last] += 1;
            }
            for dim in (1..=last).rev() {
                if index[dim] == self.sizes[dim] {
                    (index[dim - 1], index[dim]) = (index[dim - 1] + 1, 0);
                }
            }
        }
    }
}

/// Sets one side of `amounts`. `given` has the entries that `fixed` lacks, or all of them.
fn resolve(
    side: usize,
    fixed: &[Option<i64>],
    given: &[i64],
    amounts: &mut [Amount],
) -> Result<(), Error> {
    let length = |expected, found| ErrorKind::Length { expected, found };
    if fixed.len() != amounts.len() {
        return Err(length(amounts.len(), fixed.len()).at(STATIC_SIDES[side]));
    }
    let is_whole = given.len() == fixed.len();
    let dynamic = fixed.iter().filter(|entry| entry.is_none()).count();
    if !is_whole && given.len() != dynamic {
        return Err(length(dynamic, given.len()).at(SIDES[side]));
    }
    let mut given = given.iter().copied();
    for (dim, (amount, &fixed)) in zip(amounts, fixed).enumerate() {
        let entry = if is_whole || fixed.is_none() { given.next() } else { fixed };
        let found = entry.expect("the entries were counted");
        if let Some(limit) = fixed.filter(|&fixed| fixed != found) {
            let (expected, dim) = ("the static amount", dim as u8);
            return Err(ErrorKind::LimitInDimension { expected, limit, dim, found }.at(SIDES[side]));
        }
        amount[side] = found;
    }
    Ok(())
}

impl<F> fmt::Debug for Pad<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Checked { source, amounts, .. } = &self.checked;
        f.debug_struct("Pad")
            .field("source", source)
            .field("amounts", amounts)
            .finish_non_exhaustive()
    }
}

/// What [`Pad::run`] gives.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "borrowing must not allocate")]
pub enum Padded<'a> {
    /// The source, since nothing was added or cropped.
    Borrowed(TensorView<'a>),
    /// A new tensor.
    Owned(crate::Tensor),
}

#[cfg(feature = "alloc")]
impl Padded<'_> {
    /// The result, to read.
    pub fn view(&self) -> TensorView<'_> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Owned(tensor) => tensor.view(),
        }
    }
}
