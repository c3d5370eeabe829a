//! Softmax and the norms. All compute in `f32`, or in `f64` for that dtype.

mod adjacent;
mod check;
mod columns;
mod normalize;
mod pixels;
mod plan;
mod running;
mod softmax;

pub(crate) use normalize::layer_norm_over;
pub use normalize::{Norm, batch_norm, group_norm, layer_norm, normalize};
pub use running::batch_norm_inference;
pub use softmax::{log_softmax, softmax};
