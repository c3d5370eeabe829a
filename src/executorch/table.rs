//! The table of operators, and how C++ calls one. `cpp/kernels.cpp` is the other side.

use core::ffi::c_char;

use super::bridge::ffi::{Frame, Value};
use super::call;
use super::operator::Operator;
use super::operators::BUILT_IN;
use super::selection::SELECTION;

#[cxx::bridge(namespace = "etbridge::bridge")]
mod ffi {
    extern "C++" {
        include!("etbridge/src/executorch/bridge.rs.h");

        type Frame = super::Frame;
        type Value = super::Value;
    }

    extern "Rust" {
        type Operator;

        fn name_ptr(self: &Operator) -> *const c_char;
        fn event_ptr(self: &Operator) -> *const c_char;
        fn schema_ptr(self: &Operator) -> *const c_char;
        unsafe fn run(
            self: &Operator,
            frame: &Frame,
            values: *const Value,
            stack_size: usize,
        ) -> u32;
    }

    extern "Rust" {
        type OperatorTable;

        fn len(self: &OperatorTable) -> usize;
        fn get(self: &OperatorTable, index: usize) -> &Operator;
    }
}

/// The most operators that one program can export, the built-in ones included.
pub const MAX_OPERATORS: usize = 512;

impl Operator {
    fn name_ptr(&self) -> *const c_char {
        self.names.name.as_ptr()
    }

    fn event_ptr(&self) -> *const c_char {
        self.names.event.as_ptr()
    }

    fn schema_ptr(&self) -> *const c_char {
        self.names.schema.as_ptr()
    }

    /// # Safety
    ///
    /// As for [`call::run`].
    #[inline]
    unsafe fn run(&self, frame: &Frame, values: *const Value, stack_size: usize) -> u32 {
        // SAFETY: the caller's promise is the same.
        unsafe { call::run(&self.names, self.function, frame, values, stack_size) }
    }
}

/// The built-in operators that this build has.
const SELECTED: [Operator; SELECTION.count(BUILT_IN)] = SELECTION.pick(BUILT_IN);

/// Every operator of the program. Of two with one name, the later is used.
pub struct OperatorTable([&'static [&'static [Operator]]; 2]);

impl OperatorTable {
    /// The built-in operators, and then `exported`.
    pub const fn new(exported: &'static [&'static [Operator]]) -> Self {
        let table = Self([&[&SELECTED], exported]);
        SELECTION.check(table.0);
        assert!(table.len() <= MAX_OPERATORS, "a program can export at most 512 operators");
        assert!(table.len() <= SELECTION.rows, "a selective build has room for 256 of your own");
        table
    }

    const fn len(&self) -> usize {
        const fn count(groups: &[&[Operator]]) -> usize {
            if let [group, rest @ ..] = groups { group.len() + count(rest) } else { 0 }
        }
        count(self.0[0]) + count(self.0[1])
    }

    fn get(&self, index: usize) -> &Operator {
        self.0.into_iter().flatten().copied().flatten().nth(index).expect("C++ stays below `len`")
    }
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
