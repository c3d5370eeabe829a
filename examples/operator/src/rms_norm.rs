//! An operator that works by rows, and gets SIMD, threads, every layout and dtype from the driver.

use etbridge::{Error, Output, TensorView, map_rows, rows};

/// Divides each row by the root of its mean square, and multiplies it by `weight`.
pub fn rms_norm(input: TensorView, weight: TensorView, eps: f64, out: Output) -> Result<(), Error> {
    let body = rows!(|[x, weight], out| {
        let mean_square = x.sum(|x| x * x) / x.len() as f32;
        let scale = (mean_square + eps as f32).sqrt().recip();
        out.fill([x, weight], |[x, weight]| x * scale * weight);
    });
    map_rows([input, weight], -1, out, body)
}

#[test]
fn rows_get_a_mean_square_of_one() -> Result<(), Error> {
    let input = TensorView::from_slice(&[1.0_f32, -7.0, 10.0, 10.0], &[2, 2])?;
    let mut out = [0.0_f32; 4];
    rms_norm(input, TensorView::from_slice(&[5.0_f32, 1.0], &[2])?, 0.0, (&mut out).into())?;
    assert_eq!(out, [1.0, -1.4, 5.0, 1.0]);

    let wrong = TensorView::from_slice(&[1.0_f32; 3], &[3])?;
    let error = rms_norm(input, wrong, 0.0, (&mut out).into()).unwrap_err();
    assert_eq!(error.to_string(), "input 1: expected size 2 or 1 in dimension 0, found 3");
    assert_eq!(out, [1.0, -1.4, 5.0, 1.0]);
    Ok(())
}
