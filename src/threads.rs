//! Splitting work over a pool that someone else owns: the host's, or rayon's.

use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

/// The least work worth waking a thread for, counted in bytes copied or what takes as long.
const GRAIN_COST: usize = 512 << 10;

/// Work on a range of units.
pub(crate) type Task<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// Calls `task` on ranges that cover `0..units` once, each of about `grain` units or more, on any
/// threads, and returns when all have.
pub(crate) type Pool = fn(units: usize, grain: usize, task: Task<'_>);

static HOST_POOL: AtomicPtr<Pool> = AtomicPtr::new(core::ptr::null_mut());

/// Sends all later work to `pool`.
///
/// # Safety
///
/// `pool` must do what [`Pool`] says: no unit may be in two ranges.
pub(crate) unsafe fn use_pool(pool: &'static Pool) {
    HOST_POOL.store(core::ptr::from_ref(pool).cast_mut(), Relaxed);
}

fn run_in_pool(units: usize, grain: usize, task: Task<'_>) {
    // SAFETY: the pointer is null, or was a `&'static Pool`.
    if let Some(pool) = unsafe { HOST_POOL.load(Relaxed).as_ref() } {
        return pool(units, grain, task);
    }
    #[cfg(feature = "rayon")]
    {
        use rayon::prelude::*;

        let step = grain.max(units.div_ceil(rayon::current_num_threads()));
        let starts = (0..units).into_par_iter().step_by(step);
        starts.for_each(|start| task(start..units.min(start + step)));
    }
    #[cfg(not(feature = "rayon"))]
    task(0..units);
}

/// An output that is written in units, one after another.
pub(crate) struct Units<'a> {
    pub data: &'a mut [u8],
    /// The bytes of a unit. The last may be shorter.
    pub unit: usize,
}

/// Whether work of this `cost`, as [`split`] counts it, can keep two threads busy.
#[inline(always)]
pub(crate) const fn is_worth_splitting(cost: usize) -> bool {
    cost >= 2 * GRAIN_COST
}

/// Calls `work` with ranges that cover `0..units` once, and the part of each output that is theirs.
///
/// `cost` is the work of all units, in bytes copied or what takes as long. Where ranges end depends
/// on the pool, so results must not.
#[inline]
pub(crate) fn split<const N: usize>(
    units: usize,
    cost: usize,
    outputs: [Units<'_>; N],
    work: impl Fn(Range<usize>, [&mut [u8]; N]) + Sync,
) {
    if !is_worth_splitting(cost) || units < 2 {
        return work(0..units, outputs.map(|output| output.data));
    }
    let outputs = outputs.map(|output| (Shared::new(output.data), output.unit));
    run_in_pool(units, units.div_ceil(cost / GRAIN_COST), &|range| {
        // SAFETY: the pool puts no unit in two ranges, and units do not overlap.
        let part = |(data, unit): &(Shared<'_>, usize)| unsafe {
            data.part(range.start * unit..range.end * unit)
        };
        work(range.clone(), outputs.each_ref().map(part));
    });
}

/// Whether [`split`] would now cut such work into several ranges, which only the pool can tell.
pub(crate) fn would_share(units: usize, cost: usize) -> bool {
    let is_cut = AtomicBool::new(false);
    split(units, cost, [], |range, []| is_cut.store(range.len() < units, Relaxed));
    is_cut.into_inner()
}

/// Bytes of which each thread takes a part.
pub(crate) struct Shared<'a> {
    start: *mut u8,
    len: usize,
    borrow: core::marker::PhantomData<&'a mut [u8]>,
}

// SAFETY: the bytes are reached only through `part` and `as_ptr`, whose callers keep parts apart.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(data: &'a mut [u8]) -> Self {
        Self { start: data.as_mut_ptr(), len: data.len(), borrow: core::marker::PhantomData }
    }

    /// Their address. Whoever writes there has the duty of a caller of [`Self::part`].
    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// The bytes in `range`, or as many of them as there are.
    ///
    /// # Safety
    ///
    /// No two parts that are in use may overlap, and none may outlive `self`.
    pub unsafe fn part<'p>(&self, range: Range<usize>) -> &'p mut [u8] {
        let range = range.start.min(self.len)..range.end.min(self.len);
        // SAFETY: the range is inside the borrowed bytes, and the caller's alone.
        unsafe { core::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}
