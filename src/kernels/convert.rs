//! Converting runs of elements from any dtype to any other.

use core::iter::zip;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::float8::{Decoder, E5M2, E5M2Fnuz};
use super::lanes::{self, Codec, map_lanes};
use super::route::Route;
use super::{IS_MICROCONTROLLER, with_buffer};
use crate::dtype::float8::Format;
use crate::dtype::{truncate_to_i32, truncate_to_i64, truncate_to_u64};
use crate::simd::dispatch;
use crate::{ET_ScalarType as Dtype, Overflow};

/// Small, so that reading the source and writing the target overlap in time.
const BUFFER_BYTES: usize = if IS_MICROCONTROLLER { 256 } else { 2048 };

/// The work for a float8 element, in bytes copied or what takes as long.
const DECODING_COST: usize = 4;
const ENCODING_COST: usize = 9;

/// A cast between two dtypes.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    from: Dtype,
    to: Dtype,
    route: Route,
    /// For a float8 target; `None` is what PyTorch does.
    overflow: Option<Overflow>,
}

impl Conversion {
    /// Both must be the same, or [numbers](Dtype::is_number).
    #[inline]
    pub fn new(from: Dtype, to: Dtype) -> Self {
        Self { from, to, route: Route::between(from, to), overflow: None }
    }

    /// [`Self::new`], with each element made a `middle` on the way.
    #[inline]
    pub fn via(from: Dtype, middle: Dtype, to: Dtype) -> Self {
        let direct = Self::new(from, to);
        let is_direct = middle == from || middle == to;
        if is_direct { direct } else { Self { route: Route::Through(middle), ..direct } }
    }

    /// `overflow` is `None` unless the target is a float8 dtype.
    #[inline]
    pub fn with_overflow(self, overflow: Option<Overflow>) -> Self {
        // Saturating changes an infinity even where the dtype stays.
        let is_changed = overflow == Some(Overflow::Saturate) && self.is_copy();
        let route = if is_changed { Route::Through(Dtype::Float) } else { self.route };
        Self { overflow, route, ..self }
    }

    /// [`Self::new`] for any two dtypes.
    #[inline]
    pub fn between(from: Dtype, to: Dtype) -> Option<Self> {
        Some(Self::new(from, to)).filter(|conversion| conversion.route != Route::Refused)
    }

    /// Whether every byte stays as it is.
    #[inline]
    pub fn is_copy(self) -> bool {
        self.route == Route::Copy
    }

    /// [`Self::is_copy`], or it only makes bools zeros and ones, which a reader does not need.
    #[inline]
    pub fn keeps_bytes(self) -> bool {
        self.is_copy() || (self.from == Dtype::Bool && self.to == Dtype::Bool)
    }

    /// The bytes of an element before, and after.
    #[inline]
    pub fn sizes(self) -> [usize; 2] {
        [self.from.element_size(), self.to.element_size()]
    }

    /// The work for an element, in bytes copied or what takes as long.
    #[inline]
    pub fn cost(self) -> usize {
        let work = |dtype: Dtype, float8| match dtype.float8_format() {
            Some(_) if !self.is_copy() => float8,
            _ => dtype.element_size(),
        };
        work(self.from, DECODING_COST) + work(self.to, ENCODING_COST)
    }

    /// Converts all of `source` into all of `target`, which are aligned for their dtypes.
    #[inline]
    pub fn run(self, source: &[u8], target: &mut [u8]) {
        match self.route {
            Route::Copy => target.copy_from_slice(source),
            Route::FromF32 => self.narrow_from_f32(source, target),
            Route::ToF32 => self.widen_to_f32(source, target),
            Route::Narrow if IS_MICROCONTROLLER => self.run_through(Dtype::Float, source, target),
            Route::Narrow => self.run_narrow(source, target),
            Route::Plain => self.run_plain(source, target),
            Route::Through(middle) => self.run_through(middle, source, target),
            Route::Complex => self.run_complex(source, target),
            Route::Refused => unreachable!("the dtypes were checked"),
        }
    }

    /// The format of a float8 target, overflowing as was asked.
    #[inline]
    fn target_format(self) -> Format {
        let format = self.to.expect_float8();
        Format { overflow: self.overflow.unwrap_or(format.overflow), ..format }
    }

