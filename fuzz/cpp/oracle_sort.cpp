// Ranks, running sums and suppression.
#include <algorithm>
#include <numeric>

#include "oracle.h"

namespace fuzz {
namespace {

// The indices of `line` in the order of its values, where NaN is the largest.
Ints ranked(const Doubles& line, bool descending) {
  Ints order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    if (descending) std::swap(a, b);
    return line[a] < line[b] || (!std::isnan(line[a]) && std::isnan(line[b]));
  });
  return order;
}

int64_t median_index(const Doubles& line) {
  const Ints order = ranked(line, false);
  const double middle = line[order[(line.size() - 1) / 2]];
  const bool has_nan = std::isnan(line[order.back()]);
  const auto is_it = [&](double value) { return has_nan ? std::isnan(value) : value == middle; };
  return std::find_if(line.begin(), line.end(), is_it) - line.begin();
}

template <class Real>
Result kept_boxes(const Doubles& corners, const Doubles& scores, double threshold) {
  const std::vector<Real> all(corners.begin(), corners.end());
  const auto area = [](const Real* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  Result kept;
  for (int64_t index : ranked(scores, true)) {
    const auto suppresses = [&](const Element& better) {
      const Real *a = &all[4 * static_cast<size_t>(better.value)], *b = &all[4 * index];
      const auto side = [&](int axis) {
        return std::max<Real>(0, std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]));
      };
      // These are rounded one by one, also where the compiler could fuse them.
      const volatile Real shared = side(0) * side(1), first = area(a), second = area(b);
      return shared / (first + second - shared) > threshold;
    };
    if (std::none_of(kept.begin(), kept.end(), suppresses)) kept.push_back({1.0 * index});
  }
  return kept;
}

Result running_sums(const Doubles& line, ScalarType dtype) {
  Result sums;
  double sum = 0, magnitude = 0;
  for (double value : Tensor::of(dtype, {static_cast<int32_t>(line.size())}, line).values()) {
    const double given = line[sums.size()];
    // Casts that overflow or round twice are left to the reference cases.
    const bool is_plain = value == given || (dtype == f32 && std::isfinite(value));
    sum += value, magnitude += is_plain ? std::fabs(value) : NAN;
    const double slack = is_float(dtype) ? magnitude * (dtype == f64 ? 1e-11 : 1e-7) : 0;
    sums.push_back(magnitude < 0x1p53 ? Element{sum, slack} : kUnknown);
  }
  return sums;
}

}  // namespace

Results naive_sort(const Call& call) {
  const Tensor &input = *call.args[0].tensor(), &out = call.outs[0];
  const Doubles x = input.values();
  const auto is_inexact = [](double value) { return std::fabs(value) >= 0x1p53; };
  const bool is_rounded = !is_float(input.dtype()) && std::any_of(x.begin(), x.end(), is_inexact);
  if (x.empty() || is_rounded || part_of(input.dtype()) != input.dtype()) return {};
  if (contains(call.op, "nms")) {
    const auto keep = input.dtype() == f64 ? kept_boxes<double> : kept_boxes<float>;
    return {keep(x, numbers(call.args[1]), numbers(call.args[2])[0])};
  }
  if (contains(call.op, "nonzero")) {
    Result indices;
    for (size_t at = 0; at < x.size(); at++) {
      if (x[at] == 0) continue;
      for (int64_t index : unravel(at, input.sizes())) indices.push_back({1.0 * index});
    }
    return {indices};
  }
  if (contains(call.op, "median.out")) return {{{x[median_index(x)]}}};

  const size_t slot = contains(call.op, "topk") || contains(call.op, "stable") ? 2 : 1;
  const Sizes sizes = input.rank() ? input.sizes() : Sizes{1};
  const size_t dim = (*arg_as<int64_t>(call, slot) + sizes.size()) % sizes.size(), len = sizes[dim];
  const size_t inner = std::accumulate(sizes.begin() + dim + 1, sizes.end(), 1, std::multiplies());
  const size_t lines = x.size() / len, count = out.numel() / lines;
  Results results(call.outs.size(), Result(out.numel()));
  for (size_t number = 0; number < lines; number++) {
    const auto place = [&](size_t size, size_t at) {
      return (number / inner * size + at) * inner + number % inner;
    };
    Doubles line;
    for (size_t at = 0; at < len; at++) line.push_back(x[place(len, at)]);
    if (contains(call.op, "cumsum")) {
      const Result sums = running_sums(line, out.dtype());
      for (size_t at = 0; at < len; at++) results[0][place(len, at)] = sums[at];
      continue;
    }
    const Ints order = contains(call.op, "median") ? Ints{median_index(line)}
                                                   : ranked(line, *arg_as<bool>(call, slot + 1));
    for (size_t at = 0; at < count; at++) {
      results[0][place(count, at)] = {line[order[at]]};
      results[1][place(count, at)] = {1.0 * order[at]};
    }
  }
  return results;
}

}  // namespace fuzz
