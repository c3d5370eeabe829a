//! The reduce family's operators.

use crate::executorch::Operator;

pub(super) const OPERATORS: &[Operator] = crate::operators! {};
