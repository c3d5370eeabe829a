// Large calls from inside the host's `parallel_for`. It is a program of its own so that it is quick
// to build for the oldest runtime, where handing them to the pool again would never return.
#include <etbridge/ops.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>
#include <executorch/runtime/platform/runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <vector>

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::aten::TensorImpl;

static bool casts(int32_t value) {
  int32_t size = 1 << 19, stride = 1;
  uint8_t order = 0;
  std::vector<float> floats(size, value);
  std::vector<int32_t> integers(size);
  TensorImpl input(ScalarType::Float, 1, &size, floats.data(), &order, &stride);
  TensorImpl output(ScalarType::Int, 1, &size, integers.data(), &order, &stride);
  Tensor out(&output);
  return etbridge::cast(Tensor(&input), ScalarType::Int, out) == executorch::runtime::Error::Ok &&
         integers == std::vector<int32_t>(size, value);
}

int main() {
  alarm(60);
  executorch::runtime::runtime_init();
  constexpr int kCalls = 4;
  std::atomic<int> right = 0;
  executorch::extension::parallel_for(0, kCalls, 1, [&](int64_t start, int64_t end) {
    for (int64_t call = start; call < end; call++) right += casts(call + 1);
  });
  std::printf("%d of %d calls inside the pool are right\n", right.load(), kCalls);
  return right != kCalls;
}
