//! Complex numbers and vectors of them, the roots of unity, and memory for tables.

use core::f64::consts::TAU;
use core::ops::{Add, Mul, Sub};

use bytemuck::{Pod, cast_slice_mut};

use crate::kernels::real::Real;
use crate::simd::{CACHE_LINE, F32, LANES, Shuffle, Simd};

/// What a transform computes in. Few models use `f64`, so its vectors have a single lane.
pub(crate) trait Sample: Real {
    const LANES: usize;
    /// A vector of real parts, and then one of imaginary parts.
    type Block: Pod + AsRef<[Self]> + AsMut<[Self]>;
    type Vector<S: Simd>: Arithmetic + Mul<Self, Output = Self::Vector<S>>;

    /// The first of `values`, which fill a vector.
    fn load<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    fn store<S: Simd>(vector: Self::Vector<S>, values: &mut [Self]);
    /// The lanes of one register. A vector that has no others is worked on in that register alone.
    fn register<S: Simd>() -> usize;
    fn load_register<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    fn store_register<S: Simd>(vector: Self::Vector<S>, values: &mut [Self]);
    /// Whole vectors of complex numbers whose parts alternate.
    fn load_pairs<S: Simd>(simd: S, values: &[Self]) -> Complex<Self::Vector<S>>;
    fn store_pairs<S: Simd>(vector: Complex<Self::Vector<S>>, values: &mut [Self]);
    /// The same lanes, from the last.
    fn reverse<S: Simd>(vector: Self::Vector<S>) -> Self::Vector<S>;
}

pub(crate) trait Arithmetic:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
}

impl<V: Copy + Add<Output = V> + Sub<Output = V> + Mul<Output = V>> Arithmetic for V {}

impl Sample for f32 {
    const LANES: usize = LANES;
    type Block = [f32; 2 * LANES];
    type Vector<S: Simd> = F32<S>;

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> F32<S> {
        F32::load_first(simd, &values[..LANES])
    }

    #[inline(always)]
    fn store<S: Simd>(vector: F32<S>, values: &mut [Self]) {
        vector.store_first(&mut values[..LANES]);
    }

    #[inline(always)]
    fn register<S: Simd>() -> usize {
        S::REGISTER_LANES
    }

    #[inline(always)]
    fn load_register<S: Simd>(simd: S, values: &[Self]) -> F32<S> {
        let mut lanes = [0.0; LANES];
        lanes[..S::REGISTER_LANES].copy_from_slice(&values[..S::REGISTER_LANES]);
        F32::from_array(simd, lanes)
    }

    #[inline(always)]
    fn store_register<S: Simd>(vector: F32<S>, values: &mut [Self]) {
        values[..S::REGISTER_LANES].copy_from_slice(&vector.to_array()[..S::REGISTER_LANES]);
    }

    #[inline(always)]
    fn load_pairs<S: Simd>(simd: S, values: &[Self]) -> Complex<F32<S>> {
        let pairs = values.as_chunks().0.first_chunk().expect("they fill two vectors");
        let [re, im] = F32::unzip(simd, pairs);
        Complex(re, im)
    }

    #[inline(always)]
    fn store_pairs<S: Simd>(vector: Complex<F32<S>>, values: &mut [Self]) {
        let (low, high) = vector.0.zip(vector.1);
        Self::store(high, &mut values[LANES..]);
        Self::store(low, values);
    }

    #[inline(always)]
    fn reverse<S: Simd>(vector: F32<S>) -> F32<S> {
        vector.swap_lanes(1).swap_lanes(2).swap_lanes(4).swap_lanes(8)
    }
}

impl Sample for f64 {
    const LANES: usize = 1;
    type Block = [f64; 2];
    type Vector<S: Simd> = f64;

    #[inline(always)]
    fn load<S: Simd>(_: S, values: &[Self]) -> f64 {
        values[0]
    }

    #[inline(always)]
    fn store<S: Simd>(vector: f64, values: &mut [Self]) {
        values[0] = vector;
    }

    #[inline(always)]
    fn register<S: Simd>() -> usize {
        1
    }

    #[inline(always)]
    fn load_register<S: Simd>(_: S, values: &[Self]) -> f64 {
        values[0]
    }

    #[inline(always)]
    fn store_register<S: Simd>(vector: f64, values: &mut [Self]) {
        values[0] = vector;
    }

    #[inline(always)]
    fn load_pairs<S: Simd>(_: S, values: &[Self]) -> Complex<f64> {
        Complex(values[0], values[1])
    }

    #[inline(always)]
    fn store_pairs<S: Simd>(vector: Complex<f64>, values: &mut [Self]) {
        (values[0], values[1]) = (vector.0, vector.1);
    }

    #[inline(always)]
    fn reverse<S: Simd>(vector: f64) -> f64 {
        vector
    }
}

/// A real part and an imaginary one: of numbers, or of vectors.
#[derive(Clone, Copy)]
pub(crate) struct Complex<V>(pub V, pub V);

impl<V: Arithmetic> Add for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<V: Arithmetic> Sub for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<V: Arithmetic + Mul<W, Output = V>, W: Copy> Mul<[W; 2]> for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, [re, im]: [W; 2]) -> Self {
        Self(self.0 * re - self.1 * im, self.0 * im + self.1 * re)
    }
}

impl<V: Arithmetic> Complex<V> {
    #[inline(always)]
    pub fn parts(self) -> [V; 2] {
        [self.0, self.1]
    }

