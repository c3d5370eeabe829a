//! Views: what they accept, and that they reach the elements they were given.

mod common;

use std::iter::zip;
use std::ops::Bound;

use common::*;
use etbridge::{ET_ScalarType as D, *};

#[test]
fn typed_views_read_any_strides_in_row_major_order() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..500 {
        let sizes = random_sizes(rng, 6, 500);
        let tensor = Strided::random(rng, &sizes, |rng| rng.i16(..));
        let (view, expected) = (tensor.view().typed::<i16>().unwrap(), tensor.to_vec());
        assert_eq!(view.iter().collect::<Vec<_>>(), expected);
        assert_eq!(view.iter().skip(1).len(), expected.len().saturating_sub(1));
        assert!(indices(&sizes).all(|index| view.get(&index) == Some(tensor.at(&index))));
        assert!(view.as_slice().is_none_or(|slice| slice == expected));
        assert_eq!(view.as_ptr(), tensor.data[tensor.offset..].as_ptr().cast());
    }
}

#[test]
fn typed_views_write_any_dim_order_in_row_major_order() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..300 {
        let sizes = random_sizes(rng, 6, 500);
        let mut tensor = Strided::random_dense(rng, &sizes, |_| 0_u32);
        let len = tensor.data.len() as u32;
        let mut view = tensor.view_mut().typed::<u32>().unwrap();
        view.assign(0..len).unwrap();
        assert!(view.assign(1..len + 2).is_err());
        indices(&sizes).for_each(|index| *view.get_mut(&index).unwrap() += 1);
        assert!(tensor.to_vec().into_iter().eq(1..=len));
    }
}

#[test]
fn an_index_outside_the_shape_is_none() {
    let view = TypedView::from_slice(&[1, 2, 3, 4], &[2, 2]).unwrap();
    assert_eq!([view.get(&[0, 2]), view.get(&[0]), view.get(&[usize::MAX, 0])], [None; 3]);
}

#[test]
fn shapes_past_the_limits_are_refused() {
    let kind = |sizes: &[usize]| {
        TensorView::from_slice(&[0_u8], sizes).map(drop).map_err(|error| error.kind())
    };
    assert_eq!(kind(&[1; 16]), Ok(()));
    assert_eq!(kind(&[1; 17]), Err(ErrorKind::RankLimit { found: 17 }));
    assert_eq!(kind(&[usize::MAX, 2]), Err(ErrorKind::TooLarge));
    assert_eq!(kind(&[0, usize::MAX]), Err(ErrorKind::TooLarge));
}

#[test]
fn strides_must_stay_inside_the_data() {
    let strided = |strides: &[isize], offset| {
        TensorView::from_strided(&[0_u8; 4], &[2, 2], strides, offset).is_ok()
    };
    assert!(strided(&[-2, -1], 3) && strided(&[0, 3], 0));
    assert!(!strided(&[2, 1], 1) && !strided(&[-2, 1], 1) && !strided(&[1], 0));
    assert!(!strided(&[isize::MIN, isize::MAX], 0) && !strided(&[1, 1], usize::MAX));
}

#[test]
fn bytes_must_suit_their_dtype() {
    let bytes: &[u8] = bytemuck::cast_slice(&[2_u64, 0]);
    let misaligned = TensorView::from_bytes(D::Float, &bytes[1..5], &[1]).unwrap_err();
    assert_eq!(misaligned.kind(), ErrorKind::Misaligned { alignment: 4 });
    assert!(TensorView::from_bytes(D::Float, &bytes[..5], &[1]).is_err());
    assert!(
        TensorView::from_bytes(D::Float, &bytes[1..1], &[0])
            .unwrap()
            .typed::<f32>()
            .unwrap()
            .as_slice()
            .is_some()
    );
    let complex = TensorView::from_bytes(D::ComplexFloat, &bytes[4..12], &[1]).unwrap();
    assert_eq!(complex.reinterpret(D::Long).is_err(), align_of::<i64>() == 8);
    assert!(complex.reinterpret(D::Int).is_err());
    assert_eq!(
        complex.typed::<f64>().unwrap_err().to_string(),
        "expected dtype Double, found ComplexFloat"
    );
}

#[test]
fn no_bool_is_ever_anything_but_0_or_1() {
    assert!(TensorView::from_bytes(D::Bool, &[0, 2], &[2]).unwrap().typed::<bool>().is_err());
    let mut bytes = [0, 2];
    let mut typed =
        TensorViewMut::from_bytes(D::Bool, &mut bytes, &[2]).unwrap().typed::<bool>().unwrap();
    assert_eq!(typed.as_mut_slice().unwrap(), [false, true]);
    let mut bools = [false];
    let mut view = TensorViewMut::from_slice(&mut bools, &[1]).unwrap();
    assert!(view.as_bytes_mut().is_none() && view.reinterpret(D::Byte).is_err());
}

