//! Tensors: their shapes, and the views through which kernels read and write them.

pub(crate) mod axes;
#[cfg(feature = "ndarray")]
mod gaps;
mod host;
mod layout;
mod memory;
#[cfg(feature = "ndarray")]
mod ndarray;
mod output;
mod outputs;
#[cfg(feature = "alloc")]
mod owned;
mod per_axis;
mod region;
mod relayout;
mod subview;
mod typed;
mod view;
mod view_mut;

pub(crate) use host::{Host, Place};
pub(crate) use layout::{Dims, Layout, wrap_dim};
pub(crate) use memory::Memory;
pub use output::Output;
pub use outputs::Outputs;
#[cfg(feature = "alloc")]
pub use owned::Tensor;
pub use per_axis::MAX_RANK;
pub(crate) use per_axis::PerAxis;
pub use region::Region;
pub use typed::{TypedView, TypedViewMut};
pub use view::TensorView;
pub(crate) use view::no_bytes;
pub use view_mut::TensorViewMut;
