// Attention. PyTorch's answers are in tests/reference/attention.cases.
#include <executorch/extension/threadpool/threadpool_guard.h>

#include "runner/test.h"

using namespace support;

namespace {

Call attention(const Tensor& query, const Tensor& keys, const Arg& mask, bool is_causal) {
  return {"etbridge::attention.out", {query, keys, keys, mask, is_causal, none}, {query.blank()}};
}

}  // namespace

TEST(threads_do_not_change_the_bits) {
  Random random(1);
  const Order heads_inside = {0, 2, 1, 3};
  const Call prompt = attention(random.tensor(f32, {1, 3, 200, 32}, heads_inside),
                                random.tensor(f32, {1, 1, 200, 32}), none, true);
  const Call step = attention(random.tensor(f16, {9, 1, 64}), random.tensor(e4m3fn, {3, 1000, 64}),
                              random.tensor(boolean, {1000}), false);
  for (const Call& pooled : {prompt, step}) {
    CHECK_EQ(run(Library::ours, pooled).error, Error::Ok);
    const executorch::extension::threadpool::NoThreadPoolGuard alone;
    check_gives(pooled.with_blank_outs(), pooled.outs);
  }
}

TEST(bad_arguments_are_refused) {
  Random random(2);
  const Call good = attention(random.tensor(f32, {4, 2, 8}), random.tensor(f32, {2, 3, 8}),
                              random.tensor(boolean, {2, 3}), false);
  check_runs(good);
  const std::vector<std::pair<const char*, Tensors>> wrong = {
      {"query", {Tensor(f64, {4, 2, 8}), Tensor(e5m2, {4, 2, 8}), Tensor(f32, {8})}},
      {"key", {Tensor(i8, {2, 3, 8}), Tensor(f32, {3, 3, 8}), Tensor(f32, {2, 3, 7})}},
      {"value", {Tensor(f64, {2, 3, 8}), Tensor(f32, {2, 4, 8}), Tensor(f32, {})}},
      {"mask", {Tensor(u8, {2, 3}), Tensor(f32, {3, 2}), Tensor(f32, {2, 2, 3})}}};
  for (size_t index = 0; index < wrong.size(); index++) {
    for (const Tensor& tensor : wrong[index].second) {
      check_refused(good.with(index, tensor), wrong[index].first);
    }
  }
  for (const Tensor& out :
       {Tensor(f16, {4, 2, 8}), Tensor(f32, {4, 2, 7}), *good.args[0].tensor()}) {
    check_refused(good.with(6, out), "out");
  }
}
