// Casts, changes of layout and permute_copy. PyTorch's answers are in tests/reference/cast.cases.
#include <cmath>
#include <cstring>

#include "runner/test.h"

using namespace support;

namespace {

constexpr const char* kToCopy = "aten::_to_copy.out";
constexpr const char* kToDimOrder = "dim_order_ops::_to_dim_order_copy.out";
constexpr const char* kClone = "dim_order_ops::_clone_dim_order.out";
constexpr const char* kPermute = "aten::permute_copy.out";
constexpr const char* kCopies[] = {kToCopy, kToDimOrder, kClone};

Call cast(const Tensor& x, const Tensor& out) {
  return {kToDimOrder, {x, false, out.order()}, {out}};
}

Tensor vector_of(ScalarType dtype, const Doubles& values) {
  return Tensor::of(dtype, {static_cast<int32_t>(values.size())}, values);
}

template <class Bits>
Tensor with_bits(ScalarType dtype, const std::vector<Bits>& bits) {
  Tensor tensor(dtype, {static_cast<int32_t>(bits.size() * sizeof(Bits) / size_of(dtype))});
  std::memcpy(tensor.data(), bits.data(), tensor.nbytes());
  return tensor;
}

void check_cast(const Tensor& x, const Tensor& expected, Where where = {}) {
  check_gives(cast(x, expected.blank()), {expected}, kExact, where);
}

// Unlike `check_cast`, this tells one NaN from another.
Bytes cast_bytes(const Doubles& values, ScalarType target) {
  const Tensor x = vector_of(f32, values), out(target, x.sizes());
  check_runs(cast(x, out));
  return out.logical_bytes();
}

Sizes permuted(const Sizes& sizes, const Order& dims) {
  Sizes result;
  for (uint8_t dim : dims) result.push_back(sizes[dim]);
  return result;
}

// Mostly small, with one dim long enough for whole vectors and tiles.
Sizes ragged_sizes(Random& random, size_t rank) {
  Sizes sizes = random.sizes(rank, 4);
  if (rank > 0) sizes[random.integer(0, rank - 1)] = random.integer(0, 70);
  if (rank > 1 && random.coin()) sizes[random.integer(0, rank - 1)] = random.integer(1, 40);
  return sizes;
}

// Any bits, but for those on which C++, and so stock, is undefined.
Tensor defined_for_stock(Random& random, ScalarType source, ScalarType target, const Sizes& sizes) {
  if (source == boolean) return random.tensor(boolean, sizes);
  if (!is_float(source) || is_float(target) || target == boolean)
    return random.noise(source, sizes);
  return random.uniform(source, sizes, target == u8 ? 0 : -127, 127);
}

}  // namespace

TEST(floats_truncate_and_keep_the_low_bits) {
  check_cast(vector_of(f32, {-1.5, 300.7, 0.99, 255.9}), vector_of(u8, {255, 44, 0, 255}));
  check_cast(vector_of(f64, {-1.5, 300.7, -129.9}), vector_of(i8, {-1, 44, 127}));
  check_cast(vector_of(f32, {3e9, -1.5}), vector_of(u32, {3e9, 0xffffffff}));
  check_cast(vector_of(f32, {3e9, -3e9}), vector_of(i64, {3e9, -3e9}));
  for (ScalarType source : {bf16, f32, f64}) {
    const Doubles beyond_i64 = {0x1p63, 0x1.8p63, 0x1.fep63};
    check_cast(vector_of(source, beyond_i64), vector_of(u64, beyond_i64));
  }
}

TEST(floats_that_fit_nowhere_become_the_minimum) {
  const Tensor x = vector_of(f32, {NAN, INFINITY, -INFINITY, 1e30, -1e30});
  check_cast(x, Tensor::of(i32, {5}, {INT32_MIN}));
  check_cast(x, Tensor::of(i64, {5}, {-0x1p63}));
  for (ScalarType narrow : {u8, i8, u16, i16, u32}) check_cast(x, Tensor::of(narrow, {5}, {0}));
  check_cast(vector_of(f32, {3e9}), vector_of(i32, {INT32_MIN}));
}

