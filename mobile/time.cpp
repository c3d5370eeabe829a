// Times the `forward` of programs on the device that runs this, on one thread and on the pool.
//
//   etbridge_time MODEL.pte...

#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

namespace {

namespace extension = executorch::extension;
using executorch::aten::ScalarType;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using Clock = std::chrono::steady_clock;
using Tensors = std::vector<extension::TensorPtr>;

constexpr auto kLeastTime = std::chrono::seconds(1);
constexpr size_t kLeastCalls = 5;

// The median of the calls' seconds. It is empty if a call fails.
std::optional<double> seconds_of(extension::Module& module, const Tensors& tensors) {
  const std::vector<EValue> inputs(tensors.begin(), tensors.end());
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + kLeastTime;
  while (times.size() < kLeastCalls || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    if (!module.forward(inputs).ok()) return std::nullopt;
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Prints the milliseconds of a call, or if it has `tokens`, how many of those go in a second.
bool print_times(extension::Module& module, const char* what, const Tensors& inputs, int tokens) {
  const std::optional<double> pooled = seconds_of(module, inputs);
  const extension::threadpool::NoThreadPoolGuard one_thread;
  const std::optional<double> alone = pooled ? seconds_of(module, inputs) : std::nullopt;
  if (!alone) return false;
  const auto figure = [&](double seconds) { return tokens ? tokens / seconds : seconds * 1000; };
  std::printf("  %s: %.4g %s on one thread, %.4g on the pool\n", what, figure(*alone),
              tokens ? "tokens a second" : "ms", figure(*pooled));
  return true;
}

// Each has its largest sizes. An f32 is random, any other float is zero, and an integer is one,
// which serves as an index and as a mask.
std::optional<Tensors> make_inputs(const executorch::runtime::MethodMeta& method) {
  std::minstd_rand random;
  Tensors inputs;
  for (size_t index = 0; index < method.num_inputs(); index++) {
    const auto info = method.input_tensor_meta(index);
    if (!info.ok()) return std::nullopt;
    const std::vector<int32_t> sizes(info->sizes().begin(), info->sizes().end());
    const std::vector<uint8_t> order(info->dim_order().begin(), info->dim_order().end());
    const ScalarType dtype = info->scalar_type();
    std::vector<uint8_t> bytes(info->nbytes());
    for (size_t at = 0; at < bytes.size(); at += executorch::runtime::elementSize(dtype)) {
      if (dtype == ScalarType::Float) {
        const float value = std::normal_distribution<float>()(random);
        std::memcpy(&bytes[at], &value, sizeof value);
      } else {
        bytes[at] = executorch::runtime::isIntegralType(dtype, /*includeBool=*/true);
      }
    }
    inputs.push_back(extension::make_tensor_ptr(sizes, std::move(bytes), order, {}, dtype));
  }
  return inputs;
}

Tensors tokens_at(int64_t start, int32_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), start);
  return {extension::make_tensor_ptr({1, count}, std::vector<int64_t>(count, 1)),
          extension::make_tensor_ptr({count}, std::move(positions))};
}

// Returns what went wrong, or null.
const char* time_program(const char* path) {
  extension::Module module(path, extension::Module::LoadMode::Mmap);
  if (module.load_forward() != Error::Ok) return "it has no `forward` that loads";
  const auto method = module.method_meta("forward");
  const std::optional<Tensors> inputs = make_inputs(*method);
  if (!inputs) return "an input is not a tensor";
  bool ran;
  if (module.method_names()->count("get_max_seq_len") && inputs->size() == 2) {
    const int32_t longest = inputs->at(0)->numel();
    ran = print_times(module, "prompt", tokens_at(0, longest), longest) &&
          print_times(module, "decoding", tokens_at(longest - 1, 1), 1);
  } else {
    ran = print_times(module, "forward", *inputs, 0);
  }
  return ran ? nullptr : "a call fails on the inputs that were made up for it";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s MODEL.pte...\n", argv[0]);
    return 2;
  }
  executorch::runtime::runtime_init();
  if (etbridge::replace_kernels().error != Error::Ok) {
    std::fprintf(stderr, "ExecuTorch's registry has no room for etbridge's kernels\n");
    return 1;
  }
  std::printf("etbridge uses %s.\n", etbridge::simd_level());
  int status = 0;
  for (char** path = argv + 1; *path; path++) {
    std::printf("%s\n", *path);
    if (const char* fault = time_program(*path)) {
      std::printf("  cannot time it: %s\n", fault);
      status = 1;
    }
  }
  return status;
}
