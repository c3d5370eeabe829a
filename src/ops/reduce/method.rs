//! Which reducer serves an operation and its dtypes, and what is converted on the way.

use core::marker::PhantomData;

use half::{bf16, f16};

use crate::ET_ScalarType as Dtype;
use crate::kernels::lanes;
use crate::kernels::reduce::{
    ByteSum, DoubleSum, FloatProduct, FloatSum, IntegerProduct, IntegerSum, Largest, LargestF32,
    Moments, Position, Reducer, Span,
};

/// The places of a reducer's two results, wherever they are listed.
pub(super) const VALUES: usize = 0;
pub(super) const EXTRAS: usize = 1;

/// Rewrites some values and their extras, both `f64`, before they are stored.
pub(crate) type Rewrite<'a> = &'a (dyn Fn(&mut [f64], &mut [f64]) + Sync);

/// The way from an input's elements to the results.
#[derive(Clone, Copy)]
pub(crate) struct Method<'a> {
    pub reducer: &'static dyn Reducer,
    /// The elements are read as the first dtype, and converted to each of the others in turn.
    pub route: [Dtype; 3],
    /// The dtypes of the reducer's values and extras.
    pub results: [Dtype; 2],
    /// Which of those is written if there is one output.
    pub lone_result: usize,
    pub divisor: f64,
    pub rewrite: Option<Rewrite<'a>>,
}

/// The reducer for the smallest or the largest, from a constant expression in `$smallest`.
macro_rules! either {
    ($smallest:ident => $reducer:expr) => {
        if $smallest {
            const {
                let $smallest = true;
                &$reducer
            }
        } else {
            const {
                let $smallest = false;
                &$reducer
            }
        }
    };
}

impl<'a> Method<'a> {
    #[inline]
    fn new(reducer: &'static dyn Reducer, route: [Dtype; 3], value: Dtype) -> Self {
        let results = [value, Dtype::Long];
        Self { reducer, route, results, lone_result: VALUES, divisor: 1.0, rewrite: None }
    }

    /// A sum of elements that are first converted to `to`.
    #[inline]
    pub fn sum(from: Dtype, to: Dtype) -> Self {
        if to == Dtype::Bool {
            return Self::truth(from, false);
        }
        let via = needed_stop(from, to);
        let (reducer, element, value): (&dyn Reducer, _, _) = match via {
            Dtype::Bool => (&ByteSum::BOOL, via, Dtype::Long),
            Dtype::Byte => (&ByteSum::UNSIGNED, via, Dtype::Long),
            Dtype::Char => (&ByteSum::SIGNED, via, Dtype::Long),
            Dtype::Short | Dtype::UInt16 | Dtype::Int => {
                (&IntegerSum::<i32>(PhantomData), Dtype::Int, Dtype::Long)
            }
            Dtype::UInt32 | Dtype::Long | Dtype::UInt64 => {
                (&IntegerSum::<i64>(PhantomData), Dtype::Long, Dtype::Long)
            }
            _ => return Self::float_sum(from, via),
        };
        Self::new(reducer, [from, via, element], value)
    }

    /// [`Self::sum`] by way of a dtype of floats, which links no sum of integers.
    #[inline]
    pub fn float_sum(from: Dtype, via: Dtype) -> Self {
        let (reducer, element, value): (&dyn Reducer, _, _) = match via {
            Dtype::Half => (&FloatSum(lanes::Half), via, Dtype::Float),
            Dtype::BFloat16 => (&FloatSum(lanes::BFloat16), via, Dtype::Float),
            Dtype::Double => (&DoubleSum, via, via),
            _ => (&FloatSum(lanes::Float), Dtype::Float, Dtype::Float),
        };
        Self::new(reducer, [from, via, element], value)
    }

    /// The same with loops for `f32` and `f64` alone, for an operator that seldom has narrower floats.
    #[inline]
    pub fn wide_sum(from: Dtype) -> Self {
        match from {
            Dtype::Double => Self::new(&DoubleSum, [from; 3], from),
            _ => {
                Self::new(&FloatSum(lanes::Float), [from, Dtype::Float, Dtype::Float], Dtype::Float)
            }
        }
    }

    /// A product of elements that are first converted to `to`.
    #[inline]
    pub fn product(from: Dtype, to: Dtype) -> Self {
        let (reducer, element, value): (&dyn Reducer, _, _) = match to {
            Dtype::Bool => return Self::truth(from, true),
            Dtype::Double => (&FloatProduct::<i64>(PhantomData), to, to),
            _ if to.is_integral() => (&IntegerProduct, Dtype::Long, Dtype::Long),
            _ => (&FloatProduct::<i32>(PhantomData), Dtype::Float, Dtype::Double),
        };
        Self::new(reducer, [from, needed_stop(from, to), element], value)
    }

