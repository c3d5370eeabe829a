//! Fully connected layers whose weights stay narrow, and the lookup of rows in such weights.

mod access;
mod embedding;
mod engine;
mod float8;
mod pack;
mod packed;
mod weight;

pub use self::embedding::embedding_packed;
pub use self::float8::linear_float8;
pub use self::pack::{pack_int4, pack_panels};
pub use self::packed::linear_packed;
pub use self::weight::{PackedFormat, PackedWeight};
