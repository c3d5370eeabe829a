//! A matrix in the packed layout, checked once.

use bytemuck::{bytes_of, must_cast_slice};

use super::check_real;
use crate::kernels::product::NIBBLES;
use crate::kernels::product::packed::PanelBytes;
use crate::simd::LANES;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, TensorView};

/// What the tensors of a [`PackedWeight`] do not say themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedFormat {
    /// The bits of a code: 4, 8, 16 or 32.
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
/// | `weight`, 32 bits | `[P, columns, 16]` | `f32` |
/// | `weight`, 16 bits | `[P, columns, 16]` | `f16` or `bf16` |
/// | `weight`, 8 bits | `[P, columns, 16]` | `i8` or any float8 |
/// | `weight`, 8 bits, for a lookup only | those of [`pack_int8`](crate::pack_int8) | `i32` |
/// | `weight`, 4 bits | `[P, columns / 8, 16]`, rounded up | `i32` |
/// | `scale` | `[P, columns / group_size, 16]`, or `[1]` | `f32`, `f16` or `bf16` |
/// | `zero_point`, for integers only | those of `scale` | `i8` |
///
/// With one scale for the whole matrix, `group_size` is `columns`.
#[derive(Clone, Copy)]
pub struct PackedWeight<'a> {
    pub(crate) format: PackedFormat,
    pub(crate) dtype: Dtype,
    pub(crate) scale_dtype: Dtype,
    /// If not, they are all one.
    pub(super) has_scales: bool,
    pub(crate) codes: &'a [u8],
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
        Self::checked(weight, Some(scale), zero_point, format)
    }

    /// A matrix of `rows` by `columns` floats that need no scale, as [`pack_panels`](crate::pack_panels)
    /// lays them out.
    pub fn of_floats(weight: &TensorView<'a>, rows: usize, columns: usize) -> Result<Self, Error> {
        check_real(weight.dtype, "weight")?;
        let bits = 8 * weight.dtype.element_size() as u32;
        let format = PackedFormat { bits, group_size: columns.max(1), rows, columns };
        Self::checked(weight, None, None, format)
    }

    /// [`Self::new`], where no `scale` means one.
    pub(crate) fn checked(
        weight: &TensorView<'a>,
        scale: Option<&TensorView<'a>>,
        zero_point: Option<&TensorView<'a>>,
        format: PackedFormat,
    ) -> Result<Self, Error> {
        let PackedFormat { group_size, columns, .. } = format;
        if group_size == 0 || !columns.is_multiple_of(group_size) {
            let (limit, found) = (columns as i64, group_size as i64);
            return Err(
                ErrorKind::Limit { expected: "a divisor of", limit, found }.at("group_size")
            );
        }
        Self::in_groups(weight, scale, zero_point, format)
    }

    /// The same for any groups of a column or more, of which the last may be short.
    pub(super) fn in_groups(
        weight: &TensorView<'a>,
        scale: Option<&TensorView<'a>>,
        zero_point: Option<&TensorView<'a>>,
        format: PackedFormat,
    ) -> Result<Self, Error> {
        let PackedFormat { bits, group_size, rows, columns } = format;
        let (dtype, panels) = (weight.dtype, rows.div_ceil(LANES));
        let (fits, expected) = match bits {
            4 => (dtype == Dtype::Int, "Int, as bits is 4"),
            8 => (
                matches!(dtype, Dtype::Char | Dtype::Int) || dtype.float8_format().is_some(),
                "Char, Int or float8, as bits is 8",
            ),
            16 => {
                (matches!(dtype, Dtype::Half | Dtype::BFloat16), "Half or BFloat16, as bits is 16")
            }
            32 => (dtype == Dtype::Float, "Float, as bits is 32"),
            _ => {
                let found = bits.into();
                return Err(ErrorKind::Number { expected: "4, 8, 16 or 32", found }.at("bits"));
            }
        };
        if !fits {
            return Err(Error::dtype(expected, dtype).at("weight"));
        }
        let steps = if dtype == Dtype::Int {
            columns.div_ceil(NIBBLES) * (bits as usize / 4)
        } else {
            columns
        };
        let codes = contents(weight, &[panels, steps, LANES], "weight")?;

        let scale_dtype = scale.map_or(Dtype::Float, |scale| scale.dtype);
        check_real(scale_dtype, "scale")?;
        let sizes = [panels, columns.div_ceil(group_size), LANES];
        let is_single = scale.is_none_or(|scale| scale.sizes() == [1]) && sizes[1] <= 1;
        let sizes = if is_single { &[1] } else { &sizes[..] };
        let scales = match scale {
            Some(scale) => Table::new(scale, sizes, "scale")?,
            None if is_single => {
                Table::Single([1.0_f32.to_bits(); LANES], size_of::<[f32; LANES]>())
            }
            None => return Err(Error::invalid("scale", "a tensor for groups, found none")),
        };
        let zeros = match zero_point {
            None => Table::Panels(&[], 0),
            Some(_) if !dtype.is_integer() => {
                return Err(Error::invalid("zero_point", "none for floats, found a tensor"));
            }
            Some(zeros) if zeros.dtype == Dtype::Char => Table::new(zeros, sizes, "zero_point")?,
            Some(zeros) => return Err(Error::dtype("Char", zeros.dtype).at("zero_point")),
        };
        let (panel_bytes, has_scales) = (codes.len() / panels.max(1), scale.is_some());
        Ok(Self { format, dtype, scale_dtype, has_scales, codes, panel_bytes, scales, zeros })
    }

    /// So many `rows` from the first of a `panel` on, as a matrix of their own.
    pub(crate) fn panels_from(&self, panel: usize, rows: usize) -> Self {
        Self {
            format: PackedFormat { rows, ..self.format },
            codes: &self.codes[panel * self.panel_bytes..],
            scales: self.scales.skip(panel),
            zeros: self.zeros.skip(panel),
            ..*self
        }
    }

    /// The panel that has `row`.
    #[inline]
    pub(crate) fn panel(&self, row: usize) -> PanelBytes<'_> {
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

    fn skip(self, panels: usize) -> Self {
        match self {
            Self::Panels(bytes, len) => Self::Panels(&bytes[panels * len..], len),
            Self::Single(..) => self,
        }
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
pub(super) fn contents<'a>(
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
