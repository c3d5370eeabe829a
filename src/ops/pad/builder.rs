//! Describing a pad step by step, with the compiler counting the steps.

use core::fmt;
use core::marker::PhantomData;

use super::amounts::Mode;
use super::built::{Attributes, Fill, NoRegion, Pad};
use crate::tensor::PerAxis;
use crate::{DType, Error, Scalar, TensorView};

/// The state of a part that has yet to be given.
#[derive(Clone, Copy)]
pub struct Unset;

/// The state of a part that has been given.
#[derive(Clone, Copy)]
pub struct Set;

#[diagnostic::on_unimplemented(
    message = "this part of the pad is set already",
    label = "each part is set once, and there is one fill"
)]
pub trait Vacant {}

impl Vacant for Unset {}

/// Builds a [`Pad`], after MLIR's `tensor.pad`.
///
/// [`source`](Self::source), [`low`](Self::low), [`high`](Self::high) and one fill are required.
/// Parts come in any order, and each only once: the type parameters record which have come.
///
/// ```
/// use etbridge::{PadBuilder, TensorView};
///
/// let source = TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let pad = PadBuilder::new()
///     .source(&source)
///     .low(&[1, 0])
///     .high(&[-1, 1])
///     .region(|index| -10 * index[0] as i32 - index[1] as i32)
///     .build()?;
/// let mut out = [0; 6];
/// pad.run_into(&mut out)?;
/// assert_eq!((pad.sizes(), out), (&[2, 3][..], [0, -1, -2, 1, 2, -12]));
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct PadBuilder<
    'a,
    Source = Unset,
    Low = Unset,
    High = Unset,
    Filling = Unset,
    StaticLow = Unset,
    StaticHigh = Unset,
    Shape = Unset,
    NoFold = Unset,
> {
    parts: Parts<'a>,
    fill: Filling,
    state: PhantomData<(Source, Low, High, StaticLow, StaticHigh, Shape, NoFold)>,
}

#[derive(Clone, Debug, Default)]
struct Parts<'a> {
    source: Option<TensorView<'a>>,
    dynamic: [PerAxis<i64>; 2],
    attributes: Attributes,
    /// The first list that was too long, for `build` to report.
    error: Option<Error>,
}

impl Parts<'_> {
    fn list<T: Copy + Default>(&mut self, items: &[T], name: &'static str) -> PerAxis<T> {
        match PerAxis::<T>::with_rank(items.len()) {
            Ok(_) => items.iter().copied().collect(),
            Err(error) => {
                self.error.get_or_insert(error.at(name));
                PerAxis::new()
            }
        }
    }
}

impl PadBuilder<'_> {
    /// A builder with nothing set.
    pub fn new() -> Self {
        Self { parts: Parts::default(), fill: Unset, state: PhantomData }
    }
}

