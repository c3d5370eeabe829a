//! From a boxed value to a function's parameter.

use core::slice;

use bytemuck::{Pod, checked};

use super::bridge::ffi::{Frame, Tag, TensorParts, Value};
use super::call::Call;
use super::tensor::Described;
use crate::tensor::Place;
use crate::{
    DType, ET_ScalarType, Error, ErrorKind, FloatDType, Input, Output, Outputs, Scalar, TensorView,
    TensorViewMut, TypedView, TypedViewMut,
};

/// A type that an operator's function can take. This trait is sealed.
///
/// | in the schema | in Rust |
/// |---|---|
/// | `Tensor` | [`TensorView`] or `&TensorView`, or [`TypedView<T>`] to accept one dtype |
/// | `Tensor` or `Scalar`, to read elementwise | [`Input`] |
/// | `Tensor(a!)`, an out | [`Output`] |
/// | `Tensor(a!)[]`, a list of outs | [`Outputs`] |
/// | `Tensor(a!)`, to update in place | [`TensorViewMut`] or [`TypedViewMut<T>`] |
/// | `int`, `SymInt`, `MemoryFormat` | `i64` |
/// | `float`, `bool`, `str` | `f64`, `bool`, `&str` |
/// | `Scalar` | [`Scalar`] |
/// | `ScalarType` | [`ET_ScalarType`], or [`FloatDType`] to accept those |
/// | `int[]`, `float[]`, `bool[]` | `&[i64]`, `&[f64]`, `&[bool]` |
/// | `Tensor[]`, `Tensor?[]`, `ScalarType[]` | [`List<T>`](super::List) |
/// | `T?` | `Option<T>` |
/// | nothing | [`Scratch`](super::Scratch) |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of an ExecuTorch operator",
    label = "this function has a parameter of type `{Self}`",
    note = "a tensor is a `TensorView`, a `&TensorView` or a `TypedView<T>`, and an out is an `Output`",
    note = "a tensor to update in place is a `TensorViewMut`, and a list of outs is `Outputs`",
    note = "plain arguments are `i64`, `f64`, `bool`, `&str`, `Scalar`, `ET_ScalarType`, `&[i64]`, \
            `&[f64]`, `&[bool]` or a `List<T>`, and any of these in an `Option`"
)]
pub trait Argument<'a>: Sized {
    #[doc(hidden)]
    const ROLE: Role = Role::Input;

    #[doc(hidden)]
    fn decode(slot: Slot<'a>) -> Result<Self, Error>;
}

/// What a parameter is to the stack.
#[derive(Clone, Copy)]
pub enum Role {
    Input,
    /// An input that may be the very elements of a tensor that is written.
    Elementwise,
    Updated,
    Output,
    /// It takes no slot.
    Context,
}

/// The right to decode one slot of a call. Decoding consumes it.
pub struct Slot<'a> {
    call: &'a Call<'a>,
    index: usize,
    value: &'a Value,
}

impl<'a> Slot<'a> {
    /// # Safety
    ///
    /// Nothing that another `Slot` of this `index` was decoded to may be in use, unless one of the
    /// two is for a [`Role::Context`].
    #[inline(always)]
    pub(super) unsafe fn new(call: &'a Call<'a>, index: usize) -> Self {
        Self { call, index, value: &call.values[index] }
    }

