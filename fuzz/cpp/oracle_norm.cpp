// Softmax and the norms. Only the first out has an oracle.
#include <algorithm>
#include <map>

#include "oracle.h"

namespace fuzz {
namespace {

// The row-major positions of each row's elements.
using Rows = std::map<Ints, std::vector<size_t>>;

template <class Key>
Rows rows_of(const Tensor& input, Key key) {
  Rows rows;
  for (size_t at = 0; at < input.numel(); at++) rows[key(unravel(at, input.sizes()))].push_back(at);
  return rows;
}

bool is_tame(double value) { return std::fabs(value) < 1e12; }

Result naive_softmax(const Call& call) {
  const Doubles x = numbers(call.args[0]);
  const int64_t dim = *arg_as<int64_t>(call, 1);
  Result result(x.size());
  for (const auto& [_, row] : rows_of(*call.args[0].tensor(), [&](Ints index) {
         if (!index.empty()) index[(dim + index.size()) % index.size()] = 0;
         return index;
       })) {
    double max = -INFINITY, sum = 0;
    for (size_t at : row) max = std::max(max, x[at]);
    for (size_t at : row) sum += std::exp(x[at] - max);
    for (size_t at : row) {
      const double log = x[at] - max - std::log(sum), slack = 1e-5 * (1 + std::fabs(log));
      result[at] = std::isfinite(x[at]) && !is_tame(x[at]) ? kUnknown
                   : !std::isfinite(log) ? Element{contains(call.op, "log") ? log : std::exp(log)}
                   : contains(call.op, "log")
                       ? Element{log, slack}
                       : Element{std::exp(log), slack * std::exp(log) + 2e-38};
    }
  }
  return result;
}

Result naive_normalize(const Call& call) {
  const bool is_ours = contains(call.op, "::normalize");
  const std::string kind = is_ours ? *arg_as<std::string>(call, 1) : call.op;
  const bool is_rms = kind == "rms", is_layer = is_rms || contains(kind, "layer");
  const size_t affine = is_ours ? 3 : 1 + is_layer;
  const Tensor& input = *call.args[0].tensor();
  const Doubles x = input.values(), weight = numbers(call.args[affine]);
  const Doubles bias = numbers(call.args[affine + 1]);
  const double eps = numbers(is_ours ? call.args[5] : call.args.back())[0];
  const auto key = [&](const Ints& index) {
    if (is_layer) {
      const int64_t dims = is_ours ? *arg_as<int64_t>(call, 2) : arg_as<Ints>(call, 1)->size();
      return Ints(index.begin(), index.end() - dims);
    }
    if (!contains(kind, "group")) return Ints{index[1]};
    return Ints{index[0], index[1] * *arg_as<int64_t>(call, is_ours ? 2 : 6) / input.sizes()[1]};
  };
  Result result(x.size());
  for (const auto& [first, row] : rows_of(input, key)) {
    double mean = 0, var = 0, largest = 0;
    for (size_t at : row) mean += x[at] / row.size(), largest = std::max(largest, std::fabs(x[at]));
    if (is_rms) mean = 0;
    for (size_t at : row) var += (x[at] - mean) * (x[at] - mean) / row.size();
    if (contains(call.op, "no_training")) {
      mean = numbers(call.args[3])[first[0]], var = numbers(call.args[4])[first[0]];
    }
    const double rstd = 1 / std::sqrt(var + eps);
    for (size_t at : row) {
      const size_t own = is_layer ? at % row.size() : unravel(at, input.sizes())[1];
      const double w = weight.empty() ? 1 : weight[own], b = bias.empty() ? 0 : bias[own];
      const bool tame = is_tame(largest) && is_tame(mean) && is_tame(rstd) && is_tame(w) &&
                        is_tame(b) && is_tame(eps) && eps >= 0;
      const double bound = (largest + std::fabs(mean) + 1e-20) * (rstd * std::fabs(w) + 1e-20);
      result[at] =
          tame ? Element{(x[at] - mean) * rstd * w + b, 1e-5 * (bound + std::fabs(b) + 1e-20)}
               : kUnknown;
      if (is_ours) result[at] = activated(call, 6, result[at]);
    }
  }
  return result;
}

}  // namespace

Results naive_norm(const Call& call) {
  return {contains(call.op, "softmax") ? naive_softmax(call) : naive_normalize(call)};
}

}  // namespace fuzz
