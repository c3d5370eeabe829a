#include "calls.h"

#include <cmath>
#include <numeric>

using namespace support;

namespace cliffs {
namespace {

const std::string kDecomposed = "quantized_decomposed::";

// From 1 to `largest`, with each number of binary digits as likely as any other.
int32_t any_size(Random& random, int32_t largest) {
  return static_cast<int32_t>(std::exp(random.real(0, std::log(largest + 1.0))));
}

Sizes any_sizes(Random& random, size_t rank) {
  Sizes sizes(rank);
  int32_t room = 2 << random.integer(0, 17);
  for (const uint8_t dim : random.order(rank)) {
    const bool takes_the_rest = std::count(sizes.begin(), sizes.end(), 0) == 1;
    sizes[dim] = takes_the_rest ? room - random.integer(0, room / 2) : any_size(random, room);
    room /= sizes[dim];
  }
  return sizes;
}

Sizes any_sizes(Random& random) { return any_sizes(random, random.integer(1, 4)); }

// Half of the time, the first.
ScalarType any_dtype(Random& random, ScalarType usual, const std::vector<ScalarType>& others) {
  return random.coin() ? usual : random.pick(others);
}

Order any_order(Random& random, const Sizes& sizes) {
  return sizes.size() == 4 && random.integer(0, 2) == 0 ? kChannelsLast : contiguous(sizes.size());
}

// A quarter of these start inside a cache line.
Tensor placed(Random& random, const Tensor& tensor) {
  const size_t offset = random.integer(0, 3) == 0 ? random.integer(1, 7) : 0;
  return tensor.shifted(offset * size_of(tensor.dtype()));
}

Call cast(Random& random) {
  const Sizes sizes = any_sizes(random, random.integer(0, 4));
  const Tensor x =
      random.tensor(any_dtype(random, f32, kStockReals), sizes, any_order(random, sizes));
  const Tensor out(any_dtype(random, f32, kStockReals), sizes, any_order(random, sizes));
  return {"dim_order_ops::_to_dim_order_copy.out",
          {placed(random, x), false, out.order()},
          {placed(random, out)}};
}

Call permute(Random& random) {
  const Sizes sizes = any_sizes(random, random.integer(2, 4));
  const Order dims = random.order(sizes.size());
  Sizes permuted;
  for (const uint8_t dim : dims) permuted.push_back(sizes[dim]);
  const Tensor x = random.tensor(any_dtype(random, f32, kStockReals), sizes);
  return {"aten::permute_copy.out", {placed(random, x), dims}, {Tensor(x.dtype(), permuted)}};
}

Call pad(Random& random) {
  const std::string mode = random.pick<std::string>({"constant", "reflection", "replication"});
  const size_t dims = random.integer(1, 3);
  const Sizes sizes = any_sizes(random, dims + random.integer(mode != "constant", 2));
  Sizes padded = sizes;
  Ints pads;
  for (size_t side = 0; side < 2 * dims; side++) {
    const size_t dim = sizes.size() - 1 - side / 2;
    const int32_t amount = any_size(random, 8) - 1;
    pads.push_back(mode == "reflection" ? std::min(amount, sizes[dim] - 1) : amount);
    padded[dim] += pads.back();
  }
  const Tensor x = placed(random, random.tensor(any_dtype(random, f32, kStockReals), sizes));
  const Tensor out(x.dtype(), padded);
  if (mode == "constant")
    return {"aten::constant_pad_nd.out", {x, pads, random.integer(0, 1)}, {out}};
  return {"aten::" + mode + "_pad" + std::to_string(dims) + "d.out", {x, pads}, {out}};
}

Call reduce(Random& random) {
  const std::string kind =
      random.pick<std::string>({"sum", "mean", "amax", "prod", "var", "any", "argmax", "max"});
  const bool takes_several = kind == "sum" || kind == "mean" || kind == "amax" || kind == "var";
  const bool needs_floats = kind == "mean" || kind == "var" || kind == "prod";
  const Sizes sizes = any_sizes(random);
  const Order all = random.order(sizes.size());
  const Ints dims(all.begin(), all.begin() + (takes_several ? random.integer(1, all.size()) : 1));
  Sizes kept = sizes;
  for (const int64_t dim : dims) kept[dim] = 1;

  const ScalarType dtype = any_dtype(random, f32, needs_floats ? kFloats : kStockReals);
  // Products stay clear of subnormals, and `any` cannot stop early.
  const Tensor x = placed(random, kind == "prod"  ? random.uniform(dtype, sizes, 0.999, 1.001)
                                  : kind == "any" ? Tensor::of(dtype, sizes, {0})
                                                  : random.tensor(dtype, sizes));
  const Tensor out(dtype, kept), indices(i64, kept);
  if (kind == "sum") {
    return {"aten::sum.IntList_out", {x, dims, true, none}, {is_float(dtype) ? out : indices}};
  }
  if (kind == "mean") return {"aten::mean.out", {x, dims, true, none}, {out}};
  if (kind == "amax") return {"aten::amax.out", {x, dims, true}, {out}};
  if (kind == "prod") return {"aten::prod.int_out", {x, dims[0], true, none}, {out}};
  if (kind == "var") return {"aten::var.correction_out", {x, dims, 0, true}, {out}};
  if (kind == "any") return {"aten::any.out", {x, dims[0], true}, {Tensor(boolean, kept)}};
  if (kind == "max") return {"aten::max.dim_max", {x, dims[0], true}, {out, indices}};
  return {"aten::argmax.out", {x, dims[0], true}, {indices}};
}

Call quantize(Random& random) {
  const Sizes sizes = any_sizes(random);
  const bool up = random.coin(), per_tensor = random.coin();
  // Stock's dequantize_per_channel writes f32 whatever the out is.
  const ScalarType real = up || per_tensor ? any_dtype(random, f32, {f32, f16, f64}) : f32;
  const ScalarType stored = any_dtype(random, i8, {u8, i16, i32});
  const Tensor x = placed(random, random.tensor(up ? real : stored, sizes));
  const int low = stored == u8 ? 0 : -128;
  Call call = {
      kDecomposed + (up ? "quantize" : "dequantize"), {}, {Tensor(up ? stored : real, sizes)}};
  if (per_tensor) {
    call.op += "_per_tensor.out";
    call.args = {x, 0.05, 3, low, low + 255, stored};
  } else {
    const int64_t axis = random.integer(0, sizes.size() - 1);
    call.op += "_per_channel.out";
    call.args = {x,
                 random.uniform(f64, {sizes[axis]}, 0.01, 1),
                 random.uniform(i64, {sizes[axis]}, 0, 9),
                 axis,
                 low,
                 low + 255,
                 stored};
  }
  if (!up) call.args.push_back(none);
  return call;
}

Call choose(Random& random) {
  Sizes sizes = any_sizes(random, random.integer(2, 3));
  const Tensor x = placed(random, random.tensor(f32, sizes));
  if (random.coin()) {
    return {kDecomposed + "choose_qparams.Tensor_out",
            {x, -128, 127, 1e-7, i8},
            {Tensor(f64, {1}), Tensor(i64, {1})}};
  }
  sizes.back() = 1;
  return {kDecomposed + "choose_qparams_per_token_asymmetric.out",
          {x, i8},
          {Tensor(f64, sizes), Tensor(i64, sizes)}};
}

Call embed(Random& random) {
  const int bits = random.pick<int>({8, 4, 2});
  const Sizes sizes = any_sizes(random, 3);
  const int32_t rows = 50, tokens = sizes[0], groups = sizes[1], bytes = groups * sizes[2];
  return {kDecomposed + "embedding_" + (bits == 8 ? "byte" : std::to_string(bits) + "bit") + ".out",
          {random.noise(u8, {rows, bytes}), random.tensor(f32, {rows, groups}), none, 0, 1,
           random.uniform(i64, {tokens}, 0, rows - 1)},
          {Tensor(f32, {tokens, bytes * 8 / bits})}};
}

}  // namespace

const std::vector<Family> kFamilies = {
    {"cast", cast},         {"permute", permute}, {"pad", pad},        {"reduce", reduce},
    {"quantize", quantize}, {"choose", choose},   {"embedding", embed}};

}  // namespace cliffs
