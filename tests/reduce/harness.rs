//! Runs any reduction on tensors of any dtype and layout, and holds it to the oracle.

use bytemuck::checked;
use etbridge::{
    DType, ET_ScalarType as Dtype, Error, Output, ReduceOp, TensorView, TensorViewMut, with_dtype,
};

use crate::common::{Rng, Strided, for_each_level, random_order, without_allocating_on};
use crate::oracle::{self, Kind, Number};

/// A tensor whose dtype is known at run time.
pub trait AnyTensor: Sync {
    fn view(&self) -> TensorView<'_>;
    fn view_mut(&mut self) -> TensorViewMut<'_>;
    /// In row-major order.
    fn numbers(&self) -> Vec<Number>;
}

impl<T: DType> AnyTensor for Strided<T> {
    fn view(&self) -> TensorView<'_> {
        Strided::view(self)
    }

    fn view_mut(&mut self) -> TensorViewMut<'_> {
        Strided::view_mut(self)
    }

    fn numbers(&self) -> Vec<Number> {
        let offsets = walk(&self.sizes, &self.strides);
        offsets
            .iter()
            .map(|at| Number::of(self.data[(self.offset as isize + at) as usize]))
            .collect()
    }
}

/// The offset of each index, in row-major order.
fn walk(sizes: &[usize], strides: &[isize]) -> Vec<isize> {
    sizes.iter().zip(strides).fold(vec![0], |outer, (&size, stride)| {
        outer.iter().flat_map(|at| (0..size as isize).map(move |step| at + step * stride)).collect()
    })
}

/// Elements that suit `kind`: products stay in range, and extremes meet ties, NaNs and both ends.
fn draw<T: DType>(rng: &mut Rng, kind: Kind, style: u8) -> T {
    let is_noisy = match kind {
        Kind::Sum | Kind::Prod => T::INTEGRAL,
        Kind::Mean | Kind::Var | Kind::VarMean | Kind::Any => false,
        _ => true,
    };
    let specials = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
    let value = match (kind, style) {
        (_, 0) if is_noisy && T::SCALAR_TYPE != Dtype::Bool => {
            let odd = u64::from(kind == Kind::Prod);
            return checked::pod_read_unaligned(
                &(rng.u64(..) | odd).to_le_bytes()[..size_of::<T>()],
            );
        }
        (_, 1) if !T::INTEGRAL && rng.u8(..100) == 0 => specials[rng.usize(..6)],
        (Kind::Any, _) => [0.0, -0.0, -2.0][rng.usize(..2) + usize::from(rng.u8(..60) == 0)],
        (Kind::Prod, _) if T::INTEGRAL => [1.0, 1.0, -1.0, 3.0][rng.usize(..4)],
        (Kind::Prod, _) => (rng.f64() - 0.5).exp2() * [1.0, -1.0][rng.usize(..2)],
        (_, 2) => rng.i8(-2..=2).into(),
        _ => (rng.f64() - 0.3) * if T::INTEGRAL { 150.0 } else { 3.0 },
    };
    T::from_f64(value)
}

/// A random tensor stored in `order`, or in any way at all.
pub fn tensor(
    rng: &mut Rng,
    kind: Kind,
    (dtype, style): (Dtype, u8),
    sizes: &[usize],
    order: Option<&[usize]>,
) -> Box<dyn AnyTensor> {
    let made: Result<Box<dyn AnyTensor>, Error> = with_dtype!(dtype, T => Ok(Box::new(match order {
        Some(order) => Strided::dense(sizes, order, || draw::<T>(rng, kind, style)),
        None => Strided::random(rng, sizes, |rng| draw::<T>(rng, kind, style)),
    })));
    made.unwrap()
}

#[derive(Debug)]
pub struct Case<'a> {
    pub kind: Kind,
    pub input: TensorView<'a>,
    pub dims: &'a [i64],
    pub keepdim: bool,
    /// Of the first output.
    pub dtype: Dtype,
}

