//! Moving and indexing, against oracles that work out each element by itself.
#![cfg(all(feature = "move", feature = "std"))]

#[path = "../common/mod.rs"]
mod common;
mod indexing;
mod upsampling;
mod views;

use common::{Rng, Strided, for_each_level, indices, same};
use etbridge::{DType, Error, TensorViewMut};

/// An element of any bit pattern.
fn noise<T: DType + bytemuck::Pod>(rng: &mut Rng) -> T {
    bytemuck::pod_read_unaligned(&rng.u64(..).to_le_bytes()[..size_of::<T>()])
}

/// Checks that `operation` fills an out of these `sizes`, in a random dim order, as `expected` says.
#[track_caller]
fn check_gives<T: DType + bytemuck::Pod>(
    rng: &mut Rng,
    sizes: &[usize],
    operation: impl Fn(&mut TensorViewMut) -> Result<(), Error>,
    expected: impl Fn(Vec<usize>) -> T,
) {
    let mut out = Strided::random_dense(rng, sizes, noise::<T>);
    let mut view = out.view_mut();
    // Rayon's queue allocates, but only for what is large enough to share.
    let is_small = view.len() < 20_000;
    let (result, allocations) = common::count_allocations(|| operation(&mut view));
    assert_eq!((result, is_small && allocations > 0), (Ok(()), false));
    for index in indices(sizes) {
        let (found, wanted) = (out.at(&index), expected(index.clone()));
        assert!(same(found, wanted), "{found:?} for {wanted:?} at {index:?} of {:?}", out.view());
    }
}

/// Runs a generic test so many times for elements of each size, on each SIMD level.
macro_rules! for_each_size {
    ($rounds:expr, $test:ident) => {{
        let rng = &mut $crate::Rng::with_seed(line!().into());
        $crate::for_each_level(|_| {
            for _ in 0..$rounds {
                $test::<u8>(rng);
                $test::<i16>(rng);
                $test::<u32>(rng);
                $test::<i64>(rng);
            }
        });
    }};
}

pub(crate) use for_each_size;
