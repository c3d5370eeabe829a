// Fourier transforms and resampling, against stock.
#include <algorithm>

#include "differential.h"

using namespace support;

static Trial draw_fourier(Random& random) {
  const size_t rank = random.integer(1, 4);
  Sizes sizes = odd_sizes(random, rank);
  const Order order = odd_order(random, rank), shuffled = random.order(rank);
  const Ints dims(shuffled.begin(), shuffled.begin() + random.integer(1, rank));
  if (one_in(random, 8)) sizes[dims.back()] = random.integer(200, 700);
  Sizes half = sizes;
  half[dims.back()] = sizes[dims.back()] / 2 + 1;
  const bool is_wide = one_in(random, 4);
  const Tensor signal = random.tensor(is_wide ? f64 : f32, sizes, order);
  const Tensor spectrum = random.tensor(is_wide ? c128 : c64, half, order);
  const int64_t scaling = random.integer(0, 2);
  const Call call =
      random.coin() ? Call{"aten::_fft_r2c.out", {signal, dims, scaling, true}, {spectrum.blank()}}
                    : Call{"aten::_fft_c2r.out",
                           {spectrum, dims, scaling, sizes[dims.back()]},
                           {signal.blank()}};
  // It answers for lines of no elements, which PyTorch refuses.
  const auto is_empty = [&](int64_t dim) { return sizes[dim] == 0; };
  return {call, Tolerance{0, is_wide ? 1e-12 : 1e-3},
          std::any_of(dims.begin(), dims.end(), is_empty)};
}

static Trial draw_frames(Random& random) {
  const size_t rank = random.integer(1, 4), dim = random.integer(0, rank - 1);
  Sizes sizes = odd_sizes(random, rank);
  const Tensor x = random.tensor(random.pick(kStockReals), sizes);
  const int64_t size = random.integer(0, sizes[dim]), step = random.integer(1, 4);
  sizes[dim] = (sizes[dim] - size) / step + 1;
  sizes.push_back(size);
  return {{"aten::unfold_copy.out",
           {x, either_way(random, dim, rank), size, step},
           {Tensor(x.dtype(), sizes)}}};
}

static Trial draw_signal(Random& random) {
  if (one_in(random, 8)) return draw_frames(random);
  const int64_t kind = random.integer(0, 2);
  if (kind == 0) return draw_fourier(random);
  const Sizes from = random.sizes(4, 9);
  Sizes to = random.sizes(4, 12);
  to[0] = from[0], to[1] = from[1];
  const Order order = odd_order(random, 4);
  const ScalarType dtype = random.coin() ? f32 : random.pick(kStockReals);
  const Tensor x = random.uniform(dtype, from, 0, dtype == boolean ? 1 : 9, order),
               out(dtype, to, order);
  const bool align = random.coin();
  const Tolerance rounding{0, dtype == bf16 ? 0.2 : dtype == f16 ? 0.03 : 1e-4};
  if (kind == 1) {
    const Tensor grid =
        random.uniform(is_float(dtype) ? dtype : f32, {to[0], to[2], to[3], 2}, -2, 2);
    // It computes places in the tensors' dtype, where 16 bits lead to other pixels.
    return {{"aten::grid_sampler_2d.out",
             {x, grid, random.integer(0, 2), random.integer(0, 2), align},
             {out}},
            rounding,
            size_of(dtype) == 2};
  }
  const char* op =
      random.coin() ? "aten::_upsample_bilinear2d_aa.out" : "aten::_upsample_bicubic2d_aa.out";
  // It truncates each term of an integer's sum, and misreads all but two layouts.
  const bool stock_errs = !is_float(dtype) || !(is_contiguous(x) || order == kChannelsLast);
  return {{op, {x, Ints{to[2], to[3]}, align, none, none}, {out}}, rounding, stock_errs};
}

TEST(transforms_and_resampling) { check_against_stock("signal", 600, draw_signal); }
