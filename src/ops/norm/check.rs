//! The dtypes and shapes that the family takes.

use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, TensorView};

/// The dtype to compute in, for an `input` that must be of a float dtype.
pub(super) fn compute_dtype(input: &TensorView<'_>, name: &'static str) -> Result<Dtype, Error> {
    let dtype = FloatDType::try_from(input.dtype()).map_err(|error| error.at(name))?;
    Ok(if dtype == FloatDType::F64 { Dtype::Double } else { Dtype::Float })
}

/// Parameters and statistics have the input's dtype, or the one that it is computed in.
pub(super) fn check_companion(input: Dtype, found: Dtype) -> Result<(), ErrorKind> {
    let is_wider = input.element_size() == 2 && found == Dtype::Float;
    if found == input || is_wider {
        Ok(())
    } else {
        Err(ErrorKind::Dtype { expected: input, found })
    }
}

/// Checks a weight, a bias or a running statistic, if there is one.
pub(super) fn check_parameter(
    input: &TensorView<'_>,
    parameter: Option<&TensorView<'_>>,
    sizes: &[usize],
    name: &'static str,
) -> Result<(), Error> {
    let Some(parameter) = parameter else { return Ok(()) };
    check_companion(input.dtype(), parameter.dtype())
        .and_then(|()| parameter.layout.expect_sizes(sizes))
        .map_err(|kind| kind.at(name))
}

/// The size of dimension 1.
pub(super) fn channels(input: &TensorView<'_>) -> Result<usize, Error> {
    let too_few =
        ErrorKind::Number { expected: "at least 2 dimensions", found: input.rank() as i64 };
    input.sizes().get(1).copied().ok_or(too_few.at("input"))
}
