//! The built-in operators: each a function from its schema's arguments to the safe Rust API.

#[cfg(feature = "attention")]
mod attention;
#[cfg(feature = "cast")]
mod cast;
#[cfg(feature = "convolution")]
mod convolution;
#[cfg(feature = "linear")]
mod linear;
#[cfg(feature = "math")]
mod math;
#[cfg(feature = "move")]
mod movement;
#[cfg(feature = "norm")]
mod norm;
#[cfg(feature = "pad")]
mod pad;
#[cfg(feature = "pool")]
mod pool;
#[cfg(feature = "quantize")]
mod quantize;
#[cfg(feature = "recurrent")]
mod recurrent;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(feature = "signal")]
mod signal;
#[cfg(feature = "sort")]
mod sort;

use super::operator::Operator;

/// The table: the operators of the families that this build has.
pub(super) const BUILT_IN: &[&[Operator]] = &[
    #[cfg(feature = "cast")]
    cast::OPERATORS,
    #[cfg(feature = "pad")]
    pad::OPERATORS,
    #[cfg(feature = "reduce")]
    reduce::OPERATORS,
    #[cfg(feature = "quantize")]
    quantize::OPERATORS,
    #[cfg(feature = "linear")]
    linear::OPERATORS,
    #[cfg(feature = "math")]
    math::OPERATORS,
    #[cfg(feature = "move")]
    movement::OPERATORS,
    #[cfg(feature = "norm")]
    norm::OPERATORS,
    #[cfg(feature = "convolution")]
    convolution::OPERATORS,
    #[cfg(feature = "pool")]
    pool::OPERATORS,
    #[cfg(feature = "recurrent")]
    recurrent::OPERATORS,
    #[cfg(feature = "attention")]
    attention::OPERATORS,
    #[cfg(feature = "sort")]
    sort::OPERATORS,
    #[cfg(feature = "signal")]
    signal::OPERATORS,
];
