//! Both convolutions, on the same layers.

use std::sync::Mutex;

use etbridge::{
    Algorithm, Border, ET_ScalarType as D, Filters, Tensor, convolution, convolution_packed,
    pack_filters,
};

use crate::common::Rng;
use crate::harness::{Expected, Layout, Numbers, REALS, pick, random_activation};
use crate::layer::Layer;

const BORDERS: [Border; 3] = [Border::Zeros, Border::Reflect, Border::Replicate];
const WINOGRADS: [Algorithm; 2] = [Algorithm::Winograd2, Algorithm::Winograd4];

pub fn check_plain(rng: &mut Rng, layer: &Layer, dtype: D) {
    let (x, sizes) = (Numbers::new(rng, dtype, &layer.input_sizes()), &layer.result_sizes());
    let weight = Numbers::new(rng, dtype, &layer.weight_sizes());
    let bias = rng.bool().then(|| Numbers::new(rng, dtype, &sizes[1..2]));
    let (sums, pixels) = (&mut layer.sums(&x.values, &weight.values), sizes[2..].iter().product());
    for (channel, sums) in sums.chunks_mut(pixels).enumerate() {
        let term = bias.as_ref().map_or(0.0, |bias| bias.values[channel % sizes[1]]);
        sums.iter_mut().for_each(|sum| sum.add(term));
    }
    let story = &format!("plain {dtype} {layer:?}");
    Expected { dtype, sizes, sums, story }.check(rng, &|layout, out| {
        let (bias, window) = (bias.as_ref().map(|bias| bias.view(layout)), &layer.window());
        convolution(&x.view(layout), &weight.view(layout), bias.as_ref(), window, out).unwrap();
    });
}

/// The weights are `stored` so, where that may be chosen.
pub fn check_packed(rng: &mut Rng, layer: &Layer, [dtype, stored]: [D; 2]) {
    let Layer { border, algorithm, .. } = *layer;
    let is_tiled = algorithm != Algorithm::Direct;
    let stored = if is_tiled || layer.is_depthwise() { D::Float } else { stored };
    let (x, sizes) = (Numbers::new(rng, dtype, &layer.input_sizes()), &layer.result_sizes());
    let depth = layer.inputs as f64 * layer.kernel.iter().product::<i64>() as f64;
    let scale = 4.0 / (1.0 + depth).sqrt();
    let weight = Numbers::scaled(rng, stored, &layer.weight_sizes(), scale);
    let bias = rng.bool().then(|| Numbers::new(rng, dtype, &sizes[1..2]));
    let residual = rng.bool().then(|| Numbers::new(rng, dtype, sizes));
    let activation = random_activation(rng);
    let (sums, pixels) = (&mut layer.sums(&x.values, &weight.values), sizes[2..].iter());
    let pixels: usize = pixels.product();
    for (at, sum) in sums.iter_mut().enumerate() {
        // A tile rounds in proportion to all that lies under it.
        sum.size = if is_tiled { depth * scale } else { sum.size };
        sum.add(bias.as_ref().map_or(0.0, |bias| bias.values[at / pixels % sizes[1]]));
        sum.add(residual.as_ref().map_or(0.0, |residual| residual.values[at]));
        *sum = sum.activated(activation);
    }

    let (window, mut packed) = (layer.window(), Tensor::new(stored));
    pack_filters(&weight.view(Layout::Any), &window, algorithm, &mut packed).unwrap();
    let (weight, channels, kernel_size) = (packed.view(), sizes[1], &layer.kernel);
    let filters = Filters {
        weight,
        scale: None,
        zero_point: None,
        channels,
        kernel_size,
        window,
        border,
        algorithm,
    };
    // It starts anywhere in a cache line, and full of NaN.
    let (len, skipped) = (filters.workspace_len(&x.view(Layout::Any)).unwrap(), rng.usize(..16));
    let workspace = Mutex::new(vec![0.0_f32; skipped + len]);
    let story = &format!("{dtype} by {stored}, {activation:?}, {layer:?}");
    Expected { dtype, sizes, sums, story }.check(rng, &|layout, out| {
        let [bias, residual] = [&bias, &residual].map(|each| Some(each.as_ref()?.view(layout)));
        let (x, bias, residual) = (&x.view(layout), bias.as_ref(), residual.as_ref());
        let workspace = &mut workspace.lock().unwrap()[skipped..];
        workspace.fill(f32::NAN);
        convolution_packed(x, &filters, bias, residual, activation, out, workspace).unwrap();
    });
}

