//! Frames and their Fourier transforms, and resampling images: through a filter, or at the points of a grid.

mod bytes;
mod fft;
mod frames;
mod grid;
mod resize;
mod taps;

pub(crate) use fft::transform;
#[cfg(feature = "executorch")]
pub(crate) use fft::wants_workspace;
pub use fft::{Fourier, Scaling, fft, fft_workspace};
pub use frames::unfold_copy;
pub use grid::grid_sample;
pub use resize::resize;
pub(crate) use resize::resize_by;
pub use taps::ResizeFilter;

pub use crate::kernels::signal::grid::{Interpolation, Outside};
