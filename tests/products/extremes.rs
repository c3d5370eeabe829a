//! Sizes and settings at their limits, sums of no terms, and refusals that only Rust can meet.

use etbridge::{
    Activation, Algorithm, Border, ET_ScalarType as D, Error, Filters, Fused, PackedFormat,
    PackedWeight, Tensor, Window, bmm, convolution, convolution_packed, linear, linear_fused, mm,
    pack_filters,
};

use crate::common::Rng;
use crate::convolution::{check_packed, check_plain};
use crate::layer::Layer;

const GREATEST: i64 = i32::MAX as i64;

fn zeros(sizes: &[usize]) -> Tensor {
    Tensor::zeros(D::Float, sizes).unwrap()
}

/// A direct window with zeros for padding.
fn filters<'a>(
    weight: &'a Tensor,
    channels: usize,
    kernel_size: &'a [i64],
    window: Window<'a>,
) -> Filters<'a> {
    let (border, algorithm) = (Border::Zeros, Algorithm::Direct);
    Filters {
        weight: weight.view(),
        scale: None,
        zero_point: None,
        channels,
        kernel_size,
        window,
        border,
        algorithm,
    }
}

fn run_packed(x: &Tensor, filters: &Filters<'_>, out: &mut Tensor) -> Result<(), Error> {
    convolution_packed(&x.view(), filters, None, None, Activation::None, out, &mut zeros(&[0]))
}

#[test]
fn a_sum_of_no_terms_is_a_positive_zero() {
    let check = |name: &str, run: &dyn Fn(&mut Tensor) -> Result<(), Error>| {
        let out = &mut Tensor::new(D::Float);
        run(out).unwrap();
        let view = out.view();
        let bytes = view.as_bytes().unwrap();
        assert!(!bytes.is_empty() && bytes.iter().all(|&byte| byte == 0), "{name}");
    };
    let x = zeros(&[2, 0]);
    check("mm", &|out| mm(&x.view(), &zeros(&[0, 3]).view(), out));
    check("linear", &|out| linear(&x.view(), &zeros(&[3, 0]).view(), None, out));
    let (codes, scales) = (Tensor::zeros(D::Char, &[1, 0, 16]).unwrap(), zeros(&[1, 0, 16]));
    let format = PackedFormat { bits: 8, group_size: 8, rows: 3, columns: 0 };
    let weight = PackedWeight::new(&codes.view(), &scales.view(), None, format).unwrap();
    check("codes", &|out| linear_fused(&x.view(), &weight, &Fused::default(), out));
    let (weight, window) = (zeros(&[1, 1, 16]), Window::new().stride(&[2]).transposed(&[]));
    check("gaps", &|out| run_packed(&zeros(&[1, 1, 3]), &filters(&weight, 1, &[1], window), out));
}

#[test]
fn the_greatest_strides_dilations_and_paddings() {
    let rng = &mut Rng::with_seed(1);
    let huge = vec![GREATEST; 2];
    for (groups, channels) in [(1, [2, 3]), (3, [1, 1])] {
        let layer = |image, kernel| Layer { groups, ..Layer::new(channels, image, kernel, 0) };
        let strided = Layer { stride: huge.clone(), ..layer(&[4, 3], &[2, 2]) };
        let dilated = Layer { dilation: huge.clone(), ..layer(&[4, 3], &[1, 1]) };
        let spread = Layer { stride: huge.clone(), is_transposed: true, ..layer(&[1, 1], &[2, 2]) };
        let cropped = Layer { image: vec![2, 2], before: huge.clone(), ..spread.clone() };
        let turned = Layer { is_transposed: true, ..dilated.clone() };
        for layer in [strided, dilated, spread, cropped, turned] {
            check_plain(rng, &layer, D::Float);
            check_packed(rng, &layer, [D::Float; 2]);
            check_packed(rng, &layer, [D::Half; 2]);
        }
        // Only these two ways make no padded copy.
        let (stride, dilation, before) = (huge.clone(), huge.clone(), huge.clone());
        let padded =
            Layer { stride, dilation, before, after: huge.clone(), ..layer(&[4, 3], &[2, 2]) };
        check_plain(rng, &padded, D::Float);
        if padded.is_depthwise() {
            check_packed(rng, &padded, [D::Float; 2]);
        }
    }
}

#[test]
fn what_cannot_be_counted_is_refused() {
    let (out, window) = (&mut zeros(&[0]), Window::new().stride(&[GREATEST]).padding(&[GREATEST]));
    let mut blamed = |x: &[usize], weight: &[usize], kernel_size: &[i64]| {
        let refused = run_packed(&zeros(x), &filters(&zeros(weight), 1, kernel_size, window), out);
        refused.unwrap_err().argument().unwrap()
    };
    assert_eq!(blamed(&[1, 1, 1, 1, 1], &[1, 1, 16], &[1; 3]), "workspace");
    // With no channels, these taps have no weights.
    assert_eq!(blamed(&[1, 0, 1, 1, 1], &[1, 0, 16], &[1 << 22; 3]), "weight");
}