    #[inline(never)]
    fn run_narrow(self, a: &[u8], b: &mut [u8]) {
        match (self.from, self.to) {
            (Dtype::Float8_e5m2, Dtype::Half) => each(a, b, |x: i8| E5M2::to_f16(x.into())),
            (Dtype::Float8_e5m2fnuz, Dtype::Half) => each(a, b, |x: i8| E5M2Fnuz::to_f16(x.into())),
            (from, Dtype::Half) => recode(from.expect_float8(), lanes::Half, a, b),
            (from, Dtype::BFloat16) => recode(from.expect_float8(), lanes::ExactBFloat16, a, b),
            (Dtype::Half, _) => recode(lanes::Half, self.target_format(), a, b),
            (Dtype::BFloat16, _) => recode(lanes::BFloat16, self.target_format(), a, b),
            _ => unreachable!("one side of this route has 16 bits"),
        }
    }

    /// The steps to `middle`, and on from it.
    #[inline(always)]
    fn halves(self, middle: Dtype) -> [impl Fn(&[u8], &mut [u8]); 2] {
        let last = Self { overflow: self.overflow, ..Self::new(middle, self.to) };
        [Self::new(self.from, middle), last]
            .map(|half| move |a: &[u8], b: &mut [u8]| half.run(a, b))
    }

    #[inline(never)]
    fn run_through(self, middle: Dtype, source: &[u8], target: &mut [u8]) {
        let [first, last] = self.halves(middle);
        self.chain(middle.element_size(), &first, &last, source, target);
    }

    #[inline(never)]
    fn run_complex(self, source: &[u8], target: &mut [u8]) {
        match (self.from.complex_part(), self.to.complex_part()) {
            (Some(from), Some(to)) => Self::new(from, to).run(source, target),
            (Some(part), None) if self.to == Dtype::Bool => {
                let [_, test] = self.halves(part);
                let either = |a: &[u8], b: &mut [u8]| each(a, b, |[re, im]: [u8; 2]| re | im);
                self.chain(2, &test, &either, source, target);
            }
            (Some(part), None) => {
                let [_, last] = self.halves(part);
                self.chain(part.element_size(), complex_steps(part).0, &last, source, target);
            }
            (None, Some(part)) => {
                let [first, _] = self.halves(part);
                self.chain(part.element_size(), &first, complex_steps(part).1, source, target);
            }
            (None, None) => unreachable!("one side of this route is complex"),
        }
    }

    /// Runs `first` and then `last`, through elements of `middle` bytes.
    #[inline(never)]
    fn chain(
        self,
        middle: usize,
        first: Step<'_>,
        last: Step<'_>,
        source: &[u8],
        target: &mut [u8],
    ) {
        let (from, to) = (self.from.element_size(), self.to.element_size());
        // Sizes are powers of two, and a division would show in the time of a small call.
        let needs = (source.len() >> from.ilog2()) * middle;
        with_buffer::<BUFFER_BYTES, _>(needs, |buffer| {
            let count = buffer.len() >> middle.ilog2();
            let (mut source, mut target) = (source, target);
            while !source.is_empty() {
                let count = count.min(source.len() >> from.ilog2());
                let (now, later) = target.split_at_mut(count * to);
                first(&source[..count * from], &mut buffer[..count * middle]);
                last(&buffer[..count * middle], now);
                (source, target) = (&source[count * from..], later);
            }
        });
    }

    #[inline(never)]
    fn run_plain(self, a: &[u8], b: &mut [u8]) {
        use Dtype as D;

        match (self.from, self.to) {
            (D::Double, D::Bool) => each(a, b, |x: f64| u8::from(x != 0.0)),
            (D::Double, D::Int) => each(a, b, truncate_to_i32),
            (D::Double, D::Long) => each(a, b, truncate_to_i64),
            (D::Double, _) => each(a, b, truncate_to_u64),
            (D::Int, D::Double) => each(a, b, |x: i32| f64::from(x)),
            (D::UInt32, D::Double) => each(a, b, |x: u32| f64::from(x)),
            (D::Long, D::Double) => each(a, b, |x: i64| x as f64),
            (D::UInt64, D::Double) => each(a, b, |x: u64| x as f64),
            (D::Bool, D::Int | D::UInt32) => each(a, b, |x: u8| i32::from(x != 0)),
            (D::Bool, _) | (D::Byte | D::Char, D::Bool) => each(a, b, |x: u8| x.min(1)),
            (D::Short | D::UInt16, D::Bool) => each(a, b, |x: u16| u8::from(x != 0)),
            (D::Int | D::UInt32, D::Bool) => each(a, b, |x: u32| u8::from(x != 0)),
            (_, D::Bool) => each(a, b, |x: u64| u8::from(x != 0)),
            (D::Byte, _) => each(a, b, |x: u8| i32::from(x)),
            (D::Char, _) => each(a, b, |x: i8| i32::from(x)),
            (D::UInt16, _) => each(a, b, |x: u16| i32::from(x)),
            (D::Short, _) => each(a, b, |x: i16| i32::from(x)),
            (_, D::Byte | D::Char) => each(a, b, |x: u32| x as u8),
            (_, D::Short | D::UInt16) => each(a, b, |x: u32| x as u16),
            (D::Int, _) => each(a, b, |x: i32| i64::from(x)),
            (D::UInt32, _) => each(a, b, |x: u32| u64::from(x)),
            _ => each(a, b, |x: u64| x as u32),
        }
    }