    #[inline(always)]
    pub fn scaled<T: Copy>(self, factor: T) -> Self
    where
        V: Mul<T, Output = V>,
    {
        Self(self.0 * factor, self.1 * factor)
    }

    /// `self - i * other` and `self + i * other`.
    #[inline(always)]
    pub fn crossed(self, other: Self) -> (Self, Self) {
        (Self(self.0 + other.1, self.1 - other.0), Self(self.0 - other.1, self.1 + other.0))
    }
}

/// [Block](Sample::Block) `index` of `blocks`.
#[inline(always)]
pub(crate) fn block<T: Sample, S: Simd>(
    simd: S,
    blocks: &[T],
    index: usize,
) -> Complex<T::Vector<S>> {
    let (re, im) = blocks[index * 2 * T::LANES..(index + 1) * 2 * T::LANES].split_at(T::LANES);
    Complex(T::load(simd, re), T::load(simd, im))
}

#[inline(always)]
pub(crate) fn set_block<T: Sample, S: Simd>(
    blocks: &mut [T],
    index: usize,
    value: Complex<T::Vector<S>>,
) {
    let (re, im) = blocks[index * 2 * T::LANES..(index + 1) * 2 * T::LANES].split_at_mut(T::LANES);
    T::store::<S>(value.0, re);
    T::store::<S>(value.1, im);
}

/// A line of complex numbers, whose real parts and imaginary parts are apart.
pub(crate) struct Split<'a, T> {
    pub re: &'a mut [T],
    pub im: &'a mut [T],
}

impl<'a, T: Sample> Split<'a, T> {
    pub fn bytes(len: usize) -> usize {
        2 * Arena::bytes::<T>(len)
    }

    pub fn new(len: usize, arena: &mut Arena<'a>) -> Self {
        Self { re: arena.take(len), im: arena.take(len) }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Complex<T> {
        Complex(self.re[index], self.im[index])
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: Complex<T>) {
        (self.re[index], self.im[index]) = (value.0, value.1);
    }

    /// A vector from `first` on.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, first: usize) -> Complex<T::Vector<S>> {
        let (re, im) = (&self.re[first..first + T::LANES], &self.im[first..first + T::LANES]);
        Complex(T::load(simd, re), T::load(simd, im))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, first: usize, vector: Complex<T::Vector<S>>) {
        let (re, im) =
            (&mut self.re[first..first + T::LANES], &mut self.im[first..first + T::LANES]);
        T::store::<S>(vector.0, re);
        T::store::<S>(vector.1, im);
    }

    /// The same line, through slices that no store can change.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Split<'_, T> {
        let len = self.re.len();
        Split { re: self.re, im: &mut self.im[..len] }
    }

    pub fn clear_from(&mut self, first: usize) {
        self.re[first..].fill(T::ZERO);
        self.im[first..].fill(T::ZERO);
    }
}

/// Memory that starts at a cache line, to be cut into parts that do.
pub(crate) struct Arena<'a>(pub &'a mut [u8]);

impl<'a> Arena<'a> {
    /// What taking `len` elements uses up.
    pub fn bytes<T>(len: usize) -> usize {
        (len * size_of::<T>()).next_multiple_of(CACHE_LINE)
    }

    pub fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        let part = self.0.split_off_mut(..Self::bytes::<T>(len)).expect("its size was worked out");
        cast_slice_mut(&mut part[..len * size_of::<T>()])
    }
}

const DIGIT_BITS: u32 = 4;
const BASE: usize = 1 << DIGIT_BITS;

/// The powers of `exp(-2πi / order)`, each a product of one for each digit of its exponent.
pub(crate) struct Roots {
    pub order: usize,
    digits: usize,
    powers: [[[f64; 2]; BASE]; u32::BITS.div_ceil(DIGIT_BITS) as usize],
}

impl Roots {
    /// Lends those of an `order` that has at most 32 bits. To return them would take twice the stack.
    #[inline(never)]
    pub fn with<R>(order: usize, work: impl FnOnce(&Self) -> R) -> R {
        let digits = (order.ilog2() / DIGIT_BITS + 1) as usize;
        let mut roots = Self { order, digits, powers: [[[0.0; 2]; BASE]; _] };
        for (place, powers) in roots.powers[..digits].iter_mut().enumerate() {
            let exponents = (0..order).step_by(BASE.pow(place as u32));
            for (power, exponent) in powers.iter_mut().zip(exponents) {
                *power = Self::of_turns(exponent as f64 / order as f64);
            }
        }
        work(&roots)
    }

    /// `exp(-2πi * turns)`, for `turns` that are not negative. Quarter turns are exact.
    pub fn of_turns(turns: f64) -> [f64; 2] {
        let quarters = (4.0 * turns).nearest();
        let (sin, cos) = libm::sincos(TAU * (turns - quarters / 4.0));
        [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][quarters as usize % 4]
    }

    /// The power of an `exponent` that is below the order.
    #[inline(always)]
    pub fn at<T: Real>(&self, mut exponent: usize) -> [T; 2] {
        let [re, im] = self.powers[0][exponent % BASE];
        let mut power = Complex(re, im);
        for powers in &self.powers[1..self.digits] {
            exponent /= BASE;
            power = power * powers[exponent % BASE];
        }
        [T::from_f64(power.0), T::from_f64(power.1)]
    }

    /// The power of `a * b`, for any two.
    pub fn at_product<T: Real>(&self, a: usize, b: usize) -> [T; 2] {
        self.at((a as u64 * b as u64 % self.order as u64) as usize)
    }
}
