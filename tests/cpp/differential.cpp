#include "differential.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "support/stock.h"

namespace support {
namespace {

constexpr int kFewestAnswers = 8;

std::vector<std::string> shared_operators(const std::string& family) {
  std::vector<std::string> names;
  std::ifstream page(ETBRIDGE_ROOT "/docs/operators.md");
  for (std::string line; std::getline(page, line);) {
    if (line.find("| [" + family + "](") != line.npos && line.find("| yes |") != line.npos) {
      names.push_back(line.substr(3, line.find('`', 3) - 3));
    }
  }
  return names;
}

}  // namespace

void check_against_stock(const std::string& family, int rounds, Trial (*draw)(Random&),
                         Where where) {
  const char* seed = std::getenv("ETBRIDGE_SEED");
  Random random(seed ? std::strtoull(seed, nullptr, 10) : 1);
  std::vector<Call> calls;
  std::vector<std::optional<Tolerance>> tolerances;
  for (int round = 0; round < rounds; round++) {
    const Trial trial = draw(random);
    if (trial.stock_errs) continue;
    calls.push_back(trial.call);
    tolerances.push_back(trial.tolerance);
  }

  const std::vector<std::optional<Tensors>> answers = ask_stock(calls);
  std::map<std::string, int> compared;
  for (size_t i = 0; i < calls.size(); i++) {
    if (!answers[i]) continue;
    check_gives(calls[i], *answers[i], tolerances[i], where);
    compared[calls[i].op]++;
  }

  const std::vector<std::string> names = shared_operators(family);
  check(!names.empty(), "no operator of the family " + family + " is stock's too", where);
  for (const std::string& name : names) {
    check(compared[name] >= kFewestAnswers,
          "stock answered only " + std::to_string(compared[name]) + " calls of " + name, where);
  }
}

bool one_in(Random& random, int times) { return random.integer(1, times) == 1; }

Sizes odd_sizes(Random& random, size_t rank) {
  Sizes sizes = random.sizes(rank, 3);
  if (rank == 0) return sizes;
  if (random.coin()) sizes[random.integer(0, rank - 1)] = random.integer(1, 40);
  if (one_in(random, 10)) sizes[random.integer(0, rank - 1)] = 0;
  return sizes;
}

Order odd_order(Random& random, size_t rank) {
  if (rank == 4 && one_in(random, 3)) return kChannelsLast;
  return one_in(random, 12) ? random.order(rank) : contiguous(rank);
}

int64_t either_way(Random& random, int64_t dim, size_t rank) {
  return random.coin() ? dim : dim - std::max<int64_t>(rank, 1);
}

bool is_contiguous(const Tensor& tensor) { return tensor.order() == contiguous(tensor.rank()); }

}  // namespace support

// What the test rests on.
TEST(stock_is_survived_and_believed_only_where_it_answers) {
  using namespace support;
  const Tensor q = Tensor::of(i8, {2, 2}, {1, 2, 3, 4}), scales = Tensor::of(f64, {2}, {0.5});
  const Call good{"quantized_decomposed::dequantize_per_channel.out",
                  {q, scales, none, 0, -128, 127, i8, none},
                  {Tensor(f32, {2, 2})}};
  // It aborts on the axis, and writes f32 into any out: past the end of one, and half of another.
  const auto answers = ask_stock({good.with(3, 9), good.with(8, Tensor(f16, {2, 2})),
                                  good.with(8, Tensor(f64, {2, 2})), good});
  CHECK(!answers[0] && !answers[1] && !answers[2]);
  if (CHECK(answers[3])) check_same(answers[3]->at(0), Tensor::of(f32, {2, 2}, {0.5, 1, 1.5, 2}));
}
