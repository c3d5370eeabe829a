// Pools against stock, on windows of every kind.
#include <algorithm>

#include "differential.h"

using namespace support;

static Trial draw_pool(Random& random) {
  const size_t rank = one_in(random, 4) ? 3 : 4;
  Sizes sizes = random.sizes(rank, 9);
  if (one_in(random, 4)) sizes[rank - 3] = random.integer(16, 35);
  const ScalarType dtype = random.coin() ? f32 : random.pick(kStockReals);
  const Order order = odd_order(random, rank);
  // Positive and small, so that no sum cancels, and there are ties.
  const Tensor x = random.uniform(dtype, sizes, 1, 9, order);
  // Stock rounds each step of a sum to 16 bits, where we round once.
  const Tolerance rounding{dtype == bf16 ? 0.1 : dtype == f16 ? 0.01 : 1e-5, 0};
  const int64_t kind = random.integer(0, 2);
  const bool ceil_mode = random.coin();
  bool stock_errs = false;
  Ints size, stride, padding, dilation;
  for (size_t dim = rank - 2; dim < rank; dim++) {
    size.push_back(random.integer(1, 4)), stride.push_back(random.integer(1, 3));
    padding.push_back(random.integer(0, size.back() / 2));
    dilation.push_back(kind == 0 && one_in(random, 3) ? 2 : 1);
    const int64_t span = (size.back() - 1) * dilation.back() + 1, step = stride.back();
    const int64_t room = sizes[dim] + 2 * padding.back() - span + (ceil_mode ? step - 1 : 0);
    // It answers for a window that does not fit, and writes nothing or zero for one with no taps.
    stock_errs |= room < 0 || (dilation.back() > 1 && sizes[dim] == 1);
    const int64_t last = std::max<int64_t>(room, 0) / step;
    sizes[dim] = kind == 2 ? size.back() : last + (last * step < sizes[dim] + padding.back());
  }
  const Tensor out(dtype, sizes, order);
  if (kind == 2) return {{"aten::_adaptive_avg_pool2d.out", {x, size}, {out}}, rounding};
  if (kind == 1) {
    const Arg divisor = one_in(random, 4) ? Arg(random.integer(1, 5)) : Arg(none);
    return {{"aten::avg_pool2d.out",
             {x, size, stride, padding, ceil_mode, random.coin(), divisor},
             {out}},
            rounding,
            stock_errs};
  }
  return {{"aten::max_pool2d_with_indices.out",
           {x, size, stride, padding, dilation, ceil_mode},
           {out, Tensor(i64, sizes, order)}},
          kExact,
          stock_errs};
}

TEST(pools) { check_against_stock("pool", 600, draw_pool); }
