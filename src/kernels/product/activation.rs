//! The functions that a layer can apply to its results.

use core::iter::zip;

use super::{Matrix, Results};
use crate::simd::{F32, LANES, Simd, dispatch};
use crate::{Error, ErrorKind};

/// What a layer does to each result before it is rounded, as PyTorch's function of that name does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    #[default]
    None,
    /// `clamp(x, min, max)`. NaN stays. A ReLU has the bounds 0 and infinity.
    Clamp {
        /// The least result.
        min: f32,
        /// The greatest result.
        max: f32,
    },
    /// `x` where it is positive, and else `x * slope`.
    LeakyRelu {
        /// The factor for what is not positive.
        slope: f32,
    },
    /// `x * (1 + erf(x / √2)) / 2`.
    Gelu,
    /// `gelu` with `approximate="tanh"`.
    GeluTanh,
    /// `x * sigmoid(x)`.
    Silu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `clamp(x + 3, 0, 6) / 6`.
    Hardsigmoid,
    /// `x * clamp(x + 3, 0, 6) / 6`.
    Hardswish,
}

impl Activation {
    /// `max(x, 0)`.
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };

    /// The activation that an operator's arguments name.
    pub(crate) fn parse(name: &str, parameters: &[f64]) -> Result<Self, Error> {
        let number = |index: usize| parameters.get(index).map_or(0.0, |&number| number as f32);
        let (activation, expected) = match name {
            "none" => (Self::None, 0),
            "clamp" => (Self::Clamp { min: number(0), max: number(1) }, 2),
            "leaky_relu" => (Self::LeakyRelu { slope: number(0) }, 1),
            "gelu" => (Self::Gelu, 0),
            "gelu_tanh" => (Self::GeluTanh, 0),
            "silu" => (Self::Silu, 0),
            "sigmoid" => (Self::Sigmoid, 0),
            "tanh" => (Self::Tanh, 0),
            "hardsigmoid" => (Self::Hardsigmoid, 0),
            "hardswish" => (Self::Hardswish, 0),
            _ => {
                let known = "none, clamp, leaky_relu, gelu, gelu_tanh, silu, sigmoid, tanh, \
                             hardsigmoid or hardswish, found another name";
                return Err(Error::invalid("activation", known));
            }
        };
        match parameters.len() {
            found if found == expected => Ok(activation),
            found => Err(ErrorKind::Length { expected, found }.at("parameters")),
        }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        match self.bounds() {
            Some([min, max]) if min.is_nan() || max.is_nan() => {
                Err(Error::invalid("activation", "bounds that are numbers, found NaN"))
            }
            _ => Ok(()),
        }
    }

    /// Those of a clamp, which a tile applies in its registers.
    #[inline(always)]
    pub(crate) fn bounds(self) -> Option<[f32; 2]> {
        if let Self::Clamp { min, max } = self { Some([min, max]) } else { None }
    }

    /// Applies it to results that were just stored. The long functions need the registers that a
    /// tile's sums fill, so they would gain nothing from being part of it.
    pub(crate) fn apply(self, results: &mut Results<'_>) {
        if self == Self::None {
            return;
        }
        dispatch!(|simd| {
            macro_rules! each {
                (|$x:ident| $body:expr) => {
                    for_each_vector(
                        simd,
                        results,
                        #[inline(always)]
                        |$x| $body,
                    )
                };
            }
            match self {
                Self::None => {}
                Self::Clamp { min, max } => each!(|x| x.at_least(min).at_most(max)),
                Self::LeakyRelu { slope } => each!(|x| x.gt(0.0).select(x, x * slope)),
                Self::Gelu => each!(|x| x.gelu()),
                Self::GeluTanh => each!(|x| x.gelu_tanh()),
                Self::Silu => each!(|x| x * x.sigmoid()),
                Self::Sigmoid => each!(|x| x.sigmoid()),
                Self::Tanh => each!(|x| x.tanh()),
                Self::Hardsigmoid => each!(|x| hardsigmoid(x)),
                Self::Hardswish => each!(|x| x * hardsigmoid(x)),
            }
        });
    }
}

/// Multiplies `results` by `gates` of their sizes, whose columns are adjacent.
pub(crate) fn apply_gates(results: &mut Results<'_>, gates: &Matrix<'_>) {
    dispatch!(|_simd| for row in 0..gates.sizes()[0] {
        zip(results.row(row), gates.row(row)).for_each(|(result, [gate])| *result *= gate);
    });
}

#[inline(always)]
fn hardsigmoid<S: Simd>(x: F32<S>) -> F32<S> {
    (x + 3.0).at_least(0.0).at_most(6.0) * (1.0 / 6.0)
}

#[inline(always)]
fn for_each_vector<S: Simd>(simd: S, results: &mut Results<'_>, body: impl Fn(F32<S>) -> F32<S>) {
    for row in 0..results.sizes()[0] {
        for lanes in results.row(row).chunks_mut(LANES) {
            body(F32::load_first(simd, lanes)).store_first(lanes);
        }
    }
}
