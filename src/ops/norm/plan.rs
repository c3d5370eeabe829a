//! Checking a norm's tensors, and choosing the way through them.

use bytemuck::cast_slice_mut;

use super::adjacent::{self, floats, optional_floats, takes_floats};
use super::check::{check_companion, check_parameter, compute_dtype};
use super::pixels::Images;
use crate::driver::{by_element, by_row};
use crate::kernels::norm::activate;
use crate::kernels::norm::adjacent::Rows;
use crate::kernels::norm::moments::{Measure, Normalizer};
use crate::tensor::{Layout, PerAxis};
use crate::{Activation, ET_ScalarType as Dtype, Error, Input, Output, TensorView, TensorViewMut};

/// The work for an element, in bytes copied or what takes as long.
pub(super) const COST: usize = 12;

/// What becomes of a row.
pub(super) struct Formula<'a> {
    pub normalizer: Normalizer,
    /// The weight and the bias.
    pub affine: [Option<&'a TensorView<'a>>; 2],
    pub activation: Activation,
}

impl<'a> Formula<'a> {
    pub fn new(measure: Measure, affine: [Option<&'a TensorView<'a>>; 2], eps: f64) -> Self {
        Self { normalizer: Normalizer { measure, eps }, affine, activation: Activation::None }
    }
}

/// Which elements make a row.
#[derive(Clone, Copy)]
pub(super) enum Span {
    /// The last dimensions.
    Last,
    /// One of so many groups of an item's channels.
    Groups(usize),
    /// A channel of all items.
    Batch,
}

/// The shapes of a norm.
pub(super) struct Plan<'a> {
    /// The sizes that the weight and the bias must have.
    pub parameters: &'a [usize],
    /// The sizes of the statistics.
    pub stats: PerAxis<usize>,
    /// The sizes that the input and the out are viewed with.
    pub sizes: &'a [usize],
    /// The sizes that the weight and the bias are viewed with, to broadcast to those.
    pub spread: PerAxis<usize>,
    /// A bit for each of those dimensions along which a row runs.
    pub along: u32,
    pub span: Span,
}

impl Plan<'_> {
    pub fn run<'o>(
        &self,
        input: &TensorView<'_>,
        formula: &Formula<'_>,
        out: Output<'o>,
        stats: Option<[Output<'o>; 2]>,
    ) -> Result<(), Error> {
        let Formula { normalizer, affine: [weight, bias], activation } = *formula;
        let dtype = compute_dtype(input, "input")?;
        check_parameter(input, weight, self.parameters, "weight")?;
        check_parameter(input, bias, self.parameters, "bias")?;
        out.expect_dtype(input.dtype())?;
        let has_stats = stats.is_some();
        let views = &mut core::array::from_fn(|_| TensorViewMut::blank());
        if let Some([mean, rstd]) = stats {
            for (stat, name) in [(&mean, "mean"), (&rstd, "rstd")] {
                check_companion(input.dtype(), stat.dtype())
                    .map_err(|kind| stat.blame(kind.at(name)))?;
            }
            let sizes = [input.sizes(), &self.stats, &self.stats];
            Output::resize_all([out, mean, rstd], sizes, ["out", "mean", "rstd"], views)?;
        } else {
            out.resize_region(input.sizes(), &mut views[0])?;
        }

        if let Some((x, rows)) = self.adjacent_rows(input, formula, views, has_stats) {
            adjacent::normalize(&rows, x, views);
            return Ok(());
        }
        if let Some((images, group)) = self.images(input, &views[0]) {
            images.normalize(group, normalizer, formula.affine, activation, views);
            return Ok(());
        }
        self.by_rows(input, formula, dtype, views, has_stats)?;
        if activation == Activation::None {
            return Ok(());
        }
        let results = views[0].view_in_place();
        let (source, sink) = (Input::from(&results).read_as(dtype), views[0].write_as(dtype));
        by_element([source], [sink], COST, &|_, [results], [out]| {
            out.copy_from_slice(results);
            activate(activation, cast_slice_mut(out));
        })
    }

    /// The input and its rows, if all the tensors are contiguous and of `f32`.
    fn adjacent_rows<'a>(
        &self,
        input: &TensorView<'a>,
        &Formula { normalizer, affine: [weight, bias], activation }: &Formula<'a>,
        outs: &[TensorViewMut<'_>; 3],
        has_stats: bool,
    ) -> Option<(&'a [f32], Rows<'a>)> {
        let (x, weight, bias) = (floats(input)?, optional_floats(weight)?, optional_floats(bias)?);
        let parameters: usize = self.parameters.iter().product();
        let (items, groups) = match self.span {
            Span::Last => (x.len() / parameters, 1),
            Span::Groups(groups) => (input.sizes()[0], groups),
            Span::Batch if input.sizes()[0] == 1 => (1, parameters),
            Span::Batch => return None,
        };
        let (len, area) = (x.len() / (items * groups), x.len() / (items * parameters));
        let fits = outs[..if has_stats { 3 } else { 1 }].iter().all(takes_floats);
        fits.then_some((x, Rows { normalizer, len, area, groups, weight, bias, activation }))
    }

    /// The input and the channels of a group, if it and `out` have their channels innermost.
    fn images<'a>(
        &self,
        input: &TensorView<'a>,
        out: &TensorViewMut<'_>,
    ) -> Option<(Images<'a>, usize)> {
        let (items, group) = match self.span {
            Span::Last => return None,
            Span::Groups(groups) => (input.sizes()[0], input.sizes()[1] / groups),
            Span::Batch => (1, 1),
        };
        Some((Images::new(input, out, items, group)?, group))
    }

    /// All but the activation, for any dtype and layout.
    #[inline(never)]
    fn by_rows(
        &self,
        input: &TensorView<'_>,
        &Formula { normalizer, affine: [weight, bias], .. }: &Formula<'_>,
        dtype: Dtype,
        views: &mut [TensorViewMut<'_>; 3],
        has_stats: bool,
    ) -> Result<(), Error> {
        let split = |layout: &Layout, sizes: &[usize]| {
            layout.reshape(sizes).expect("dimensions are only split, or of size one")
        };
        views[0].layout = split(&views[0].layout, self.sizes);
        let input = &TensorView { layout: split(&input.layout, self.sizes), ..*input };
        let [weight, bias] = [weight, bias].map(|view| {
            view.map(|view| TensorView { layout: split(&view.layout, &self.spread), ..*view })
        });
        // Adding -0 changes nothing, not even a zero's sign.
        let inputs = [
            input.into(),
            weight.as_ref().map_or(Input::from(1.0), Input::from),
            bias.as_ref().map_or(Input::from(-0.0), Input::from),
        ];
        let sources = inputs.map(|input| input.read_as(dtype));
        let is_along = &|dim: usize| self.along >> dim & 1 == 1;
        let wide = dtype == Dtype::Double;
        if has_stats {
            let sinks = (views.each_mut().map(|view| view.write_as(dtype)), 1);
            by_row(self.sizes, is_along, sources, sinks, COST, &|rows, mut outs| {
                normalizer.run(wide, rows, &mut outs)
            })
        } else {
            let sinks = ([views[0].write_as(dtype)], 1);
            by_row(self.sizes, is_along, sources, sinks, COST, &|rows, mut outs| {
                normalizer.run(wide, rows, &mut outs)
            })
        }
    }
}
