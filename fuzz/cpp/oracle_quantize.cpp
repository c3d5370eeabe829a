#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// The sizes of the blocks of the input that share a scale.
Sizes block_of(const Call& call) {
  Sizes block = call.args[0].tensor()->sizes();
  if (block.empty()) return block;
  if (contains(call.op, "_group")) {
    block = {1, int32_t(std::min<int64_t>(*arg_as<int64_t>(call, 6), block[1]))};
  } else if (contains(call.op, "per_channel")) {
    block[(*arg_as<int64_t>(call, 3) + block.size()) % block.size()] = 1;
  } else if (contains(call.op, "per_token")) {
    std::fill(block.begin(), block.end() - 1, 1);
  } else if (contains(call.op, "float8")) {
    const Sizes scales = call.args[1].tensor()->sizes();
    for (size_t i = 1; i <= std::min(scales.size(), block.size()); i++) {
      block.end()[-i] /= scales.end()[-i];
    }
  } else if (const Ints* given = arg_as<Ints>(call, 1)) {
    for (size_t i = 0; i < block.size(); i++) block[i] = (*given)[i] < 0 ? block[i] : (*given)[i];
  }
  return block;
}

Result embedding(const Call& call) {
  const int bits = contains(call.op, "2bit") ? 2 : contains(call.op, "4bit") ? 4 : 8;
  const Doubles weight = numbers(call.args[0]), scales = numbers(call.args[1]);
  const Doubles zeros = numbers(call.args[2]);
  const Sizes sizes = call.args[0].tensor()->sizes();
  const size_t per_byte = 8 / bits, width = sizes[1] * per_byte;
  Result result;
  for (size_t row : numbers(call.args[5])) {
    const size_t groups = scales.size() / sizes[0];
    for (size_t column = 0; column < width; column++) {
      int code = weight[(row * width + column) / per_byte];
      if (bits == 4) code = (code >> (column % 2 ? 0 : 4) & 15) - 8;
      if (bits == 2) code = (code >> (column % 4 * 2) & 3) - 2;
      const size_t group = row * groups + column / (width / groups);
      const float zero = zeros.empty() ? 0 : zeros[group], scale = scales[group];
      result.push_back(std::fabs(zero) < 0x1p53 ? Element{(code - zero) * scale} : kUnknown);
    }
  }
  return result;
}

// One element of a quantizing or dequantizing call.
Element convert(const Call& call, double x, double scale, double zero) {
  const ScalarType from = call.args[0].tensor()->dtype();
  const bool restores = contains(call.op, "dequantize"), affine = contains(call.op, "affine");
  const double size = std::fabs(scale);
  if (!(size > 1e-15 && size < 1e15 && std::fabs(x) < 1e15 && std::fabs(zero) < 0x1p22)) {
    return kUnknown;
  }
  if (contains(call.op, "float8")) {
    const double value = restores ? x * scale : x / scale;
    return {value, std::fabs(value) * 0x1p-21 + 1e-44};
  }
  const bool groups = contains(call.op, "_group");
  if (groups && !restores) {
    const Tensor *scales = call.args[1].tensor(), *zeros = call.args[2].tensor();
    if (from != f32 || scales->dtype() != f32 || zeros->dtype() == f64) return kUnknown;
    const volatile float product = float(x) * (1 / float(scale));
    const double steps = std::nearbyint(product + float(zero));
    if (std::fabs(steps) > 0x1p22) return kUnknown;
    return {std::clamp(steps, numbers(call.args[3])[0], numbers(call.args[4])[0])};
  }
  // The difference of two narrow integers may wrap.
  if (groups && (std::fabs(x - zero) > 127 || (x < zero && size_of(from) == 1 && from != i8))) {
    return kUnknown;
  }
  const bool casts_first =
      contains(call.op, "per_channel.") && call.outs[0].rank() == 1 && call.outs[0].dtype() != f32;
  if (restores && (affine || groups || casts_first)) {
    // Each step may be rounded to 16 bits.
    const double bound = std::fabs(x) + std::fabs(zero) + 1e-4;
    const bool tame = bound < 6e4 && bound * size < 6e4 && size > 1e-4 && size < 6e4;
    return tame ? Element{(x - zero) * scale, bound * size * 0x1p-5 + 1e-7} : kUnknown;
  }
  if (restores) return is_float8(from) ? kUnknown : Element{float(x - zero) * float(scale)};
  if (affine) {
    const Tensor *scales = call.args[2].tensor(), *zeros = call.args[3].tensor();
    if (from != f32 || scales->dtype() != f32 || (zeros && is_float(zeros->dtype())))
      return kUnknown;
  }
  const double steps = std::nearbyint(float(x * (1 / float(scale))));
  const size_t bounds = call.args.size() - (affine ? 2 : 3);
  const Doubles low = numbers(call.args[bounds]), high = numbers(call.args[bounds + 1]);
  if (std::fabs(steps) > 0x1p22) return kUnknown;
  const double raised = low.empty() ? steps + zero : std::max(steps + zero, low[0]);
  return {high.empty() ? raised : std::min(raised, high[0])};
}

