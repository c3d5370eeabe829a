// The operators from 8-bit codes to codes.
#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// What the codes of argument `input` stand for, with the scale at `index` and then a zero point.
Doubles decoded(const Call& call, size_t input, size_t index) {
  Doubles values = numbers(call.args[input]);
  const double scale = static_cast<float>(numbers(call.args[index])[0]);
  const double zero_point = numbers(call.args[index + 1])[0];
  for (double& value : values) value = (value - zero_point) * scale;
  return values;
}

// The code of each element, by the call's last four arguments, unless its slack leaves a choice.
Result encoded(const Call& call, Result elements) {
  const auto last = [&](size_t back) { return numbers(call.args[call.args.size() - back])[0]; };
  const double scale = static_cast<float>(last(4)), zero_point = last(3), min = last(2),
               max = last(1);
  const auto code = [&](double value) {
    return std::clamp(std::nearbyint(value / scale) + zero_point, min, max);
  };
  for (Element& element : elements) {
    const double slack = element.slack + 1e-6 * std::fabs(element.value) + 1e-36;
    const double low = code(element.value - slack);
    element = low == code(element.value + slack) ? Element{low} : kUnknown;
  }
  return elements;
}

Result looked_up(const Call& call) {
  const Doubles table = numbers(call.args[1]);
  Result result;
  for (double code : numbers(call.args[0])) result.push_back({table[int(code) & 255]});
  return result;
}

Results combined(const Call& call) {
  if (call.outs[0].numel() > 1 << 12) return {};
  const Doubles operands[] = {decoded(call, 0, 2), decoded(call, 1, 4)};
  const Sizes shapes[] = {call.args[0].tensor()->sizes(), call.args[1].tensor()->sizes()};
  const Sizes whole = call.outs[0].sizes();
  const bool multiplies = contains(call.op, "mul");
  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const Ints index = unravel(position, whole);
    const double a = broadcast_at(operands[0], shapes[0], index);
    const double b = broadcast_at(operands[1], shapes[1], index);
    const Element sum{a + b, 1e-6 * (std::fabs(a) + std::fabs(b))};
    result.push_back(multiplies ? Element{a * b, 1e-28} : sum);
  }
  return {encoded(call, result)};
}

Results averaged(const Call& call) {
  const size_t window = call.args.size() - 6;
  Call real = call;
  real.args.erase(real.args.begin() + window, real.args.end());
  if (call.outs[0].numel() == 0 || pool_work(call) > 1 << 16) return {};
  real.args[0] = Tensor::of(f64, call.args[0].tensor()->sizes(), decoded(call, 0, window));
  Results results = naive_pool(real);
  for (Result& result : results) result = encoded(call, result);
  return results;
}

}  // namespace

Results naive_codes(const Call& call) {
  if (contains(call.op, "pool")) return averaged(call);
  return contains(call.op, "lookup") ? Results{looked_up(call)} : combined(call);
}

}  // namespace fuzz
