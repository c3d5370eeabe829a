//! Maxima and means of windows over one to three dimensions.

mod coded;
mod engine;
mod tiles;
mod window;

pub use self::coded::{adaptive_avg_pool_int8, avg_pool_int8};
use self::engine::Job;
pub use self::window::PoolWindow;
use self::window::{GREATEST, MOST_DIMS, Slides};
use super::reduce::method::Method;
use crate::kernels::pool::{Rule, fold_maxima, fold_means};
use crate::tensor::PerAxis;
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, TensorView, TensorViewMut,
};

/// What [`avg_pool`] divides the sum of a window by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Divisor {
    /// The number of its elements in the input and its padding, which is PyTorch's default.
    #[default]
    Padded,
    /// The number of those in the input: `count_include_pad=False`.
    Unpadded,
    /// Any number but zero: `divisor_override`.
    Fixed(i64),
}

/// The greatest element of each window of an `input` of `[N, C, ...]` or `[C, ...]`, or NaN if any is.
///
/// It takes floats of 16 to 64 bits, `u8` and the signed integers. `indices`, of `i64`, get the place
/// in its image of each window's first greatest element, or last NaN, counted in row-major order.
///
/// ```
/// use etbridge::{PoolWindow, TensorView, max_pool};
///
/// let signal = TensorView::from_slice(&[1, 5, 5, 2, 7], &[1, 5])?;
/// let (mut peaks, mut places) = ([0; 2], [0_i64; 2]);
/// let window = PoolWindow::new(&[3]).stride(&[2]);
/// max_pool(&signal, &window, &mut peaks, Some((&mut places).into()))?;
/// assert_eq!((peaks, places), ([5, 7], [1, 4]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn max_pool<'o>(
    input: &TensorView<'_>,
    window: &PoolWindow<'_>,
    out: impl Into<Output<'o>>,
    indices: Option<Output<'_>>,
) -> Result<(), Error> {
    greatest(input, &window.slides(input, false)?, out.into(), indices)
}

/// [`max_pool`] with the windows of [`adaptive_avg_pool`].
pub fn adaptive_max_pool<'o>(
    input: &TensorView<'_>,
    output_size: &[i64],
    out: impl Into<Output<'o>>,
    indices: Option<Output<'_>>,
) -> Result<(), Error> {
    greatest(input, &Slides::adaptive(input, output_size)?, out.into(), indices)
}

/// The mean of each window of an `input` of `[N, C, ...]` or `[C, ...]`, whose padding is zeros.
///
/// It takes floats of 16 to 64 bits, and `i64`, whose sums wrap and whose means truncate.
///
/// ```
/// use etbridge::{Divisor, PoolWindow, TensorView, avg_pool};
///
/// let signal = TensorView::from_slice(&[2.0_f32, 4.0, 8.0], &[1, 3])?;
/// let mut means = [0.0_f32; 2];
/// avg_pool(&signal, &PoolWindow::new(&[2]).padding(&[1]), Divisor::Unpadded, &mut means)?;
/// assert_eq!(means, [2.0, 6.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn avg_pool<'o>(
    input: &TensorView<'_>,
    window: &PoolWindow<'_>,
    divisor: Divisor,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (slides, divisor) = mean_slides(input, window, divisor)?;
    mean(input, &slides, divisor, out.into())
}

/// The ways of a mean's window, and its divisor if that is fixed.
fn mean_slides(
    input: &TensorView<'_>,
    window: &PoolWindow<'_>,
    divisor: Divisor,
) -> Result<(Slides, Option<i64>), Error> {
    let slides = window.slides(input, divisor == Divisor::Padded)?;
    match divisor {
        _ if window.is_dilated() => Err(Error::invalid("dilation", "1 in a mean, found another")),
        Divisor::Fixed(0) => Err(Error::invalid("divisor_override", "a divisor, found 0")),
        Divisor::Fixed(divisor) => Ok((slides, Some(divisor))),
        Divisor::Padded | Divisor::Unpadded => Ok((slides, None)),
    }
}

/// [`avg_pool`] to an `output_size` for each of the last one to three dimensions. Of `n` results over
/// `len` elements, result `i` takes those from `i * len / n`, rounded down, to the next's, rounded up.
///
/// ```
/// let images = etbridge::TensorView::from_slice(&[1.0_f32, 3.0, 10.0, 20.0], &[1, 2, 1, 2])?;
/// let mut means = [0.0_f32; 2];
/// etbridge::adaptive_avg_pool(&images, &[1, 1], &mut means)?;
/// assert_eq!(means, [2.0, 15.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn adaptive_avg_pool<'o>(
    input: &TensorView<'_>,
    output_size: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    mean(input, &Slides::adaptive(input, output_size)?, None, out.into())
}

