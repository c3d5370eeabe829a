//! The operations that are a view and a copy.

use std::iter::zip;

use bytemuck::Pod;
use etbridge::{DType, ET_ScalarType, Tensor, TensorView};

use crate::common::{Rng, Strided, random_sizes};
use crate::{check_gives, for_each_size, noise};

fn random_tensor<T: DType + Pod>(rng: &mut Rng) -> Strided<T> {
    let mut sizes = random_sizes(rng, 3, 40);
    sizes.push(rng.usize(1..70));
    Strided::random(rng, &sizes, noise)
}

fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

#[test]
fn expanding_and_repeating_tile_the_input() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let mut old = random_sizes(rng, 3, 30);
        old.insert(rng.usize(..=old.len()), 1);
        let input = Strided::random(rng, &old, noise::<T>);
        let added = rng.usize(..2);
        let padded = [&vec![1; added][..], &old].concat();
        let tiled = |index: Vec<usize>| {
            input.at(&zip(&index[added..], &old).map(|(i, size)| i % size).collect::<Vec<_>>())
        };
        let repeats: Vec<usize> = padded.iter().map(|_| rng.usize(1..4)).collect();
        let sizes: Vec<usize> = zip(&padded, &repeats).map(|(size, times)| size * times).collect();
        let (view, repeats) = (input.view(), signed(&repeats));
        check_gives(rng, &sizes, |out| etbridge::repeat(&view, &repeats, out), tiled);

        let mut sizes = padded;
        for (dim, size) in
            sizes.iter_mut().enumerate().rev().filter(|(_, size)| **size == 1).take(2)
        {
            *size = rng.usize(..if dim == 0 { 5 } else { 45 });
        }
        let expanded = signed(&sizes);
        check_gives(rng, &sizes, |out| etbridge::expand_copy(&view, &expanded, out), tiled);
    }
    for_each_size!(25, test);
}

#[test]
fn a_repeat_may_take_more_loops_than_a_view_has_dimensions() {
    let rng = &mut Rng::with_seed(1);
    let input = Strided::random_dense(rng, &[2; 9], noise::<u8>);
    let (view, repeats) = (input.view(), [1, 2, 2, 2, 2, 2, 2, 2, 2]);
    let tiled = |index: Vec<usize>| input.at(&index.iter().map(|i| i % 2).collect::<Vec<_>>());
    let sizes = repeats.map(|times| 2 * times as usize);
    check_gives(rng, &sizes, |out| etbridge::repeat(&view, &repeats, out), tiled);
}

#[test]
fn slices_selections_and_flips_copy_what_they_name() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let input = random_tensor::<T>(rng);
        let (view, mut sizes) = (input.view(), input.sizes.clone());
        let dim = if rng.bool() { sizes.len() - 1 } else { rng.usize(..sizes.len()) };
        let (named, size) = (dim as i64, sizes[dim]);
        let with = |mut index: Vec<usize>, place: &dyn Fn(usize) -> usize| {
            index[dim] = place(index[dim]);
            input.at(&index)
        };
        let flipped = |index| with(index, &|i| size - 1 - i);
        check_gives(rng, &sizes, |out| etbridge::flip(&view, &[named], out), flipped);

        let (start, step) = (rng.usize(..=size.min(2)), rng.usize(1..4));
        sizes[dim] = (start..size).step_by(step).len();
        check_gives(
            rng,
            &sizes,
            |out| etbridge::slice_copy(&view, named, start as i64.., step as i64, out),
            |index| with(index, &|i| start + i * step),
        );
        if sizes.remove(dim) > 0 {
            let selected =
                |index: Vec<_>| input.at(&[&index[..dim], &[start], &index[dim..]].concat());
            check_gives(
                rng,
                &sizes,
                |out| etbridge::select_copy(&view, named, start as i64, out),
                selected,
            );
        }
    }
    for_each_size!(40, test);
}

#[test]
fn a_view_has_the_elements_in_row_major_order() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let input = random_tensor::<T>(rng);
        let (view, elements, mut sizes) = (input.view(), input.to_vec(), input.sizes.clone());
        rng.shuffle(&mut sizes);
        let place = |index: Vec<usize>| zip(index, &sizes).fold(0, |at, (i, size)| at * size + i);
        let given = signed(&sizes);
        check_gives(
            rng,
            &sizes,
            |out| etbridge::view_copy(&view, &given, out),
            |i| elements[place(i)],
        );
    }
    for_each_size!(20, test);
}

