//! A tensor to read, of any dtype.

use core::fmt;

use super::{Layout, Memory};
use crate::{DType, ET_ScalarType, Error, ErrorKind, TypedView};

/// Borrowed elements with a shape, whose dtype is known at run time. Any strides will do.
///
/// ```
/// use etbridge::{ET_ScalarType, TensorView};
///
/// let matrix = TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let transposed = matrix.permute(&[1, 0])?;
/// assert_eq!((transposed.dtype(), transposed.sizes()), (ET_ScalarType::Int, &[3, 2][..]));
/// assert!(transposed.typed::<i32>()?.iter().eq([1, 4, 2, 5, 3, 6]));
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    pub(crate) layout: Layout,
    /// Aligned for `dtype`.
    pub(crate) memory: Memory<'a>,
    /// Where in `memory` the element at index zero is, in elements.
    pub(crate) origin: isize,
    pub(crate) dtype: ET_ScalarType,
}

/// Checks that `bytes` can hold exactly `len` elements of `dtype`.
pub(super) fn check_bytes(dtype: ET_ScalarType, bytes: &[u8], len: usize) -> Result<(), Error> {
    let (size, alignment) = (dtype.element_size(), dtype.alignment());
    if !bytes.len().is_multiple_of(size) {
        let (limit, found) = (size as i64, bytes.len() as i64);
        Err(ErrorKind::Limit { expected: "bytes in a multiple of", limit, found }.at("data"))
    } else if bytes.len() / size != len {
        Err(ErrorKind::Length { expected: len, found: bytes.len() / size }.at("data"))
    } else if len > 0 && !bytes.as_ptr().addr().is_multiple_of(alignment) {
        Err(ErrorKind::Misaligned { alignment }.at("data"))
    } else {
        Ok(())
    }
}

/// No bytes, at an address that suits every dtype.
#[inline]
pub(crate) fn no_bytes<'a>() -> &'a mut [u8] {
    bytemuck::must_cast_slice_mut::<u64, u8>(&mut [])
}

/// The methods that describe a tensor, for a type with the fields `layout` and `dtype`.
macro_rules! shape_methods {
    () => {
        /// The type of the elements.
        #[inline]
        pub fn dtype(&self) -> ET_ScalarType {
            self.dtype
        }

        /// The size of each dimension.
        #[inline]
        pub fn sizes(&self) -> &[usize] {
            self.layout.sizes()
        }

        /// For each dimension, how many elements apart two neighbours are.
        #[inline]
        pub fn strides(&self) -> &[isize] {
            self.layout.strides()
        }

        /// The number of dimensions.
        #[inline]
        pub fn rank(&self) -> usize {
            self.layout.rank()
        }

        /// The number of elements.
        #[inline]
        pub fn len(&self) -> usize {
            self.layout.len()
        }

        /// Whether there are no elements.
        #[inline]
        pub fn is_empty(&self) -> bool {
            self.layout.len() == 0
        }

        /// Whether the elements lie one after another, row-major.
        #[inline]
        pub fn is_contiguous(&self) -> bool {
            self.layout.is_contiguous()
        }
    };
}

pub(super) use shape_methods;

