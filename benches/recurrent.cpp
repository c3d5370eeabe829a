// One layer of an LSTM or a GRU: streamed, on one sequence, and on a batch.
#include "driver/bench.h"

using namespace bench;

namespace {

// `sizes` are the input's steps, batch and features.
void add_recurrent(const std::string& cell, const Sizes& sizes, int32_t units) {
  const std::string label =
      cell + " " + describe(Tensor(f32, sizes)) + " to " + std::to_string(units);
  add("recurrent", label, [=](Random& random) {
    const bool is_lstm = cell == "lstm";
    const int32_t steps = sizes[0], batch = sizes[1], gates = (is_lstm ? 4 : 3) * units;
    const auto small = [&](const Sizes& shape) { return random.uniform(f32, shape, -0.06, 0.06); };
    const Tensors weights = {small({gates / 16, sizes[2], 16}), small({gates / 16, units, 16})};
    const Tensors biases = {small({gates}), small({gates})};
    const Tensor x = random.tensor(f32, sizes), state = small({1, batch, units});
    const Tensor out(f32, {steps, batch, units});
    const Tensor workspace(f32, {16 + gates + units + batch * ((steps + 1) * gates + 2 * units)});
    const Call gru{"etbridge::gru.out",
                   {x, state, weights, biases, units, false, false},
                   {out, state.blank(), workspace}};
    const Call lstm{"etbridge::lstm.out",
                    {x, state, state, weights, biases, units, 0, false, false},
                    {out, state.blank(), state.blank(), workspace}};
    Case layer(is_lstm ? lstm : gru,
               "torch." + cell + "(x, first, params, True, 1, 0.0, False, False, False)");
    layer.pytorch_setup =
        std::string(is_lstm ? "first, w, b = a[1:3], a[3], a[4]" : "first, w, b = a[1:4]") +
        "; params = [each.mT.flatten(0, 1) for each in w] + list(b)";
    layer.tolerance = Tolerance{1e-4, 1e-4};
    layer.multiply_adds = 1.0 * steps * batch * gates * (sizes[2] + units);
    return layer;
  });
}

}  // namespace

BENCHMARKS() {
  for (const char* cell : {"lstm", "gru"}) {
    add_recurrent(cell, {1, 1, 128}, 128);
    add_recurrent(cell, {100, 1, 64}, 64);
    add_recurrent(cell, {100, 1, 256}, 256);
    add_recurrent(cell, {50, 1, 320}, 640);
    add_recurrent(cell, {50, 16, 256}, 256);
  }
}
