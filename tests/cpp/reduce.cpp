// The reductions beside stock's, and bad input. PyTorch's answers are in reduce.cases.
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <algorithm>

#include "runner/test.h"

using namespace support;

namespace {

constexpr const char* kSum = "aten::sum.IntList_out";
constexpr const char* kMean = "aten::mean.out";
constexpr const char* kVarMean = "aten::var_mean.correction_out";

Sizes reduced(const Sizes& sizes, const Ints& dims, bool keepdim) {
  Sizes result;
  for (size_t dim = 0; dim < sizes.size(); dim++) {
    const bool is_reduced = dims.empty() || std::count(dims.begin(), dims.end(), dim);
    if (keepdim || !is_reduced) result.push_back(is_reduced ? 1 : sizes[dim]);
  }
  return result;
}

// Every operator that takes `x`, over `dims`, over the first of them, or over all.
std::vector<Call> every_call(const Tensor& x, const Ints& dims, bool keepdim) {
  const ScalarType same = x.dtype(), wide = is_float(same) ? same : i64;
  const int64_t dim = dims[0];
  const Sizes many = reduced(x.sizes(), dims, keepdim), one = reduced(x.sizes(), {dim}, keepdim);
  std::vector<Call> calls = {
      {kSum, {x, dims, keepdim, none}, {Tensor(wide, many)}},
      {"aten::prod.out", {x, none}, {Tensor(wide, {})}},
      {"aten::prod.int_out", {x, dim, keepdim, none}, {Tensor(wide, one)}},
      {"aten::amax.out", {x, dims, keepdim}, {Tensor(same, many)}},
      {"aten::amin.out", {x, dims, keepdim}, {Tensor(same, many)}},
      {"aten::max.unary_out", {x}, {Tensor(same, {})}},
      {"aten::min.unary_out", {x}, {Tensor(same, {})}},
      {"aten::max.dim_max", {x, dim, keepdim}, {Tensor(same, one), Tensor(i64, one)}},
      {"aten::min.dim_min", {x, dim, keepdim}, {Tensor(same, one), Tensor(i64, one)}},
      {"aten::any.out", {x, dim, keepdim}, {Tensor(boolean, one)}},
      {"aten::any.dims_out", {x, dims, keepdim}, {Tensor(u8, many)}},
      {"aten::any.dims_out", {x, Ints{}, keepdim}, {Tensor(boolean, x.sizes())}},
      {"aten::any.all_out", {x}, {Tensor(boolean, {})}},
  };
  if (same != boolean) {
    calls.push_back({"aten::argmax.out", {x, dim, keepdim}, {Tensor(i64, one)}});
    calls.push_back({"aten::argmin.out", {x, none, false}, {Tensor(i64, {})}});
  }
  if (is_float(same)) {
    calls.push_back({kMean, {x, dims, keepdim, none}, {Tensor(same, many)}});
    calls.push_back({"aten::mean.dtype_out", {x, none}, {Tensor(same, {})}});
    calls.push_back({"aten::var.out", {x, dims, false, keepdim}, {Tensor(same, many)}});
    calls.push_back({"aten::var.correction_out", {x, dims, 0.5, keepdim}, {Tensor(same, many)}});
    calls.push_back({kVarMean, {x, dims, 0, keepdim}, {Tensor(same, many), Tensor(same, many)}});
  }
  return calls;
}

Ints some_dims(Random& random, size_t rank) {
  const Order order = random.order(rank);
  return Ints(order.begin(), order.begin() + random.integer(1, rank));
}

bool is_named(const Call& call, const char* name) {
  return call.op.find(name) != std::string::npos;
}

// Stock rounds narrow floats at each step of a variance or a product.
bool stock_is_accurate(const Call& call, ScalarType dtype) {
  const bool is_narrow = dtype == f16 || dtype == bf16;
  return !(is_narrow && (is_named(call, "::var") || is_named(call, "::prod")));
}

std::optional<Tolerance> rounding(const Call& call, ScalarType dtype) {
  for (const char* name : {"::sum", "::prod", "::mean", "::var"}) {
    if (is_named(call, name) && is_float(dtype))
      return size_of(dtype) == 2 ? Tolerance{8e-3, 1e-4} : Tolerance{1e-4, 1e-4};
  }
  return kExact;
}

}  // namespace

