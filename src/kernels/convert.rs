//! Converting runs of elements from any dtype to any other.
//!
//! Pairs that models use have a loop of their own. The rest go in two steps, through `f32`, `i32`
//! or `i64` on the stack, which keeps the code small.

use core::iter::zip;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::lanes::{self, Codec, map_lanes};
use super::with_buffer;
use crate::dtype::float8::Format;
use crate::dtype::{truncate_to_i32, truncate_to_i64, truncate_to_u64};
use crate::simd::dispatch;
use crate::{ET_ScalarType as Dtype, Overflow};

/// Small, so that reading the source and writing the target overlap in time.
const BUFFER_BYTES: usize = 2048;

/// A cast between two dtypes.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    from: Dtype,
    to: Dtype,
    /// For a float8 target; `None` is what PyTorch does.
    overflow: Option<Overflow>,
}

impl Conversion {
    /// Both must be the same, or [`Conversion::serves`] must hold for each.
    #[inline]
    pub fn new(from: Dtype, to: Dtype) -> Self {
        Self { from, to, overflow: None }
    }

    #[inline]
    pub fn with_overflow(self, overflow: Option<Overflow>) -> Self {
        Self { overflow: overflow.filter(|_| self.to.float8_format().is_some()), ..self }
    }

    /// Whether `dtype` holds numbers, rather than quantized values or bits.
    #[inline]
    pub fn serves(dtype: Dtype) -> bool {
        let (quantized, bits) =
            (Dtype::QInt8 as i8..=Dtype::QInt32 as i8, Dtype::QUInt4x2 as i8..=Dtype::Bits16 as i8);
        !quantized.contains(&(dtype as i8)) && !bits.contains(&(dtype as i8))
    }

    /// Whether every byte stays as it is.
    #[inline]
    pub fn is_copy(self) -> bool {
        let integer = |dtype: Dtype| dtype.is_integral() && dtype != Dtype::Bool;
        if self.from == self.to {
            self.from != Dtype::Bool && self.overflow != Some(Overflow::Saturate)
        } else {
            self.from.element_size() == self.to.element_size()
                && integer(self.from)
                && integer(self.to)
        }
    }

    /// Converts all of `source` into all of `target`, which are aligned for their dtypes.
    #[inline]
    pub fn run(self, source: &[u8], target: &mut [u8]) {
        match (self.from, self.to) {
            (Dtype::Float, _) => self.narrow_from_f32(source, target),
            (_, Dtype::Float) => self.widen_to_f32(source, target),
            _ => self.run_narrow(source, target),
        }
    }

    /// The format of a float8 target, overflowing as was asked.
    #[inline]
    fn target_format(self) -> Option<Format> {
        let format = self.to.float8_format()?;
        Some(Format { overflow: self.overflow.unwrap_or(format.overflow), ..format })
    }

    /// Between float8 and the 16-bit floats, in which float8 models mostly compute.
    #[inline(never)]
    fn run_narrow(self, a: &[u8], b: &mut [u8]) {
        match (self.from.float8_format(), self.from, self.target_format(), self.to) {
            (Some(from), _, _, Dtype::Half) => recode(from, lanes::Half, a, b),
            (Some(from), _, _, Dtype::BFloat16) => recode(from, lanes::ExactBFloat16, a, b),
            (_, Dtype::Half, Some(to), _) => recode(lanes::Half, to, a, b),
            (_, Dtype::BFloat16, Some(to), _) => recode(lanes::BFloat16, to, a, b),
            _ => self.run_by_route(a, b),
        }
    }

    /// For the pairs that have no vector loop of their own.
    #[inline(never)]
    fn run_by_route(self, source: &[u8], target: &mut [u8]) {
        if self.is_copy() {
            return target.copy_from_slice(source);
        }
        let (from, to) = (self.from, self.to);
        let first = |middle| move |a: &[u8], b: &mut [u8]| Self::new(from, middle).run(a, b);
        let last = |middle| move |a: &[u8], b: &mut [u8]| Self { from: middle, ..self }.run(a, b);
        match (from.complex_part(), to.complex_part()) {
            (None, None) => match self.stopover() {
                None => self.step(source, target),
                Some(middle) => {
                    self.chain(
                        middle.element_size(),
                        &first(middle),
                        &last(middle),
                        source,
                        target,
                    );
                }
            },
            (Some(from), Some(to)) => Self::new(from, to).run(source, target),
            (Some(part), None) if to == Dtype::Bool => {
                let test = |a: &[u8], b: &mut [u8]| Self::new(part, to).run(a, b);
                let either = |a: &[u8], b: &mut [u8]| each(a, b, |[re, im]: [u8; 2]| re | im);
                self.chain(2, &test, &either, source, target);
            }
            (Some(part), None) => {
                self.chain(part.element_size(), complex_steps(part).0, &last(part), source, target);
            }
            (None, Some(part)) => {
                self.chain(
                    part.element_size(),
                    &first(part),
                    complex_steps(part).1,
                    source,
                    target,
                );
            }
        }
    }

    /// The dtype to go through, for real dtypes that [`Self::step`] does not serve.
    #[inline]
    fn stopover(self) -> Option<Dtype> {
        let narrow_float = |dtype: Dtype| dtype.is_floating_point() && dtype.element_size() < 4;
        match (self.from, self.to) {
            (Dtype::Float, Dtype::UInt32) | (Dtype::Double, Dtype::UInt32) => Some(Dtype::Long),
            (from, to) if narrow_float(from) || narrow_float(to) => Some(Dtype::Float),
            (Dtype::Bool, Dtype::Bool | Dtype::Byte | Dtype::Char) => None,
            (Dtype::Byte | Dtype::Char | Dtype::Short | Dtype::UInt16, Dtype::Bool) => None,
            (from, to) => match (from.element_size(), to.element_size()) {
                (4, _) | (_, 4) | (8, 8) => None,
                (8, _) if to == Dtype::Bool => None,
                _ => Some(Dtype::Int),
            },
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

    fn step(self, a: &[u8], b: &mut [u8]) {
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
            _ => match self.target_format() {
                Some(format) => recode(lanes::Float, format, a, b),
                None => self.run_by_route(a, b),
            },
        }
    }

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
            other => match other.float8_format() {
                Some(format) => recode(format, lanes::Float, a, b),
                None => self.run_by_route(a, b),
            },
        }
    }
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
fn recode(from: impl Codec, to: impl Codec, source: &[u8], target: &mut [u8]) {
    let (source, target) = (cast_slice(source), cast_slice_mut(target));
    dispatch!(|simd| {
        let (from, to) = (from, to);
        map_lanes(
            source,
            target,
            #[inline(always)]
            |_, lanes| to.encode(from.decode(simd, lanes)),
        );
    });
}

/// A loop simple enough to leave to the compiler.
#[inline(never)]
fn each<A: Pod, B: Pod>(source: &[u8], target: &mut [u8], convert: impl Fn(A) -> B) {
    let (source, target): (&[A], &mut [B]) = (cast_slice(source), cast_slice_mut(target));
    dispatch!(|_simd| zip(&mut *target, source).for_each(|(to, &from)| *to = convert(from)));
}
