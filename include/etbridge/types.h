// The enums that C++ and Rust share.
#pragma once

#include <executorch/runtime/core/exec_aten/exec_aten.h>

#include <cstdint>

#ifdef USE_ATEN_LIB
#error "etbridge works on ExecuTorch's own tensors, not in ATen mode"
#endif

namespace etbridge {

// ExecuTorch's own enum, which Rust has under this name, value for value.
using ET_ScalarType = executorch::aten::ScalarType;

// How a reduction combines elements.
enum class ReduceOp : int8_t { Max = 0, Min = 1, Sum = 2, Prod = 3 };

}  // namespace etbridge
