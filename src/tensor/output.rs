//! Where an operation puts its result.

use core::fmt;

use super::Layout;
use super::view_mut::erase;
use crate::{DType, ET_ScalarType, Error, ErrorKind, TensorViewMut, TypedViewMut};

/// A place for a result whose sizes are yet to be said. Its dtype and dim order are fixed.
///
/// | made from | when it is given sizes |
/// |---|---|
/// | `&mut TensorViewMut`, `&mut TypedViewMut` | it must have them already |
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
    #[cfg(feature = "executorch")]
    Hosted(&'a dyn Host, usize),
}

/// A runtime that owns outputs.
#[cfg(feature = "executorch")]
pub(crate) trait Host {
    /// `error`, with the name of the argument in `slot`.
    fn blame(&self, slot: usize, error: Error) -> Error;

    /// Resizes the output in `slot`, and lends it out as `view`, which has its dtype.
    ///
    /// # Safety
    ///
    /// No slot may be asked for twice.
    unsafe fn resize<'a>(
        &'a self,
        slot: usize,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error>;
}

impl<'a> Output<'a> {
    /// # Safety
    ///
    /// There must be no other `Output` for this slot of this host.
    #[cfg(feature = "executorch")]
    #[inline]
    pub(crate) unsafe fn hosted(host: &'a dyn Host, slot: usize, dtype: ET_ScalarType) -> Self {
        Self { dtype, target: Target::Hosted(host, slot) }
    }

    /// The dtype that the result must have.
    #[inline]
    pub fn dtype(&self) -> ET_ScalarType {
        self.dtype
    }

    /// Gives the result its sizes, and lends its elements to be written.
    #[inline]
    pub fn resize(self, sizes: &[usize]) -> Result<TensorViewMut<'a>, Error> {
        let mut view = TensorViewMut::blank();
        self.resize_into(sizes, &mut view).map(|()| view)
    }

    /// [`resize`](Self::resize), without the copy of the view that a small call would notice.
    #[inline(always)]
    pub(crate) fn resize_into(
        self,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        view.dtype = self.dtype;
        match self.target {
            // SAFETY: this is the slot's only `Output`, and it is consumed.
            #[cfg(feature = "executorch")]
            Target::Hosted(host, slot) => unsafe { host.resize(slot, sizes, view) },
            _ => self.resize_local(sizes, view).map_err(|error| error.at("out")),
        }
    }

    /// [`resize_into`](Self::resize_into) for two, neither of which changes if one is refused,
    /// unless the second is a host's: that cannot be tried first. Errors give them these `names`.
    #[inline(always)]
    pub(crate) fn resize_both<'b>(
        (first, second): (Self, Output<'b>),
        sizes: [&[usize]; 2],
        views: (&mut TensorViewMut<'a>, &mut TensorViewMut<'b>),
        names: [&'static str; 2],
    ) -> Result<(), Error> {
        // Only a tensor that grows would lose its elements. A host undoes its own resizing.
        let second = match first.target {
            #[cfg(feature = "alloc")]
            Target::Owned(_) => second.tried(sizes[1]).map_err(|error| error.at(names[1]))?,
            _ => second,
        };
        first.resize_into(sizes[0], views.0).map_err(|error| error.at(names[0]))?;
        second.resize_into(sizes[1], views.1).map_err(|error| error.at(names[1]))
    }

    /// This output, unchanged, if it can be given `sizes`.
    #[cfg(feature = "alloc")]
    fn tried(mut self, sizes: &[usize]) -> Result<Self, Error> {
        match &mut self.target {
            Target::Shaped(layout, _) => layout.expect_sizes(sizes)?,
            Target::Flat(data) => _ = TensorViewMut::from_bytes(self.dtype, data, sizes)?,
            Target::Owned(tensor) => _ = tensor.reserve(sizes)?,
            #[cfg(feature = "executorch")]
            Target::Hosted(..) => {}
        }
        Ok(self)
    }

    /// [`resize`](Self::resize) for a result of type `T`, which must be the output's.
    #[inline]
    pub fn resize_typed<T: DType>(self, sizes: &[usize]) -> Result<TypedViewMut<'a, T>, Error> {
        self.expect_dtype(T::SCALAR_TYPE)?;
        self.resize(sizes)?.typed()
    }

    /// Checks that this can take a result of dtype `expected`.
    #[inline]
    pub(crate) fn expect_dtype(&self, expected: ET_ScalarType) -> Result<(), Error> {
        if self.dtype == expected { Ok(()) } else { Err(self.wrong_dtype(expected)) }
    }

    #[cold]
    fn wrong_dtype(&self, expected: ET_ScalarType) -> Error {
        let error = ErrorKind::Dtype { expected, found: self.dtype }.at("out");
        match self.target {
            #[cfg(feature = "executorch")]
            Target::Hosted(host, slot) => host.blame(slot, error),
            _ => error,
        }
    }

    #[inline(never)]
    fn resize_local(self, sizes: &[usize], view: &mut TensorViewMut<'a>) -> Result<(), Error> {
        *view = match self.target {
            Target::Shaped(layout, data) => {
                layout.expect_sizes(sizes)?;
                TensorViewMut { layout: *layout, data, dtype: self.dtype }
            }
            Target::Flat(data) => TensorViewMut::from_bytes(self.dtype, data, sizes)?,
            #[cfg(feature = "alloc")]
            Target::Owned(tensor) => tensor.resize(sizes).map(|()| tensor.view_mut())?,
            #[cfg(feature = "executorch")]
            Target::Hosted(..) => unreachable!("`resize_into` serves these"),
        };
        Ok(())
    }
}

impl<'a> From<&'a mut TensorViewMut<'_>> for Output<'a> {
    #[inline]
    fn from(view: &'a mut TensorViewMut<'_>) -> Self {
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
