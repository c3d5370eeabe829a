// The differential test: wherever stock answers a call and PyTorch does not contradict it, we
// answer the same. A family joins with a function that draws calls, and one line:
//
//   TEST(pad) { check_against_stock("pad", 1000, draw_pad); }
#pragma once

#include "runner/test.h"

namespace support {

// A call with static outs. It need not be valid: whatever stock does not answer is passed over.
struct Trial {
  Call call;
  std::optional<Tolerance> tolerance = kExact;
  // Set where stock's answer is known to be wrong. Say why, where it is set.
  bool stock_errs = false;
};

// Checks `rounds` seeded calls, and that stock answered several for each operator that
// docs/operators.md lists under `family` as one that stock has.
void check_against_stock(const std::string& family, int rounds, Trial (*draw)(Random&),
                         Where where = {});

// True one time in `times`.
bool one_in(Random& random, int times);
// Small, with one longer dimension, and now and then an empty one.
Sizes odd_sizes(Random& random, size_t rank);
// Mostly contiguous, and else channels-last if the rank is 4, or any order.
Order odd_order(Random& random, size_t rank);
// `dim` of a tensor of this rank, counted from either end.
int64_t either_way(Random& random, int64_t dim, size_t rank);
bool is_contiguous(const Tensor& tensor);

}  // namespace support
