//! `QUInt4x2` and `QUInt2x4`.

use etbridge::ET_ScalarType as Dtype;
use etbridge::*;

use crate::common::{Rng, Strided, for_each_level, random_sizes};

fn packed(dtype: Dtype, values: &TensorView, bytes: usize) -> Result<Vec<u8>, Error> {
    let mut data = vec![0xaa; bytes];
    pack_quantized(values, &mut TensorViewMut::from_bytes(dtype, &mut data, &[bytes])?)?;
    Ok(data)
}

/// The bytes are `torch.quantize_per_tensor(x, 1, 0, dtype).int_repr()`. Rows are not padded.
#[test]
fn the_bit_order_is_pytorchs() -> Result<(), Error> {
    let values = TensorView::from_slice(&[1_u8, 2, 3, 0, 1, 3, 2, 2, 1], &[3, 3])?;
    assert_eq!(packed(Dtype::QUInt4x2, &values, 5)?, [33, 3, 49, 34, 1]);
    assert_eq!(packed(Dtype::QUInt2x4, &values, 3)?, [57, 173, 1]);
    Ok(())
}

#[test]
fn any_layout_packs_and_unpacks() {
    let rng = &mut Rng::with_seed(1);
    for_each_level(|_| {
        for (dtype, bits) in [(Dtype::QUInt4x2, 4), (Dtype::QUInt2x4, 2)].repeat(50) {
            let sizes = if rng.u8(..8) == 0 { vec![3, 1667] } else { random_sizes(rng, 4, 500) };
            let values = Strided::random(rng, &sizes, |rng| rng.u8(..1 << bits));
            let join =
                |values: &[u8]| values.iter().rev().fold(0, |byte, value| byte << bits | value);
            let expected: Vec<u8> = values.to_vec().chunks(8 / bits).map(join).collect();
            assert_eq!(packed(dtype, &values.view(), expected.len()).unwrap(), expected);

            let mut out = Strided::random_dense(rng, &sizes, |_| 0xaa_u8);
            let input = TensorView::from_bytes(dtype, &expected, &[expected.len()]).unwrap();
            unpack_quantized(&input, &sizes, &mut out.view_mut()).unwrap();
            assert_eq!(out.to_vec(), values.to_vec());
        }
    });
}

#[test]
fn a_bad_call_writes_nothing() -> Result<(), Error> {
    let (mut values, mut data) = (vec![3_u8; 4000], [7; 1000]);
    values[3999] = 4;
    let values = TensorView::from_slice(&values, &[4000])?;
    let error = pack_quantized(
        &values,
        &mut TensorViewMut::from_bytes(Dtype::QUInt2x4, &mut data, &[1000])?,
    );
    assert_eq!(error.unwrap_err().to_string(), "input: expected a value from 0 to 3, found 4");
    assert_eq!(pack_quantized(&values, &mut data).unwrap_err().argument(), Some("out"));

    let short = TensorView::from_bytes(Dtype::QUInt4x2, &[0; 499], &[499])?;
    let error = unpack_quantized(&short, &[1000], &mut data).unwrap_err();
    assert_eq!(error.to_string(), "input: expected 500 elements, found 499");
    assert_eq!(
        unpack_quantized(&short, &[usize::MAX, 2], &mut data).unwrap_err().argument(),
        Some("sizes")
    );
    assert_eq!(data, [7; 1000]);
    Ok(())
}
