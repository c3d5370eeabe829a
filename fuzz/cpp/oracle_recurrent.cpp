#include <algorithm>
#include <utility>

#include "oracle.h"

namespace fuzz {
namespace {

// Each step passes on the slack of what it reads, and adds that of its own rounding.
Element rounded(double value, double slack) {
  return {value, slack + 0x1p-21 * std::fabs(value) + 1e-30};
}

Element plus(Element a, Element b) { return rounded(a.value + b.value, a.slack + b.slack); }

Element times(Element a, Element b) {
  const double slack = a.slack * (std::fabs(b.value) + b.slack) + b.slack * std::fabs(a.value);
  return rounded(a.value * b.value, slack);
}

Element sigmoid_of(Element x) { return rounded(1 / (1 + std::exp(-x.value)), x.slack / 4); }

Element tanh_of(Element x) { return rounded(std::tanh(x.value), x.slack); }

// A matrix in panels of 16 rows, and its bias if it has one.
struct PanelLayer {
  Doubles weights, bias;
  size_t rows;

  Result operator()(const Result& input) const {
    Result result;
    for (size_t row = 0; row < rows; row++) {
      double sum = bias.empty() ? 0 : bias[row], magnitude = std::fabs(sum), slack = 0;
      for (size_t at = 0; at < input.size(); at++) {
        const double weight = weights[(row / 16 * input.size() + at) * 16 + row % 16];
        sum += weight * input[at].value, magnitude += std::fabs(weight * input[at].value);
        slack += std::fabs(weight) * input[at].slack;
      }
      result.push_back(rounded(sum, slack + (input.size() + 4) * 0x1p-23 * magnitude));
    }
    return result;
  }
};

// The next hidden state, before any projection. Only an LSTM has a `cell`, which is updated.
Result recurrent_step(const Result& of_input, const Result& of_hidden, const Result& hidden,
                      Result& cell) {
  const size_t size = cell.empty() ? hidden.size() : cell.size();
  Result next;
  for (size_t unit = 0; unit < size; unit++) {
    const auto gate = [&](size_t n) {
      return plus(of_input[n * size + unit], of_hidden[n * size + unit]);
    };
    const Element first = sigmoid_of(gate(0)), second = sigmoid_of(gate(1));
    if (cell.empty()) {
      const size_t at = 2 * size + unit;
      const Element fresh = tanh_of(plus(of_input[at], times(first, of_hidden[at])));
      next.push_back(plus(fresh, times(second, plus(hidden[unit], {-fresh.value, fresh.slack}))));
    } else {
      cell[unit] = plus(times(second, cell[unit]), times(first, tanh_of(gate(2))));
      next.push_back(times(sigmoid_of(gate(3)), tanh_of(cell[unit])));
    }
  }
  return next;
}

// Whether nothing in f32 can overflow on the way.
bool has_tame_inputs(const Call& call) {
  Tensors inputs = call.tensors();
  inputs.erase(inputs.end() - call.outs.size(), inputs.end());
  return std::all_of(inputs.begin(), inputs.end(), [](const Tensor& tensor) {
    const Doubles values = tensor.values();
    return std::all_of(values.begin(), values.end(), [](double x) { return std::fabs(x) < 1e9; });
  });
}

// The rows of a tensor, or so many of zeros if there is none.
std::vector<Result> exact_rows(const Arg& arg, size_t count, size_t len) {
  const Doubles values = numbers(arg);
  std::vector<Result> rows(count, Result(len, Element{0}));
  for (size_t at = 0; at < values.size(); at++) rows[at / len][at % len].value = values[at];
  return rows;
}

Result joined_rows(const std::vector<Result>& rows) {
  Result all;
  for (const Result& row : rows) {
    for (const Element& element : row) all.push_back(element.slack < 1e9 ? element : kUnknown);
  }
  return all;
}

}  // namespace

Results naive_recurrent(const Call& call) {
  if (call.outs[1].numel() == 0 || !has_tame_inputs(call)) return {};
  const bool is_lstm = contains(call.op, "lstm"), batch_first = numbers(call.args.back())[0];
  const Tensors &weights = *arg_as<Tensors>(call, 2 + is_lstm),
                &biases = *arg_as<Tensors>(call, 3 + is_lstm);
  const Sizes input = call.args[0].tensor()->sizes(), state = call.outs[1].sizes();
  const size_t steps = input[batch_first], sweeps = state[0], batch = state[1], emitted = state[2];
  const size_t size = numbers(call.args[4 + is_lstm])[0], gates = (3 + is_lstm) * size;
  const size_t directions = call.outs[0].sizes()[2] / emitted, matrices = weights.size() / sweeps;

  std::vector<Result> sequence = exact_rows(call.args[0], steps * batch, input[2]), next;
  std::vector<Result> hidden = exact_rows(call.args[1], sweeps * batch, emitted);
  std::vector<Result> cell(sweeps * batch);
  if (is_lstm) cell = exact_rows(call.args[2], sweeps * batch, size);
  for (size_t sweep = 0; sweep < sweeps; sweep++) {
    std::vector<PanelLayer> layers;
    for (size_t n = 0; n < matrices; n++) {
      const Doubles bias = n < 2 && !biases.empty() ? biases[2 * sweep + n].values() : Doubles{};
      layers.push_back({weights[sweep * matrices + n].values(), bias, n < 2 ? gates : emitted});
    }
    next.resize(steps * batch);
    for (size_t turn = 0; turn < steps * batch; turn++) {
      const size_t item = turn / steps, own = sweep * batch + item;
      const size_t step = sweep % directions ? steps - 1 - turn % steps : turn % steps;
      const size_t row = batch_first ? item * steps + step : step * batch + item;
      Result& h = hidden[own];
      h = recurrent_step(layers[0](sequence[row]), layers[1](h), h, cell[own]);
      if (matrices == 3) h = layers[2](h);
      next[row].insert(next[row].end(), h.begin(), h.end());
    }
    if ((sweep + 1) % directions == 0) sequence = std::exchange(next, {});
  }
  Results results = {joined_rows(sequence), joined_rows(hidden)};
  if (is_lstm) results.push_back(joined_rows(cell));
  return results;
}

}  // namespace fuzz
