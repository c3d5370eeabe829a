// Convolution, plain and transposed.
#include "oracle.h"

namespace fuzz {

double convolution_products(const Call& call) {
  const Tensor* weight = arg_as<Tensor>(call, 1);
  if (!weight || weight->numel() == 0 || weight->rank() < 2 || call.outs.empty()) return 0;
  const bool* transposed = arg_as<bool>(call, 6);
  return 1.0 * call.outs[0].numel() * weight->numel() / weight->sizes()[transposed && *transposed];
}

Results naive_convolution(const Call& call) {
  const Tensor &input = *call.args[0].tensor(), &weight = *call.args[1].tensor();
  if (!is_float(input.dtype()) || convolution_products(call) > 1 << 16) return {};
  const Doubles x = input.values(), w = weight.values(), bias = numbers(call.args[2]);
  const bool transposed = *arg_as<bool>(call, 6);
  const Sizes from = input.sizes(), to = call.outs[0].sizes(), own = weight.sizes();
  const auto setting = [&](size_t argument, size_t dim, int64_t absent) {
    return window_setting(call, argument, dim - 2, absent);
  };
  // The weights' first dimension is the channels of the side whose pixels are a stride apart.
  const Sizes &stops = transposed ? from : to, &places = transposed ? to : from;
  const int64_t groups = *arg_as<int64_t>(call, 8);

  Result result(call.outs[0].numel());
  Doubles sizes(result.size());
  for (size_t at = 0; at < result.size() && !bias.empty(); at++) {
    result[at].value = bias[unravel(at, to)[1]];
    sizes[at] = std::fabs(result[at].value);
  }
  // A weight that is not finite also spoils the zeros that it meets, which are not walked here.
  for (double value : w) {
    if (!(std::fabs(value) < 1e15)) return {};
  }
  const size_t count = result.empty() ? 0 : transposed ? x.size() : result.size();
  for (size_t at = 0; at < count; at++) {
    const Ints stop = unravel(at, stops);
    const size_t row = w.size() / own[0];
    for (size_t tap = stop[1] * row; tap < (stop[1] + 1) * row; tap++) {
      Ints place = unravel(tap, own);
      place[0] = stop[0], place[1] += stop[1] / (own[0] / groups) * own[1];
      bool is_inside = true;
      for (size_t dim = 2; dim < place.size(); dim++) {
        place[dim] =
            stop[dim] * setting(3, dim, 1) + place[dim] * setting(5, dim, 1) - setting(4, dim, 0);
        is_inside &= 0 <= place[dim] && place[dim] < places[dim];
      }
      if (!is_inside) continue;
      const size_t other = ravel(place, places), target = transposed ? other : at;
      const double product = w[tap] * x[transposed ? at : other];
      result[target].value += product, sizes[target] += std::fabs(product);
    }
  }
  for (size_t at = 0; at < result.size(); at++) {
    result[at] =
        sizes[at] < 1e30 ? Element{result[at].value, 1e-5 * (sizes[at] + 1e-31)} : kUnknown;
  }
  return {result};
}

}  // namespace fuzz
