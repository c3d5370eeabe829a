// Casts, pads and reductions against stock, on arguments of every kind.
#include <algorithm>
#include <cmath>

#include "differential.h"

using namespace support;

namespace {

ScalarType any_dtype(Random& random) {
  if (one_in(random, 3)) return f32;
  if (one_in(random, 6)) return random.pick<ScalarType>({c32, c64, c128, u16, u32, u64, e4m3fn});
  return random.pick(kStockReals);
}

// Values that every dtype holds, since C++ leaves open what becomes of the others.
Tensor convertible(Random& random, ScalarType dtype, const Sizes& sizes, const Order& order) {
  return random.uniform(dtype, sizes, 0, dtype == boolean || random.coin() ? 1 : 120, order);
}

Trial draw_cast(Random& random) {
  const size_t rank = random.integer(0, 5);
  const Sizes sizes = odd_sizes(random, rank);
  const ScalarType from = any_dtype(random), to = any_dtype(random);
  const Order before = odd_order(random, rank);
  const Order after = random.coin() ? before : odd_order(random, rank);
  const bool wraps = !is_float(part_of(from)) || is_float(part_of(to));
  const Tensor x =
      wraps ? random.tensor(from, sizes, before) : convertible(random, from, sizes, before);
  const Arg order = one_in(random, 4) ? Arg(none) : after;
  switch (random.integer(0, 3)) {
    case 0: {
      const Arg format = random.coin() ? Arg(none) : random.integer(0, 3);
      return {{"aten::_to_copy.out", {x, one_in(random, 9), format}, {Tensor(to, sizes, after)}}};
    }
    case 1:
      return {{"dim_order_ops::_to_dim_order_copy.out",
               {x, one_in(random, 9), order},
               {Tensor(to, sizes, after)}}};
    case 2:
      return {{"dim_order_ops::_clone_dim_order.out",
               {x, one_in(random, 9), order},
               {Tensor(one_in(random, 9) ? to : from, sizes, after)}}};
  }
  Ints dims;
  Sizes permuted;
  for (int64_t dim : random.order(rank)) {
    dims.push_back(either_way(random, dim, rank));
    permuted.push_back(sizes[dim]);
  }
  const Tensor out(one_in(random, 9) ? to : from, permuted, after);
  // Stock writes the elements in row-major order, whatever the out's.
  return {{"aten::permute_copy.out", {x, dims}, {out}}, kExact, !is_contiguous(out)};
}

Trial draw_pad(Random& random) {
  const std::string mode = random.pick<std::string>({"constant", "reflection", "replication"});
  const bool is_constant = mode == "constant";
  const size_t dims = random.integer(is_constant ? 0 : 1, 3);
  const size_t rank = dims + (one_in(random, 9) ? random.integer(0, 3) : random.integer(1, 2));
  Sizes sizes = odd_sizes(random, rank);
  const ScalarType dtype = any_dtype(random);
  const Tensor x = random.tensor(dtype, sizes, odd_order(random, rank));
  Ints pads;
  for (size_t dim = rank; dim-- > rank - dims;) {
    const int64_t size = sizes[dim], least = one_in(random, 5) ? -size : 0;
    const int64_t most = one_in(random, 8) ? size + 2 : std::clamp<int64_t>(size - 1, 0, 3);
    for (int side = 0; side < 2; side++) pads.push_back(random.integer(least, most));
    sizes[dim] = std::max<int64_t>(size + pads.end()[-2] + pads.back(), 0);
  }
  const Tensor out(dtype, sizes, one_in(random, 6) ? odd_order(random, rank) : x.order());
  if (is_constant) {
    const Arg value = random.pick<Arg>({0, 1, true, -1, 1.9, -0.5, 300, 65505, 1e10, 1e300,
                                        double{INFINITY}, double{NAN}, int64_t{1} << 40});
    return {{"aten::constant_pad_nd.out", {x, pads, value}, {out}}};
  }
  // Stock replicates as if both tensors were row-major.
  const bool scrambles = mode == "replication" && !(is_contiguous(x) && is_contiguous(out));
  const std::string op = "aten::" + mode + "_pad" + std::to_string(dims) + "d.out";
  return {{op, {x, pads}, {out}}, kExact, scrambles};
}

// The operators, by the dimensions that they take.
const std::vector<std::string> kOverList = {
    "sum.IntList_out", "mean.out",           "amax.out",     "amin.out",
    "var.out",         "var.correction_out", "any.dims_out", "var_mean.correction_out"};
const std::vector<std::string> kOverOne = {"prod.int_out", "max.dim_max", "min.dim_min",
                                           "any.out",      "argmax.out",  "argmin.out"};
const std::vector<std::string> kOverAll = {"prod.out", "mean.dtype_out", "max.unary_out",
                                           "min.unary_out", "any.all_out"};

// Small whole numbers, which tie often and add exactly, or at times fractions or what is not
// finite.
Tensor to_reduce(Random& random, ScalarType dtype, const Sizes& sizes, bool multiplies) {
  const Order order = odd_order(random, sizes.size());
  Doubles pool = {0, 1, 1, 1, 1, 1, 1, multiplies ? 1.0 : 3.0, 2};
  if (dtype != boolean && dtype != u8) pool.push_back(-1);
  if (is_float(dtype) && one_in(random, 5)) pool.insert(pool.end(), {NAN, INFINITY, -INFINITY});
  if (is_float(dtype) && random.coin()) pool.push_back(0.5);
  Doubles values(std::min<size_t>(random.integer(1, 23), Tensor(u8, sizes).numel()));
  for (double& value : values) value = random.pick(pool);
  return Tensor::of(dtype, sizes, values, order);
}

Trial draw_reduction(Random& random) {
  const auto& family =
      *random.pick<const std::vector<std::string>*>({&kOverList, &kOverList, &kOverOne, &kOverAll});
  const std::string op = random.pick(family);
  const auto is = [&](const char* start) { return op.rfind(start, 0) == 0; };
  const size_t rank = random.integer(0, 4);
  const bool needs_floats = is("var") || is("mean");
  const ScalarType from = needs_floats && random.coin() ? random.pick(kFloats) : any_dtype(random);
  const Tensor x = to_reduce(random, from, odd_sizes(random, rank), is("prod"));

  Ints dims;
  const Order shuffled = random.order(std::max<size_t>(rank, 1));
  const size_t count = &family == &kOverList ? random.integer(0, shuffled.size())
                       : is("arg")           ? !one_in(random, 4)
                                             : &family == &kOverOne;
  for (size_t i = 0; i < count; i++) dims.push_back(either_way(random, shuffled[i], rank));
  const bool is_absent = dims.empty() && !is("am") && (is("arg") || random.coin());
  const bool is_all = dims.empty() && (is_absent || op != "any.dims_out");
  const bool keepdim = &family != &kOverAll && random.coin();
  Sizes sizes;
  for (size_t dim = 0; dim < rank; dim++) {
    const bool goes = is_all || std::count(shuffled.begin(), shuffled.begin() + count, dim);
    if (keepdim || !goes) sizes.push_back(goes ? 1 : x.sizes()[dim]);
  }

  const ScalarType usual = is("arg") ? i64 : is("any") ? boolean : from;
  const ScalarType to = one_in(random, 4) ? any_dtype(random) : usual;
  const Order order = sizes.size() == rank && random.coin() ? x.order() : Order{};
  const double correction = random.pick<double>({1, 1, 0, -1, 0.5, 2});
  Call call{"aten::" + op, {x}, {Tensor(to, sizes, order)}};
  if (&family != &kOverAll) {
    call.args.push_back(is_absent ? Arg(none) : &family == &kOverOne ? Arg(dims[0]) : Arg(dims));
    if (op == "var.out") call.args.push_back(correction > 0);
    if (op.find("correction") != op.npos) {
      call.args.push_back(correction == 1 ? random.pick<Arg>({none, 1, true}) : correction);
    }
    call.args.push_back(keepdim);
  }
  if (is("sum") || is("prod") || is("mean")) call.args.push_back(random.coin() ? Arg(none) : to);
  if (is("var_mean")) call.outs.push_back(call.outs[0].blank());
  if (op.find(".dim_m") != op.npos) call.outs.push_back(Tensor(i64, sizes, order));

  Trial trial{call};
  // Stock rounds at each step, in the dtype of the out.
  const double unit = size_of(part_of(to)) == 2 ? 0.05 : 1e-5;
  trial.tolerance = needs_floats || is("sum") || is("prod") ? Tolerance{unit, unit} : Tolerance{};
  // With no degree of freedom stock gives NaN, even for the mean. PyTorch divides by zero.
  const size_t results = call.outs[0].numel();
  const double lost = op == "var.out" ? correction > 0 : correction;
  trial.stock_errs = is("var") && x.numel() > 0 && x.numel() <= lost * results;
  // C++ leaves open what a negative float becomes in an unsigned type, and CPUs differ.
  const Doubles values = x.values();
  const bool is_unsigned = to == u8 || to == u16 || to == u32 || to == u64;
  const auto is_negative = [](double value) { return value < 0; };
  trial.stock_errs |=
      is_float(from) && is_unsigned && std::any_of(values.begin(), values.end(), is_negative);
  // It writes, and counts positions, as if the tensors were row-major.
  trial.stock_errs |= !is_contiguous(call.outs[0]) || (is("arg") && is_all && !is_contiguous(x));
  return trial;
}

}  // namespace

TEST(casts) { check_against_stock("cast", 1000, draw_cast); }
TEST(pads) { check_against_stock("pad", 1000, draw_pad); }
TEST(reductions) { check_against_stock("reduce", 2500, draw_reduction); }