/// In `f32`, and in some narrow dtypes.
fn check_both(rng: &mut Rng, layer: &Layer) {
    let narrow = [pick(rng, &REALS), pick(rng, &REALS[1..])];
    check_packed(rng, layer, [D::Float; 2]);
    check_packed(rng, layer, narrow);
    if layer.border == Border::Zeros && layer.algorithm == Algorithm::Direct {
        let dtype = pick(rng, &[D::Float, D::Float, D::Half, D::BFloat16, D::Double, D::Short]);
        check_plain(rng, layer, dtype);
    }
}

/// Any small window that fits, after `choose` has had its say.
fn random_layer(rng: &mut Rng, rank: usize, choose: &dyn Fn(&mut Rng, &mut Layer)) -> Layer {
    loop {
        let mut list = |least, most| Vec::from_iter((0..rank).map(|_| rng.i64(least..=most)));
        let mut layer = Layer {
            stride: list(1, 3),
            dilation: list(1, 3),
            before: list(0, 3),
            after: list(0, 3),
            ..Layer::new([0, 0], &list(0, [20, 9, 4][rank - 1]), &list(1, 5 - rank as i64 / 2), 0)
        };
        let channels = [0, 1, 1, 2, 2, 3, 3, 5, 16, 17];
        (layer.inputs, layer.outputs) = (pick(rng, &channels), pick(rng, &channels));
        (layer.items, layer.groups) = (pick(rng, &[0, 1, 1, 1, 1, 2, 2, 3]), rng.usize(1..4));
        layer.border = pick(rng, &BORDERS);
        match rng.u8(..6) {
            0 => (layer.before, layer.after) = (vec![0; rank], vec![0; rank]),
            1 => (layer.stride, layer.dilation) = (vec![1; rank], vec![1; rank]),
            _ => {}
        }
        choose(rng, &mut layer);
        let fits = |dim: usize| {
            let least = match layer.border {
                Border::Reflect => layer.before[dim].max(layer.after[dim]) + 1,
                border => i64::from(border == Border::Replicate),
            };
            layer.length(dim) > 0 && layer.image[dim] >= least
        };
        if (0..rank).all(fits) && layer.result_sizes().iter().product::<usize>() < 5000 {
            return layer;
        }
    }
}

fn check_random(seed: u64, ranks: &[usize], choose: &dyn Fn(&mut Rng, &mut Layer)) {
    let rng = &mut Rng::with_seed(seed);
    for &rank in ranks.iter().cycle().take(120) {
        let layer = random_layer(rng, rank, choose);
        check_both(rng, &layer);
    }
}

#[test]
fn direct_windows() {
    check_random(1, &[1, 2, 3], &|_, _| {});
}

#[test]
fn depthwise_windows() {
    check_random(2, &[1, 2, 3], &|rng, layer| {
        (layer.inputs, layer.outputs) = (1, 1);
        layer.groups = pick(rng, &[2, 15, 16, 17, 32, 49, 64, 65, 115]);
    });
}

#[test]
fn windows_that_skip_their_padding() {
    check_random(8, &[1, 2, 3], &|rng, layer| {
        layer.border = if layer.is_depthwise() { Border::Zeros } else { Border::Skipped };
        layer.before[0] *= rng.i64(1..4);
    });
    let (rng, border) = (&mut Rng::with_seed(9), Border::Skipped);
    let wide = Layer::new([130, 70], &[25, 24], &[3, 3], 9);
    check_both(rng, &Layer { dilation: vec![9; 2], border, ..wide });
    let most = i64::from(i32::MAX);
    let vast = Layer::new([3, 2], &[2, 3, 2], &[3; 3], most);
    check_both(rng, &Layer { dilation: vec![most; 3], border, ..vast.clone() });
    check_both(rng, &Layer { stride: vec![most; 3], border, ..vast });
}