impl<'a> TensorView<'a> {
    /// To be filled in place.
    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self {
            layout: Layout::blank(),
            memory: Memory::new(no_bytes()),
            origin: 0,
            dtype: ET_ScalarType::Byte,
        }
    }

    /// All of `data`, row-major.
    pub fn from_slice<T: DType>(data: &'a [T], sizes: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(T::SCALAR_TYPE, bytemuck::cast_slice(data), sizes)
    }

    /// All of `data` as elements of any dtype, row-major. It must be aligned for that dtype.
    pub fn from_bytes(
        dtype: ET_ScalarType,
        data: &'a [u8],
        sizes: &[usize],
    ) -> Result<Self, Error> {
        let layout = Layout::contiguous(sizes).map_err(|error| error.at("sizes"))?;
        check_bytes(dtype, data, layout.len())?;
        let memory = Memory::new(if data.is_empty() { no_bytes() } else { data });
        Ok(Self { layout, memory, origin: 0, dtype })
    }

    /// Elements of `data` at any strides, zero and negative too. Index zero is `data[offset]`.
    ///
    /// ```
    /// let odd_backwards = etbridge::TensorView::from_strided(&[0, 1, 2, 3], &[2], &[-2], 3)?;
    /// assert!(odd_backwards.typed::<i32>()?.iter().eq([3, 1]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn from_strided<T: DType>(
        data: &'a [T],
        sizes: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self, Error> {
        let layout = Layout::strided(sizes, strides)?;
        let (before, after) = layout.reach();
        let range = offset.checked_sub(before).zip(offset.checked_add(after));
        let span = range
            .and_then(|(start, end)| data.get(start..end))
            .ok_or(Error::invalid("strides", "steps inside the data, found some past it"))?;
        let memory = Memory::new(bytemuck::cast_slice(span));
        Ok(Self { layout, memory, origin: before as isize, dtype: T::SCALAR_TYPE })
    }

    /// The same sizes and memory, with the dimensions taken to be stored in `order`, the outermost
    /// first. Channels-last is `[0, 2, 3, 1]`. The view must have no gaps.
    pub fn with_dim_order(self, order: &[usize]) -> Result<Self, Error> {
        if !self.layout.is_dense() {
            return Err(Error::invalid("self", "a tensor without gaps, found one with some"));
        }
        let layout = self.layout.with_dim_order(order.iter().copied());
        Ok(Self { layout: layout.map_err(|error| error.at("order"))?, ..self })
    }

    /// The same elements, with dimension `i` being what `dims[i]` was. Nothing moves.
    #[inline]
    pub fn permute(&self, dims: &[i64]) -> Result<Self, Error> {
        let mut permuted = Self::blank();
        self.permute_into(dims, &mut permuted).map(|()| permuted)
    }

    #[inline]
    pub(crate) fn permute_into(&self, dims: &[i64], permuted: &mut Self) -> Result<(), Error> {
        (permuted.memory, permuted.origin, permuted.dtype) = (self.memory, self.origin, self.dtype);
        permuted.layout.set_permuted(&self.layout, dims).map_err(|error| error.at("dims"))
    }

    /// The same bytes as another dtype of the same size: `i8` data as `QInt8`, say.
    pub fn reinterpret(self, dtype: ET_ScalarType) -> Result<Self, Error> {
        check_reinterpret(self.dtype, dtype, self.memory.as_ptr())?;
        Ok(Self { dtype, ..self })
    }

    /// This view with its element type, if that is `T`. A `bool` must be stored as 0 or 1.
    #[inline]
    pub fn typed<T: DType>(&self) -> Result<TypedView<'a, T>, Error> {
        TypedView::new(*self)
    }

    shape_methods!();

    /// The address of the element at index zero.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.memory.as_ptr().wrapping_offset(self.origin * self.dtype.element_size() as isize)
    }

    /// The elements in the order of memory, if they lie one after another.
    #[inline]
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        self.layout.is_dense().then(|| self.bytes(0, self.len()))
    }

    /// Whether this stands for the output at its address. Then it has no memory of its own, and only
    /// the driver can read it, through that output.
    #[inline]
    pub(crate) fn is_in_place(&self) -> bool {
        self.memory.is_empty() && !self.is_empty()
    }

    /// The bytes of `len` adjacent elements, `offset` elements from the one at index zero.
    #[inline(always)]
    pub(crate) fn bytes(&self, offset: isize, len: usize) -> &'a [u8] {
        let size = self.dtype.element_size();
        self.memory.run((self.origin + offset) * size as isize, len * size)
    }
}

pub(super) fn check_reinterpret(
    from: ET_ScalarType,
    to: ET_ScalarType,
    start: *const u8,
) -> Result<(), Error> {
    if to.element_size() != from.element_size() {
        Err(Error::dtype("a dtype of the same size", to).at("dtype"))
    } else if !start.addr().is_multiple_of(to.alignment()) {
        Err(ErrorKind::Misaligned { alignment: to.alignment() }.at("self"))
    } else {
        Ok(())
    }
}

impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} with strides {:?}", self.dtype, self.sizes(), self.strides())
    }
}
