// The quantized_decomposed operators against stock, on arguments of every kind.
#include <algorithm>
#include <cmath>

#include "differential.h"
#include "quantized.h"

using namespace support;

namespace {

const std::vector<Stored> kWholeRanges = {{i8, -128, 127},
                                          {i8, -128, 127},
                                          {u8, 0, 255},
                                          {i16, -32768, 32767},
                                          {u16, 0, 65535},
                                          {ScalarType::Bits16, 0, 65535},
                                          {i32, INT32_MIN, INT32_MAX}};

// A dtype with its own range, a part of that, or the range of another.
Stored odd_range(Random& random) {
  Stored stored = random.pick(kWholeRanges);
  if (one_in(random, 5)) return {random.pick(kWholeRanges).dtype, stored.min, stored.max};
  if (one_in(random, 3)) stored.min = random.integer(std::max<int64_t>(stored.min, -9), 3);
  if (one_in(random, 3)) stored.max = random.integer(3, 100);
  return stored;
}

ScalarType any_float(Random& random) { return random.coin() ? f32 : random.pick(kFloats); }

Trial draw_conversion(Random& random) {
  const std::string form = random.pick<std::string>(
      {"tensor.out", "tensor.Tensor_out", "channel.out", "channel.out", "token.out"});
  const bool restores = random.coin(), channels = form == "channel.out";
  const bool tokens = form == "token.out";
  const size_t rank = random.integer(0, 4);
  const Sizes sizes = odd_sizes(random, rank);
  const Order order = odd_order(random, rank);
  const Stored stored = odd_range(random);
  const ScalarType real = any_float(random);
  const Stored whole =
      *std::find_if(kWholeRanges.begin(), kWholeRanges.end(),
                    [&](const Stored& each) { return each.dtype == stored.dtype; });
  // Stock subtracts the zero point in 32 bits.
  const double reach = stored.dtype == i32 ? 0.9 : 1;
  const Tensor x =
      restores ? random.uniform(stored.dtype, sizes, whole.min * reach, whole.max * reach, order)
               : random.uniform(real, sizes, -300, 300, order);

  const int64_t axis = random.integer(0, std::max<int64_t>(rank, 1) - 1);
  Sizes counts(random.integer(0, 2), 1);
  if (channels && rank > 0) counts = {sizes[axis]};
  if (tokens && rank > 0) (counts = sizes).back() = 1;
  const double sign = one_in(random, 9) ? -1 : 1;
  const Tensor scales = random.uniform(one_in(random, 4) ? f32 : f64, counts, 0.01 * sign, sign);
  const Tensor zeros = random.uniform(one_in(random, 6) ? i32 : i64, counts, -200, 200);

  Call call{decomposed((restores ? "dequantize_per_" : "quantize_per_") + form), {x}, {}};
  if (form == "tensor.out") {
    call.args.insert(call.args.end(), {scales.values()[0], int64_t(zeros.values()[0])});
  } else {
    call.args.push_back(scales);
    call.args.push_back(restores && channels && one_in(random, 3) ? Arg(none) : zeros);
  }
  if (channels) call.args.push_back(either_way(random, axis, rank));
  call.args.insert(call.args.end(), {stored.min, stored.max, stored.dtype});
  if (restores) call.args.push_back(tokens || random.coin() ? Arg(real) : none);
  call.outs.push_back(Tensor(restores ? real : stored.dtype, sizes, order));
  // Stock finds an element's scale as if the tensor were row-major.
  return {call, kExact, (channels || tokens) && !is_contiguous(x)};
}

Trial draw_choice(Random& random) {
  const size_t rank = random.integer(0, 4);
  Sizes sizes = odd_sizes(random, rank);
  const double size = std::pow(10, random.pick<int>({-44, -39, -9, -4, -2, 0, 0, 3, 7, 37}));
  const double low = random.pick<double>({-1, -1, 0, 0.5, -3}), high = low + random.integer(0, 4);
  const ScalarType real = one_in(random, 6) ? any_float(random) : f32;
  const Tensor x = random.uniform(real, sizes, low * size, high * size, odd_order(random, rank));
  const Stored stored = odd_range(random);
  const ScalarType dtype = one_in(random, 9) ? random.pick(kStockReals) : stored.dtype;
  if (random.coin()) {
    if (rank > 0) sizes.back() = 1;
    // Stock finds the tokens as if the tensor were row-major.
    return {{decomposed("choose_qparams_per_token_asymmetric.out"),
             {x, dtype},
             {Tensor(f64, sizes), Tensor(i64, sizes)}},
            kExact,
            !is_contiguous(x)};
  }
  // Stock rounds the zero point as a float, which near the greatest i32 overflows on x86.
  const Sizes one(random.integer(0, 2), 1), other(random.integer(0, 2), 1);
  return {{decomposed("choose_qparams.Tensor_out"),
           {x, stored.min, stored.max, random.real(0, 1), dtype},
           {Tensor(f64, one), Tensor(i64, other)}},
          kExact,
          stored.max == INT32_MAX && stored.min != INT32_MIN && low < 0};
}

Trial draw_embedding(Random& random) {
  const int32_t per_byte = random.pick<int32_t>({1, 2, 4}), rows = random.integer(1, 5);
  const int32_t groups = random.integer(1, 3), bytes = groups * random.integer(0, 9);
  const Sizes counts =
      random.coin() ? Sizes{rows} : Sizes{rows, groups * (random.coin() ? per_byte : 1)};
  const Tensor weight = random.noise(one_in(random, 4) ? i8 : u8, {rows, bytes});
  const ScalarType real = random.pick<ScalarType>({f32, f32, f16, f16, bf16});
  const ScalarType result = one_in(random, 4) ? any_float(random) : real;
  Sizes sizes = odd_sizes(random, random.integer(0, 2));
  const Tensor indices = random.uniform(one_in(random, 4) ? i32 : i64, sizes, 0, rows - 1);
  sizes.push_back(bytes * per_byte);
  const std::string name = per_byte == 1 ? "byte" : per_byte == 2 ? "4bit" : "2bit";
  const Stored range = odd_range(random);
  const Arg zeros = random.coin() ? Arg(random.tensor(real, counts)) : none;
  Call call{decomposed("embedding_" + name + ".out"),
            {weight, random.tensor(real, counts), zeros, range.min, range.max, indices},
            {Tensor(result, sizes)}};
  // Unless it is told a dtype, stock reads the scales as if they had the out's.
  if (random.coin()) return {call, kExact, result != real};
  call.op = decomposed("embedding_" + name + ".dtype_out");
  call.args.push_back(one_in(random, 4) ? Arg(none) : result);
  return {call};
}

Trial draw(Random& random) {
  return random.pick<Trial (*)(Random&)>(
      {draw_conversion, draw_conversion, draw_choice, draw_embedding})(random);
}

}  // namespace

TEST(conversions_choices_and_embeddings) { check_against_stock("quantize", 2500, draw); }
