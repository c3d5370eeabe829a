//! Checking the whole numbers among an operation's arguments.

use crate::{ET_ScalarType as Dtype, Error, ErrorKind};

/// `found`, if the argument `name` may be that.
pub(crate) fn within(found: i64, [min, max]: [i64; 2], name: &'static str) -> Result<i64, Error> {
    match (min..=max).contains(&found) {
        true => Ok(found),
        false => Err(ErrorKind::OutOfRange { min, max, found }.at(name)),
    }
}

/// What a window's `list` says of one `axis` of so many `dims`, unless it is empty. It has a number
/// for each, or one for all.
pub(crate) fn setting(
    list: &[i64],
    [axis, dims]: [usize; 2],
    name: &'static str,
) -> Result<Option<i64>, Error> {
    match *list {
        [] => Ok(None),
        [all] => Ok(Some(all)),
        _ if list.len() == dims => Ok(Some(list[axis])),
        _ => Err(ErrorKind::Length { expected: dims, found: list.len() }.at(name)),
    }
}

/// The least and the greatest code of the tensor `name`, which must be of `i8` or `u8`.
pub(crate) fn codes_of(dtype: Dtype, name: &'static str) -> Result<[i64; 2], Error> {
    match dtype {
        Dtype::Char => Ok([i8::MIN.into(), i8::MAX.into()]),
        Dtype::Byte => Ok([0, u8::MAX.into()]),
        _ => Err(Error::dtype("Char or Byte", dtype).at(name)),
    }
}

/// The argument `name` as a size, if it can be one.
pub(crate) fn size(found: i64, name: &'static str) -> Result<usize, Error> {
    found.try_into().or(Err(ErrorKind::Number { expected: "a size", found }.at(name)))
}
