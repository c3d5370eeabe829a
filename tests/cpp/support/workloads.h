// Calls that take each family's main paths, at any size.
#pragma once

#include "support/call.h"

namespace support {

// The elements in a row of a workload's largest input. It is no multiple of a vector's width.
inline constexpr int32_t kWorkloadRow = 1000;

// The same calls in the same order for any `rows`, on normally distributed elements.
std::vector<Call> workloads(int32_t rows);

}  // namespace support
