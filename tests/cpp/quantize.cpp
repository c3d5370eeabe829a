// The quantize operators beside stock's, and on bad input.
#include <cmath>

#include "quantized.h"
#include "runner/test.h"

using namespace support;

namespace {

const std::vector<Stored> kStored = {
    {i8, -128, 127},
    {u8, 0, 255},
    {i8, -8, 7},
    {u8, 3, 200},
    {u16, 0, 65535},
    {ScalarType::Bits16, 0, 65535},
    {i16, -32768, 32767},
    {i32, INT32_MIN, INT32_MAX},
    {i32, -100000001, 100000001},
};

Sizes random_sizes(Random& random) {
  Sizes sizes = random.sizes(random.integer(1, 4), 4);
  sizes[random.integer(0, sizes.size() - 1)] = random.integer(1, 150);
  return sizes;
}

// Each value is, for the scale that `scale_at` gives its index, a tie or a few steps from one.
template <class ScaleAt>
Tensor near_ties(Random& random, ScalarType dtype, const Sizes& sizes, const Stored& stored,
                 ScaleAt scale_at) {
  std::vector<double> values(Tensor(u8, sizes).numel());
  const double step = dtype == f64 ? 0x1p-26 : 0x1p-24;
  for (size_t i = 0; i < values.size(); i++) {
    const int64_t reach = random.coin() ? 140 : stored.max + stored.max / 8;
    const double tie = (random.integer(-reach, reach) + 0.5) * scale_at(i);
    values[i] = tie * (1 + random.integer(-3, 3) * step);
    if (dtype == f16) values[i] = std::fmod(values[i], 60000);
  }
  return Tensor::of(dtype, sizes, values);
}

// Stock subtracts the zero point in 32 bits.
Tensor codes(Random& random, const Stored& stored, const Sizes& sizes) {
  const double reach = stored.dtype == i32 ? 0.9 : 1;
  return random.uniform(stored.dtype, sizes, stored.min * reach, stored.max * reach);
}

Tensor zero_points(Random& random, const Stored& stored, const Sizes& sizes) {
  return random.uniform(i64, sizes, std::max<int64_t>(stored.min, -300),
                        std::min<int64_t>(stored.max, 300));
}

const Tensor kX = Tensor::of(f32, {2, 4}, {1, 2, 3}), kQ = Tensor::of(i8, {2, 4}, {1, 2, 3});
const Tensor kScales = Tensor::of(f32, {2}, {0.5}), kZeros = Tensor::of(i64, {2}, {1});

}  // namespace

TEST(per_tensor_is_stocks) {
  Random random(1);
  for (int round = 0; round < 400; round++) {
    const Stored s = random.pick(kStored);
    const Sizes sizes = round % 50 ? random_sizes(random) : Sizes{};
    const double scale = random.coin() ? random.real(1e-3, 2) : 0.25;
    const int64_t zero = random.integer(-300, 300);
    const ScalarType real = random.pick<ScalarType>({f32, f32, f16, f64});
    const Tensor x = near_ties(random, real, sizes, s, [&](size_t) { return scale; });
    const Tensor q = codes(random, s, sizes);
    const bool boxed = random.coin();
    const std::string form = boxed ? "per_tensor.Tensor_out" : "per_tensor.out";
    const Arg a = boxed ? Arg(Tensor::of(f64, {1}, {scale})) : scale;
    const Arg b = boxed ? Arg(Tensor::of(i64, {}, {double(zero)})) : zero;
    check_same_as_stock(
        {decomposed("quantize_" + form), {x, a, b, s.min, s.max, s.dtype}, {q.blank()}});
    check_same_as_stock({decomposed("dequantize_" + form),
                         {q, a, b, s.min, s.max, s.dtype, random.coin() ? Arg(real) : none},
                         {x.blank()}});
  }
}

