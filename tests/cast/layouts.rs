//! Any strides in, any dim order out.

use etbridge::*;

use crate::common::*;

fn check_layouts<A: DType, B: DType>(seed: u64, value: fn(&mut Rng) -> A, convert: fn(A) -> B) {
    let rng = &mut Rng::with_seed(seed);
    for round in 0..400 {
        let sizes = random_sizes(
            rng,
            [2, 4, 6, MAX_RANK][round % 4],
            if round % 8 == 0 { 30_000 } else { 2000 },
        );
        let input = Strided::random(rng, &sizes, value);
        let mut out = Strided::random_dense(rng, &sizes, |_| B::ZERO);
        let (view, mut view_mut) = (input.view(), out.view_mut());
        without_allocating(|| cast(&view, &mut view_mut)).unwrap();
        let expected: Vec<B> = input.to_vec().into_iter().map(convert).collect();
        assert!(out.to_vec() == expected, "{:?} to {:?}", input.view(), out.view());
    }
}

#[test]
fn copies_of_each_element_size_keep_every_element_at_its_index() {
    check_layouts(1, |rng| rng.u8(..), |x| x);
    check_layouts(2, |rng| rng.i16(..), |x| x);
    check_layouts(3, |rng| rng.i32(..), |x| x);
    check_layouts(4, |rng| rng.u64(..), |x| x);
    check_layouts(5, Rng::bool, |x| x);
}

#[test]
fn a_cast_changes_layout_and_dtype_at_once() {
    check_layouts(6, |rng| rng.u8(..), f32::from);
    check_layouts(7, |rng| rng.i64(..), |x| x as i16);
    check_layouts(8, Rng::f32, f64::from);
    check_layouts(9, |rng| rng.i16(..), |x| x as i8);
}

#[test]
fn many_small_planes_change_layout_in_batches() {
    let (rng, sizes) = (&mut Rng::with_seed(12), [701, 2, 3]);
    let input = Strided::dense(&sizes, &[0, 1, 2], || rng.i32(..));
    let mut copied = Strided::dense(&sizes, &[0, 2, 1], || 0_i32);
    let mut widened = Strided::dense(&sizes, &[0, 2, 1], || 0_i64);
    cast(&input.view(), &mut copied.view_mut()).unwrap();
    cast(&input.view(), &mut widened.view_mut()).unwrap();
    assert!(copied.to_vec() == input.data);
    assert!(widened.to_vec().into_iter().eq(input.data.iter().map(|&x| i64::from(x))));
}

#[test]
fn transposes_are_right_at_every_size_around_a_tile() {
    fn check<T: DType>() {
        let sides = || (1..=18).chain([31, 33, 64, 130]);
        for (rows, columns) in sides().flat_map(|rows| sides().map(move |columns| (rows, columns)))
        {
            let input: Vec<T> =
                (0..rows * columns).map(|i| T::from_f64((i % 251) as f64)).collect();
            let mut out = vec![T::ZERO; input.len()];
            let view = TensorView::from_slice(&input, &[rows, columns]).unwrap();
            permute_copy(&view, &[-1, 0], &mut out[..]).unwrap();
            assert!(
                (0..out.len()).all(|i| out[i] == input[i % rows * columns + i / rows]),
                "{rows} by {columns}"
            );
        }
    }
    for_each_level(|_| {
        [check::<u8>, check::<u16>, check::<f32>, check::<f64>].iter().for_each(|check| check())
    });
}

#[test]
fn permute_copy_reorders_the_dimensions() {
    let rng = &mut Rng::with_seed(10);
    for _ in 0..300 {
        let sizes = random_sizes(rng, 6, 3000);
        let input = Strided::random(rng, &sizes, |rng| rng.i32(..));
        let order = random_order(rng, sizes.len());
        let dims: Vec<i64> =
            order.iter().map(|&dim| dim as i64 - rng.i64(0..2) * sizes.len() as i64).collect();
        let mut out = Strided::random_dense(
            rng,
            &order.iter().map(|&dim| sizes[dim]).collect::<Vec<_>>(),
            |_| 0,
        );
        permute_copy(&input.view(), &dims, &mut out.view_mut()).unwrap();
        for index in indices(&sizes) {
            assert_eq!(
                out.at(&order.iter().map(|&dim| index[dim]).collect::<Vec<_>>()),
                input.at(&index)
            );
        }
    }
}

#[test]
fn tensors_large_enough_for_threads_are_converted_whole() {
    let (rng, sizes) = (&mut Rng::with_seed(11), [3, 67, 33, 65]);
    let input = Strided::dense(&sizes, &[0, 1, 2, 3], || rng.i32(..));
    let expected: Vec<i64> = input.data.iter().map(|&x| x.into()).collect();
    for order in [[0, 1, 2, 3], [0, 2, 3, 1], [3, 2, 1, 0], [2, 0, 1, 3]] {
        let mut out = Strided::dense(&sizes, &order, || 0_i64);
        cast(&input.view(), &mut out.view_mut()).unwrap();
        assert!(out.to_vec() == expected, "{order:?}");
    }
}

#[test]
fn bool_bytes_become_zeros_and_ones() {
    let input = TensorView::from_bytes(ET_ScalarType::Bool, &[0, 2, 255, 1], &[2, 2]).unwrap();
    let mut out = [false; 4];
    permute_copy(&input, &[1, 0], &mut out).unwrap();
    assert_eq!(bytemuck::cast_slice::<bool, u8>(&out), [0, 1, 1, 1]);

    let mut bytes = [0; 600];
    bytes[599] = 2;
    let input = TensorView::from_bytes(ET_ScalarType::Bool, &bytes, &[20, 30]).unwrap();
    let mut out = Tensor::new(ET_ScalarType::Bool);
    permute_copy(&input, &[1, 0], &mut out).unwrap();
    assert_eq!(out.view().as_bytes().unwrap()[598..], [0, 1]);
}
