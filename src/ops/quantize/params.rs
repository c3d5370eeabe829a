//! Scales and zero points, and the blocks that they belong to.

use core::iter::zip;

use super::check;
use super::table::{self, div_rem};
use crate::kernels::quantize::Formula;
use crate::tensor::wrap_dim;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, TensorView};

/// Which elements of a tensor share a scale. Blocks are counted in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Granularity<'a> {
    /// All of them.
    Tensor,
    /// Those with the same index on this axis, which counts from the end if it is negative.
    Channel(i64),
    /// Each run along the last dimension.
    Token,
    /// Blocks of these sizes, one for each dimension, which it divides. -1 is the whole dimension.
    Block(&'a [i64]),
}

/// A scale and a zero point for each block of a tensor.
///
/// ```
/// use etbridge::{Granularity, QParams, TensorView, dequantize};
///
/// let stored = TensorView::from_slice(&[1_i8, 2, 3, 4], &[2, 2])?;
/// let scales = TensorView::from_slice(&[1.0_f32, 10.0], &[2])?;
/// let mut out = [0.0_f32; 4];
/// dequantize(&stored, &QParams::new(Granularity::Channel(1), &scales, None), &mut out)?;
/// assert_eq!(out, [1.0, 20.0, 3.0, 40.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct QParams<'a> {
    granularity: Granularity<'a>,
    values: Values<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Values<'a> {
    /// The scale and the zero point of the only block.
    Single([f64; 2]),
    Tables(&'a TensorView<'a>, Option<&'a TensorView<'a>>),
}

impl<'a> QParams<'a> {
    /// `scale` and `zero_point` have an element for each block, in any shape. Absent zero points
    /// are zeros.
    #[inline]
    pub fn new(
        granularity: Granularity<'a>,
        scale: &'a TensorView<'a>,
        zero_point: Option<&'a TensorView<'a>>,
    ) -> Self {
        Self { granularity, values: Values::Tables(scale, zero_point) }
    }

    /// One scale and one zero point for the whole tensor.
    #[inline]
    pub fn per_tensor(scale: f32, zero_point: i64) -> Self {
        Self {
            granularity: Granularity::Tensor,
            values: Values::Single([scale.into(), zero_point as f64]),
        }
    }

    /// Checks that there is a scale and a zero point for each block of a tensor of these sizes.
    #[inline]
    pub(super) fn fit(&self, sizes: &'a [usize]) -> Result<Scaling<'a>, Error> {
        let blocks = Blocks::new(self.granularity, sizes)?;
        let Values::Tables(scales, zeros) = self.values else {
            let (scale, zero) = (FloatDType::F32, Some(Dtype::Long));
            return Ok(Scaling { blocks, values: self.values, scale, zero });
        };
        let expected = blocks.count();
        for (table, argument) in [(Some(scales), "scale"), (zeros, "zero_point")] {
            if let Some(found) = table.map(TensorView::len).filter(|&found| found != expected) {
                return Err(ErrorKind::Length { expected, found }.at(argument));
            }
        }
        Scaling::new(blocks, scales, zeros)
    }
}

/// Scales and zero points, of which there are as many as blocks.
pub(super) struct Scaling<'a> {
    pub blocks: Blocks<'a>,
    pub values: Values<'a>,
    /// The dtype of the scales, and that of the zero points if there are any.
    pub scale: FloatDType,
    pub zero: Option<Dtype>,
}

impl<'a> Scaling<'a> {
    /// Checks the dtypes.
    #[inline]
    pub fn new(
        blocks: Blocks<'a>,
        scales: &'a TensorView<'a>,
        zeros: Option<&'a TensorView<'a>>,
    ) -> Result<Self, Error> {
        let (scale, zero) = (check::real(scales.dtype, "scale")?, zeros.map(TensorView::dtype));
        zero.map_or(Ok(()), |dtype| check::zero_point(dtype, "zero_point"))?;
        let first = |view| table::element(view, 0);
        let values = match scales.len() {
            1 => Values::Single([first(scales), zeros.map_or(0.0, first)]),
            _ => Values::Tables(scales, zeros),
        };
        Ok(Self { blocks, values, scale, zero })
    }

    /// The precision of the zero points, if they are floats.
    #[inline]
    pub fn float_zero(&self) -> Option<FloatDType> {
        self.zero?.try_into().ok()
    }

