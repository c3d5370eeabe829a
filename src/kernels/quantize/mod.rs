//! The quantize family.
