//! Reducing tensors over any set of dimensions. Choosing scales and global pools use the engine too.

#[cfg(feature = "reduce")]
pub(crate) mod checked;
pub(crate) mod engine;
#[cfg(feature = "reduce")]
mod functions;
pub(crate) mod method;
#[cfg(feature = "reduce")]
mod op;
pub(crate) mod plan;
mod sink;
mod source;

#[cfg(feature = "reduce")]
pub use {
    functions::{
        any, argmax, argmin, max_with_indices, mean, min_with_indices, reduce, var, var_mean,
    },
    op::ReduceOp,
};
