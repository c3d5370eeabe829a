// Pools, on the layers of image and video models, as planes and channels-last.
#include "driver/bench.h"

using namespace bench;

namespace {

// `window` is a size, a stride and a padding for every dimension of the images.
void add_pool(const std::string& kind, const Sizes& sizes, const Order& order, const Ints& window) {
  const std::string label = kind + " " + describe(Tensor(f32, sizes, order)) + " by " +
                            std::to_string(window[0]) + ", stride " + std::to_string(window[1]);
  add("pool", label, [=](Random& random) {
    const std::string dims = std::to_string(sizes.size() - 2) + "d";
    Sizes result = sizes;
    for (size_t dim = 2; dim < sizes.size(); dim++) {
      result[dim] = (sizes[dim] + 2 * window[2] - window[0]) / window[1] + 1;
    }
    const Tensor x = random.tensor(f32, sizes, order), out(f32, result, order);
    const Ints size(sizes.size() - 2, window[0]), stride = {window[1]}, padding = {window[2]};
    if (kind == "max") {
      return Case({"etbridge::max_pool.out", {x, size, stride, padding, Ints{1}, false}, {out}},
                  "torch.max_pool" + dims + "(*a)");
    }
    if (kind == "max and indices") {
      return Case({"aten::max_pool" + dims + "_with_indices.out",
                   {x, size, stride, padding, Ints{1}, false},
                   {out, Tensor(i64, result, order)}},
                  "torch.ops.aten.max_pool" + dims + "_with_indices(*a)");
    }
    Case mean(
        {"aten::avg_pool" + dims + ".out", {x, size, stride, padding, false, true, none}, {out}},
        "torch.ops.aten.avg_pool" + dims + "(*a)");
    mean.tolerance = Tolerance{1e-4, 1e-5};
    return mean;
  });
}

void add_adaptive_pool(const Sizes& sizes, const Order& order, int32_t side) {
  const std::string label =
      "mean " + describe(Tensor(f32, sizes, order)) + " to " + std::to_string(side);
  add("pool", label, [=](Random& random) {
    const Tensor x = random.tensor(f32, sizes, order);
    const Tensor out(f32, {sizes[0], sizes[1], side, side}, order);
    Case mean({"aten::_adaptive_avg_pool2d.out", {x, Ints{side, side}}, {out}},
              "torch.nn.functional.adaptive_avg_pool2d(*a)",
              side == 1 ? xnnpack::reduce("mean", x, {2, 3}, out) : Work{});
    mean.tolerance = Tolerance{1e-4, 1e-5};
    return mean;
  });
}

}  // namespace

BENCHMARKS() {
  for (const Order& order : {Order{}, kChannelsLast}) {
    add_pool("max", {1, 64, 112, 112}, order, {3, 2, 1});
    add_pool("max and indices", {1, 64, 112, 112}, order, {3, 2, 1});
    add_pool("max", {1, 128, 20, 20}, order, {5, 1, 2});
    add_pool("mean", {1, 128, 56, 56}, order, {2, 2, 0});
    add_pool("mean", {1, 192, 35, 35}, order, {3, 1, 1});
    add_pool("mean", {1, 3, 224, 224}, order, {3, 2, 1});
    add_adaptive_pool({1, 1280, 7, 7}, order, 1);
    add_adaptive_pool({1, 96, 56, 56}, order, 1);
    add_adaptive_pool({1, 256, 60, 60}, order, 6);
  }
  add_pool("max", {1, 64, 8, 56, 56}, {}, {2, 2, 0});
}
