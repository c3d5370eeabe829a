//! Operators, and the table of them that C++ reads.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;
use core::slice;

use super::bridge::ffi::{Frame, Value};
use super::call::{Call, MAX_ARGUMENTS};
use super::function::Entry;
use super::report::guard;

/// The most operators that one program can export, the built-in ones included.
pub const MAX_OPERATORS: usize = 512;

/// A function with the name that programs call it by. [`operators!`](crate::operators) makes them.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    name: &'static CStr,
    event: &'static CStr,
    schema: &'static CStr,
    function: fn(Entry<'_>),
}

impl Operator {
    /// The name, such as `aten::permute_copy.out`.
    pub fn name(&self) -> &'static str {
        self.name.to_str().expect("it was cut from a `str` at an ASCII character")
    }

    /// The schema, or just the name if that is all that was given.
    pub fn schema(&self) -> &'static str {
        self.schema.to_str().expect("it was a `str`")
    }

    /// What the schema calls the argument in `slot`, or else its number.
    pub(super) fn argument_name(&self, slot: usize) -> &'static str {
        macro_rules! numbered {
            ($($number:literal)*) => { [$(concat!("argument ", $number)),*] };
        }
        const NUMBERED: [&str; MAX_ARGUMENTS] = numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

        let named = self.schema().split_once('(').and_then(|(_, rest)| {
            let arguments = rest.rsplit_once("->").map_or(rest, |(arguments, _)| arguments);
            // A piece with no type before its name is the `*`, or the rest of a default list.
            let declared = arguments.split(',').filter_map(|piece| piece.split('=').next());
            declared.filter_map(|piece| piece.trim().rsplit_once(' ')).nth(slot)
        });
        named.map_or(NUMBERED[slot], |(_, name)| name.trim_end_matches(')'))
    }

    pub(super) fn name_ptr(&self) -> *const c_char {
        self.name.as_ptr()
    }

    pub(super) fn event_ptr(&self) -> *const c_char {
        self.event.as_ptr()
    }

    pub(super) fn schema_ptr(&self) -> *const c_char {
        self.schema.as_ptr()
    }

    /// Gives a bit for each slot that is an output, or 0 if the call failed.
    ///
    /// # Safety
    ///
    /// `values` must be the slots of `frame`'s stack but the last, up to [`MAX_ARGUMENTS`] of them.
    #[inline]
    pub(super) unsafe fn run(&self, frame: &Frame, values: *const Value, stack_size: usize) -> u32 {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_as(self.function, frame, values, stack_size) }
    }

    /// [`run`](Self::run), with the same promise, of `function` under this operator's names.
    #[inline(always)]
    pub(super) unsafe fn run_as(
        &self,
        function: impl FnOnce(Entry<'_>),
        frame: &Frame,
        values: *const Value,
        stack_size: usize,
    ) -> u32 {
        let call = &Call {
            frame,
            operator: self,
            // SAFETY: by the caller's promise.
            values: unsafe {
                slice::from_raw_parts(values, stack_size.saturating_sub(1).min(MAX_ARGUMENTS))
            },
            stack_size,
            tensors: Cell::new(0),
            outputs: Cell::new(0),
            in_place: Cell::new(0),
            views: &[const { UnsafeCell::new(MaybeUninit::uninit()) }; MAX_ARGUMENTS],
        };
        guard(|| function(Entry(call)), |message| call.report_panic(message));
        call.outputs.get()
    }
}

/// The three C strings of an operator, in pieces: its name, its profiler event and its schema.
const fn pieces(schema: &str) -> [&[u8]; 7] {
    let (bytes, mut overload, mut end) = (schema.as_bytes(), 0, 0);
    while end < bytes.len() && bytes[end] != b'(' {
        match bytes[end] {
            b':' if end > 1 && bytes[end - 1] == b':' => overload = end + 1,
            b':' | b'.' | b'_' => {}
            letter => assert!(
                letter.is_ascii_alphanumeric(),
                "an operator's name has only letters, digits, `_`, `.` and `::`"
            ),
        }
        end += 1;
    }
    assert!(0 < overload && overload < end, "an operator's name reads `namespace::name.overload`");
    let name = bytes.split_at(end).0;
    [name, b"\0", b"native_call_", name.split_at(overload).1, b"\0", bytes, b"\0"]
}

