//! Quantized embeddings.

use etbridge::*;

use crate::common::{Rng, Strided, for_each_level, indices, random_sizes, same};
use crate::oracle::{noise, scale};

fn rows_are_dequantized<S: DType, I: DType, R: DType>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for_each_level(|_| {
        for round in 0..60 {
            let (bits, rows) = ([8, 4, 2][round % 3], rng.usize(1..6));
            let per_byte = 8 / bits as usize;
            let (most_bytes, most_indices) = [(40, 30), (3000, 3), (3, 2000)][rng.usize(..3)];
            let bytes = if round == 0 { 3001 } else { rng.usize(1..=most_bytes) };
            let width = bytes * per_byte;
            let divisors: Vec<usize> =
                (1..=width).filter(|count| width.is_multiple_of(*count)).collect();
            let groups = divisors[rng.usize(..divisors.len())];
            let counts = if groups == 1 && rng.bool() { vec![rows] } else { vec![rows, groups] };
            // The first is large enough for threads.
            let mut sizes = if round == 0 { vec![80] } else { random_sizes(rng, 3, most_indices) };

            let weight = Strided::random(rng, &[rows, bytes], noise::<u8>);
            let scales = Strided::random(rng, &counts, scale::<S>);
            let zeros = Strided::random(rng, &counts, |rng| S::from_f64(rng.f64() * 9.0));
            let chosen = Strided::random(rng, &sizes, |rng| I::from_f64(rng.usize(..rows) as f64));
            sizes.push(width);
            let mut out = Strided::random_dense(rng, &sizes, |_| R::ONE);
            let zero_view = rng.bool().then(|| zeros.view());
            quantized_embedding(
                &weight.view(),
                bits,
                &scales.view(),
                zero_view.as_ref(),
                &chosen.view(),
                &mut out.view_mut(),
            )
            .unwrap();

            for index in indices(&sizes) {
                let (&column, place) = index.split_last().unwrap();
                let row = chosen.at(place).to_f64() as usize;
                let byte = i32::from(weight.at(&[row, column / per_byte]));
                let code = match bits {
                    8 => byte,
                    4 => [byte / 16, byte % 16][column % 2] - 8,
                    _ => (byte >> (column % 4 * 2)) % 4 - 2,
                };
                let group = &[row, column / (width / groups)][..counts.len()];
                let zero = zero_view.map_or(0.0, |_| zeros.at(group).to_f64() as f32);
                let expected = (code as f32 - zero) * scales.at(group).to_f64() as f32;
                assert!(
                    same(out.at(&index), R::from_f64(expected.into())),
                    "{bits} bits, {counts:?}, {sizes:?} at {index:?}"
                );
            }
        }
    });
}

#[test]
fn every_width_group_and_layout() {
    rows_are_dequantized::<f32, i64, f32>(1);
    rows_are_dequantized::<f16, i32, bf16>(2);
    rows_are_dequantized::<f64, i64, f64>(3);
}

#[test]
fn many_short_rows_of_each_length() -> Result<(), Error> {
    let rng = &mut Rng::with_seed(4);
    for (width, groups) in (1..=17).flat_map(|width| [(width, 1), (width, width)]) {
        let weight: Vec<i8> = (0..7 * width).map(|_| rng.i8(..)).collect();
        let scales: Vec<f32> = (0..7 * groups).map(|_| rng.f32()).collect();
        let chosen: Vec<i64> = (0..300).map(|_| rng.i64(0..7)).collect();
        let mut out = vec![0.0_f32; chosen.len() * width];
        quantized_embedding(
            &TensorView::from_slice(&weight, &[7, width])?,
            8,
            &TensorView::from_slice(&scales, &[7, groups])?,
            None,
            &TensorView::from_slice(&chosen, &[300])?,
            &mut out[..],
        )?;
        for (place, found) in out.into_iter().enumerate() {
            let at = chosen[place / width] as usize * width + place % width;
            assert_eq!(found, f32::from(weight[at]) * scales[at / (width / groups)], "{width}");
        }
    }
    Ok(())
}

#[test]
fn a_bad_call_writes_nothing() -> Result<(), Error> {
    let weight = TensorView::from_slice(&[1_i8, 2], &[2, 1])?;
    let scales = TensorView::from_slice(&[1.0_f32; 2], &[2])?;
    let mut out = [7.0_f32; 2];
    let mut refusal = |bits, indices: TensorView| {
        quantized_embedding(&weight, bits, &scales, None, &indices, &mut out)
            .unwrap_err()
            .to_string()
    };
    let good = TensorView::from_slice(&[0, 1], &[2])?;
    assert_eq!(
        refusal(8, TensorView::from_slice(&[0, 2], &[2])?),
        "indices: expected a value from 0 to 1, found 2"
    );
    assert_eq!(refusal(3, good), "bits: expected 8, 4 or 2");
    assert_eq!(refusal(4, good), "weight: expected Byte, found Char");
    assert_eq!(
        refusal(8, TensorView::from_slice(&[0], &[1; 16])?),
        "out: expected at most 16 dimensions, found 17"
    );
    assert_eq!(out, [7.0; 2]);
    Ok(())
}
