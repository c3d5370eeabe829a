//! The operations that take indices.

use std::iter::zip;

use bytemuck::Pod;
use etbridge::{BagMode, Bags, DType, TensorView, TensorViewMut};

use crate::common::{Rng, Strided, indices, random_sizes, without_allocating};
use crate::{check_gives, for_each_size, noise};

/// Some items of an index list.
enum Item {
    Integers(Strided<i64>),
    Mask(Strided<bool>),
}

/// Indices, and the sizes that they have.
type Chosen = (Vec<i64>, Vec<usize>);

/// A list of indices into a tensor, with all that it names worked out.
struct Indexing {
    items: Vec<Option<Item>>,
    sizes: Vec<usize>,
    /// For each dimension of the tensor, its indices and their sizes, if it has any.
    chosen: Vec<Option<Chosen>>,
    /// The dimensions of the result that the indices broadcast to.
    picked: std::ops::Range<usize>,
}

impl Indexing {
    fn random(rng: &mut Rng, old: &[usize]) -> Self {
        let (mut items, mut chosen) = (Vec::new(), Vec::new());
        // A mask settles the last size that the others broadcast to.
        let mask_dim = rng.usize(..3 * old.len());
        let mask_sizes = old.get(mask_dim..old.len().min(mask_dim + rng.usize(1..3)));
        let mask_sizes = mask_sizes.filter(|sizes| !sizes.is_empty());
        let mut mask = mask_sizes.map(|sizes| Strided::random(rng, sizes, Rng::bool));
        let trues: Option<Vec<_>> =
            mask.as_ref().map(|mask| indices(&mask.sizes).filter(|index| mask.at(index)).collect());
        let mut common = random_sizes(rng, 2, 6);
        common.push(trues.as_ref().map_or(rng.usize(1..30), Vec::len));
        while chosen.len() < old.len() {
            let size = old[chosen.len()] as i64;
            if let Some(mask) = mask.take_if(|_| chosen.len() == mask_dim) {
                let trues = trues.as_ref().unwrap();
                for dim in 0..mask.sizes.len() {
                    let column = trues.iter().map(|index| index[dim] as i64).collect();
                    chosen.push(Some((column, vec![trues.len()])));
                }
                items.push(Some(Item::Mask(mask)));
            } else if rng.bool() {
                let own = &common[rng.usize(..=common.len())..];
                let own: Vec<_> =
                    own.iter().map(|&n| if rng.u8(..4) == 0 { 1 } else { n }).collect();
                let integers = Strided::random(rng, &own, |rng| rng.i64(-size..size));
                chosen.push(Some((integers.to_vec(), own)));
                items.push(Some(Item::Integers(integers)));
            } else {
                chosen.push(None);
                items.push(None);
            }
        }

        let taken: Vec<usize> = (0..old.len()).filter(|&dim| chosen[dim].is_some()).collect();
        let rank = chosen.iter().flatten().map(|(_, own)| own.len()).max().unwrap_or(0);
        let mut shared = vec![1; rank];
        for (_, own) in chosen.iter().flatten() {
            let sizes = zip(&mut shared[rank - own.len()..], own);
            sizes.filter(|(_, own)| **own != 1).for_each(|(size, &own)| *size = own);
        }
        let are_adjacent = taken.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let at = taken.first().copied().filter(|_| are_adjacent).unwrap_or(0);
        let mut sizes: Vec<_> =
            zip(old, &chosen).filter(|(_, c)| c.is_none()).map(|(&n, _)| n).collect();
        sizes.splice(at..at, shared);
        Self { items, sizes, chosen, picked: at..at + rank }
    }

    fn views(&self) -> Vec<Option<TensorView<'_>>> {
        fn view(item: &Item) -> TensorView<'_> {
            match item {
                Item::Integers(integers) => integers.view(),
                Item::Mask(mask) => mask.view(),
            }
        }
        self.items.iter().map(|item| item.as_ref().map(view)).collect()
    }

    /// The index in a tensor of sizes `old` that `index` of the result stands for.
    fn source(&self, old: &[usize], mut index: Vec<usize>) -> Vec<usize> {
        let picked: Vec<usize> = index.drain(self.picked.clone()).collect();
        let mut kept = index.into_iter();
        let place = |(chosen, &size): (&Option<Chosen>, &usize)| {
            let Some((values, own)) = chosen else { return kept.next().unwrap() };
            let index = zip(&picked[picked.len() - own.len()..], own);
            values[index.fold(0, |flat, (i, n)| flat * n + i % n)].rem_euclid(size as i64) as usize
        };
        zip(&self.chosen, old).map(place).collect()
    }
}

fn random_shape(rng: &mut Rng) -> Vec<usize> {
    let mut sizes = random_sizes(rng, 3, 30);
    sizes.push(rng.usize(1..12));
    sizes.iter().map(|&size| size.max(1)).collect()
}

