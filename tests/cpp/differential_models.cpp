// Arithmetic, moves, norms and convolution against stock, on arguments of every kind.
#include <algorithm>

#include "differential.h"

using namespace support;

namespace {

using Words = std::vector<std::string>;

ScalarType any_real(Random& random) { return random.coin() ? f32 : random.pick(kStockReals); }

// Stock rounds each step to 16 bits, where we round once.
Tolerance rounding_of(std::initializer_list<ScalarType> dtypes) {
  const auto has = [&](ScalarType dtype) {
    return std::count(dtypes.begin(), dtypes.end(), dtype);
  };
  const double error = has(bf16) ? 0.04 : has(f16) ? 0.005 : 2e-5;
  return {error, error};
}

// Small and positive, so that nothing overflows or cancels, and every dtype holds every result.
Tensor small(Random& random, ScalarType dtype, const Sizes& sizes) {
  return random.uniform(dtype, sizes, dtype == boolean ? 0 : 1, dtype == boolean ? 1 : 4);
}

Arg number(Random& random) {
  if (one_in(random, 8)) return random.coin();
  return random.coin() ? Arg(random.integer(1, 3)) : Arg(random.integer(2, 12) / 4.0);
}

// Sizes that broadcast to these.
Sizes narrowed(Random& random, Sizes sizes) {
  if (one_in(random, 3))
    sizes.erase(sizes.begin(), sizes.begin() + random.integer(0, sizes.size()));
  for (int32_t& size : sizes) size = one_in(random, 4) ? 1 : size;
  return sizes;
}

Trial draw_math(Random& random) {
  const Sizes sizes = odd_sizes(random, random.integer(0, 4));
  const ScalarType first = any_real(random), second = random.coin() ? first : any_real(random);
  const Tensor x = small(random, first, sizes), y = small(random, second, narrowed(random, sizes));
  const Tensor mask = small(random, boolean, narrowed(random, sizes));
  ScalarType result = one_in(random, 3) ? any_real(random) : first;
  const auto trial = [&](const std::string& op, std::vector<Arg> args) {
    // PyTorch refuses to write a quotient into integers.
    const bool stock_errs = op == "div.out" && !is_float(result);
    return Trial{{"aten::" + op, args, {Tensor(result, sizes)}},
                 rounding_of({first, second, result}),
                 stock_errs};
  };
  const auto one_of = [&](const Words& names) { return random.pick(names); };
  const auto bound = [&] { return one_in(random, 3) ? Arg(none) : number(random); };
  switch (random.integer(0, 22)) {
    case 0:
    case 1:
    case 2:
      return trial(one_of({"abs", "cos", "erf", "exp", "log", "neg", "reciprocal", "relu", "rsqrt",
                           "sigmoid", "sin", "sqrt", "tanh"}) +
                       ".out",
                   {x});
    case 3:
      return trial(one_of({"bitwise_not.out", "logical_not.out"}), {x});
    case 4:
    case 5: {
      if (random.coin()) result = boolean;
      const std::string name = one_of({"eq", "ge", "gt", "le", "lt", "ne"});
      return random.coin() ? trial(name + ".Tensor_out", {x, y})
                           : trial(name + ".Scalar_out", {x, number(random)});
    }
    case 6:
      return trial(one_of({"bitwise_and.Tensor_out", "bitwise_or.Tensor_out"}), {x, y});
    case 7:
    case 8:
      return trial(
          one_of({"div", "logical_and", "logical_or", "maximum", "minimum", "mul"}) + ".out",
          {x, y});
    case 9:
      return trial(one_of({"add.out", "sub.out"}), {x, y, random.coin() ? Arg(1) : number(random)});
    case 10:
      return trial(one_of({"add.Scalar_out", "sub.Scalar_out"}), {x, number(random), 1});
    case 11:
      return trial(one_of({"div.Scalar_out", "mul.Scalar_out", "pow.Tensor_Scalar_out"}),
                   {x, number(random)});
    case 12:
      return random.coin() ? trial("clamp.out", {x, bound(), bound()})
                           : trial("hardtanh.out", {x, number(random), 3});
    case 13:
      return random.coin() ? trial("where.self_out", {mask, x, y})
                           : trial("masked_fill.Scalar_out", {x, mask, number(random)});
    case 14:
      return random.coin() ? trial("full.out", {sizes, number(random)})
                           : trial("full_like.out", {x, number(random), none});
    case 15:
    case 16:
      return trial(
          one_of({"ceil", "expm1", "floor", "log10", "log1p", "log2", "round", "sign", "trunc"}) +
              ".out",
          {x});
    case 17:
      result = random.coin() ? boolean : result;
      return trial(one_of({"isinf.out", "isnan.out"}), {x});
    case 18: {
      Trial binary = trial(one_of({"atan2.out", "floor_divide.out", "fmod.Tensor_out",
                                   "pow.Tensor_Tensor_out", "remainder.Tensor_out"}),
                           {x, y});
      // Stock divides integers by zero, which PyTorch refuses. Only x86 traps.
      const Doubles divisors = y.values();
      binary.stock_errs |= binary.call.op == "aten::fmod.Tensor_out" && !is_float(x.dtype()) &&
                           !is_float(y.dtype()) &&
                           std::count(divisors.begin(), divisors.end(), 0.0) > 0;
      return binary;
    }
    case 19:
      if (random.coin())
        return trial("div.out_mode", {x, y, random.pick<Arg>({none, "floor", "trunc"})});
      return random.coin()
                 ? trial(one_of({"fmod", "remainder"}) + ".Scalar_out", {x, number(random)})
                 : trial("pow.Scalar_out", {number(random), x});
    case 20: {
      const Tensor signs = random.tensor(first, sizes);
      if (random.coin()) return trial("leaky_relu.out", {signs, number(random)});
      return trial("elu.out", {signs, number(random), number(random), number(random)});
    }
    case 21: {
      const Arg low = one_in(random, 3) ? Arg(none) : y, high = random.coin() ? Arg(none) : mask;
      if (random.coin()) return trial("clamp.Tensor_out", {x, low, high});
      if (random.coin())
        return {{"aten::scalar_tensor.out", {number(random)}, {Tensor(result, {})}}};
      const int32_t start = random.integer(0, 9), count = random.integer(0, 30),
                    step = random.integer(1, 3);
      return {{"aten::arange.start_out",
               {start, start + count * step, step},
               {Tensor(result, {count})}}};
    }
  }
  return trial("gelu.out", {x, one_of({"none", "tanh"})});
}

Trial draw_upsampling(Random& random) {
  const ScalarType dtype = random.pick<ScalarType>({f32, f32, f16, bf16, f64, u8});
  const Order order = random.coin() ? kChannelsLast : Order{};
  Sizes sizes = random.sizes(4, 5);
  const Tensor x = random.uniform(dtype, sizes, 1, 100, order);
  const Doubles factors = {random.integer(2, 6) / 2.0, random.integer(2, 6) / 2.0};
  sizes[2] *= factors[0], sizes[3] *= factors[1];
  const bool by_size = random.coin();
  const Arg size = by_size ? Arg(Ints{sizes[2], sizes[3]}) : none;
  const Arg scales = by_size ? Arg(none) : factors;
  const Tensors outs = {Tensor(dtype, sizes, order)};
  if (dtype == u8 || random.coin()) {
    return {{"aten::upsample_nearest2d.vec_out", {x, size, scales}, outs}};
  }
  return {{"aten::upsample_bilinear2d.vec_out", {x, size, random.coin(), scales}, outs},
          rounding_of({dtype})};
}

Trial draw_reshaping(Random& random, const Tensor& x, size_t along) {
  Sizes sizes = x.sizes();
  const int64_t dim = either_way(random, along, x.rank());
  const int32_t size = sizes[along], len = x.numel(), count = random.integer(1, 5);
  const auto trial = [&](const std::string& op, std::vector<Arg> args, const Sizes& result) {
    return Trial{{"aten::" + op, args, {Tensor(x.dtype(), result)}}};
  };
  switch (random.integer(0, 7)) {
    case 0: {
      Trial view = trial("view_copy.out", {x, Ints{size, -1}}, {size, len / std::max(size, 1)});
      view.stock_errs = size == 0;  // It divides by zero, where PyTorch finds the size ambiguous.
      return view;
    }
    case 1:
      sizes.insert(sizes.begin() + along, 1);
      return trial("unsqueeze_copy.out", {x, either_way(random, along, sizes.size())}, sizes);
    case 2:
    case 3:
      if (size == 1) sizes.erase(sizes.begin() + along);
      return random.coin() ? trial("squeeze_copy.dim_out", {x, dim}, sizes)
                           : trial("squeeze_copy.dims_out", {x, Ints{dim}}, sizes);
    case 4: {
      const Ints strides = {random.integer(0, 3), random.integer(0, 2)};
      const Arg offset = random.coin() ? Arg(none) : random.integer(0, 2);
      return trial("as_strided_copy.out", {x, Ints{2, count}, strides, offset}, {2, count});
    }
    case 5: {
      Tensors outs;
      for (int32_t left = size; left > 0 || outs.empty(); left -= count) {
        sizes[along] = std::min(left, count);
        outs.push_back(Tensor(x.dtype(), sizes));
      }
      return {{"aten::split_copy.Tensor_out", {x, count, dim}, outs}};
    }
    case 6: {
      const Tensor numbers = random.tensor(random.pick<ScalarType>({c32, c64, c128}), sizes);
      sizes.push_back(2);
      return {
          {"aten::view_as_real_copy.out", {numbers}, {Tensor(part_of(numbers.dtype()), sizes)}}};
    }
  }
  return trial("alias_copy.out", {x}, sizes);
}

Trial draw_move(Random& random) {
  const size_t rank = random.integer(1, 4), along = random.integer(0, rank - 1);
  const Sizes sizes = odd_sizes(random, rank);
  const ScalarType dtype = any_real(random);
  const Tensor x = random.tensor(dtype, sizes);
  const int64_t dim = either_way(random, along, rank), size = sizes[along];
  const auto with_size = [&](int32_t own) {
    Sizes changed = sizes;
    changed[along] = own;
    return changed;
  };
  const auto indices = [&](const Sizes& own, int64_t least = 0) {
    return random.uniform(one_in(random, 4) ? i32 : i64, own, least,
                          std::max<int64_t>(size - 1, 0));
  };
  const auto trial = [&](const std::string& op, std::vector<Arg> args, const Sizes& result) {
    // PyTorch refuses an index into an empty dimension.
    const bool stock_errs = op.find("index_put") == 0 && size == 0;
    return Trial{{"aten::" + op, args, {Tensor(dtype, result)}}, kExact, stock_errs};
  };
  const int32_t count = random.integer(0, 5);
  if (one_in(random, 4)) return draw_reshaping(random, x, along);
  OptionalTensors list(along);
  list.push_back(indices({count}, -size));
  switch (random.integer(0, 19)) {
    case 0:
      return trial("cat.out", {Tensors{x, random.tensor(dtype, with_size(count))}, dim},
                   with_size(size + count));
    case 1: {
      const Tensor table = random.tensor(dtype, {int32_t(size), count});
      return trial("embedding.out", {table, indices({2, 3}), -1, false, false}, {2, 3, count});
    }
    case 2:
      return trial("expand_copy.out", {random.tensor(dtype, narrowed(random, sizes)), sizes, false},
                   sizes);
    case 3:
      return trial("flip.out", {x, Ints{dim}}, sizes);
    case 4:
      return trial("gather.out", {x, dim, indices(with_size(count)), false}, with_size(count));
    case 5:
      return trial("index.Tensor_out", {x, list}, with_size(count));
    case 6: {
      const Tensor values = random.tensor(dtype, narrowed(random, with_size(count)));
      return trial(random.coin() ? "index_put.out" : "index_put_", {x, list, values, false}, sizes);
    }
    case 7:
      return trial("index_select.out", {x, dim, indices({count})}, with_size(count));
    case 8: {
      Ints repeats(rank, 1);
      repeats[along] = count;
      return trial("repeat.out", {x, repeats}, with_size(size * count));
    }
    case 9: {
      Sizes rest = sizes;
      rest.erase(rest.begin() + along);
      return trial("select_copy.int_out", {x, dim, random.integer(-size, size)}, rest);
    }
    case 10: {
      const int64_t start = random.integer(0, size), step = random.integer(1, 3);
      const Arg end = random.coin() ? Arg(none) : size + count;
      return trial("slice_copy.Tensor_out", {x, dim, start, end, step},
                   with_size((size - start + step - 1) / step));
    }
    case 11: {
      const int64_t cut = random.integer(0, size);
      const Tensors outs = {Tensor(dtype, with_size(cut)), Tensor(dtype, with_size(size - cut))};
      return {{"aten::split_with_sizes_copy.out", {x, Ints{cut, size - cut}, dim}, outs}};
    }
    case 12: {
      const Tensor src =
          small(random, random.coin() ? dtype : any_real(random), narrowed(random, sizes));
      return trial(random.coin() ? "copy.out" : "copy_", {x, src, false}, sizes);
    }
    case 13: {
      const int64_t start = random.integer(0, size), step = random.integer(1, 3);
      const Tensor src = small(random, dtype, with_size((size - start + step - 1) / step));
      return trial("slice_scatter.out", {x, src, dim, start, none, step}, sizes);
    }
    case 14: {
      Sizes rest = sizes;
      rest.erase(rest.begin() + along);
      const Tensor src = small(random, any_real(random), rest);
      return trial("select_scatter.out", {x, src, dim, random.integer(-size, size)}, sizes);
    }
    case 15:
      return trial("scatter.value_out", {x, dim, indices(with_size(count)), number(random)}, sizes);
    case 16:
    case 17: {
      const Tensor base = small(random, dtype, sizes),
                   src = small(random, dtype, with_size(count + 1));
      return trial(random.coin() ? "scatter.src_out" : "scatter_add.out",
                   {base, dim, indices(with_size(count)), src}, sizes);
    }
  }
  return draw_upsampling(random);
}

Trial draw_norm(Random& random) {
  const size_t rank = random.integer(2, 4);
  Sizes sizes = random.sizes(rank, 4);
  // Over a few elements, rounding the mean would change the result by more than the tolerance.
  sizes.back() = random.integer(8, 40);
  const ScalarType dtype = random.pick<ScalarType>({f32, f32, f64});
  const Tensor x = random.tensor(dtype, sizes);
  const int32_t items = sizes[0], channels = sizes[1], area = x.numel() / items / channels;
  const auto affine = [&](const Sizes& own) {
    return one_in(random, 4) ? Arg(none) : random.tensor(dtype, own);
  };
  const auto trial = [&](const std::string& op, std::vector<Arg> args, const Sizes& stats) {
    const Tensors outs = {Tensor(dtype, sizes), Tensor(dtype, stats), Tensor(dtype, stats)};
    return Trial{{"aten::" + op, args, outs}, Tolerance{1e-4, 1e-4}};
  };
  const Arg weight = affine({channels}), bias = affine({channels});
  switch (random.integer(0, 5)) {
    case 0: {
      const Sizes row(sizes.begin() + random.integer(0, rank - 1), sizes.end());
      Sizes stats = sizes;
      std::fill(stats.end() - row.size(), stats.end(), 1);
      return trial("native_layer_norm.out", {x, row, affine(row), affine(row), 0.1}, stats);
    }
    case 1: {
      const int32_t groups = random.pick<int32_t>({1, 2, channels});
      return trial("native_group_norm.out", {x, weight, bias, items, channels, area, groups, 0.1},
                   {items, groups});
    }
    case 2:
      return trial("_native_batch_norm_legit.no_stats_out", {x, weight, bias, true, 0.1, 0.1},
                   {channels});
    case 3: {
      const Tensor mean = random.tensor(dtype, {channels}), var = small(random, dtype, {channels});
      return trial("_native_batch_norm_legit_no_training.out",
                   {x, weight, bias, mean, var, 0.1, 1e-5}, {0});
    }
  }
  const ScalarType any = random.pick(kFloats);
  const int64_t dim = either_way(random, random.integer(0, rank - 1), rank);
  return {{random.coin() ? "aten::_softmax.out" : "aten::_log_softmax.out",
           {random.tensor(any, sizes), dim, false},
           {Tensor(any, sizes)}},
          rounding_of({any})};
}

Trial draw_convolution(Random& random) {
  const size_t rank = random.integer(3, 5);
  const bool transposed = one_in(random, 3);
  const int32_t groups = random.integer(1, 2), inputs = random.integer(1, 3),
                outputs = random.integer(1, 3);
  Sizes sizes = {int32_t(random.integer(0, 2)), groups * inputs},
        result = {sizes[0], groups * outputs};
  Sizes taps = transposed ? Sizes{sizes[1], outputs} : Sizes{result[1], inputs};
  Ints stride, padding, dilation, extra;
  for (size_t dim = 2; dim < rank; dim++) {
    sizes.push_back(random.integer(5, 7)), taps.push_back(random.integer(1, 3));
    stride.push_back(random.integer(1, 3)), padding.push_back(random.integer(0, 2));
    dilation.push_back(random.integer(1, 2)), extra.push_back(random.integer(0, stride.back() - 1));
    const int64_t cropped = dilation.back() * (taps[dim] - 1) + 1 - 2 * padding.back();
    result.push_back(transposed ? (sizes[dim] - 1) * stride.back() + cropped + extra.back()
                                : (sizes[dim] - cropped) / stride.back() + 1);
  }
  const ScalarType dtype =
      random.pick<ScalarType>({f32, f32, f16, bf16, f64, u8, i8, i16, i32, i64});
  const Order order = rank == 4 && random.coin() ? kChannelsLast : Order{};
  // Zeros and ones, whose sums every dtype holds.
  const auto bits = [&](ScalarType own, const Sizes& shape, const Order& layout) {
    return Tensor::of(own, shape, random.uniform(u8, shape, 0, 1).values(), layout);
  };
  const Arg bias = random.coin() ? Arg(none) : bits(random.coin() ? dtype : f32, {result[1]}, {});
  return {{"aten::convolution.out",
           {bits(dtype, sizes, order), bits(dtype, taps, order), bias, stride, padding, dilation,
            transposed, extra, groups},
           {Tensor(dtype, result, order)}},
          Tolerance{}};
}

}  // namespace

TEST(arithmetic) { check_against_stock("math", 8000, draw_math); }
TEST(moves) { check_against_stock("move", 2000, draw_move); }
TEST(norms) { check_against_stock("norm", 400, draw_norm); }
TEST(convolutions) { check_against_stock("convolution", 200, draw_convolution); }