    #[inline(never)]
    fn narrow_from_f32(self, a: &[u8], b: &mut [u8]) {
        match self.to {
            Dtype::Half => recode(lanes::Float, lanes::Half, a, b),
            Dtype::BFloat16 => recode(lanes::Float, lanes::BFloat16, a, b),
            Dtype::Bool => recode(lanes::Float, lanes::Bool, a, b),
            Dtype::Byte | Dtype::Char => recode(lanes::Float, lanes::Byte, a, b),
            Dtype::Short | Dtype::UInt16 => recode(lanes::Float, lanes::UInt16, a, b),
            Dtype::Int => recode(lanes::Float, lanes::Int, a, b),
            Dtype::Long => each(a, b, |x: f32| truncate_to_i64(x.into())),
            Dtype::UInt64 => each(a, b, |x: f32| truncate_to_u64(x.into())),
            Dtype::Double => each(a, b, |x: f32| f64::from(x)),
            _ => recode(lanes::Float, self.target_format(), a, b),
        }
    }

    #[inline(never)]
    fn widen_to_f32(self, a: &[u8], b: &mut [u8]) {
        match self.from {
            Dtype::Half => recode(lanes::Half, lanes::Float, a, b),
            Dtype::BFloat16 => recode(lanes::BFloat16, lanes::Float, a, b),
            Dtype::Bool => recode(lanes::Bool, lanes::Float, a, b),
            Dtype::Byte => recode(lanes::Byte, lanes::Float, a, b),
            Dtype::Char => recode(lanes::Char, lanes::Float, a, b),
            Dtype::UInt16 => recode(lanes::UInt16, lanes::Float, a, b),
            Dtype::Short => recode(lanes::Short, lanes::Float, a, b),
            Dtype::Int => recode(lanes::Int, lanes::Float, a, b),
            Dtype::UInt32 => each(a, b, |x: u32| x as f32),
            Dtype::Long => each(a, b, |x: i64| x as f32),
            Dtype::UInt64 => each(a, b, |x: u64| x as f32),
            Dtype::Double => each(a, b, |x: f64| x as f32),
            other => recode(other.expect_float8(), lanes::Float, a, b),
        }
    }
}

/// Whether any of these bools is stored as neither 0 nor 1.
pub(crate) fn has_stray_bools(bytes: &[u8]) -> bool {
    dispatch!(|_simd| bytes.iter().fold(0, |bits, byte| bits | byte) > 1)
}

type Step<'a> = &'a dyn Fn(&[u8], &mut [u8]);

/// The steps that take the real part of complex numbers, and that give reals an imaginary zero.
fn complex_steps(part: Dtype) -> (Step<'static>, Step<'static>) {
    fn real_part<T: Pod>(a: &[u8], b: &mut [u8]) {
        each(a, b, |[real, _]: [T; 2]| real);
    }
    fn with_zero<T: Pod>(a: &[u8], b: &mut [u8]) {
        each(a, b, |real: T| [real, T::zeroed()]);
    }
    match part.element_size() {
        2 => (&real_part::<u16>, &with_zero::<u16>),
        4 => (&real_part::<u32>, &with_zero::<u32>),
        _ => (&real_part::<u64>, &with_zero::<u64>),
    }
}

#[inline(never)]
fn recode<A: Codec, B: Codec>(from: A, to: B, source: &[u8], target: &mut [u8]) {
    let (source, target) = (cast_slice(source), cast_slice_mut(target));
    dispatch!(|simd| {
        let (from, to) = (from, to);
        map_lanes(
            simd,
            [source],
            [target],
            A::IS_COMMON && B::IS_COMMON,
            #[inline(always)]
            |[lanes]| [to.encode(from.decode(simd, lanes))],
        );
    });
}

/// A loop simple enough to leave to the compiler.
#[inline(never)]
fn each<A: Pod, B: Pod>(source: &[u8], target: &mut [u8], convert: impl Fn(A) -> B) {
    let (source, target): (&[A], &mut [B]) = (cast_slice(source), cast_slice_mut(target));
    dispatch!(|_simd| zip(&mut *target, source).for_each(|(to, &from)| *to = convert(from)));
}
