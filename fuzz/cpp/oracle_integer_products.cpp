// The integer products, which read the layouts of docs/integer.md an element at a time.
#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

Results naive_int8(const Call& call) {
  const Doubles x = numbers(call.args[0]), weight = numbers(call.args[1]);
  const Doubles sums = numbers(call.args[2]);
  const size_t tail = call.args.size() - 6, length = call.args[1].tensor()->sizes()[1];
  const Doubles scale = numbers(call.args[tail]), bias = numbers(call.args[tail + 1]);
  const auto integer = [&](size_t index) { return *arg_as<int64_t>(call, index); };
  const auto setting = [&](size_t index, size_t dim) { return window_setting(call, index, dim); };
  const Ints* kernel = arg_as<Ints>(call, 3);
  const Sizes sizes = call.args[0].tensor()->sizes();
  const Sizes taps = kernel ? Sizes(kernel->begin(), kernel->end()) : Sizes{};
  const size_t dim = kernel ? 1 : sizes.size() - 1, groups = kernel ? integer(7) : 1;
  const size_t inputs = sizes[dim] / groups, outputs = sums.size() / groups;
  const bool depthwise = groups > 1 && inputs == 1 && outputs == 1;
  const size_t line = inputs * (kernel && setting(6, taps.size() - 1) == 1 ? taps.back() : 1);
  size_t terms = inputs;
  for (size_t count : taps) terms *= count;
  if (call.outs[0].numel() * (terms + 1.0) > 1 << 16) return {};

  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const Ints index = unravel(position, call.outs[0].sizes());
    const size_t channel = index[dim], group = channel / outputs;
    const size_t row = depthwise ? channel : group * ((outputs + 15) / 16 * 16) + channel % outputs;
    int64_t product = 0, sum = 0, unused = 0;
    for (size_t term = 0; term < terms; term++) {
      const int64_t code = depthwise
                               ? weight[(row / 16 * length + term) * 16 + row % 16]
                               : code_in_words(weight, length, 8, row,
                                               term / line * ((line + 7) / 8 * 8) + term % line);
      const Ints tap = unravel(term / inputs, taps);
      Ints from = index;
      from[dim] = group * inputs + term % inputs;
      bool is_inside = true;
      for (size_t i = 0; i < tap.size(); i++) {
        from[2 + i] = index[2 + i] * setting(4, i) + tap[i] * setting(6, i) - setting(5, i);
        is_inside &= from[2 + i] >= 0 && from[2 + i] < sizes[2 + i];
      }
      if (is_inside) product += (x[ravel(from, sizes)] - integer(tail + 2)) * code;
      sum += code, unused -= code != 0;
    }
    for (size_t column = 0; !depthwise && column < 4 * length; column++) {
      unused += code_in_words(weight, length, 8, row, column) != 0;
    }
    const double whole = std::nearbyint(std::fmaf(product, scale[channel], bias[channel]));
    const double code =
        std::clamp<double>(whole + integer(tail + 3), integer(tail + 4), integer(tail + 5));
    // Only the packer's sums and zeros have a meaning.
    result.push_back(sum == sums[channel] && unused <= 0 && !std::isnan(code) ? Element{code}
                                                                              : kUnknown);
  }
  return {result};
}

// The product of the inputs as they are, which rounding moves by at most a step each.
Results naive_dynamic(const Call& call) {
  const Doubles x = numbers(call.args[0]), words = numbers(call.args[1]);
  const Doubles scales = numbers(call.args[2]), zeros = numbers(call.args[3]);
  const Doubles row_sums = numbers(call.args[6]), bias = numbers(call.args[10]);
  const Doubles residual = numbers(call.args[11]), gates = numbers(call.args[14]);
  const size_t depth = call.args[0].tensor()->sizes().back(), rows = row_sums.size();
  const size_t bits = *arg_as<int64_t>(call, 4), group_size = *arg_as<int64_t>(call, 5);
  const size_t length = call.args[1].tensor()->sizes()[1],
               groups = (depth + group_size - 1) / group_size;
  const Ints& range = *arg_as<Ints>(call, 8);
  double largest = 0;
  for (double value : x)
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::fabs(value));
  const double step = 2 * largest / (range[1] - range[0]) + *arg_as<double>(call, 9);
  // A scale in 16 bits is coarse, and so clips.
  if (!(step < 1e4) || call.args[0].tensor()->dtype() != f32) return {};
  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const size_t row = position % rows;
    double sum = (bias.empty() ? 0 : bias[row]) + (residual.empty() ? 0 : residual[position]);
    double row_sum = 0, size = 0, largest_scale = 0;
    const double added = (bias.empty() ? 0 : std::fabs(bias[row])) + std::fabs(sum);
    for (size_t column = 0; column < depth; column++) {
      const size_t at =
          scales.size() == 1 ? 0 : (row / 16 * groups + column / group_size) * 16 + row % 16;
      const double weight =
          (code_in_words(words, length, bits, row, column) - (zeros.empty() ? 0 : zeros[at])) *
          scales[at];
      sum += x[position / rows * depth + column] * weight, row_sum += weight;
      size += std::fabs(weight), largest_scale = std::max(largest_scale, std::fabs(scales[at]));
    }
    const bool is_tame =
        size + added + largest_scale < 1e20 && std::fabs(row_sum - row_sums[row]) <= 1e-5 * size;
    const Element element =
        is_tame ? Element{sum, 1.1 * step * size + 1e-5 * added + 1e-20} : kUnknown;
    result.push_back(gated(activated(call, 12, element), gates, position));
  }
  return {result};
}

}  // namespace

Results naive_integer_products(const Call& call) {
  return contains(call.op, "dynamic") ? naive_dynamic(call) : naive_int8(call);
}

}  // namespace fuzz
