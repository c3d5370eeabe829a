//! The RMS norm of `examples/operator`, and the same operator without the driver.
#![forbid(unsafe_code)]

#[path = "../../../examples/operator/src/rms_norm.rs"]
mod rms_norm;

use etbridge::{Error, Output, TypedView};

/// Any layout too, but only `f32`.
fn by_iterator(
    x: TypedView<f32>,
    weight: TypedView<f32>,
    eps: f64,
    out: Output,
) -> Result<(), Error> {
    let (width, mut ahead, mut scale) = (weight.len(), x.iter(), 0.0);
    let mut weights = weight.iter().cycle();
    out.resize_typed(x.sizes())?.assign(x.iter().enumerate().map(|(index, x)| {
        if index % width == 0 {
            let squares: f32 = ahead.by_ref().take(width).map(|x| x * x).sum();
            scale = (squares / width as f32 + eps as f32).sqrt().recip();
        }
        x * scale * weights.next().unwrap_or_default()
    }))
}

etbridge::export_operators! {
    "bench::driver.out" => rms_norm::rms_norm,
    "bench::iterator.out" => by_iterator,
}
