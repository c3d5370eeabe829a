//! Convolutions, on the product engine.
//!
//! Weights that are not packed are the left side of the product, and patches of the input are
//! gathered for the right. With packed ones it is the other way round: the patches are read where
//! they lie, and the result has a row of channels for each pixel.

mod depthwise;
mod direct;
mod filters;
mod gathered;
mod image;
mod integer;
mod pack;
mod packed;
mod patches;
mod plain;
mod staged;
mod window;
mod winograd;

pub use self::filters::{Algorithm, Border, Filters};
pub use self::integer::{convolution_int8, pack_filters_int8};
pub use self::pack::pack_filters;
pub use self::packed::convolution_packed;
pub use self::plain::convolution;
pub use self::window::Window;
