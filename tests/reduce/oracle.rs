//! What each reduction gives, an element at a time.

use etbridge::{DType, ET_ScalarType as Dtype, with_dtype};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sum,
    Prod,
    Max,
    Min,
    Mean,
    Var,
    VarMean,
    Any,
    Argmax,
    Argmin,
    MaxWithIndices,
    MinWithIndices,
}

/// The value of an element of any dtype.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Int(i128),
    Float(f64),
}

use Number::{Float, Int};

impl Number {
    pub fn of<T: DType>(element: T) -> Self {
        let bytes = bytemuck::bytes_of(&element);
        match T::SCALAR_TYPE {
            Dtype::Long => Int(bytemuck::pod_read_unaligned::<i64>(bytes).into()),
            Dtype::UInt64 => Int(bytemuck::pod_read_unaligned::<u64>(bytes).into()),
            _ if T::INTEGRAL => Int(element.to_f64() as i128),
            _ => Float(element.to_f64()),
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Int(value) => value as f64,
            Float(value) => value,
        }
    }

    fn int(self) -> i128 {
        match self {
            Int(value) => value,
            Float(value) => value as i128,
        }
    }

    pub fn to(self, dtype: Dtype) -> Self {
        if dtype == Dtype::Bool {
            return Int((self.float() != 0.0).into());
        } else if dtype.is_floating_point() {
            let rounded: Result<_, etbridge::Error> =
                with_dtype!(dtype, T => Ok(Self::of(<T as DType>::from_f64(self.float()))));
            return rounded.unwrap();
        }
        let spare = 128 - 8 * dtype.element_size();
        let high = self.int() << spare;
        let is_signed = matches!(dtype, Dtype::Char | Dtype::Short | Dtype::Int | Dtype::Long);
        Int(if is_signed { high >> spare } else { (high as u128 >> spare) as i128 })
    }
}

/// A result, and how far from it rounding may lead.
#[derive(Clone, Copy, Debug)]
pub struct Expected(pub Number, pub f64);

impl Expected {
    pub fn admits(self, found: Number) -> bool {
        match (self.0, found) {
            (Float(a), Float(b)) => a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= self.1,
            (a, b) => a == b,
        }
    }
}

/// Neumaier's sum, which is as good as exact here.
fn exact_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, lost) = values.fold((0.0_f64, 0.0), |(sum, lost), x| {
        let (large, small) = if sum.abs() >= x.abs() { (sum, x) } else { (x, sum) };
        (sum + x, lost + ((large - (sum + x)) + small))
    });
    if sum.is_finite() { sum + lost } else { sum }
}

/// `value` as `dtype`, where `error` was made before it was rounded to that.
fn rounded(value: f64, error: f64, dtype: Dtype) -> Expected {
    let [low, nearest, high] = [value - error, value, value + error].map(|x| Float(x).to(dtype));
    let spread = high.float() - low.float();
    Expected(nearest, if value.is_finite() { spread } else { 0.0 })
}

/// The outputs of `kind` for one group of `elements`. The first has the dtype `to`.
pub fn reduce(kind: Kind, elements: &[Number], to: Dtype) -> Vec<Expected> {
    let exact = |number| Expected(number, 0.0);
    let floats = || elements.iter().map(|element| element.float());
    let converted = || elements.iter().map(|element| element.to(to));
    let count = elements.len() as f64;
    let epsilon = if to == Dtype::Double { f64::EPSILON } else { f32::EPSILON.into() };
    let slack = || 4.0 * epsilon * floats().map(f64::abs).sum::<f64>();
    let mean = || rounded(exact_sum(floats()) / count, slack() / count, to);
    let var = || {
        let mean = exact_sum(floats()) / count;
        let squares = exact_sum(floats().map(|x| (x - mean) * (x - mean)));
        let var = if elements.is_empty() { f64::NAN } else { squares / (count - 1.0) };
        rounded(var, var * 1e-13, to)
    };
    let best = |smallest: bool| {
        let is_nan = |element: &Number| element.float().is_nan();
        let beats = |a: Number, b: Number| if smallest { a < b } else { a > b };
        let better = |best, at| if beats(elements[at], elements[best]) { at } else { best };
        let at = elements.iter().position(is_nan).unwrap_or((0..elements.len()).fold(0, better));
        [exact(elements[at]), exact(Int(at as i128))]
    };
    match kind {
        Kind::Any => vec![exact(Int(floats().any(|x| x != 0.0).into()))],
        Kind::Sum if to.is_integral() => {
            vec![exact(Int(converted().map(Number::int).sum()).to(to))]
        }
        Kind::Prod if to.is_integral() => {
            vec![exact(Int(converted().map(Number::int).fold(1, i128::wrapping_mul)).to(to))]
        }
        Kind::Sum => vec![rounded(exact_sum(converted().map(Number::float)), slack(), to)],
        Kind::Prod => {
            let product: f64 = converted().map(Number::float).product();
            vec![rounded(product, product.abs() * count * f64::EPSILON, to)]
        }
        Kind::Mean => vec![mean()],
        Kind::Var => vec![var()],
        Kind::VarMean => vec![var(), mean()],
        Kind::Max | Kind::Min => vec![best(kind == Kind::Min)[0]],
        Kind::Argmax | Kind::Argmin => vec![best(kind == Kind::Argmin)[1]],
        Kind::MaxWithIndices | Kind::MinWithIndices => best(kind == Kind::MinWithIndices).to_vec(),
    }
}
