//! From operands and their bodies to a call of the driver.

use core::iter::zip;

use super::promote::{expect_castable, promote};
use crate::driver::{Source, broadcast, by_element};
use crate::kernels::math::{Bodies, Kernel};
use crate::{ET_ScalarType as Dtype, Error, Input, Output, TensorViewMut};

/// A kernel, with what it reads and what it gives.
pub(super) struct Plan<'a, const N: usize> {
    pub kernel: Kernel<N>,
    pub sources: [Source<'a>; N],
    /// The dtype that the kernel writes.
    pub gives: Dtype,
    /// The dtype that this is rounded to, before it becomes the out's.
    pub result: Dtype,
    /// The work for an element, in bytes copied or what takes as long.
    pub cost: usize,
}

impl<const N: usize> Plan<'_, N> {
    /// Gives `out` these `sizes`, to which the sources broadcast, and writes it.
    #[inline(never)]
    pub fn run(self, sizes: &[usize], out: Output<'_>) -> Result<(), Error> {
        expect_castable(self.result, out.dtype())?;
        let view = &mut TensorViewMut::blank();
        out.resize_region(sizes, view)?;
        self.write(view)
    }

    /// The rest of [`run`](Self::run), for an out that has been checked and has its sizes.
    #[inline]
    pub fn write(self, view: &mut TensorViewMut<'_>) -> Result<(), Error> {
        let (kernel, sink) = (self.kernel, view.write_via(self.gives, self.result));
        by_element(self.sources, [sink], self.cost, &|_, inputs, [out]| kernel(inputs, out))
    }
}

/// The inputs of an operation, with their names for errors.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a, const N: usize> {
    pub inputs: [Input<'a>; N],
    pub names: &'static [&'static str; N],
}

impl<'a, const N: usize> From<[Input<'a>; N]> for Operands<'a, N> {
    /// One input or two, under their usual names.
    fn from(inputs: [Input<'a>; N]) -> Self {
        Self {
            inputs,
            names: const { ["self", "other"].first_chunk().expect("there are two names") },
        }
    }
}

impl<'a, const N: usize> Operands<'a, N> {
    /// The dtype that they promote to.
    pub fn dtype(&self) -> Result<Dtype, Error> {
        promote(&self.inputs, self.names)
    }

    /// Rounds each to `dtype`, and sets `out` to what `bodies` make of them.
    #[inline(never)]
    pub fn apply(&self, bodies: &Bodies<N>, dtype: Dtype, out: Output<'_>) -> Result<(), Error> {
        self.run(self.plan(bodies, dtype)?, out)
    }

    /// What [`apply`](Self::apply) would do, for an operation to amend.
    #[inline(never)]
    pub fn plan(&self, bodies: &Bodies<N>, dtype: Dtype) -> Result<Plan<'a, N>, Error> {
        let (takes, kernel) = bodies.serving(dtype).ok_or_else(|| self.unserved(bodies, dtype))?;
        let (gives, result) =
            if bodies.gives_bools { (Dtype::Bool, Dtype::Bool) } else { (takes, dtype) };
        let sources = self.inputs.map(|input| input.read_via(dtype, takes));
        let cost = bodies.cost + N * takes.element_size() + gives.element_size();
        Ok(Plan { kernel, sources, gives, result, cost })
    }

    /// Runs a plan over the sizes that they broadcast to.
    pub fn run(&self, plan: Plan<'_, N>, out: Output<'_>) -> Result<(), Error> {
        plan.run(&broadcast(&self.inputs, self.names)?, out)
    }

    #[cold]
    fn unserved(&self, bodies: &Bodies<N>, dtype: Dtype) -> Error {
        let expected = match dtype {
            _ if bodies.serving(Dtype::Float).is_none() => "bool or an integer type",
            Dtype::Bool => "a number type",
            _ if dtype.float8_format().is_some() => "a type other than float8",
            _ => "a type that is not complex",
        };
        // No input has the dtype if a real one and a complex one were joined.
        let (input, name) = zip(self.inputs, self.names)
            .find(|(input, _)| match dtype.complex_part() {
                Some(_) => input.dtype().complex_part().is_some(),
                None => input.dtype().is_floating_point() == dtype.is_floating_point(),
            })
            .unwrap_or((self.inputs[0], &self.names[0]));
        Error::dtype(expected, input.dtype()).at(name)
    }
}

/// The usual operation, which computes in the dtype that its operands promote to.
#[inline(never)]
pub(super) fn promoted<const N: usize>(
    operands: &Operands<'_, N>,
    bodies: &Bodies<N>,
    out: Output<'_>,
) -> Result<(), Error> {
    operands.apply(bodies, operands.dtype()?, out)
}
