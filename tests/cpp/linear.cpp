// The float8 linear layer. PyTorch's answers are in tests/reference/linear.cases.
#include <executorch/extension/threadpool/threadpool_guard.h>

#include "runner/test.h"

using namespace support;

namespace {

Call linear(const Tensor& x, const Tensor& weight, const Arg& bias) {
  Sizes sizes = x.sizes();
  sizes.back() = weight.sizes()[0];
  return {"etbridge::linear_float8.out",
          {x, weight, Tensor::of(f32, {}, {0.25}), bias},
          {Tensor(x.dtype(), sizes)}};
}

}  // namespace

TEST(agrees_with_stocks_addmm_on_the_same_weights_in_f32) {
  Random random(1);
  for (ScalarType float8 : kFloat8s) {
    for (int32_t rows : {1, 2, 10}) {
      const int32_t columns = random.integer(1, 70), depth = random.integer(1, 700);
      const Tensor x = random.tensor(f32, {rows, depth}), bias = random.tensor(f32, {columns});
      const Tensor weight = random.tensor(float8, {columns, depth});
      const Tensor by_columns = Tensor::of(f32, weight.sizes(), weight.values(), {1, 0});
      const Tensor transposed = Tensor::over(by_columns.data(), f32, {depth, columns});
      const Call addmm{
          "aten::addmm.out", {bias, x, transposed, 1, 0.25}, {Tensor(f32, {rows, columns})}};
      CHECK_EQ(run(Library::stock, addmm).error, Error::Ok);
      check_gives(linear(x, weight, bias), addmm.outs, Tolerance{1e-5, 1e-4});
    }
  }
}

TEST(threads_do_not_change_the_bits) {
  Random random(2);
  const Call pooled =
      linear(random.tensor(f32, {20, 1000}), random.tensor(e4m3fn, {777, 1000}), none);
  CHECK_EQ(run(Library::ours, pooled).error, Error::Ok);
  const executorch::extension::threadpool::NoThreadPoolGuard alone;
  check_gives(pooled.with_blank_outs(), pooled.outs);
}

TEST(bad_arguments_are_refused) {
  Random random(3);
  const Call good =
      linear(random.tensor(f32, {2, 4}), random.tensor(e5m2, {3, 4}), random.tensor(f16, {3}));
  check_runs(good);
  const auto refuses = [&](size_t index, const char* name, const Tensors& wrong) {
    for (const Tensor& tensor : wrong) check_refused(good.with(index, tensor), name);
  };
  refuses(0, "input", {Tensor(f64, {2, 4}), Tensor(e5m2, {2, 4}), Tensor(f32, {})});
  refuses(1, "weight", {Tensor(f32, {3, 4}), Tensor(e5m2, {4, 3}), Tensor(e5m2, {1, 3, 4})});
  refuses(2, "scale", {Tensor(i32, {3}), Tensor(f32, {2}), Tensor(f32, {1, 3}), Tensor(f32, {0})});
  refuses(3, "bias", {Tensor(i32, {3}), Tensor(f32, {1}), Tensor(f32, {1, 3})});
  refuses(4, "out", {Tensor(f16, {2, 3}), Tensor(f32, {6}), Tensor(f32, {2, 4})});
}
