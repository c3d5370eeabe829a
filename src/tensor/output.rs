//! Where an operation puts its result.

use core::fmt;

use super::view_mut::erase;
use super::{Host, Layout, Place};
use crate::{DType, ET_ScalarType, Error, ErrorKind, Region, TensorViewMut, TypedViewMut};

/// A place for a result whose sizes are yet to be said. Its dtype and dim order are fixed.
///
/// | made from | when it is given sizes |
/// |---|---|
/// | `&mut TensorViewMut`, `&mut TypedViewMut`, `&mut Region` | it must have them already |
/// | `&mut [T]`, `&mut [T; N]` | it must have as many elements, and is row-major |
/// | `&mut Tensor` | it grows to fit |
/// | an operator's out argument | ExecuTorch resizes it, within what was planned |
pub struct Output<'a> {
    dtype: ET_ScalarType,
    target: Target<'a>,
}

enum Target<'a> {
    Shaped(&'a Layout, &'a mut [u8]),
    Flat(&'a mut [u8]),
    #[cfg(feature = "alloc")]
    Owned(&'a mut crate::Tensor),
    Hosted(&'a dyn Host, Place),
}

impl<'a> Output<'a> {
    /// # Safety
    ///
    /// No other `Output` for this place of this host may be resized.
    #[inline]
    pub(crate) unsafe fn hosted(host: &'a dyn Host, place: Place, dtype: ET_ScalarType) -> Self {
        Self { dtype, target: Target::Hosted(host, place) }
    }

    /// The dtype that the result must have.
    #[inline]
    pub fn dtype(&self) -> ET_ScalarType {
        self.dtype
    }

    /// Gives the result its sizes, and lends its elements to be written.
    ///
    /// An operator's out reads as zeros, unless it is the very elements of an
    /// [`Input`](crate::Input). It is made so when it is first lent to be written, and not before.
    #[inline]
    pub fn resize(self, sizes: &[usize]) -> Result<TensorViewMut<'a>, Error> {
        let mut view = TensorViewMut::blank();
        let host = if let Target::Hosted(host, _) = self.target { Some(host) } else { None };
        self.resize_into(sizes, &mut view)?;
        view.is_unwritten = host.is_some_and(|host| !host.has_input_at(view.data.as_ptr()));
        Ok(view)
    }

    /// [`resize`](Self::resize) for a result of type `T`, which must be the output's.
    #[inline]
    pub fn resize_typed<T: DType>(self, sizes: &[usize]) -> Result<TypedViewMut<'a, T>, Error> {
        self.expect_dtype(T::SCALAR_TYPE)?;
        self.resize(sizes)?.typed()
    }

    /// [`resize`](Self::resize) for an operation that writes every element before it reads any, and
    /// so needs no zeros. Filling `view` in place spares a small call its copy.
    #[inline(always)]
    pub(crate) fn resize_into(
        self,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        self.expect_no_gaps()?;
        self.resize_region(sizes, view)
    }

    #[inline(always)]
    pub(crate) fn expect_no_gaps(&self) -> Result<(), Error> {
        match self.target {
            Target::Shaped(layout, _) if !layout.is_dense() => {
                Err(Error::invalid("out", "a tensor without gaps, found a region with some"))
            }
            _ => Ok(()),
        }
    }

    /// [`resize_into`](Self::resize_into) for the driver, which can write a view that has gaps.
    #[inline]
    pub(crate) fn resize_region(
        self,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        view.dtype = self.dtype;
        match self.target {
            // SAFETY: this is the only `Output` of its place that is resized, and it is consumed.
            Target::Hosted(host, place) => unsafe { host.resize(place, sizes, view) },
            _ => self.resize_local(sizes, view).map_err(|error| error.at("out")),
        }
    }

    /// [`resize_region`](Self::resize_region) for several, none of which changes if one is refused.
    /// Errors call them by `names`, unless a host has its own.
    #[inline]
    pub(crate) fn resize_all<const M: usize>(
        mut outs: [Self; M],
        sizes: [&[usize]; M],
        names: [&'static str; M],
        views: &mut [TensorViewMut<'a>; M],
    ) -> Result<(), Error> {
        // A host gives its outputs their old sizes back by itself.
        let is_local = |out: &Self| !matches!(out.target, Target::Hosted(..));
        if M > 1 && outs.iter().any(is_local) {
            for ((out, sizes), name) in outs.iter_mut().zip(sizes).zip(names) {
                out.check(sizes).map_err(|error| out.blame(error.at(name)))?;
            }
        }
        let mut all = outs.into_iter().zip(sizes).zip(views);
        all.try_for_each(|((out, sizes), view)| out.resize_region(sizes, view))
    }

    /// [`resize_all`](Self::resize_all) for two that must have no gaps, and may be borrowed apart.
    #[inline(always)]
    pub(crate) fn resize_both<'b>(
        (mut first, mut second): (Self, Output<'b>),
        sizes: [&[usize]; 2],
        views: (&mut TensorViewMut<'a>, &mut TensorViewMut<'b>),
        names: [&'static str; 2],
    ) -> Result<(), Error> {
        if !matches!(first.target, Target::Hosted(..)) {
            first.check(sizes[0]).map_err(|error| error.at(names[0]))?;
            second.expect_no_gaps().map_err(|error| error.at(names[1]))?;
            second.check(sizes[1]).map_err(|error| error.at(names[1]))?;
        }
        first.resize_into(sizes[0], views.0).map_err(|error| error.at(names[0]))?;
        second.resize_into(sizes[1], views.1).map_err(|error| error.at(names[1]))
    }

    /// Checks that this can be given `sizes`. Nothing changes.
    pub(crate) fn check(&mut self, sizes: &[usize]) -> Result<(), Error> {
        match &mut self.target {
            Target::Shaped(layout, _) => layout.expect_sizes(sizes).map_err(Error::from),
            Target::Flat(data) => TensorViewMut::from_bytes(self.dtype, data, sizes).map(drop),
            #[cfg(feature = "alloc")]
            Target::Owned(tensor) => tensor.reserve(sizes).map(drop),
            // SAFETY: resizing would have consumed this `Output`.
            Target::Hosted(host, place) => return unsafe { host.check(*place, sizes) },
        }
        .map_err(|error| error.at("out"))
    }

    /// Checks that this can take a result of dtype `expected`.
    #[inline]
    pub(crate) fn expect_dtype(&self, expected: ET_ScalarType) -> Result<(), Error> {
        match self.dtype == expected {
            true => Ok(()),
            false => Err(self.blame(ErrorKind::Dtype { expected, found: self.dtype }.at("out"))),
        }
    }

    /// `error`, with the name that a host has for this output, if it is a host's.
    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        if let Target::Hosted(host, place) = self.target { host.blame(place, error) } else { error }
    }

    #[inline(never)]
    fn resize_local(self, sizes: &[usize], view: &mut TensorViewMut<'a>) -> Result<(), Error> {
        *view = match self.target {
            Target::Shaped(layout, data) => {
                layout.expect_sizes(sizes)?;
                TensorViewMut::new(*layout, data, self.dtype)
            }
            Target::Flat(data) => TensorViewMut::from_bytes(self.dtype, data, sizes)?,
            #[cfg(feature = "alloc")]
            Target::Owned(tensor) => tensor.resize(sizes).map(|()| tensor.view_mut())?,
            Target::Hosted(..) => unreachable!("`resize_region` serves these"),
        };
        Ok(())
    }
}

impl<'a> From<&'a mut Region<'_>> for Output<'a> {
    fn from(region: &'a mut Region<'_>) -> Self {
        (&mut region.0).into()
    }
}

impl<'a> From<&'a mut TensorViewMut<'_>> for Output<'a> {
    #[inline]
    fn from(view: &'a mut TensorViewMut<'_>) -> Self {
        view.settle();
        Self { dtype: view.dtype, target: Target::Shaped(&view.layout, view.data) }
    }
}

impl<'a, T: DType> From<&'a mut TypedViewMut<'_, T>> for Output<'a> {
    fn from(view: &'a mut TypedViewMut<'_, T>) -> Self {
        (&mut view.0).into()
    }
}

impl<'a, T: DType> From<&'a mut [T]> for Output<'a> {
    fn from(data: &'a mut [T]) -> Self {
        Self { dtype: T::SCALAR_TYPE, target: Target::Flat(erase(data)) }
    }
}

impl<'a, T: DType, const N: usize> From<&'a mut [T; N]> for Output<'a> {
    fn from(data: &'a mut [T; N]) -> Self {
        data.as_mut_slice().into()
    }
}

#[cfg(feature = "alloc")]
impl<'a> From<&'a mut crate::Tensor> for Output<'a> {
    fn from(tensor: &'a mut crate::Tensor) -> Self {
        Self { dtype: tensor.dtype(), target: Target::Owned(tensor) }
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("dtype", &self.dtype).finish_non_exhaustive()
    }
}
