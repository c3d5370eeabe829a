#include "support/workloads.h"

#include "support/random.h"

namespace support {
namespace {

// Repeating a short run of elements is much quicker than drawing each.
Tensor repeated(const Tensor& sample, Sizes sizes, Order order = {}) {
  const Tensor tensor(sample.dtype(), std::move(sizes), std::move(order));
  for (size_t at = 0; at < tensor.nbytes(); at += sample.nbytes()) {
    std::copy_n(sample.data(), std::min(sample.nbytes(), tensor.nbytes() - at), tensor.data() + at);
  }
  return tensor;
}

// A window of 3 by 3 with a padding of 1, a bias, a residual and an activation.
Call packed_convolution(const Tensor& x, const Tensor& weight, int stride, int groups,
                        const char* algorithm, const Tensor& out, int32_t workspace) {
  return {"etbridge::convolution_packed.out",
          {x, Tensors{weight}, out.sizes()[1], Ints{3, 3}, Ints{stride}, Ints{1, 1, 1, 1}, "zeros",
           Ints{1}, groups, algorithm, repeated(x, {out.sizes()[1]}), repeated(x, out.sizes()),
           "silu", Doubles{}},
          {out, Tensor(f32, {workspace})}};
}

// The same window from bytes to bytes.
Call int8_convolution(const Tensor& x, const Tensor& weight, int groups) {
  const Sizes sizes = x.sizes();
  const Tensor scale = Tensor::of(f32, {sizes[1]}, {1e-3});
  const int32_t padded = sizes[1] * (sizes[2] + 2) * (sizes[3] + 2);
  return {"etbridge::convolution_int8.out",
          {x, weight, Tensor(i32, {sizes[1]}), Ints{3, 3}, Ints{1}, Ints{1, 1, 1, 1}, Ints{1},
           groups, scale, scale, -128, 3, -128, 127},
          {x.blank(), Tensor(u8, {(groups == 1 ? 2 : 1) * padded + 128})}};
}

}  // namespace

std::vector<Call> workloads(int32_t rows) {
  Random random(1);
  const int32_t width = kWorkloadRow, prime = 10007, units = (rows / 64 + 1) * 16;
  const Sizes sizes = {rows, width};
  const Tensor x = repeated(random.tensor(f32, {prime}), sizes);
  const Tensor q = repeated(random.tensor(i8, {prime}), sizes);
  const Tensor weight = repeated(random.tensor(e4m3fn, {prime}), sizes);
  const Tensor planes = repeated(x, {1, rows, width});
  const Tensor scale_sample = random.uniform(f32, {prime}, 0.01, 0.1);
  const auto scales = [&](Sizes shape) { return repeated(scale_sample, shape); };
  const auto zeros = [](Sizes shape) { return Tensor::of(i64, shape, {1, -2, 3}); };
  const Tensor words = repeated(random.noise(i32, {prime}), {(rows + 15) / 16, width / 8, 16});
  const Tensor groups = scales({(rows + 15) / 16, width / 40, 16});
  // The calls take turns with these.
  const Tensor reals(f32, sizes), bytes(i8, sizes), padded(f32, {1, rows + 3, width + 3});
  const Tensor per_row(f32, {rows}), per_column(f32, {width}), scalar(f32, {});
  const Ints pads = {1, 2, 2, 1};
  const std::string decomposed = "quantized_decomposed::";
  const auto floats = [&](ScalarType dtype, Sizes shape, Order order = {}) {
    return repeated(random.tensor(dtype, {1009}), shape, order);
  };
  const Tensor image = floats(f32, {1, 19, rows, 20}, kChannelsLast);

  return {
      {"aten::_to_copy.out", {x, false, none}, {Tensor(bf16, sizes)}},
      {"aten::_to_copy.out", {x, false, none}, {Tensor(e4m3fn, sizes)}},
      {"aten::_to_copy.out", {x, false, none}, {Tensor(f16, sizes, {1, 0})}},
      {"aten::permute_copy.out", {x, Ints{1, 0}}, {Tensor(f32, {width, rows})}},

      {"aten::flip.out", {x, Ints{1}}, {reals}},
      {"aten::cat.out", {Tensors{x, q}, 1}, {Tensor(f32, {rows, 2 * width})}},
      {"aten::index_select.out", {x, 0, random.uniform(i64, {rows}, 0, rows - 1)}, {reals}},
      {"aten::gather.out",
       {x, 1, repeated(random.uniform(i32, {prime}, 0, width - 1), sizes), false},
       {reals}},
      {"aten::upsample_nearest2d.vec_out",
       {repeated(x, {1, 2, rows, width / 4}), none, Doubles{1, 2}},
       {Tensor(f32, {1, 2, rows, width / 2})}},
      {"aten::upsample_bilinear2d.vec_out",
       {repeated(q, {1, 1, 3, width / 3}), Ints{rows, width}, false, none},
       {Tensor(i8, {1, 1, rows, width})}},

      {"aten::constant_pad_nd.out", {planes, pads, 0.5}, {padded}},
      {"aten::reflection_pad2d.out", {planes, pads}, {padded}},
      {"aten::replication_pad2d.out", {planes, pads}, {padded}},
      {"etbridge::circular_pad.out", {planes, pads}, {padded}},

      {"aten::sum.IntList_out", {x, none, false, none}, {scalar}},
      {"aten::sum.IntList_out", {x, Ints{0}, false, none}, {per_column}},
      {"aten::mean.out", {x, Ints{1}, false, none}, {per_row}},
      {"aten::var.out", {x, none, true, false}, {scalar}},
      {"aten::var.out", {x, Ints{0}, true, false}, {per_column}},
      {"aten::var_mean.correction_out", {x, Ints{1}, 1, false}, {per_row, per_row.blank()}},
      {"aten::amax.out", {x, Ints{1}, false}, {per_row}},
      {"aten::argmin.out", {x, none, false}, {Tensor(i64, {})}},
      {"aten::max.dim_max", {x, 0, false}, {per_column, Tensor(i64, {width})}},

      {decomposed + "quantize_per_tensor.out", {x, 0.03, 3, -128, 127, i8}, {bytes}},
      {decomposed + "quantize_per_channel.out",
       {x, scales({width}), zeros({width}), 1, -128, 127, i8},
       {bytes}},
      {decomposed + "dequantize_per_token.out",
       {q, scales({rows, 1}), zeros({rows, 1}), -128, 127, i8, f32},
       {reals}},
      {decomposed + "choose_qparams.Tensor_out",
       {x, -128, 127, 1e-7, i8},
       {Tensor(f64, {1}), Tensor(i64, {1})}},
      {decomposed + "choose_qparams_per_token_asymmetric.out",
       {x, i8},
       {Tensor(f64, {rows, 1}), Tensor(i64, {rows, 1})}},
      {decomposed + "embedding_byte.out",
       {q, scales({rows}), none, -128, 127, random.uniform(i64, {rows}, 0, rows - 1)},
       {reals}},
      {"torchao::quantize_affine.out",
       {x, Ints{1, 40}, scales({rows, width / 40}), none, i8, -8, 7},
       {bytes}},

      {"aten::add.out", {q, scales({rows, 1}), 3}, {Tensor(bf16, sizes, {1, 0})}},
      {"aten::gelu.out", {x, "none"}, {reals}},
      {"aten::where.self_out", {Tensor::of(boolean, {width}, {1, 0, 1}), x, q}, {reals}},

      {"aten::_softmax.out", {x, 1, false}, {reals}},
      {"aten::_softmax.out",
       {repeated(x, {rows, 10, width / 10}), 1, false},
       {Tensor(f32, {rows, 10, width / 10})}},
      {"aten::native_layer_norm.out",
       {x.in_order({1, 0}), Ints{width}, scales({width}), none, 1e-5},
       {reals, Tensor(f32, {rows, 1}), Tensor(f32, {rows, 1})}},
      {"etbridge::normalize.out",
       {x, "rms", 1, scales({width}), none, 1e-5, "gelu", Doubles{}},
       {reals}},
      {"etbridge::normalize.out",
       {planes.in_order({0, 2, 1}), "group", rows, scales({rows}), none, 1e-5, "silu", Doubles{}},
       {Tensor(f32, {1, rows, width}, {0, 2, 1})}},
      {"aten::_native_batch_norm_legit.no_stats_out",
       {x, scales({width}), none, true, 0.1, 1e-5},
       {reals, per_column, per_column.blank()}},
      {"etbridge::elementwise.out",
       {Tensors{x, x.in_order({1, 0}), scales({rows, 1}), scales({width})}, Doubles{0.5},
        Ints{2, 0, 2, 0, 5, 1, 18, 6, 6, 3, 7, 3, 4, 8, 4}},
       {reals}},
      {"aten::_native_batch_norm_legit.no_stats_out",
       {planes, scales({rows}), scales({rows}), true, 0.1, 1e-5},
       {planes.blank(), per_row, per_row.blank()}},
      {"aten::convolution.out",
       {planes, repeated(x, {rows, 1, 3}), scales({rows}), Ints{1}, Ints{1}, Ints{1}, false,
        Ints{0}, rows},
       {planes.blank()}},
      {"aten::convolution.out",
       {repeated(x, {1, 2, rows, 50}), random.tensor(f32, {2, 3, 2, 2}), none, Ints{2}, Ints{0},
        Ints{1}, true, Ints{0}, 1},
       {Tensor(f32, {1, 3, 2 * rows, 100}, kChannelsLast)}},
      {"aten::max_pool2d_with_indices.out",
       {repeated(x, {1, 20, rows, 50}), Ints{3}, Ints{2}, Ints{1}, Ints{1}, false},
       {Tensor(f32, {1, 20, (rows + 1) / 2, 25}), Tensor(i64, {1, 20, (rows + 1) / 2, 25})}},
      {"aten::avg_pool2d.out",
       {repeated(x, {1, 20, rows, 50}).in_order(kChannelsLast), Ints{2}, Ints{}, Ints{0}, false,
        true, none},
       {Tensor(f32, {1, 20, rows / 2, 25}, kChannelsLast)}},
      {"aten::_adaptive_avg_pool2d.out",
       {repeated(x, {rows, 20, 50}), Ints{1, 1}},
       {Tensor(f32, {rows, 1, 1})}},
      {"etbridge::adaptive_avg_pool_int8.out",
       {repeated(q, {1, 20, rows, 50}), Ints{rows, 7}, 0.1, 3, 0.05, -2, -128, 127},
       {Tensor(i8, {1, 20, rows, 7})}},
      {"etbridge::lookup_int8.out", {q, repeated(q, {256})}, {bytes}},
      {"etbridge::add_int8.out",
       {q, repeated(q, {rows, 1}), 0.1, 3, 0.2, 0, 0.3, -2, -100, 127},
       {bytes}},
      {"etbridge::lstm.out",
       {repeated(x, {3, rows, 40}), none, repeated(x, {1, rows, 24}),
        Tensors{repeated(x, {6, 40, 16}), repeated(x, {6, 20, 16}), repeated(x, {2, 24, 16})},
        Tensors{}, 24, 20, false, false},
       {Tensor(f32, {3, rows, 20}), Tensor(f32, {1, rows, 20}), Tensor(f32, {1, rows, 24}),
        Tensor(f32, {136 + rows * 452})}},
      {"etbridge::lstm.out",
       {repeated(x, {4, 1, 8}), none, none,
        Tensors{repeated(x, {units / 4, 8, 16}), repeated(x, {units / 4, units, 16})}, Tensors{},
        units, 0, false, false},
       {Tensor(f32, {4, 1, units}), Tensor(f32, {1, 1, units}), Tensor(f32, {1, 1, units}),
        Tensor(f32, {16 + 27 * units})}},
      {"etbridge::gru.out",
       {random.tensor(bf16, {rows, 2, 40}, {2, 1, 0}), none,
        Tensors{random.tensor(bf16, {8, 40, 16}), random.tensor(bf16, {8, 40, 16})},
        Tensors{repeated(x, {120}), repeated(x, {120})}, 40, false, true},
       {Tensor(bf16, {rows, 2, 40}), Tensor(bf16, {1, rows, 40}), Tensor(f32, {176 + rows * 440})}},
      {"etbridge::attention.out",
       {repeated(x, {rows, 40}), repeated(x, {70, 40}), repeated(x, {70, 24}), none, false, none},
       {Tensor(f32, {rows, 24})}},
      {"etbridge::rotary.out",
       {repeated(x, {rows, 3, 40}), repeated(x, {rows, 1, 32}), repeated(x, {32}), 32, false},
       {Tensor(f32, {rows, 3, 40})}},

      packed_convolution(image, floats(f32, {2, 9 * 19, 16}), 1, 1, "direct", image.blank(),
                         19 * (rows + 2) * 22 + 16),
      packed_convolution(floats(f16, {1, 16, rows, 4}), floats(bf16, {5, 9 * 16, 16}), 1, 1,
                         "direct", Tensor(f16, {1, 70, rows, 4}), 16 * (rows + 2) * 6 + 16),
      packed_convolution(floats(f16, {1, 16, rows, 4}), floats(bf16, {5, 9 * 16, 16}), 1, 1,
                         "direct", Tensor(f16, {1, 70, rows, 4}), 16 * rows * 4 + 16)
          .with(6, "skipped"),
      packed_convolution(image, floats(f32, {2, 9, 16}), 1, 19, "direct", image.blank(), 0),
      packed_convolution(image, floats(f32, {1, 9 * 19, 16}), 2, 1, "transposed",
                         Tensor(f32, {1, 5, 2 * rows - 1, 39}), 0),
      packed_convolution(floats(f32, {1, 40, rows, 4}), floats(f32, {36 * 3, 40, 16}), 1, 1,
                         "winograd4", Tensor(f32, {1, 40, rows, 4}, kChannelsLast),
                         16 * std::min((rows + 3) / 4, 64) * (36 * 6 + 2) + 16),

      {"aten::sort.values", {x, 0, true}, {reals, Tensor(i64, sizes)}},
      {"aten::topk.values",
       {x, 9, 1, true, true},
       {Tensor(f32, {rows, 9}), Tensor(i64, {rows, 9})}},
      {"aten::median.dim_values", {x, 1, false}, {per_row, Tensor(i64, {rows})}},
      {"aten::cumsum.out", {x, 1, none}, {reals}},
      {"aten::_fft_r2c.out", {x, Ints{1}, 0, true}, {Tensor(c64, {rows, width / 2 + 1})}},
      {"aten::_fft_c2r.out",
       {floats(c64, {rows, 57}), Ints{1}, 2, 112},
       {Tensor(f32, {rows, 112})}},
      {"etbridge::fft.out",
       {floats(f32, {rows, 1031}), Ints{1}, 0, "from_real", 0, 300'000},
       {Tensor(c64, {rows, 516}), Tensor(u8, {300'000})}},
      {"aten::_upsample_bicubic2d_aa.out",
       {floats(u8, {1, 3, rows, 200}, kChannelsLast), Ints{rows / 2, 77}, false, none, none},
       {Tensor(u8, {1, 3, rows / 2, 77}, kChannelsLast)}},
      {"aten::grid_sampler_2d.out",
       {image, floats(f32, {1, rows, 9, 2}), 0, 2, false},
       {Tensor(f32, {1, 19, rows, 9}, kChannelsLast)}},

      {"aten::mm.out", {x, floats(f32, {width, 3})}, {Tensor(f32, {rows, 3})}},
      {"aten::mm.out", {floats(f32, {2, rows}), x}, {Tensor(f32, {2, width})}},
      {"aten::mm.out",
       {floats(f64, {rows, 70}), floats(f64, {70, 35})},
       {Tensor(f64, {rows, 35}, {1, 0})}},
      {"aten::bmm.out",
       {floats(f32, {rows, 7, 20}), floats(f32, {rows, 20, 17})},
       {Tensor(f32, {rows, 7, 17})}},
      {"aten::addmm.out",
       {floats(f16, {rows, 1}), floats(f16, {rows, 150}), floats(f16, {150, 70}, {1, 0}), 0.5, 2},
       {Tensor(f16, {rows, 70}, {1, 0})}},
      {"aten::linear.out",
       {floats(f32, {20, width}), x, scales({rows})},
       {Tensor(f32, {20, rows})}},
      {"etbridge::linear_fused.out",
       {x, floats(f32, {2, width, 16}), none, none, 32, width, 25, width, scales({25}),
        floats(f32, {rows, 25}), "gelu", Doubles{}, floats(f32, {rows, 25})},
       {Tensor(f32, {rows, 25})}},
      {"etbridge::linear_fused.out",
       {floats(bf16, {rows, 136}), floats(f16, {5, 136, 16}), none, none, 16, 136, 70, 136, none,
        floats(bf16, {rows, 70}, {1, 0}), "clamp", Doubles{0, 6}, floats(bf16, {rows, 70}, {1, 0})},
       {Tensor(bf16, {rows, 70}, {1, 0})}},
      {"etbridge::linear_float8.out",
       {random.tensor(f32, {1, width}), weight, scales({rows}), none},
       {Tensor(f32, {1, rows})}},
      {"etbridge::linear_float8.out",
       {random.tensor(bf16, {5, width}), weight, scales({}), scales({rows})},
       {Tensor(bf16, {5, rows})}},
      {"etbridge::linear_packed.out",
       {random.tensor(f32, {1, width}), words, groups, none, 4, 40, rows, width, none},
       {Tensor(f32, {1, rows})}},
      {"etbridge::linear_packed.out",
       {random.tensor(bf16, {9, width}, {1, 0}), words, groups, none, 4, 40, rows, width, none},
       {Tensor(bf16, {9, rows})}},
      {"etbridge::linear_dynamic.out",
       {x, repeated(words, {2, width / 8, 16}), scales({2, width / 40, 16}), none, 4, 40,
        scales({25}), "asymmetric_tensor", Ints{-128, 127}, 1e-6, scales({25}), none, "silu",
        Doubles{}, floats(f32, {rows, 25})},
       {Tensor(f32, {rows, 25}), Tensor(u8, {rows * 16 * (width / 4 + 1) + 128})}},
      {"etbridge::linear_dynamic.out",
       {random.tensor(bf16, {9, width}, {1, 0}), words, groups, none, 4, 40, scales({rows}),
        "symmetric_32", Ints{-127, 127}, 1e-6, none, none, "none", Doubles{}, none},
       {Tensor(bf16, {9, rows}), Tensor(u8, {9 * 16 * (width / 4 + 1) + 128})}},
      {"etbridge::linear_int8.out",
       {q, repeated(words, {2, width / 4, 16}), Tensor(i32, {25}), Tensor::of(f32, {25}, {1e-4}),
        scales({25}), 0, 3, -128, 127},
       {Tensor(i8, {rows, 25}, {1, 0}), Tensor(u8, {2 * rows * width + 128})}},
      int8_convolution(repeated(q, {1, 24, rows, 20}, kChannelsLast), repeated(words, {2, 54, 16}),
                       1),
      int8_convolution(repeated(q, {1, 70, rows, 9}), repeated(q, {5, 9, 16}), 70),
      {"etbridge::embedding_packed.out",
       {random.uniform(i64, {rows}, 0, rows - 1), words, groups, none, 4, 40, rows, width, f32},
       {reals}},
  };
}

}  // namespace support
