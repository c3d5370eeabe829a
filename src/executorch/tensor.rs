//! Views over a C++ `Tensor`. Whatever C++ could get wrong is checked here, before a slice exists.

use core::iter::zip;
use core::ops::Range;
use core::pin::Pin;
use core::slice;

use super::bridge::ffi::{self, Tensor, TensorParts};
use crate::tensor::{Dims, Layout, Memory, PerAxis, no_bytes};
use crate::{ET_ScalarType, Error, ErrorKind, MAX_RANK, TensorView, TensorViewMut};

impl Tensor {
    /// The tensor's own elements, to read.
    #[inline]
    pub fn view(&self) -> Result<TensorView<'_>, Error> {
        let described = Described::new(self)?;
        let memory = Memory::new(no_bytes());
        let mut view =
            TensorView { layout: Layout::SCALAR, memory, origin: 0, dtype: described.dtype };
        described.read_layout(&mut view.layout)?;
        let (start, len) = described.bytes(view.len())?;
        // SAFETY: `bytes` checked the pointer, the elements are the tensor's, and C++ keeps them
        // unchanged while it lends a `const Tensor&`.
        view.memory = unsafe { Memory::from_raw(start, len) };
        Ok(view)
    }

    /// The tensor's own elements, to write.
    pub fn view_mut(self: Pin<&mut Self>) -> Result<TensorViewMut<'_>, Error> {
        let described = Described::new(&self)?;
        let mut layout = Layout::SCALAR;
        described.read_layout(&mut layout)?;
        let (start, len) = described.bytes(layout.len())?;
        // SAFETY: as in `view`, and nothing else reaches the elements while C++ lends a `Tensor&`.
        let data = unsafe { slice::from_raw_parts_mut(start, len) };
        Ok(TensorViewMut { layout, data, dtype: described.dtype })
    }
}

/// A tensor that exists, on the CPU, with a known dtype and a rank within the limit.
pub(super) struct Described {
    parts: TensorParts,
    pub dtype: ET_ScalarType,
}

impl Described {
    #[inline(always)]
    pub fn new(tensor: &Tensor) -> Result<Self, Error> {
        let parts = ffi::describe(tensor);
        if parts.identity == 0 || (parts.rank > 0 && parts.sizes.is_null()) {
            return Err(ErrorKind::Null.into());
        } else if parts.rank > MAX_RANK {
            return Err(ErrorKind::RankLimit { found: parts.rank }.into());
        } else if !parts.on_cpu {
            return Err(ErrorKind::Invalid { expected: "a tensor on the CPU" }.into());
        }
        Ok(Self { dtype: parts.dtype.try_into()?, parts })
    }

    #[inline]
    fn per_axis<T>(&self, items: *const T) -> Option<&[T]> {
        // SAFETY: each of a tensor's arrays is null or has an entry for each dimension, and only a
        // resize changes them, across which no one holds this slice.
        (!items.is_null()).then(|| unsafe { slice::from_raw_parts(items, self.parts.rank) })
    }

    #[inline]
    pub fn sizes(&self) -> &[i32] {
        self.per_axis(self.parts.sizes).unwrap_or_default()
    }

    #[inline]
    pub fn is_resizable(&self) -> bool {
        self.parts.resizable
    }

    #[inline]
    pub fn identity(&self) -> usize {
        self.parts.identity
    }

    /// The addresses that the elements take.
    #[inline]
    pub fn extent(&self) -> Range<usize> {
        let start = self.parts.data.addr();
        start..start.saturating_add(self.parts.len.saturating_mul(self.dtype.element_size()))
    }

    /// Sets `layout` to `sizes`, one a dimension, in this tensor's dim order: row-major if it has none.
    #[inline(always)]
    pub fn lay_out(&self, sizes: impl Dims, layout: &mut Layout) -> Result<(), Error> {
        const ROW_MAJOR: [u8; MAX_RANK] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let order = self.per_axis(self.parts.dim_order).unwrap_or(&ROW_MAJOR[..self.parts.rank]);
        layout.set_dense(sizes, order.iter().map(|&dim| dim.into()))
    }

    /// Sets `layout` to the tensor's own.
    #[inline(always)]
    pub fn read_layout(&self, layout: &mut Layout) -> Result<(), Error> {
        if let Some(&found) = self.sizes().iter().find(|&&size| size < 0) {
            return Err(ErrorKind::OutOfRange {
                min: 0,
                max: i32::MAX.into(),
                found: found.into(),
            }
            .into());
        }
        self.lay_out(self.sizes().iter().map(|&size| size as usize), layout)?;
        self.check_agrees(layout)
    }

    /// Checks what the tensor stores twice, its count and its strides, against `layout`.
    #[inline(always)]
    pub fn check_agrees(&self, layout: &Layout) -> Result<(), Error> {
        if layout.len() != self.parts.len {
            return Err(ErrorKind::Length { expected: layout.len(), found: self.parts.len }.into());
        }
        let given = self.per_axis(self.parts.strides).unwrap_or_default();
        // ExecuTorch's strides have 32 bits, and wrap in tensors that need more.
        let differs = |((&size, &stride), &given): ((&usize, &isize), &i32)| {
            size > 1 && stride as i32 != given
        };
        if layout.len() > 0 && zip(zip(layout.sizes(), layout.strides()), given).any(differs) {
            return Err(ErrorKind::Invalid { expected: "the strides of its dim order" }.into());
        }
        Ok(())
    }

    /// The aligned, non-null address of `len` elements, and their bytes.
    #[inline(always)]
    pub fn bytes(&self, len: usize) -> Result<(*mut u8, usize), Error> {
        let (start, alignment) = (self.parts.data, self.dtype.alignment());
        if len == 0 {
            Ok((no_bytes().as_mut_ptr(), 0))
        } else if start.is_null() {
            Err(ErrorKind::Null.into())
        } else if start.addr() & (alignment - 1) != 0 {
            Err(ErrorKind::Misaligned { alignment }.into())
        } else {
            Ok((start, len * self.dtype.element_size()))
        }
    }
}

/// Sizes or strides as ExecuTorch holds them.
pub(super) fn narrow<T: Copy + TryInto<i32>>(values: &[T]) -> Result<PerAxis<i32>, Error> {
    values.iter().map(|&value| value.try_into().map_err(|_| ErrorKind::TooLarge.into())).collect()
}
