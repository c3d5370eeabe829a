// Comparing tensors by their logical elements, with all NaNs as one value.
#pragma once

#include "support/tensor.h"

namespace support {

// Floats agree where |actual - expected| <= absolute + relative * |expected|, so -0 equals 0.
// Integers must always be equal.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// In place of a tolerance: the same bits.
inline constexpr std::nullopt_t kExact = std::nullopt;

// Describes the first difference in dtype, sizes or elements; empty if there is none.
std::string difference(const Tensor& actual, const Tensor& expected,
                       std::optional<Tolerance> tolerance = kExact);

// The largest |actual - expected| of two tensors of one shape; infinite where only one is NaN.
double largest_error(const Tensor& actual, const Tensor& expected);

// The CRC-32 of the logical bytes, with every byte of a NaN taken as 0xff.
uint32_t digest(const Tensor& tensor);

}  // namespace support
