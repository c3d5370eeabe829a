//! Every kind of instructions that the CPU has, against sums of `i64`.

use core::sync::atomic::Ordering::Relaxed;
use std::vec::Vec;

use fastrand::Rng;

use crate::simd::dots::MOST_EXTENSIONS;
use crate::{
    Blocks, DynamicWeight, ET_ScalarType as Dtype, Int8Layer, PackedFormat, Quantizer, SimdLevel,
    Tensor, TensorView, TensorViewMut, Window,
};

fn for_each_multiplier(mut test: impl FnMut()) {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    for (level, most) in SimdLevel::available().flat_map(|level| (0..3).map(move |n| (level, n))) {
        level.select().unwrap();
        MOST_EXTENSIONS.store(most, Relaxed);
        test();
    }
}

/// At times all are the ends of their range, where narrow sums would saturate.
fn codes(random: &mut Rng, len: usize, [min, max]: [i8; 2]) -> Vec<i8> {
    let kind = random.u8(..6);
    let mut draw = || [min, max, [min, max][random.usize(..2)], random.i8(min..=max)];
    (0..len).map(|_| draw()[kind.min(3) as usize]).collect()
}

#[test]
fn convolutions_are_exact() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..80 {
        let mut pick = |most: usize| random.usize(1..=most);
        let [groups, inputs, outputs] = match pick(4) {
            1 => [pick(90), 1, 1],
            2 => [pick(3), pick(9), pick(20)],
            _ => [1, pick(20), pick(150)],
        };
        let [items, taps, stride, dilation] = [2, 3, 2, 2].map(|most| [pick(most), pick(most)]);
        let [before, after] = [(); 2].map(|()| [pick(3) - 1, pick(3) - 1]);
        let size = [0, 1].map(|dim| (taps[dim] - 1) * dilation[dim] + pick(5));
        let moved = [0, 1].map(|dim| {
            (size[dim] + before[dim] + after[dim] - (taps[dim] - 1) * dilation[dim] - 1)
                / stride[dim]
                + 1
        });
        let channels = groups * outputs;
        let sizes = [items[0], groups * inputs, size[0], size[1]];
        let x = codes(random, sizes.iter().product(), [-128, 127]);
        let w = codes(random, channels * inputs * taps[0] * taps[1], [-128, 127]);
        let unit = 0.02 / (w.len() / channels) as f32;
        let scale = Vec::from_iter((0..channels).map(|_| random.f32() * unit));
        let bias = Vec::from_iter((0..channels).map(|_| random.f32() * 40.0 - 20.0));
        let (input_zero, zero, least) =
            (i64::from(random.i8(..)), random.i64(-50..50), random.i64(-128..-60));

        let result = [items[0], channels, moved[0], moved[1]];
        let expected = Vec::from_iter((0..result.iter().product()).map(|index: usize| {
            let (plane, pixel) =
                (index / (moved[0] * moved[1]), [index / moved[1] % moved[0], index % moved[1]]);
            let (item, channel, terms) = (plane / channels, plane % channels, w.len() / channels);
            let products = (0..terms).filter_map(|term| {
                let (input, tap) =
                    (term / (taps[0] * taps[1]), [term / taps[1] % taps[0], term % taps[1]]);
                let [row, column] = [0, 1].map(|dim| {
                    let place = (pixel[dim] * stride[dim] + tap[dim] * dilation[dim])
                        .checked_sub(before[dim]);
                    place.filter(|&place| place < size[dim])
                });
                let plane = item * sizes[1] + channel / outputs * inputs + input;
                let code = x[(plane * size[0] + row?) * size[1] + column?];
                Some((i64::from(code) - input_zero) * i64::from(w[channel * terms + term]))
            });
            let scaled = (products.sum::<i64>() as f32).mul_add(scale[channel], bias[channel]);
            (scaled.round_ties_even() as i64 + zero).clamp(least, 120) as i8
        }));

        let lists = [taps, stride, dilation, before, after].map(|list| list.map(|n| n as i64));
        let window = Window::new().stride(&lists[1]).dilation(&lists[2]).groups(groups as i64);
        let window = window.padding(&lists[3]).end_padding(&lists[4]);
        let is_depthwise = groups > 1 && [inputs, outputs] == [1; 2];
        let [mut packed, mut sums, mut workspace] =
            [if is_depthwise { Dtype::Char } else { Dtype::Int }, Dtype::Int, Dtype::Byte]
                .map(Tensor::new);
        let w = TensorView::from_slice(&w, &[channels, inputs, taps[0], taps[1]]).unwrap();
        crate::pack_filters_int8(&w, &window, &mut packed, &mut sums).unwrap();
        let [scale, bias] =
            [&scale, &bias].map(|all| TensorView::from_slice(all, &[channels]).unwrap());

        // The same numbers, in either dtype and either order.
        let (dtype, shift) = if random.bool() { (Dtype::Byte, 128) } else { (Dtype::Char, 0) };
        let orders = [(); 2].map(|()| if random.bool() { [0, 1, 2, 3] } else { [0, 2, 3, 1] });
        let laid_out = |values: &[i8], sizes: &[usize], order: &[usize]| {
            let order = Vec::from_iter(order.iter().map(|&dim| dim as i64));
            let view = TensorView::from_slice(values, sizes).unwrap().permute(&order).unwrap();
            Vec::from_iter(view.typed::<i8>().unwrap().iter().map(|code| code as u8 ^ shift as u8))
        };
        let (x, expected) =
            (laid_out(&x, &sizes, &orders[0]), laid_out(&expected, &result, &orders[1]));
        let x =
            TensorView::from_bytes(dtype, &x, &sizes).unwrap().with_dim_order(&orders[0]).unwrap();
        let layer = Int8Layer {
            weight: packed.view(),
            weight_sums: sums.view(),
            scale,
            bias,
            input_zero_point: input_zero + shift,
            zero_point: zero + shift,
            range: least + shift..=120 + shift,
        };
        for_each_multiplier(|| {
            let mut found = std::vec![77; expected.len()];
            let out = TensorViewMut::from_bytes(dtype, &mut found, &result).unwrap();
            let out = &mut out.with_dim_order(&orders[1]).unwrap();
            crate::convolution_int8(&x, &layer, &lists[0], &window, out, &mut workspace).unwrap();
            assert!(
                found == expected,
                "{sizes:?} to {result:?}, {window:?}, on {}",
                SimdLevel::current()
            );
        });
    }
}