    /// Whether the zero points, which are integers, are known to be [small](Formula::SMALL).
    #[inline]
    pub fn has_small_zeros(&self) -> bool {
        let is_large =
            |zero: i64| zero.wrapping_add(Formula::SMALL) as u64 >= 2 * Formula::SMALL as u64;
        match self.values {
            Values::Single([_, zero]) => zero.abs() <= Formula::SMALL as f64,
            Values::Tables(_, Some(zeros)) if zeros.dtype.element_size() > 2 => {
                zeros.dtype != Dtype::UInt64 && table::find(zeros, is_large).is_none()
            }
            Values::Tables(..) => true,
        }
    }
}

/// A tensor's sizes, cut into equal blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    sizes: &'a [usize],
    rule: Rule<'a>,
}

#[derive(Clone, Copy)]
enum Rule<'a> {
    Whole,
    Channel(usize),
    Token,
    Sizes(&'a [i64]),
    /// How many blocks there are along the last dimensions.
    Counts(&'a [usize]),
}

impl<'a> Blocks<'a> {
    #[inline]
    pub fn new(granularity: Granularity<'a>, sizes: &'a [usize]) -> Result<Self, Error> {
        let rule = match granularity {
            Granularity::Tensor => Rule::Whole,
            Granularity::Channel(axis) => {
                Rule::Channel(wrap_dim(axis, sizes.len()).map_err(|error| error.at("axis"))?)
            }
            Granularity::Token => Rule::Token,
            Granularity::Block(block) => {
                check_block(block, sizes)?;
                Rule::Sizes(block)
            }
        };
        Ok(Self { sizes, rule })
    }

    /// The blocks of a `scale` that has the tensor's rank and sizes that divide its own, or that
    /// broadcasts to it.
    pub fn of_scale(scale: &'a TensorView<'a>, sizes: &'a [usize]) -> Result<Self, Error> {
        let own = scale.sizes();
        if scale.len() == 1 {
            return Ok(Self { sizes, rule: Rule::Whole });
        }
        let (extra, counts) = own.split_at(own.len().saturating_sub(sizes.len()));
        // Before it broadcasts a scale of higher rank, torchao compares the sizes from the front.
        let agrees = || zip(own, sizes).all(|(&count, &size)| count == 1 || count == size);
        if !extra.is_empty() && (extra.iter().any(|&size| size != 1) || !agrees()) {
            return Err(ErrorKind::Rank { expected: sizes.len(), found: own.len() }.at("scale"));
        }
        let has_blocks = own.len() == sizes.len();
        let last_sizes = &sizes[sizes.len() - counts.len()..];
        for (dim, (&count, &size)) in zip(counts, last_sizes).enumerate() {
            if count != 1 && count != size && !(has_blocks && divides(count, size)) {
                let expected = if has_blocks { "a size that divides" } else { "size 1 or" };
                let (limit, dim, found) = (size as i64, (extra.len() + dim) as u8, count as i64);
                return Err(ErrorKind::LimitInDimension { expected, limit, dim, found }.at("scale"));
            }
        }
        Ok(Self { sizes, rule: Rule::Counts(counts) })
    }

    /// How many blocks there are along a dimension, and the size of each.
    #[inline]
    pub fn cut(&self, dim: usize) -> (usize, usize) {
        let (size, rank) = (self.sizes[dim], self.sizes.len());
        match self.rule {
            Rule::Channel(axis) if dim == axis => (size, 1),
            Rule::Token if dim + 1 < rank => (size, 1),
            Rule::Sizes(block) if block[dim] > 0 => {
                (div_rem(size, block[dim] as usize).0, block[dim] as usize)
            }
            Rule::Counts(counts) if dim + counts.len() >= rank => {
                let count = counts[dim + counts.len() - rank];
                (count, div_rem(size, count.max(1)).0)
            }
            _ => (1, size),
        }
    }

    /// How many blocks there are.
    #[inline]
    pub fn count(&self) -> usize {
        match self.rule {
            Rule::Whole => 1,
            Rule::Channel(axis) => self.sizes.get(axis).copied().unwrap_or(1),
            _ => (0..self.sizes.len()).map(|dim| self.cut(dim).0).product(),
        }
    }
}

#[inline]
fn divides(part: usize, whole: usize) -> bool {
    part > 0 && div_rem(whole, part).1 == 0
}

fn check_block(block: &[i64], sizes: &[usize]) -> Result<(), Error> {
    if block.len() != sizes.len() {
        return Err(
            ErrorKind::Length { expected: sizes.len(), found: block.len() }.at("block_size")
        );
    }
    let fits = |(&block, &size): (&i64, &usize)| {
        block == -1
            || usize::try_from(block).is_ok_and(|block| block == size || divides(block, size))
    };
    match zip(block, sizes).all(fits) {
        true => Ok(()),
        false => Err(Error::invalid("block_size", "sizes that divide the input's")),
    }
}
