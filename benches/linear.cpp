// Matrix products and linear layers on floats. Where the weights are narrower than the input, the
// peers run the same layer with the weights in f32.
#include <cmath>

#include "driver/bench.h"

using namespace bench;

namespace {

// XNNPACK's layer on `weight`, which is f32: timed if `x` is too, and else only to check ours.
void add_f32_peer(Case& bench, const Tensor& x, const Tensor& weight,
                  const std::optional<Tensor>& bias) {
  const Tensor out = bench.call.outs[0];
  bench.multiply_adds = 1.0 * out.numel() * weight.sizes()[1];
  bench.tolerance = x.dtype() == f32 ? Tolerance{1e-4, 1e-4} : Tolerance{1e-2, 1e-4};
  if (x.dtype() == f32) {
    bench.xnnpack = xnnpack::linear(x, weight, bias, out);
    return;
  }
  bench.oracle = [=] {
    const Tensor exact(f32, out.sizes());
    xnnpack::linear(widened(x), weight, bias ? std::optional(widened(*bias)) : bias, exact)();
    out.set_logical_bytes(Tensor::of(x.dtype(), out.sizes(), exact.values()).logical_bytes());
  };
}

void add_fused(int32_t rows, int32_t columns, int32_t depth, ScalarType stored = f32,
               ScalarType dtype = f32) {
  const std::string label =
      describe(dtype, {rows, depth}) + " by " + describe(stored, {columns, depth});
  add("fused", label, [=](Random& random) {
    const Tensor weight = weights(random, stored, {columns, depth}, 1 / std::sqrt(depth));
    const Tensor x = weights(random, dtype, {rows, depth}), bias = random.tensor(dtype, {columns});
    const int bits = 8 * size_of(stored);
    Case bench({"etbridge::linear_fused.out",
                {x, panels(weight), none, none, bits, depth, columns, depth, bias, none, "none",
                 Doubles{}, none},
                {Tensor(dtype, {rows, columns})}},
               "torch.addmm(a[8], x, weight, out=out)");
    bench.extras = {weight};
    bench.pytorch_setup = "weight = extras[0].to(x.dtype).T";
    add_f32_peer(bench, x, widened(weight), bias);
    // PyTorch may round a product of 16 bits before it adds the bias.
    if (dtype != f32) bench.tolerance->absolute = 0.04;
    return bench;
  });
}

// `name` is "mm", "addmm" or "linear". XNNPACK has packed the right side beforehand.
void add_product(const std::string& name, int32_t rows, int32_t columns, int32_t depth,
                 ScalarType dtype = f32) {
  const bool is_layer = name == "linear";
  const Sizes sizes = is_layer ? Sizes{columns, depth} : Sizes{depth, columns};
  const std::string label = describe(dtype, {rows, depth}) + " by " + describe(dtype, sizes);
  add("matmul", name + " " + label, [=](Random& random) {
    const Tensor right = weights(random, dtype, sizes, 1 / std::sqrt(depth));
    const Tensor x = weights(random, dtype, {rows, depth}), bias = random.tensor(dtype, {columns});
    Case bench({"aten::" + name + ".out", {x, right}, {Tensor(dtype, {rows, columns})}},
               "torch.mm(*a, out=out)");
    if (is_layer) {
      bench.call.args = {x, right, bias};
      bench.pytorch = "torch.addmm(a[2], x, a[1].T, out=out)";
    } else if (name == "addmm") {
      bench.call.args = {bias, x, right, 1, 1};
      bench.pytorch = "torch.addmm(*a[:3], out=out)";
    }
    const Tensor by_rows = Tensor::over(right.data(), dtype, {columns, depth}, {1, 0});
    add_f32_peer(bench, x, widened(is_layer ? right : by_rows),
                 name == "mm" ? std::nullopt : std::optional(bias));
    // The peers may round a sum of 16 bits on its way.
    if (dtype != f32) bench.tolerance->absolute = 0.04;
    return bench;
  });
}

void add_bmm(int32_t items, int32_t rows, int32_t columns, int32_t depth) {
  const Sizes first = {items, rows, depth}, second = {items, depth, columns};
  add("matmul", "bmm " + describe(f32, first) + " by " + describe(f32, second),
      [=](Random& random) {
        const Tensor left = weights(random, f32, first),
                     right = weights(random, f32, second, 0.125);
        const Tensor out(f32, {items, rows, columns});
        Case bench({"aten::bmm.out", {left, right}, {out}}, "torch.bmm(*a, out=out)",
                   xnnpack::bmm(left, right, out));
        bench.multiply_adds = 1.0 * out.numel() * depth;
        bench.tolerance = Tolerance{1e-4, 1e-4};
        return bench;
      });
}

void add_linear(int32_t rows, int32_t columns, int32_t depth, ScalarType float8 = e4m3fn,
                ScalarType dtype = f32) {
  const std::string label =
      describe(dtype, {rows, depth}) + " by " + describe(float8, {columns, depth});
  add("linear", label, [=](Random& random) {
    // A prime number of values, repeated, is quick to make and differs from row to row.
    const Tensor codes = random.tensor(float8, {10007}), weight(float8, {columns, depth});
    weight.set_logical_bytes(codes.logical_bytes());
    const Tensor scale = Tensor::of(f32, {columns, 1}, {1.0 / 64});
    const Tensor x = random.tensor(dtype, {rows, depth}), bias = random.tensor(dtype, {columns});
    const Tensor out(dtype, {rows, columns});
    Case bench({"etbridge::linear_float8.out", {x, weight, scale, bias}, {out}},
               "torch.addmm(bias, x.float(), weight.T).to(x.dtype)");
    bench.pytorch_setup = "weight, bias = a[1].float() * a[2], a[3].float()";

    Doubles scaled = codes.values();
    for (double& value : scaled) value /= 64;
    const Tensor wide(f32, weight.sizes());
    wide.set_logical_bytes(Tensor::of(f32, codes.sizes(), scaled).logical_bytes());
    add_f32_peer(bench, x, wide, bias);
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  for (int32_t rows : {1, 4, 64}) add_linear(rows, 4096, 4096);
  // The layers of MiniLM.
  for (int32_t rows : {10, 128}) {
    add_linear(rows, 384, 384);
    add_linear(rows, 1536, 384);
    add_linear(rows, 384, 1536);
  }
  for (ScalarType float8 : kFloat8s) add_linear(1, 1536, 576, float8);
  for (ScalarType dtype : {f16, bf16}) {
    for (int32_t rows : {1, 128}) add_linear(rows, 1536, 384, e4m3fn, dtype);
  }
  add_linear(32, 1001, 999);

  // A layer of GPT-2, from one token to a long prompt.
  for (int32_t rows : {1, 4, 16, 128, 2048}) add_fused(rows, 3072, 768);
  for (ScalarType stored : {f16, bf16}) {
    for (int32_t rows : {1, 16, 512}) add_fused(rows, 3072, 768, stored);
    for (int32_t rows : {1, 512}) add_fused(rows, 3072, 768, stored, stored);
  }
  // Weights that no cache holds, a wide result, a tall one, and odd sizes.
  add_fused(1, 50257, 768);
  add_fused(24, 8192, 512);
  add_fused(8192, 48, 512);
  add_fused(128, 384, 1536);
  add_fused(197, 1001, 999);

  for (int32_t rows : {1, 16, 512}) {
    for (const char* name : {"addmm", "linear"}) add_product(name, rows, 1536, 384);
  }
  for (int32_t size : {8, 64, 1024}) add_product("mm", size, size, size);
  add_product("mm", 4096, 1, 1024);
  add_product("mm", 8192, 48, 256);
  for (ScalarType dtype : {f16, bf16}) add_product("linear", 128, 1536, 384, dtype);
  add_bmm(12, 128, 128, 64);
  add_bmm(12, 1, 64, 512);
  add_bmm(256, 16, 16, 16);
}
