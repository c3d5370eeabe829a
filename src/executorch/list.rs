//! Lists whose items are decoded one by one.

use core::marker::PhantomData;

use super::argument::{Argument, Slot};
use super::bridge::ffi::{Tag, Value};
use super::call::Call;
use crate::{DType, ET_ScalarType, Error, TensorView, TypedView};

/// What a [`List`] can hold. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a `List` cannot hold `{Self}`",
    note = "it holds `TensorView`, `TypedView<T>`, an `Option` of either, or `ET_ScalarType`",
    note = "lists of numbers are `&[i64]`, `&[f64]` and `&[bool]`"
)]
pub trait Item<'a>: Argument<'a> {
    #[doc(hidden)]
    const OF_TENSORS: bool = true;
}

impl<'a> Item<'a> for TensorView<'a> {}
impl<'a> Item<'a> for Option<TensorView<'a>> {}
impl<'a, T: DType> Item<'a> for TypedView<'a, T> {}
impl<'a, T: DType> Item<'a> for Option<TypedView<'a, T>> {}
impl Item<'_> for ET_ScalarType {
    const OF_TENSORS: bool = false;
}

/// An operator's `Tensor[]`, `Tensor?[]` or `ScalarType[]`. Every item has been checked.
#[derive(Clone, Copy)]
pub struct List<'a, T> {
    call: &'a Call<'a>,
    slot: usize,
    value: &'a Value,
    item: PhantomData<T>,
}

impl<'a, T: Item<'a>> List<'a, T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.value.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.value.len == 0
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
        self.decode_item(index).expect("every item was decoded once before")
    }

    /// `index` is less than the length.
    fn decode_item(&self, index: usize) -> Result<T, Error> {
        let slot = |value| Slot { call: self.call, index: self.slot, value };
        let parts = self.value.item(index);
        let value = match &parts {
            Some(parts) => {
                Value { tag: Tag::Tensor, items: (&raw const *parts).cast(), ..*self.value }
            }
            None if T::OF_TENSORS => Value { tag: Tag::None, ..*self.value },
            None => Value {
                tag: Tag::Int,
                bits: <&[i64]>::decode(slot(self.value))?[index],
                ..*self.value
            },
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
        let value = &slot.call.values[slot.index];
        let list = Self { call: slot.call, slot: slot.index, value, item: PhantomData };
        (0..list.len()).try_for_each(|index| list.decode_item(index).map(drop))?;
        Ok(list)
    }
}
