//! Means of windows, from 8-bit codes to 8-bit codes.

use super::engine::Job;
use super::window::Slides;
use super::{Divisor, PoolWindow, mean_slides, result_sizes};
use crate::kernels::pool::{Rule, fold_coded_means};
use crate::ops::coding::{Coding, OutCoding};
use crate::{Error, ErrorKind, Output, TensorView, TensorViewMut};

/// So many differences of two bytes have their sum in an `i32`.
const MOST_TAPS: i64 = 1 << 23;

/// [`avg_pool`](crate::avg_pool) of a quantized `input` of `i8` or `u8`, into an `out` of the same
/// dtype. Its padding stands for zeros. A window has at most 2^23 elements, whose sum is exact.
///
/// ```
/// use etbridge::{Coding, Divisor, PoolWindow, TensorView, avg_pool_int8};
///
/// let signal = TensorView::from_slice(&[12_u8, 14, 18], &[1, 3])?;
/// let (coding, window) = (Coding { scale: 0.1, zero_point: 10 }, PoolWindow::new(&[2]).padding(&[1]));
/// let mut means = [0_u8; 2];
/// avg_pool_int8((&signal, coding), &window, Divisor::Padded, coding, &mut means)?;
/// assert_eq!(means, [11, 16]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn avg_pool_int8<'o>(
    input: (&TensorView<'_>, Coding),
    window: &PoolWindow<'_>,
    divisor: Divisor,
    result: impl Into<OutCoding>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (slides, divisor) = mean_slides(input.0, window, divisor)?;
    mean(input, &slides, divisor, result.into(), out.into())
}

/// [`avg_pool_int8`] with the windows of [`adaptive_avg_pool`](crate::adaptive_avg_pool).
pub fn adaptive_avg_pool_int8<'o>(
    input: (&TensorView<'_>, Coding),
    output_size: &[i64],
    result: impl Into<OutCoding>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    mean(input, &Slides::adaptive(input.0, output_size)?, None, result.into(), out.into())
}

fn mean(
    (input, coding): (&TensorView<'_>, Coding),
    slides: &Slides,
    divisor: Option<i64>,
    result: OutCoding,
    out: Output<'_>,
) -> Result<(), Error> {
    let decoder = coding.decoder(input.dtype, ["self", "scale", "zero_point"])?;
    let rule = Rule::CodedMean { divisor, decoder, encoder: result.encoder(input.dtype)? };
    let sizes = result_sizes(input, slides)?;
    if !sizes.contains(&0) {
        let taps = slides.all.iter().map(|slide| slide.most_taps() as i64);
        let found = taps.fold(1, i64::saturating_mul);
        if found > MOST_TAPS {
            let expected = "windows whose elements number at most";
            return Err(ErrorKind::Limit { expected, limit: MOST_TAPS, found }.at("self"));
        }
    }
    out.expect_dtype(input.dtype)?;
    let view = &mut TensorViewMut::blank();
    out.resize_into(&sizes, view)?;
    Job { input, slides, rule, folder: fold_coded_means, dtype: input.dtype }.run(view, None);
    Ok(())
}
