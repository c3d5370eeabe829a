//! Convolution, as products of the weights with patches of the input that are gathered as it goes.

mod engine;
mod patches;
mod window;

use self::engine::Job;
pub use self::window::Window;
use self::window::{MOST_DIMS, Slide};
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// PyTorch's `convolution` over one to three dimensions, of an `input` of `[N, C, ...]`.
///
/// `weight` is `[outputs, C / groups, ...]`, or for a transposed window `[C, outputs / groups, ...]`.
/// It and `out` have the dtype of `input`: a float of 16 to 64 bits, or an integer. `bias` is
/// `[outputs]`, of any of those dtypes.
///
/// ```
/// use etbridge::{TensorView, Window, convolution};
///
/// let signal = TensorView::from_slice(&[1.0_f32, 4.0, 9.0], &[1, 1, 3])?;
/// let slope = TensorView::from_slice(&[-1.0_f32, 1.0], &[1, 1, 2])?;
/// let mut out = [0.0_f32; 4];
/// convolution(&signal, &slope, None, &Window::new().padding(&[1]), &mut out)?;
/// assert_eq!(out, [1.0, 3.0, 5.0, -9.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn convolution<'o>(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    window: &Window<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, weight, bias, window, out.into())
}

fn run(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    window: &Window<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let (dtype, rank) = (compute_dtype(input, "input")?, input.rank());
    if !(3..=2 + MOST_DIMS).contains(&rank) {
        return Err(
            ErrorKind::Number { expected: "rank 3, 4 or 5", found: rank as i64 }.at("input")
        );
    }
    if weight.dtype != input.dtype {
        return Err(ErrorKind::Dtype { expected: input.dtype, found: weight.dtype }.at("weight"));
    }
    if weight.rank() != rank {
        return Err(ErrorKind::Rank { expected: rank, found: weight.rank() }.at("weight"));
    }
    let (groups, outputs) = window.channels(input.sizes()[1], weight.sizes())?;
    if let Some(bias) = bias {
        compute_dtype(bias, "bias")?;
        bias.layout.expect_sizes(&[outputs]).map_err(|kind| kind.at("bias"))?;
    }
    let mut slides = [Slide::NONE; MOST_DIMS];
    let mut sizes: PerAxis<usize> = [input.sizes()[0], outputs].into_iter().collect();
    for (dim, slide) in (2..rank).zip(&mut slides[2 + MOST_DIMS - rank..]) {
        *slide = window.slide(input, weight, dim)?;
        sizes.push(slide.outputs);
    }
    out.expect_dtype(input.dtype)?;
    let view = &mut TensorViewMut::blank();
    out.resize_into(&sizes, view)?;
    if !view.is_empty() {
        let is_transposed = window.is_transposed();
        Job { input, weight, bias, slides, groups, is_transposed, dtype }.run(view);
    }
    Ok(())
}

fn compute_dtype(view: &TensorView<'_>, name: &'static str) -> Result<Dtype, Error> {
    match view.dtype {
        Dtype::Float | Dtype::Half | Dtype::BFloat16 => Ok(Dtype::Float),
        Dtype::Double => Ok(Dtype::Double),
        dtype if dtype.is_integer() => Ok(Dtype::Long),
        found => Err(Error::dtype("an integer or a float of 16 bits or more", found).at(name)),
    }
}