#[test]
fn empty_results_take_no_time_whatever_their_sizes() {
    const HUGE: usize = 1 << if usize::BITS > 32 { 27 } else { 12 };
    let out = &mut Tensor::new(D::Float);
    bmm(&zeros(&[HUGE, HUGE, 0]).view(), &zeros(&[HUGE, 0, 0]).view(), &mut *out).unwrap();
    assert_eq!(out.sizes(), [HUGE, HUGE, 0]);
    let (x, window) = (zeros(&[0, 1, HUGE, HUGE]), Window::new().padding(&[1]));
    convolution(&x.view(), &zeros(&[2, 1, 3, 3]).view(), None, &window, &mut *out).unwrap();
    assert_eq!(out.sizes(), [0, 2, HUGE, HUGE]);
    run_packed(&x, &filters(&zeros(&[1, 9, 16]), 3, &[3, 3], window), out).unwrap();
    assert_eq!(out.sizes(), [0, 3, HUGE, HUGE]);
    pack_filters(&zeros(&[HUGE, 0, HUGE]).view(), &window, Algorithm::Direct, &mut *out).unwrap();
    assert_eq!(out.sizes(), [HUGE / 16, 0, 16]);
}

/// It would take minutes if each phase of the stride looked at every tap.
#[test]
fn a_transposed_window_as_long_as_its_stride() {
    const TAPS: usize = 1 << 17;
    let values = Vec::from_iter((0..TAPS).map(|tap| tap as f32));
    let (weight, mut packed) = (Tensor::from_slice(&values, &[1, 1, TAPS]).unwrap(), zeros(&[0]));
    let (taps, out) = ([TAPS as i64], &mut zeros(&[0]));
    let window = Window::new().stride(&taps).transposed(&[]);
    pack_filters(&weight.view(), &window, Algorithm::Direct, &mut packed).unwrap();
    let x = Tensor::from_slice(&[1.0_f32], &[1, 1, 1]).unwrap();
    run_packed(&x, &filters(&packed, 1, &taps, window), out).unwrap();
    assert!(out.view().as_bytes().unwrap() == weight.view().as_bytes().unwrap());
}

#[test]
fn a_wrong_workspace_leaves_both_outs_as_they_were() {
    let (x, weight) = (zeros(&[1, 1, 3]), zeros(&[1, 2, 16]));
    let filters = filters(&weight, 1, &[2], Window::new().padding(&[1]));
    assert_eq!(filters.workspace_len(&x.view()).unwrap(), 5 + 16);
    let (mut out, mut short) = (Tensor::from_slice(&[7.0_f32], &[1]).unwrap(), [7.0_f32; 20]);
    let refused =
        convolution_packed(&x.view(), &filters, None, None, Activation::None, &mut out, &mut short);
    assert_eq!(refused.unwrap_err().argument(), Some("workspace"));
    assert_eq!((out.sizes(), short), (&[1][..], [7.0; 20]));
}

#[test]
fn packing_refuses_what_no_call_would_take() {
    let blamed = |weight: Tensor, window: Window<'_>, algorithm, dtype| {
        let refused = pack_filters(&weight.view(), &window, algorithm, &mut Tensor::new(dtype));
        refused.unwrap_err().argument().unwrap()
    };
    let (plain, direct, tiled) = (Window::new(), Algorithm::Direct, Algorithm::Winograd2);
    let doubles = Tensor::zeros(D::Double, &[2, 1, 3]).unwrap();
    assert_eq!(blamed(doubles, plain, direct, D::Float), "weight");
    assert_eq!(blamed(zeros(&[2, 3]), plain, direct, D::Float), "weight");
    assert_eq!(blamed(zeros(&[2, 1, 3]), plain.groups(3), direct, D::Float), "groups");
    assert_eq!(blamed(zeros(&[2, 1, 3]), plain, direct, D::Char), "out");
    assert_eq!(blamed(zeros(&[2, 1, 3]), plain.groups(2), direct, D::Half), "out");
    assert_eq!(blamed(zeros(&[2, 1, 3, 3]), plain, tiled, D::Half), "out");
    assert_eq!(blamed(zeros(&[2, 1, 3, 2]), plain, tiled, D::Float), "algorithm");
    assert_eq!(blamed(zeros(&[2, 1, 3, 3]), plain.stride(&[2]), tiled, D::Float), "algorithm");
}
