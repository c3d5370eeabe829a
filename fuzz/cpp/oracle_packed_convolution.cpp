// The packed convolution, which reads the layout of docs/convolution.md an element at a time.
#include <algorithm>
#include <numeric>

#include "oracle.h"

namespace fuzz {
namespace {

// A sum, and that of its terms' magnitudes.
struct Terms {
  double sum = 0, size = 0;

  void add(double term) { sum += term, size += std::fabs(term); }
};

// The panels of what a list of weights stands for, with `depth` columns.
Doubles decoded_panels(const Tensors& parts, size_t depth) {
  const Doubles codes = parts[0].values();
  if (parts.size() == 1 || codes.empty()) return codes;
  const Doubles scales = parts[1].values(),
                zeros = parts.size() > 2 ? parts[2].values() : Doubles{0};
  Doubles weights(parts[0].sizes()[0] * depth * 16);
  for (size_t at = 0; at < weights.size(); at++) {
    const size_t panel = at / 16 / depth, step = at / 16 % depth, lane = at % 16;
    const auto of_group = [&](const Doubles& table) {
      if (table.size() == 1) return table[0];
      const size_t groups = parts[1].sizes()[1];
      return table[(panel * groups + step / (depth / groups)) * 16 + lane];
    };
    const auto nibble = [&] {
      const int64_t word = codes[(panel * ((depth + 7) / 8) + step / 8) * 16 + lane];
      return (word >> step % 8 * 4 & 15) - 8;
    };
    const double code = parts[0].dtype() == i32 ? nibble() : codes[at];
    weights[at] = (code - of_group(zeros)) * of_group(scales);
  }
  return weights;
}

class PackedWindow {
 public:
  explicit PackedWindow(const Call& call)
      : call_(call),
        x_(numbers(call.args[0])),
        sizes_(call.args[0].tensor()->sizes()),
        kernel_(arg_as<Ints>(call, 3)->begin(), arg_as<Ints>(call, 3)->end()),
        mode_(*arg_as<std::string>(call, 6)),
        algorithm_(*arg_as<std::string>(call, 9)),
        groups_(*arg_as<int64_t>(call, 8)),
        inputs_(sizes_[1] / groups_),
        outputs_(*arg_as<int64_t>(call, 2) / groups_),
        depth_(contains(algorithm_, "winograd")
                   ? inputs_
                   : std::accumulate(kernel_.begin(), kernel_.end(), inputs_,
                                     std::multiplies<size_t>())),
        weights_(decoded_panels(*arg_as<Tensors>(call, 1), depth_)) {}

  // A weight that is not finite spoils the zeros that it meets, and such an input a whole tile.
  bool is_tame() const {
    const auto is_small = [](double value) { return std::fabs(value) < 1e12; };
    return std::all_of(x_.begin(), x_.end(), is_small) &&
           std::all_of(weights_.begin(), weights_.end(), is_small);
  }

  Terms at(const Ints& index) const {
    return contains(algorithm_, "winograd") ? by_tile(index) : by_taps(index);
  }

 private:
  int64_t setting(size_t argument, size_t dim) const {
    return window_setting(call_, argument, dim);
  }

  double weight(size_t set, size_t rows, size_t row, size_t step) const {
    return weights_[((set * ((rows + 15) / 16) + row / 16) * depth_ + step) * 16 + row % 16];
  }

  // The input at an index that may be in the padding, or beyond it.
  double padded(Ints index) const {
    for (size_t dim = 2; dim < index.size(); dim++) {
      const int64_t last = sizes_[dim] - 1;
      int64_t& place = index[dim];
      if (mode_ == "replicate") place = std::clamp<int64_t>(place, 0, last);
      if (mode_ == "reflect") place = place > last ? 2 * last - place : std::abs(place);
      if (place < 0 || place > last) return 0;
    }
    return x_[ravel(index, sizes_)];
  }

