//! Tables, sums and products of codes against their definitions, on every SIMD level.

use etbridge::{Coding, TensorView, add_int8, lookup_int8, mul_int8};

use crate::common::{Rng, for_each_level};

fn bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| random.u8(..)).collect()
}

fn row<T: etbridge::DType>(data: &[T]) -> TensorView<'_> {
    TensorView::from_slice(data, &[data.len()]).unwrap()
}

#[test]
fn a_lookup_gives_the_entry_of_each_byte() {
    let random = &mut Rng::with_seed(1);
    for len in 0..200 {
        let (input, table) = (bytes(random, len), bytes(random, 256));
        let expected = Vec::from_iter(input.iter().map(|&byte| table[usize::from(byte)]));
        for_each_level(|_| {
            let mut out = vec![0_u8; len];
            lookup_int8(&row(&input), &row(&table), &mut out[..]).unwrap();
            assert_eq!(out, expected);
        });
    }
}

macro_rules! arithmetic {
    ($name:ident, $own:ty, $other:ty) => {
        #[test]
        fn $name() {
            let random = &mut Rng::with_seed(2);
            for len in 0..200 {
                let x = Vec::from_iter(bytes(random, len).into_iter().map(|byte| byte as $own));
                let y = Vec::from_iter(bytes(random, len).into_iter().map(|byte| byte as $other));
                let [zero, out_zero, a, b] = [(); 4].map(|()| i64::from(random.u8(..) as $own));
                let left = Coding { scale: random.f32() / 8.0, zero_point: zero };
                let zero_point = (random.u8(..) as $other).into();
                let right = Coding { scale: random.f32() / 4.0 - 0.1, zero_point };
                // With the least of these, most results are too large for 16 bits.
                let scale = (random.f32() + 0.1) * [1.0, 0.2, 1e-6][len % 3];
                let result = Coding { scale, zero_point: out_zero }.clamped(a.min(b), a.max(b));
                let expected = |combine: fn(f32, f32) -> f32| {
                    let value = |code: i64, of: Coding| (code - of.zero_point) as f32 * of.scale;
                    Vec::from_iter(x.iter().zip(&y).map(|(&x, &y)| {
                        let both = combine(value(x.into(), left), value(y.into(), right));
                        let steps = (both * (1.0 / scale)).round_ties_even() as i64;
                        (steps + out_zero).clamp(a.min(b), a.max(b)) as $own
                    }))
                };
                for_each_level(|_| {
                    let (x, y, mut out) = (&row(&x), &row(&y), vec![0; len]);
                    add_int8((x, left), (y, right), result, &mut out[..] as &mut [$own]).unwrap();
                    assert_eq!(out, expected(|a, b| a + b));
                    mul_int8((x, left), (y, right), result, &mut out[..]).unwrap();
                    assert_eq!(out, expected(|a, b| a * b));
                });
            }
        }
    };
}

arithmetic!(signed_sums_and_products_take_each_step_in_f32, i8, u8);
arithmetic!(unsigned_sums_and_products_take_each_step_in_f32, u8, i8);
