//! Scales and zero points, and the blocks that they belong to.

use core::iter::zip;

use super::table::{Table, div_rem};
use crate::kernels::quantize::Formula;
use crate::tensor::wrap_dim;
use crate::{ET_ScalarType, Error, ErrorKind, TensorView};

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
enum Values<'a> {
    Single(f32, i64),
    Tensors(&'a TensorView<'a>, Option<&'a TensorView<'a>>),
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
        Self { granularity, values: Values::Tensors(scale, zero_point) }
    }

    /// One scale and one zero point for the whole tensor.
    #[inline]
    pub fn per_tensor(scale: f32, zero_point: i64) -> Self {
        Self { granularity: Granularity::Tensor, values: Values::Single(scale, zero_point) }
    }

    /// Checks that there is a scale and a zero point for each block of a tensor of these sizes.
    #[inline(always)]
    pub(super) fn fit(&'a self, sizes: &'a [usize]) -> Result<Scaling<'a>, Error> {
        let (scales, zeros) = match &self.values {
            Values::Single(scale, zero) => {
                return Ok(Scaling {
                    blocks: Blocks { sizes, rule: Rule::Whole },
                    scales: Table::single(scale),
                    zeros: Some(Table::single(zero)),
                    single: Some([(*scale).into(), *zero as f64]),
                });
            }
            Values::Tensors(scales, zeros) => (Table::new(scales), zeros.map(Table::new)),
        };
        let blocks = Blocks::new(self.granularity, sizes)?;
        let expected = blocks.count();
        let check = |found, argument| match found == expected {
            true => Ok(()),
            false => Err(ErrorKind::Length { expected, found }.at(argument)),
        };
        check(scales.len, "scale")?;
        check(zeros.map_or(expected, |zeros| zeros.len), "zero_point")?;
        Ok(Scaling::new(blocks, scales, zeros))
    }
}

/// Scales and zero points, of which there are as many as blocks.
pub(super) struct Scaling<'a> {
    pub blocks: Blocks<'a>,
    pub scales: Table<'a>,
    pub zeros: Option<Table<'a>>,
    /// The scale and the zero point, if there is one block.
    pub single: Option<[f64; 2]>,
}

impl<'a> Scaling<'a> {
    /// The dtypes of the tables are yet to be checked.
    #[inline(always)]
    pub fn new(blocks: Blocks<'a>, scales: Table<'a>, zeros: Option<Table<'a>>) -> Self {
        let first = || [scales.number(0), zeros.map_or(0.0, |zeros| zeros.number(0))];
        Self { blocks, scales, zeros, single: (scales.len == 1).then(first) }
    }

    /// Whether the zero points, which are integers, are all [small](Formula::SMALL).
    #[inline]
    pub fn has_small_zeros(&self) -> bool {
        match self.single {
            Some([_, zero]) => zero.abs() <= Formula::SMALL as f64,
            None => self.all_zeros_are_small(),
        }
    }

    fn all_zeros_are_small(&self) -> bool {
        // With no early exit, these loops are vector code.
        fn all_small<T: Copy + Into<i64>>(zeros: &[T]) -> bool {
            let raised = zeros.iter().map(|&zero| zero.into().wrapping_add(Formula::SMALL) as u64);
            raised.fold(0, |bits, zero| bits | zero) < 2 * Formula::SMALL as u64
        }
        let Some(zeros) = &self.zeros else { return true };
        let quickly = match zeros.dtype {
            ET_ScalarType::Long => zeros.as_slice::<i64>().map(all_small),
            ET_ScalarType::Int => zeros.as_slice::<i32>().map(all_small),
            narrow => (narrow.element_size() <= 2).then_some(true),
        };
        quickly.unwrap_or_else(|| {
            (0..zeros.len).all(|index| zeros.number(index).abs() <= Formula::SMALL as f64)
        })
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
