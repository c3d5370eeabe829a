//! What the tests of every family share: SIMD levels, random layouts and a counting allocator.
#![allow(dead_code, reason = "each test uses a part")]

pub mod narrow;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use etbridge::{DType, SimdLevel, TensorView, TensorViewMut};
pub use fastrand::Rng;

/// Runs `test` on each SIMD level that the machine has. Tests that do this take turns.
pub fn for_each_level(mut test: impl FnMut(SimdLevel)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for level in SimdLevel::available() {
        level.select().unwrap();
        test(level);
    }
}

/// Every index of a shape, in row-major order.
pub fn indices(sizes: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..sizes.iter().product()).map(move |mut flat: usize| {
        let mut index = vec![0; sizes.len()];
        for (place, &size) in index.iter_mut().zip(sizes).rev() {
            (flat, *place) = (flat / size, flat % size);
        }
        index
    })
}

/// A shape of up to `max_rank` dimensions and `max_len` elements, now and then empty.
pub fn random_sizes(rng: &mut Rng, max_rank: usize, max_len: usize) -> Vec<usize> {
    let mut room = max_len;
    let mut sizes: Vec<usize> = (0..rng.usize(0..=max_rank))
        .map(|_| {
            let most = [2, 4, 9, 40, 300][rng.usize(..5)].min(room);
            let size = if rng.u8(..60) == 0 { 0 } else { rng.usize(1..=most) };
            room /= size.max(1);
            size
        })
        .collect();
    rng.shuffle(&mut sizes);
    sizes
}

/// Row-major half of the time, and else any permutation.
pub fn random_order(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rank).collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    order
}

/// A tensor in a layout of its own, which it indexes without the library's help.
pub struct Strided<T> {
    pub data: Vec<T>,
    pub sizes: Vec<usize>,
    pub strides: Vec<isize>,
    pub offset: usize,
    order: Vec<usize>,
}

impl<T: DType> Strided<T> {
    /// Without gaps, stored in `order`.
    pub fn dense(sizes: &[usize], order: &[usize], fill: impl FnMut() -> T) -> Self {
        Self::stepped(sizes, order, || 1, fill)
    }

    /// Without gaps, in a random dim order: what an output can be.
    pub fn random_dense(
        rng: &mut Rng,
        sizes: &[usize],
        mut fill: impl FnMut(&mut Rng) -> T,
    ) -> Self {
        Self::dense(sizes, &random_order(rng, sizes.len()), || fill(rng))
    }

    /// In a random dim order, and at times with gaps, reversed axes and broadcast ones.
    pub fn random(rng: &mut Rng, sizes: &[usize], mut fill: impl FnMut(&mut Rng) -> T) -> Self {
        let (order, mut steps) = (random_order(rng, sizes.len()), rng.fork());
        let odd = rng.u8(..3) == 0 && sizes.len() < 8;
        let step = || if odd { [1, 1, 1, 2, -1, -2, 0][steps.usize(..7)] } else { 1 };
        Self::stepped(sizes, &order, step, || fill(rng))
    }

    fn stepped(
        sizes: &[usize],
        order: &[usize],
        mut step: impl FnMut() -> isize,
        fill: impl FnMut() -> T,
    ) -> Self {
        let (mut strides, mut offset, mut span) = (vec![0; sizes.len()], 0, 1);
        for &dim in order.iter().rev() {
            let step = step();
            strides[dim] = step * span as isize;
            offset += strides[dim].min(0).unsigned_abs() * sizes[dim].saturating_sub(1);
            span *= if step == 0 { 1 } else { step.unsigned_abs() * sizes[dim].max(1) };
        }
        let (len, offset) = if sizes.contains(&0) { (0, 0) } else { (span, offset) };
        let data = std::iter::repeat_with(fill).take(len).collect();
        Self { data, sizes: sizes.to_vec(), strides, offset, order: order.to_vec() }
    }

    pub fn at(&self, index: &[usize]) -> T {
        let moved: isize =
            index.iter().zip(&self.strides).map(|(&i, stride)| i as isize * stride).sum();
        self.data[(self.offset as isize + moved) as usize]
    }

    /// The elements in row-major order.
    pub fn to_vec(&self) -> Vec<T> {
        indices(&self.sizes).map(|index| self.at(&index)).collect()
    }

    pub fn view(&self) -> TensorView<'_> {
        TensorView::from_strided(&self.data, &self.sizes, &self.strides, self.offset).unwrap()
    }

    /// For a tensor without gaps.
    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        let view = TensorViewMut::from_slice(&mut self.data, &self.sizes).unwrap();
        view.with_dim_order(&self.order).unwrap()
    }
}

/// Whether both have the same bits, with all NaNs counted as one.
pub fn same<T: DType>(a: T, b: T) -> bool {
    bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b) || (a.to_f64().is_nan() && b.to_f64().is_nan())
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it is the system's allocator, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What `work` gives, and how often it allocated on this thread.
pub fn count_allocations<R>(work: impl FnOnce() -> R) -> (R, usize) {
    let before = ALLOCATIONS.get();
    (work(), ALLOCATIONS.get() - before)
}

/// Runs `work`, which must not allocate. It must be too small for rayon, whose queue does.
#[track_caller]
pub fn without_allocating<R>(work: impl FnOnce() -> R) -> R {
    let (result, allocations) = count_allocations(work);
    assert_eq!(allocations, 0, "a kernel allocated");
    result
}

/// [`without_allocating`] for work on `len` elements, however many. What rayon may be asked to
/// split runs inside a pool of one thread, where that takes no queue and every part is counted.
pub fn without_allocating_on<R: Send>(len: usize, work: impl FnOnce() -> R + Send) -> R {
    #[cfg(feature = "rayon")]
    if len >= 4096 {
        static ALONE: std::sync::LazyLock<rayon::ThreadPool> = std::sync::LazyLock::new(|| {
            rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap()
        });
        return ALONE.install(|| without_allocating(work));
    }
    let _ = len;
    without_allocating(work)
}
