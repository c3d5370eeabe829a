//! Tensors of a dtype that is chosen at run time, and running a product in every way.

use etbridge::{Activation, DType, ET_ScalarType as D, TensorView, TensorViewMut, bf16, f16};

use crate::common::{Rng, Strided, for_each_level, indices, random_order, without_allocating_on};

pub const REALS: [D; 3] = [D::Float, D::Half, D::BFloat16];

/// Gives `$body` the Rust type of a dtype.
macro_rules! with_type {
    ($dtype:expr, |$t:ident| $body:expr) => {
        with_type!($dtype, $t, $body, Float f32, Half f16, BFloat16 bf16, Double f64, Char i8,
            Byte u8, Short i16, Int i32, Long i64)
    };
    ($dtype:expr, $t:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $dtype {
            $(D::$name => {
                type $t = $type;
                $body
            })*
            other => unreachable!("{other}"),
        }
    };
}

pub trait Stored: Send + Sync {
    fn view(&self) -> TensorView<'_>;
    fn view_mut(&mut self) -> TensorViewMut<'_>;
    /// In row-major order.
    fn values(&self) -> Vec<f64>;
}

impl<T: DType> Stored for Strided<T> {
    fn view(&self) -> TensorView<'_> {
        self.view()
    }

    fn view_mut(&mut self) -> TensorViewMut<'_> {
        self.view_mut()
    }

    fn values(&self) -> Vec<f64> {
        self.to_vec().iter().map(|value| value.to_f64()).collect()
    }
}

/// `values`, repeated in row-major order, and stored in `order`.
fn dense(dtype: D, sizes: &[usize], order: &[usize], values: &[f64]) -> Box<dyn Stored> {
    let step = |dim: usize| sizes[dim + 1..].iter().product::<usize>();
    let in_memory = Vec::from_iter(order.iter().map(|&dim| sizes[dim]));
    let mut stored = indices(&in_memory).map(|index| {
        let at: usize = index.iter().zip(order).map(|(place, &dim)| place * step(dim)).sum();
        values[at % values.len()]
    });
    with_type!(dtype, |T| Box::new(Strided::dense(sizes, order, || {
        <T as DType>::from_f64(stored.next().unwrap())
    })))
}

/// How the tensors of one run lie.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// Each in its own way, with gaps, reversed axes and broadcast ones.
    Any,
    RowMajor,
    /// With the second dimension innermost, or the first of two: channels-last, or by columns.
    Turned,
}

impl Layout {
    const ALL: [Self; 3] = [Self::Any, Self::RowMajor, Self::Turned];

    fn order(self, rng: &mut Rng, rank: usize) -> Vec<usize> {
        match (self, rank) {
            (Self::Any, _) => random_order(rng, rank),
            (Self::Turned, 2) => vec![1, 0],
            (Self::Turned, 3..) => [0].into_iter().chain(2..rank).chain([1]).collect(),
            _ => (0..rank).collect(),
        }
    }
}

/// The same random numbers in each [`Layout`].
pub struct Numbers {
    pub values: Vec<f64>,
    stored: [Box<dyn Stored>; 3],
}

impl Numbers {
    pub fn new(rng: &mut Rng, dtype: D, sizes: &[usize]) -> Self {
        Self::scaled(rng, dtype, sizes, 1.0)
    }

    /// Floats are less than `scale`. Integers are less than 100.
    pub fn scaled(rng: &mut Rng, dtype: D, sizes: &[usize], scale: f64) -> Self {
        let number = |rng: &mut Rng| match dtype {
            D::Float | D::Half | D::BFloat16 | D::Double => (rng.f64() * 2.0 - 1.0) * scale,
            D::Byte => rng.u8(..100).into(),
            _ => rng.i8(-99..100).into(),
        };
        let any: Box<dyn Stored> = with_type!(dtype, |T| {
            Box::new(Strided::random(rng, sizes, |rng| <T as DType>::from_f64(number(rng))))
        });
        let values = any.values();
        let [plain, turned] = [Layout::RowMajor, Layout::Turned]
            .map(|layout| dense(dtype, sizes, &layout.order(rng, sizes.len()), &values));
        Self { values, stored: [any, plain, turned] }
    }

    pub fn view(&self, layout: Layout) -> TensorView<'_> {
        self.stored[layout as usize].view()
    }
}

/// An exact result, and what the roundings on the way to it are in proportion to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    pub value: f64,
    pub size: f64,
}

impl Sum {
    pub fn add(&mut self, term: f64) {
        (self.value, self.size) = (self.value + term, self.size + term.abs());
    }

