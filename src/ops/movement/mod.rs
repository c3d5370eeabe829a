//! Moving and indexing.
//!
//! What strides can express is a view and a copy ([`views`], [`join`]). What takes indices is a
//! [`lookup`], in which [`selector`]s add their offsets to a table: [`gather`], [`index`], and the
//! nearest of [`upsample`]. Only [`bilinear`] computes.

mod bilinear;
mod gather;
mod index;
mod join;
mod lookup;
mod selector;
mod slabs;
mod upsample;
mod views;

pub use gather::{embedding, gather, index_select};
pub use index::{index, index_put, index_put_in_place};
pub(crate) use index::{put_from_list, take_from_list, update_from_list};
pub(crate) use join::cat_list;
pub use join::{cat, split_with_sizes_copy};
pub use upsample::{Upsampling, upsample_bilinear2d, upsample_nearest2d};
pub use views::{expand_copy, flip, repeat, select_copy, slice_copy};
