//! ExecuTorch operators in safe Rust.
#![forbid(unsafe_code)]

mod rms_norm;

use etbridge::{DType, Error, Output, TensorView, with_float_dtype};

/// Squeezes each element smoothly into `-cap..cap`, as some language models do their logits.
fn soft_cap(input: TensorView, cap: f64, out: Output) -> Result<(), Error> {
    if !cap.is_finite() || cap <= 0.0 {
        return Err(Error::invalid("cap", "a positive number"));
    }
    with_float_dtype!(input.dtype(), T => {
        let capped = |x: T| <T as DType>::from_f64(cap * (DType::to_f64(&x) / cap).tanh());
        out.resize_typed(input.sizes())?.assign(input.typed()?.iter().map(capped))
    })
}

etbridge::export_operators! {
    "my_ops::soft_cap.out(Tensor input, float cap, *, Tensor(a!) out) -> Tensor(a!)" => soft_cap,
    "my_ops::rms_norm.out(Tensor input, Tensor weight, float eps, *, Tensor(a!) out) -> Tensor(a!)" => rms_norm::rms_norm,
}
