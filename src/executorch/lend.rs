//! A C++ `Tensor` over memory that Rust owns.

use core::marker::PhantomData;
use core::ops::Deref;
use core::pin::Pin;

use cxx::UniquePtr;

use super::bridge::ffi::{self, LentTensor, Tensor};
use super::tensor::narrow;
use crate::tensor::{Layout, PerAxis};
use crate::{ET_ScalarType, Error, TensorView, TensorViewMut};

/// A C++ `const Tensor&` over the elements of a view, which stay borrowed while it lives.
///
/// ```no_run
/// use etbridge::{TensorView, executorch::TensorRef};
///
/// let data = [1.0_f32, 2.0];
/// let tensor = TensorRef::new(&TensorView::from_slice(&data, &[2])?)?;
/// assert_eq!(tensor.view()?.as_ptr(), data.as_ptr().cast());
/// # Ok::<(), etbridge::Error>(())
/// ```
///
/// ```compile_fail,E0505
/// # use etbridge::{TensorView, executorch::TensorRef};
/// let data = vec![1.0_f32, 2.0];
/// let tensor = TensorRef::new(&TensorView::from_slice(&data, &[2])?)?;
/// drop(data);
/// tensor.view()?;
/// # Ok::<(), etbridge::Error>(())
/// ```
pub struct TensorRef<'a>(UniquePtr<LentTensor>, PhantomData<&'a [u8]>);

/// A C++ `Tensor&` over the elements of a mutable view, which stay borrowed while it lives.
///
/// ```compile_fail,E0503
/// # use etbridge::{TensorViewMut, executorch::TensorMut};
/// let mut data = [1.0_f32, 2.0];
/// let mut tensor = TensorMut::new(TensorViewMut::from_slice(&mut data, &[2])?)?;
/// let first = data[0];
/// tensor.pin_mut();
/// # Ok::<(), etbridge::Error>(())
/// ```
pub struct TensorMut<'a>(UniquePtr<LentTensor>, PhantomData<&'a mut [u8]>);

/// # Safety
///
/// `data` must hold the elements of `layout` for as long as the result lives.
unsafe fn lend(
    dtype: ET_ScalarType,
    layout: &Layout,
    data: *mut u8,
) -> Result<UniquePtr<LentTensor>, Error> {
    let order: PerAxis<u8> = layout.memory_order().map(|dim| dim as u8).collect();
    let dense = layout.with_dim_order(layout.memory_order())?;
    let (sizes, strides) = (narrow(dense.sizes())?, narrow(dense.strides())?);
    // SAFETY: the three lists agree with each other, and the caller vouches for `data`.
    Ok(unsafe { ffi::lend(dtype, data, &sizes, &order, &strides) })
}

impl<'a> TensorRef<'a> {
    /// Fails if the view has gaps, or a size or a stride beyond 32 bits: ExecuTorch has neither.
    pub fn new(view: &TensorView<'a>) -> Result<Self, Error> {
        let bytes = view
            .as_bytes()
            .ok_or(Error::invalid("view", "a tensor without gaps, found one with some"))?;
        // SAFETY: the bytes are borrowed for `'a`, and only a `&Tensor` is ever given out.
        Ok(Self(
            unsafe { lend(view.dtype(), &view.layout, bytes.as_ptr().cast_mut()) }?,
            PhantomData,
        ))
    }
}

impl<'a> TensorMut<'a> {
    /// Fails if the view has a size or a stride beyond 32 bits.
    pub fn new(mut view: TensorViewMut<'a>) -> Result<Self, Error> {
        view.settle();
        // SAFETY: the bytes are borrowed mutably for `'a`.
        Ok(Self(unsafe { lend(view.dtype, &view.layout, view.data.as_mut_ptr()) }?, PhantomData))
    }

    /// The tensor, for C++ to write.
    pub fn pin_mut(&mut self) -> Pin<&mut Tensor> {
        self.0.pin_mut().tensor_mut()
    }
}

impl Deref for TensorRef<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.0.tensor()
    }
}

impl Deref for TensorMut<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.0.tensor()
    }
}
