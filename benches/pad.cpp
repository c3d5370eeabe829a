// Padding in each mode: everyday shapes, channels-last, tiny tensors and awkward ones.
#include "driver/bench.h"

using namespace bench;

namespace {

struct Mode {
  std::string name, pytorch;
};

const Mode kConstant = {"constant", "constant"}, kReflection = {"reflection", "reflect"},
           kReplication = {"replication", "replicate"}, kCircular = {"circular", "circular"};

void add_pad(const Mode& mode, ScalarType dtype, const Sizes& sizes, const Ints& pads,
             const Order& from = {}, const std::optional<Order>& to = {}) {
  std::string label = mode.name + " " + describe(dtype, sizes, from) + " by " + describe(pads);
  if (to) label += to->empty() ? " to contiguous" : " to @" + comma_separated(*to);
  add("pad", label, [=](Random& random) {
    Sizes padded = sizes;
    for (size_t i = 0; i < pads.size(); ++i) padded[sizes.size() - 1 - i / 2] += pads[i];
    const Tensor x = random.tensor(dtype, sizes, from), out(dtype, padded, to.value_or(from));
    const std::string aten = mode.name + "_pad" + std::to_string(pads.size() / 2) + "d";
    Case bench({"aten::" + aten + ".out", {x, pads}, {out}},
               "torch.ops.aten." + aten + ".out(x, a[1], out=out)");
    if (mode.name == "constant") {
      // PyTorch's out variant pads into a temporary, so the plain one is its fastest.
      bench = Case({"aten::constant_pad_nd.out", {x, pads, 0}, {out}},
                   "torch.constant_pad_nd(x, a[1])", to ? Work() : xnnpack::pad(x, pads, out));
    } else if (mode.name == "circular") {
      bench = Case({"etbridge::circular_pad.out", {x, pads}, {out}},
                   "torch.nn.functional.pad(x, a[1], 'circular')");
    }
    // PyTorch's out variants, too, scramble a change of layout.
    if (to) bench.pytorch = "out.copy_(torch.nn.functional.pad(x, a[1], '" + mode.pytorch + "'))";
    // With so few elements, the time would be Python's.
    if (x.numel() <= 4) bench.pytorch.clear();
    if (!from.empty() || to) {
      bench.stock_is_wrong = true;
      bench.oracle = [=, call = bench.call] {
        Call plain = call.with(0, x.in_order({}));
        plain.outs[0] = Tensor(dtype, padded);
        run(Library::stock, plain);
        out.set_logical_bytes(plain.outs[0].logical_bytes());
      };
    }
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  const Sizes features = {1, 64, 56, 56}, photo = {1, 3, 224, 224}, small_planes = {1, 512, 7, 7};
  const Ints one = {1, 1, 1, 1}, three = {3, 3, 3, 3};
  for (const Mode& mode : {kConstant, kReflection, kReplication}) {
    add_pad(mode, f32, features, one);
    add_pad(mode, u8, photo, three);
    add_pad(mode, f32, small_planes, one);
    add_pad(mode, f32, features, one, kChannelsLast);
    add_pad(mode, u8, photo, three, kChannelsLast);
    add_pad(mode, f32, {1, 1, 2, 2}, one);
    add_pad(mode, f32, {1, 20000, 3}, {1, 2});
  }
  add_pad(kCircular, f32, features, one);
  add_pad(kReflection, f32, {1, 80, 3000}, {200, 200});
  add_pad(kReflection, u8, {1, 80, 3000}, {200, 200});
  add_pad(kReplication, f16, {1, 8, 15, 29, 31}, {2, 2, 2, 2, 2, 0});
  add_pad(kConstant, i64, {1, 77}, {0, 51});
  add_pad(kConstant, f32, photo, {0, 0, 0, 0, 0, 1}, kChannelsLast);
  add_pad(kReflection, f32, features, one, {}, kChannelsLast);
  add_pad(kReflection, f32, features, one, kChannelsLast, Order{});
}
