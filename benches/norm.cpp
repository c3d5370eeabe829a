// Softmax and the norms, on the shapes of transformers and of image models.
#include "driver/bench.h"

using namespace bench;

namespace {

Case with_tolerance(Case bench, ScalarType dtype) {
  bench.tolerance = dtype == f32 ? Tolerance{1e-3, 1e-3} : Tolerance{5e-2, 5e-2};
  return bench;
}

void add_softmax(const std::string& name, const Sizes& sizes, int dim) {
  add("norm", name + " " + describe(f32, sizes) + " over " + std::to_string(dim),
      [=](Random& random) {
        const Tensor x = random.tensor(f32, sizes);
        return with_tolerance(Case({"aten::_" + name + ".out", {x, dim, false}, {x.blank()}},
                                   "torch._" + name + "(x, a[1], False, out=out)"),
                              f32);
      });
}

void add_layer_norm(ScalarType dtype, int32_t rows, int32_t width) {
  add("norm", "layer norm " + describe(dtype, {rows, width}), [=](Random& random) {
    const Tensor x = random.tensor(dtype, {rows, width}), stat(dtype, {rows, 1});
    const Tensor weight = random.tensor(dtype, {width}), bias = random.tensor(dtype, {width});
    return with_tolerance(Case({"aten::native_layer_norm.out",
                                {x, Ints{width}, weight, bias, 1e-5},
                                {x.blank(), stat.blank(), stat.blank()}},
                               "torch.native_layer_norm(*a)"),
                          dtype);
  });
}

void add_rms_norm(int32_t rows, int32_t width) {
  add("norm", "RMS norm " + describe(f32, {rows, width}), [=](Random& random) {
    const Tensor x = random.tensor(f32, {rows, width}), weight = random.tensor(f32, {width});
    const Call call{"etbridge::normalize.out",
                    {x, "rms", 1, weight, none, 1e-5, "none", Doubles{}},
                    {x.blank()}};
    return with_tolerance(Case(call, "torch.rms_norm(x, x.shape[1:], a[3], a[5])"), f32);
  });
}

void add_activated_norm(int32_t channels, int32_t side) {
  const Sizes sizes{1, channels, side, side};
  add("norm", "group norm and SiLU " + describe(f32, sizes) + " channels-last",
      [=](Random& random) {
        const Tensor x = random.tensor(f32, sizes).in_order(kChannelsLast);
        const Tensor weight = random.tensor(f32, {channels});
        const Call call{"etbridge::normalize.out",
                        {x, "group", 16, weight, weight, 1e-5, "silu", Doubles{}},
                        {x.blank()}};
        return with_tolerance(Case(call, "torch.nn.functional.silu(torch.group_norm(x, *a[2:6]))"),
                              f32);
      });
}

void add_image_norms(int32_t channels, int32_t side) {
  const Sizes sizes{1, channels, side, side};
  const auto add_norm = [=](const std::string& name, const std::string& op, const Sizes& stats,
                            const std::vector<Arg>& rest, const std::string& pytorch) {
    add("norm", name + " " + describe(f32, sizes), [=](Random& random) {
      const Tensor x = random.tensor(f32, sizes);
      std::vector<Arg> args{x, random.tensor(f32, {channels}), random.tensor(f32, {channels})};
      args.insert(args.end(), rest.begin(), rest.end());
      const Call call{op, args, {x.blank(), Tensor(f32, stats), Tensor(f32, stats)}};
      return with_tolerance(Case(call, "torch.ops.aten." + pytorch + "(*a)"), f32);
    });
  };
  const Tensor mean = Tensor::of(f32, {channels}, {0.25}), var = Tensor::of(f32, {channels}, {2});
  add_norm("group norm", "aten::native_group_norm.out", {1, 16},
           {1, channels, side * side, 16, 1e-5}, "native_group_norm");
  add_norm("instance norm", "aten::_native_batch_norm_legit.no_stats_out", {channels},
           {true, 0.1, 1e-5}, "_native_batch_norm_legit.no_stats");
  add_norm("batch norm", "aten::_native_batch_norm_legit_no_training.out", {0},
           {mean, var, 0.1, 1e-5}, "_native_batch_norm_legit_no_training");
}

}  // namespace

BENCHMARKS() {
  add_softmax("softmax", {1, 12, 128, 128}, 3);
  add_softmax("softmax", {1, 6, 257, 257}, 3);
  add_softmax("softmax", {1, 21, 64, 64}, 1);
  add_softmax("log_softmax", {4, 49152}, 1);
  add_layer_norm(f32, 128, 768);
  add_layer_norm(f32, 1500, 384);
  add_layer_norm(bf16, 128, 768);
  add_layer_norm(f32, 3136, 96);
  add_rms_norm(128, 768);
  add_activated_norm(64, 56);
  add_image_norms(64, 56);
  add_image_norms(512, 14);
}
