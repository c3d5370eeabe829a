//! A quantized matrix in the packed layout, checked once.

use bytemuck::{bytes_of, must_cast_slice};

use super::engine::check_real;
use crate::kernels::linear::NIBBLES;
use crate::kernels::linear::packed::PanelBytes;
use crate::simd::LANES;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, TensorView};

/// What the tensors of a [`PackedWeight`] do not say themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedFormat {
    /// The bits of a code: 4 or 8.
    pub bits: u32,
    /// How many neighbours in a row share a scale. It divides `columns`.
    pub group_size: usize,
    /// The rows of the matrix: a layer's outputs, or a table's entries.
    pub rows: usize,
    /// The length of a row.
    pub columns: usize,
}

/// The matrix `(code - zero_point) * scale`, for [`linear_packed`](crate::linear_packed) and
/// [`embedding_packed`](crate::embedding_packed).
///
/// Its tensors are contiguous, and made by [`pack_panels`](crate::pack_panels) or, for 4-bit codes,
/// [`pack_int4`](crate::pack_int4). With `P` for `rows / 16` rounded up:
///
/// | tensor | sizes | dtype |
/// |---|---|---|
/// | `weight`, 8 bits | `[P, columns, 16]` | `i8` or any float8 |
/// | `weight`, 4 bits | `[P, columns / 8, 16]`, rounded up | `i32` |
/// | `scale` | `[P, columns / group_size, 16]`, or `[1]` | `f32`, `f16` or `bf16` |
/// | `zero_point`, for integers only | those of `scale` | `i8` |
///
/// With one scale for the whole matrix, `group_size` is `columns`.
#[derive(Clone, Copy)]
pub struct PackedWeight<'a> {
    pub(super) format: PackedFormat,
    pub(super) dtype: Dtype,
    pub(super) scale_dtype: Dtype,
    codes: &'a [u8],
    /// The bytes of one panel's codes.
    panel_bytes: usize,
    scales: Table<'a>,
    zeros: Table<'a>,
}

impl<'a> PackedWeight<'a> {
    /// Checks that the tensors fit `format` and each other. It copies nothing.
    pub fn new(
        weight: &TensorView<'a>,
        scale: &TensorView<'a>,
        zero_point: Option<&TensorView<'a>>,
        format: PackedFormat,
    ) -> Result<Self, Error> {
        let PackedFormat { bits, group_size, rows, columns } = format;
        let (dtype, panels) = (weight.dtype, rows.div_ceil(LANES));
        let is_float8 = dtype.float8_format().is_some();
        let steps = match bits {
            4 if dtype == Dtype::Int => columns.div_ceil(NIBBLES),
            8 if dtype == Dtype::Char || is_float8 => columns,
            4 => return Err(Error::dtype("Int, as bits is 4", dtype).at("weight")),
            8 => return Err(Error::dtype("Char or float8, as bits is 8", dtype).at("weight")),
            _ => {
                return Err(ErrorKind::Number { expected: "4 or 8", found: bits.into() }.at("bits"));
            }
        };
        let codes = contents(weight, &[panels, steps, LANES], "weight")?;

        check_real(scale.dtype, "scale")?;
        if group_size == 0 || !columns.is_multiple_of(group_size) {
            let (limit, found) = (columns as i64, group_size as i64);
            return Err(
                ErrorKind::Limit { expected: "a divisor of", limit, found }.at("group_size")
            );
        }
        let sizes = [panels, columns / group_size, LANES];
        let is_single = scale.sizes() == [1] && sizes[1] <= 1;
        let sizes = if is_single { &[1] } else { &sizes[..] };
        let scales = Table::new(scale, sizes, "scale")?;
        let zeros = match zero_point {
            None => Table::Panels(&[], 0),
            Some(_) if is_float8 => {
                return Err(Error::invalid("zero_point", "none for float8, found a tensor"));
            }
            Some(zeros) if zeros.dtype == Dtype::Char => Table::new(zeros, sizes, "zero_point")?,
            Some(zeros) => return Err(Error::dtype("Char", zeros.dtype).at("zero_point")),
        };
        let panel_bytes = codes.len() / panels.max(1);
        Ok(Self { format, dtype, scale_dtype: scale.dtype, codes, panel_bytes, scales, zeros })
    }

    /// The panel that has `row`.
    #[inline]
    pub(super) fn panel(&self, row: usize) -> PanelBytes<'_> {
        let index = row / LANES;
        PanelBytes {
            codes: &self.codes[index * self.panel_bytes..][..self.panel_bytes],
            scales: self.scales.panel(index),
            zeros: must_cast_slice(self.zeros.panel(index)).as_chunks().0,
        }
    }
}

impl core::fmt::Debug for PackedWeight<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let mut fields = f.debug_struct("PackedWeight");
        fields.field("dtype", &self.dtype).field("format", &self.format).finish_non_exhaustive()
    }
}

/// Scales or zero points.
#[derive(Clone, Copy)]
enum Table<'a> {
    /// All panels, and the bytes of one.
    Panels(&'a [u8], usize),
    /// The one value, repeated, and the bytes that make a vector of it.
    Single([u32; LANES], usize),
}

impl<'a> Table<'a> {
    fn new(view: &TensorView<'a>, sizes: &[usize], name: &'static str) -> Result<Self, Error> {
        let bytes = contents(view, sizes, name)?;
        if view.len() != 1 {
            return Ok(Self::Panels(bytes, bytes.len() / sizes[0].max(1)));
        }
        let word = u32::from_ne_bytes(core::array::from_fn(|byte| bytes[byte % bytes.len()]));
        Ok(Self::Single([word; LANES], LANES * bytes.len()))
    }

    #[inline]
    fn panel(&self, index: usize) -> &[u8] {
        match self {
            Self::Panels(bytes, len) => &bytes[index * len..][..*len],
            Self::Single(words, len) => &bytes_of(words)[..*len],
        }
    }
}

/// The bytes of a packed tensor, which must have these `sizes`.
fn contents<'a>(
    view: &TensorView<'a>,
    sizes: &[usize],
    name: &'static str,
) -> Result<&'a [u8], Error> {
    view.layout.expect_sizes(sizes).map_err(|kind| kind.at(name))?;
    if !view.is_contiguous() {
        return Err(Error::invalid(name, "a contiguous tensor, found another layout"));
    }
    Ok(view.bytes(0, view.len()))
}
