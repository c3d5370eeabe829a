//! Arithmetic, functions, comparison and selection, element by element, with PyTorch's results.
//!
//! An input is a `&TensorView` or a number. Inputs broadcast and their dtypes promote, as in PyTorch.
//! The result is then cast to `out`, which may be narrower but not of a lower kind: floats do not go
//! to integers, nor integers to bools. Integers wrap, and `f16` and `bf16` are computed in `f32`.
//! Errors call `input` by PyTorch's name for it, `self`.
//!
//! ```
//! use etbridge::{TensorView, math};
//!
//! let rows = TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
//! let column = TensorView::from_slice(&[0.5_f32, -1.0], &[2, 1])?;
//! let mut products = [0.0_f32; 4];
//! math::mul(&rows, &column, &mut products)?;
//! assert_eq!(products, [0.5, 1.0, -3.0, -4.0]);
//!
//! let mut is_large = [false; 4];
//! math::gt(&rows, 2.5, &mut is_large)?;
//! assert_eq!(is_large, [false, false, true, true]);
//! # Ok::<(), etbridge::Error>(())
//! ```

/// Public functions of inputs and an out, which hand them on with their bodies.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident($($input:ident),+) = $run:ident($bodies:ident);)*) => {$(
        $(#[$doc])*
        pub fn $name<'a, 'o>(
            $($input: impl Into<Input<'a>>,)+
            out: impl Into<Output<'o>>,
        ) -> Result<(), Error> {
            $run(&Operands::from([$($input.into()),+]), &$bodies, out.into())
        }
    )*};
}

mod arithmetic;
mod bounds;
mod chain;
mod comparisons;
mod engine;
mod functions;
mod promote;
mod range;
mod rounding;
mod selection;

pub use arithmetic::{abs, add, add_scaled, div, mul, neg, pow, pow_tensor, sub, sub_scaled};
pub use bounds::{clamp, clamp_tensor, hardtanh, maximum, minimum, relu};
pub(crate) use chain::{MOST_INPUTS, MOST_STEPS, check_lengths};
pub use chain::{Step, elementwise};
pub use comparisons::{
    bitwise_and, bitwise_not, bitwise_or, eq, ge, gt, isinf, isnan, le, logical_and, logical_not,
    logical_or, lt, ne,
};
pub use functions::{
    atan2, cos, elu, erf, exp, expm1, gelu, gelu_tanh, leaky_relu, log, log1p, log2, log10,
    reciprocal, rsqrt, sigmoid, sin, sqrt, tanh,
};
pub use range::arange;
pub use rounding::{
    ceil, div_trunc, floor, floor_divide, fmod, remainder, round, round_decimals, sign, trunc,
};
pub use selection::{full, masked_fill, select_where};