TEST(per_channel_and_per_token_are_stocks) {
  Random random(2);
  for (int round = 0; round < 400; round++) {
    const Stored s = random.pick(kStored);
    const Sizes sizes = random_sizes(random);
    const bool tokens = round % 3 == 0;
    const int64_t rank = sizes.size(), axis = random.integer(0, rank - 1);
    size_t inner = 1;
    for (int64_t dim = tokens ? rank - 1 : axis + 1; dim < rank; dim++) inner *= sizes[dim];
    Sizes counts = tokens ? sizes : Sizes{sizes[axis]};
    if (tokens) counts.back() = 1;
    const Tensor scales = random.uniform(f64, counts, 1e-3, 2);
    const Tensor zeros = zero_points(random, s, counts);
    const ScalarType real = random.pick<ScalarType>({f32, f32, f16, f64});
    const Tensor x = near_ties(random, real, sizes, s, [&](size_t i) {
      return scales.as<double>()[i / inner % scales.numel()];
    });
    const Tensor q = codes(random, s, sizes);
    // Stock writes f32 over any other out for i8.
    const Tensor y(s.dtype == i8 ? f32 : real, sizes);
    if (tokens) {
      check_same_as_stock({decomposed("quantize_per_token.out"),
                           {x, scales, zeros, s.min, s.max, s.dtype},
                           {q.blank()}});
      check_same_as_stock({decomposed("dequantize_per_token.out"),
                           {q, scales, zeros, s.min, s.max, s.dtype, y.dtype()},
                           {y}});
      continue;
    }
    const int64_t named = random.coin() ? axis : axis - rank;
    check_same_as_stock({decomposed("quantize_per_channel.out"),
                         {x, scales, zeros, named, s.min, s.max, s.dtype},
                         {q.blank()}});
    check_same_as_stock(
        {decomposed("dequantize_per_channel.out"),
         {q, scales, random.coin() ? Arg(zeros) : none, named, s.min, s.max, s.dtype, none},
         {y}});
  }
}

TEST(choices_are_stocks) {
  Random random(3);
  for (int round = 0; round < 1000; round++) {
    const double size = std::pow(10, random.pick<int>({-44, -39, -9, -4, -3, -2, 0, 0, 3, 37}));
    const Sizes sizes = random_sizes(random);
    // Whole multiples of the size make zero points that are ties.
    const double low = random.pick<double>({-1, -1, 0, 0.5, -3}), high = low + random.integer(0, 4);
    const Tensor x = random.coin() || Tensor(u8, sizes).numel() == 1
                         ? random.uniform(f32, sizes, low * size, high * size)
                         : Tensor::of(f32, sizes, {low * size, high * size});
    const Stored s =
        random.pick<Stored>({kStored[0], kStored[1], kStored[2], kStored[3], kStored[6]});
    const Sizes one(random.integer(0, 2), 1);
    check_same_as_stock({decomposed("choose_qparams.Tensor_out"),
                         {x, s.min, s.max, 1e-3, s.dtype},
                         {Tensor(f64, one), Tensor(i64, one)}});
    Sizes tokens = sizes;
    tokens.back() = 1;
    check_same_as_stock({decomposed("choose_qparams_per_token_asymmetric.out"),
                         {x, s.dtype},
                         {Tensor(f64, tokens), Tensor(i64, tokens)}});
  }
}

TEST(zeros_get_the_least_zero_point_of_the_whole_i32_range) {
  check_gives({decomposed("choose_qparams.Tensor_out"),
               {Tensor::of(f32, {2}, {0}), INT32_MIN, INT32_MAX, 0.0, i32},
               {Tensor(f64, {1}), Tensor(i64, {1})}},
              {Tensor::of(f64, {1}, {0.1}), Tensor::of(i64, {1}, {INT32_MIN})});
}

TEST(no_tokens_get_no_scales) {
  const Call call{decomposed("choose_qparams_per_token_asymmetric.out"),
                  {Tensor(f32, {0, 4}), i8},
                  {Tensor(f64, {0, 1}), Tensor(i64, {0, 1})}};
  check_same_as_stock(call);
  check_refused({call.op, {Tensor(f32, {4, 0}), i8}, {Tensor(f64, {4, 1}), Tensor(i64, {4, 1})}},
                "input");
}

TEST(embeddings_are_stocks) {
  Random random(4);
  for (int round = 0; round < 300; round++) {
    const int32_t per_byte = random.pick<int32_t>({1, 2, 4}), rows = random.integer(1, 9);
    const int32_t groups = random.integer(1, 5), bytes = groups * random.integer(1, 40);
    // A group may end inside a byte.
    const Sizes counts =
        random.coin() ? Sizes{rows} : Sizes{rows, groups * (random.coin() ? per_byte : 1)};
    const Tensor weight = random.noise(per_byte == 1 && random.coin() ? i8 : u8, {rows, bytes});
    const ScalarType real = random.coin() ? f32 : f16;
    Sizes sizes = random.sizes(random.integer(1, 3), 5);
    const Tensor indices = random.uniform(i64, sizes, 0, rows - 1);
    sizes.push_back(bytes * per_byte);
    const std::string op = per_byte == 1   ? "embedding_byte"
                           : per_byte == 2 ? "embedding_4bit"
                                           : "embedding_2bit";
    Call call{decomposed(op + ".out"),
              {weight, random.tensor(real, counts),
               random.coin() ? Arg(random.tensor(real, counts)) : none, -2, 1, indices},
              {Tensor(real, sizes)}};
    check_same_as_stock(call);
    const ScalarType result = random.coin() ? f32 : real;
    call.op = decomposed(op + ".dtype_out");
    call.args.push_back(result);
    if (result != real) call.args[2] = none;
    check_same_as_stock(call.with(7, Tensor(result, sizes)));
  }
}