#[test]
fn the_longest_sum_does_not_overflow() {
    let [x, w] = [127_i8, -128].map(|code| std::vec![code; (1 << 16) + 1]);
    let [scale, bias] =
        [&[1.0 / (1 << 24) as f32], &[0.25]].map(|one| TensorView::from_slice(one, &[1]).unwrap());
    let [mut packed, mut sums, mut workspace] =
        [Dtype::Int, Dtype::Int, Dtype::Byte].map(Tensor::new);
    let mut run = |depth: usize| {
        let [x, w] =
            [&x, &w].map(|all| TensorView::from_slice(&all[..depth], &[1, depth]).unwrap());
        crate::pack_int8(&w, &mut packed, &mut sums).unwrap();
        let (weight, weight_sums, range, mut out) =
            (packed.view(), sums.view(), -128..=127, [0_i8]);
        let layer = Int8Layer {
            weight,
            weight_sums,
            scale,
            bias,
            input_zero_point: -128,
            zero_point: 0,
            range,
        };
        crate::linear_int8(&x, &layer, &mut out, &mut workspace).map(|()| out)
    };
    // 255 * -128 * 2^16 / 2^24 is -127.5.
    for_each_multiplier(|| assert_eq!(run(1 << 16), Ok([-127])));
    assert_eq!(run((1 << 16) + 1).unwrap_err().argument(), Some("weight"));
}

/// What `values` stand for once torchao has quantized them together.
fn rounded(values: &[f32], quantizer: &Quantizer) -> impl Iterator<Item = f64> {
    let [min, max] = [*quantizer.range.start(), *quantizer.range.end()].map(f32::from);
    let [low, high] = [f32::min, f32::max].map(|pick| values.iter().copied().fold(0.0, pick));
    let span = if quantizer.is_symmetric { 2.0 * high.max(-low) } else { high - low };
    let scale = (span / (max - min)).max(quantizer.eps as f32);
    let zero = if quantizer.is_symmetric { 0.0 } else { min - (low / scale).round_ties_even() };
    values.iter().map(move |x| {
        f64::from(((x * (1.0 / scale)).round_ties_even() + zero).clamp(min, max) - zero)
            * f64::from(scale)
    })
}