// ExecuTorch's choice, where neither a tiny scale nor rounding decides it.
Results choice(const Call& call) {
  const Doubles values = numbers(call.args[0]);
  const bool per_token = contains(call.op, "per_token");
  const double min = per_token ? -128 : numbers(call.args[1])[0];
  const double max = per_token ? 127 : numbers(call.args[2])[0];
  const size_t len = values.size() / std::max<size_t>(call.outs[0].numel(), 1);
  Result scales, zeros;
  for (size_t first = 0; first < values.size(); first += len) {
    double low = 0, high = 0;
    for (size_t at = first; at < first + len; at++) {
      low = std::fmin(low, values[at]), high = std::fmax(high, values[at]);
    }
    const double scale = (high - low) / (max - min), zero = min - low / scale;
    const bool tame = scale > 1e-4 && high - low < 1e38;
    const double blur = (std::fabs(min) + std::fabs(max)) * 0x1p-21;
    const bool is_clear = std::nearbyint(zero - blur) == std::nearbyint(zero + blur);
    scales.push_back(tame ? Element{scale, scale * 0x1p-22} : kUnknown);
    zeros.push_back(tame && is_clear ? Element{std::nearbyint(zero)} : kUnknown);
  }
  return {scales, zeros};
}

}  // namespace

Results naive_quantize(const Call& call) {
  if (contains(call.op, "decomposed::choose")) return choice(call);
  if (contains(call.op, "embedding")) return {embedding(call)};
  if (!contains(call.op, "quantize_")) return {};
  const Doubles values = numbers(call.args[0]);
  if (values.empty()) return {Result{}};
  // A float8 scale of higher rank may have broadcast the input.
  if (values.size() != call.outs[0].numel()) return {};
  const size_t first = arg_as<Ints>(call, 1) ? 2 : 1;
  const Doubles scales = numbers(call.args[first]);
  const Doubles zeros = contains(call.op, "float8") ? Doubles{} : numbers(call.args[first + 1]);
  const Sizes sizes = call.args[0].tensor()->sizes(), block = block_of(call);
  Sizes blocks = sizes;
  for (size_t dim = 0; dim < sizes.size(); dim++) blocks[dim] /= block[dim];
  const auto entry = [](const Doubles& table, size_t at) {
    return table.empty() ? 0 : table.at(table.size() == 1 ? 0 : at);
  };
  Result result;
  for (double x : values) {
    Ints index = unravel(result.size(), sizes);
    for (size_t dim = 0; dim < sizes.size(); dim++) index[dim] /= block[dim];
    const size_t at = ravel(index, blocks);
    result.push_back(convert(call, x, entry(scales, at), entry(zeros, at)));
  }
  return {result};
}

}  // namespace fuzz
