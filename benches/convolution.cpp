// Convolution, on the layers of image and speech models.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "driver/bench.h"

using namespace bench;

namespace {

void add_layer(const Sizes& sizes, const Sizes& taps, int64_t stride, int64_t groups = 1) {
  const std::string label =
      describe(f32, sizes) + " by " + describe(f32, taps) + ", stride " + std::to_string(stride);
  add("conv", label, [=](Random& random) {
    const int64_t padding = taps.back() / 2;
    Sizes result = {sizes[0], taps[0]};
    for (size_t dim = 2; dim < sizes.size(); dim++) {
      result.push_back((sizes[dim] + 2 * padding - taps[dim]) / stride + 1);
    }
    const Tensor x = random.tensor(f32, sizes), weight = random.tensor(f32, taps);
    Case bench({"aten::convolution.out",
                {x, weight, random.tensor(f32, {taps[0]}), Ints{stride}, Ints{padding}, Ints{1},
                 false, Ints{0}, groups},
                {Tensor(f32, result)}},
               "torch.convolution(*a)");
    bench.tolerance = Tolerance{1e-3, 1e-2};
    bench.multiply_adds = 1.0 * bench.call.outs[0].numel() * weight.numel() / taps[0];
    return bench;
  });
}

// A square window on a square image, channels-last, with a bias and a ReLU.
struct PackedConvolution {
  std::string algorithm;
  int32_t inputs, outputs, size, taps, stride = 1, groups = 1;

  bool is_transposed() const { return algorithm == "transposed"; }
  int32_t side() const { return algorithm == "winograd2" ? 2 : algorithm == "winograd4" ? 4 : 0; }
  bool is_depthwise() const { return groups > 1 && groups == inputs; }
  int32_t padding() const { return (taps - 1) / 2; }

  int32_t result() const {
    const int32_t cropped = taps - 2 * padding();
    return is_transposed() ? (size - 1) * stride + cropped : (size - cropped) / stride + 1;
  }

  // As docs/convolution.md has it.
  int32_t workspace() const {
    if (side()) {
      const int32_t tiles = (result() + side() - 1) / side(), points = (side() + 2) * (side() + 2);
      const int32_t vectors = (inputs + 15) / 16 + (std::max(inputs, outputs) + 15) / 16;
      return 16 * std::min(tiles * tiles, 64) * (points * vectors + 2) + 16;
    }
    const int32_t margin = is_transposed() ? (taps - 1 - padding()) / stride : padding();
    const int32_t padded = size + 2 * margin;
    return margin == 0 || is_depthwise() ? 0 : inputs * padded * padded + 16;
  }

  // A row for each channel of the result. A group's or a point's must be whole panels.
  Tensor matrix(const Tensor& weight) const {
    const Tensor rows = weight.in_order(is_transposed() ? Order{1, 2, 3, 0} : kChannelsLast);
    return Tensor::over(rows.data(), f32, {outputs, int32_t(rows.numel() / outputs)}).shifted(0);
  }

  // Likewise for each of Winograd's points.
  Tensor transformed(const Tensor& weight) const {
    const double root = std::sqrt(2) / 6, third = 1.0 / 3;
    const std::vector<Doubles> g =
        side() == 2 ? std::vector<Doubles>{{-1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}}
                    : std::vector<Doubles>{{1, 0, 0},
                                           {-2 * third, -2 * root, -third},
                                           {-2 * third, 2 * root, -third},
                                           {third / 2, root, third},
                                           {third / 2, -root, third},
                                           {0, 0, 1}};
    const Tensor rows(f32, {int32_t(g.size() * g.size()) * outputs, inputs});
    float *to = rows.as<float>(), *const first = weight.as<float>(), *end = first + weight.numel();
    for (const Doubles& down : g) {
      for (const Doubles& across : g) {
        double factors[9];
        for (int tap = 0; tap < 9; tap++) factors[tap] = down[tap / 3] * across[tap % 3];
        for (float* from = first; from < end; from += 9) {
          *to++ = std::inner_product(from, from + 9, factors, 0.0);
        }
      }
    }
    return rows;
  }

  Case make(Random& random) const {
    const int32_t depth = taps * taps * inputs / groups, pad = padding();
    const Sizes sizes = is_transposed() ? Sizes{inputs, outputs, taps, taps}
                                        : Sizes{outputs, inputs / groups, taps, taps};
    const Tensor weight = weights(random, f32, sizes, 1 / std::sqrt(depth));
    const Tensor x = weights(random, f32, {1, inputs, size, size}).in_order(kChannelsLast);
    const Tensor bias = random.tensor(f32, {outputs});
    const Tensor out(f32, {1, outputs, result(), result()}, kChannelsLast);
    Case bench({"etbridge::convolution_packed.out",
                {x, Tensors{panels(side() ? transformed(weight) : matrix(weight))}, outputs,
                 Ints{taps, taps}, Ints{stride}, Ints(4, pad), "zeros", Ints{1}, groups, algorithm,
                 bias, none, "clamp", Doubles{0, INFINITY}},
                {out, Tensor(f32, {workspace()})}},
               "torch.convolution(x, weight, a[10], *window).relu_()",
               xnnpack::convolution(x, weight, bias, {stride, pad, groups, is_transposed()}, out));
    bench.extras = {weight};
    bench.pytorch_setup =
        "weight = extras[0].contiguous(memory_format=torch.channels_last)\n"
        "window = a[4], a[5][:2], a[7], a[9] == 'transposed', [0], a[8]";
    bench.multiply_adds = 1.0 * out.numel() * depth / (is_transposed() ? stride * stride : 1);
    bench.traffic = x.nbytes() + weight.nbytes() + out.nbytes();
    bench.tolerance = Tolerance{1e-4, 1e-4};
    return bench;
  }
};

void add_packed(const PackedConvolution& layer) {
  const std::string taps = std::to_string(layer.taps);
  add("conv-pack",
      (layer.is_depthwise() ? "depthwise" : layer.algorithm) + " " + taps + "x" + taps + "/" +
          std::to_string(layer.stride) + " " +
          describe(f32, {1, layer.inputs, layer.size, layer.size}) + " to " +
          std::to_string(layer.outputs),
      [=](Random& random) { return layer.make(random); });
}

}  // namespace

BENCHMARKS() {
  add_layer({1, 3, 112, 112}, {32, 3, 3, 3}, 2);
  add_layer({1, 64, 28, 28}, {64, 64, 3, 3}, 1);
  add_layer({1, 192, 14, 14}, {64, 192, 1, 1}, 1);
  add_layer({1, 96, 28, 28}, {96, 1, 3, 3}, 1, 96);
  add_layer({1, 96, 100}, {96, 48, 127}, 1, 2);

  // The layers of ResNet-18, and its 3x3 windows in each way.
  add_packed({"direct", 3, 64, 224, 7, 2});
  add_packed({"direct", 64, 128, 56, 3, 2});
  for (const char* algorithm : {"direct", "winograd2", "winograd4"}) {
    for (int32_t scale : {1, 4, 8}) add_packed({algorithm, 64 * scale, 64 * scale, 56 / scale, 3});
  }
  // Those of MobileNetV2, ConvNeXt and a decoder.
  add_packed({"direct", 24, 144, 56, 1});
  add_packed({"direct", 960, 160, 7, 1});
  add_packed({"direct", 144, 144, 56, 3, 1, 144});
  add_packed({"direct", 96, 96, 112, 3, 2, 96});
  add_packed({"direct", 96, 96, 56, 7, 1, 96});
  add_packed({"transposed", 128, 64, 32, 4, 2});
}
