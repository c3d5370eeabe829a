//! Softmax and the norms. All compute in `f32`, or in `f64` for that dtype.

mod check;
mod columns;
mod normalize;
mod running;
mod softmax;

pub(crate) use normalize::layer_norm_over;
pub use normalize::{batch_norm, group_norm, layer_norm};
pub use running::batch_norm_inference;
pub use softmax::{log_softmax, softmax};
