#include "oracle.h"

#include <algorithm>
#include <map>

namespace fuzz {
namespace {

double rounded(ScalarType dtype, double value) {
  uint8_t element[16];
  store(dtype, element, is_float8(dtype) ? static_cast<float>(value) : value);
  return load(dtype, element);
}

// Overflows and wraps are left to the reference cases.
bool agrees(ScalarType dtype, double actual, Element expected) {
  const auto [value, slack] = expected;
  if (std::isnan(slack)) return true;
  if (dtype == boolean) return actual == (value != 0);
  if (!is_float(dtype)) {
    const double whole = std::trunc(value);
    return !(std::fabs(whole) < 0x1p53) || rounded(dtype, whole) != whole || actual == whole;
  }
  if (std::isnan(value)) return std::isnan(actual);
  if (is_float8(dtype) && std::fabs(value) + slack > rounded(dtype, 1e30)) return true;
  if (std::isinf(value)) return actual == value;
  return rounded(dtype, value - slack) <= actual && actual <= rounded(dtype, value + slack);
}

// The index that position `at` of a padded dimension reads; negative for the constant.
int64_t pad_source(const std::string& op, int64_t at, int64_t size, int64_t before, int64_t after) {
  const int64_t from = at - before;
  if (contains(op, "constant")) return from < size ? from : -1;
  if (contains(op, "replication")) return std::clamp<int64_t>(from, 0, size - 1);
  if (contains(op, "reflection")) return from < size ? std::abs(from) : 2 * (size - 1) - from;
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first - std::max<int64_t>(-after, 0);
  return first + (from - first + kept) % kept;
}

}  // namespace

Doubles numbers(const Arg& arg) {
  if (arg.tensor()) return arg.tensor()->values();
  if (auto* number = std::get_if<double>(&arg.value)) return {*number};
  if (auto* number = std::get_if<int64_t>(&arg.value)) return {1.0 * *number};
  if (auto* number = std::get_if<bool>(&arg.value)) return {1.0 * *number};
  return {};
}

Ints unravel(size_t position, const Sizes& sizes) {
  Ints index(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0; position /= sizes[dim]) {
    index[dim] = position % sizes[dim];
  }
  return index;
}

size_t ravel(const Ints& index, const Sizes& sizes) {
  size_t position = 0;
  for (size_t dim = 0; dim < sizes.size(); dim++) position = position * sizes[dim] + index[dim];
  return position;
}

double broadcast_at(const Doubles& values, const Sizes& sizes, const Ints& index) {
  Ints own(index.end() - sizes.size(), index.end());
  for (size_t dim = 0; dim < own.size(); dim++) own[dim] %= sizes[dim];
  return values[ravel(own, sizes)];
}

int64_t window_setting(const Call& call, size_t argument, size_t axis, int64_t absent) {
  const Ints* list = arg_as<Ints>(call, argument);
  return !list || list->empty() ? absent : (*list)[list->size() == 1 ? 0 : axis];
}

Results naive_copy(const Call& call) {
  if (!contains(call.op, "_copy") && !contains(call.op, "_clone")) return {};
  const Tensor &input = *call.args[0].tensor(), &out = call.outs[0];
  const Doubles values = input.values();
  const Sizes sizes = input.sizes(), out_sizes = out.sizes();
  const Ints* dims = contains(call.op, "permute") ? arg_as<Ints>(call, 1) : nullptr;
  const bool complex_to_bool = part_of(input.dtype()) != input.dtype() && out.dtype() == boolean;
  const bool is_whole = !is_float(part_of(input.dtype()));
  Result result;
  for (size_t position = 0; position < values.size(); position++) {
    size_t source = position;
    if (dims) {
      const Ints to = unravel(position, out_sizes);
      Ints from(to.size());
      for (size_t i = 0; i < to.size(); i++) from[((*dims)[i] + to.size()) % to.size()] = to[i];
      source = ravel(from, sizes);
    }
    const bool inexact = complex_to_bool || (is_whole && std::fabs(values[source]) >= 0x1p53);
    result.push_back(inexact ? kUnknown : Element{values[source]});
  }
  return {result};
}

Results naive_pad(const Call& call) {
  if (!contains(call.op, "_pad")) return {};
  const Doubles values = numbers(call.args[0]);
  const Sizes sizes = call.args[0].tensor()->sizes();
  Ints pads = *arg_as<Ints>(call, 1);
  pads.resize(2 * sizes.size());
  const auto pad = [&](size_t dim, bool after) {
    return pads[2 * (sizes.size() - 1 - dim) + after];
  };
  Sizes padded = sizes;
  size_t count = 1;
  for (size_t dim = 0; dim < sizes.size(); dim++) count *= padded[dim] += pad(dim, 0) + pad(dim, 1);
  Result result;
  for (size_t position = 0; position < count; position++) {
    Ints index = unravel(position, padded);
    for (size_t dim = 0; dim < sizes.size(); dim++) {
      index[dim] = pad_source(call.op, index[dim], sizes[dim], pad(dim, 0), pad(dim, 1));
    }
    const bool inside = std::all_of(index.begin(), index.end(), [](int64_t i) { return i >= 0; });
    const double value = inside ? values[ravel(index, sizes)] : numbers(call.args[2])[0];
    result.push_back(!inside && std::fabs(value) >= 0x1p53 ? kUnknown : Element{value});
  }
  return {result};
}

bool takes_too_long(const Call& call) {
  if (contains(call.op, "attention")) return attention_products(call) > 1 << 23;
  if (contains(call.op, "_bag")) {
    const Tensor *weight = call.args[0].tensor(), *indices = call.args[1].tensor();
    return weight && indices && 1.0 * weight->numel() * indices->numel() > 1 << 26;
  }
  if (contains(call.op, "_pool")) return pool_work(call) > 1 << 24;
  if (contains(call.op, "fft")) return fourier_work(call) > 1 << 20;
  if (contains(call.op, "nms")) return numbers(call.args[1]).size() > 1 << 12;
  if (contains(call.op, "mm.out") || contains(call.op, "linear")) {
    return matrix_products(call) > 1 << 22;
  }
  if (contains(call.op, "::convolution_")) return packed_convolution_products(call) > 1 << 22;
  return contains(call.op, "convolution") && convolution_products(call) > 1 << 22;
}

std::string check_against_oracle(const Call& call) {
  static const std::map<std::string, Results (*)(const Call&)> kOracles = {
      {"attention", naive_attention},
      {"convolution", naive_convolution},
      {"convolution_packed", naive_packed_convolution},
      {"cast", naive_copy},
      {"codes", naive_codes},
      {"fourier", naive_fourier},
      {"fused", naive_packed},
      {"integer_products", naive_integer_products},
      {"linear", naive_linear},
      {"math", naive_math},
      {"matrices", naive_matrices},
      {"norm", naive_norm},
      {"pad", naive_pad},
      {"packed", naive_packed},
      {"pool", naive_pool},
      {"quantize", naive_quantize},
      {"recurrent", naive_recurrent},
      {"reduce", naive_reduce},
      {"rotary", naive_rotary},
      {"resample", naive_resample},
      {"sort", naive_sort},
  };
  const auto oracle = kOracles.find(family_of(call.op));
  const Results results = oracle == kOracles.end() ? Results{} : oracle->second(call);
  for (size_t i = 0; i < results.size(); i++) {
    const Tensor& out = call.outs[i];
    const Doubles actual = out.values();
    if (actual.size() != results[i].size()) return "another number of elements";
    for (size_t at = 0; at < actual.size(); at++) {
      if (out.dtype() == boolean && out.data()[at] > 1) return "a bool that is not 0 or 1";
      if (agrees(part_of(out.dtype()), actual[at], results[i][at])) continue;
      return "element " + std::to_string(at) + " of out " + std::to_string(i) + ": expected " +
             describe(Arg(results[i][at].value)) + ", found " + describe(Arg(actual[at]));
    }
  }
  return "";
}

}  // namespace fuzz
