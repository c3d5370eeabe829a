//! Casts and changes of layout, through the safe API.
#![cfg(all(feature = "cast", feature = "alloc"))]

#[path = "../common/mod.rs"]
mod common;
mod layouts;
mod narrow_floats;
mod pairs;
mod refusals;
