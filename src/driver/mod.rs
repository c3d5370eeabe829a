//! The one way through tensors: broadcasting, layouts, conversion, running in place and threads.
//!
//! The driver sees each operand as a matrix of the same rows and columns (`port`), and walks the
//! matrix in tiles (`walk`). An operand whose elements are adjacent and of the dtype that the body
//! wants is used where it lies. Any other passes through a buffer on the stack (`strided`). The
//! body gets runs that are cut anywhere ([`by_element`]) or whole rows ([`by_row`]), through a
//! pointer, so that only the body is compiled for each instruction set.

mod copy;
mod elements;
mod lines;
mod operand;
mod port;
pub(crate) mod public;
mod reader;
mod rows;
mod strided;
pub(crate) mod user_row;
mod walk;

pub(crate) use copy::{copy, move_bytes};
pub(crate) use elements::by_element;
pub use operand::Input;
pub(crate) use operand::{Source, broadcast, broadcast_into, expect_broadcast};
pub(crate) use port::Tile;
pub(crate) use reader::{Reader, Writer};
pub(crate) use rows::by_row;
pub(crate) use strided::copy_box;