TEST(integers_wrap) {
  check_cast(vector_of(i32, {-1, 256, 383}), vector_of(u8, {255, 0, 127}));
  check_cast(vector_of(u16, {0x8000, 0xffff}), vector_of(i16, {-32768, -1}));
  check_cast(vector_of(i8, {-1}), with_bits<uint64_t>(u64, {UINT64_MAX}));
}

TEST(narrow_floats_are_reached_through_f32) {
  // Each is just over a midpoint, and is on it once it is an f32.
  check_cast(vector_of(f64, {1 + 0x1p-11 + 0x1p-40}), vector_of(f16, {1}));
  check_cast(vector_of(f64, {1 + 0x1p-8 + 0x1p-40}), vector_of(bf16, {1}));
  check_cast(vector_of(f64, {1 + 0x1p-4 + 0x1p-40}), vector_of(e4m3fn, {1}));
  check_cast(vector_of(i32, {0x1p24 + 0x1p16 + 1}), vector_of(bf16, {0x1p24}));
}

TEST(i64_rounds_to_f32_once) {
  const int64_t over_a_midpoint = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  check_cast(with_bits<int64_t>(i64, {over_a_midpoint}), vector_of(f32, {0x1p60 + 0x1p37}));
}

TEST(anything_but_zero_is_true) {
  check_cast(vector_of(f32, {0, -0.0, NAN, 1e-45, 0.5}), vector_of(boolean, {0, 0, 1, 1, 1}));
  check_cast(vector_of(i32, {0, 256, INT32_MIN}), vector_of(boolean, {0, 1, 1}));
  check_cast(with_bits<float>(c64, {0, 0, 0, 2}), vector_of(boolean, {0, 1}));
  const Tensor odd_bools = with_bits<uint8_t>(boolean, {0, 1, 2, 128, 255});
  for (ScalarType target : {u8, i64, f32, e4m3fn}) {
    check_cast(odd_bools, vector_of(target, {0, 1, 1, 1, 1}));
  }
}

TEST(complex_numbers_keep_their_real_part) {
  const Tensor x = with_bits<double>(c128, {1.5, 7, -2, 9});
  check_cast(x, vector_of(f32, {1.5, -2}));
  check_cast(x, with_bits<float>(c64, {1.5, 7, -2, 9}));
}

TEST(float8_overflow_nan_and_negative_zero) {
  const double under_61440 = std::nextafter(61440.f, 0.f), under_248 = std::nextafter(248.f, 0.f);
  const Doubles specials = {INFINITY, -INFINITY, NAN, -NAN, -0.0};
  CHECK_EQ(cast_bytes({57344, under_61440, 61440, -61440}, e5m2), Bytes{0x7b, 0x7b, 0x7c, 0xfc});
  CHECK_EQ(cast_bytes(specials, e5m2), Bytes{0x7c, 0xfc, 0x7f, 0xff, 0x80});
  CHECK_EQ(cast_bytes({448, 465, 1e30, -465}, e4m3fn), Bytes{0x7e, 0x7e, 0x7e, 0xfe});
  CHECK_EQ(cast_bytes(specials, e4m3fn), Bytes{0x7e, 0xfe, 0x7f, 0xff, 0x80});
  CHECK_EQ(cast_bytes({57344, under_61440, 61440}, e5m2fnuz), Bytes{0x7f, 0x7f, 0x80});
  CHECK_EQ(cast_bytes(specials, e5m2fnuz), Bytes{0x80, 0x80, 0x80, 0x80, 0x00});
  CHECK_EQ(cast_bytes({240, under_248, 248}, e4m3fnuz), Bytes{0x7f, 0x7f, 0x80});
  CHECK_EQ(cast_bytes(specials, e4m3fnuz), Bytes{0x80, 0x80, 0x80, 0x80, 0x00});
}

TEST(casts_as_stock_does) {
  Random random(1);
  for (int trial = 0; trial < 600; trial++) {
    const ScalarType source = random.pick(kStockReals), target = random.pick(kStockReals);
    const Sizes sizes = ragged_sizes(random, random.integer(0, 4));
    const auto layout = [&] {
      return sizes.size() == 4 && random.coin() ? kChannelsLast : Order{};
    };
    const Tensor x = defined_for_stock(random, source, target, sizes).in_order(layout());
    check_same_as_stock(cast(x, Tensor(target, sizes, layout())));
    const Tensor clone(source, sizes, layout());
    check_same_as_stock({kClone, {x, false, clone.order()}, {clone}});
    check_same_as_stock({kToCopy, {x.in_order({}), false, none}, {Tensor(target, sizes)}});
  }
}

