//! Tensors: their shapes, and the views through which kernels read and write them.

pub(crate) mod axes;
mod layout;
mod memory;
#[cfg(feature = "ndarray")]
mod ndarray;
mod output;
#[cfg(feature = "alloc")]
mod owned;
mod per_axis;
mod relayout;
mod subview;
mod typed;
mod view;
mod view_mut;

#[cfg(feature = "executorch")]
pub(crate) use layout::Dims;
pub(crate) use layout::{Layout, wrap_dim};
pub(crate) use memory::Memory;
#[cfg(feature = "executorch")]
pub(crate) use output::Host;
pub use output::Output;
#[cfg(feature = "alloc")]
pub use owned::Tensor;
pub use per_axis::MAX_RANK;
pub(crate) use per_axis::PerAxis;
pub use typed::{TypedView, TypedViewMut};
pub use view::TensorView;
#[cfg(feature = "executorch")]
pub(crate) use view::no_bytes;
pub use view_mut::TensorViewMut;
