#include "support/random.h"

#include <algorithm>
#include <cmath>

namespace support {
namespace {

template <class Draw>
Tensor filled(Tensor tensor, Draw draw) {
  const ScalarType part = part_of(tensor.dtype());
  const size_t width = size_of(part), nbytes = tensor.nbytes();
  uint8_t* const data = tensor.data();
  for (size_t at = 0; at < nbytes; at += width) store(part, data + at, draw());
  return tensor;
}

}  // namespace

// SplitMix64.
uint64_t Random::bits() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

int64_t Random::integer(int64_t low, int64_t high) {
  const uint64_t count = static_cast<uint64_t>(high) - low + 1;
  return static_cast<int64_t>(low + (count ? bits() % count : bits()));
}

double Random::real(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

double Random::normal() {
  double sum = 0;
  for (int i = 0; i < 4; i++) sum += real(-1, 1);
  return sum * std::sqrt(0.75);
}

Sizes Random::sizes(size_t rank, int32_t largest) {
  Sizes sizes(rank);
  for (int32_t& size : sizes) size = static_cast<int32_t>(integer(1, largest));
  return sizes;
}

Order Random::order(size_t rank) {
  Order order = contiguous(rank);
  for (size_t left = rank; left > 1; left--) std::swap(order[left - 1], order[bits() % left]);
  return order;
}

Tensor Random::tensor(ScalarType dtype, Sizes sizes, Order order) {
  if (is_float(part_of(dtype))) {
    return filled(Tensor(dtype, sizes, order), [&] { return normal(); });
  }
  if (dtype == boolean) return uniform(dtype, sizes, 0, 1, order);
  const bool is_signed = dtype == i8 || dtype == i16 || dtype == i32 || dtype == i64;
  return uniform(dtype, sizes, is_signed ? -128 : 0, is_signed ? 127 : 255, order);
}

Tensor Random::uniform(ScalarType dtype, Sizes sizes, double low, double high, Order order) {
  const bool whole = !is_float(part_of(dtype));
  return filled(Tensor(dtype, sizes, order),
                [&] { return whole ? std::floor(real(low, high + 1)) : real(low, high); });
}

Tensor Random::noise(ScalarType dtype, Sizes sizes, Order order) {
  Tensor tensor(dtype, sizes, order);
  std::generate_n(tensor.data(), tensor.nbytes(), [&] { return static_cast<uint8_t>(bits()); });
  return tensor;
}

}  // namespace support