TEST(every_operator_agrees_with_stock) {
  Random random(1);
  for (ScalarType dtype : kStockReals) {
    for (int round = 0; round < 12; round++) {
      Sizes sizes = random.sizes(random.integer(1, 4), 3);
      sizes[random.integer(0, sizes.size() - 1)] = random.integer(1, 40);
      const Tensor x = random.tensor(dtype, sizes);
      for (const Call& call : every_call(x, some_dims(random, sizes.size()), random.coin())) {
        if (stock_is_accurate(call, dtype)) check_same_as_stock(call, rounding(call, dtype));
      }
    }
  }
}

TEST(outs_of_another_dtype_agree_with_stock) {
  for (ScalarType from : kStockReals) {
    // Whole numbers, on which converting before and after agree.
    const Tensor x = Tensor::of(from, {2, 3}, {1, 2, 3, 0, 4, 2});
    for (ScalarType to : kStockReals) {
      const Tensor out(to, {2});
      check_same_as_stock({kSum, {x, Ints{1}, false, none}, {out}});
      check_same_as_stock({kSum, {x, Ints{1}, false, to}, {out}});
      check_same_as_stock({"aten::prod.int_out", {x, 1, false, none}, {out}});
      check_same_as_stock({"aten::prod.out", {x, to}, {Tensor(to, {})}});
      if (is_float(to)) check_same_as_stock({kMean, {x, Ints{0}, false, to}, {Tensor(to, {3})}});
      if (is_float(to) && is_float(from))
        check_same_as_stock({kVarMean, {x, Ints{1}, none, false}, {out, out.blank()}});

      const Call largest{"aten::max.unary_out", {x}, {Tensor(to, {})}};
      if (is_float(to) || from == boolean || (!is_float(from) && to != boolean)) {
        check_same_as_stock(largest);
      } else {
        check_refused(largest, "out");
      }
    }
  }
}

TEST(stocks_corners_are_kept) {
  // The elements wrap before they are compared.
  for (const char* op : {"aten::max.unary_out", "aten::min.unary_out"})
    check_same_as_stock({op, {Tensor::of(i32, {3}, {3, -1, 256})}, {Tensor(u8, {})}});
  check_same_as_stock({"aten::max.unary_out", {Tensor(i32, {0})}, {Tensor(f64, {})}});
  check_same_as_stock({kSum, {Tensor(f32, {2, 0}), Ints{1}, false, c64}, {Tensor(c64, {2})}});
}

TEST(complex_sums_agree_with_stock) {
  Random random(3);
  for (ScalarType dtype : {c32, c64, c128}) {
    // Small whole parts, which add exactly in any order.
    Doubles values(3 * 20 * 2);
    for (double& value : values) value = random.integer(-9, 9);
    const Tensor parts = Tensor::of(part_of(dtype), {3, 20, 2}, values);
    const Tensor x = Tensor::over(parts.data(), dtype, {3, 20});
    for (const Ints& dims : {Ints{0}, Ints{1}, Ints{0, 1}})
      check_same_as_stock(
          {kSum, {x, dims, true, none}, {Tensor(dtype, reduced({3, 20}, dims, true))}});
  }
}

TEST(any_dim_orders_give_the_contiguous_answer) {
  Random random(4);
  for (int round = 0; round < 40; round++) {
    const Tensor x = random.tensor(random.coin() ? f32 : i32, random.sizes(4, round % 2 ? 4 : 9));
    for (const Call& plain : every_call(x, some_dims(random, 4), random.coin())) {
      check_runs(plain);
      Call shuffled = plain.with(0, x.in_order(round % 3 ? random.order(4) : kChannelsLast));
      for (Tensor& out : shuffled.outs)
        out = Tensor(out.dtype(), out.sizes(), random.order(out.rank()));
      check_gives(shuffled, plain.outs, rounding(plain, x.dtype()));
    }
  }
}

