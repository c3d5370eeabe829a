//! A tensor that owns its elements.

use alloc::vec::Vec;
use core::fmt;

use super::view::shape_methods;
use super::{Layout, Memory};
use crate::{DType, ET_ScalarType, Error, ErrorKind, TensorView, TensorViewMut};

/// A row-major tensor on the heap. As an [`Output`](crate::Output), it grows to fit the result.
///
/// ```
/// use etbridge::{ET_ScalarType, Tensor};
///
/// let mut tensor = Tensor::zeros(ET_ScalarType::Short, &[2, 2])?;
/// tensor.view_mut().typed::<i16>()?.assign(1..5)?;
/// assert_eq!(tensor.as_slice::<i16>()?, [1, 2, 3, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    layout: Layout,
    /// Words, so as to be aligned for every dtype.
    words: Vec<u64>,
    dtype: ET_ScalarType,
}

impl Tensor {
    /// A tensor with no elements yet, to receive a result of this dtype.
    pub fn new(dtype: ET_ScalarType) -> Self {
        let layout = Layout::contiguous(&[0]).expect("one empty dimension is a valid shape");
        Self { layout, words: Vec::new(), dtype }
    }

    /// A tensor whose bytes are all zero.
    pub fn zeros(dtype: ET_ScalarType, sizes: &[usize]) -> Result<Self, Error> {
        let mut tensor = Self::new(dtype);
        tensor.resize(sizes).map_err(|error| error.at("sizes"))?;
        Ok(tensor)
    }

    /// A copy of `data`.
    pub fn from_slice<T: DType>(data: &[T], sizes: &[usize]) -> Result<Self, Error> {
        let source = TensorView::from_slice(data, sizes)?;
        let mut tensor = Self::zeros(T::SCALAR_TYPE, sizes)?;
        tensor.view_mut().data.copy_from_slice(source.bytes(0, data.len()));
        Ok(tensor)
    }

    shape_methods!();

    /// The tensor, to read.
    pub fn view(&self) -> TensorView<'_> {
        let bytes = &bytemuck::cast_slice(&self.words)[..self.len() * self.dtype.element_size()];
        TensorView { layout: self.layout, memory: Memory::new(bytes), origin: 0, dtype: self.dtype }
    }

    /// The tensor, to write.
    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        let len = self.len() * self.dtype.element_size();
        let data = &mut bytemuck::cast_slice_mut(&mut self.words)[..len];
        TensorViewMut::new(self.layout, data, self.dtype)
    }

    /// The elements in row-major order, if their type is `T`.
    pub fn as_slice<T: DType>(&self) -> Result<&[T], Error> {
        Ok(self.view().typed()?.as_slice().expect("an owned tensor is row-major"))
    }

    /// Makes room for `sizes`, and changes nothing else. Gives their layout and their words.
    pub(super) fn reserve(&mut self, sizes: &[usize]) -> Result<(Layout, usize), Error> {
        let layout = Layout::contiguous(sizes)?;
        let bytes = self.dtype.bytes_of(layout.len())?;
        let words = bytes.div_ceil(size_of::<u64>());
        let more = words.saturating_sub(self.words.len());
        self.words.try_reserve_exact(more).map_err(|_| ErrorKind::NoMemory { bytes })?;
        Ok((layout, words))
    }

    pub(super) fn resize(&mut self, sizes: &[usize]) -> Result<(), Error> {
        let (layout, words) = self.reserve(sizes)?;
        self.words.resize(words, 0);
        self.layout = layout;
        Ok(())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
