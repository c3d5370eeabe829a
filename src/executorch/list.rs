//! Lists whose items are decoded one by one.

use super::argument::{Argument, Slot};
use super::bridge::ffi::{Tag, TensorParts, Value};
use super::call::Call;
use crate::{DType, ET_ScalarType, Error, TensorView, TypedView};

/// What a [`List`] can hold. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a `List` cannot hold `{Self}`",
    note = "it holds `TensorView`, `TypedView<T>`, an `Option` of either, or `ET_ScalarType`",
    note = "lists of numbers are `&[i64]`, `&[f64]` and `&[bool]`"
)]
pub trait Item<'a>: Argument<'a> + Copy + Sealed {
    #[doc(hidden)]
    const OF_TENSORS: bool = true;
}

/// No other crate can name this. An item that is a reference or an out would share its slot.
pub trait Sealed {}

impl Sealed for TensorView<'_> {}
impl<T: DType> Sealed for TypedView<'_, T> {}
impl<T: Sealed> Sealed for Option<T> {}
impl Sealed for ET_ScalarType {}

impl<'a> Item<'a> for TensorView<'a> {}
impl<'a> Item<'a> for Option<TensorView<'a>> {}
impl<'a, T: DType> Item<'a> for TypedView<'a, T> {}
impl<'a, T: DType> Item<'a> for Option<TypedView<'a, T>> {}
impl Item<'_> for ET_ScalarType {
    const OF_TENSORS: bool = false;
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

#[derive(Clone, Copy)]
struct Boxed<'a> {
    call: &'a Call<'a>,
    slot: usize,
    /// [`Value::item`], by a pointer, so that a program with no boxed list links without C++.
    item: fn(&Value, usize) -> Option<TensorParts>,
}

impl<'a, T: Item<'a>> List<'a, T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        match &self.0 {
            Items::Slice(items) => items.len(),
            Items::Boxed(list) => list.call.values[list.slot].len,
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
            Items::Boxed(list) => list.decode(index).expect("every item was decoded once before"),
        }
    }
}

impl<'a, T: Item<'a>> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self(Items::Slice(items))
    }
}

impl<'a> Boxed<'a> {
    /// `index` is less than the length.
    fn decode<T: Item<'a>>(&self, index: usize) -> Result<T, Error> {
        let list = &self.call.values[self.slot];
        let slot = |value| Slot { call: self.call, index: self.slot, value };
        let parts = (self.item)(list, index);
        let value = match &parts {
            Some(parts) => Value { tag: Tag::Tensor, items: (&raw const *parts).cast(), ..*list },
            None if T::OF_TENSORS => Value { tag: Tag::None, ..*list },
            None => Value { tag: Tag::Int, bits: <&[i64]>::decode(slot(list))?[index], ..*list },
        };
        T::decode(slot(&value))
    }
}

impl<'a, T: Item<'a>> Argument<'a> for List<'a, T> {
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        match (T::OF_TENSORS, slot.value.tag) {
            (true, Tag::Tensors | Tag::OptionalTensors) | (false, Tag::Ints) => {}
            (true, _) => return Err(slot.mismatch("Tensor[]")),
            (false, _) => return Err(slot.mismatch("ScalarType[]")),
        }
        let list = Boxed { call: slot.call, slot: slot.index, item: Value::item };
        (0..slot.value.len).try_for_each(|index| list.decode::<T>(index).map(drop))?;
        Ok(Self(Items::Boxed(list)))
    }
}