    #[inline(always)]
    pub(super) fn value(&self) -> &'a Value {
        self.value
    }

    #[inline(always)]
    pub(super) fn frame(&self) -> &'a Frame {
        self.call.frame
    }

    #[inline(always)]
    pub(super) fn mismatch(&self, expected: &'static str) -> Error {
        mismatch(self.value.tag, expected)
    }

    #[inline]
    fn expect(&self, tag: Tag, expected: &'static str) -> Result<&Value, Error> {
        if self.value.tag == tag { Ok(self.value) } else { Err(self.mismatch(expected)) }
    }

    #[inline(always)]
    fn tensor(&self) -> Result<Described<'a>, Error> {
        Described::new(self.value.parts().ok_or_else(|| self.mismatch("Tensor"))?)
    }

    /// Makes `view`, which is blank, a view of the tensor.
    #[inline(never)]
    fn read_view(&self, view: &mut TensorView<'a>) -> Result<(), Error> {
        // SAFETY: during a call only what `Call::lend` gives is written, which is apart from these
        // elements, unless they are an elementwise input's and its view is emptied.
        unsafe { self.tensor()?.read_view(view) }
    }

    /// A view of the tensor, in the room that the call has for this slot.
    #[inline(always)]
    fn keep_view(self) -> Result<&'a mut TensorView<'a>, Error> {
        if self.value.parts().is_none() {
            return Err(self.mismatch("Tensor"));
        }
        let room = self.call.room(self.index).get().cast::<TensorView<'a>>();
        // SAFETY: the room is this slot's own and outlives the call. By the promise of `Slot::new`
        // no earlier view in it is in use, and this consumes the `Slot`.
        let view = unsafe {
            room.write(TensorView::blank());
            &mut *room
        };
        self.read_view(view).map(|()| view)
    }

    /// # Safety
    ///
    /// The items of a value with this `tag` must be of type `T`.
    #[inline]
    unsafe fn items<T: Pod>(&self, tag: Tag, expected: &'static str) -> Result<&'a [T], Error> {
        let &Value { items, len, .. } = self.expect(tag, expected)?;
        // SAFETY: a list that has items points at them, and they outlive the call.
        Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(items.cast(), len) } })
    }
}

#[cold]
#[inline(never)]
pub(super) fn mismatch(tag: Tag, expected: &'static str) -> Error {
    let found = match tag {
        Tag::Null => return ErrorKind::Null.into(),
        Tag::None => "None",
        Tag::Tensor => "Tensor",
        Tag::String => "str",
        Tag::Double => "float",
        Tag::Int => "int",
        Tag::Bool => "bool",
        Tag::Bools => "bool[]",
        Tag::Doubles => "float[]",
        Tag::Ints => "int[]",
        Tag::Tensors => "Tensor[]",
        Tag::OptionalTensors => "Tensor?[]",
        _ => "a malformed value",
    };
    ErrorKind::Type { expected, found }.into()
}

macro_rules! arguments {
    ($a:lifetime, $slot:ident: $($ty:ty = $decode:expr;)*) => {$(
        impl<$a> Argument<$a> for $ty {
            #[inline(always)]
            fn decode($slot: Slot<$a>) -> Result<Self, Error> {
                $decode
            }
        }
    )*};
}

arguments! { 'a, slot:
    &'a TensorView<'a> = slot.keep_view().map(|view| &*view);
    TensorView<'a> = {
        let mut view = TensorView::blank();
        slot.read_view(&mut view).map(|()| view)
    };
    i64 = Ok(slot.expect(Tag::Int, "int")?.bits);
    f64 = Ok(f64::from_bits(slot.expect(Tag::Double, "float")?.bits as u64));
    bool = Ok(slot.expect(Tag::Bool, "bool")?.bits != 0);
    ET_ScalarType = ET_ScalarType::from_code(slot.expect(Tag::Int, "ScalarType")?.bits);
    FloatDType = ET_ScalarType::decode(slot)?.try_into();
    Scalar = match slot.value.tag {
        Tag::Int => i64::decode(slot).map(Scalar::Int),
        Tag::Double => f64::decode(slot).map(Scalar::Float),
        Tag::Bool => bool::decode(slot).map(Scalar::Bool),
        _ => Err(slot.mismatch("Scalar")),
    };
    // SAFETY: these are `int64_t`.
    &'a [i64] = unsafe { slot.items(Tag::Ints, "int[]") };
    // SAFETY: these are `double`.
    &'a [f64] = unsafe { slot.items(Tag::Doubles, "float[]") };
    &'a [bool] = {
        // SAFETY: these are single bytes.
        let bytes: &[u8] = unsafe { slot.items(Tag::Bools, "bool[]") }?;
        checked::try_cast_slice(bytes).or(Err(ErrorKind::Invalid { expected: "bools stored as 0 or 1" }.into()))
    };
    &'a str = {
        // SAFETY: these are single bytes.
        let bytes = unsafe { slot.items(Tag::String, "str") }?;
        str::from_utf8(bytes).or(Err(ErrorKind::Invalid { expected: "text in UTF-8" }.into()))
    };
}