TEST(works_in_place) {
  const Tensor x = Tensor::of(f32, {3, 3000}, {1, -2, 4.25}),
               q = Tensor::over(x.data(), i32, x.sizes());
  const Tensor scales = Tensor::of(f64, {3000}, {0.5, 2, 0.25}),
               zeros = Tensor::of(i64, {3000}, {1});
  check_gives({decomposed("quantize_per_channel.out"), {x, scales, zeros, 1, -99, 99, i32}, {q}},
              {Tensor::of(i32, x.sizes(), {3, 0, 18})});
  check_gives({decomposed("dequantize_per_tensor.out"), {q, 2.0, 1, -99, 99, i32, none}, {x}},
              {Tensor::of(f32, x.sizes(), {4, -2, 34})});
}

TEST(refuses_bad_ranges_and_dtypes) {
  const Call up{decomposed("quantize_per_tensor.out"), {kX, 0.5, 1, -128, 127, i8}, {kQ.blank()}};
  const Call down{
      decomposed("dequantize_per_tensor.out"), {kQ, 0.5, 1, -128, 127, i8, f32}, {kX.blank()}};
  for (const Call& call : {up, down}) {
    check_runs(call);
    check_refused(call.with(3, INT64_MAX), "quant_min");
    check_refused(call.with(3, 5).with(4, 4), "quant_max");
  }
  check_refused(up.with(3, -129), "quant_min");
  check_refused(up.with(4, 128), "quant_max");
  check_same_as_stock(down.with(3, 0).with(4, 255));
  check_refused(up.with(0, kQ), "input");
  check_refused(up.with(5, u8), "out");
  check_refused(up.with(5, i64).with(6, Tensor(i64, {2, 4})), "out");
  check_refused(up.with(4, 449).with(5, e4m3fn).with(6, Tensor(e4m3fn, {2, 4})), "quant_max");
  check_refused(down.with(5, i16), "input");
  check_refused(down.with(0, kX).with(5, f32), "input");
  check_refused(down.with(6, f16), "out");
  check_refused(down.with(6, none).with(7, Tensor(i32, {2, 4})), "out");
}

TEST(refuses_bad_scales_and_axes) {
  const Tensor few = Tensor::of(f32, {1}, {1}), many = Tensor::of(i64, {3}, {1});
  const Call channels{decomposed("quantize_per_channel.out"),
                      {kX, kScales, kZeros, 0, -128, 127, i8},
                      {kQ.blank()}};
  const Call tokens{decomposed("dequantize_per_token.out"),
                    {kQ, kScales, kZeros, -128, 127, i8, f32},
                    {kX.blank()}};
  for (const Call& call : {channels, tokens}) {
    check_runs(call);
    check_refused(call.with(1, few), "scales");
    check_refused(call.with(1, kZeros), "scales");
    check_refused(call.with(2, many), "zero_points");
    check_refused(call.with(2, kScales), "zero_points");
  }
  for (int64_t axis : {int64_t{2}, int64_t{-3}, INT64_MIN})
    check_refused(channels.with(3, axis), "axis");
  check_refused(channels.with(3, 1), "scales");
  check_refused({decomposed("quantize_per_tensor.Tensor_out"),
                 {kX, kScales, kZeros, -128, 127, i8},
                 {kQ.blank()}},
                "scale");
}

TEST(refuses_bad_choices) {
  const Call call{decomposed("choose_qparams.Tensor_out"),
                  {kX, 0, 255, 0.0, u8},
                  {Tensor(f64, {1}), Tensor(i64, {1})}};
  check_runs(call);
  check_refused(call.with(0, Tensor(f32, {0})), "input");
  check_refused(call.with(0, kQ), "input");
  check_refused(call.with(1, 255), "quant_max");
  check_same_as_stock(call.with(2, 256));
  check_refused(call.with(2, int64_t{1} << 31), "quant_max");
  check_refused(call.with(5, Tensor(i64, {1})), "scale_out");
  check_refused(call.with(6, Tensor(f32, {1})), "zero_point_out");
  check_refused(call.with(6, Tensor(i64, {2})), "zero_point_out");

  const Call affine{"torchao::choose_qparams_affine.out",
                    {kX, "ASYMMETRIC", Ints{1, 4}, i8, none, none, none, none, none, false},
                    {Tensor(f32, {2}), Tensor(i32, {2})}};
  check_runs(affine);
  check_refused(affine.with(0, none), "input", Error::InvalidType);
  check_refused(affine.with(0, Tensor(f32, {2, 0})).with(2, Ints{1, 0}), "input");
  check_refused(affine.with(1, "%s%n"), "mapping_type");
  check_refused(affine.with(2, Ints{1, 3}), "block_size");
  check_refused(affine.with(3, f32), "target_dtype");
  check_refused(affine.with(4, std::nan("")), "quant_min");
  check_refused(affine.with(7, f16), "scale_out");
  check_refused(affine.with(8, i8), "zero_point_out");
  check_refused(affine.with(9, true), "scale_out");
}

