// What the cases of products share: their weights, and the peak that they are held against.
#include <etbridge/kernels.h>

#include <algorithm>
#include <cstring>

#include "bench.h"

namespace bench {
namespace {

// Each sum is a chain of its own. There are enough to hide the latency, and the registers hold
// them.
template <size_t kLanes, size_t kChains>
[[gnu::always_inline]] inline void multiply_and_add(double count) {
  typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));
  // The compiler cannot know these, and so cannot merge the chains.
  static volatile float zero = 0, results[kChains];
  const Vector factor = Vector{} + zero;
  Vector sums[kChains];
  for (size_t chain = 0; chain < kChains; chain++) sums[chain] = Vector{} + results[chain];
  for (size_t steps = count / (kLanes * kChains); steps > 0; steps--) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum += sum * factor;
  }
#pragma GCC unroll 24
  for (size_t chain = 0; chain < kChains; chain++) {
    float lanes[kLanes];
    const Vector sum = sums[chain];
    std::memcpy(lanes, &sum, sizeof sum);
    for (float lane : lanes) results[chain] = lane;
  }
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] void on_avx512(double count) { multiply_and_add<16, 24>(count); }
[[gnu::target("avx2,fma")]] void on_avx2(double count) { multiply_and_add<8, 12>(count); }
#endif

}  // namespace

std::function<void(double)> at_peak() {
  const std::string level = etbridge::simd_level();
#ifdef __x86_64__
  if (level == "AVX-512") return on_avx512;
  if (level == "AVX2") return on_avx2;
#endif
  if (level == "NEON") return [](double count) { multiply_and_add<4, 24>(count); };
  return {};
}

Tensor panels(const Tensor& matrix) {
  constexpr int32_t kPanel = 16;
  const int32_t rows = matrix.sizes()[0], columns = matrix.sizes()[1];
  const Tensor packed(matrix.dtype(), {(rows + kPanel - 1) / kPanel, columns, kPanel});
  const size_t size = size_of(matrix.dtype());
  uint8_t *const to = packed.data(), *from = matrix.data();
  std::fill_n(to, packed.nbytes(), 0);
  for (size_t row = 0; row < size_t(rows); row++) {
    for (int32_t column = 0; column < columns; column++, from += size) {
      std::memcpy(to + ((row / kPanel * columns + column) * kPanel + row % kPanel) * size, from,
                  size);
    }
  }
  return packed;
}

Tensor weights(Random& random, ScalarType dtype, Sizes sizes, double scale) {
  const Tensor tensor(dtype, sizes);
  const int32_t count = std::min<size_t>(tensor.numel(), 10007);
  Doubles values(count);
  for (double& value : values) value = random.normal() * scale;
  tensor.set_logical_bytes(Tensor::of(dtype, {count}, values).logical_bytes());
  return tensor;
}

Tensor widened(const Tensor& tensor) {
  if (tensor.dtype() == f32) return tensor.in_order({});
  return Tensor::of(f32, tensor.sizes(), tensor.values());
}

}  // namespace bench
