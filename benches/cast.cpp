// Casts, float8, changes of layout, permute_copy, and the cost of a call.
#include "driver/bench.h"

using namespace bench;

namespace {

struct Cast {
  ScalarType from, to;
  Sizes sizes = {128, 768};
  Order from_order = {}, to_order = {};
  // How many elements both tensors start past a cache line.
  size_t offset = 0;
};

Work naive_cast(const Tensor& x, const Tensor& out) {
  return [=] {
    out.set_logical_bytes(Tensor::of(out.dtype(), x.sizes(), x.values()).logical_bytes());
  };
}

void add_cast(const char* family, const Cast& cast) {
  std::string label = describe(cast.from, cast.sizes, cast.from_order) + " to " + name_of(cast.to);
  if (!cast.to_order.empty()) label += "@" + comma_separated(cast.to_order);
  add(family, cast.offset ? label + ", unaligned" : label, [cast](Random& random) {
    // From 0 to 100 fits every dtype, so that no contender is on ground that C++ leaves undefined.
    const Tensor x =
        random.uniform(cast.from, cast.sizes, 0, cast.from == boolean ? 1 : 100, cast.from_order)
            .shifted(cast.offset * size_of(cast.from));
    const Tensor out =
        Tensor(cast.to, cast.sizes, cast.to_order).shifted(cast.offset * size_of(cast.to));
    Case bench({"dim_order_ops::_to_dim_order_copy.out", {x, false, out.order()}, {out}});
    // With four elements, the time would be Python's.
    if (x.numel() > 4) bench.pytorch = "out.copy_(x)";
    if (cast.from == cast.to) {
      bench.xnnpack = xnnpack::transpose(x, out);
    } else if (is_float(cast.to)) {  // to an integer, XNNPACK rounds
      bench.xnnpack = xnnpack::convert(x, out);
    }
    if (is_float8(cast.from) || is_float8(cast.to)) bench.oracle = naive_cast(x, out);
    return bench;
  });
}

void add_permute(const char* family, ScalarType dtype, const Sizes& sizes, const Ints& dims) {
  add(family, describe(dtype, sizes) + " permuted by " + describe(dims), [=](Random& random) {
    Sizes permuted;
    for (int64_t dim : dims) permuted.push_back(sizes[dim]);
    const Tensor x = random.tensor(dtype, sizes), out(dtype, permuted);
    Case bench({"aten::permute_copy.out", {x, dims}, {out}}, x.numel() > 4 ? "out.copy_(view)" : "",
               xnnpack::transpose(x, out, dims));
    bench.pytorch_setup = "view = x.permute(a[1])";
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  const Sizes weight = {2048, 2048}, features = {1, 64, 56, 56}, photo = {1, 3, 224, 224};

  const std::vector<Cast> casts = {
      {f32, f16},
      {f16, f32},
      {f32, bf16},
      {bf16, f32},
      {u8, f32},
      {i64, f32},
      {f32, i32},
      {f32, i8},
      {i64, i32},
      {boolean, f32},
      {f32, boolean},
      {f64, f32},
      {bf16, f32, weight},
      // Awkward sizes and addresses.
      {f32, f16, {127, 769}},
      {f32, f16, {32771, 3}},
      {f32, f16, {1, 77}},
      {f32, f16, {128, 768}, {}, {}, 1},
      {u8, f32, {128, 768}, {}, {}, 3},
      // Rare pairs.
      {f16, bf16},
      {f64, f16},
      {f16, i64},
      {i16, bf16},
      {f64, u8},
      {u32, f32},
      {f32, u64},
      {c64, f32},
      {f32, c64},
  };
  for (const Cast& cast : casts) add_cast("cast", cast);

  const std::vector<Cast> float8_casts = {
      {f32, e5m2},
      {e5m2, f32},
      {e5m2, bf16, weight},
      {f32, e4m3fn},
      {f32, e4m3fn, {1024, 1024}},
      {e4m3fn, f32},
      {e4m3fn, bf16, weight},
      {bf16, e4m3fnuz},
      {e5m2fnuz, f16},
      {f16, e4m3fn},
      {e4m3fn, e5m2},
      {f64, e5m2fnuz},
      {e4m3fnuz, i32},
      {f32, e4m3fn, {127, 769}, {}, {}, 1},
  };
  for (const Cast& cast : float8_casts) add_cast("float8", cast);

  const std::vector<Cast> layouts = {
      {f32, f32, features, {}, kChannelsLast}, {f32, f32, features, kChannelsLast},
      {f32, f16, features, {}, kChannelsLast}, {f32, f32, {1, 512, 7, 7}, {}, kChannelsLast},
      {f32, f32, photo, {}, kChannelsLast},    {f32, f32, photo, kChannelsLast},
      {u8, u8, photo, {}, kChannelsLast},      {u8, f32, photo, kChannelsLast},
  };
  for (const Cast& cast : layouts) add_cast("layout", cast);

  for (ScalarType dtype : {f32, f16, i8, i64}) add_permute("permute", dtype, {768, 768}, {1, 0});
  add_permute("permute", f32, {1021, 515}, {1, 0});
  add_permute("permute", f32, {49152, 2}, {1, 0});
  add_permute("permute", f32, {1, 128, 12, 64}, {0, 2, 1, 3});
  add_permute("permute", f32, {1, 128, 12, 64}, {0, 2, 3, 1});
  add_permute("permute", f32, {128, 255, 3}, {1, 0, 2});
  add_permute("permute", f32, {1, 16, 2, 2, 56, 56}, {0, 1, 4, 2, 5, 3});

  add_cast("tiny", {f32, f16, {4}});
  add_cast("tiny", {i64, f32, {}});
  add_cast("tiny", {f32, i32, {2, 2}});
  add_cast("tiny", {f32, f32, {1, 2, 1, 2}, {}, kChannelsLast});
  add_permute("tiny", f32, {2, 2}, {1, 0});
}
