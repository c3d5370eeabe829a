// Convolution, on the layers of image and speech models.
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
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  add_layer({1, 3, 112, 112}, {32, 3, 3, 3}, 2);
  add_layer({1, 64, 28, 28}, {64, 64, 3, 3}, 1);
  add_layer({1, 192, 14, 14}, {64, 192, 1, 1}, 1);
  add_layer({1, 96, 28, 28}, {96, 1, 3, 3}, 1, 96);
  add_layer({1, 96, 100}, {96, 48, 127}, 1, 2);
}
