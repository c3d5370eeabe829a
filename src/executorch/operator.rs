//! A function with the name that programs call it by.

use super::call::Entry;
use super::names::Names;

/// A function with the name that programs call it by. [`operators!`](crate::operators) makes them.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub(super) names: Names,
    pub(super) function: fn(Entry<'_>),
}

impl Operator {
    /// The name, such as `aten::permute_copy.out`.
    pub fn name(&self) -> &'static str {
        self.names.name()
    }

    /// The schema, or just the name if that is all that was given.
    pub fn schema(&self) -> &'static str {
        self.names.schema()
    }
}

/// The operator with these [joined](super::names::join) names.
pub const fn operator(names: &'static [u8], function: fn(Entry<'_>)) -> Operator {
    Operator { names: Names::new(names), function }
}

/// A `&'static [Operator]`, from rows of `"name or schema" => function`.
///
/// With a whole schema, errors call the arguments by their names. A crate that only defines
/// operators makes such a list public, and the program's last crate passes it to
/// [`export_operators!`](crate::export_operators).
///
/// ```
/// use etbridge::{Error, Output, TensorView, executorch::Operator};
///
/// fn count(input: TensorView, out: Output) -> Result<(), Error> {
///     out.resize_typed(&[])?.assign([input.len() as i64])
/// }
///
/// pub const OPERATORS: &[Operator] = etbridge::operators! { "mine::count.out" => count };
/// ```
#[macro_export]
macro_rules! operators {
    ($($(#[$attribute:meta])* $schema:literal => $function:expr),* $(,)?) => {
        const {
            &[$($(#[$attribute])* {
                use $crate::executorch::__private as __etbridge;
                __etbridge::operator(
                    &const { __etbridge::join::<{ __etbridge::joined_len($schema) }>($schema) },
                    |entry| __etbridge::invoke($function, entry),
                )
            }),*]
        }
    };
}
