//! A convolution whose weights are as PyTorch has them.

use super::gathered::Gathered;
use super::staged::Staged;
use super::window::{Window, check_rank};
use crate::ops::product::{Operand, Plain, Scale, Target, axes_of, cost, sum_dtype};
use crate::tensor::axes::{Axis, merge};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, Scalar, TensorView, TensorViewMut};

/// PyTorch's `convolution` over one to three dimensions, of an `input` of `[N, C, ...]`.
///
/// `weight` is `[outputs, C / groups, ...]`, or for a transposed window `[C, outputs / groups, ...]`.
/// It and `out` have the dtype of `input`: a float of 16 to 64 bits, or an integer. `bias` is
/// `[outputs]`, of any of those dtypes. `f16` and `bf16` are summed in `f32` and rounded once.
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
    output: Output<'_>,
) -> Result<(), Error> {
    let (dtype, rank) = (check_dtype(input, "input")?, input.rank());
    check_rank(input)?;
    if weight.dtype != input.dtype {
        return Err(ErrorKind::Dtype { expected: input.dtype, found: weight.dtype }.at("weight"));
    }
    if weight.rank() != rank {
        return Err(ErrorKind::Rank { expected: rank, found: weight.rank() }.at("weight"));
    }
    let (groups, outputs) = window.channels(input.sizes()[1], weight.sizes())?;
    if let Some(bias) = bias {
        check_dtype(bias, "bias")?;
        bias.layout.expect_sizes(&[outputs]).map_err(|kind| kind.at("bias"))?;
    }
    let (slides, sizes) = window.slides(input, &weight.sizes()[2..], outputs)?;
    output.expect_dtype(input.dtype)?;
    let out = &mut TensorViewMut::blank();
    output.resize_into(&sizes, out)?;
    if out.is_empty() {
        return Ok(());
    }

    let is_depthwise = [input.sizes()[1], outputs] == [groups; 2] && !window.is_transposed();
    if is_depthwise
        && dtype == Dtype::Float
        && !input.is_empty()
        && let Some(staged) = Staged::new([input, weight], bias, slides)
    {
        staged.run(out);
        return Ok(());
    }

    let axis = |size, stride| Axis { size, strides: [stride] };
    let stride = |view: &TensorView<'_>, dim| if view.is_empty() { 0 } else { view.strides()[dim] };
    let (is_transposed, inputs, outputs) =
        (window.is_transposed(), input.sizes()[1] / groups, outputs / groups);
    let (own, other) = if is_transposed { (1, 0) } else { (0, 1) };
    let group_step = (weight.sizes()[0] / groups) as isize * stride(weight, 0);
    let filters = [axis(outputs, stride(weight, own))];
    let taps = axes_of(&weight.layout, 2..rank);
    let terms =
        merge([axis(inputs, stride(weight, other))].into_iter().chain(taps.iter().copied()));

    let (pixels, channel_step) = (axes_of(&out.layout, 2..rank), out.strides()[1]);
    let items = [axis(sizes[0], out.strides()[0]), axis(groups, outputs as isize * channel_step)];
    let channels = [axis(outputs, channel_step)];
    let target = Target::new(out, 0, [&items, &channels, &pixels]);
    let biases = bias.map(|bias| (bias, [axis(outputs, stride(bias, 0))]));
    let everywhere = [axis(target.sizes()[2], 0)];
    let cost = cost(target.sizes(), weight.len() / sizes[1]);
    target.split(cost, &|part| {
        let (item, group) = ((part.item() / groups) as isize, (part.item() % groups) as isize);
        let offset = item * stride(input, 0) + group * inputs as isize * stride(input, 1);
        let addend = biases.as_ref().map(|(view, rows)| {
            let start = group * outputs as isize * rows[0].strides[0];
            (Operand { view, start, rows, columns: &everywhere }, Scalar::Int(1))
        });
        Plain {
            dtype,
            left: Operand {
                view: weight,
                start: group * group_step,
                rows: &filters,
                columns: &terms,
            },
            right: &Gathered {
                input,
                corner: input.origin + offset,
                slides: &slides,
                is_transposed,
            },
            scale: Scale::ONE,
            addend,
            by_dots: false,
        }
        .run(part);
    });
    Ok(())
}

/// Gives the dtype that its products are summed in.
fn check_dtype(view: &TensorView<'_>, name: &'static str) -> Result<Dtype, Error> {
    let served = "an integer or a float of 16 bits or more";
    let dtype = sum_dtype(view.dtype).filter(|&dtype| dtype != Dtype::ComplexDouble);
    dtype.ok_or(Error::dtype(served, view.dtype).at(name))
}
