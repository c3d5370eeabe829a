//! Views whose element type is known to the compiler.

use core::iter::zip;
use core::marker::PhantomData;
use core::ops::Deref;

use bytemuck::checked;

use super::axes::{Axis, Offsets};
use super::{Layout, PerAxis};
use crate::{DType, ET_ScalarType, Error, ErrorKind, TensorView, TensorViewMut};

/// A [`TensorView`] of elements of type `T`. It can go wherever a `&TensorView` can.
///
/// ```
/// let matrix = etbridge::TypedView::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// assert_eq!(matrix.get(&[1, 0]), Some(3.0));
/// assert_eq!(matrix.iter().sum::<f32>(), 10.0);
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TypedView<'a, T: DType>(TensorView<'a>, PhantomData<&'a [T]>);

/// A [`TensorViewMut`] of elements of type `T`.
#[derive(Debug)]
pub struct TypedViewMut<'a, T: DType>(pub(super) TensorViewMut<'a>, PhantomData<&'a mut [T]>);

#[inline]
fn check_dtype<T: DType>(found: ET_ScalarType) -> Result<(), ErrorKind> {
    let expected = T::SCALAR_TYPE;
    if found == expected { Ok(()) } else { Err(ErrorKind::Dtype { expected, found }) }
}

/// The length of the runs of adjacent elements, and where each starts, in row-major order.
fn runs(layout: &Layout) -> (usize, Offsets<PerAxis<Axis<1>>, 1>) {
    let mut axes = layout.axes();
    (axes.pop_run(), Offsets::new(axes, [0]))
}

impl<'a, T: DType> TypedView<'a, T> {
    #[inline]
    pub(super) fn new(view: TensorView<'a>) -> Result<Self, Error> {
        check_dtype::<T>(view.dtype)?;
        if T::SCALAR_TYPE == ET_ScalarType::Bool {
            let (run, mut starts) = runs(&view.layout);
            if starts.any(|[start]| view.bytes(start, run).iter().any(|&byte| byte > 1)) {
                return Err(ErrorKind::Invalid { expected: "bools stored as 0 or 1" }.into());
            }
        }
        Ok(Self(view, PhantomData))
    }

    /// All of `data`, row-major.
    pub fn from_slice(data: &'a [T], sizes: &[usize]) -> Result<Self, Error> {
        Ok(Self(TensorView::from_slice(data, sizes)?, PhantomData))
    }

    /// The elements in row-major order, if that is how they lie.
    #[inline]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        self.is_contiguous().then(|| checked::cast_slice(self.bytes(0, self.len())))
    }

    /// The element at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: &[usize]) -> Option<T> {
        Some(*checked::from_bytes(self.bytes(self.layout.offset(index)?, 1)))
    }

    /// The elements in row-major order, however they lie.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        let (run, starts) = runs(&self.layout);
        Elements { view: self.0, run, starts, current: [].iter() }
    }
}

#[derive(Clone)]
struct Elements<'a, T> {
    view: TensorView<'a>,
    run: usize,
    starts: Offsets<PerAxis<Axis<1>>, 1>,
    current: core::slice::Iter<'a, T>,
}

impl<T: DType> Iterator for Elements<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.current.len() == 0 {
            let [start] = self.starts.next()?;
            self.current = checked::cast_slice(self.view.bytes(start, self.run)).iter();
        }
        self.current.next().copied()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.current.len() + self.starts.len() * self.run;
        (len, Some(len))
    }
}

impl<T: DType> ExactSizeIterator for Elements<'_, T> {}

impl<'a, T: DType> Deref for TypedView<'a, T> {
    type Target = TensorView<'a>;

    #[inline]
    fn deref(&self) -> &TensorView<'a> {
        &self.0
    }
}

impl<'a, T: DType> From<TypedView<'a, T>> for TensorView<'a> {
    fn from(view: TypedView<'a, T>) -> Self {
        view.0
    }
}

impl<'a, T: DType> TypedViewMut<'a, T> {
    #[inline]
    pub(super) fn new(mut view: TensorViewMut<'a>) -> Result<Self, Error> {
        check_dtype::<T>(view.dtype)?;
        view.normalize_bools();
        Ok(Self(view, PhantomData))
    }

    /// All of `data`, row-major.
    pub fn from_slice(data: &'a mut [T], sizes: &[usize]) -> Result<Self, Error> {
        Ok(Self(TensorViewMut::from_slice(data, sizes)?, PhantomData))
    }

    /// The elements in row-major order, if that is how they lie.
    #[inline]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.is_contiguous().then(|| checked::cast_slice_mut(self.0.settle()))
    }

    /// The element at `index`, if there is one.
    #[inline]
    pub fn get_mut(&mut self, index: &[usize]) -> Option<&mut T> {
        let start = self.layout.offset(index)? as usize * size_of::<T>();
        Some(checked::from_bytes_mut(&mut self.0.settle()[start..][..size_of::<T>()]))
    }

    /// Sets the elements, however they lie, to `values` in row-major order.
    /// If their numbers differ, nothing is written.
    pub fn assign(
        &mut self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<(), Error> {
        let mut values = values.into_iter();
        if values.len() != self.len() {
            return Err(
                ErrorKind::Length { expected: self.len(), found: values.len() }.at("values")
            );
        }
        let (run, starts) = runs(&self.layout);
        let mut written = 0;
        for [start] in starts {
            let bytes = &mut self.0.data[start as usize * size_of::<T>()..][..run * size_of::<T>()];
            for (to, value) in zip(bytes.chunks_exact_mut(size_of::<T>()), &mut values) {
                to.copy_from_slice(bytemuck::bytes_of(&value));
                written += 1;
            }
        }
        // An iterator may be wrong about its length.
        self.0.is_unwritten &= written < self.len();
        Ok(())
    }
}

impl<'a, T: DType> Deref for TypedViewMut<'a, T> {
    type Target = TensorViewMut<'a>;

    #[inline]
    fn deref(&self) -> &TensorViewMut<'a> {
        &self.0
    }
}

impl<'a, T: DType> From<TypedViewMut<'a, T>> for TensorViewMut<'a> {
    fn from(view: TypedViewMut<'a, T>) -> Self {
        view.0
    }
}
