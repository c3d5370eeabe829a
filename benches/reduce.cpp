// Reductions: along each kind of axis, in each dtype and layout, and the cost of a call.
#include "driver/bench.h"

using namespace bench;

namespace {

struct Reduction {
  // PyTorch's name for it.
  std::string kind;
  ScalarType dtype;
  Sizes sizes;
  Ints dims;
  Order order = {};
  // How many elements the input starts past a cache line.
  size_t offset = 0;
};

ScalarType result_dtype(const Reduction& r) {
  if (r.kind == "any") return boolean;
  const bool widens = (r.kind == "sum" || r.kind == "prod") && !is_float(r.dtype);
  return r.kind == "argmax" || widens ? i64 : r.dtype;
}

Tensor input(const Reduction& r, Random& random) {
  if (r.kind == "prod") return random.uniform(r.dtype, r.sizes, 0.9, 1.1, r.order);
  // All false, so that no contender can stop early.
  if (r.kind == "any") return Tensor::of(r.dtype, r.sizes, {0}, r.order);
  return random.tensor(r.dtype, r.sizes, r.order);
}

Call call_of(const Reduction& r, const Tensor& x, const Tensor& out) {
  if (r.kind == "sum") return {"aten::sum.IntList_out", {x, r.dims, true, none}, {out}};
  if (r.kind == "mean") return {"aten::mean.out", {x, r.dims, true, none}, {out}};
  if (r.kind == "prod") return {"aten::prod.int_out", {x, r.dims[0], true, none}, {out}};
  if (r.kind == "var") return {"aten::var.correction_out", {x, r.dims, 1, true}, {out}};
  const bool takes_one = r.kind == "any" || r.kind == "argmax";
  return {"aten::" + r.kind + ".out", {x, takes_one ? Arg(r.dims[0]) : Arg(r.dims), true}, {out}};
}

void add_all(const char* family, const std::vector<Reduction>& reductions) {
  for (const Reduction& r : reductions) {
    const std::string label = r.kind + " " + describe(r.dtype, r.sizes, r.order) + " over " +
                              describe(r.dims) + (r.offset ? ", unaligned" : "");
    add(family, label, [r](Random& random) {
      Sizes kept = r.sizes;
      for (int64_t dim : r.dims) kept[dim] = 1;
      const Tensor x = input(r, random).shifted(r.offset * size_of(r.dtype));
      const Tensor out(result_dtype(r), kept, r.order);
      Case bench(call_of(r, x, out));
      // With four elements, the time would be Python's.
      if (x.numel() > 4) bench.pytorch = "torch." + r.kind + "(x, a[1], keepdim=True, out=out)";
      const bool in_xnnpack =
          r.kind == "sum" || r.kind == "mean" || r.kind == "amax" || r.kind == "amin";
      if (in_xnnpack && (r.dtype == f32 || r.dtype == f16)) {
        bench.xnnpack = xnnpack::reduce(r.kind, x, r.dims, out);
      }
      // Wide enough for stock, which adds one element after another.
      const double rounding = size_of(r.dtype) == 2 ? 2e-2 : 1e-3;
      bench.tolerance = Tolerance{rounding, r.kind == "sum" ? 0.1 : rounding};
      bench.stock_is_wrong = !r.order.empty() || (r.kind == "var" && x.numel() > 1000000);
      return bench;
    });
  }
}

}  // namespace

BENCHMARKS() {
  const Sizes activation = {128, 768}, image = {1, 64, 56, 56}, features = {1, 2048, 7, 7};
  add_all("reduce", {{"sum", f32, activation, {1}},
                     {"sum", f32, activation, {0}},
                     {"sum", f32, {2048, 2048}, {0, 1}},
                     {"mean", f32, activation, {1}},
                     {"mean", bf16, activation, {1}},
                     {"mean", f16, activation, {1}},
                     {"mean", f32, features, {2, 3}},
                     {"mean", f32, {8, 128, 384}, {1}},
                     {"amax", f32, activation, {1}},
                     {"amin", f32, activation, {0}},
                     {"argmax", f32, {1, 128256}, {1}},
                     {"prod", f32, activation, {1}},
                     {"var", f32, image, {2, 3}},
                     {"var", f32, {2048, 2048}, {0, 1}},
                     {"any", boolean, {1, 12, 128, 128}, {3}},
                     {"mean", f32, features, {2, 3}, kChannelsLast},
                     {"amax", f32, image, {1}, kChannelsLast},
                     {"var", f32, image, {2, 3}, kChannelsLast}});
  add_all("awkward", {{"sum", f32, {127, 769}, {1}, {}, 1},
                      {"sum", f32, {127, 769}, {0}, {}, 1},
                      {"mean", f32, {1, 3, 224, 224}, {2, 3}, kChannelsLast},
                      {"mean", f32, {1, 3, 224, 224}, {1}},
                      {"sum", f32, {32768, 3}, {1}},
                      {"mean", f16, {8192, 9}, {1}},
                      {"amax", f32, {8192, 12}, {1}},
                      {"argmax", f32, {8192, 10}, {1}},
                      {"argmax", f32, {1, 21, 64, 64}, {1}},
                      {"sum", f32, {16384, 2, 2}, {1}},
                      {"sum", f32, {1024, 4, 16}, {1}},
                      {"var", f32, {16384, 4}, {1}},
                      {"var", bf16, activation, {1}},
                      {"sum", f64, activation, {1}},
                      {"sum", f64, activation, {0}},
                      {"amax", f64, activation, {1}},
                      {"argmax", f64, activation, {1}},
                      {"amax", f16, activation, {1}},
                      {"amax", bf16, activation, {0}},
                      {"sum", i8, activation, {1}},
                      {"sum", boolean, activation, {0}},
                      {"sum", i32, activation, {1}},
                      {"sum", i64, activation, {0}},
                      {"amax", u8, activation, {0}},
                      {"amin", i32, activation, {1}},
                      {"argmax", i64, activation, {1}},
                      {"argmax", i32, activation, {0}},
                      {"prod", i64, activation, {1}},
                      {"any", f32, activation, {1}}});
  add_all("tiny", {{"sum", f32, {2, 2}, {1}},
                   {"mean", f16, {1, 4}, {1}},
                   {"amax", f32, {2, 2}, {0}},
                   {"argmax", f32, {1, 4}, {1}},
                   {"var", f32, {4}, {0}},
                   {"any", boolean, {2, 2}, {1}}});
}
