// etbridge's kernels, called on tensors without a program.
//
// Each call is checked as its operator is. It resizes `out` and fills it, in the dim order that
// `out` has; or it logs a line, changes nothing and returns an error. None allocates. A function
// whose family was left out of the build is an undefined symbol.
#pragma once

#include <etbridge/types.h>
#include <executorch/runtime/core/error.h>

#include <optional>

namespace etbridge {

// The family cast.

// Converts `input` to `dtype`, which must be that of `out`.
[[nodiscard]] executorch::runtime::Error cast(const executorch::aten::Tensor& input,
                                              ET_ScalarType dtype, executorch::aten::Tensor& out);

// Dimension i of `out` is dimension dims[i] of `input`.
[[nodiscard]] executorch::runtime::Error permute_copy(const executorch::aten::Tensor& input,
                                                      executorch::aten::IntArrayRef dims,
                                                      executorch::aten::Tensor& out);

// The family pad. `pad` has a (before, after) pair for each of the last dimensions, the last first.

[[nodiscard]] executorch::runtime::Error constant_pad(const executorch::aten::Tensor& input,
                                                      executorch::aten::IntArrayRef pad,
                                                      executorch::aten::Scalar value,
                                                      executorch::aten::Tensor& out);

[[nodiscard]] executorch::runtime::Error reflection_pad(const executorch::aten::Tensor& input,
                                                        executorch::aten::IntArrayRef pad,
                                                        executorch::aten::Tensor& out);

[[nodiscard]] executorch::runtime::Error replication_pad(const executorch::aten::Tensor& input,
                                                         executorch::aten::IntArrayRef pad,
                                                         executorch::aten::Tensor& out);

[[nodiscard]] executorch::runtime::Error circular_pad(const executorch::aten::Tensor& input,
                                                      executorch::aten::IntArrayRef pad,
                                                      executorch::aten::Tensor& out);

// The family reduce.

// Combines the elements along `dims`, or all of them if `dims` is empty.
[[nodiscard]] executorch::runtime::Error reduce(ReduceOp op, const executorch::aten::Tensor& input,
                                                executorch::aten::IntArrayRef dims, bool keepdim,
                                                executorch::aten::Tensor& out);

// The family quantize. `dtype` must be that of `out`.

[[nodiscard]] executorch::runtime::Error quantize(const executorch::aten::Tensor& input,
                                                  double scale, int64_t zero_point,
                                                  int64_t quant_min, int64_t quant_max,
                                                  ET_ScalarType dtype,
                                                  executorch::aten::Tensor& out);

[[nodiscard]] executorch::runtime::Error dequantize(const executorch::aten::Tensor& input,
                                                    double scale, int64_t zero_point,
                                                    ET_ScalarType dtype,
                                                    executorch::aten::Tensor& out);

// These two take a scale and a zero point for each index along `axis`.
[[nodiscard]] executorch::runtime::Error quantize_per_channel(
    const executorch::aten::Tensor& input, const executorch::aten::Tensor& scale,
    const std::optional<executorch::aten::Tensor>& zero_point, int64_t axis, int64_t quant_min,
    int64_t quant_max, ET_ScalarType dtype, executorch::aten::Tensor& out);

[[nodiscard]] executorch::runtime::Error dequantize_per_channel(
    const executorch::aten::Tensor& input, const executorch::aten::Tensor& scale,
    const std::optional<executorch::aten::Tensor>& zero_point, int64_t axis, ET_ScalarType dtype,
    executorch::aten::Tensor& out);

// The family linear.

// `input` times the transpose of the float8 `weight`, times `scale`, plus `bias`.
[[nodiscard]] executorch::runtime::Error linear_float8(
    const executorch::aten::Tensor& input, const executorch::aten::Tensor& weight,
    const executorch::aten::Tensor& scale, const std::optional<executorch::aten::Tensor>& bias,
    executorch::aten::Tensor& out);

}  // namespace etbridge
