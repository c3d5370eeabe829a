//! Padding, against an oracle that works out each element by itself.
#![cfg(all(feature = "pad", feature = "std"))]

mod builder;
#[path = "../common/mod.rs"]
mod common;

use common::{Rng, Strided, for_each_level, indices, random_sizes, without_allocating};
use etbridge::{
    DType, ET_ScalarType, Error, ErrorKind, F8E4M3Fn, F8E5M2, Output, Scalar, Tensor, TensorView,
    circular_pad, constant_pad, f16, reflection_pad, replication_pad,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Constant,
    Reflect,
    Replicate,
    Circular,
}

const MODES: [Mode; 4] = [Mode::Constant, Mode::Reflect, Mode::Replicate, Mode::Circular];
const FILL: u8 = 77;
/// Enough rows for the loop over them to be the inner one.
const MANY_ROWS: usize = 50;

impl Mode {
    fn pad<'o>(self, x: &TensorView, pad: &[i64], out: impl Into<Output<'o>>) -> Result<(), Error> {
        match self {
            Self::Constant => constant_pad(x, pad, FILL, out),
            Self::Reflect => reflection_pad(x, pad, out),
            Self::Replicate => replication_pad(x, pad, out),
            Self::Circular => circular_pad(x, pad, out),
        }
    }

    /// The index that each place of a padded dimension reads. `None` if the amounts are refused.
    fn reads(self, size: usize, before: i64, after: i64) -> Option<Vec<Option<usize>>> {
        let size = size as i64;
        let (first, kept) = (-before.min(0), size + before.min(0) + after.min(0));
        let allowed = match self {
            _ if (before, after) == (0, 0) => true,
            Self::Constant => kept >= 0,
            Self::Reflect => before < size && after < size,
            Self::Replicate => size > 0,
            Self::Circular => kept >= 0 && before <= kept && after <= kept,
        };
        let read = |j: i64| match self {
            Self::Constant => (0..size).contains(&j).then_some(j),
            Self::Reflect => Some(if j < size { j.abs() } else { 2 * (size - 1) - j }),
            Self::Replicate => Some(j.clamp(0, size - 1)),
            Self::Circular => Some(first + (j - first).rem_euclid(kept)),
        };
        (allowed && size + before + after >= 0)
            .then(|| (-before..size + after).map(|j| read(j).map(|j| j as usize)).collect())
    }
}

/// Checks one pad, by (before, after) for each dimension, and says whether it was allowed.
fn check<T: DType>(mode: Mode, x: &Strided<T>, amounts: &[[i64; 2]], order: &[usize]) -> bool {
    let pad: Vec<i64> = amounts.iter().rev().flatten().copied().collect();
    let case = format!("{mode:?} {:?} by {amounts:?} to {order:?}", x.view());
    let reads =
        x.sizes.iter().zip(amounts).map(|(&size, &[low, high])| mode.reads(size, low, high));
    let Some(reads) = reads.collect::<Option<Vec<_>>>() else {
        let refused = mode.pad(&x.view(), &pad, &mut Tensor::new(T::SCALAR_TYPE));
        assert_eq!(refused.expect_err(&case).argument(), Some("pad"), "{case}");
        return false;
    };
    let sizes: Vec<usize> = reads.iter().map(Vec::len).collect();
    let mut out = Strided::dense(&sizes, order, || T::from_f64(111.0));
    mode.pad(&x.view(), &pad, &mut out.view_mut()).expect(&case);
    for index in indices(&sizes) {
        let from: Option<Vec<usize>> =
            index.iter().zip(&reads).map(|(&i, reads)| reads[i]).collect();
        let expected = from.map_or(T::from_f64(FILL.into()), |from| x.at(&from));
        assert_eq!(out.at(&index), expected, "{case} at {index:?}");
    }
    true
}

fn element<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(rng.i32(-30_000..30_000).into())
}

fn check_random<T: DType>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let mut allowed = 0;
    for round in 0..600 {
        let sizes = random_sizes(rng, 5, 300);
        let order = common::random_order(rng, sizes.len());
        let x = match rng.bool() {
            true => Strided::dense(&sizes, &order, || element::<T>(rng)),
            false => Strided::random(rng, &sizes, element),
        };
        let mut amount = |size: i64| match rng.u8(..10) {
            0..3 => [0, 0],
            3 => [(); 2].map(|()| rng.i64(-size - 1..=size + 1)),
            _ => [(); 2].map(|()| rng.i64(0..size.clamp(1, 5))),
        };
        let amounts: Vec<_> = sizes.iter().map(|&size| amount(size as i64)).collect();
        allowed += usize::from(check(MODES[round % 4], &x, &amounts, &order));
    }
    assert!((400..600).contains(&allowed), "{allowed} were allowed");
}

