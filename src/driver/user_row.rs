//! Rows of `f32`, for the bodies of operators of your own.

use core::fmt;

use crate::kernels::row::{Line, LineMut, pass};
use crate::simd::{F32, Simd};

/// A row of each operand, for the body that [`rows!`](crate::rows) makes.
pub struct Rows<'a, const N: usize, const M: usize> {
    pub(super) inputs: [Line<'a>; N],
    pub(super) outputs: [LineMut<'a>; M],
}

impl<'a, const N: usize, const M: usize> Rows<'a, N, M> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn open<S: Simd, R>(
        self,
        simd: S,
        body: impl FnOnce([Row<'a, S>; N], [RowMut<'a, S>; M]) -> R,
    ) -> R {
        let len = self.inputs[0].len::<f32>();
        let outputs = self.outputs.map(|line| RowMut { simd, line, len });
        body(self.inputs.map(|line| Row { simd, line }), outputs)
    }
}

/// A row of an input of [`map_rows`](crate::map_rows). Each method is a pass over it.
///
/// Sums are added in an order that depends on the length alone.
#[derive(Clone, Copy)]
pub struct Row<'a, S: Simd> {
    simd: S,
    line: Line<'a>,
}

impl<S: Simd> Row<'_, S> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.line.len::<f32>()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The sum of `term` of each element.
    #[inline(always)]
    pub fn sum(self, term: impl Fn(F32<S>) -> F32<S>) -> f32 {
        self.sum_of(
            [self.line],
            #[inline(always)]
            |[x]| term(x),
        )
    }

    /// The sum of `term` of each element and its partner in `other`: a dot product, say.
    #[inline(always)]
    pub fn sum_with(self, other: Self, term: impl Fn(F32<S>, F32<S>) -> F32<S>) -> f32 {
        self.sum_of(
            [self.line, other.line],
            #[inline(always)]
            |[x, y]| term(x, y),
        )
    }

    /// The greatest `term` of any element: NaN if one is, and minus infinity if there is none.
    #[inline(always)]
    pub fn max(self, term: impl Fn(F32<S>) -> F32<S>) -> f32 {
        let least = F32::splat(self.simd, f32::NEG_INFINITY);
        let mut greatest = least;
        pass(
            self.len(),
            [self.line],
            [],
            [least],
            #[inline(always)]
            |[so_far], [x]| ([so_far.maximum(term(x))], []),
            #[inline(always)]
            |[page]| greatest = greatest.maximum(page),
        );
        greatest.reduce_max()
    }

    /// The least `term` of any element, likewise.
    #[inline(always)]
    pub fn min(self, term: impl Fn(F32<S>) -> F32<S>) -> f32 {
        -self.max(
            #[inline(always)]
            |x| -term(x),
        )
    }

    #[inline(always)]
    fn sum_of<const N: usize>(
        self,
        lines: [Line<'_>; N],
        term: impl Fn([F32<S>; N]) -> F32<S>,
    ) -> f32 {
        let mut total = 0.0;
        pass(
            self.len(),
            lines,
            [],
            [F32::splat(self.simd, 0.0)],
            #[inline(always)]
            |[sum], vectors| ([sum + term(vectors)], []),
            #[inline(always)]
            |[page]| total += f64::from(page.reduce_sum()),
        );
        total as f32
    }
}

/// A row of an out of [`map_rows`](crate::map_rows), which the body must fill.
#[must_use = "a row that is not filled has unspecified elements"]
pub struct RowMut<'a, S: Simd> {
    simd: S,
    line: LineMut<'a>,
    len: usize,
}

impl<S: Simd> RowMut<'_, S> {
    /// Sets each element to `value` of those of `rows` at its index.
    #[inline(always)]
    pub fn fill<const N: usize>(
        mut self,
        rows: [Row<'_, S>; N],
        value: impl Fn([F32<S>; N]) -> F32<S>,
    ) {
        pass(
            self.len,
            rows.map(|row| row.line),
            [&mut self.line],
            [F32::splat(self.simd, 0.0)],
            #[inline(always)]
            |nothing, vectors| (nothing, [value(vectors)]),
            |_| (),
        );
    }
}

impl<S: Simd> fmt::Debug for Row<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<S: Simd> fmt::Debug for RowMut<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowMut").field("len", &self.len).finish_non_exhaustive()
    }
}

/// The body of [`map_rows`](crate::map_rows) or [`reduce_rows`](crate::reduce_rows), from a closure.
///
/// | form | for |
/// |---|---|
/// | `rows!(\|[x, y], out\| ...)` | `map_rows` with one out |
/// | `rows!(\|[x, y], [first, second]\| ...)` | `map_rows` with an array of outs |
/// | `rows!(\|[x, y]\| ...)` | `reduce_rows`, to which it gives an `f32` |
///
/// Each input is a [`Row`](crate::Row) and each out a [`RowMut`](crate::RowMut). It is
/// compiled as a body of [`lanes!`](crate::lanes) is.
#[macro_export]
macro_rules! rows {
    ($($move:ident)? |$inputs:pat_param, [$($out:pat_param),* $(,)?]| $body:expr) => {
        $($move)? |rows: $crate::__private::Rows<'_, _, _>| {
            $crate::__dispatch!(|simd| rows.open(simd, #[inline(always)] |$inputs, [$($out),*]| $body))
        }
    };
    ($($move:ident)? |$inputs:pat_param, $out:pat_param| $body:expr) => {
        $crate::rows!($($move)? |$inputs, [$out]| $body)
    };
    ($($move:ident)? |$inputs:pat_param| $body:expr) => {
        $crate::rows!($($move)? |$inputs, []| $body)
    };
}