impl Default for PadBuilder<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, Source, Low, High, Filling, StaticLow, StaticHigh, Shape, NoFold>
    PadBuilder<'a, Source, Low, High, Filling, StaticLow, StaticHigh, Shape, NoFold>
{
    /// The tensor to pad.
    ///
    /// ```
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x);
    /// ```
    /// ```compile_fail,E0277
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x).source(&x);
    /// ```
    pub fn source(
        mut self,
        source: &TensorView<'a>,
    ) -> PadBuilder<'a, Set, Low, High, Filling, StaticLow, StaticHigh, Shape, NoFold>
    where
        Source: Vacant,
    {
        self.parts.source = Some(*source);
        self.advance()
    }

    /// What to add before each dimension, the first one first. Negative amounts crop.
    ///
    /// With [`static_low`](Self::static_low), it may hold only the entries left dynamic there.
    ///
    /// ```
    /// etbridge::PadBuilder::new().low(&[1]);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().low(&[1]).low(&[1]);
    /// ```
    pub fn low(
        mut self,
        amounts: &[i64],
    ) -> PadBuilder<'a, Source, Set, High, Filling, StaticLow, StaticHigh, Shape, NoFold>
    where
        Low: Vacant,
    {
        self.parts.dynamic[0] = self.parts.list(amounts, "low");
        self.advance()
    }

    /// What to add after each dimension, as in [`low`](Self::low).
    ///
    /// ```
    /// etbridge::PadBuilder::new().high(&[1]);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().high(&[1]).high(&[1]);
    /// ```
    pub fn high(
        mut self,
        amounts: &[i64],
    ) -> PadBuilder<'a, Source, Low, Set, Filling, StaticLow, StaticHigh, Shape, NoFold>
    where
        High: Vacant,
    {
        self.parts.dynamic[1] = self.parts.list(amounts, "high");
        self.advance()
    }

    /// Fixes the amount before each dimension for every run, but where the entry is `None`.
    ///
    /// ```
    /// etbridge::PadBuilder::new().static_low(&[None]);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().static_low(&[None]).static_low(&[None]);
    /// ```
    pub fn static_low(
        mut self,
        amounts: &[Option<i64>],
    ) -> PadBuilder<'a, Source, Low, High, Filling, Set, StaticHigh, Shape, NoFold>
    where
        StaticLow: Vacant,
    {
        self.parts.attributes.static_amounts[0] = Some(self.parts.list(amounts, "static_low"));
        self.advance()
    }

    /// Fixes the amount after each dimension for every run, but where the entry is `None`.
    ///
    /// ```
    /// etbridge::PadBuilder::new().static_high(&[None]);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().static_high(&[None]).static_high(&[None]);
    /// ```
    pub fn static_high(
        mut self,
        amounts: &[Option<i64>],
    ) -> PadBuilder<'a, Source, Low, High, Filling, StaticLow, Set, Shape, NoFold>
    where
        StaticHigh: Vacant,
    {
        self.parts.attributes.static_amounts[1] = Some(self.parts.list(amounts, "static_high"));
        self.advance()
    }

    /// Declares the sizes of the result. A source and amounts that give others are refused.
    ///
    /// ```
    /// etbridge::PadBuilder::new().result(&[4]);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().result(&[4]).result(&[4]);
    /// ```
    pub fn result(
        mut self,
        sizes: &[usize],
    ) -> PadBuilder<'a, Source, Low, High, Filling, StaticLow, StaticHigh, Set, NoFold>
    where
        Shape: Vacant,
    {
        self.parts.attributes.result = Some(self.parts.list(sizes, "result"));
        self.advance()
    }

    /// Copies the source even if every amount is zero.
    ///
    /// ```
    /// etbridge::PadBuilder::new().nofold();
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().nofold().nofold();
    /// ```
    pub fn nofold(
        mut self,
    ) -> PadBuilder<'a, Source, Low, High, Filling, StaticLow, StaticHigh, Shape, Set>
    where
        NoFold: Vacant,
    {
        self.parts.attributes.nofold = true;
        self.advance()
    }

    /// Fills with `value`, as [`constant_pad`](crate::constant_pad) does.
    ///
    /// ```
    /// etbridge::PadBuilder::new().constant(0);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().constant(0).constant(0);
    /// ```
    pub fn constant(
        self,
        value: impl Into<Scalar>,
    ) -> PadBuilder<'a, Source, Low, High, Fill<NoRegion>, StaticLow, StaticHigh, Shape, NoFold>
    where
        Filling: Vacant,
    {
        self.fill(Mode::Constant(value.into()), None)
    }

    /// Fills as [`reflection_pad`](crate::reflection_pad) does.
    ///
    /// ```
    /// etbridge::PadBuilder::new().reflect();
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().constant(0).reflect();
    /// ```
    pub fn reflect(
        self,
    ) -> PadBuilder<'a, Source, Low, High, Fill<NoRegion>, StaticLow, StaticHigh, Shape, NoFold>
    where
        Filling: Vacant,
    {
        self.fill(Mode::Reflect, None)
    }

    /// Fills as [`replication_pad`](crate::replication_pad) does.
    ///
    /// ```
    /// etbridge::PadBuilder::new().replicate();
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().constant(0).replicate();
    /// ```
    pub fn replicate(
        self,
    ) -> PadBuilder<'a, Source, Low, High, Fill<NoRegion>, StaticLow, StaticHigh, Shape, NoFold>
    where
        Filling: Vacant,
    {
        self.fill(Mode::Replicate, None)
    }

    /// Fills as [`circular_pad`](crate::circular_pad) does.
    ///
    /// ```
    /// etbridge::PadBuilder::new().circular();
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().constant(0).circular();
    /// ```
    pub fn circular(
        self,
    ) -> PadBuilder<'a, Source, Low, High, Fill<NoRegion>, StaticLow, StaticHigh, Shape, NoFold>
    where
        Filling: Vacant,
    {
        self.fill(Mode::Circular, None)
    }

    /// Fills each element of the border with what `region` gives for its index in the output.
    ///
    /// It is called once for each, in row-major order, and `T` is the source's element type.
    ///
    /// ```
    /// etbridge::PadBuilder::new().region(|_| 0);
    /// ```
    /// ```compile_fail,E0277
    /// etbridge::PadBuilder::new().reflect().region(|_| 0);
    /// ```
    pub fn region<T: DType, F: Fn(&[usize]) -> T>(
        self,
        region: F,
    ) -> PadBuilder<'a, Source, Low, High, Fill<F>, StaticLow, StaticHigh, Shape, NoFold>
    where
        Filling: Vacant,
    {
        self.fill(Mode::Constant(Scalar::Int(0)), Some(region))
    }

    fn fill<F>(
        self,
        mode: Mode,
        region: Option<F>,
    ) -> PadBuilder<'a, Source, Low, High, Fill<F>, StaticLow, StaticHigh, Shape, NoFold> {
        PadBuilder { parts: self.parts, fill: Fill { mode, region }, state: PhantomData }
    }

    /// The same parts, in the state that the caller returns.
    fn advance<A, B, C, D, E, F, G>(self) -> PadBuilder<'a, A, B, C, Filling, D, E, F, G> {
        PadBuilder { parts: self.parts, fill: self.fill, state: PhantomData }
    }
}

