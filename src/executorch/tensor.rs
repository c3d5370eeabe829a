//! Views over a C++ `Tensor`. Whatever C++ could get wrong is checked here, before a slice exists.

use core::pin::Pin;
use core::slice;

use super::bridge::ffi::{self, Tensor, TensorParts};
use crate::tensor::{Dims, Layout, Memory, PerAxis, no_bytes};
use crate::{ET_ScalarType, Error, ErrorKind, MAX_RANK, TensorView, TensorViewMut};

impl Tensor {
    /// The tensor's own elements, to read.
    pub fn view(&self) -> Result<TensorView<'_>, Error> {
        let mut view = TensorView::blank();
        // SAFETY: C++ keeps the elements unchanged while it lends a `const Tensor&`.
        unsafe { Described::new(&ffi::describe(self))?.read_view(&mut view) }?;
        Ok(view)
    }

    /// The tensor's own elements, to write.
    pub fn view_mut(self: Pin<&mut Self>) -> Result<TensorViewMut<'_>, Error> {
        let parts = ffi::describe(&self);
        let described = Described::new(&parts)?;
        let mut layout = Layout::blank();
        described.read_layout(&mut layout)?;
        let (start, len) = described.bytes(layout.len())?;
        // SAFETY: `bytes` checked the pointer, the elements are the tensor's, and nothing else
        // reaches them while C++ lends a `Tensor&`.
        let data = unsafe { slice::from_raw_parts_mut(start, len) };
        Ok(TensorViewMut::new(layout, data, described.dtype))
    }
}

/// A tensor that exists, on the CPU, with a known dtype and a rank within the limit.
#[derive(Clone, Copy)]
pub(super) struct Described<'a> {
    pub parts: &'a TensorParts,
    pub dtype: ET_ScalarType,
}

impl<'a> Described<'a> {
    /// `parts` comes from C++, and its tensor is not resized while the result is in use.
    #[inline(always)]
    pub fn new(parts: &'a TensorParts) -> Result<Self, Error> {
        if parts.sizes.is_null() {
            Err(ErrorKind::Null.into())
        } else if parts.rank > MAX_RANK {
            Err(ErrorKind::RankLimit { found: parts.rank }.into())
        } else if !parts.on_cpu {
            Err(ErrorKind::Invalid { expected: "a tensor on the CPU, found one elsewhere" }.into())
        } else {
            Ok(Self { dtype: parts.dtype.try_into()?, parts })
        }
    }

    #[inline(always)]
    fn per_axis<T>(self, items: *const T) -> Option<&'a [T]> {
        // SAFETY: each of a tensor's arrays is null or has an entry for each dimension.
        (!items.is_null()).then(|| unsafe { slice::from_raw_parts(items, self.parts.rank) })
    }

    #[inline(always)]
    pub fn sizes(self) -> &'a [i32] {
        self.per_axis(self.parts.sizes).unwrap_or_default()
    }

    /// The dim order, which is row-major if the tensor has none.
    #[inline(always)]
    pub fn dim_order(self) -> impl Dims {
        const ROW_MAJOR: [u8; MAX_RANK] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let order =
            if self.parts.dim_order.is_null() { ROW_MAJOR.as_ptr() } else { self.parts.dim_order };
        self.per_axis(order).unwrap_or_default().iter().map(|&dim| dim.into())
    }

    /// Sets `layout` to the tensor's own, with which its count and its strides must agree.
    #[inline(never)]
    pub fn read_layout(self, layout: &mut Layout) -> Result<(), Error> {
        let (sizes, strides) = (self.sizes(), self.per_axis(self.parts.strides));
        let mut agree = true;
        layout.set_dense(sizes.len(), self.dim_order(), |dim, stride| {
            let size = sizes[dim];
            // ExecuTorch's strides have 32 bits, and wrap in tensors that need more.
            if strides.is_some_and(|strides| strides[dim] != stride as i32) && size != 1 {
                agree = false;
            }
            usize::try_from(size)
                .or(Err(ErrorKind::Number { expected: "no negative size", found: size.into() }))
        })?;
        if layout.len() != self.parts.len {
            Err(ErrorKind::Length { expected: layout.len(), found: self.parts.len }.into())
        } else if !agree && layout.len() > 0 {
            Err(ErrorKind::Invalid { expected: "the strides of its dim order, found others" }
                .into())
        } else {
            Ok(())
        }
    }

    /// Makes `view`, which is blank, a view of the tensor.
    ///
    /// # Safety
    ///
    /// The elements must not change while it is in use.
    #[inline(always)]
    pub unsafe fn read_view(self, view: &mut TensorView<'_>) -> Result<(), Error> {
        self.read_layout(&mut view.layout)?;
        let (start, len) = self.bytes(view.len())?;
        // SAFETY: `bytes` checked the pointer, and the elements are the tensor's.
        view.memory = unsafe { Memory::from_raw(start, len) };
        view.dtype = self.dtype;
        Ok(())
    }

    /// The aligned, non-null address of `len` elements, and their bytes.
    #[inline(always)]
    pub fn bytes(self, len: usize) -> Result<(*mut u8, usize), Error> {
        let (start, alignment) = (self.parts.data, self.dtype.alignment());
        if len == 0 {
            Ok((no_bytes().as_mut_ptr(), 0))
        } else if start.is_null() {
            Err(ErrorKind::Null.into())
        } else if start.addr() & (alignment - 1) != 0 {
            Err(ErrorKind::Misaligned { alignment }.into())
        } else {
            Ok((start, self.dtype.bytes_of(len)?))
        }
    }
}

/// Sizes or strides as ExecuTorch holds them.
pub(super) fn narrow<T: Copy + TryInto<i32>>(values: &[T]) -> Result<PerAxis<i32>, Error> {
    values.iter().map(|&value| value.try_into().map_err(|_| ErrorKind::TooLarge.into())).collect()
}
