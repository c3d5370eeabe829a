// Sorting and summing vocabularies, choosing experts and boxes, on noise and on input in order.
#include "driver/bench.h"

using namespace bench;

namespace {

// No two elements of noise are equal, since peers choose among ties as they like.
Tensor ranked_input(Random& random, const Sizes& sizes, const std::string& kind) {
  const Tensor x(f32, sizes);
  float* const values = x.as<float>();
  for (size_t at = 0; at < x.numel(); at++) {
    values[at] = kind == "constant" ? 1 : (at - x.numel() / 2.0) / 1024;
    if (kind == "noise") std::swap(values[at], values[random.integer(0, at)]);
  }
  return x;
}

// `k` is for `topk`.
void add_ranking(const std::string& op, const Sizes& sizes, int dim, const std::string& kind,
                 int32_t k = 0) {
  const std::string label = op + (k ? " " + std::to_string(k) : "") + " of " + kind + " " +
                            describe(f32, sizes) + " along " + std::to_string(dim);
  add("sort", label, [=](Random& random) {
    const Tensor x = ranked_input(random, sizes, kind);
    Sizes result = sizes;
    if (op != "sort") result[dim] = op == "topk" ? k : 1;
    const Tensors outs = {Tensor(f32, result), Tensor(i64, result)};
    Case ranking =
        op == "sort"
            ? Case({"aten::sort.values", {x, dim, true}, outs},
                   "torch.sort(x, stable=True, dim=a[1], descending=True, out=tuple(outs))")
        : op == "topk" ? Case({"aten::topk.values", {x, k, dim, true, true}, outs},
                              "torch.topk(*a, out=tuple(outs))")
                       : Case({"aten::median.dim_values", {x, dim, true}, outs},
                              "torch.median(*a, out=tuple(outs))");
    if (kind == "constant" && op != "sort") {
      ranking.integer_slack = sizes[dim];
      ranking.stock_is_wrong = true;
    }
    return ranking;
  });
}

void add_cumsum(ScalarType dtype, const Sizes& sizes, int dim) {
  add("sort", "cumsum " + describe(dtype, sizes) + " along " + std::to_string(dim),
      [=](Random& random) {
        const Tensor x = random.uniform(dtype, sizes, 0, 1);
        Case sums({"aten::cumsum.out", {x, dim, none}, {x.blank()}},
                  "torch.cumsum(x, a[1], out=out)");
        sums.tolerance = Tolerance{1e-3, 0};
        return sums;
      });
}

// Boxes lie in clusters of ten, of which one each is kept.
void add_nms(int32_t count) {
  add("sort", "nms of " + std::to_string(count) + " boxes", [=](Random& random) {
    std::vector<double> corners;
    for (int32_t box = 0; box < count; box++) {
      const double left = box / 10 % 100 * 50, top = box / 1000 * 50;
      for (double at : {left, top, left + 40, top + 40}) corners.push_back(at + random.real(0, 2));
    }
    Case kept({"etbridge::nms.out",
               {Tensor::of(f32, {count, 4}, corners), ranked_input(random, {count}, "noise"), 0.5},
               {Tensor(i64, {count / 10})}},
              "torchvision.ops.nms(*a)");
    kept.pytorch_setup = "import torchvision";
    return kept;
  });
}

}  // namespace

BENCHMARKS() {
  for (const char* kind : {"noise", "ascending", "constant"}) {
    add_ranking("sort", {1, 256000}, 1, kind);
    add_ranking("topk", {1, 256000}, 1, kind, 50);
    add_ranking("median", {1, 256000}, 1, kind);
  }
  add_ranking("sort", {1, 32000}, 1, "noise");
  add_ranking("sort", {1, 2560000}, 1, "noise");
  add_ranking("sort", {512, 64}, 1, "noise");
  add_ranking("sort", {1000, 64}, 0, "noise");
  add_ranking("topk", {1, 2560000}, 1, "noise", 50);
  add_ranking("topk", {1, 1000}, 1, "noise", 5);
  add_ranking("topk", {512, 8}, 1, "noise", 2);
  add_ranking("topk", {512, 64}, 1, "noise", 8);
  add_ranking("topk", {1, 24000}, 1, "noise", 300);
  add_ranking("topk", {1, 160000}, 1, "noise", 2000);
  add_ranking("median", {4096, 7}, 1, "noise");
  add_cumsum(f32, {1, 256000}, 1);
  add_cumsum(f32, {512, 64}, 1);
  add_cumsum(f32, {8, 512, 64}, 1);
  add_cumsum(f32, {1, 24000, 9}, 1);
  add_cumsum(i64, {8, 2048}, 1);
  add_nms(1000);
  add_nms(10000);
}
