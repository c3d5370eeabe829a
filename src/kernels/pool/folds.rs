//! How the taps of a window combine, in vectors of `f32` and in plain wider numbers.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::Rule;
use crate::simd::{F32, I32, LANES, Mask, Simd};

/// The totals and the places of a window's lanes start `at` an element of their slices.
pub(super) trait Fold: Copy {
    type Lane: Pod;
    type State: Copy;

    const LANES: usize = LANES;
    /// How many vectors a state has.
    const VECTORS: usize = 1;

    /// The state before any tap, of a window whose first is at `place`.
    fn start(self, place: i32) -> Self::State;
    /// The state that [`Self::finish`] wrote, with a divisor of one.
    fn resume(self, totals: &[Self::Lane], places: &[i32], at: usize) -> Self::State;
    fn step(self, state: Self::State, lanes: &[Self::Lane], place: i32) -> Self::State;
    fn finish(
        self,
        state: Self::State,
        divisor: i64,
        totals: &mut [Self::Lane],
        places: &mut [i32],
        at: usize,
    );
}

#[inline(always)]
pub(super) fn load<T: Copy, const N: usize>(values: &[T], at: usize) -> [T; N] {
    values[at..][..N].as_chunks().0[0]
}

#[inline(always)]
pub(super) fn store<T: Copy, const N: usize>(lanes: [T; N], values: &mut [T], at: usize) {
    values[at..][..N].as_chunks_mut().0[0] = lanes;
}

#[derive(Clone, Copy)]
pub(super) struct Mean<S>(pub S);

impl<S: Simd> Fold for Mean<S> {
    type Lane = f32;
    type State = F32<S>;

    #[inline(always)]
    fn start(self, _: i32) -> F32<S> {
        F32::splat(self.0, 0.0)
    }

    #[inline(always)]
    fn resume(self, totals: &[f32], _: &[i32], at: usize) -> F32<S> {
        F32::from_array(self.0, load(totals, at))
    }

    #[inline(always)]
    fn step(self, sum: F32<S>, lanes: &[f32], _: i32) -> F32<S> {
        sum + F32::from_array(self.0, load(lanes, 0))
    }

    #[inline(always)]
    fn finish(self, sum: F32<S>, divisor: i64, totals: &mut [f32], _: &mut [i32], at: usize) {
        store((sum / divisor as f32).to_array(), totals, at);
    }
}

/// With the lowest value that there can be.
#[derive(Clone, Copy)]
pub(super) struct Greatest<S>(pub S, pub f32);

impl<S: Simd> Fold for Greatest<S> {
    type Lane = f32;
    /// The greatest number, and where no tap was NaN. That is quicker than passing NaN on.
    type State = (F32<S>, Mask<S>);

    const VECTORS: usize = 2;

    #[inline(always)]
    fn start(self, _: i32) -> Self::State {
        (F32::splat(self.0, self.1), Mask::splat(self.0, true))
    }

    #[inline(always)]
    fn resume(self, totals: &[f32], _: &[i32], at: usize) -> Self::State {
        self.step(self.start(0), &totals[at..], 0)
    }

    #[inline(always)]
    fn step(self, (greatest, numbers): Self::State, lanes: &[f32], _: i32) -> Self::State {
        let next = F32::from_array(self.0, load(lanes, 0));
        (next.max(greatest), numbers.and_ordered(next, next))
    }

    #[inline(always)]
    fn finish(self, state: Self::State, _: i64, totals: &mut [f32], _: &mut [i32], at: usize) {
        store(state.0.or_nan(!state.1).to_array(), totals, at);
    }
}

/// With the lowest value that there can be.
#[derive(Clone, Copy)]
pub(super) struct Located<S>(pub S, pub f32);

impl<S: Simd> Fold for Located<S> {
    type Lane = f32;
    type State = (F32<S>, I32<S>);

    const VECTORS: usize = 2;

    #[inline(always)]
    fn start(self, place: i32) -> Self::State {
        (F32::splat(self.0, self.1), I32::splat(self.0, place))
    }

    #[inline(always)]
    fn resume(self, totals: &[f32], places: &[i32], at: usize) -> Self::State {
        (F32::from_array(self.0, load(totals, at)), I32::from_array(self.0, load(places, at)))
    }

    #[inline(always)]
    fn step(self, (greatest, places): Self::State, lanes: &[f32], place: i32) -> Self::State {
        let next = F32::from_array(self.0, load(lanes, 0));
        let wins = next.gt(greatest) | next.is_nan();
        (wins.select(next, greatest), wins.select(I32::splat(self.0, place), places))
    }

    #[inline(always)]
    fn finish(self, state: Self::State, _: i64, totals: &mut [f32], places: &mut [i32], at: usize) {
        store(state.0.to_array(), totals, at);
        store(state.1.to_array(), places, at);
    }
}

/// What `f32` cannot hold.
pub(super) trait Wide: Pod + PartialOrd {
    /// It saturates.
    fn from_f64(value: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn over(self, divisor: i64) -> Self;
}

impl Wide for f64 {
    fn from_f64(value: f64) -> f64 {
        value
    }

    fn plus(self, other: f64) -> f64 {
        self + other
    }

    fn over(self, divisor: i64) -> f64 {
        self / divisor as f64
    }
}

impl Wide for i64 {
    fn from_f64(value: f64) -> i64 {
        value as i64
    }

    fn plus(self, other: i64) -> i64 {
        self.wrapping_add(other)
    }

    fn over(self, divisor: i64) -> i64 {
        self.wrapping_div(divisor)
    }
}

/// Few models pool such numbers, so each type gets one plain loop for every rule.
#[derive(Clone, Copy)]
pub(super) struct Plain<T>(Rule, PhantomData<T>);

impl<T> Plain<T> {
    pub fn new(rule: Rule) -> Self {
        Self(rule, PhantomData)
    }
}

impl<T: Wide> Fold for Plain<T> {
    type Lane = T;
    type State = (T, i32);

    const LANES: usize = 1;

    fn start(self, place: i32) -> (T, i32) {
        match self.0 {
            Rule::Greatest { lowest } | Rule::Located { lowest } => (T::from_f64(lowest), place),
            _ => (T::zeroed(), place),
        }
    }

    fn resume(self, totals: &[T], places: &[i32], at: usize) -> (T, i32) {
        (totals[at], places.get(at).copied().unwrap_or_default())
    }

    fn step(self, state: (T, i32), lanes: &[T], place: i32) -> (T, i32) {
        let next = lanes[0];
        match self.0 {
            Rule::Mean { .. } => (state.0.plus(next), place),
            _ if next > state.0 || next.partial_cmp(&next).is_none() => (next, place),
            _ => state,
        }
    }

    fn finish(
        self,
        state: (T, i32),
        divisor: i64,
        totals: &mut [T],
        places: &mut [i32],
        at: usize,
    ) {
        match self.0 {
            Rule::Mean { .. } => totals[at] = state.0.over(divisor),
            Rule::Located { .. } => (totals[at], places[at]) = state,
            _ => totals[at] = state.0,
        }
    }
}
