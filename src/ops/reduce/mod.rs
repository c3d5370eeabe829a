//! Reducing tensors over any set of dimensions.

mod op;

pub use op::ReduceOp;

use crate::tensor::axes::{Axis, Offsets};
use crate::tensor::{PerAxis, wrap_dim};
use crate::{Error, Output, TensorView};

/// Combines the `f32` elements of `input` along `dims`, or all of them if `dims` is empty.
pub fn reduce<'o>(
    op: ReduceOp,
    input: &TensorView<'_>,
    dims: &[i64],
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    input.typed::<f32>()?;
    let mut mask = if dims.is_empty() { u32::MAX } else { 0 };
    for &dim in dims {
        mask |= 1 << wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    }
    let (mut sizes, mut axes) = (PerAxis::new(), [PerAxis::new(); 2]);
    for (dim, &size) in input.sizes().iter().enumerate() {
        let reduced = mask >> dim & 1 == 1;
        axes[usize::from(reduced)].push(Axis { size, strides: [input.strides()[dim]] });
        if keepdim || !reduced {
            sizes.push(if reduced { 1 } else { size });
        }
    }
    let (start, combine): (f32, fn(f32, f32) -> f32) = match op {
        ReduceOp::Max => (f32::NEG_INFINITY, f32::max),
        ReduceOp::Min => (f32::INFINITY, f32::min),
        ReduceOp::Sum => (0.0, |a, b| a + b),
        ReduceOp::Prod => (1.0, |a, b| a * b),
    };
    let element = |[at]: [isize; 1]| input.memory.run::<f32>(input.origin + at, 1)[0];
    let fold = |at| Offsets::new(&*axes[1], at).map(element).fold(start, combine);
    out.into().resize_typed::<f32>(&sizes)?.assign(Offsets::new(&*axes[0], [0]).map(fold))
}