impl Case<'_> {
    pub fn call(&self, out: Output<'_>, second: Output<'_>) -> Result<(), Error> {
        let (input, dims, keepdim) = (&self.input, self.dims, self.keepdim);
        let dim = dims.first().copied();
        match self.kind {
            Kind::Sum => etbridge::reduce(ReduceOp::Sum, input, dims, keepdim, out),
            Kind::Prod => etbridge::reduce(ReduceOp::Prod, input, dims, keepdim, out),
            Kind::Max => etbridge::reduce(ReduceOp::Max, input, dims, keepdim, out),
            Kind::Min => etbridge::reduce(ReduceOp::Min, input, dims, keepdim, out),
            Kind::Mean => etbridge::mean(input, dims, keepdim, out),
            Kind::Var => etbridge::var(input, dims, 1.0, keepdim, out),
            Kind::VarMean => etbridge::var_mean(input, dims, 1.0, keepdim, out, second),
            Kind::Any => etbridge::any(input, dims, keepdim, out),
            Kind::Argmax => etbridge::argmax(input, dim, keepdim, out),
            Kind::Argmin => etbridge::argmin(input, dim, keepdim, out),
            Kind::MaxWithIndices => {
                etbridge::max_with_indices(input, dims[0], keepdim, out, second)
            }
            Kind::MinWithIndices => {
                etbridge::min_with_indices(input, dims[0], keepdim, out, second)
            }
        }
    }

    fn reduces(&self, dim: usize) -> bool {
        let rank = self.input.rank() as i64;
        self.dims.is_empty() || self.dims.iter().any(|named| named.rem_euclid(rank) == dim as i64)
    }

    /// Two outputs, each in a random dim order and full of other values.
    pub fn outputs(&self, rng: &mut Rng) -> [Box<dyn AnyTensor>; 2] {
        let all = self.input.sizes().iter().enumerate();
        let sizes: Vec<usize> = all
            .filter(|&(dim, _)| self.keepdim || !self.reduces(dim))
            .map(|(dim, &size)| if self.reduces(dim) { 1 } else { size })
            .collect();
        [self.dtype, if self.kind == Kind::VarMean { self.dtype } else { Dtype::Long }].map(
            |dtype| {
                let order = random_order(rng, sizes.len());
                tensor(rng, Kind::Sum, (dtype, 3), &sizes, Some(&order))
            },
        )
    }

    /// The bits of both outputs, laid out as `seed` says, with all NaNs as one.
    pub fn run(&self, seed: u64) -> [Vec<Number>; 2] {
        let [mut out, mut second] = self.outputs(&mut Rng::with_seed(seed));
        let (first, other) = (&mut out.view_mut(), &mut second.view_mut());
        assert_eq!(self.call(first.into(), other.into()), Ok(()), "{self:?}");
        [out.numbers(), second.numbers()]
    }

    fn check_allocations(&self, seed: u64) {
        let [mut out, mut second] = self.outputs(&mut Rng::with_seed(seed));
        let (first, other) = (&mut out.view_mut(), &mut second.view_mut());
        without_allocating_on(self.input.len(), || self.call(first.into(), other.into())).unwrap();
    }

    /// Checks the results against the oracle, that each SIMD level gives the same bits, and that
    /// nothing is allocated.
    pub fn check(&self, elements: &[Number], seed: u64) -> [Vec<Number>; 2] {
        let mut found = None;
        for_each_level(|level| {
            let here = self.run(seed);
            let first = found.get_or_insert_with(|| here.clone());
            assert!(bits(first) == bits(&here), "{level} differs on {self:?}");
        });
        let found = found.unwrap();
        self.check_allocations(seed);

        let sizes = self.input.sizes();
        let offsets = |reduced: bool| {
            let dims = (0..sizes.len()).filter(|&dim| self.reduces(dim) == reduced);
            let stride = |dim: usize| sizes[dim + 1..].iter().product::<usize>() as isize;
            let (sizes, strides): (Vec<_>, Vec<_>) =
                dims.map(|dim| (sizes[dim], stride(dim))).unzip();
            walk(&sizes, &strides)
        };
        let (starts, members) = (offsets(false), offsets(true));
        assert_eq!(starts.len(), found[0].len());
        for (index, start) in starts.iter().enumerate() {
            let group: Vec<_> = members.iter().map(|at| elements[(start + at) as usize]).collect();
            for (expected, found) in
                oracle::reduce(self.kind, &group, self.dtype).iter().zip(&found)
            {
                let found = found[index];
                assert!(
                    expected.admits(found),
                    "{found:?} for {expected:?} at {index} of {self:?}"
                );
            }
        }
        found
    }
}

/// What tells apart any two results but NaNs.
pub fn bits(outputs: &[Vec<Number>; 2]) -> Vec<i128> {
    let bits = |number: &Number| match *number {
        Number::Int(value) => value,
        Number::Float(value) if value.is_nan() => -1,
        Number::Float(value) => value.to_bits().into(),
    };
    outputs.iter().flatten().map(bits).collect()
}
