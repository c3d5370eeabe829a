//! From a boxed value to a function's parameter.

use core::slice;

use bytemuck::{Pod, checked};

use super::bridge::ffi::{Frame, Tag, Value};
use super::call::Call;
use super::tensor::Described;
use crate::tensor::{Memory, no_bytes};
use crate::{
    DType, ET_ScalarType, Error, ErrorKind, FloatDType, Output, Scalar, TensorView, TypedView,
};

/// A type that an operator's function can take. This trait is sealed.
///
/// | in the schema | in Rust |
/// |---|---|
/// | `Tensor` | [`TensorView`] or `&TensorView`, or [`TypedView<T>`] to accept one dtype |
/// | `Tensor(a!)` | [`Output`] |
/// | `int`, `SymInt`, `MemoryFormat` | `i64` |
/// | `float`, `bool`, `str` | `f64`, `bool`, `&str` |
/// | `Scalar` | [`Scalar`] |
/// | `ScalarType` | [`ET_ScalarType`], or [`FloatDType`] to accept those |
/// | `int[]`, `float[]`, `bool[]` | `&[i64]`, `&[f64]`, `&[bool]` |
/// | `Tensor[]`, `Tensor?[]`, `ScalarType[]` | [`List<T>`](super::List) |
/// | `T?` | `Option<T>` |
/// | nothing | [`Scratch`] |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of an ExecuTorch operator",
    label = "this function has a parameter of type `{Self}`",
    note = "a tensor is a `TensorView`, a `&TensorView` or a `TypedView<T>`, and an out is an `Output`",
    note = "plain arguments are `i64`, `f64`, `bool`, `&str`, `Scalar`, `ET_ScalarType`, `&[i64]`, \
            `&[f64]`, `&[bool]` or a `List<T>`, and any of these in an `Option`"
)]
pub trait Argument<'a>: Sized {
    #[doc(hidden)]
    const ROLE: Role = Role::Input;

    #[doc(hidden)]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error>;
}

/// What a parameter is to the stack.
#[derive(Clone, Copy)]
pub enum Role {
    Input,
    Output,
    /// It takes no slot.
    Context,
}

/// The right to decode one slot, which is given out once a call.
pub struct Slot<'a, 'v> {
    pub(super) call: &'a Call<'a>,
    pub(super) index: usize,
    pub(super) value: &'v Value,
}

impl<'a, 'v> Slot<'a, 'v> {
    #[inline(always)]
    pub(super) fn mismatch(&self, expected: &'static str) -> Error {
        mismatch(self.value.tag, expected)
    }

    #[inline]
    fn expect(&self, tag: Tag, expected: &'static str) -> Result<&Value, Error> {
        if self.value.tag == tag { Ok(self.value) } else { Err(self.mismatch(expected)) }
    }

    /// The tensor, which from now on no output may overlap.
    #[inline(always)]
    fn tensor(&self) -> Result<Described<'v>, Error> {
        let parts = self.value.parts().ok_or_else(|| self.mismatch("Tensor"))?;
        self.call.tensors.update(|slots| slots | (1 << self.index));
        Described::new(parts)
    }

    /// Makes `view`, which is blank, a view of the tensor.
    #[inline(always)]
    fn read_view(&self, view: &mut TensorView<'a>) -> Result<(), Error> {
        #[inline(never)]
        fn read_usual(value: &Value, view: &mut TensorView<'_>) -> Option<()> {
            let tensor = Described::new(value.parts()?).ok()?;
            let (start, len) = tensor.read_usual(&mut view.layout)?;
            // SAFETY: the pointer was checked and the elements are the tensor's. During a call only
            // its outputs are written, and none is lent that overlaps these.
            (view.memory, view.dtype) = (unsafe { Memory::from_raw(start, len) }, tensor.dtype);
            Some(())
        }

        #[inline(never)]
        fn read_any(slot: Slot<'_, '_>, view: &mut TensorView<'_>) -> Result<(), Error> {
            // SAFETY: as above.
            unsafe { slot.tensor()?.read_view(view) }
        }

        self.call.tensors.update(|slots| slots | (1 << self.index));
        read_usual(self.value, view).map_or_else(|| read_any(Slot { ..*self }, view), Ok)
    }

    /// A view of the tensor, in the room that the call has for this slot.
    #[inline(always)]
    fn keep_view(self) -> Result<&'a mut TensorView<'a>, Error> {
        let room = self.call.views[self.index].get().cast::<TensorView<'a>>();
        // SAFETY: this consumes the only `Slot` that reaches this room, since the items of a list
        // are never references, and the room outlives the call.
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
fn mismatch(tag: Tag, expected: &'static str) -> Error {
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
            fn decode($slot: Slot<$a, '_>) -> Result<Self, Error> {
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
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        TensorView::decode(slot)?.typed()
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    #[inline]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        const { assert!(matches!(T::ROLE, Role::Input), "only an input of an operator can be optional") };
        if slot.value.tag == Tag::None { Ok(None) } else { T::decode(slot).map(Some) }
    }
}

impl<'a> Argument<'a> for Output<'a> {
    const ROLE: Role = Role::Output;

    #[inline(always)]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        let dtype = slot.tensor()?.dtype;
        slot.call.outputs.update(|slots| slots | (1 << slot.index));
        // SAFETY: this consumes the only `Slot` for its index.
        Ok(unsafe { Output::hosted(slot.call, slot.index, dtype) })
    }
}

/// The input of an elementwise operator, which may be the very elements of its one output.
/// Only `elementwise::map` can read it.
pub(super) struct InPlace<'a>(pub &'a TensorView<'a>);

impl<'a> Argument<'a> for InPlace<'a> {
    #[inline(always)]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        let (call, index) = (slot.call, slot.index);
        let view = slot.keep_view()?;
        let out = call.values.last().and_then(Value::parts);
        if out.is_some_and(|out| out.data.cast_const() == view.memory.as_ptr()) && !view.is_empty()
        {
            call.in_place.set(1 << index);
            view.memory = Memory::new(no_bytes());
        }
        Ok(Self(view))
    }
}

/// The runtime's scratch memory, which lasts until the operator returns.
/// It is a parameter of the function, in any place, and not of the schema.
#[derive(Clone, Copy)]
pub struct Scratch<'a>(&'a Frame);

impl<'a> Scratch<'a> {
    /// `len` zeros. Fails if the runtime has no temp allocator, or not that much left.
    pub fn zeros<T: DType>(&self, len: usize) -> Result<&'a mut [T], Error> {
        if len == 0 {
            return Ok(&mut []);
        }
        let bytes =
            core::alloc::Layout::array::<T>(len).or(Err(ErrorKind::TooLarge.at("scratch")))?.size();
        let start = self.0.allocate(bytes, align_of::<T>()).cast::<T>();
        if start.is_null() || !start.is_aligned() {
            return Err(ErrorKind::NoMemory { bytes }.at("scratch"));
        }
        // SAFETY: the allocator gave these bytes to no one else, and takes them back only after the
        // call. Zero bytes are a value of every `DType`.
        unsafe {
            start.write_bytes(0, len);
            Ok(slice::from_raw_parts_mut(start, len))
        }
    }
}

impl<'a> Argument<'a> for Scratch<'a> {
    const ROLE: Role = Role::Context;

    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        Ok(Self(slot.call.frame))
    }
}