#[test]
fn a_scatter_replaces_only_the_part_that_it_names() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let input = random_tensor::<T>(rng);
        let (dim, step) = (rng.usize(..input.sizes.len()), rng.usize(1..4));
        let (start, mut sizes) = (rng.usize(..=input.sizes[dim].min(2)), input.sizes.clone());
        sizes[dim] = (start..sizes[dim]).step_by(step).len();
        let src = Strided::random(rng, &sizes, noise::<T>);
        let (view, new) = (input.view(), src.view());
        check_gives(
            rng,
            &input.sizes,
            |out| {
                etbridge::slice_scatter(&view, &new, dim as i64, start as i64.., step as i64, out)
            },
            |mut index| match index[dim].checked_sub(start).filter(|past| past % step == 0) {
                Some(past) => {
                    index[dim] = past / step;
                    src.at(&index)
                }
                None => input.at(&index),
            },
        );
    }
    for_each_size!(20, test);
}

#[test]
fn cat_joins_what_split_cuts() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let whole = random_tensor::<T>(rng);
        let dim = rng.usize(..whole.sizes.len());
        let mut cuts: Vec<_> =
            (0..[0, 1, 3, 40][rng.usize(..4)]).map(|_| rng.usize(..=whole.sizes[dim])).collect();
        cuts.extend([0, whole.sizes[dim]]);
        cuts.sort();
        let lens: Vec<usize> = cuts.windows(2).map(|ends| ends[1] - ends[0]).collect();
        let part = |&len: &usize| {
            let sizes = [&whole.sizes[..dim], &[len], &whole.sizes[dim + 1..]].concat();
            Strided::random_dense(rng, &sizes, noise::<T>)
        };
        let mut parts: Vec<_> = lens.iter().map(part).collect();
        let mut outs: Vec<_> = parts.iter_mut().map(Strided::view_mut).collect();
        etbridge::split_with_sizes_copy(&whole.view(), &signed(&lens), dim as i64, &mut outs[..])
            .unwrap();
        for (part, start) in zip(&parts, cuts) {
            for mut index in crate::indices(&part.sizes) {
                let found = part.at(&index);
                index[dim] += start;
                assert!(crate::same(found, whole.at(&index)));
            }
        }
        let views: Vec<_> = parts.iter().map(Strided::view).collect();
        check_gives(
            rng,
            &whole.sizes,
            |out| etbridge::cat(&views, dim as i64, out),
            |i| whole.at(&i),
        );
    }
    for_each_size!(20, test);
}

#[test]
fn a_split_that_fails_changes_none_of_its_outs() {
    let row = TensorView::from_slice(&[0.5_f32, 1.5], &[2]).unwrap();
    let mut outs = [ET_ScalarType::Float, ET_ScalarType::Int].map(Tensor::new);
    let error = etbridge::split_with_sizes_copy(&row, &[1, 1], 0, &mut outs[..]).unwrap_err();
    assert_eq!(error.to_string(), "out: expected dtype Float, found Int");
    assert!(outs[0].view().is_empty());
}

#[test]
fn every_operation_leaves_bools_that_are_zero_or_one() {
    let stray = TensorView::from_bytes(ET_ScalarType::Bool, &[7, 0], &[2]).unwrap();
    let order = TensorView::from_slice(&[0, 1], &[2]).unwrap();
    let operations: [&dyn Fn(&mut etbridge::TensorViewMut) -> _; 6] = [
        &|out| etbridge::flip(&stray, &[], out),
        &|out| etbridge::repeat(&stray, &[1], out),
        &|out| etbridge::cat(&[stray.slice(0, ..1)?, stray.slice(0, 1..)?], 0, out),
        &|out| etbridge::index_select(&stray, 0, &order, out),
        &|out| {
            etbridge::index_put(
                &stray,
                &[Some(order.slice(0, 1..)?)],
                &stray.slice(0, 1..)?,
                false,
                out,
            )
        },
        &|out| etbridge::index_put_in_place(out, &[Some(order)], &stray, false),
    ];
    for operation in operations {
        let mut bytes = [0, 1];
        let out = etbridge::TensorViewMut::from_bytes(ET_ScalarType::Bool, &mut bytes, &[2]);
        operation(&mut out.unwrap()).unwrap();
        assert_eq!(bytes, [1, 0]);
    }
}
