//! `replace_kernels`, against the real registry. It has no harness, which would start threads.

#[cfg(feature = "executorch")]
mod with_runtime {
    use std::ffi::{c_char, c_void};
    use std::sync::mpsc;
    use std::time::{Duration, Instant};
    use std::{ptr, thread};

    use etbridge::executorch::{RegistryError, replace_kernels};
    use etbridge::{Error, Output, TensorView};

    fn count(input: TensorView, out: Output) -> Result<(), Error> {
        out.resize_typed(&[])?.assign([input.len() as i64])
    }

    etbridge::export_operators! { "mine::count.out" => count }

    #[repr(C)]
    struct Span(*const c_void, usize);

    unsafe extern "C" {
        #[link_name = "_ZN10executorch7runtime24registry_has_op_functionEPKcNS0_4SpanIKNS0_10TensorMetaEEE"]
        fn registry_has_op_function(name: *const c_char, tensors: Span) -> bool;
    }

    fn is_registered() -> bool {
        // SAFETY: the name is a C string, the span is empty, and only this thread uses the registry.
        unsafe { registry_has_op_function(c"mine::count.out".as_ptr(), Span(ptr::null(), 0)) }
    }

    fn beside_a_thread<T>(work: impl FnOnce() -> T) -> T {
        let (sender, receiver) = mpsc::channel::<()>();
        let other = thread::spawn(move || receiver.recv());
        let result = work();
        drop(sender);
        other.join().unwrap().unwrap_err();
        result
    }

    pub fn run() {
        assert_eq!(beside_a_thread(replace_kernels), Err(RegistryError::Threads));
        assert!(!is_registered());

        // The system lists a thread for a moment after it is joined.
        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(error) = replace_kernels() {
            assert!(error == RegistryError::Threads && Instant::now() < deadline, "{error}");
            thread::yield_now();
        }
        assert!(is_registered());
        assert_eq!(beside_a_thread(replace_kernels), Ok(()));
    }
}

fn main() {
    #[cfg(feature = "executorch")]
    with_runtime::run();
}