impl<'a, T: DType, F: Fn(&[usize]) -> T, StaticLow, StaticHigh, Shape, NoFold>
    PadBuilder<'a, Set, Set, Set, Fill<F>, StaticLow, StaticHigh, Shape, NoFold>
{
    /// Checks the pad. This method exists only once the source, both amounts and the fill are set.
    ///
    /// ```
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x).low(&[1]).high(&[1]).reflect().build().unwrap();
    /// ```
    /// ```compile_fail,E0599
    /// etbridge::PadBuilder::new().low(&[1]).high(&[1]).reflect().build().unwrap();
    /// ```
    /// ```compile_fail,E0599
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x).high(&[1]).reflect().build().unwrap();
    /// ```
    /// ```compile_fail,E0599
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x).low(&[1]).reflect().build().unwrap();
    /// ```
    /// ```compile_fail,E0599
    /// # let x = etbridge::TensorView::from_slice(&[1, 2], &[2]).unwrap();
    /// etbridge::PadBuilder::new().source(&x).low(&[1]).high(&[1]).build().unwrap();
    /// ```
    pub fn build(self) -> Result<Pad<'a, F>, Error> {
        let Parts { source, dynamic: [low, high], attributes, error } = &self.parts;
        error.map_or(Ok(()), Err)?;
        let source = source.as_ref().expect("the builder's type says that the source is set");
        Pad::new(source, [low, high], attributes, self.fill)
    }
}

impl<A, B, C, D, E, F, G, H> fmt::Debug for PadBuilder<'_, A, B, C, D, E, F, G, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PadBuilder").field(&self.parts).finish()
    }
}
