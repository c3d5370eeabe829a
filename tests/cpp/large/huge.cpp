// Each family on a tensor of more than 2^31 elements, with every element of the result checked.
#include <algorithm>

#include "runner/test.h"

using namespace support;

namespace {

constexpr int64_t kWidth = 1024, kRows = (1 << 21) + 3, kCount = kRows * kWidth;
// A prime, so that an offset that wrapped at a power of two finds another element.
constexpr int64_t kPeriod = 113;
constexpr uint8_t kLargest = 126;

// As i8 a number from 0 to 126, and as e4m3fn a finite one. The largest is the last.
uint8_t element(int64_t position) { return position == kCount - 1 ? kLargest : position % kPeriod; }

Tensor input(ScalarType dtype, Sizes sizes = {kRows, kWidth}) {
  static const Tensor memory = [] {
    const Tensor made(u8, {kRows, kWidth});
    std::generate_n(made.data(), kCount, [next = int64_t{0}]() mutable { return element(next++); });
    return made;
  }();
  return Tensor::over(memory.data(), dtype, sizes);
}

// Runs the call, whose first out must then hold `expected(position)` as a `T` everywhere.
template <class T, class Expected>
void check_each(const Call& call, Expected expected, Where where = {}) {
  const Outcome outcome = run(Library::ours, call);
  if (!check(outcome.error == Error::Ok, describe(outcome), where)) return;
  const T* const out = call.outs[0].as<T>();
  const int64_t count = call.outs[0].numel();
  int64_t at = 0;
  while (at < count && out[at] == static_cast<T>(expected(at))) at++;
  check(at == count, "element " + std::to_string(at) + " of " + describe(call), where);
}

int64_t sum_of(int64_t first, int64_t step, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; i++) sum += element(first + i * step);
  return sum;
}

}  // namespace

TEST(cast) {
  check_each<int16_t>(
      {"aten::_to_copy.out", {input(i8), false, none}, {Tensor(i16, {kRows, kWidth})}}, element);
  check_each<int8_t>(
      {"aten::permute_copy.out", {input(i8), Ints{1, 0}}, {Tensor(i8, {kWidth, kRows})}},
      [](int64_t at) { return element(at % kRows * kWidth + at / kRows); });
}

TEST(pad) {
  // The first dimension has a stride that ExecuTorch's 32 bits cannot hold.
  const Tensor x = input(i8, {1, kRows, kWidth}), out(i8, {1, kRows + 1, kWidth + 1});
  check_each<int8_t>({"aten::constant_pad_nd.out", {x, Ints{1, 0, 0, 1}, -1}, {out}},
                     [](int64_t at) {
                       const int64_t row = at / (kWidth + 1), column = at % (kWidth + 1) - 1;
                       return row == kRows || column < 0 ? -1 : element(row * kWidth + column);
                     });
  check_each<int8_t>({"aten::reflection_pad2d.out", {x, Ints{1, 0, 0, 1}}, {out}}, [](int64_t at) {
    const int64_t row = at / (kWidth + 1), column = at % (kWidth + 1) - 1;
    return element((row == kRows ? kRows - 2 : row) * kWidth + std::abs(column));
  });
}

TEST(reduce) {
  const auto sum = [](Ints dims, Sizes sizes) {
    return Call{"aten::sum.IntList_out", {input(i8), dims, false, none}, {Tensor(i64, sizes)}};
  };
  check_each<int64_t>(sum({}, {}), [](int64_t) { return sum_of(0, 1, kCount); });
  check_each<int64_t>(sum({0}, {kWidth}), [](int64_t at) { return sum_of(at, kWidth, kRows); });
  check_each<int64_t>(sum({1}, {kRows}), [](int64_t at) { return sum_of(at * kWidth, 1, kWidth); });
  check_each<int64_t>({"aten::argmax.out", {input(i8), none, false}, {Tensor(i64, {})}},
                      [](int64_t) { return kCount - 1; });
}

TEST(quantize) {
  const Tensor reals(f16, {kRows, kWidth}), zeros = Tensor::of(i64, {kRows, 1}, {0, 1, 2});
  const auto shifted = [](int64_t at) { return element(at) - at / kWidth % 3; };
  check_each<executorch::aten::Half>(
      {"quantized_decomposed::dequantize_per_token.out",
       {input(i8), Tensor::of(f32, {kRows, 1}, {0.5}), zeros, -128, 127, i8, f16},
       {reals}},
      [&](int64_t at) { return 0.5f * shifted(at); });
  check_each<int8_t>({"quantized_decomposed::quantize_per_tensor.out",
                      {reals, 0.5, -9, -128, 127, i8},
                      {Tensor(i8, {kRows, kWidth})}},
                     [&](int64_t at) { return shifted(at) - 9; });
}

TEST(linear) {
  // It picks the last column of the weight.
  const Tensor x = Tensor::of(f32, {1, kWidth}, {0});
  x.as<float>()[kWidth - 1] = 1;
  check_each<float>({"etbridge::linear_float8.out",
                     {x, input(e4m3fn), Tensor::of(f32, {}, {2}), none},
                     {Tensor(f32, {1, kRows})}},
                    [](int64_t at) {
                      const uint8_t code = element(at * kWidth + kWidth - 1);
                      return 2 * load(e4m3fn, &code);
                    });
}
