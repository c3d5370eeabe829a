// The operators on packed weights, which read the layout of docs/linear.md an element at a time.
#include "oracle.h"

namespace fuzz {
namespace {

class Weight {
 public:
  explicit Weight(const Call& call)
      : rows(*arg_as<int64_t>(call, 6)),
        columns(*arg_as<int64_t>(call, 7)),
        bits_(*arg_as<int64_t>(call, 4)),
        group_size_(*arg_as<int64_t>(call, 5)),
        has_words_(call.args[1].tensor()->dtype() == i32),
        codes_(numbers(call.args[1])),
        scales_(numbers(call.args[2])),
        zeros_(numbers(call.args[3])) {}

  // The code less its zero point.
  double offset(size_t row, size_t column) const {
    const double zero = zeros_.empty() ? 0 : of_group(zeros_, row, column);
    if (!has_words_) return at(codes_, columns, row, column) - zero;
    return code_in_words(codes_, (columns + 7) / 8 * bits_ / 4, bits_, row, column) - zero;
  }

  double scale(size_t row, size_t column) const {
    return scales_.empty() ? 1 : of_group(scales_, row, column);
  }

  const size_t rows, columns;

 private:
  static double at(const Doubles& panels, size_t width, size_t row, size_t column) {
    return panels[(row / 16 * width + column) * 16 + row % 16];
  }

  double of_group(const Doubles& table, size_t row, size_t column) const {
    if (table.size() == 1) return table[0];
    return at(table, columns / group_size_, row, column / group_size_);
  }

  const size_t bits_, group_size_;
  const bool has_words_;
  const Doubles codes_, scales_, zeros_;
};

Result layer(const Call& call) {
  const Weight weight(call);
  const Doubles x = numbers(call.args[0]), bias = numbers(call.args[8]);
  const bool is_fused = contains(call.op, "fused");
  const Doubles residual = is_fused ? numbers(call.args[9]) : Doubles{};
  const Doubles gates = is_fused ? numbers(call.args[12]) : Doubles{};
  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const size_t row = position % weight.rows, first = position / weight.rows * weight.columns;
    double sum = bias.empty() ? 0 : bias[row], bound = std::fabs(sum), unscaled = 0;
    if (!residual.empty()) sum += residual[position], bound += std::fabs(residual[position]);
    for (size_t k = 0; k < weight.columns; k++) {
      const double term = x[first + k] * weight.offset(row, k), scale = weight.scale(row, k);
      sum += term * scale, unscaled += std::fabs(term);
      bound += (std::fabs(term) + 1e-30) * std::fabs(scale);
    }
    const double slack = (weight.columns + 4) * 0x1p-23 * (bound + 1e-30);
    const Element element = unscaled < 1e30 && bound < 1e30 ? Element{sum, slack} : kUnknown;
    result.push_back(is_fused ? gated(activated(call, 10, element), gates, position) : element);
  }
  return result;
}

Result lookup(const Call& call) {
  const Weight weight(call);
  Result result;
  for (double row : numbers(call.args[0])) {
    for (size_t k = 0; k < weight.columns; k++) {
      result.push_back({static_cast<float>(weight.offset(row, k) * weight.scale(row, k))});
    }
  }
  return result;
}

}  // namespace

Element gated(Element element, const Doubles& gates, size_t position) {
  if (gates.empty() || std::isnan(element.slack)) return element;
  const double value = element.value * gates[position], size = std::fabs(gates[position]);
  if (!(size < 1e6)) return kUnknown;
  return {value, element.slack * size + 0x1p-22 * std::fabs(value) + 1e-30};
}

int64_t code_in_words(const Doubles& words, size_t length, int bits, size_t row, size_t column) {
  const size_t fields = 32 / bits;
  const int64_t word = words[(row / 16 * length + column / fields) * 16 + row % 16];
  const int64_t field = word >> column % fields * bits;
  return bits == 4 ? (field & 15) - 8 : static_cast<int8_t>(field);
}

Results naive_packed(const Call& call) {
  return {contains(call.op, "linear") ? layer(call) : lookup(call)};
}

}  // namespace fuzz