    /// Whether any element is not zero, or `all` are.
    #[inline]
    pub fn truth(from: Dtype, all: bool) -> Self {
        let from = if matches!(from, Dtype::Byte | Dtype::Char) { Dtype::Bool } else { from };
        Self { route: [from, from, Dtype::Bool], ..Self::extreme(Dtype::Bool, all) }
    }

    /// The largest element, or the `smallest`.
    #[inline]
    pub fn extreme(from: Dtype, smallest: bool) -> Self {
        type Key8 = Largest<i8, false>;
        type Key16 = Largest<i16, true>;
        type Key32 = Largest<i32, false>;
        type Key64 = Largest<i64, true>;
        let element = if from.float8_format().is_some() { Dtype::Float } else { from };
        let reducer: &dyn Reducer = match element {
            Dtype::Bool | Dtype::Byte => either!(smallest => Key8::unsigned(smallest)),
            Dtype::Char => either!(smallest => Key8::signed(smallest)),
            Dtype::UInt16 => either!(smallest => Key16::unsigned(smallest)),
            Dtype::Short => either!(smallest => Key16::signed(smallest)),
            Dtype::Half => either!(smallest => Key16::float(smallest, f16::MANTISSA_DIGITS)),
            Dtype::BFloat16 => either!(smallest => Key16::float(smallest, bf16::MANTISSA_DIGITS)),
            Dtype::UInt32 => either!(smallest => Key32::unsigned(smallest)),
            Dtype::Int => either!(smallest => Key32::signed(smallest)),
            Dtype::UInt64 => either!(smallest => Key64::unsigned(smallest)),
            Dtype::Long => either!(smallest => Key64::signed(smallest)),
            Dtype::Double => either!(smallest => Key64::float(smallest, f64::MANTISSA_DIGITS)),
            _ if smallest => &LargestF32::<true>,
            _ => &LargestF32::<false>,
        };
        Self::new(reducer, [from, from, element], element)
    }

    /// [`Self::extreme`], with the position as its extra.
    #[inline]
    pub fn position(from: Dtype, smallest: bool) -> Self {
        type Integer = Position<i64, false>;
        type Double = Position<i64, true>;
        type Float = Position<i32, true>;
        let (reducer, element): (&dyn Reducer, _) = match from {
            Dtype::Int | Dtype::UInt32 | Dtype::Long => {
                (either!(smallest => Integer { flip: -(smallest as i64) }), Dtype::Long)
            }
            Dtype::UInt64 => {
                (either!(smallest => Integer { flip: -(smallest as i64) ^ i64::MIN }), from)
            }
            Dtype::Double => (either!(smallest => Double { flip: (smallest as i64) << 63 }), from),
            _ => (either!(smallest => Float { flip: (smallest as i32) << 31 }), Dtype::Float),
        };
        Self { lone_result: EXTRAS, ..Self::new(reducer, [from, from, element], element) }
    }

    /// The sum of squared distances from the mean, with the mean as its extra.
    #[inline]
    pub fn moments(from: Dtype) -> Self {
        let (reducer, element): (&dyn Reducer, _) = match from {
            Dtype::Double => (&Moments::<i64>(PhantomData), from),
            _ => (&Moments::<i32>(PhantomData), Dtype::Float),
        };
        Self { results: [Dtype::Double; 2], ..Self::new(reducer, [from, from, element], element) }
    }

    /// What `rewrite` makes of the least and the greatest of zero and some floats.
    #[inline]
    pub fn span(from: Dtype, skips_nans: bool, rewrite: Rewrite<'a>) -> Self {
        let element = if from == Dtype::Double { from } else { Dtype::Float };
        let reducer: &dyn Reducer = match (element, skips_nans) {
            (Dtype::Double, true) => &const { Span { limit: f64::INFINITY.to_bits() as i64 } },
            (Dtype::Double, false) => &Span { limit: i64::MAX },
            (_, true) => &const { Span { limit: f32::INFINITY.to_bits() as i32 } },
            (_, false) => &Span { limit: i32::MAX },
        };
        let (results, rewrite) = ([Dtype::Double; 2], Some(rewrite));
        Self { results, rewrite, ..Self::new(reducer, [from, from, element], element) }
    }
}

/// `to`, or `from` where converting the elements first would not change a sum or a product.
#[inline]
fn needed_stop(from: Dtype, to: Dtype) -> Dtype {
    let widens = matches!((from, to), (Dtype::Half | Dtype::BFloat16, Dtype::Float));
    if widens || (from.is_integral() && to.is_integral()) { from } else { to }
}
