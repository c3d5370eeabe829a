//! The kernel whose place an operator has taken.

use super::argument::{Argument, Role, Slot};
use super::bridge::ffi::Frame;
use crate::Error;

/// A parameter of the function, and not of the schema.
pub(super) struct Replaced<'a>(&'a Frame);

impl Replaced<'_> {
    /// Whether there is one, for tensors of these layouts. If so it gets the call, once the function has returned.
    pub fn takes_the_call(self) -> bool {
        self.0.defer()
    }
}

impl<'a> Argument<'a> for Replaced<'a> {
    const ROLE: Role = Role::Context;

    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        Ok(Self(slot.frame()))
    }
}