#[test]
fn a_dim_order_needs_a_permutation_and_no_gaps() {
    let view = TensorView::from_slice(&[0_u8; 6], &[2, 3]).unwrap();
    assert_eq!(view.with_dim_order(&[1, 0]).unwrap().strides(), [1, 2]);
    for order in [&[0][..], &[0, 0], &[0, 2], &[0, usize::MAX]] {
        assert_eq!(view.with_dim_order(order).unwrap_err().argument(), Some("order"));
    }
    assert!(
        TensorView::from_strided(&[0_u8], &[2], &[0], 0).unwrap().with_dim_order(&[0]).is_err()
    );
}

/// Checks that `view` has `sizes`, and at each index the element of `source` that `place` names.
#[track_caller]
fn check_shows(
    view: TensorView,
    sizes: &[usize],
    source: &Strided<i16>,
    place: impl Fn(Vec<usize>) -> Vec<usize>,
) {
    let expected: Vec<i16> = indices(sizes).map(|index| source.at(&place(index))).collect();
    let typed = view.typed::<i16>().unwrap();
    assert_eq!((view.sizes(), view.len()), (sizes, expected.len()));
    assert_eq!(typed.iter().collect::<Vec<_>>(), expected);
    let offset = |index: Vec<usize>| zip(index, view.strides()).map(|(i, s)| i as isize * s).sum();
    let mut offsets: Vec<isize> = indices(sizes).map(offset).collect();
    assert_eq!(view.is_contiguous(), offsets.iter().copied().eq(0..view.len() as isize));
    assert!(typed.as_slice().is_none_or(|slice| slice == expected));
    offsets.sort();
    assert_eq!(view.as_bytes().is_some(), offsets.into_iter().eq(0..view.len() as isize));
    assert!(view.as_bytes().is_none_or(|bytes| bytes.as_ptr() == view.as_ptr()));
    #[cfg(feature = "ndarray")]
    assert!(ndarray::ArrayViewD::from(typed).iter().eq(&expected));
}

fn for_random_tensors(seed: u64, mut test: impl FnMut(&mut Rng, &Strided<i16>)) {
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..400 {
        let sizes = random_sizes(rng, 5, 120);
        let tensor = Strided::random(rng, &sizes, |rng| rng.i16(..));
        test(rng, &tensor);
    }
}

#[test]
fn slices_and_selections_show_the_indices_that_they_name() {
    for_random_tensors(3, |rng, tensor| {
        let (view, rank) = (tensor.view(), tensor.sizes.len());
        if rank == 0 {
            return assert!(view.slice(0, ..).is_err() && view.select(0, 0).is_err());
        }
        let dim = rng.usize(..rank);
        let named = dim as i64 - if rng.bool() { rank as i64 } else { 0 };
        let size = tensor.sizes[dim] as i64;
        let [start, end] = [(); 2].map(|()| rng.i64(-size - 2..size + 2));
        let wrap = |index: i64| if index < 0 { index + size } else { index };
        let step = rng.usize(1..4);
        let kept: Vec<i64> =
            (0..size).filter(|i| (wrap(start)..wrap(end)).contains(i)).step_by(step).collect();
        let mut sizes = tensor.sizes.clone();
        sizes[dim] = kept.len();
        let slice = view.slice_by(named, start..end, step as i64).unwrap();
        check_shows(slice, &sizes, tensor, |mut index| {
            index[dim] = kept[index[dim]] as usize;
            index
        });
        sizes.remove(dim);
        let selected = view.select(named, start);
        assert_eq!(selected.is_ok(), (0..size).contains(&wrap(start)));
        if let Ok(selected) = selected {
            check_shows(selected, &sizes, tensor, |mut index| {
                index.insert(dim, wrap(start) as usize);
                index
            });
        }
    });
}

#[test]
fn a_slice_takes_every_kind_of_bound() {
    let row = TensorView::from_slice(&[0, 1, 2, 3], &[4]).unwrap();
    let shown = |view: Result<TensorView, Error>| -> Vec<i32> {
        view.unwrap().typed().unwrap().iter().collect()
    };
    assert_eq!(shown(row.slice(0, ..=-1)), [0, 1, 2, 3]);
    assert_eq!(shown(row.slice(0, (Bound::Excluded(-3), Bound::Included(2)))), [2]);
    assert_eq!(shown(row.slice_by(0, i64::MIN..=i64::MAX, i64::MAX)), [0]);
    assert_eq!(shown(row.flip(&[0]).unwrap().slice(0, 1..).unwrap().slice_by(0, .., 2)), [2, 0]);
}

#[test]
fn flips_broadcasts_and_new_dimensions_show_the_same_elements() {
    for_random_tensors(4, |rng, tensor| {
        let (view, old) = (tensor.view(), &tensor.sizes);
        let dims: Vec<i64> = (0..old.len() as i64).filter(|_| rng.bool()).collect();
        check_shows(view.flip(&dims).unwrap(), old, tensor, |mut index| {
            for dim in dims.iter().map(|&dim| dim as usize) {
                index[dim] = old[dim] - 1 - index[dim];
            }
            index
        });

        let (dim, mut sizes) = (rng.usize(..=old.len()), old.clone());
        sizes.insert(dim, 1);
        check_shows(view.unsqueeze(dim as i64).unwrap(), &sizes, tensor, |mut index| {
            index.remove(dim);
            index
        });

        let added = rng.usize(..3);
        let ones = std::iter::repeat_n(&1, added).chain(old);
        let sizes: Vec<_> =
            ones.map(|&size| if size == 1 { rng.usize(..4) } else { size }).collect();
        check_shows(view.broadcast_to(&sizes).unwrap(), &sizes, tensor, |index| {
            zip(&index[added..], old).map(|(i, size)| i % size).collect()
        });
    });
}