#[test]
fn any_rank_layout_and_element_size() {
    for_each_level(|level| {
        let seed = 10 * level as u64;
        check_random::<u8>(seed + 1);
        check_random::<f16>(seed + 2);
        check_random::<f32>(seed + 3);
        check_random::<i64>(seed + 4);
    });
}

#[test]
fn every_amount_of_a_short_dimension() {
    let rng = &mut Rng::with_seed(5);
    for (mode, size) in MODES.into_iter().flat_map(|mode| (0..6).map(move |size| (mode, size))) {
        let x = Strided::dense(&[2, size, 3], &[0, 1, 2], || element::<i16>(rng));
        let last = Strided::dense(&[2, size], &[0, 1], || element::<i16>(rng));
        let tall = Strided::dense(&[MANY_ROWS, size], &[0, 1], || element::<i16>(rng));
        let deep = Strided::dense(&[MANY_ROWS, size, 1], &[0, 1, 2], || element::<i16>(rng));
        for amount in (-8..8).flat_map(|before| (-8..8).map(move |after| [before, after])) {
            check(mode, &x, &[[0, 0], amount, [0, 0]], &[0, 1, 2]);
            check(mode, &x, &[[0, 0], amount, [1, 0]], &[0, 1, 2]);
            check(mode, &last, &[[0, 0], amount], &[0, 1]);
            if rng.u8(..4) == 0 {
                check(mode, &tall, &[[0, 0], amount], &[0, 1]);
                check(mode, &deep, &[[0, 0], amount, [1, 0]], &[0, 1, 2]);
            }
        }
    }
}

#[test]
fn every_length_of_row_border_and_cell() {
    fn sweep<T: DType>(rng: &mut Rng) {
        for (mode, len) in MODES.into_iter().flat_map(|mode| (2..140).map(move |len| (mode, len))) {
            let rows = if len < 20 || len % 16 < 2 { MANY_ROWS } else { 2 };
            let x = Strided::dense(&[rows, len], &[0, 1], || element::<T>(rng));
            assert!(check(mode, &x, &[[1, 1], [len as i64 - 1, rng.i64(0..len as i64)]], &[0, 1]));
            assert!(check(mode, &x, &[[1, 0], [1, 1]], &[0, 1]));
            // Cells that start at any element, as those of a slice do.
            let mut x = Strided::dense(&[4, len], &[0, 1], || element::<T>(rng));
            x.data.insert(0, T::ZERO);
            x.offset = 1;
            assert!(check(mode, &x, &[[3, 2], [0, 0]], &[0, 1]));
            if len < 12 {
                let x = Strided::dense(&[MANY_ROWS, 4, len], &[0, 1, 2], || element::<T>(rng));
                assert!(check(mode, &x, &[[0, 0], [3, 2], [0, 0]], &[0, 1, 2]));
            }
        }
    }
    let rng = &mut Rng::with_seed(6);
    sweep::<u8>(rng);
    sweep::<u16>(rng);
    sweep::<f32>(rng);
    sweep::<f64>(rng);
}

#[test]
fn tensors_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(7);
    for mode in MODES {
        let line = Strided::dense(&[60_000], &[0], || element::<f64>(rng));
        assert!(check(mode, &line, &[[59_000, 17]], &[0]));
        let x = Strided::dense(&[9, 70, 90], &[0, 1, 2], || element::<f64>(rng));
        assert!(check(mode, &x, &[[8, 2], [1, -2], [3, 3]], &[0, 1, 2]));
        assert!(check(mode, &x, &[[1, 2], [1, -2], [3, 3]], &[2, 0, 1]));
    }
}

#[test]
fn small_planes_and_short_rows_over_several_tiles() {
    let rng = &mut Rng::with_seed(9);
    for mode in MODES {
        for sizes in [[70, 7, 7], [2, 900, 3]] {
            let x = Strided::dense(&sizes, &[0, 1, 2], || element::<f32>(rng));
            assert!(check(mode, &x, &[[0, 0], [1, 2], [2, 1]], &[0, 1, 2]));
        }
    }
}

#[test]
fn many_volumes_that_are_small_and_larger() {
    let rng = &mut Rng::with_seed(10);
    for mode in MODES {
        for sizes in [[40, 2, 2, 2], [2000, 2, 2, 2], [5, 4, 5, 6]] {
            let x = Strided::dense(&sizes, &[0, 1, 2, 3], || element::<i16>(rng));
            assert!(check(mode, &x, &[[0, 0], [1, 0], [1, 1], [0, 1]], &[0, 1, 2, 3]));
        }
    }
}