TEST(refuses_bad_blocks) {
  const Call up{"torchao::quantize_affine.out",
                {kX, Ints{1, 4}, kScales, kZeros, i8, none, none},
                {kQ.blank()}};
  const Call down{"torchao::dequantize_affine.out",
                  {kQ, Ints{1, 4}, kScales, kZeros, i8, none, none, f32},
                  {kX.blank()}};
  for (const Call& call : {up, down}) {
    check_runs(call);
    for (const Ints& block :
         {Ints{4}, Ints{1, 3}, Ints{1, 8}, Ints{1, 0}, Ints{-2, 4}, Ints{1, INT64_MAX}}) {
      check_refused(call.with(1, block), "block_size");
    }
    check_refused(call.with(1, Ints{1, 2}), "scale");
    check_refused(call.with(3, Tensor::of(i64, {3}, {1})), "zero_point");
    check_refused(call.with(3, Tensor::of(boolean, {2}, {1})), "zero_point");
    check_refused(call.with(6, 127.5), "quant_max");
  }

  const Call float8{"torchao::quantize_affine_float8_non_decomposed.out",
                    {kX, Tensor::of(f32, {1, 2}, {1}), e5m2},
                    {Tensor(e5m2, {2, 4})}};
  check_runs(float8);
  for (const Sizes& sizes : {Sizes{1, 3}, Sizes{2}, Sizes{0, 4}, Sizes{4, 4}, Sizes{1, 2, 4}}) {
    check_refused(float8.with(1, Tensor(f32, sizes)), "scale");
  }
  check_refused(float8.with(0, kQ), "tensor");
  check_refused(float8.with(2, i8).with(3, kQ.blank()), "out");
}

TEST(refuses_bad_groups) {
  const Call up{decomposed("quantize_per_channel_group.out"),
                {kX, kScales, kZeros, -8, 7, i8, 4},
                {kQ.blank()}};
  const Call down{decomposed("dequantize_per_channel_group.out"),
                  {kQ, kScales, kZeros, -8, 7, i8, 4, f32},
                  {kX.blank()}};
  for (const Call& call : {up, down}) {
    check_runs(call);
    for (int64_t size : Ints{0, -4, 3, 8, INT64_MIN})
      check_refused(call.with(6, size), "group_size");
    check_refused(call.with(6, 2), "scales");
    check_refused(call.with(1, kZeros), "scales");
    check_refused(call.with(2, Tensor::of(i64, {3}, {1})), "zero_points");
    check_refused(call.with(0, Tensor(call.args[0].tensor()->dtype(), {8})), "input");
  }
  check_refused(up.with(4, 128), "quant_max");
  check_refused(up.with(5, u8), "out");
  check_refused(down.with(7, f16), "out");
}

TEST(refuses_bad_embeddings) {
  const Call call{
      decomposed("embedding_4bit.dtype_out"),
      {Tensor::of(u8, {2, 3}, {1}), kScales, kScales, -8, 7, Tensor::of(i64, {3}, {1}), f32},
      {Tensor(f32, {3, 6})}};
  check_runs(call);
  // The bad index is last, so that a kernel which checks as it goes has written by then.
  for (double index : {2.0, -1.0, 0x1p32}) {
    check_refused(call.with(5, Tensor::of(i64, {3}, {0, 1, index})), "indices");
  }
  check_refused(call.with(5, Tensor::of(f32, {3}, {0})), "indices");
  check_refused(call.with(0, Tensor::of(u8, {6}, {1})), "weight");
  check_refused(call.with(0, Tensor::of(i16, {2, 3}, {1})), "weight");
  for (const Sizes& sizes : {Sizes{}, Sizes{1}, Sizes{2, 4}, Sizes{2, 0}, Sizes{2, 1, 1}}) {
    check_refused(call.with(1, Tensor(f32, sizes)), "weight_scales");
  }
  check_refused(call.with(2, Tensor(f32, {2, 3})), "weight_zero_points");
  check_refused(call.with(3, 8), "weight_quant_max");
  check_refused(call.with(6, f16), "out");
}
