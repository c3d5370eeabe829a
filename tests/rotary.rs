//! The rotary embedding, against its formula for each element.
#![cfg(all(feature = "attention", feature = "std"))]

mod common;

use common::{Rng, Strided, indices, random_sizes, same, without_allocating_on};
use etbridge::{Pairs, rotary};

#[test]
fn any_layout_gives_the_bits_of_the_formula() {
    let rng = &mut Rng::with_seed(1);
    let number = |rng: &mut Rng| rng.f32() * 4.0 - 2.0;
    for _ in 0..400 {
        let (leading, half) = (random_sizes(rng, 3, 30), rng.usize(1..40));
        let pairs = if rng.bool() { Pairs::Halves } else { Pairs::Neighbours };
        let sizes = [&leading[..], &[2 * half + rng.usize(..3)]].concat();
        let input = Strided::random(rng, &sizes, number);
        let entries = half * rng.usize(1..=2);
        let [cos, sin] = [(); 2].map(|()| {
            let kept = &leading[rng.usize(..=leading.len())..];
            let own = kept.iter().map(|&size| if rng.bool() { size } else { 1 });
            let own = Vec::from_iter(own.chain([entries]));
            Strided::random(rng, &own, number)
        });
        let mut out = Strided::random_dense(rng, &sizes, |_| f32::NAN);
        let (views, mut target) = ([&input, &cos, &sin].map(Strided::view), out.view_mut());
        let [x, c, s] = &views;
        without_allocating_on(x.len(), || rotary(x, c, s, 2 * half, pairs, &mut target)).unwrap();

        for index in indices(&sizes) {
            let (&column, row) = index.split_last().unwrap();
            let at = |tensor: &Strided<f32>, column: usize| {
                let index = [row, &[column]].concat();
                let own = index[index.len() - tensor.sizes.len()..].iter().zip(&tensor.sizes);
                tensor.at(&Vec::from_iter(own.map(|(at, size)| at % size)))
            };
            let (pair, partner) = match pairs {
                Pairs::Halves => (column % half, (column + half) % (2 * half)),
                Pairs::Neighbours => (column / 2, column ^ 1),
            };
            let entry = if entries == half { pair } else { column };
            let sign = if partner > column { -1.0 } else { 1.0 };
            let turned =
                at(&input, column) * at(&cos, entry) + sign * at(&input, partner) * at(&sin, entry);
            let expected = if column < 2 * half { turned } else { at(&input, column) };
            assert!(same(out.at(&index), expected), "{pairs:?} of {sizes:?} at {index:?}");
        }
    }
}
