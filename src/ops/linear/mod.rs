//! Matrix products and fully connected layers, and the lookup of rows in packed weights.

mod embedding;
mod integer;
mod layer;
mod matrices;
mod packed;
mod row_major;

pub use self::embedding::embedding_packed;
pub use self::integer::{linear_dynamic, linear_int8};
pub use self::layer::Fused;
pub use self::matrices::{addmm, bmm, mm};
pub use self::packed::{linear_fused, linear_packed};
pub use self::row_major::{linear, linear_float8};