TEST(permutes_as_stock_does) {
  Random random(2);
  for (int trial = 0; trial < 300; trial++) {
    const Tensor x =
        random.tensor(random.pick(kStockReals), ragged_sizes(random, random.integer(0, 6)));
    const Order dims = random.order(x.rank());
    check_same_as_stock({kPermute, {x, dims}, {Tensor(x.dtype(), permuted(x.sizes(), dims))}});
  }
}

TEST(any_layout_and_address_gives_the_same_elements) {
  Random random(3);
  const std::vector<ScalarType> dtypes = {u8, i16, i32, i64, f16, bf16, f32, f64, e4m3fn, c128};
  for (int trial = 0; trial < 400; trial++) {
    const ScalarType source = random.pick(dtypes),
                     target = random.coin() ? source : random.pick(dtypes);
    const size_t rank = random.integer(1, 5);
    const Sizes sizes = ragged_sizes(random, rank);
    const auto anywhere = [&](const Tensor& tensor) {
      return tensor.in_order(random.order(rank))
          .shifted(random.integer(0, 7) * size_of(tensor.dtype()));
    };
    const Tensor x =
        anywhere(Tensor::of(source, sizes, random.uniform(u8, sizes, 0, 255).values()));
    const Tensor expected = Tensor::of(target, sizes, x.values());
    check_gives(cast(x, anywhere(expected.blank())), {expected});

    // Laid out in the order `dims`, the input's memory is that of the contiguous result.
    const Order dims = random.order(rank);
    const Tensor memory = x.in_order(dims);
    const Tensor turned = Tensor::over(memory.data(), source, permuted(sizes, dims));
    check_gives({kPermute, {x, dims}, {anywhere(turned.blank())}}, {turned});
  }
}

TEST(large_tensors_are_whole_when_split_over_threads) {
  Random random(4);
  const Tensor x = random.tensor(f32, {2, 37, 101, 103});
  check_same_as_stock(cast(x, Tensor(bf16, x.sizes())));
  check_same_as_stock(cast(x, Tensor(f16, x.sizes(), kChannelsLast)));
  check_same_as_stock({kPermute, {x, Ints{3, 1, 0, 2}}, {Tensor(f32, {103, 37, 2, 101})}});
  check_cast(x, Tensor::of(e4m3fn, x.sizes(), x.values()));
}

TEST(casts_in_place) {
  Random random(5);
  const std::pair<ScalarType, ScalarType> pairs[] = {{f32, f32},   {f32, i32}, {i32, f32},
                                                     {f16, bf16},  {i64, f64}, {u8, e5m2},
                                                     {e4m3fn, i8}, {c64, f64}};
  for (const auto& [source, target] : pairs) {
    for (int32_t width : {1, 7, 333}) {
      const Tensor x = random.uniform(source, {2, 3, 2, width}, 0, 100, kChannelsLast);
      const Tensor expected = Tensor::of(target, x.sizes(), x.values());
      check_gives(cast(x, Tensor::over(x.data(), target, x.sizes(), x.order())), {expected});
    }
  }
  const Tensor x = random.tensor(f32, {5, 9}), before = x.shifted(0);
  for (const char* op : kCopies) check_gives({op, {x, false, none}, {x}}, {before});
}

TEST(refuses_other_overlaps) {
  const Tensor x = Random(6).tensor(f32, {4, 4});
  check_refused(cast(x, Tensor::over(x.data(), f16, {4, 4})), "out");
  check_refused(cast(Tensor::over(x.data(), f16, {4, 4}), x), "out");
  check_refused(cast(x, Tensor::over(x.data(), f32, {4, 4}, {1, 0})), "out");
  check_refused({kPermute, {x, Ints{1, 0}}, {x.at_address(x.data())}}, "out");
  const Tensor back = Tensor::over(x.as<float>() + 7, f32, {8});
  check_refused(cast(back, back.at_address(x.data())), "out");
}

