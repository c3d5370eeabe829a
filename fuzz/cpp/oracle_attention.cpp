#include <algorithm>

#include "oracle.h"

namespace fuzz {
namespace {

// The size of a dimension that is counted from the last, or one if there is none.
int64_t size_from_end(const Arg& arg, size_t back) {
  const Sizes sizes = arg.tensor() ? arg.tensor()->sizes() : Sizes{};
  return back < sizes.size() ? sizes[sizes.size() - 1 - back] : 1;
}

// The matrix of an argument that belongs to one of the result's, which have the `leading` sizes.
class Head {
 public:
  Head(const Arg& arg, const Doubles& values, const Sizes& leading, const Ints& index)
      : rows_(size_from_end(arg, 1)), columns_(size_from_end(arg, 0)), values_(values) {
    for (size_t dim = 0; dim < leading.size(); dim++) {
      const int64_t size = size_from_end(arg, leading.size() + 1 - dim);
      matrix_ = matrix_ * size + index[dim] * size / leading[dim];
    }
  }

  double at(int64_t row, int64_t column) const {
    return values_[(matrix_ * rows_ + row % rows_) * columns_ + column % columns_];
  }

  // Whether nothing in f32 can overflow on the way.
  bool is_tame() const {
    const auto first = values_.begin() + matrix_ * rows_ * columns_;
    return std::all_of(first, first + rows_ * columns_,
                       [](double x) { return std::fabs(x) < 1e9; });
  }

 private:
  int64_t matrix_ = 0, rows_, columns_;
  const Doubles& values_;
};

struct Score {
  int64_t key;
  double value, slack;
};

// Appends the results of a query that has these scores.
void add_row(std::vector<Score> scores, const Head& value, int64_t width, Result& result) {
  double top = -INFINITY, sum = 0, slack = 0;
  for (const Score& score : scores) top = std::max(top, score.value);
  for (Score& score : scores) {
    if (!(score.value + score.slack < top - 200)) slack = std::max(slack, score.slack);
    sum += score.value = std::exp(score.value - top);
  }
  // A weight and the sum may each be off by the error of a score, and by their own.
  const double error = std::expm1(2 * slack) + (scores.size() + 200) * 0x1p-23;
  for (int64_t column = 0; column < width; column++) {
    double total = 0, magnitude = 0;
    for (const Score& score : scores) {
      const double term = score.value / sum * value.at(score.key, column);
      total += term, magnitude += std::fabs(term);
    }
    result.push_back(error < 1 ? Element{total, error * magnitude + 1e-20} : kUnknown);
  }
}

}  // namespace

double attention_products(const Call& call) {
  const auto size = [&](size_t index, size_t back) {
    return size_from_end(call.args[index], back);
  };
  double products = 1.0 * size(0, 1) * size(1, 1) * (size(0, 0) + size(2, 0) + 16);
  for (size_t back = 2; back < 16; back++) {
    products *= std::max({size(0, back), size(1, back), size(2, back)});
  }
  return products;
}

Results naive_attention(const Call& call) {
  if (call.outs[0].numel() == 0) return {};
  const auto& args = call.args;
  const Doubles all[] = {numbers(args[0]), numbers(args[1]), numbers(args[2]), numbers(args[3])};
  const int64_t queries = size_from_end(args[0], 1), width = size_from_end(args[0], 0);
  const int64_t keys = size_from_end(args[2], 1), value_width = size_from_end(args[2], 0);
  const bool is_causal = numbers(args[4])[0] != 0;
  const Doubles given_scale = numbers(args[5]);
  const double scale = given_scale.empty() ? 1 / std::sqrt(width) : given_scale[0];
  Sizes leading = call.outs[0].sizes();
  leading.resize(leading.size() - 2);

  Result result;
  for (size_t matrix = 0; result.size() < call.outs[0].numel(); matrix++) {
    const auto head = [&](size_t at) {
      return Head(args[at], all[at], leading, unravel(matrix, leading));
    };
    const Head query = head(0), key = head(1), value = head(2), mask = head(3);
    if (!query.is_tame() || !key.is_tame() || !value.is_tame() ||
        (width > 0 && !(std::fabs(scale) < 1e9))) {
      result.resize(result.size() + queries * value_width, kUnknown);
      continue;
    }
    for (int64_t row = 0; row < queries; row++) {
      std::vector<Score> scores;
      for (int64_t at = 0; at < (is_causal ? std::min(keys, row + 1) : keys); at++) {
        double bias = args[3].tensor() ? mask.at(row, at) : 0, sum = 0, magnitude = 0;
        if (args[3].tensor() && args[3].tensor()->dtype() == boolean) bias = bias ? 0 : -INFINITY;
        if (bias == -INFINITY) continue;
        for (int64_t column = 0; column < width; column++) {
          const double term = query.at(row, column) * key.at(at, column) * scale;
          sum += term, magnitude += std::fabs(term);
        }
        scores.push_back({at, sum + bias, ((width + 4) * magnitude + std::fabs(bias)) * 0x1p-23});
      }
      add_row(std::move(scores), value, value_width, result);
    }
  }
  return {result};
}

Results naive_rotary(const Call& call) {
  if (call.outs[0].numel() == 0) return {};
  const auto& args = call.args;
  const Doubles all[] = {numbers(args[0]), numbers(args[1]), numbers(args[2])};
  const int64_t width = static_cast<int64_t>(numbers(args[3])[0]), half = width / 2;
  const bool interleaved = numbers(args[4])[0] != 0;
  Result result;
  for (size_t position = 0; position < all[0].size(); position++) {
    Ints index = unravel(position, call.outs[0].sizes());
    const int64_t column = index.back();
    if (column >= width) {
      result.push_back({all[0][position]});
      continue;
    }
    const bool is_second = interleaved ? column % 2 == 1 : column >= half;
    const int64_t apart = interleaved ? 1 : half;
    if (size_from_end(args[1], 0) == half) index.back() = interleaved ? column / 2 : column % half;
    const auto table = [&](size_t at) {
      return broadcast_at(all[at], args[at].tensor()->sizes(), index);
    };
    const double partner = is_second ? all[0][position - apart] : -all[0][position + apart];
    const double plain = all[0][position] * table(1), crossed = partner * table(2);
    const double magnitude = std::fabs(plain) + std::fabs(crossed);
    result.push_back(magnitude < 1e38 ? Element{plain + crossed, magnitude * 0x1p-23 + 1e-37}
                                      : kUnknown);
  }
  return {result};
}

}  // namespace fuzz
