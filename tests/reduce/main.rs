//! Reductions, against a naive oracle and against known answers.
#![cfg(feature = "reduce")]

#[path = "../common/mod.rs"]
mod common;
mod examples;
mod harness;
mod oracle;
mod properties;
mod refusals;