TEST(threads_do_not_change_the_bits) {
  Random random(5);
  const Tensor x = random.tensor(f32, {3, 701, 211});
  for (const Ints& dims : {Ints{0}, Ints{1}, Ints{2}, Ints{1, 2}, Ints{0, 1, 2}}) {
    for (const Call& call : every_call(x, dims, false)) {
      const Call alone = call.with_blank_outs();
      {
        const executorch::extension::threadpool::NoThreadPoolGuard no_threads;
        check_runs(alone);
      }
      CHECK_EQ(run(Library::ours, call).error, Error::Ok);
      for (size_t out = 0; out < call.outs.size(); out++)
        check_same(call.outs[out], alone.outs[out]);
    }
  }
}

TEST(bad_dims_are_refused) {
  const Tensor x = Tensor::of(f32, {2, 3}, {1});
  for (const Call& call : every_call(x, {1}, false)) {
    if (call.args.size() < 3) continue;
    if (std::holds_alternative<Ints>(call.args[1].value)) {
      for (const Ints& dims :
           {Ints{2}, Ints{-3}, Ints{1, 1}, Ints{1, -1}, Ints{INT64_MIN}, Ints(40)})
        check_refused(call.with(1, dims), "dim");
    } else {
      for (int64_t dim : Ints{2, -3, INT64_MAX}) check_refused(call.with(1, dim), "dim");
    }
  }
}

TEST(an_extreme_of_nothing_is_refused_but_where_stock_has_one) {
  for (const Call& call : every_call(Tensor(f32, {2, 0}), {1}, false)) {
    if (is_named(call, "unary_out")) {
      check_same_as_stock(call);
    } else if (is_named(call, "max") || is_named(call, "min")) {
      check_refused(call, "self");
    } else {
      check_runs(call);
    }
  }
}

TEST(bad_dtypes_are_refused) {
  const Tensor x = Tensor::of(f32, {2, 3}, {1}), whole = Tensor::of(i32, {2, 3}, {1});
  const Tensor reals(f32, {2}), integers(i64, {2});
  check_refused({kSum, {x, Ints{1}, false, f64}, {reals}}, "dtype");
  check_refused({kSum, {x, Ints{1}, false, 30}, {reals}}, "dtype");
  check_refused({"aten::prod.int_out", {x, 1, false, i64}, {reals}}, "dtype");
  check_refused({"aten::prod.out", {x, i64}, {Tensor(f32, {})}}, "dtype");
  check_refused({kMean, {x, Ints{1}, false, f16}, {reals}}, "dtype");
  check_refused({kMean, {x, Ints{1}, false, i64}, {integers}}, "out");
  check_refused({kMean, {whole, Ints{1}, false, none}, {reals}}, "self");
  check_refused({"aten::var.out", {whole, Ints{1}, true, false}, {reals}}, "self");
  check_refused({kVarMean, {x, Ints{1}, 1, false}, {integers, reals}}, "out0");
  check_refused({kVarMean, {x, Ints{1}, 1, false}, {reals, integers}}, "out1");
  check_refused({"aten::amax.out", {whole, Ints{1}, false}, {integers}}, "out");
  check_refused({"aten::argmax.out", {x, 1, false}, {reals}}, "out");
  check_refused({"aten::max.dim_max", {whole, 1, false}, {reals, integers}}, "max");
  check_refused({"aten::min.dim_min", {x, 1, false}, {reals, reals.blank()}}, "min_indices");
  check_refused({"aten::any.out", {x, 1, false}, {reals}}, "out");
  for (const Call& call : every_call(x, {1}, false))
    check_refused(call.with(0, Tensor(ScalarType::Bits16, {2, 3})), "self");
}
