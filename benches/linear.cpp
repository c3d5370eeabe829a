// The float8 linear layer. Its peers run the same layer with the weights in f32.
#include "driver/bench.h"

using namespace bench;

namespace {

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
    bench.tolerance = dtype == f32 ? Tolerance{1e-4, 1e-4} : Tolerance{1e-2, 1e-4};

    Doubles scaled = codes.values();
    for (double& value : scaled) value /= 64;
    const Tensor wide(f32, weight.sizes());
    wide.set_logical_bytes(Tensor::of(f32, codes.sizes(), scaled).logical_bytes());
    if (dtype == f32) {
      bench.xnnpack = xnnpack::linear(x, wide, bias, out);
    } else {
      bench.oracle = [=] {
        const auto widened = [](const Tensor& t) { return Tensor::of(f32, t.sizes(), t.values()); };
        const Tensor input = widened(x), exact(f32, out.sizes());
        xnnpack::linear(input, wide, widened(bias), exact)();
        out.set_logical_bytes(Tensor::of(dtype, out.sizes(), exact.values()).logical_bytes());
      };
    }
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
}