#[test]
fn a_reshape_succeeds_just_where_strides_can_show_it() {
    for_random_tensors(5, |rng, tensor| {
        let old: Vec<Vec<usize>> = indices(&tensor.sizes).collect();
        let mut sizes = vec![old.len()];
        for factor in [2, 3, 1, 2, 5] {
            let dim = rng.usize(..sizes.len());
            if sizes[dim].is_multiple_of(factor) && rng.bool() {
                sizes[dim] /= factor;
                sizes.insert(dim + rng.usize(..2), factor);
            }
        }
        let flat = |index: &[usize]| zip(index, &sizes).fold(0, |flat, (i, size)| flat * size + i);
        let offset = |index: &[usize]| -> isize {
            zip(&old[flat(index)], &tensor.strides).map(|(&i, stride)| i as isize * stride).sum()
        };
        let along = |dim: usize, i: usize| {
            let unit: Vec<_> = (0..sizes.len()).map(|at| usize::from(at == dim && i > 0)).collect();
            offset(&unit) * i as isize
        };
        let is_linear = indices(&sizes).all(|index| {
            offset(&index) == index.iter().enumerate().map(|(dim, &i)| along(dim, i)).sum()
        });
        let reshaped = tensor.view().reshape(&sizes);
        assert_eq!(reshaped.is_ok(), is_linear, "{:?} as {sizes:?}", tensor.view());
        if let Ok(reshaped) = reshaped {
            check_shows(reshaped, &sizes, tensor, |index| old[flat(&index)].clone());
        }
    });
}

#[test]
fn a_view_that_cannot_be_made_names_the_argument() {
    let view = TensorView::from_slice(&[0_u8; 6], &[2, 1, 3]).unwrap();
    let deepest = TensorView::from_slice(&[0_u8], &[1; 16]).unwrap();
    for (result, message) in [
        (view.slice(3, ..), "dim: expected a value from -3 to 2, found 3"),
        (view.slice_by(0, .., 0), "step: expected a value of at least 1, found 0"),
        (view.select(2, -4), "index: expected a value from -3 to 2, found -4"),
        (view.flip(&[0, -3]), "dims: expected each dimension at most once, found one twice"),
        (view.broadcast_to(&[2, 3]), "sizes: expected rank 3, found 2"),
        (view.broadcast_to(&[4, 2, 5, 6]), "sizes: expected size 3 in dimension 3, found 6"),
        (view.reshape(&[7]), "sizes: expected 6 elements, found 7"),
        (view.unsqueeze(4), "dim: expected a value from -4 to 3, found 4"),
        (deepest.unsqueeze(0), "self: expected at most 16 dimensions, found 17"),
    ] {
        assert_eq!(result.unwrap_err().to_string(), message);
    }
    assert_eq!(view.broadcast_to(&[2, usize::MAX, 3]).unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn the_allocation_counter_counts() {
    assert_eq!(count_allocations(|| std::hint::black_box(Box::new(1))).1, 1);
}

#[cfg(feature = "ndarray")]
mod with_ndarray {
    use etbridge::{TensorView, TensorViewMut};
    use ndarray::{Array, ArrayViewD, ArrayViewMutD, s};

    #[test]
    fn shared_views_go_both_ways_without_a_copy() {
        let array = Array::from_iter(0..60).into_shape_with_order((3, 4, 5)).unwrap();
        for part in [
            array.view(),
            array.t(),
            array.slice(s![..;-1, 1..;2, ..;-3]),
            array.slice(s![.., 2..2;-1, ..]),
        ] {
            let view = TensorView::try_from(part).unwrap().typed::<i32>().unwrap();
            assert!(view.iter().eq(part.iter().copied()));
            let back = ArrayViewD::from(view);
            assert_eq!((back.as_ptr(), back), (part.as_ptr(), part.into_dyn()));
        }
    }

    #[test]
    fn mutable_views_go_both_ways_if_they_have_no_gaps() {
        let mut array = Array::<i32, _>::zeros((2, 3));
        let mut view =
            TensorViewMut::try_from(array.view_mut().reversed_axes()).unwrap().typed().unwrap();
        view.assign(0..6).unwrap();
        ArrayViewMutD::from(view)[[2, 0]] = 9;
        assert_eq!(array, ndarray::array![[0, 2, 9], [1, 3, 5]]);
        assert!(TensorViewMut::try_from(array.slice_mut(s![.., ..2])).is_err());
        assert!(TensorViewMut::try_from(array.slice_mut(s![..;-1, ..])).is_err());
    }
}
