//! The driver for operators of your own, whose bodies compute in vectors of `f32`.

use core::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};

use super::elements::by_element;
use super::operand::{Input, broadcast, expect_broadcast};
use super::rows::by_row;
use super::user_row::Rows;
use crate::kernels::lanes::map_lanes;
use crate::simd::{F32, LANES, Mask, Simd};
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{DType, ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut, TypedView};

/// The most inputs of a body, and the most outputs.
const MOST: usize = 8;

macro_rules! numbered {
    ($name:literal) => { numbered!($name: 0 1 2 3 4 5 6 7) };
    ($name:literal: $($number:literal)*) => { [$(concat!($name, " ", $number)),*] };
}

const INPUT_NAMES: [&str; MOST] = numbered!("input");
const OUT_NAMES: [&str; MOST] = numbered!("out");

/// What a body is taken to cost for each operand's element, in bytes copied or what takes as long.
const OPERAND_COST: usize = 6;

/// Sets each element of `outs` from those of `inputs` at its index, by a body made with [`lanes!`](crate::lanes).
///
/// The inputs broadcast as in PyTorch, and the outs get the sizes that result. Each tensor has any
/// layout and any real, integer or bool dtype, and is converted to and from `f32` as by a cast. Large
/// tensors are split over threads. There are up to eight inputs, and one out or an array of up to eight.
///
/// ```
/// use etbridge::{TensorView, lanes, map};
///
/// let gate = TensorView::from_slice(&[0.0_f32, 100.0, -100.0, 0.0], &[2, 2])?;
/// let up = TensorView::from_slice(&[2_u8, 3], &[2])?;
/// let mut out = [0_i32; 4];
/// map([gate, up], &mut out, lanes!(|gate, up| gate * gate.sigmoid() * up))?;
/// assert_eq!(out, [0, 300, 0, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn map<'o, const N: usize, const M: usize>(
    inputs: [impl AsInput; N],
    outs: impl IntoOutputs<'o, M>,
    body: impl Fn(Runs<'_, N, M>) + Sync,
) -> Result<(), Error> {
    let (inputs, outs) = (inputs.each_ref().map(AsInput::as_input), outs.into_outputs());
    let views = &mut from_fn(|_| TensorViewMut::blank());
    let sizes = check(&inputs, &outs)?;
    resize(outs, &sizes, views)?;
    run_elements(inputs, views.each_mut(), &body)
}

/// Updates `target` in place, as [`map`] would with it as the first input and as the out.
///
/// The other `inputs`, of which there may be none, broadcast to its sizes.
///
/// ```
/// use etbridge::{TensorView, TensorViewMut, lanes, update};
///
/// let mut averages = [8.0_f32, 4.0];
/// let latest = TensorView::from_slice(&[0.0_f32, 8.0], &[2])?;
/// let mut target = TensorViewMut::from_slice(&mut averages, &[2])?;
/// update(&mut target, [latest], lanes!(|old, new| old * 0.75 + new * 0.25))?;
/// assert_eq!(averages, [6.0, 5.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn update<const N: usize, const ALL: usize>(
    target: &mut TensorViewMut<'_>,
    inputs: [impl AsInput; N],
    body: impl Fn(Runs<'_, ALL, 1>) + Sync,
) -> Result<(), Error> {
    const { assert!(ALL == N + 1, "the body takes the target, and then each input") };
    const { assert!(ALL <= MOST, "a body has at most eight inputs") };
    check_dtype(target.dtype, "target")?;
    for (input, name) in inputs.iter().map(AsInput::as_input).zip(INPUT_NAMES) {
        check_dtype(input.dtype(), name)?;
        expect_broadcast(input.sizes(), target.sizes()).map_err(|kind| kind.at(name))?;
    }
    target.settle();
    let old = target.view_in_place();
    let all = from_fn(|i| if i == 0 { (&old).into() } else { inputs[i - 1].as_input() });
    run_elements(all, [target], &body)
}

/// Sets each row of `outs` from that row of `inputs`, by a body made with [`rows!`](crate::rows).
///
/// A row runs along `dim` of the sizes that the inputs broadcast to, and has any length. All else is
/// as for [`map`].
///
/// ```
/// use etbridge::{TensorView, map_rows, rows};
///
/// let counts = TensorView::from_slice(&[1, 3, 5, 5], &[2, 2])?;
/// let mut shares = [0.0_f32; 4];
/// map_rows([counts], -1, &mut shares, rows!(|[x], out| {
///     let total = x.sum(|x| x);
///     out.fill([x], |[x]| x / total);
/// }))?;
/// assert_eq!(shares, [0.25, 0.75, 0.5, 0.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn map_rows<'o, const N: usize, const M: usize>(
    inputs: [impl AsInput; N],
    dim: i64,
    outs: impl IntoOutputs<'o, M>,
    body: impl Fn(Rows<'_, N, M>) + Sync,
) -> Result<(), Error> {
    let inputs = inputs.each_ref().map(AsInput::as_input);
    run_rows(inputs, dim, outs.into_outputs(), false, &body)
}