    /// None of these is steeper than 1.5.
    pub fn activated(self, activation: Activation) -> Self {
        let x = self.value;
        let (soft, hard) = (1.0 / (1.0 + (-x).exp()), (x + 3.0).clamp(0.0, 6.0) / 6.0);
        let cubic = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3));
        let value = match activation {
            Activation::None => return self,
            Activation::Clamp { min, max } => x.clamp(min.into(), max.into()),
            Activation::LeakyRelu { slope } => x.max(0.0) + x.min(0.0) * f64::from(slope),
            Activation::Gelu => x * libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0,
            Activation::GeluTanh => x * (1.0 + cubic.tanh()) / 2.0,
            Activation::Silu => x * soft,
            Activation::Sigmoid => soft,
            Activation::Tanh => x.tanh(),
            Activation::Hardsigmoid => hard,
            Activation::Hardswish => x * hard,
            other => unreachable!("{other:?}"),
        };
        Self { value, size: 1.5 * self.size + 1.0 }
    }
}

/// None or a clamp half of the time.
pub fn random_activation(rng: &mut Rng) -> Activation {
    use Activation as A;

    let plain = [A::None, A::None, A::RELU, A::Clamp { min: -0.75, max: 0.5 }];
    let curved = [A::Gelu, A::GeluTanh, A::Silu, A::Sigmoid, A::Tanh, A::Hardsigmoid, A::Hardswish];
    let curved = [&curved[..], &[A::LeakyRelu { slope: 0.1 }]].concat();
    if rng.bool() { pick(rng, &plain) } else { pick(rng, &curved) }
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// What a product should give, and `story` to tell which one it was.
pub struct Expected<'a> {
    pub dtype: D,
    pub sizes: &'a [usize],
    pub sums: &'a [Sum],
    pub story: &'a str,
}

type Run<'a> = dyn Fn(Layout, &mut TensorViewMut<'_>) + Sync + 'a;

impl Expected<'_> {
    /// Checks that `run` gives it, with the same bits in each layout, on each SIMD level and on any
    /// number of threads, and without allocating. Returns those.
    pub fn check(&self, rng: &mut Rng, run: &Run<'_>) -> Vec<f64> {
        let mut first: Option<Vec<f64>> = None;
        let mut turn = rng.usize(..3);
        let mut attempt = |way: &str, call: &dyn Fn(Layout, &mut TensorViewMut<'_>)| {
            turn += 1;
            let layout = Layout::ALL[turn % 3];
            // An out need not lie as its inputs do.
            let own = if rng.u8(..4) == 0 { pick(rng, &Layout::ALL) } else { layout };
            let mut out = dense(self.dtype, self.sizes, &own.order(rng, self.sizes.len()), &[77.0]);
            call(layout, &mut out.view_mut());
            let (found, story) = (out.values(), self.story);
            let first = first.get_or_insert_with(|| self.expect_close(found.clone()));
            let wrong = found.iter().zip(&*first).position(|(a, b)| a.to_bits() != b.to_bits());
            assert_eq!(wrong, None, "other bits on {way}, {layout:?} into {own:?}: {story}");
        };
        let alone = |layout, out: &mut TensorViewMut<'_>| {
            without_allocating_on(usize::MAX, || run(layout, out));
        };
        for_each_level(|level| attempt(&level.to_string(), &alone));
        (0..2).for_each(|_| attempt("any level", &alone));
        #[cfg(feature = "rayon")]
        for pool in &*POOLS {
            let way = format!("{} threads", pool.current_num_threads());
            attempt(&way, &|layout, out| pool.install(|| run(layout, out)));
        }
        first.unwrap()
    }

    fn expect_close(&self, found: Vec<f64>) -> Vec<f64> {
        let (dtype, story) = (self.dtype, self.story);
        assert_eq!(found.len(), self.sums.len());
        for (at, (&found, &Sum { value, size })) in found.iter().zip(self.sums).enumerate() {
            let slack = size * if dtype == D::Double { 1e-15 } else { 1e-6 };
            let [least, most] = [value - slack, value + slack].map(|end| match dtype {
                D::Char => f64::from(value as i64 as i8),
                D::Byte => f64::from(value as i64 as u8),
                D::Short => f64::from(value as i64 as i16),
                D::Int | D::Long => value,
                _ => with_type!(dtype, |T| DType::to_f64(&<T as DType>::from_f64(end))),
            });
            assert!((least..=most).contains(&found), "{found} for {value} at {at}: {story}");
        }
        found
    }
}

#[cfg(feature = "rayon")]
static POOLS: std::sync::LazyLock<[rayon::ThreadPool; 3]> = std::sync::LazyLock::new(|| {
    [2, 3, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
});
