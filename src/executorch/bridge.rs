//! What Rust asks of the runtime. `cpp/bridge.h` is the other side.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::panic::guard;
use crate::{SimdLevel, threads};

#[cxx::bridge(namespace = "etbridge::bridge")]
pub(super) mod ffi {
    /// What a slot of the stack holds.
    enum Tag {
        None,
        Tensor,
        String,
        Double,
        Int,
        Bool,
        Bools,
        Doubles,
        Ints,
        Tensors,
        OptionalTensors,
        /// A null pointer in place of the value, or of its list.
        Null,
        /// An unknown tag, or a list with an item of another type.
        Malformed,
    }

    /// A slot of the stack, read with nothing that could abort.
    struct Value {
        tag: Tag,
        /// An `Int` or a `Bool`, or the bits of a `Double`.
        bits: i64,
        /// A `TensorParts`, or the `len` items of a string or list. Not null if there are any.
        items: *const u8,
        len: usize,
    }

    /// A tensor as its methods describe it, unchecked.
    #[derive(Clone, Copy)]
    struct TensorParts {
        /// Equal for handles of the same tensor.
        identity: usize,
        data: *mut u8,
        /// `rank` of each of these three, unless null. This one is null only if there is no tensor
        /// or it has lost its sizes.
        sizes: *const i32,
        dim_order: *const u8,
        strides: *const i32,
        rank: usize,
        len: usize,
        dtype: i8,
        resizable: bool,
        on_cpu: bool,
    }

    /// Why a call failed, as far as ExecuTorch's error codes tell.
    enum Failure {
        InvalidArgument,
        InvalidProgram,
        InvalidType,
        MemoryAllocationFailed,
        Internal,
    }

    unsafe extern "C++" {
        include!("etbridge/cpp/bridge.h");

        #[namespace = "etbridge"]
        type ET_ScalarType = crate::ET_ScalarType;

        /// ExecuTorch's C++ `Tensor`. A cxx bridge of your own names it like this:
        ///
        /// ```text
        /// #[namespace = "executorch::aten"]
        /// type Tensor = etbridge::executorch::Tensor;
        /// ```
        ///
        /// [`view`](Self::view) and [`view_mut`](Self::view_mut) reach the elements of one that C++
        /// owns, and [`TensorRef`](super::super::TensorRef) and
        /// [`TensorMut`](super::super::TensorMut) make one over memory that Rust owns.
        ///
        /// C++ that passes a `const Tensor&` promises that the elements do not change meanwhile,
        /// and with a `Tensor&` that nothing else reads or writes them.
        #[namespace = "executorch::aten"]
        type Tensor;

        fn describe(tensor: &Tensor) -> TensorParts;

        /// A `Tensor` and its shape, over elements that it does not own.
        type LentTensor;

        unsafe fn lend(
            dtype: ET_ScalarType,
            data: *mut u8,
            sizes: &[i32],
            dim_order: &[u8],
            strides: &[i32],
        ) -> UniquePtr<LentTensor>;
        fn tensor(self: &LentTensor) -> &Tensor;
        fn tensor_mut(self: Pin<&mut LentTensor>) -> Pin<&mut Tensor>;

        /// A kernel's context and stack.
        type Frame;

        /// Resizes the tensor in `slot`, or that `item` of a list, and brings the slot's
        /// `TensorParts` up to date. Unless it `keeps` them, it gets its old sizes back at once.
        unsafe fn resize(
            self: &Frame,
            slot: usize,
            item: usize,
            sizes: &[i32],
            keeps: bool,
        ) -> bool;
        /// Puts the tensor in `slot` in the return slot, if that holds one, as an operator with no
        /// out must.
        fn give_back(self: &Frame, slot: usize);
        /// Has the kernel that this one replaced make the call afterwards, if there is one and the
        /// tensors are all contiguous or all channels-last. Every argument must have been decoded.
        #[allow(dead_code, reason = "only one family does so")]
        fn defer(self: &Frame) -> bool;
        fn allocate(self: &Frame, bytes: usize, alignment: usize) -> *mut u8;
        unsafe fn fail(self: &Frame, failure: Failure, message: &[u8]);

        /// Null for an optional tensor that is absent.
        unsafe fn tensor_at(list: &Value, index: usize) -> *const Tensor;

        fn parallel_for(units: usize, grain: usize, work: &Work);
    }

    extern "Rust" {
        type Work<'a>;

        fn run(self: &Work, start: usize, end: usize);
        fn use_host_pool();
        fn simd_level() -> *const c_char;
    }
}

impl ffi::Value {
    /// The tensor, if this is one.
    #[inline(always)]
    pub(super) fn parts(&self) -> Option<&ffi::TensorParts> {
        // SAFETY: with this tag `items` is a `TensorParts`, which outlives the value.
        (self.tag == ffi::Tag::Tensor).then(|| unsafe { &*self.items.cast() })
    }

    /// The length of this list of tensors, or zero if it is none.
    #[inline(always)]
    pub(super) fn tensor_count(&self) -> usize {
        if matches!(self.tag, ffi::Tag::Tensors | ffi::Tag::OptionalTensors) { self.len } else { 0 }
    }

    /// A tensor of this list, unless this is none, or the tensor is past its end or absent.
    #[inline(never)]
    pub(super) fn item(&self, index: usize) -> Option<ffi::TensorParts> {
        // SAFETY: this is a list of more than `index` tensors, which outlive the value.
        let tensor =
            (index < self.tensor_count()).then(|| unsafe { ffi::tensor_at(self, index).as_ref() });
        tensor.flatten().map(ffi::describe)
    }
}

/// A task on its way through the host's pool, which a panic must not unwind through.
pub(super) struct Work<'a> {
    task: threads::Task<'a>,
    panicked: AtomicBool,
}

impl Work<'_> {
    fn run(&self, start: usize, end: usize) {
        guard(|| (self.task)(start..end), |_| self.panicked.store(true, Relaxed));
    }
}

fn use_host_pool() {
    static POOL: threads::Pool = |units, grain, task| {
        let work = Work { task, panicked: AtomicBool::new(false) };
        ffi::parallel_for(units, grain, &work);
        assert!(!work.panicked.into_inner(), "a thread of the pool panicked");
    };
    // SAFETY: ExecuTorch's `parallel_for` hands each unit out once, and waits for all.
    unsafe { threads::use_pool(&POOL) }
}

fn simd_level() -> *const core::ffi::c_char {
    SimdLevel::current().name().as_ptr()
}
