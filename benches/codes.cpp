// What lies between the layers of a static int8 model, on channels-last images.
#include "driver/bench.h"

using namespace bench;

namespace {

std::string of_codes(const std::string& kind, const Sizes& sizes) {
  return kind + " " + describe(i8, sizes, kChannelsLast);
}

// PyTorch's side is the reference graph, which computes in f32.
std::string requantized(const std::string& values) {
  return "(" + values + ").div(a[-4]).round().add(a[-3]).clamp(a[-2], a[-1]).to(torch.int8)";
}

void add_lookup(const Sizes& sizes) {
  add("quantize", of_codes("lookup", sizes), [=](Random& random) {
    const Tensor x = random.noise(i8, sizes, kChannelsLast);
    return Case({"etbridge::lookup_int8.out", {x, random.noise(i8, {256})}, {x.blank()}},
                "a[1][x.long()]");
  });
}

void add_arithmetic(const std::string& kind, const Sizes& sizes, const Sizes& others) {
  add("quantize", of_codes(kind, sizes) + " by " + describe(i8, others), [=](Random& random) {
    const Tensor x = random.noise(i8, sizes, kChannelsLast);
    Case both(
        {"etbridge::" + kind + "_int8.out",
         {x, random.noise(i8, others, kChannelsLast), 0.03, -5, 0.02, 9, 0.04, -90, -90, 127},
         {x.blank()}},
        requantized("((x.float() - a[3]) * a[2])." + kind + "((a[1].float() - a[5]) * a[4])"));
    both.integer_slack = 1;
    return both;
  });
}

void add_maximum(const Sizes& sizes) {
  add("pool", of_codes("max", sizes) + " by 3, stride 2", [=](Random& random) {
    const Tensor out(i8, {sizes[0], sizes[1], sizes[2] / 2, sizes[3] / 2}, kChannelsLast);
    return Case(
        {"etbridge::max_pool.out",
         {random.noise(i8, sizes, kChannelsLast), Ints{3, 3}, Ints{2}, Ints{1}, Ints{1}, false},
         {out}},
        "torch.max_pool2d(x.float(), *a[1:]).to(torch.int8)");
  });
}

void add_mean(const Sizes& sizes, int32_t side) {
  add("pool", of_codes("mean", sizes) + " to " + std::to_string(side), [=](Random& random) {
    Case mean(
        {"etbridge::adaptive_avg_pool_int8.out",
         {random.noise(i8, sizes, kChannelsLast), Ints{side, side}, 0.03, -5, 0.01, 3, -128, 127},
         {Tensor(i8, {sizes[0], sizes[1], side, side}, kChannelsLast)}},
        requantized("torch.nn.functional.adaptive_avg_pool2d((x.float() - a[3]) * a[2], a[1])"));
    mean.integer_slack = 1;
    return mean;
  });
}

}  // namespace

BENCHMARKS() {
  add_lookup({1, 96, 56, 56});
  add_arithmetic("add", {1, 64, 56, 56}, {1, 64, 56, 56});
  add_arithmetic("mul", {1, 144, 28, 28}, {1, 144, 1, 1});
  add_arithmetic("mul", {1, 672, 14, 14}, {1, 672, 1, 1});
  add_maximum({1, 64, 112, 112});
  add_maximum({1, 24, 112, 112});
  add_mean({1, 1280, 7, 7}, 1);
  add_mean({1, 96, 56, 56}, 1);
  add_mean({1, 128, 56, 56}, 28);
}
