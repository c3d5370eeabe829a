//! Views to and from `ndarray`, without a copy.

use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, ShapeBuilder};

use super::view_mut::erase;
use super::{Layout, Memory, PerAxis};
use crate::{DType, Error, TensorView, TensorViewMut, TypedView, TypedViewMut};

/// Any strides will do. Fails past [`MAX_RANK`](crate::MAX_RANK).
///
/// ```
/// use etbridge::TensorView;
/// use ndarray::{ArrayViewD, array, s};
///
/// let matrix = array![[1, 2, 3], [4, 5, 6]];
/// let corners = TensorView::try_from(matrix.slice(s![.., ..;-2]))?;
/// assert_eq!(ArrayViewD::from(corners.typed::<i32>()?), array![[3, 1], [6, 4]].into_dyn());
/// # Ok::<(), etbridge::Error>(())
/// ```
impl<'a, T: DType, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, Error> {
        let layout = Layout::strided(array.shape(), array.strides())?;
        let (before, after) = layout.reach();
        let lowest = array.as_ptr().wrapping_sub(before).cast();
        // SAFETY: `array` borrows its elements for `'a`, and they span `reach` in one allocation.
        let memory = unsafe { Memory::from_raw(lowest, (before + after) * size_of::<T>()) };
        let memory = memory.without_gaps(&layout, size_of::<T>());
        Ok(Self { layout, memory, origin: before as isize, dtype: T::SCALAR_TYPE })
    }
}

/// The array must have no gaps and no reversed axis; its axes can be in any order.
impl<'a, T: DType, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorViewMut<'a> {
    type Error = Error;

    fn try_from(array: ArrayViewMut<'a, T, D>) -> Result<Self, Error> {
        let layout = Layout::strided(array.shape(), array.strides())?;
        let elements = match layout.len() {
            0 => Some(&mut [][..]),
            _ => array.into_slice_memory_order().filter(|_| layout.is_dense()),
        };
        let data = elements.ok_or(Error::invalid("array", "no gaps and no reversed axis"))?;
        Ok(Self::new(layout, erase(data), T::SCALAR_TYPE))
    }
}

/// The shape as ndarray takes it: without signs, and with no strides if there are no elements.
fn shape(layout: &Layout) -> ndarray::StrideShape<ndarray::IxDyn> {
    let steps = layout.strides().iter().map(|stride| stride.unsigned_abs() * layout.len().min(1));
    layout.sizes().strides(&steps.collect::<PerAxis<_>>())
}

impl<'a, T: DType> From<TypedView<'a, T>> for ArrayViewD<'a, T> {
    fn from(view: TypedView<'a, T>) -> Self {
        let lowest = view.memory.as_ptr().cast();
        // SAFETY: from the lowest element, the unsigned strides reach just the view's elements,
        // which are aligned, valid as `T` and borrowed for `'a`.
        let mut array = unsafe { Self::from_shape_ptr(shape(&view.layout), lowest) };
        for (dim, _) in view.strides().iter().enumerate().filter(|(_, stride)| **stride < 0) {
            array.invert_axis(Axis(dim));
        }
        array
    }
}

impl<'a, T: DType> From<TypedViewMut<'a, T>> for ArrayViewMutD<'a, T> {
    fn from(mut view: TypedViewMut<'a, T>) -> Self {
        view.0.settle();
        let TensorViewMut { layout, data, .. } = view.into();
        Self::from_shape(shape(&layout), bytemuck::checked::cast_slice_mut(data))
            .expect("a dense layout covers its elements once each")
    }
}
