//! The loops of convolutions that are no matrix products.

pub(crate) mod depthwise;
mod slide;
pub(crate) mod winograd;

pub(crate) use self::slide::{MOST_DIMS, Slide, phases};
