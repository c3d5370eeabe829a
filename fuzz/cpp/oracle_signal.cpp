// Frames, Fourier transforms and resampling.
#include <algorithm>
#include <complex>

#include "oracle.h"

namespace fuzz {
namespace {

// Pixels along one dimension, and their weights.
using Weights = std::vector<std::pair<int64_t, double>>;

double keys_cubic(double x, double a) {
  x = std::fabs(x);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

// Empty where the factor has little to do with the sizes.
Weights filter_weights(const Call& call, size_t axis, int64_t from, int64_t to, int64_t index) {
  const bool align = *arg_as<bool>(call, 2), is_antialiased = contains(call.op, "_aa");
  if (from == to && (is_antialiased || call.outs[0].dtype() == u8)) return {{index, 1}};
  const Doubles* both = arg_as<Doubles>(call, 3);
  const double* factor = both ? &(*both)[axis] : arg_as<double>(call, 3 + axis);
  double scale = factor && *factor > 0 ? 1 / *factor : 1.0 * from / to;
  if (align) scale = to > 1 ? (from - 1.0) / (to - 1) : 0;
  Weights weights;
  if (!(scale * (to - 0.5) < from)) return weights;
  if (!is_antialiased) {
    const double place = align ? scale * index : scale * (index + 0.5) - 0.5;
    for (int64_t at = std::floor(place) - 1; weights.size() < 4; at++) {
      weights.push_back({std::clamp<int64_t>(at, 0, from - 1), keys_cubic(at - place, -0.75)});
    }
    return weights;
  }
  double total = 0;
  for (int64_t at = 0; at < from; at++) {
    const double x = std::fabs(at + 0.5 - scale * (index + 0.5)) / std::max(scale, 1.0);
    weights.push_back(
        {at, contains(call.op, "cubic") ? keys_cubic(x, -0.5) : std::max(1 - x, 0.0)});
    total += weights.back().second;
  }
  for (auto& [at, weight] : weights) weight /= total;
  return weights;
}

// Empty where rounding decides.
Weights grid_weights(const Call& call, int64_t size, double coordinate) {
  const int64_t mode = *arg_as<int64_t>(call, 2), padding = *arg_as<int64_t>(call, 3);
  const double edge = *arg_as<bool>(call, 4) ? 0 : -0.5, span = size - 1 - 2 * edge;
  const auto confined = [&](double place) {
    if (padding == 2 && span > 0) place = std::fabs(std::remainder(place - edge, 2 * span)) + edge;
    return padding == 0 ? place : std::clamp(place, 0.0, size - 1.0);
  };
  if (!(std::fabs(coordinate) < 4)) return {};
  const double exact = (coordinate + 1) / 2 * span + edge,
               place = mode == 2 ? exact : confined(exact);
  const double below = std::floor(place), past = place - below;
  if (mode == 0) return {{below, 1 - past}, {below + 1, past}};
  if (mode == 1)
    return std::fabs(past - 0.5) < 1e-5 * size ? Weights{} : Weights{{std::round(place), 1}};
  Weights weights;
  for (int step = -1; step < 3; step++) {
    weights.push_back({confined(below + step), keys_cubic(step - past, -0.75)});
  }
  return weights;
}

// Not a number if any of them is none.
double largest_magnitude(const Doubles& values) {
  double largest = 0;
  for (double value : values) largest = std::max(largest, std::fabs(value)) + 0 * value;
  return largest;
}

Result unfolded(const Call& call) {
  const Tensor &input = *call.args[0].tensor(), &out = call.outs[0];
  const Doubles x = input.values();
  Result frames;
  for (size_t at = 0; at < out.numel(); at++) {
    Ints index = unravel(at, out.sizes());
    if (input.rank() > 0) {
      int64_t& frame = index[(*arg_as<int64_t>(call, 1) + input.rank()) % input.rank()];
      frame = frame * *arg_as<int64_t>(call, 3) + index.back();
    }
    frames.push_back({x[ravel(index, input.sizes())]});
  }
  return frames;
}

}  // namespace

double fourier_work(const Call& call) {
  const Tensor* input = arg_as<Tensor>(call, 0);
  const Ints* dims = arg_as<Ints>(call, 1);
  if (!input || !dims || input->rank() == 0) return 0;
  double work = input->numel() / 64.0;
  for (int64_t dim : *dims)
    work *= input->sizes()[(dim % int64_t(input->rank()) + input->rank()) % input->rank()];
  return dims->size() > 1 ? 16 * work : work;
}

// Only the real parts are compared, each of which depends on both parts of the input.
Results naive_fourier(const Call& call) {
  if (contains(call.op, "unfold")) return {unfolded(call)};
  const Tensor &input = *call.args[0].tensor(), &out = call.outs[0];
  if (1.0 * input.numel() * out.numel() > 1 << 17 || out.numel() == 0) return {};
  const Bytes bytes = input.logical_bytes();
  const ScalarType part = part_of(input.dtype());
  Doubles x;
  for (size_t at = 0; at < bytes.size(); at += size_of(part)) x.push_back(load(part, &bytes[at]));
  const auto* kind = arg_as<std::string>(call, 3);
  const bool to_real = part_of(out.dtype()) == out.dtype(), is_complex = part != input.dtype();
  const bool is_inverse =
      to_real || (kind ? *kind == "inverse" : contains(call.op, "c2c") && !*arg_as<bool>(call, 3));
  const Sizes from = input.sizes(), signal = to_real ? out.sizes() : from;
  Ints dims = *arg_as<Ints>(call, 1);
  double points = 1;
  for (int64_t& dim : dims) points *= signal[dim = (dim + from.size()) % from.size()];
  const double scale = std::pow(points, -0.5 * *arg_as<int64_t>(call, 2)),
               largest = largest_magnitude(x);
  if (!(largest < 1e25)) return {};
  const double slack = (part == f64 ? 1e-13 : 1e-5) * largest * points * scale + 1e-40;
  Result result;
  for (size_t position = 0; position < out.numel(); position++) {
    const Ints target = unravel(position, out.sizes());
    double sum = 0;
    for (size_t at = 0; at < input.numel(); at++) {
      Ints source = unravel(at, from);
      const int64_t twice = 2 * source[dims.back()], len = signal[dims.back()];
      const double weight = !to_real ? 1 : twice > len ? 0 : twice % len == 0 ? 1 : 2;
      double turns = 0;
      for (int64_t dim : dims) {
        turns += 1.0 * (source[dim] * target[dim] % signal[dim]) / signal[dim];
        source[dim] = target[dim];
      }
      if (source != target) continue;
      const auto value = is_complex ? std::complex(x[2 * at], x[2 * at + 1]) : x[at];
      sum += weight * (value * std::polar(1.0, (is_inverse ? 2 : -2) * M_PI * turns)).real();
    }
    result.push_back({sum * scale, slack});
  }
  return {result};
}

Results naive_resample(const Call& call) {
  const Tensor &input = *call.args[0].tensor(), &out = call.outs[0];
  const Sizes from = input.sizes(), to = out.sizes();
  // Integers are rounded between the steps, which the reference cases hold to PyTorch's bytes.
  if (!is_float(input.dtype()) || 1.0 * out.numel() * from[2] * from[3] > 1 << 19) return {};
  const Doubles x = input.values(), grid = numbers(call.args[1]);
  const double largest = largest_magnitude(x);
  if (!(largest < 1e30)) return {};
  // Places are rounded, and more so in a larger image.
  const double slack = (out.dtype() == f64 ? 1e-13 : 4e-6) * (from[2] + from[3]) * largest + 1e-40;
  Result result;
  for (size_t position = 0; position < out.numel(); position++) {
    const Ints index = unravel(position, to);
    const auto weights = [&](size_t axis) {
      if (grid.empty())
        return filter_weights(call, axis, from[2 + axis], to[2 + axis], index[2 + axis]);
      const size_t point = (index[0] * to[2] + index[2]) * to[3] + index[3];
      return grid_weights(call, from[2 + axis], grid[2 * point + 1 - axis]);
    };
    const Weights rows = weights(0), columns = weights(1);
    double sum = 0;
    for (const auto& [row, down] : rows) {
      for (const auto& [column, across] : columns) {
        if (row < 0 || row >= from[2] || column < 0 || column >= from[3]) continue;
        sum +=
            down * across * x[((index[0] * from[1] + index[1]) * from[2] + row) * from[3] + column];
      }
    }
    result.push_back(rows.empty() || columns.empty() ? kUnknown : Element{sum, slack});
  }
  return {result};
}

}  // namespace fuzz