#[test]
fn the_highest_rank() {
    let (rng, order) = (&mut Rng::with_seed(8), Vec::from_iter(0..16));
    let sizes: Vec<usize> = (0..16).map(|dim| 1 + usize::from(dim % 4 == 0)).collect();
    let amounts: Vec<_> = (0..16).map(|dim| [dim % 2, 0]).collect();
    let x = Strided::random(rng, &sizes, element::<u8>);
    assert!(check(Mode::Replicate, &x, &amounts, &order));
    assert!(check(Mode::Constant, &x, &amounts, &order));
}

#[test]
fn negative_amounts_follow_the_formulas() {
    let x = TensorView::from_slice(&[1, 2, 3, 4], &[4]).unwrap();
    let (mut three, mut five, mut four) = ([0; 3], [0; 5], [0; 4]);
    without_allocating(|| reflection_pad(&x, &[-3, 2], &mut three)).unwrap();
    without_allocating(|| circular_pad(&x, &[-1, 2], &mut five)).unwrap();
    assert_eq!((three, five), ([4, 3, 2], [2, 3, 4, 2, 3]));
    replication_pad(&x, &[-i64::MAX, i64::MAX], &mut four).unwrap();
    assert_eq!(four, [4; 4]);
    replication_pad(&x, &[i64::MAX, i64::MIN], &mut three).unwrap();
    assert_eq!(three, [1; 3]);
}

fn filled<T: DType>(value: impl Into<Scalar>) -> Option<T> {
    let mut out = [T::ZERO];
    match constant_pad(&TensorView::from_slice::<T>(&[], &[0]).unwrap(), &[1, 0], value, &mut out) {
        Ok(()) => Some(out[0]),
        Err(error) => {
            assert_eq!((error.argument(), out), (Some("value"), [T::ZERO]));
            None
        }
    }
}

#[test]
fn the_fill_must_fit_if_it_is_used() {
    assert_eq!([300.0, 1.9, f64::NAN].map(filled::<i8>), [None, Some(1), None]);
    assert_eq!([-1, -256, 256].map(filled::<u8>), [Some(255), None, None]);
    assert_eq!([65504, 65505].map(filled::<f16>), [Some(f16::MAX), None]);
    assert_eq!([448.0, 449.0, f64::INFINITY].map(filled), [Some(F8E4M3Fn::MAX), None, None]);
    assert_eq!(filled(f64::INFINITY), Some(F8E5M2::from_bits(0x7c)));
    assert_eq!(filled::<f32>(-0.0).map(f32::to_bits), Some(1 << 31));
    assert_eq!(filled(0.5), Some(true));

    let mut out = [0_i8];
    constant_pad(&TensorView::from_slice(&[5_i8, 6], &[2]).unwrap(), &[-1, 0], 300, &mut out)
        .unwrap();
    assert_eq!(out, [6]);
}

#[test]
fn bool_bytes_become_zeros_and_ones() {
    let x = TensorView::from_bytes(ET_ScalarType::Bool, &[0, 7], &[2]).unwrap();
    let mut out = Tensor::new(ET_ScalarType::Bool);
    reflection_pad(&x, &[1, 1], &mut out).unwrap();
    assert_eq!(out.view().as_bytes().unwrap(), [1, 0, 1, 0]);
}

#[test]
fn bad_input_writes_nothing() {
    let x = TensorView::from_slice(&[1, 2, 3, 4], &[1, 4]).unwrap();
    let mut out = [9; 6];
    for mode in MODES {
        let mut refused = |pad: &[i64]| mode.pad(&x, pad, &mut out).unwrap_err();
        for pad in [&[1][..], &[1, 1, 0, 0, 0, 0], &[-3, -2], &[i64::MAX; 2], &[i64::MIN; 2]] {
            assert_eq!(refused(pad).argument(), Some("pad"), "{mode:?} by {pad:?}");
        }
        assert_eq!(refused(&[1, 2]).argument(), Some("out"));
        assert_eq!(mode.pad(&x, &[1, 1], &mut [0.0_f32; 6]).unwrap_err().argument(), Some("out"));
    }
    let huge = constant_pad(&x, &[1 << 40; 4], 0, &mut out).unwrap_err();
    assert_eq!(huge.kind(), ErrorKind::TooLarge);
    assert_eq!(out, [9; 6]);
}