#[test]
fn dynamic_layers_have_the_same_bits_and_are_right() {
    let random = &mut Rng::with_seed(2);
    for _ in 0..100 {
        let (count, rows, most) = (random.usize(1..=15), random.usize(1..=100), [40, 100, 600]);
        let (most, bits) = (most[random.usize(..3)], [4, 8][random.usize(..2)]);
        let columns = random.usize(1..=most);
        let group_size = [8, 24, 32, 32, 64, columns][random.usize(..6)];
        let (groups, blocks) =
            (columns.div_ceil(group_size), [Blocks::Tensor, Blocks::Row, Blocks::Of32]);
        let blocks = blocks[random.usize(..3)];
        let (is_symmetric, range) =
            (blocks == Blocks::Of32 || random.bool(), random.i8(-128..=-127)..=127);
        let quantizer = &Quantizer { blocks, is_symmetric, range, eps: 1e-6, is_narrow: false };

        let w = codes(random, rows * columns, if bits == 4 { [-8, 7] } else { [-128, 127] });
        let zeros = codes(random, rows * groups, [-8, 7]);
        let (has_zeros, scales) =
            (random.bool(), Vec::from_iter(zeros.iter().map(|_| random.f32() - 0.3)));
        let x =
            Vec::from_iter(codes(random, count * columns, [-99, 60]).into_iter().map(f32::from));
        let weights = Vec::from_iter(w.iter().enumerate().map(|(index, &code)| {
            let group = index / columns * groups + index % columns / group_size;
            (f64::from(code) - f64::from(zeros[group] * i8::from(has_zeros)))
                * f64::from(scales[group])
        }));
        let inputs = Vec::from_iter(
            x.chunks(if blocks == Blocks::Tensor { x.len() } else { columns }).flat_map(|row| {
                row.chunks(if blocks == Blocks::Of32 { 32 } else { row.len() })
                    .flat_map(|block| rounded(block, quantizer))
            }),
        );
        let row_sums =
            Vec::from_iter(weights.chunks(columns).map(|row| row.iter().sum::<f64>() as f32));

        let [mut words, mut unused, mut scale, mut zero, mut workspace] =
            [Dtype::Int, Dtype::Int, Dtype::Float, Dtype::Char, Dtype::Byte].map(Tensor::new);
        let w = &TensorView::from_slice(&w, &[rows, columns]).unwrap();
        match bits {
            4 => crate::pack_int4(w, &mut words).unwrap(),
            _ => crate::pack_int8(w, &mut words, &mut unused).unwrap(),
        }
        crate::pack_panels(&TensorView::from_slice(&scales, &[rows, groups]).unwrap(), &mut scale)
            .unwrap();
        crate::pack_panels(&TensorView::from_slice(&zeros, &[rows, groups]).unwrap(), &mut zero)
            .unwrap();
        let (format, zero) =
            (PackedFormat { bits, group_size, rows, columns }, has_zeros.then(|| zero.view()));
        let row_sums = &TensorView::from_slice(&row_sums, &[rows]).unwrap();
        let weight =
            &DynamicWeight::new(&words.view(), &scale.view(), zero.as_ref(), row_sums, format)
                .unwrap();

        let (x, mut all) = (&TensorView::from_slice(&x, &[count, columns]).unwrap(), Vec::new());
        for_each_multiplier(|| {
            let (mut out, fused) = (std::vec![0.0_f32; count * rows], &crate::Fused::default());
            crate::linear_dynamic(x, quantizer, weight, fused, &mut out[..], &mut workspace)
                .unwrap();
            all.push(out);
        });
        assert!(all.iter().all(|out| *out == all[0]), "{format:?}, {quantizer:?}");
        for (index, &found) in all[0].iter().enumerate() {
            let own = &weights[index % rows * columns..][..columns];
            let sum: f64 =
                own.iter().zip(&inputs[index / rows * columns..]).map(|(w, x)| w * x).sum();
            let bound = 1e-4 * (1.0 + own.iter().map(|w| w.abs()).sum::<f64>());
            assert!(
                (f64::from(found) - sum).abs() <= bound,
                "{found} for {sum}: {format:?}, {quantizer:?}"
            );
        }
    }
}
