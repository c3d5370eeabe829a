//! Moving and indexing.
//!
//! What strides can express is a view and a copy ([`views`], [`shapes`], [`assign`], [`join`]). What
//! takes indices is a [`lookup`], in which [`selector`]s add their offsets to a table: [`gather`],
//! [`index`], and the nearest of [`upsample`]. Only [`bags`] and [`bilinear`] compute.

mod assign;
mod bags;
mod bilinear;
mod gather;
mod index;
mod join;
mod lookup;
mod selector;
mod shapes;
mod upsample;
mod views;

pub(crate) use assign::assign_like;
pub use assign::{assign, select_scatter, slice_scatter};
pub(crate) use bags::embedding_bag_for_training;
pub use bags::{BagMode, Bags, embedding_bag};
pub use gather::{embedding, gather, index_select, scatter, scatter_add, scatter_value};
pub use index::{index, index_put, index_put_in_place};
pub(crate) use index::{put_from_list, take_from_list, update_from_list};
pub(crate) use join::cat_list;
pub use join::{cat, split_copy, split_with_sizes_copy};
pub use shapes::{
    as_strided_copy, squeeze_copy, unsqueeze_copy, view_as_complex_copy, view_as_real_copy,
    view_copy,
};
pub use upsample::{upsample_bilinear2d, upsample_nearest2d};
pub use views::{expand_copy, flip, repeat, select_copy, slice_copy};