  Terms by_taps(const Ints& index) const {
    const bool transposed = algorithm_ == "transposed";
    const bool depthwise = !transposed && groups_ > 1 && inputs_ == 1 && outputs_ == 1;
    const size_t group = index[1] / outputs_;
    Terms terms;
    for (size_t step = 0; step < depth_; step++) {
      const Ints tap = unravel(step / inputs_, kernel_);
      Ints from = {index[0], int64_t(group * inputs_ + step % inputs_)};
      for (size_t dim = 0; dim < tap.size(); dim++) {
        const int64_t shift = tap[dim] * setting(7, dim) - setting(5, dim), to = index[2 + dim];
        const int64_t stride = setting(4, dim);
        from.push_back(!transposed             ? to * stride + shift
                       : (to - shift) % stride ? -1
                                               : (to - shift) / stride);
      }
      terms.add(padded(from) * (depthwise ? weight(0, groups_, group, step)
                                          : weight(group, outputs_, index[1] % outputs_, step)));
    }
    return terms;
  }

  // Varied weights are the transform of no window, so this is the algorithm itself. The factors of
  // the inputs at a point are those of the polynomial that is zero at each of the other finite
  // ones.
  Terms by_tile(const Ints& index) const {
    const Doubles finite = algorithm_ == "winograd2"
                               ? Doubles{0, 1, -1}
                               : Doubles{0, M_SQRT1_2, -M_SQRT1_2, M_SQRT2, -M_SQRT2};
    const size_t points = finite.size() + 1, side = points - 2;
    const auto factors = [&](size_t point, size_t output) {
      Doubles product(points);
      product[0] = point < finite.size() ? std::pow(finite[point], output) : output == side - 1;
      for (size_t other = 0; other < finite.size(); other++) {
        for (size_t power = points; other != point && power-- > 0;) {
          product[power] = (power ? product[power - 1] : 0) - finite[other] * product[power];
        }
      }
      return product;
    };
    const int64_t y = index[2] % side, x = index[3] % side;
    Terms terms;
    for (size_t point = 0; point < points * points; point++) {
      const Doubles down = factors(point / points, y), across = factors(point % points, x);
      for (size_t pixel = 0; pixel < points * points; pixel++) {
        const double factor = down[pixel / points] * across[pixel % points];
        Ints from = {index[0], 0, int64_t(index[2] - y - setting(5, 0) + pixel / points),
                     int64_t(index[3] - x - setting(5, 1) + pixel % points)};
        for (; factor != 0 && from[1] < sizes_[1]; from[1]++) {
          terms.add(factor * padded(from) * weight(point, outputs_, index[1], from[1]));
        }
      }
    }
    return terms;
  }

  const Call& call_;
  const Doubles x_;
  const Sizes sizes_, kernel_;
  const std::string mode_, algorithm_;
  const size_t groups_, inputs_, outputs_, depth_;
  const Doubles weights_;
};

}  // namespace

double packed_convolution_products(const Call& call) {
  const Tensors* parts = arg_as<Tensors>(call, 1);
  if (!parts || parts->empty() || parts->front().rank() != 3) return 0;
  return (parts->front().dtype() == i32 ? 8.0 : 1.0) * call.outs[0].numel() *
         parts->front().sizes()[1];
}

Results naive_packed_convolution(const Call& call) {
  const bool by_tiles = contains(*arg_as<std::string>(call, 9), "winograd");
  const PackedWindow window(call);
  const size_t count = call.outs[0].numel();
  if (count + packed_convolution_products(call) > (by_tiles ? 1 << 10 : 1 << 16)) return {};
  if (!window.is_tame()) return {};
  const Doubles bias = numbers(call.args[10]), residual = numbers(call.args[11]);
  Result result;
  for (size_t position = 0; position < count; position++) {
    const Ints index = unravel(position, call.outs[0].sizes());
    Terms terms = window.at(index);
    if (!bias.empty()) terms.add(bias[index[1]]);
    if (!residual.empty()) terms.add(residual[position]);
    const Element sum{terms.sum, 1e-5 * (terms.size + 1e-25)};
    result.push_back(activated(call, 12, terms.size < 1e30 ? sum : kUnknown));
  }
  return {result};
}

}  // namespace fuzz