fn greatest(
    input: &TensorView<'_>,
    slides: &Slides,
    out: Output<'_>,
    indices: Option<Output<'_>>,
) -> Result<(), Error> {
    let dtype = match input.dtype {
        Dtype::Float | Dtype::Half | Dtype::BFloat16 => Dtype::Float,
        Dtype::Byte | Dtype::Char if indices.is_none() => input.dtype,
        Dtype::Byte | Dtype::Char | Dtype::Short => Dtype::Float,
        Dtype::Double => Dtype::Double,
        Dtype::Int | Dtype::Long => Dtype::Long,
        found => {
            let expected = "Byte, a signed integer or a float of 16 bits or more";
            return Err(Error::dtype(expected, found).at("self"));
        }
    };
    let lowest = input.dtype.integer_range().map_or(f64::NEG_INFINITY, |[least, _]| least as f64);
    let job = |rule| Job { input, slides, rule, folder: fold_maxima, dtype };
    out.expect_dtype(input.dtype)?;
    let (sizes, values) = (result_sizes(input, slides)?, &mut TensorViewMut::blank());
    let Some(indices) = indices else {
        out.resize_into(&sizes, values)?;
        job(Rule::Greatest { lowest }).run(values, None);
        return Ok(());
    };
    let found = slides.all.iter().fold(1, |pixels, slide| slide.inputs.saturating_mul(pixels));
    if found > GREATEST {
        let expected = "images whose pixels number at most";
        return Err(ErrorKind::Limit { expected, limit: GREATEST, found }.at("self"));
    }
    indices.expect_dtype(Dtype::Long).map_err(|error| error.at("indices"))?;
    let places = &mut TensorViewMut::blank();
    Output::resize_both((out, indices), [&sizes; 2], (values, places), ["out", "indices"])?;
    job(Rule::Located { lowest }).run(values, Some(places));
    Ok(())
}

fn mean(
    input: &TensorView<'_>,
    slides: &Slides,
    divisor: Option<i64>,
    out: Output<'_>,
) -> Result<(), Error> {
    let dtype = match FloatDType::try_from(input.dtype) {
        Ok(FloatDType::F64) => Dtype::Double,
        Ok(_) => Dtype::Float,
        Err(_) if input.dtype == Dtype::Long => Dtype::Long,
        Err(_) => {
            return Err(Error::dtype("Long or a float of 16 bits or more", input.dtype).at("self"));
        }
    };
    out.expect_dtype(input.dtype)?;
    let view = &mut TensorViewMut::blank();
    out.resize_into(&result_sizes(input, slides)?, view)?;
    let is_global =
        |slide: &window::Slide| slide.outputs == 1 && slide.taps(0).count as i64 == slide.inputs;
    if dtype == Dtype::Long || !slides.all.iter().all(is_global) {
        Job { input, slides, rule: Rule::Mean { divisor }, folder: fold_means, dtype }
            .run(view, None);
        return Ok(());
    }
    // A reduction reads whole images where they lie in either layout, and sums them more exactly.
    let weight = slides.all.iter().map(|slide| f64::from(slide.taps(0).weight)).product();
    let divisor = divisor.map_or(weight, |divisor| divisor as f64);
    let method = Method { divisor, ..Method::wide_sum(input.dtype) };
    let cut = |(&size, &kept): (&usize, &usize)| if size == kept { (size, 1) } else { (1, size) };
    let cuts: PerAxis<_> = input.sizes().iter().zip(view.sizes()).map(cut).collect();
    super::reduce::engine::run(&method, input, &cuts, view, method.lone_result);
    Ok(())
}

fn result_sizes(input: &TensorView<'_>, slides: &Slides) -> Result<PerAxis<usize>, Error> {
    let mut sizes: PerAxis<usize> =
        input.sizes()[..input.rank() - slides.dims].iter().copied().collect();
    for slide in &slides.all[MOST_DIMS - slides.dims..] {
        sizes.push(slide.outputs.try_into().or(Err(ErrorKind::TooLarge.at("out")))?);
    }
    Ok(sizes)
}