TEST(neighbours_do_not_overlap) {
  const Tensor memory = Random(7).tensor(f32, {16});
  const Tensor front = Tensor::over(memory.data(), f32, {8});
  const Tensor back = front.at_address(memory.as<float>() + 8);
  check_gives(cast(front, back), {front.shifted(0)});
  check_gives(cast(back, front), {back.shifted(0)});
}

TEST(refuses_a_bad_dim_order) {
  const Tensor x = Random(8).tensor(f32, {2, 3});
  for (const char* op : {kToDimOrder, kClone}) {
    for (const Ints& order : {Ints{0}, Ints{0, 1, 2}, Ints{0, 0}, Ints{0, 2}, Ints{-1, 0},
                              Ints{256, 1}, Ints{0, INT64_MIN}, Ints(300, 0)}) {
      check_refused({op, {x, false, order}, {x.blank()}}, "dim_order");
    }
    // A good order, but not the out's.
    check_refused({op, {x, false, Ints{1, 0}}, {x.blank()}}, "");
  }
}

TEST(refuses_a_bad_permutation) {
  const Tensor x = Random(9).tensor(f32, {3, 3});
  for (const Ints& dims :
       {Ints{}, Ints{0}, Ints{0, 1, 2}, Ints{1, 1}, Ints{1, -1}, Ints{0, 2}, Ints{-3, 1},
        Ints{INT64_MIN, 0}, Ints{int64_t{1} << 32, 1}, Ints(300, 0)}) {
    check_refused({kPermute, {x, dims}, {x.blank()}}, "dims");
  }
}

TEST(refuses_a_bad_memory_format) {
  const Tensor x = Random(10).tensor(f32, {3});
  for (int64_t format : {-1, 99, 256}) {
    check_refused({kToCopy, {x, false, format}, {x.blank()}}, "memory_format");
  }
}

TEST(refuses_a_dtype_that_it_cannot_reach) {
  const Tensor x = Random(11).tensor(f32, {2, 2});
  check_refused({kPermute, {x, Ints{1, 0}}, {Tensor(i32, {2, 2})}}, "out");
  check_refused({kClone, {x, false, none}, {Tensor(i32, {2, 2})}}, "out");
  check_refused(cast(x, Tensor(ScalarType::QInt32, {2, 2})), "");
}

TEST(refuses_a_static_out_of_another_shape) {
  const Tensor x = Random(12).tensor(f32, {2, 3});
  for (const Sizes& sizes : {Sizes{3, 2}, Sizes{2, 4}, Sizes{6}, Sizes{0, 3}}) {
    for (const char* op : kCopies)
      check_refused({op, {x, false, none}, {Tensor(f32, sizes)}}, "out");
  }
}

TEST(refuses_a_rank_over_16) {
  const Tensor x = Tensor::of(f32, Sizes(17, 1), {1});
  for (const char* op : kCopies) check_refused({op, {x, false, none}, {x.blank()}}, "self");
}

TEST(a_bounded_out_shrinks_and_grows_again) {
  Random random(13);
  const Tensor out(f64, {2, 8, 4, 4}, kChannelsLast, Dynamism::DYNAMIC_BOUND);
  for (const Sizes& sizes :
       {Sizes{1, 3, 2, 2}, Sizes{2, 0, 4, 4}, Sizes{2, 8, 4, 4}, Sizes{1, 2, 9, 9}}) {
    const Tensor x = random.tensor(f32, sizes);
    check_gives(cast(x, out), {Tensor::of(f64, sizes, x.values())});
  }
}

TEST(reads_its_list_anew_at_each_call) {
  const Tensor x = Tensor::of(f32, {2, 2}, {1, 2, 3, 4}), out = x.blank();
  Stack stack({kPermute, {x, Ints{}}, {out}});
  EValue first(int64_t{0}), second(int64_t{1});
  EValue* items[] = {&first, &second};
  int64_t unboxed[2];
  executorch::runtime::BoxedEvalueList<int64_t> list(items, unboxed, 2);
  *stack.slots[1] = EValue(&list);
  CHECK_EQ(run(Library::ours, stack).error, Error::Ok);
  CHECK_EQ(out.values(), Doubles{1, 2, 3, 4});
  std::swap(first, second);
  CHECK_EQ(run(Library::ours, stack).error, Error::Ok);
  CHECK_EQ(out.values(), Doubles{1, 3, 2, 4});
}