#[test]
fn index_takes_what_integers_and_masks_name() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let old = random_shape(rng);
        let (input, indexing) =
            (Strided::random(rng, &old, noise::<T>), Indexing::random(rng, &old));
        let (view, list) = (input.view(), indexing.views());
        let named = |index| input.at(&indexing.source(&old, index));
        check_gives(rng, &indexing.sizes, |out| etbridge::index(&view, &list, out), named);
    }
    for_each_size!(40, test);
}

#[test]
fn index_put_keeps_the_last_value_or_adds_in_order() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..400 {
        let old = random_shape(rng);
        let mut target = Strided::random_dense(rng, &old, Rng::f32);
        let (indexing, accumulate) = (Indexing::random(rng, &old), rng.bool());
        let skipped = rng.usize(..=indexing.sizes.len()) * rng.usize(..2);
        let values = Strided::random(rng, &indexing.sizes[skipped..], Rng::f32);
        let flat = |index: &[usize]| zip(index, &old).fold(0, |flat, (i, size)| flat * size + i);
        let mut expected = target.to_vec();
        for index in indices(&indexing.sizes) {
            let value = values.at(&index[skipped..]);
            let element = &mut expected[flat(&indexing.source(&old, index))];
            *element = if accumulate { *element + value } else { value };
        }
        let (view, list, values) = (target.view(), indexing.views(), values.view());
        let put =
            |out: &mut TensorViewMut| etbridge::index_put(&view, &list, &values, accumulate, out);
        check_gives(rng, &old, put, |index| expected[flat(&index)]);
        let mut view = target.view_mut();
        without_allocating(|| etbridge::index_put_in_place(&mut view, &list, &values, accumulate))
            .unwrap();
        assert_eq!(target.to_vec(), expected);
    }
}

#[test]
fn embedding_index_select_and_gather_take_what_they_name() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let old = random_shape(rng);
        let (input, dim) = (Strided::random(rng, &old, noise::<T>), rng.usize(..old.len()));
        let (view, len) = (input.view(), old[dim] as i32);
        let with = |mut index: Vec<usize>, chosen: i32| {
            index[dim] = chosen as usize;
            input.at(&index)
        };

        let mut sizes = old.clone();
        sizes[dim] = rng.usize(..20);
        let list = Strided::random(rng, &sizes[dim..=dim], |rng| rng.i32(0..len));
        let (chosen, named) =
            (list.view(), |index: Vec<_>| with(index.clone(), list.at(&[index[dim]])));
        check_gives(
            rng,
            &sizes,
            |out| etbridge::index_select(&view, dim as i64, &chosen, out),
            named,
        );

        sizes.iter_mut().for_each(|size| *size -= rng.usize(..=*size / 2));
        let each = Strided::random(rng, &sizes, |rng| rng.i32(0..len));
        let (chosen, named) = (each.view(), |index: Vec<_>| with(index.clone(), each.at(&index)));
        check_gives(rng, &sizes, |out| etbridge::gather(&view, dim as i64, &chosen, out), named);

        let width = rng.usize(..40);
        let weight = Strided::random(rng, &[len as usize, width], noise::<T>);
        let (view, rank) = (weight.view(), sizes.len());
        let named = |index: Vec<_>| weight.at(&[each.at(&index[..rank]) as usize, index[rank]]);
        sizes.push(width);
        check_gives(rng, &sizes, |out| etbridge::embedding(&view, &chosen, out), named);
    }
    for_each_size!(15, test);
}

#[test]
fn long_lists_with_stretches_of_neighbours_are_taken_whole() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let (mut chosen, len) = (Vec::new(), rng.usize(1..2500));
        while chosen.len() < len {
            let (start, times) = (rng.i64(0..50), rng.usize(1..4));
            chosen.extend((start..start + rng.i64(1..50)).flat_map(|index| vec![index; times]));
        }
        let cell = [1, 1, 3][rng.usize(..3)];
        let input = Strided::dense(&[3, 100, cell], &[0, 1, 2], || noise::<T>(rng));
        let list = TensorView::from_slice(&chosen, &[chosen.len()]).unwrap();
        let mut out = vec![T::zeroed(); 3 * chosen.len() * cell];
        etbridge::index_select(&input.view(), 1, &list, &mut out[..]).unwrap();
        for (found, index) in zip(out, indices(&[3, chosen.len(), cell])) {
            assert!(crate::same(found, input.at(&[index[0], chosen[index[1]] as usize, index[2]])));
        }
    }
    for_each_size!(4, test);
}