impl<'a, T: DType> Argument<'a> for TypedView<'a, T> {
    #[inline]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        TensorView::decode(slot)?.typed()
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const ROLE: Role = if let Role::Elementwise = T::ROLE { T::ROLE } else { Role::Input };

    #[inline]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        const {
            let is_input = matches!(T::ROLE, Role::Input | Role::Elementwise);
            assert!(is_input, "only an input of an operator can be optional");
        };
        if slot.value.tag == Tag::None { Ok(None) } else { T::decode(slot).map(Some) }
    }
}

impl<'a> Argument<'a> for Output<'a> {
    const ROLE: Role = Role::Output;

    #[inline(always)]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        let (dtype, place) = (slot.tensor()?.dtype, Place { slot: slot.index, item: 0 });
        // SAFETY: this consumes a `Slot`, and by its promise nothing else has what is in it.
        Ok(unsafe { Output::hosted(slot.call, place, dtype) })
    }
}

impl<'a> Argument<'a> for Outputs<'a, 'a> {
    const ROLE: Role = Role::Output;

    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        let len = slot.expect(Tag::Tensors, "Tensor[]")?.len;
        for index in 0..len {
            Described::new(&slot.value.item(index).ok_or(ErrorKind::Null)?)?;
        }
        // SAFETY: this consumes a `Slot`, and by its promise nothing else has what is in it.
        Ok(unsafe { Outputs::hosted(slot.call, slot.index, len) })
    }
}

impl<'a> Argument<'a> for TensorViewMut<'a> {
    const ROLE: Role = Role::Updated;

    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        // An out may never have been written, so only an `Output` may lend it.
        if !slot.call.names.is_updated(slot.index) {
            let expected = "a `Tensor(a!)` before the `*` of a whole schema, to update in place";
            return Err(ErrorKind::Type { expected, found: "an out or another argument" }.into());
        }
        let mut view = TensorViewMut::blank();
        view.dtype = slot.tensor()?.dtype;
        // SAFETY: this consumes a `Slot`, and by its promise nothing else has what is in it.
        unsafe { slot.call.lend(Place { slot: slot.index, item: 0 }, None, &mut view) }?;
        Ok(view)
    }
}

impl<'a, T: DType> Argument<'a> for TypedViewMut<'a, T> {
    const ROLE: Role = Role::Updated;

    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        TensorViewMut::decode(slot)?.typed()
    }
}

/// An [`Input`] that is a tensor, for the operations that take a view and only pass it to the driver.
pub(super) struct InPlace<'a>(pub &'a TensorView<'a>);

impl<'a> Argument<'a> for InPlace<'a> {
    const ROLE: Role = Role::Elementwise;

    #[inline(never)]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        let (call, view) = (slot.call, slot.keep_view()?);
        let start = view.memory.as_ptr();
        let is_written = |(slot, value): (usize, &Value)| {
            let is_here = |parts: &TensorParts| parts.data.cast_const() == start;
            call.roles.get().written >> slot & 1 == 1
                && (value.parts().is_some_and(is_here)
                    || (0..value.tensor_count())
                        .filter_map(|i| value.item(i))
                        .any(|parts| is_here(&parts)))
        };
        if call.values.iter().enumerate().any(is_written) {
            view.memory = view.memory.emptied();
        }
        Ok(Self(view))
    }
}

impl<'a> Argument<'a> for Input<'a> {
    const ROLE: Role = Role::Elementwise;

    #[inline]
    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        match slot.value.tag {
            Tag::Tensor => InPlace::decode(slot).map(|input| input.0.into()),
            Tag::Int | Tag::Double | Tag::Bool => Scalar::decode(slot).map(Input::from),
            _ => Err(slot.mismatch("Tensor or Scalar")),
        }
    }
}
