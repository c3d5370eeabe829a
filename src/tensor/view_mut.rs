//! A tensor to write, of any dtype.

use core::fmt;

use super::view::{check_bytes, check_reinterpret, no_bytes, shape_methods};
use super::{Layout, Memory};
use crate::error::certain;
use crate::{DType, ET_ScalarType, Error, TensorView, TypedViewMut};

/// Mutably borrowed elements with a shape, whose dtype is known at run time.
/// They have no gaps, and their dimensions can be stored in any order.
///
/// ```
/// use etbridge::TensorViewMut;
///
/// let mut data = [0; 6];
/// let by_columns = TensorViewMut::from_slice(&mut data, &[2, 3])?.with_dim_order(&[1, 0])?;
/// by_columns.typed::<i32>()?.assign(1..7)?;
/// assert_eq!(data, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub struct TensorViewMut<'a> {
    /// Dense, unless this is inside a [`Region`](crate::Region).
    pub(crate) layout: Layout,
    /// Exactly the elements, aligned for `dtype`. If that is `Bool` this may be a `[bool]`,
    /// so other tensors' bytes reach it only through a `Conversion` or `driver::move_bytes`.
    pub(crate) data: &'a mut [u8],
    pub(crate) dtype: ET_ScalarType,
    /// Whether `data` may never have been written. It then reads as zeros, which it is made only
    /// when it is lent: until then, a call that fails has written nothing.
    pub(super) is_unwritten: bool,
}

/// The bytes of `data`, for a [`TensorViewMut`] of its dtype and nothing else.
#[inline]
pub(super) fn erase<T: DType>(data: &mut [T]) -> &mut [u8] {
    // SAFETY: a `DType` has no padding, and any bytes make one but for `bool`. A `Bool` view
    // never lends its bytes out, and this crate leaves only zeros and ones in it.
    unsafe { core::slice::from_raw_parts_mut(data.as_mut_ptr().cast(), size_of_val(data)) }
}

impl<'a> TensorViewMut<'a> {
    #[inline(always)]
    pub(crate) fn new(layout: Layout, data: &'a mut [u8], dtype: ET_ScalarType) -> Self {
        Self { layout, data, dtype, is_unwritten: false }
    }

    /// For [`Output::resize_into`](crate::Output::resize_into) to fill.
    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self::new(Layout::blank(), no_bytes(), ET_ScalarType::Byte)
    }

    /// All of `data`, row-major.
    pub fn from_slice<T: DType>(data: &'a mut [T], sizes: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(T::SCALAR_TYPE, erase(data), sizes)
    }

    /// All of `data` as elements of any dtype, row-major. It must be aligned for that dtype.
    pub fn from_bytes(
        dtype: ET_ScalarType,
        data: &'a mut [u8],
        sizes: &[usize],
    ) -> Result<Self, Error> {
        let layout = Layout::contiguous(sizes).map_err(|error| error.at("sizes"))?;
        check_bytes(dtype, data, layout.len())?;
        Ok(Self::new(layout, if data.is_empty() { no_bytes() } else { data }, dtype))
    }

    /// The same sizes and memory, with the dimensions taken to be stored in `order`, the outermost
    /// first. Channels-last is `[0, 2, 3, 1]`.
    pub fn with_dim_order(self, order: &[usize]) -> Result<Self, Error> {
        let layout = self.layout.with_dim_order(order.iter().copied());
        Ok(Self { layout: layout.map_err(|error| error.at("order"))?, ..self })
    }

    /// The same bytes as another dtype of the same size. `Bool` cannot become anything else.
    pub fn reinterpret(self, dtype: ET_ScalarType) -> Result<Self, Error> {
        if self.dtype == ET_ScalarType::Bool && dtype != self.dtype {
            return Err(
                Error::dtype("a dtype of which any bytes are a value", self.dtype).at("self")
            );
        }
        check_reinterpret(self.dtype, dtype, self.data.as_ptr())?;
        Ok(Self { dtype, ..self })
    }

    /// This view with its element type, if that is `T`. Non-zero `bool` bytes become 1.
    #[inline]
    pub fn typed<T: DType>(self) -> Result<TypedViewMut<'a, T>, Error> {
        TypedViewMut::new(self)
    }

    shape_methods!();

    /// The same tensor, to read. An operator's out reads as zeros until it is written.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        let (layout, data) = match self.is_unwritten && !self.is_empty() {
            true => (
                certain(Layout::SCALAR.broadcast_to(self.sizes()), "these sizes have a layout"),
                &bytemuck::must_cast_slice(&[0_u64; 2])[..self.dtype.element_size()],
            ),
            false => (self.layout, &*self.data),
        };
        TensorView { layout, memory: Memory::new(data), origin: 0, dtype: self.dtype }
    }

    /// A view that [stands for](TensorView::is_in_place) this tensor, and does not borrow it.
    #[inline]
    pub(crate) fn view_in_place(&self) -> TensorView<'static> {
        let memory = Memory::new(self.data).emptied();
        TensorView { layout: self.layout, memory, origin: 0, dtype: self.dtype }
    }

    /// The same tensor, borrowed for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        self.settle();
        TensorViewMut::new(self.layout, self.data, self.dtype)
    }

    /// The elements in the order of memory. `None` for `Bool`, which not every byte is.
    #[inline]
    pub fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        (self.dtype != ET_ScalarType::Bool).then(|| self.settle())
    }

    /// The bytes, which are now what they read as.
    #[inline]
    pub(crate) fn settle(&mut self) -> &mut [u8] {
        if core::mem::take(&mut self.is_unwritten) {
            self.data.fill(0);
        }
        self.data
    }

    /// Makes the bytes of a `Bool` tensor zeros and ones.
    #[inline]
    pub(crate) fn normalize_bools(&mut self) {
        if self.dtype == ET_ScalarType::Bool && !self.is_unwritten {
            self.data.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
    }
}

impl fmt::Debug for TensorViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view_in_place().fmt(f)
    }
}
