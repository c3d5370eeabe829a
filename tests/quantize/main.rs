//! The quantize family against naive oracles, on every layout and SIMD level.
#![cfg(feature = "quantize")]

mod choose;
mod codes;
#[path = "../common/mod.rs"]
mod common;
mod convert;
mod embedding;
mod examples;
mod oracle;
mod pack;