/// Sets each element of `out` to what a body made with [`rows!`](crate::rows) gives for a row.
///
/// `out` has the sizes that the inputs broadcast to, but one along `dim`. All else is as for
/// [`map_rows`].
///
/// ```
/// use etbridge::{TensorView, reduce_rows, rows};
///
/// let points = TensorView::from_slice(&[3.0_f32, 4.0, 5.0, 12.0], &[2, 2])?;
/// let mut lengths = [0.0_f32; 2];
/// reduce_rows([points], 1, &mut lengths, rows!(|[x]| x.sum(|x| x * x).sqrt()))?;
/// assert_eq!(lengths, [5.0, 13.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn reduce_rows<'o, const N: usize>(
    inputs: [impl AsInput; N],
    dim: i64,
    out: impl Into<Output<'o>>,
    body: impl Fn(Rows<'_, N, 0>) -> f32 + Sync,
) -> Result<(), Error> {
    run_rows(inputs.each_ref().map(AsInput::as_input), dim, [out.into()], true, &|rows| {
        let Rows { inputs, outputs: [mut out] } = rows;
        out.set(body(Rows { inputs, outputs: [] }));
    })
}

fn run_elements<const N: usize, const M: usize>(
    inputs: [Input<'_>; N],
    outs: [&mut TensorViewMut<'_>; M],
    body: &(dyn Fn(Runs<'_, N, M>) + Sync),
) -> Result<(), Error> {
    let sources = inputs.map(|input| input.read_as(Dtype::Float));
    let sinks = outs.map(|out| out.write_as(Dtype::Float));
    by_element(sources, sinks, (N + M) * OPERAND_COST, &|_, inputs, outputs| {
        body(Runs { inputs: inputs.map(cast_slice), outputs: outputs.map(cast_slice_mut) });
    })
}

fn run_rows<const N: usize, const M: usize>(
    inputs: [Input<'_>; N],
    dim: i64,
    outs: [Output<'_>; M],
    reduces: bool,
    body: &(dyn Fn(Rows<'_, N, M>) + Sync),
) -> Result<(), Error> {
    let sizes = check(&inputs, &outs)?;
    let along = wrap_dim(dim, sizes.len()).map_err(|error| error.at("dim"))?;
    let kept = sizes.iter().enumerate().map(|(dim, &size)| if dim == along { 1 } else { size });
    if reduces {
        // No out vouches for so many elements.
        Layout::contiguous(&sizes).map_err(|error| error.at("input"))?;
    }
    let views = &mut from_fn(|_| TensorViewMut::blank());
    resize(outs, &if reduces { kept.collect() } else { sizes }, views)?;

    let sources = inputs.map(|input| input.read_as(Dtype::Float));
    let sinks =
        (views.each_mut().map(|out| out.write_as(Dtype::Float)), if reduces { 0 } else { M });
    by_row(
        &sizes,
        &|dim| dim == along,
        sources,
        sinks,
        (N + M) * OPERAND_COST,
        &|inputs, outputs| {
            body(Rows { inputs, outputs });
        },
    )
}

/// Checks the dtypes, and gives the sizes that the inputs broadcast to.
fn check<const N: usize, const M: usize>(
    inputs: &[Input<'_>; N],
    outs: &[Output<'_>; M],
) -> Result<PerAxis<usize>, Error> {
    const { assert!(0 < N && N <= MOST, "a body has one to eight inputs") };
    const { assert!(0 < M && M <= MOST, "a body has one to eight outs") };
    inputs
        .iter()
        .zip(INPUT_NAMES)
        .try_for_each(|(input, name)| check_dtype(input.dtype(), name))?;
    for (out, name) in outs.iter().zip(out_names::<M>()) {
        check_dtype(out.dtype(), name).map_err(|error| out.blame(error))?;
    }
    broadcast(inputs, &INPUT_NAMES)
}

fn check_dtype(dtype: Dtype, name: &'static str) -> Result<(), Error> {
    match dtype.is_integral() || dtype.is_floating_point() {
        true => Ok(()),
        false => Err(Error::dtype("a real, integer or bool dtype", dtype).at(name)),
    }
}

fn out_names<const M: usize>() -> [&'static str; M] {
    from_fn(|out| if M == 1 { "out" } else { OUT_NAMES[out] })
}

fn resize<'o, const M: usize>(
    outs: [Output<'o>; M],
    sizes: &[usize],
    views: &mut [TensorViewMut<'o>; M],
) -> Result<(), Error> {
    Output::resize_all(outs, [sizes; M], out_names(), views)
}

mod private {
    use crate::Output;

    pub trait Sealed {}

    pub trait SealedOutputs<'o, const M: usize> {}
    impl<'o, T: Into<Output<'o>>> SealedOutputs<'o, 1> for T {}
    impl<'o, const M: usize> SealedOutputs<'o, M> for [Output<'o>; M] {}
}

/// An input of [`map`] and its kin: a view, an [`Input`], or a reference to either. It is sealed.
pub trait AsInput: private::Sealed {
    #[doc(hidden)]
    fn as_input(&self) -> Input<'_>;
}

macro_rules! inputs {
    ($([$($generics:tt)*] $ty:ty = |$it:ident| $input:expr;)*) => {$(
        impl<$($generics)*> private::Sealed for $ty {}

        impl<$($generics)*> AsInput for $ty {
            #[inline]
            fn as_input(&self) -> Input<'_> {
                let $it = self;
                $input
            }
        }
    )*};
}

inputs! {
    [] Input<'_> = |input| *input;
    [] TensorView<'_> = |view| view.into();
    [T: DType] TypedView<'_, T> = |view| view.into();
    [T: AsInput] &T = |reference| T::as_input(reference);
}

/// The outs of [`map`] and [`map_rows`]: whatever becomes an [`Output`], or an array of `Output`s.
/// It is sealed.
pub trait IntoOutputs<'o, const M: usize>: private::SealedOutputs<'o, M> {
    #[doc(hidden)]
    fn into_outputs(self) -> [Output<'o>; M];
}

impl<'o, T: Into<Output<'o>>> IntoOutputs<'o, 1> for T {
    #[inline]
    fn into_outputs(self) -> [Output<'o>; 1] {
        [self.into()]
    }
}

impl<'o, const M: usize> IntoOutputs<'o, M> for [Output<'o>; M] {
    #[inline]
    fn into_outputs(self) -> Self {
        self
    }
}

/// Runs of equal length, for the loop that [`lanes!`](crate::lanes) makes.
pub struct Runs<'a, const N: usize, const M: usize> {
    inputs: [&'a [f32]; N],
    outputs: [&'a mut [f32]; M],
}

impl<const N: usize, const M: usize> Runs<'_, N, M> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn each<S: Simd, R: Results<S, M>>(self, simd: S, body: impl Fn([F32<S>; N]) -> R) {
        map_lanes(
            simd,
            self.inputs,
            self.outputs,
            false,
            #[inline(always)]
            |lanes| {
                let mut vectors = [F32::splat(simd, 0.0); N];
                for (vector, lanes) in vectors.iter_mut().zip(lanes) {
                    *vector = F32::from_array(simd, lanes);
                }
                body(vectors).into_lanes()
            },
        );
    }
}

/// What a body gives: a vector or a mask for one out, or an array of vectors for several.
#[diagnostic::on_unimplemented(
    message = "a body cannot give `{Self}` to its outs",
    note = "it gives an `F32` or a `Mask` to one out, and an array of `F32` to an array of outs"
)]
pub trait Results<S: Simd, const M: usize> {
    #[doc(hidden)]
    fn into_lanes(self) -> [[f32; LANES]; M];
}

impl<S: Simd> Results<S, 1> for F32<S> {
    #[inline(always)]
    fn into_lanes(self) -> [[f32; LANES]; 1] {
        [self.to_array()]
    }
}

impl<S: Simd> Results<S, 1> for Mask<S> {
    #[inline(always)]
    fn into_lanes(self) -> [[f32; LANES]; 1] {
        self.select::<F32<S>>(1.0, 0.0).into_lanes()
    }
}

impl<S: Simd, const M: usize> Results<S, M> for [F32<S>; M] {
    #[inline(always)]
    fn into_lanes(self) -> [[f32; LANES]; M] {
        let mut results = [[0.0; LANES]; M];
        for (lanes, vector) in results.iter_mut().zip(self) {
            *lanes = vector.to_array();
        }
        results
    }
}

/// The body of [`map`](crate::map) or [`update`](crate::update), from a closure over vectors.
///
/// It takes an [`F32`](crate::simd::F32) for each input. It gives an `F32` or a
/// [`Mask`](crate::simd::Mask), or an array with an `F32` for each out. It is compiled once for each
/// instruction set, so a function that it calls is generic over [`Simd`](crate::simd::Simd), and
/// `#[inline(always)]`. Each lane is on its own: lanes may hold padding, or an element a second time.
#[macro_export]
macro_rules! lanes {
    ($($move:ident)? |$($input:pat_param),+ $(,)?| $body:expr) => {
        $($move)? |runs: $crate::__private::Runs<'_, { [$(stringify!($input)),+].len() }, _>| {
            $crate::__dispatch!(|simd| runs.each(simd, #[inline(always)] |[$($input),+]| $body))
        }
    };
}
