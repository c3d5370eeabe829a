//! Random ways to cut a tensor into blocks, and what is needed to compute by the book.

use etbridge::{DType, Error, Granularity, TensorViewMut};

use crate::common::{
    Rng, Strided, for_each_level, indices, random_sizes, same, without_allocating_on,
};

/// Shapes that pass the engine's windows, stages and tiles, and the size that threads share.
const LARGE: [&[usize]; 6] =
    [&[3, 2500], &[2500, 3], &[2, 1100, 2], &[20_000], &[130, 96], &[96, 3000]];

pub struct Cut {
    pub sizes: Vec<usize>,
    /// The number of blocks along each dimension.
    pub counts: Vec<usize>,
    block: Vec<i64>,
    named: Option<Granularity<'static>>,
}

impl Cut {
    /// So many rounds have each of the largest shapes.
    pub const ROUNDS: usize = 8 * LARGE.len();

    pub fn random(rng: &mut Rng, round: usize) -> Self {
        let sizes = match round % 8 {
            0 if round < Self::ROUNDS => LARGE[round / 8].to_vec(),
            0 => LARGE[rng.usize(..LARGE.len() - 1)].to_vec(),
            1 => random_sizes(rng, 16, 600),
            _ => random_sizes(rng, 4, 2000),
        };
        let (rank, kind) = (sizes.len(), rng.u8(..6));
        let axis = rng.usize(..rank.max(1));
        let mut block_of = |dim: usize, size: usize| match kind {
            0 => size,
            1 | 2 if dim == axis => 1,
            1 | 2 => size,
            3 if dim + 1 == rank => size,
            3 => 1,
            _ => rng
                .choice((1..=size).filter(|part| size.is_multiple_of(*part)).collect::<Vec<_>>())
                .unwrap_or(1),
        };
        let block: Vec<usize> =
            sizes.iter().enumerate().map(|(dim, &size)| block_of(dim, size)).collect();
        let counts =
            sizes.iter().zip(&block).map(|(size, &part)| size.checked_div(part).unwrap_or(1));
        let named = match kind {
            0 => Some(Granularity::Tensor),
            1 => Some(Granularity::Channel(axis as i64)),
            2 => Some(Granularity::Channel(axis as i64 - rank.max(1) as i64)),
            3 => Some(Granularity::Token),
            _ => None,
        };
        Self {
            counts: counts.collect(),
            block: block.iter().map(|&part| part as i64).collect(),
            sizes,
            named,
        }
    }

    pub fn granularity(&self) -> Granularity<'_> {
        self.named.unwrap_or(Granularity::Block(&self.block))
    }

    /// The index of the block that holds the element at `index`.
    pub fn block_of(&self, index: &[usize]) -> Vec<usize> {
        index.iter().zip(&self.block).map(|(i, &part)| i / part as usize).collect()
    }

    /// Checks on each SIMD level that `work` sets each element of an output, in a random dim order,
    /// to `expected` of its index and its block's. Checks too that it does not allocate.
    #[track_caller]
    pub fn check<T: DType>(
        &self,
        rng: &mut Rng,
        work: impl Fn(&mut TensorViewMut) -> Result<(), Error> + Sync,
        expected: impl Fn(&[usize], &[usize]) -> T,
    ) {
        let unwritten = T::from_f64(77.0);
        let mut out = Strided::random_dense(rng, &self.sizes, |_| unwritten);
        let mut stored = out.data.clone();
        for index in indices(&self.sizes) {
            let at: usize = index.iter().zip(&out.strides).map(|(i, &by)| i * by as usize).sum();
            stored[at] = expected(&index, &self.block_of(&index));
        }
        for_each_level(|level| {
            out.data.fill(unwritten);
            work(&mut out.view_mut()).unwrap_or_else(|error| panic!("{self}: {error}"));
            for (at, (&found, &expected)) in out.data.iter().zip(&stored).enumerate() {
                assert!(
                    same(found, expected),
                    "{self} on {level} at {at}: {found:?}, not {expected:?}"
                );
            }
        });
        let view = &mut out.view_mut();
        without_allocating_on(stored.len(), || work(view)).unwrap();
    }
}

impl std::fmt::Display for Cut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} by {:?}", self.sizes, self.granularity())
    }
}

/// `value` after a cast to `T`.
pub fn rounded<T: DType>(value: f64) -> f64 {
    T::from_f64(value).to_f64()
}

/// Mostly everyday numbers, often halves, and now and then one that is not finite or very large.
pub fn real<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(match rng.u8(..40) {
        0 => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e38, -1e10, -0.0, 1e-42][rng.usize(..7)],
        1..20 => f64::from(rng.i32(-300..300)) / 8.0,
        _ => (rng.f64() - 0.5) * 50.0,
    })
}

pub fn scale<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(match rng.u8(..40) {
        0 => [0.0, -0.5, f64::NAN, f64::INFINITY, 1e-40, 1e-7][rng.usize(..6)],
        1..20 => 0.25,
        _ => rng.f64() + 0.01,
    })
}

/// Any bits.
pub fn noise<T: bytemuck::Pod>(rng: &mut Rng) -> T {
    bytemuck::pod_read_unaligned(&rng.u64(..).to_le_bytes()[..size_of::<T>()])
}