/// The length of [`names`].
pub const fn names_len(schema: &str) -> usize {
    let (pieces, mut piece, mut len) = (pieces(schema), 0, 0);
    while piece < pieces.len() {
        (piece, len) = (piece + 1, len + pieces[piece].len());
    }
    len
}

/// The three C strings of an operator, one after another.
pub const fn names<const LEN: usize>(schema: &str) -> [u8; LEN] {
    let (pieces, mut piece, mut joined) = (pieces(schema), 0, [0; LEN]);
    let mut rest = joined.as_mut_slice();
    while piece < pieces.len() {
        let (place, after) = rest.split_at_mut(pieces[piece].len());
        place.copy_from_slice(pieces[piece]);
        (piece, rest) = (piece + 1, after);
    }
    joined
}

/// The operator with these [`names`].
pub const fn operator(names: &'static [u8], function: fn(Entry<'_>)) -> Operator {
    const fn first(names: &'static [u8]) -> (&'static CStr, &'static [u8]) {
        let Ok(text) = CStr::from_bytes_until_nul(names) else { panic!("`names` makes three") };
        (text, names.split_at(text.count_bytes() + 1).1)
    }
    let (name, rest) = first(names);
    let (event, rest) = first(rest);
    Operator { name, event, schema: first(rest).0, function }
}

/// Every operator of the program. Of two with one name, the later is used.
pub struct OperatorTable([&'static [&'static [Operator]]; 2]);

impl OperatorTable {
    /// The built-in operators, and then `exported`.
    pub const fn new(exported: &'static [&'static [Operator]]) -> Self {
        let table = Self([super::operators::BUILT_IN, exported]);
        assert!(table.len() <= MAX_OPERATORS, "a program can export at most 512 operators");
        table
    }

    pub(super) const fn len(&self) -> usize {
        const fn count(groups: &[&[Operator]]) -> usize {
            if let [group, rest @ ..] = groups { group.len() + count(rest) } else { 0 }
        }
        count(self.0[0]) + count(self.0[1])
    }

    pub(super) fn get(&self, index: usize) -> &Operator {
        self.0.into_iter().flatten().copied().flatten().nth(index).expect("C++ stays below `len`")
    }
}

/// A `&'static [Operator]`, from rows of `"name or schema" => function`.
///
/// With a whole schema, errors call the arguments by their names. A crate that only defines
/// operators makes such a list public, and the program's last crate passes it to
/// [`export_operators!`](crate::export_operators).
///
/// ```
/// use etbridge::{Error, Output, TensorView, executorch::Operator};
///
/// fn count(input: TensorView, out: Output) -> Result<(), Error> {
///     out.resize_typed(&[])?.assign([input.len() as i64])
/// }
///
/// pub const OPERATORS: &[Operator] = etbridge::operators! { "mine::count.out" => count };
/// ```
#[macro_export]
macro_rules! operators {
    ($($(#[$attribute:meta])* $schema:literal => $function:expr),* $(,)?) => {
        const {
            &[$($(#[$attribute])* {
                use $crate::executorch::__private as __etbridge;
                __etbridge::operator(
                    &const { __etbridge::names::<{ __etbridge::names_len($schema) }>($schema) },
                    |entry| __etbridge::invoke($function, entry),
                )
            }),*]
        }
    };
}

/// Makes the built-in operators, and those given, the contents of `etbridge::kernels()` in C++.
///
/// It takes the rows of [`operators!`](crate::operators), or lists that were made with it. Use it
/// once, in the crate that becomes the static library. An operator replaces any earlier one of the
/// same name, built-in ones too.
#[macro_export]
macro_rules! export_operators {
    ($($(#[$attribute:meta])* $schema:literal => $function:expr),+ $(,)?) => {
        $crate::export_operators!($crate::operators!($($(#[$attribute])* $schema => $function),+));
    };
    ($($operators:expr),* $(,)?) => {
        const _: () = {
            use $crate::executorch::__private as __etbridge;

            #[unsafe(no_mangle)]
            extern "C" fn etbridge_operator_table() -> &'static __etbridge::OperatorTable {
                const { &__etbridge::OperatorTable::new(&[$($operators),*]) }
            }
        };
    };
}
