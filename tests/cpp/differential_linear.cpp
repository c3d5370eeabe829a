// PyTorch's matrix products against stock, in every dtype.
#include "differential.h"

using namespace support;

static Trial draw_product(Random& random) {
  const ScalarType dtype =
      random.pick<ScalarType>({f32, f32, f32, f16, bf16, f64, u8, i8, i16, i32, i64, c64, c128});
  const auto size = [&] {
    return int32_t(one_in(random, 20) ? 0 : random.integer(1, random.coin() ? 7 : 40));
  };
  const int32_t items = random.integer(1, 3), rows = size(), depth = size(), columns = size();
  bool stock_errs = false;
  // Zeros and ones, whose sums every dtype holds.
  const auto bits = [&](const Sizes& sizes) {
    const Order order = odd_order(random, sizes.size());
    const Tensor x = Tensor::of(dtype, sizes, random.uniform(u8, sizes, 0, 1).values(), order);
    // Stock reads every matrix as if it were row-major.
    stock_errs |= !is_contiguous(x);
    return x;
  };
  Call call{"", {}, {Tensor(dtype, {rows, columns})}};
  switch (random.integer(0, 3)) {
    case 0:
      call.op = "aten::mm.out";
      call.args = {bits({rows, depth}), bits({depth, columns})};
      break;
    case 1:
      call = {"aten::bmm.out",
              {bits({items, rows, depth}), bits({items, depth, columns})},
              {Tensor(dtype, {items, rows, columns})}};
      break;
    case 2:
      call.op = "aten::addmm.out";
      call.args = {bits(random.pick<Sizes>({{}, {columns}, {rows, 1}, {rows, columns}})),
                   bits({rows, depth}), bits({depth, columns}), random.integer(0, 3),
                   random.integer(0, 3)};
      break;
    default:
      call = {"aten::linear.out",
              {bits({items, rows, depth}), bits({columns, depth}),
               random.coin() ? Arg(none) : bits({columns})},
              {Tensor(dtype, {items, rows, columns})}};
  }
  return {call, Tolerance{}, stock_errs};
}

TEST(products) { check_against_stock("linear", 600, draw_product); }
