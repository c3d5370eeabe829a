//! PyTorch's rules for the dtype of a result.

use core::iter::zip;

use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Input};

/// The kinds of number, of which each holds those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Bool,
    Integer,
    Real,
    Complex,
}

impl Kind {
    /// For a [number](Dtype::is_number).
    fn of(dtype: Dtype) -> Self {
        match dtype {
            Dtype::Bool => Self::Bool,
            _ if dtype.is_integral() => Self::Integer,
            _ if dtype.is_floating_point() => Self::Real,
            _ => Self::Complex,
        }
    }
}

/// Checks that `dtype` is not a quantized or a bit type.
pub(super) fn expect_number(dtype: Dtype, name: &'static str) -> Result<(), Error> {
    match dtype.is_number() {
        true => Ok(()),
        false => Err(Error::dtype("bool or a number type", dtype).at(name)),
    }
}

/// Checks that an out can take a `result`: it may be narrower, but not of a lower kind.
pub(super) fn expect_castable(result: Dtype, out: Dtype) -> Result<(), Error> {
    if out == result || (out.is_number() && result.can_cast(out)) {
        return Ok(());
    }
    let expected = match Kind::of(result) {
        Kind::Bool => "bool or a number type",
        Kind::Integer => "a number type, for a result of integers",
        Kind::Real => "a floating-point or complex type, for a result of floats",
        Kind::Complex => "a complex type, for a complex result",
    };
    Err(Error::dtype(expected, out).at("out"))
}

/// The dtype in which `inputs` are combined.
///
/// Tensors with dimensions have the first say, then those without, and then numbers. A later group
/// changes the result only if it is of a higher kind.
pub(super) fn promote(inputs: &[Input<'_>], names: &[&'static str]) -> Result<Dtype, Error> {
    let mut groups: [Option<Dtype>; 3] = [None; 3];
    for (input, name) in zip(inputs, names) {
        let (group, dtype) = match (input.as_scalar(), input.dtype()) {
            (Some(_), Dtype::Double) => (2, Dtype::Float),
            (Some(_), dtype) => (2, dtype),
            (None, dtype) => (usize::from(input.sizes().is_empty()), dtype),
        };
        expect_number(dtype, name)?;
        let earlier = groups[group].unwrap_or(dtype);
        let mismatch = || ErrorKind::Dtype { expected: earlier, found: dtype }.at(name);
        groups[group] = Some(join(earlier, dtype).ok_or_else(mismatch)?);
    }
    let outranks = |later: Dtype, first: Dtype| match (Kind::of(first), Kind::of(later)) {
        (Kind::Real, Kind::Complex) => complex_of(first),
        (own, other) if other > own => later,
        _ => first,
    };
    Ok(groups.into_iter().flatten().rev().reduce(outranks).expect("an operation has an input"))
}

/// The dtype that holds both. PyTorch has none for float8, or for wide unsigned and other integers.
fn join(a: Dtype, b: Dtype) -> Option<Dtype> {
    if a == b {
        return Some(a);
    }
    let rank = |dtype: Dtype| (Kind::of(dtype), dtype.element_size());
    let (low, high) = if rank(a) < rank(b) { (a, b) } else { (b, a) };
    let is_wide_unsigned = |dtype| matches!(dtype, Dtype::UInt16 | Dtype::UInt32 | Dtype::UInt64);
    match (Kind::of(low), Kind::of(high)) {
        _ if [a, b].iter().any(|dtype| dtype.float8_format().is_some()) => None,
        (_, Kind::Integer) if is_wide_unsigned(a) || is_wide_unsigned(b) => None,
        (Kind::Real, Kind::Complex) => join(low, high.complex_part()?).map(complex_of),
        // `u8` and `i8`, or `f16` and `bf16`.
        (Kind::Integer, _) if rank(a) == rank(b) => Some(Dtype::Short),
        (Kind::Real, _) if rank(a) == rank(b) => Some(Dtype::Float),
        _ => Some(high),
    }
}

fn complex_of(real: Dtype) -> Dtype {
    match real {
        Dtype::Half => Dtype::ComplexHalf,
        Dtype::Double => Dtype::ComplexDouble,
        _ => Dtype::ComplexFloat,
    }
}

/// `dtype`, or `f32` for an operation whose results are no integers.
pub(super) fn at_least_real(dtype: Dtype) -> Dtype {
    if dtype.is_integral() { Dtype::Float } else { dtype }
}
