// Seeded numbers, shapes and tensors.
#pragma once

#include "support/tensor.h"

namespace support {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  bool coin() { return bits() & 1; }
  // Both ends are included.
  int64_t integer(int64_t low, int64_t high);
  double real(double low, double high);
  // Bell-shaped, with mean 0 and deviation 1, and never beyond 3.5.
  double normal();
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[bits() % items.size()];
  }

  // Each size is from 1 to `largest`.
  Sizes sizes(size_t rank, int32_t largest);
  Order order(size_t rank);

  // Everyday values: normal for floats, and within a byte's range for integers.
  Tensor tensor(ScalarType dtype, Sizes sizes, Order order = {});
  // For an integer dtype both ends are included.
  Tensor uniform(ScalarType dtype, Sizes sizes, double low, double high, Order order = {});
  // Any bit pattern: NaNs, subnormals, and bool bytes other than 0 and 1.
  Tensor noise(ScalarType dtype, Sizes sizes, Order order = {});

 private:
  uint64_t state_;
};

}  // namespace support