#[test]
fn a_mask_is_followed_across_batches_rows_and_threads() {
    let rng = &mut Rng::with_seed(2);
    let input = Strided::random_dense(rng, &[4, 30_000], noise::<i64>);
    let mask = Strided::random_dense(rng, &[30_000], |rng| rng.u8(..8) > 0);
    let trues: Vec<usize> = (0..30_000).filter(|&index| mask.data[index]).collect();
    let rows = TensorView::from_slice(&[2, 0, 3], &[3, 1]).unwrap();
    let (view, list) = (input.view(), [Some(rows), Some(mask.view())]);
    for _ in 0..4 {
        let named = |index: Vec<usize>| input.at(&[[2, 0, 3][index[0]], trues[index[1]]]);
        check_gives(rng, &[3, trues.len()], |out| etbridge::index(&view, &list, out), named);
    }
}

#[test]
fn the_first_bad_index_is_named_and_nothing_is_written() {
    let input = TensorView::from_slice(&[1_u8; 5], &[5]).unwrap();
    crate::for_each_level(|_| {
        for (place, bad) in [(0, 5), (17, -6), (2998, i64::MIN), (1024, i64::MAX)] {
            let mut chosen = vec![4; 3000];
            (chosen[place], chosen[2999]) = (bad, 77);
            let chosen = TensorView::from_slice(&chosen, &[3000]).unwrap();
            let message =
                |name, min| format!("{name}: expected a value from {min} to 4, found {bad}");
            let mut out = [0_u8; 3000];
            let error = etbridge::index(&input, &[Some(chosen)], &mut out).unwrap_err();
            assert_eq!(error.to_string(), message("indices", -5));
            let error = etbridge::gather(&input, 0, &chosen, &mut out).unwrap_err();
            assert_eq!(error.to_string(), message("index", 0));
            let mut cache = TensorViewMut::from_slice(&mut out[..5], &[5]).unwrap();
            let value = input.select(0, 0).unwrap();
            let error = etbridge::index_put_in_place(&mut cache, &[Some(chosen)], &value, false);
            assert_eq!(error.unwrap_err().to_string(), message("indices", -5));
            assert_eq!(out, [0; 3000]);
        }
    });
}

#[test]
fn scatters_take_their_indices_in_order() {
    let rng = &mut Rng::with_seed(7);
    for _ in 0..100 {
        let mut sizes = random_sizes(rng, 3, 30);
        let dim = rng.usize(..=sizes.len());
        sizes.insert(dim, rng.usize(1..9));
        let mut fewer: Vec<_> = sizes.iter().map(|&size| rng.usize(size.min(1)..=size)).collect();
        fewer[dim] = rng.usize(1..60);
        let more: Vec<_> = fewer.iter().map(|size| size + rng.usize(..2)).collect();
        let [input, src] = [&sizes, &more].map(|sizes| Strided::random(rng, sizes, noise::<i32>));
        let index = Strided::random(rng, &fewer, |rng| rng.i64(0..sizes[dim] as i64));
        let named = |mut at: Vec<usize>| {
            let wanted = at[dim] as i64;
            let (index, src) = (&index, &src);
            (0..fewer[dim]).filter_map(move |place| {
                at[dim] = place;
                let is_inside = zip(&at, &index.sizes).all(|(at, size)| at < size);
                (is_inside && index.at(&at) == wanted).then(|| src.at(&at))
            })
        };
        let (view, places, values) = (input.view(), index.view(), src.view());
        let last = |at: Vec<usize>| named(at.clone()).next_back().unwrap_or(input.at(&at));
        check_gives(
            rng,
            &sizes,
            |out| etbridge::scatter(&view, dim as i64, &places, &values, out),
            last,
        );
        let sum = |at: Vec<usize>| named(at.clone()).fold(input.at(&at), i32::wrapping_add);
        check_gives(
            rng,
            &sizes,
            |out| etbridge::scatter_add(&view, dim as i64, &places, &values, out),
            sum,
        );
    }
}

#[test]
fn bags_are_summed_in_order_in_any_layout() {
    let rng = &mut Rng::with_seed(8);
    crate::for_each_level(|_| {
        for width in [1, 17, 300] {
            let weight = Strided::random(rng, &[9, width], Rng::f32);
            let rows = Strided::random(rng, &[200], |rng| rng.i32(0..9));
            let (factors, starts) = (Strided::random(rng, &[200], Rng::f32), [0, 3, 3, 200]);
            let (table, scales) = (weight.view(), factors.view());
            let (indices, offsets) =
                (&rows.view(), &TensorView::from_slice(&starts, &[4]).unwrap());
            let bags = Bags { indices, offsets, include_last_offset: true, padding: Some(2) };
            let sum = |at: Vec<usize>| {
                let places = (starts[at[0]]..starts[at[0] + 1]).map(|place| [place as usize]);
                let term = |place: [usize; 1]| {
                    weight.at(&[rows.at(&place) as usize, at[1]]) * factors.at(&place)
                };
                places.filter(|place| rows.at(place) != 2).fold(0.0, |sum, place| sum + term(place))
            };
            let mode = BagMode::Sum(Some(&scales));
            check_gives(
                rng,
                &[3, width],
                |out| etbridge::embedding_bag(&table, bags, mode, out),
                sum,
            );
        }
    });
}
