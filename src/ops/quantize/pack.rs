//! `QUInt4x2` and `QUInt2x4`, which hold several values in a byte.

use super::{check, table};
use crate::kernels::quantize::bits::{self, Packing};
use crate::tensor::Layout;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// The most values that are on the stack at once.
const PIECE: usize = 2048;

/// Packs `u8` values into `out`, which is `QUInt4x2` or `QUInt2x4`, as PyTorch stores those.
///
/// The values are taken in row-major order, and the first of a byte is in its lowest bits. `out`
/// gets rank 1, and the unused bits of its last byte are zeros. A value that does not fit is an
/// error.
///
/// ```
/// use etbridge::{ET_ScalarType, Tensor, TensorView, pack_quantized};
///
/// let mut packed = Tensor::new(ET_ScalarType::QUInt4x2);
/// pack_quantized(&TensorView::from_slice(&[1_u8, 2, 15], &[3])?, &mut packed)?;
/// assert_eq!(packed.view().as_bytes(), Some(&[0x21, 0x0f][..]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pack_quantized<'o>(input: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    pack(input, out.into())
}

/// Undoes [`pack_quantized`] for a tensor of `sizes`, which must need all the bytes of `input`.
///
/// ```
/// use etbridge::{ET_ScalarType, TensorView, unpack_quantized};
///
/// let packed = TensorView::from_bytes(ET_ScalarType::QUInt2x4, &[0b11_10_01_00, 0b01], &[2])?;
/// let mut values = [0_u8; 5];
/// unpack_quantized(&packed, &[5], &mut values)?;
/// assert_eq!(values, [0, 1, 2, 3, 1]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn unpack_quantized<'o>(
    input: &TensorView<'_>,
    sizes: &[usize],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    unpack(input, sizes, out.into())
}

fn pack(input: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
    check_unpacked(input.dtype, "input")?;
    let count = packing_of(out.dtype(), "out")?.count();
    let (input, max) = (&input.reinterpret(Dtype::Byte)?, u8::MAX >> (8 - 8 / count));
    if let Some(found) = table::find(input, |value: u8| value > max) {
        return Err(
            ErrorKind::OutOfRange { min: 0, max: max.into(), found: found.into() }.at("input")
        );
    }
    let view = &mut TensorViewMut::blank();
    out.resize_into(&[input.len().div_ceil(count)], view)?;
    let mut buffer = [0; PIECE];
    for (index, packed) in view.data.chunks_mut(PIECE / count).enumerate() {
        let (values, unused) = buffer.split_at_mut(PIECE.min(input.len() - index * PIECE));
        table::read(input, index * PIECE, 1, Dtype::Byte, values);
        unused.fill(0);
        bits::pack(count, &buffer, packed);
    }
    Ok(())
}

fn unpack(input: &TensorView<'_>, sizes: &[usize], out: Output<'_>) -> Result<(), Error> {
    let packing = packing_of(input.dtype, "input")?;
    check_unpacked(out.dtype(), "out")?;
    let len = Layout::contiguous(sizes).map_err(|error| error.at("sizes"))?.len();
    let (count, found) = (packing.count(), input.len());
    if found != len.div_ceil(count) {
        return Err(ErrorKind::Length { expected: len.div_ceil(count), found }.at("input"));
    }
    let view = &mut TensorViewMut::blank();
    out.resize_into(sizes, view)?;
    table::write(view, view.dtype, 2, &|first, target| {
        let (mut packed, mut values) = ([0; PIECE / 2], [0; PIECE]);
        for (index, target) in target.chunks_mut(PIECE).enumerate() {
            let packed = &mut packed[..target.len().div_ceil(count)];
            table::read(input, (first + index * PIECE) / count, 1, input.dtype, packed);
            packing.unpack(packed, &mut values);
            target.copy_from_slice(&values[..target.len()]);
        }
    })
}

fn packing_of(dtype: Dtype, argument: &'static str) -> Result<Packing, Error> {
    match dtype {
        Dtype::QUInt4x2 => Ok(Packing::Nibbles),
        Dtype::QUInt2x4 => Ok(Packing::Pairs),
        _ => Err(Error::dtype("QUInt4x2 or QUInt2x4", dtype).at(argument)),
    }
}

fn check_unpacked(dtype: Dtype, argument: &'static str) -> Result<(), Error> {
    match check::stored(dtype, argument) {
        Ok(Dtype::Byte) => Ok(()),
        _ => Err(Error::dtype("Byte or QUInt8", dtype).at(argument)),
    }
}
