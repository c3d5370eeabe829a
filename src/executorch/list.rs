//! Lists whose items are decoded one by one.

use super::argument::{Argument, Slot, mismatch};
use super::bridge::ffi::{Tag, TensorParts, Value};
use super::tensor::Described;
use crate::error::certain;
use crate::{DType, ET_ScalarType, Error, TensorView, TypedView};

/// What a [`List`] can hold. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a `List` cannot hold `{Self}`",
    note = "it holds `TensorView`, `TypedView<T>`, an `Option` of either, or `ET_ScalarType`",
    note = "lists of numbers are `&[i64]`, `&[f64]` and `&[bool]`"
)]
pub trait Item<'a>: Argument<'a> + Copy + Sealed<'a> {}

impl<'a> Item<'a> for TensorView<'a> {}
impl<'a> Item<'a> for Option<TensorView<'a>> {}
impl<'a, T: DType> Item<'a> for TypedView<'a, T> {}
impl<'a, T: DType> Item<'a> for Option<TypedView<'a, T>> {}
impl Item<'_> for ET_ScalarType {}

/// No other crate can name this.
pub trait Sealed<'a>: Sized {
    /// The list of these that is in `slot`.
    fn list(slot: Slot<'a>) -> Result<Boxed<'a>, Error> {
        match slot.value().tag {
            Tag::Tensors | Tag::OptionalTensors => {
                Ok(Boxed::Tensors(Tensors { list: slot.value(), item: Value::item }))
            }
            _ => Err(slot.mismatch("Tensor[]")),
        }
    }

    /// An item of such a list. `index` is less than the length.
    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error>;
}

impl<'a> Sealed<'a> for Option<TensorView<'a>> {
    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error> {
        let Boxed::Tensors(Tensors { list, item }) = list else { unreachable!() };
        let Some(parts) = item(list, index) else { return Ok(None) };
        let mut view = TensorView::blank();
        // SAFETY: during a call only what `Call::lend` gives is written, which is apart from every
        // item of a list of inputs.
        unsafe { Described::new(&parts)?.read_view(&mut view) }?;
        Ok(Some(view))
    }
}

impl<'a> Sealed<'a> for TensorView<'a> {
    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error> {
        Option::<Self>::read(list, index)?.ok_or_else(|| mismatch(Tag::None, "Tensor"))
    }
}

impl<'a, T: DType> Sealed<'a> for Option<TypedView<'a, T>> {
    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error> {
        Option::<TensorView<'a>>::read(list, index)?.map(|view| view.typed()).transpose()
    }
}

impl<'a, T: DType> Sealed<'a> for TypedView<'a, T> {
    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error> {
        TensorView::read(list, index)?.typed()
    }
}

impl<'a> Sealed<'a> for ET_ScalarType {
    fn list(slot: Slot<'a>) -> Result<Boxed<'a>, Error> {
        match slot.value().tag {
            Tag::Ints => Argument::decode(slot).map(Boxed::Codes),
            _ => Err(slot.mismatch("ScalarType[]")),
        }
    }

    fn read(list: Boxed<'a>, index: usize) -> Result<Self, Error> {
        let Boxed::Codes(codes) = list else { unreachable!() };
        Self::from_code(codes[index])
    }
}

/// An operator's `Tensor[]`, `Tensor?[]` or `ScalarType[]`. Every item has been checked.
///
/// A test makes one from a slice, with `List::from`.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Items<'a, T>);

#[derive(Clone, Copy)]
enum Items<'a, T> {
    Slice(&'a [T]),
    Boxed(Boxed<'a>),
}

/// A list on the stack of a call. It cannot reach the call, so any thread may read it.
#[derive(Clone, Copy)]
pub enum Boxed<'a> {
    Tensors(Tensors<'a>),
    Codes(&'a [i64]),
}

#[derive(Clone, Copy)]
pub struct Tensors<'a> {
    list: &'a Value,
    /// [`Value::item`], by a pointer, so that a program with no boxed list links without C++.
    item: fn(&Value, usize) -> Option<TensorParts>,
}

// SAFETY: this only reads a list of inputs and their shapes, none of which changes during a call:
// `Call::claim` refuses to resize a tensor that is also another argument.
unsafe impl Send for Tensors<'_> {}
// SAFETY: as above.
unsafe impl Sync for Tensors<'_> {}

impl Boxed<'_> {
    fn len(self) -> usize {
        match self {
            Self::Tensors(tensors) => tensors.list.len,
            Self::Codes(codes) => codes.len(),
        }
    }
}

impl<'a, T: Item<'a>> List<'a, T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        match &self.0 {
            Items::Slice(items) => items.len(),
            Items::Boxed(list) => list.len(),
        }
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `index`, if there is one.
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len()).then(|| self.checked(index))
    }

    /// The items in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + Clone {
        (0..self.len()).map(|index| self.checked(index))
    }

    fn checked(&self, index: usize) -> T {
        match &self.0 {
            Items::Slice(items) => items[index],
            Items::Boxed(list) => {
                certain(T::read(*list, index), "every item was decoded once before")
            }
        }
    }
}

impl<'a, T: Item<'a>> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self(Items::Slice(items))
    }
}

impl<'a, T: Item<'a>> Argument<'a> for List<'a, T> {
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        let list = T::list(slot)?;
        (0..list.len()).try_for_each(|index| T::read(list, index).map(drop))?;
        Ok(Self(Items::Boxed(list)))
    }
}
