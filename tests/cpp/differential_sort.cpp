// Running sums and the largest elements, against stock.
#include <algorithm>

#include "differential.h"

using namespace support;

static Trial draw_sort(Random& random) {
  const size_t rank = random.integer(0, 4);
  Sizes sizes = odd_sizes(random, rank);
  const Order order = odd_order(random, rank);
  const int64_t dim = random.integer(0, std::max<int64_t>(rank, 1) - 1);
  const ScalarType dtype = random.pick(kStockReals);
  if (one_in(random, 4)) {
    const Tensor x = random.uniform(dtype, sizes, 0, 1, order);
    const std::vector<double> values = x.values();
    const int32_t count = values.size() - std::count(values.begin(), values.end(), 0);
    // It takes every layout for row-major.
    return {{"aten::nonzero.out", {x}, {Tensor(i64, {count, static_cast<int32_t>(rank)})}},
            kExact,
            !is_contiguous(x)};
  }
  if (random.coin()) {
    const ScalarType to = random.coin() ? dtype : random.pick(kStockReals);
    // Stock rounds each sum to the out's dtype, where we round once.
    const Tolerance rounding{to == bf16 ? 0.1 : to == f16 ? 0.01 : 1e-5, 0};
    const Tensor x = random.uniform(dtype, sizes, 0, dtype == boolean ? 1 : 5, order);
    const Arg stated = random.coin() ? Arg(to) : Arg(none);
    // It takes every layout for row-major.
    return {{"aten::cumsum.out",
             {x, either_way(random, dim, rank), stated},
             {Tensor(to, sizes, order)}},
            rounding,
            !is_contiguous(x)};
  }
  // It takes any of equal elements, so a line has none.
  const int32_t len = rank ? sizes[dim] : 1;
  size_t inner = 1;
  for (size_t later = dim + 1; later < rank; later++) inner *= sizes[later];
  std::vector<double> values;
  const int64_t shift = random.integer(0, 40);
  for (size_t at = 0; at < inner * len; at++) values.push_back((at / inner * 17 + shift) % 41);
  Tensor x(dtype, sizes, order);
  if (x.numel() > 0) x = Tensor::of(dtype, sizes, values, order);
  const int64_t k = random.integer(0, len);
  if (rank) sizes[dim] = k;
  return {{"aten::topk.values",
           {x, k, either_way(random, dim, rank), random.coin(), true},
           {Tensor(dtype, sizes, order), Tensor(i64, sizes, order)}},
          kExact,
          !is_contiguous(x) || dtype == boolean};
}

TEST(sums_and_ranks) { check_against_stock("sort", 600, draw_sort); }
