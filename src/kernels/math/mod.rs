//! The bodies of the elementwise operations, each for the few dtypes that it computes in.
//!
//! Bodies over vectors of `f32` are compiled for each instruction set. The others work an element at
//! a time and are compiled once, for the baseline, whose vectors the compiler still uses.

#[macro_use]
mod define;

pub(crate) mod arithmetic;
pub(crate) mod comparisons;
mod complex;
pub(crate) mod functions;
pub(crate) mod rounding;
pub(crate) mod selection;

use crate::ET_ScalarType as Dtype;

/// Sets a run of the output from runs of the inputs, which have as many elements.
pub(crate) type Kernel<const N: usize> = fn([&[u8]; N], &mut [u8]);

/// One operation on `N` operands.
pub(crate) struct Bodies<const N: usize> {
    /// Each with the dtype of its operands.
    pub kernels: &'static [(Dtype, Kernel<N>)],
    /// Whether the kernels give bools, and not the dtype of their operands.
    pub gives_bools: bool,
    /// The work for an element beyond moving it, in bytes copied or what takes as long.
    pub cost: usize,
}

impl<const N: usize> Bodies<N> {
    /// The narrowest kernel that can compute results of `dtype`, with the dtype of its operands.
    pub fn serving(&self, dtype: Dtype) -> Option<(Dtype, Kernel<N>)> {
        let wider: &[Dtype] = match dtype {
            Dtype::Half | Dtype::BFloat16 => &[Dtype::Float],
            Dtype::Byte | Dtype::Char | Dtype::Short | Dtype::UInt16 => &[Dtype::Int, Dtype::Long],
            // What wraps is the same with a sign, so only what orders has a kernel for `u64`.
            Dtype::Int | Dtype::UInt32 | Dtype::UInt64 => &[Dtype::Long],
            Dtype::ComplexHalf | Dtype::ComplexFloat => &[Dtype::ComplexDouble],
            _ => &[],
        };
        let find = |wanted: &Dtype| self.kernels.iter().find(|(own, _)| own == wanted);
        find(&dtype).or_else(|| wider.iter().find_map(find)).copied()
    }
}
