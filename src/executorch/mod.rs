//! The bridge to ExecuTorch's C++ runtime, and operators written in safe Rust.
//!
//! An operator is a function whose parameters follow its schema, the outs last. Its signature says
//! how the boxed arguments are decoded: see [`Argument`]. [`export_operators!`](crate::export_operators)
//! names it and puts it beside the built-in ones in `etbridge::kernels()`.
//!
//! ```
//! use etbridge::{Error, Output, TypedView};
//!
//! fn scale(input: TypedView<f32>, factor: f64, out: Output) -> Result<(), Error> {
//!     out.resize_typed(input.sizes())?.assign(input.iter().map(|x| x * factor as f32))
//! }
//!
//! etbridge::export_operators! {
//!     "mine::scale.out(Tensor self, float factor, *, Tensor(a!) out) -> Tensor(a!)" => scale,
//! }
//! ```
//!
//! To pass tensors over a cxx bridge of your own, see [`Tensor`].

mod argument;
#[cfg(all(etbridge_standalone, not(feature = "std")))]
mod bare_metal;
mod bridge;
mod call;
mod direct;
mod function;
mod lend;
mod list;
mod names;
mod operator;
mod operators;
mod outs;
mod panic;
mod registry;
#[cfg(feature = "signal")]
mod replaced;
mod scratch;
mod selection;
mod table;
mod tensor;

pub use argument::Argument;
pub use bridge::ffi::Tensor;
pub use function::{Function, Outcome};
pub use lend::{TensorMut, TensorRef};
pub use list::{Item, List};
pub use operator::Operator;
pub use registry::{RegistryError, replace_kernels, replace_kernels_unchecked};
pub use scratch::{Scratch, ScratchMemory};
pub use table::MAX_OPERATORS;

/// What the macros expand to. None of it is a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use super::function::invoke;
    pub use super::names::{join, joined_len};
    pub use super::operator::operator;
    pub use super::table::OperatorTable;
}

// The archive that CMake builds is the last Rust crate of its program, so the table is ours to export.
#[cfg(etbridge_standalone)]
crate::export_operators!();
