//! The pad family.
