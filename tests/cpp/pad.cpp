// Padding. PyTorch's answers are in tests/reference/pad.cases.
#include <limits>

#include "runner/test.h"

using namespace support;

namespace {

const std::vector<std::string> kModes = {"constant", "reflection", "replication", "circular"};

Call pad(const std::string& mode, const Tensor& x, const Ints& pads, const Tensor& out) {
  if (mode == "constant") return {"aten::constant_pad_nd.out", {x, pads, 1}, {out}};
  if (mode == "circular") return {"etbridge::circular_pad.out", {x, pads}, {out}};
  return {"aten::" + mode + "_pad" + std::to_string(pads.size() / 2) + "d.out", {x, pads}, {out}};
}

const char* list_name(const std::string& mode) {
  return mode == "constant" || mode == "circular" ? "pad" : "padding";
}

// A pad of the last one to three dims that every mode allows.
Call random_pad(Random& random, const std::string& mode, ScalarType dtype) {
  const size_t dims = random.integer(1, 3), rank = dims + random.integer(1, 2);
  Sizes sizes = random.sizes(rank, 5);
  sizes.back() = random.integer(1, 40);
  const Tensor x = random.tensor(dtype, sizes);
  Ints pads;
  for (size_t dim = rank; dim-- > rank - dims;) {
    const Ints pair = {random.integer(0, sizes[dim] - 1), random.integer(0, sizes[dim] - 1)};
    pads.insert(pads.end(), pair.begin(), pair.end());
    sizes[dim] += pair[0] + pair[1];
  }
  return pad(mode, x, pads, Tensor(dtype, sizes));
}

}  // namespace

TEST(contiguous_tensors_are_padded_as_stock_does) {
  Random random(1);
  for (const char* mode : {"constant", "reflection", "replication"}) {
    for (ScalarType dtype : kStockReals) {
      for (int round = 0; round < 10; ++round) check_same_as_stock(random_pad(random, mode, dtype));
    }
  }
}

TEST(dim_orders_do_not_change_the_result) {
  Random random(2);
  for (int round = 0; round < 300; ++round) {
    const Call plain =
        random_pad(random, random.pick(kModes), random.pick<ScalarType>({u8, f16, f32, i64, c128}));
    check_runs(plain);
    const Tensor &x = *plain.args[0].tensor(), &expected = plain.outs[0];
    const Order from = random.order(x.rank()), to = random.coin() ? from : random.order(x.rank());
    Call call = plain.with(0, x.in_order(from));
    call.outs[0] = Tensor(x.dtype(), expected.sizes(), to).roomy();
    check_gives(call, {expected});
  }
}

TEST(quantized_and_bit_types_are_padded_as_their_integers) {
  for (ScalarType dtype : {ScalarType::QInt8, ScalarType::QUInt8, ScalarType::QInt32,
                           ScalarType::Bits8, ScalarType::Bits16}) {
    const Tensor x = Tensor::of(dtype, {1, 2}, {5, 6}), out(dtype, {1, 3});
    check_gives(pad("constant", x, {1, 0}, out), {Tensor::of(dtype, {1, 3}, {1, 5, 6})});
    check_gives(pad("reflection", x, {1, 0}, out), {Tensor::of(dtype, {1, 3}, {6, 5, 6})});
    check_refused(pad("constant", x, {1, 0}, out).with(2, 1e10), "value");
  }
}

TEST(bad_lists_are_refused) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max(), kLeast = -kMost - 1;
  const Tensor x = Tensor::of(f32, {1, 4}, {1, 2, 3, 4}), out(f32, {1, 6});
  for (const std::string& mode : kModes) {
    const Call good = pad(mode, x, {1, 1}, out);
    for (const Ints& pads : {Ints{1}, Ints{1, 1, 0}, Ints{1, 1, 0, 0, 0, 0}, Ints{-3, -2},
                             Ints{kMost, kMost}, Ints{kLeast, kLeast}, Ints{kLeast, 0}}) {
      check_refused(good.with(1, pads), list_name(mode));
    }
    check_refused(pad(mode, x, {1, 1}, Tensor(i32, {1, 6})), "out");
    check_refused(pad(mode, x, {1, 2}, out), "out");
  }
  check_refused(pad("constant", x, {int64_t{1} << 32, 2}, out), "out");
}

TEST(each_mode_has_its_own_limit) {
  const Tensor x = Tensor::of(f32, {1, 4}, {1, 2, 3, 4});
  check_refused(pad("constant", x, {-5, 2}, Tensor(f32, {1, 1})), "pad");
  check_refused(pad("reflection", x, {4, 0}, Tensor(f32, {1, 8})), "padding");
  check_refused(pad("replication", Tensor(f32, {1, 0}), {1, 1}, Tensor(f32, {1, 2})), "padding");
  check_refused(pad("circular", x, {0, 5}, Tensor(f32, {1, 9})), "pad");
  check_refused(pad("circular", x, {-2, 3}, Tensor(f32, {1, 5})), "pad");
}

TEST(reflection_and_replication_take_the_shapes_that_stock_does) {
  for (const char* mode : {"reflection", "replication"}) {
    check_refused(pad(mode, Tensor(f32, {4}), {1, 1}, Tensor(f32, {6})), "self");
    check_refused(pad(mode, Tensor(f32, {1, 1, 1, 4}), {1, 1}, Tensor(f32, {1, 1, 1, 6})), "self");
    check_same_as_stock(pad(mode, Tensor(f32, {1, 4}), {-2, -2}, Tensor(f32, {1, 0})));
  }
}

TEST(a_pad_of_nothing_cannot_be_in_place) {
  const Tensor x = Tensor::of(f32, {1, 4}, {1, 2, 3, 4});
  for (const std::string& mode : kModes) check_refused(pad(mode, x, {0, 0}, x), "out");
}
