//! The inner loops of every matrix product.
//!
//! There are two for `f32`. The register [`tile`] gives each result a lane, and serves nearly all.
//! [`dots`] puts the lanes along the depth, for a few rows against a row-major matrix.

/// A loop of up to eight turns, written out. Left to choose, the compiler keeps some of these as
/// loops, and with them their vectors in memory.
macro_rules! unrolled {
    (for $index:ident in 0..$count:tt $body:block) => {
        $crate::kernels::product::unrolled!(@turns $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@turns $index:ident, $count:expr, $body:block, $($turn:literal)*) => {{
        const { assert!($count <= 8) };
        $(if const { $turn < $count } {
            let $index = core::convert::identity::<usize>($turn);
            $body
        })*
    }};
}

pub(crate) use unrolled;

mod activation;
mod codes;
pub(crate) mod dots;
mod epilogue;
mod matrix;
pub(crate) mod packed;
pub(crate) mod tile;
mod upcoming;
pub(crate) mod wide;

pub use self::activation::Activation;
pub(crate) use self::codes::{NIBBLE_OFFSET, NIBBLES};
pub(crate) use self::epilogue::{Epilogue, PerColumn, Prior, Sink};
pub(crate) use self::matrix::{Left, Matrix, Panel, Results, Segment};
pub(crate) use self::upcoming::Upcoming;

/// A vector in memory.
pub(crate) type Lanes = [f32; crate::simd::LANES];
