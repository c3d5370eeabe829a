#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// For each element of the result, the elements that it is made of, in row-major order.
std::vector<Doubles> groups_of(const Call& call) {
  const Tensor& input = *call.args[0].tensor();
  const Sizes sizes = input.sizes();
  Ints dims;
  if (auto* list = arg_as<Ints>(call, 1)) dims = *list;
  const bool second_is_dtype = contains(call.op, "prod.out") || contains(call.op, "dtype_out");
  if (auto* dim = arg_as<int64_t>(call, 1); dim && !second_is_dtype) dims = {*dim};
  const bool all = dims.empty() && !(contains(call.op, "any.dims") && arg_as<Ints>(call, 1));

  Sizes kept = all ? Sizes(sizes.size(), 1) : sizes;
  for (int64_t dim : sizes.empty() ? Ints{} : dims) kept[dim < 0 ? dim + sizes.size() : dim] = 1;
  size_t count = 1, position = 0;
  for (int32_t size : kept) count *= size;
  std::vector<Doubles> groups(count);
  for (double value : input.values()) {
    Ints index = unravel(position++, sizes);
    for (size_t dim = 0; dim < sizes.size(); dim++) index[dim] %= kept[dim];
    groups[ravel(index, kept)].push_back(value);
  }
  return groups;
}

bool all_below(const Doubles& group, double bound) {
  return std::all_of(group.begin(), group.end(), [&](double x) { return std::fabs(x) < bound; });
}

// A relative error for each step, and the largest element for which that is all there is to it.
struct Accuracy {
  double epsilon, bound;
};

Accuracy accuracy(ScalarType from, ScalarType to) {
  if (from == to) return {from == f64 ? 0x1p-51 : 0x1p-22, 1e15};
  // The elements may be narrowed first.
  return to == f32 || to == f64 ? Accuracy{0x1p-22, 1e15} : Accuracy{0x1p-7, 200};
}

Element sum(const Doubles& group, ScalarType from, ScalarType to, bool mean) {
  const auto [epsilon, bound] = accuracy(from, to);
  if (!all_below(group, is_float(to) ? bound : 0x1p31)) return kUnknown;
  long double total = 0, magnitude = 0;
  for (double x : group) {
    total += is_float(to) ? x : to == boolean ? x != 0 : std::trunc(x);
    magnitude += std::fabs(x) + (from == to ? 0 : 1e-4);
  }
  const double count = group.size(), divisor = mean ? count : 1;
  const double slack = (std::log2(count + 1) + 64) * std::min(epsilon, 0x1p-22) + epsilon;
  if (mean && group.empty()) return {NAN};
  return {double(total / divisor), is_float(to) ? double(slack * magnitude / divisor) + 1e-44 : 0};
}

Element product(const Doubles& group, ScalarType from, ScalarType to) {
  if (!all_below(group, 0x1p31) || (is_float(to) && from != to)) return kUnknown;
  double total = 1, swing = 0;
  for (double x : group) {
    if (!is_float(to)) x = to == boolean ? x != 0 : std::trunc(x);
    total *= x;
    swing += x == 0 ? 0 : std::fabs(std::log2(std::fabs(x)));
  }
  if (swing > (is_float(to) ? 100 : 52)) return kUnknown;
  return {total, is_float(to) ? group.size() * accuracy(from, to).epsilon * std::fabs(total) : 0};
}

Element variance(const Doubles& group, double correction) {
  const double count = group.size();
  if (!all_below(group, 1e15) || !(count > correction && correction > -1e15) || count == 0) {
    return kUnknown;
  }
  long double mean = 0, squares = 0;
  for (double x : group) mean += x;
  mean /= count;
  for (double x : group) squares += (x - mean) * (x - mean);
  const double slack = 0x1p-22 * squares + 0x1p-50 * count * mean * mean;
  return {double(squares / (count - correction)), slack / (count - correction) + 1e-44};
}

// The first NaN, else the first of the best.
size_t extreme(const Doubles& group, bool least) {
  size_t best = 0;
  for (size_t i = 1; i < group.size() && !std::isnan(group[best]); i++) {
    if (!(least ? group[i] >= group[best] : group[i] <= group[best])) best = i;
  }
  return best;
}

}  // namespace

Results naive_reduce(const Call& call) {
  if (!contains(call.op, "aten::") || contains(call.op, "_pad") || contains(call.op, "_copy")) {
    return {};
  }
  const ScalarType from = call.args[0].tensor()->dtype(), to = call.outs[0].dtype();
  if (part_of(from) != from || part_of(to) != to) return {};
  Results results(call.outs.size());
  for (const Doubles& group : groups_of(call)) {
    Element first, second{};
    if (contains(call.op, "::var")) {
      const Doubles correction = numbers(call.args[2]);
      first = variance(group, correction.empty() ? 1 : correction[0]);
      second = sum(group, from, to, true);
    } else if (contains(call.op, "::sum") || contains(call.op, "::mean")) {
      first = sum(group, from, to, contains(call.op, "::mean"));
    } else if (contains(call.op, "::prod")) {
      first = product(group, from, to);
    } else if (contains(call.op, "::any")) {
      first = {1.0 * std::any_of(group.begin(), group.end(), [](double x) { return x != 0; })};
    } else if (group.empty()) {
      first = is_float(to) && !is_float8(to)
                  ? Element{contains(call.op, "min") ? INFINITY : -INFINITY}
                  : kUnknown;
    } else if (contains(call.op, "unary_out") && !is_float(to) && from != to) {
      // The elements may wrap before they are compared.
      first = kUnknown;
    } else if (!is_float(from) && !all_below(group, 0x1p53)) {
      first = second = kUnknown;
    } else {
      const size_t best = extreme(group, contains(call.op, "min"));
      second = {1.0 * best};
      first = contains(call.op, "::arg") ? second : Element{group.at(best)};
    }
    results[0].push_back(first);
    if (results.size() > 1) results[1].push_back(second);
  }
  return results;
}

}  // namespace fuzz
