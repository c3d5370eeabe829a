// Products of plain matrices, and the activations of fused layers.
#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// `factor` times the dot product of `depth` terms, which are `stride` apart in `b`, plus `offset`.
Element scaled_dot(const double* a, const double* b, size_t stride, size_t depth, double factor,
                   double offset) {
  double sum = 0, magnitude = 0;
  for (size_t k = 0; k < depth; k++) {
    const double term = a[k] * b[k * stride];
    sum += term, magnitude += std::fabs(term);
  }
  const double bound = (magnitude + 1e-30) * (std::fabs(factor) + 1e-30) + std::fabs(offset);
  const bool tame = magnitude < 1e30 && std::fabs(factor) < 1e30 && bound < 1e30;
  return tame ? Element{sum * factor + offset, (depth + 4) * 0x1p-23 * (bound + 1e-30)} : kUnknown;
}

}  // namespace

double matrix_products(const Call& call) {
  // A product has no more terms than the root of the elements of its three matrices multiplied.
  double product = call.outs[0].numel();
  const size_t first = contains(call.op, "addmm");
  for (size_t index : {first, first + 1}) {
    const Tensor* matrix = arg_as<Tensor>(call, index);
    product *= matrix ? matrix->numel() : 0;
  }
  return std::sqrt(product);
}

Results naive_linear(const Call& call) {
  const Doubles x = numbers(call.args[0]), weight = numbers(call.args[1]);
  const Doubles scale = numbers(call.args[2]), bias = numbers(call.args[3]);
  const Sizes sizes = call.args[1].tensor()->sizes();
  const size_t columns = sizes[0], depth = sizes[1];
  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const size_t row = position / columns, column = position % columns;
    result.push_back(scaled_dot(x.data() + row * depth, weight.data() + column * depth, 1, depth,
                                scale[column % scale.size()], bias.empty() ? 0 : bias[column]));
  }
  return {result};
}

Results naive_matrices(const Call& call) {
  const Tensor& out = call.outs[0];
  if (!is_float(out.dtype())) return {};
  const bool adds = contains(call.op, "addmm"), is_layer = contains(call.op, "linear");
  const Tensor* addend = adds ? call.args[0].tensor() : arg_as<Tensor>(call, 2);
  const double beta = adds ? numbers(call.args[3])[0] : 1;
  const double alpha = adds ? numbers(call.args[4])[0] : 1;
  const Doubles left = numbers(call.args[adds]), right = numbers(call.args[adds + 1]);
  const Doubles added = addend ? addend->values() : Doubles{};
  const Sizes sizes = out.sizes();
  const size_t columns = sizes.back(), depth = call.args[adds].tensor()->sizes().back();
  Result result;
  for (size_t position = 0; position < out.numel(); position++) {
    const size_t row = position / columns, column = position % columns;
    const size_t item = contains(call.op, "bmm") ? row / sizes[1] : 0;
    const size_t first = is_layer ? column * depth : depth ? item * depth * columns + column : 0;
    const double term =
        addend && beta != 0 ? broadcast_at(added, addend->sizes(), unravel(position, sizes)) : 0;
    Element sum = scaled_dot(left.data() + row * depth, right.data() + first,
                             is_layer ? 1 : columns, depth, alpha, beta * term);
    // A factor that is tiny in f32 has few bits.
    sum.slack += 1e-44 * std::fabs(term);
    result.push_back(sum);
  }
  return {result};
}

Element activated(const Call& call, size_t index, Element sum) {
  const std::string& name = *arg_as<std::string>(call, index);
  if (name == "none" || std::isnan(sum.slack)) return sum;
  const auto parameter = [&](size_t at) -> double {
    return static_cast<float>(arg_as<Doubles>(call, index + 1)->at(at));
  };
  const double x = sum.value;
  if (name == "clamp") return {std::min(std::max(x, parameter(0)), parameter(1)), sum.slack};
  if (name == "leaky_relu") {
    const double slope = parameter(0), steepest = std::max(std::fabs(slope), 1.0);
    if (!(std::fabs(slope) < 1e6)) return kUnknown;
    return {x > 0 ? x : x * slope, 2 * steepest * sum.slack};
  }
  const double hard = std::clamp(x + 3, 0.0, 6.0) / 6, soft = 1 / (1 + std::exp(-x));
  const double cubic = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
  const double value = name == "gelu"          ? x * std::erfc(-x / std::sqrt(2)) / 2
                       : name == "gelu_tanh"   ? x * (1 + std::tanh(cubic)) / 2
                       : name == "silu"        ? x * soft
                       : name == "sigmoid"     ? soft
                       : name == "tanh"        ? std::tanh(x)
                       : name == "hardsigmoid" ? hard
                                               : x * hard;
  // None of these is steeper than 1.5.
  return {value, 1.5 * sum.slack + 1e-6 * (1 + std::fabs(value))};
}

}  // namespace fuzz