#[test]
fn transposed_windows() {
    check_random(3, &[1, 2, 3], &|rng, layer| {
        (layer.is_transposed, layer.border) = (true, Border::Zeros);
        for (dim, after) in layer.after.iter_mut().enumerate() {
            *after -= rng.i64(0..layer.stride[dim].max(layer.dilation[dim]));
        }
    });
}

#[test]
fn winograds_windows() {
    check_random(4, &[2], &|rng, layer| {
        (layer.kernel, layer.stride, layer.dilation) = (vec![3; 2], vec![1; 2], vec![1; 2]);
        (layer.groups, layer.algorithm) = (1, pick(rng, &WINOGRADS));
    });
}

#[test]
fn sizes_around_every_run_strip_and_block() {
    let rng = &mut Rng::with_seed(5);
    let taps = [63, 64, 65, 130].map(|taps| Layer::new([2, 3], &[70], &[taps], 33));
    let deep = [14, 15, 57, 128, 513].map(|inputs| Layer::new([inputs, 3], &[3, 2], &[3, 3], 1));
    let wide = [63, 64, 65, 130].map(|outputs| Layer::new([2, outputs], &[5, 3], &[2, 1], 0));
    let tall = [191, 192, 193, 400].map(|pixels| Layer::new([3, 17], &[pixels], &[1], 0));
    let square =
        [Layer::new([9, 2], &[9, 10], &[9, 8], 2), Layer::new([1, 1], &[4; 3], &[5; 3], 1)];
    for layer in [&taps[..], &deep, &wide, &tall, &square].concat() {
        check_both(rng, &layer);
        let stride = vec![rng.i64(1..4); layer.image.len()];
        check_both(rng, &Layer { is_transposed: true, stride, ..layer });
    }
    for (groups, pixels) in [(1024, 33), (1030, 5), (70, 100), (3, 2100)] {
        check_both(rng, &Layer { groups, ..Layer::new([1, 1], &[pixels], &[3], 1) });
    }
}

#[test]
fn images_around_every_block_of_tiles() {
    let rng = &mut Rng::with_seed(6);
    for (algorithm, side) in WINOGRADS.into_iter().zip([2, 4]) {
        let tiles = [[8, 8], [9, 8], [1, 64], [1, 65], [65, 1], [2, 33], [3, 130]];
        let layers = tiles.map(|tiles| {
            let image = tiles.map(|tiles| tiles * side - rng.i64(0..side - 1));
            Layer::new([2, 3], &image, &[3, 3], 1)
        });
        let channels = [[33, 15], [15, 65], [16, 130], [520, 1]];
        let others = channels.map(|channels| Layer::new(channels, &[5, 3], &[3, 3], 1));
        for layer in [&layers[..], &others].concat() {
            let (items, border) = (rng.usize(1..3), pick(rng, &BORDERS));
            check_both(rng, &Layer { items, border, algorithm, ..layer });
        }
    }
}

#[test]
fn layers_large_enough_for_threads() {
    let rng = &mut Rng::with_seed(7);
    let direct = Layer::new([24, 40], &[27, 26], &[3, 3], 1);
    let grouped = Layer { items: 2, groups: 3, ..Layer::new([20, 70], &[200], &[3], 2) };
    let depthwise = Layer { groups: 70, ..Layer::new([1, 1], &[45, 44], &[5, 5], 2) };
    let transposed = Layer::new([70, 40], &[500], &[4], 1);
    let transposed = Layer { is_transposed: true, stride: vec![2], ..transposed };
    // Enough channels that copying, transforming and gathering are shared too.
    let tiled = |channels| Layer {
        algorithm: Algorithm::Winograd4,
        ..Layer::new(channels, &[31, 32], &[3, 3], 1)
    };
    for layer in [direct, grouped, depthwise, transposed, tiled([140, 3]), tiled([3, 140])] {
        check_both(rng, &layer);
    }
}
