// What the tests of the quantize operators share.
#pragma once

#include <string>

#include "support/dtype.h"

inline std::string decomposed(const std::string& name) { return "quantized_decomposed::" + name; }

// An integer dtype, and the range of it that is used.
struct Stored {
  support::ScalarType dtype;
  int64_t min, max;
};
