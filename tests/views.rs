//! Views: what they accept, and that they reach the elements they were given.

mod common;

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
    assert!(complex.reinterpret(D::Long).is_err() && complex.reinterpret(D::Int).is_err());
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
