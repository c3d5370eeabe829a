#pragma once

#include "support/tensor.h"

// An out of one dimension, which the operator may resize up to `bound`.
inline support::Tensor growing(support::ScalarType dtype, int32_t bound) {
  return support::Tensor(dtype, {bound}, {}, support::Dynamism::DYNAMIC_BOUND);
}
