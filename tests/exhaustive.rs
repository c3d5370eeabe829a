//! Every `f32`, to every narrow float, on every SIMD level. It takes minutes:
//! `cargo test --release --test exhaustive -- --ignored`.
#![cfg(all(feature = "cast", feature = "alloc"))]

mod common;

use common::narrow::Narrow;
use etbridge::{Tensor, TensorView, cast};

#[test]
#[ignore = "sweeps 2^32 inputs"]
fn every_f32_rounds_to_the_nearest_narrow_float() {
    const BATCH: u32 = 1 << 16;
    for format in Narrow::all() {
        let mut out = Tensor::new(format.dtype);
        let encode = |value| format.encode(value, format.overflow);
        for first in (0..=u32::MAX).step_by(BATCH as usize) {
            let values: Vec<f32> = (0..BATCH).map(|step| f32::from_bits(first + step)).collect();
            // Rounding is monotonic, so where both ends of a batch agree, so does all between.
            let ends = [values[0], values[values.len() - 1]].map(encode);
            let expected: Vec<u16> = values
                .iter()
                .map(|&value| {
                    if ends[0] == ends[1] && !values[1].is_nan() { ends[0] } else { encode(value) }
                })
                .collect();
            common::for_each_level(|level| {
                cast(&TensorView::from_slice(&values, &[values.len()]).unwrap(), &mut out).unwrap();
                for (index, found) in format.read(out.view().as_bytes().unwrap()).enumerate() {
                    let value = values[index];
                    assert!(
                        format.agrees(expected[index], found),
                        "{value:e} to {} on {level}: {found:#x}",
                        format.dtype
                    );
                }
            });
        }
    }
}
