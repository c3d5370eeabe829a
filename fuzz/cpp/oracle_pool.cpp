// Maxima and means of windows.
#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// The elements of a window along one dimension, and how many it has with those in the padding.
struct PoolTaps {
  Ints places;
  int64_t padded = 0;
};

PoolTaps pool_taps(const Call& call, size_t axis, int64_t len, int64_t outputs, int64_t output) {
  PoolTaps taps;
  if (contains(call.op, "adaptive")) {
    for (int64_t at = output * len / outputs; at * outputs < (output + 1) * len; at++) {
      taps.places.push_back(at), taps.padded++;
    }
    return taps;
  }
  const auto setting = [&](size_t argument, int64_t absent) {
    return window_setting(call, argument, axis, absent);
  };
  const int64_t size = setting(1, 0), padding = setting(3, 0), dilation = setting(4, 1);
  const int64_t start = output * setting(2, size) - padding;
  for (int64_t at = 0; at < len; at++) {
    const int64_t distance = at - start;
    if (distance >= 0 && distance % dilation == 0 && distance / dilation < size) {
      taps.places.push_back(at);
    }
  }
  taps.padded = std::min(size, len + padding - start);
  return taps;
}

}  // namespace

size_t pooled_dims(const Call& call) {
  const Ints* list = arg_as<Ints>(call, 1);
  return contains(call.op, "2d") ? 2 : contains(call.op, "3d") ? 3 : list ? list->size() : 0;
}

double pool_work(const Call& call) {
  const Tensor* input = arg_as<Tensor>(call, 0);
  const Ints* list = arg_as<Ints>(call, 1);
  const size_t dims = pooled_dims(call);
  if (!input || !list || list->empty() || input->rank() < dims) return 0;
  double work = input->numel();
  for (size_t axis = 0; axis < dims && !contains(call.op, "adaptive"); axis++) {
    const int64_t len = input->sizes()[input->rank() - dims + axis];
    work *= std::min((*list)[axis % list->size()], len);
  }
  return work;
}

Results naive_pool(const Call& call) {
  const Tensor& input = *call.args[0].tensor();
  const Sizes from = input.sizes(), to = call.outs[0].sizes();
  if (pool_work(call) > 1 << 16 || call.outs[0].numel() > 1 << 12) return {};
  const Doubles x = input.values();
  const size_t first = from.size() - pooled_dims(call);
  size_t pixels = 1;
  for (size_t dim = first; dim < from.size(); dim++) pixels *= from[dim];
  const bool *counts_padding = arg_as<bool>(call, 5), is_mean = contains(call.op, "avg");
  Results results(call.outs.size());
  for (size_t at = 0; at < call.outs[0].numel(); at++) {
    const Ints index = unravel(at, to);
    Ints sources = {0};
    double divisor = 1;
    for (size_t dim = 0; dim < from.size(); dim++) {
      const PoolTaps taps = dim < first
                                ? PoolTaps{{index[dim]}, 1}
                                : pool_taps(call, dim - first, from[dim], to[dim], index[dim]);
      divisor *= counts_padding && *counts_padding ? taps.padded : taps.places.size();
      Ints longer;
      for (int64_t source : sources) {
        for (int64_t place : taps.places) longer.push_back(source * from[dim] + place);
      }
      sources = longer;
    }
    if (const int64_t* given = arg_as<int64_t>(call, 6)) divisor = *given;
    double sum = 0, magnitude = 0;
    int64_t best = sources.empty() ? 0 : sources[0];
    for (int64_t source : sources) {
      sum += x[source], magnitude += std::fabs(x[source]);
      if (x[source] > x[best] || std::isnan(x[source])) best = source;
    }
    const bool is_exact = is_float(input.dtype()) || magnitude < 0x1p53;
    if (sources.empty() || !is_exact || (is_mean && !(magnitude < 1e30))) {
      for (Result& result : results) result.push_back(kUnknown);
    } else if (is_mean) {
      const double slack = (sources.size() + 4) * 0x1p-23 * magnitude / std::fabs(divisor);
      results[0].push_back({sum / divisor, slack + 1e-44});
    } else {
      results[0].push_back({x[best]});
      if (results.size() > 1) results[1].push_back({1.0 * (best % pixels)});
    }
  }
  return results;
}

}  // namespace fuzz
