// The calls of <etbridge/ops.h>. They share the operators' kernels, so these tests are of the way
// in.
#include <etbridge/ops.h>

#include "runner/test.h"

using namespace support;
using etbridge::ReduceOp;

namespace {

using Handle = executorch::aten::Tensor;
using Direct = std::function<Error(const Handle& input, Handle& out)>;

executorch::aten::IntArrayRef list(const Ints& items) { return {items.data(), items.size()}; }

Outcome observe(const Direct& call, const Tensor& input, const Tensor& out) {
  Handle handle = out.aten();
  const LogCapture log;
  const size_t before = allocations();
  const Error error = call(input.aten(), handle);
  const size_t allocated = allocations() - before;
  return {error, log.lines, allocated};
}

void check_refuses(const Direct& call, const Tensor& input, const Tensor& out,
                   const std::string& start, Where where = {}) {
  const Sizes sizes = out.sizes();
  const Bytes bytes = out.logical_bytes();
  const Outcome outcome = observe(call, input, out);
  check(outcome.error == Error::InvalidArgument && outcome.log.size() == 1 &&
            outcome.log[0].text.find("etbridge::" + start) == 0,
        "expected a line that starts with " + start + ", found " + describe(outcome), where);
  check(outcome.allocations == 0, "the refused call allocated", where);
  check(out.sizes() == sizes && out.logical_bytes() == bytes, "the refused call wrote", where);
}

// The call resizes its out and gives `expected`, and it checks its tensors as an operator does.
void check_call(const std::string& name, const Direct& call, const Tensor& input,
                const Tensor& expected, Where where = {}) {
  const Tensor out = expected.roomy();
  const Outcome outcome = observe(call, input, out);
  check(outcome.error == Error::Ok && outcome.log.empty(), describe(outcome), where);
  check(outcome.allocations == 0, "the call allocated", where);
  check_same(out, expected, kExact, where);

  check_refuses(call, input.at_address(nullptr), out, name + ": input: expected memory", where);
  Sizes deeper = expected.sizes();
  deeper.push_back(1);
  check_refuses(call, input, Tensor(expected.dtype(), deeper), name + ": out: expected rank",
                where);
  // The smaller tensor starts one element into the larger.
  const Tensor memory(i64, {64});
  const bool shrinks = input.nbytes() > expected.nbytes();
  check_refuses(call, input.at_address(memory.data() + (shrinks ? 0 : size_of(input.dtype()))),
                expected.at_address(memory.data() + (shrinks ? size_of(expected.dtype()) : 0)),
                name + ": out: expected memory of its own", where);
}

const Tensor& matrix() {
  static const Tensor x = Tensor::of(f32, {2, 3}, {1, 2, 3, 4, 5, 6}, {1, 0});
  return x;
}

}  // namespace

TEST(casts) {
  const auto to = [](ScalarType dtype) {
    return [=](const Handle& x, Handle& out) { return etbridge::cast(x, dtype, out); };
  };
  for (ScalarType dtype : {i64, bf16, e4m3fn}) {
    check_call("cast", to(dtype), matrix(), Tensor::of(dtype, {2, 3}, {1, 2, 3, 4, 5, 6}));
  }
  const Tensor out(i32, {2, 3});
  check_refuses(to(i64), matrix(), out, "cast: out: expected dtype Long, found Int");
  for (int code : {-128, -1, 30, 31, 127}) {
    check_refuses(to(static_cast<ScalarType>(code)), matrix(), out,
                  "cast: dtype: expected a dtype code from 0 to 29, found " + std::to_string(code));
  }

  const Tensor x = Tensor::of(f32, {2}, {1.5, -2.5}), same = Tensor::over(x.data(), i32, {2});
  CHECK_EQ(observe(to(i32), x, same).error, Error::Ok);
  check_same(same, Tensor::of(i32, {2}, {1, -2}));
}

TEST(permutes) {
  const auto by = [](Ints dims) {
    return [=](const Handle& x, Handle& out) { return etbridge::permute_copy(x, list(dims), out); };
  };
  check_call("permute_copy", by({-1, 0}), matrix(), Tensor::of(f32, {3, 2}, {1, 4, 2, 5, 3, 6}));
  check_refuses(by({0, 0}), matrix(), Tensor(f32, {2, 2}), "permute_copy: dims: expected ");
}

TEST(pads) {
  const Ints pad{2, -1};
  const auto with = [&](auto function, auto... value) {
    return [=](const Handle& x, Handle& out) { return function(x, list(pad), value..., out); };
  };
  const auto rows = [](const Doubles& values) { return Tensor::of(f32, {2, 4}, values); };
  check_call("constant_pad", with(etbridge::constant_pad, 0.5), matrix(),
             rows({0.5, 0.5, 1, 2, 0.5, 0.5, 4, 5}));
  check_call("reflection_pad", with(etbridge::reflection_pad), matrix(),
             rows({3, 2, 1, 2, 6, 5, 4, 5}));
  check_call("replication_pad", with(etbridge::replication_pad), matrix(),
             rows({1, 1, 1, 2, 4, 4, 4, 5}));
  check_call("circular_pad", with(etbridge::circular_pad), matrix(),
             rows({1, 2, 1, 2, 4, 5, 4, 5}));
  check_refuses(with(etbridge::constant_pad, 300), Tensor(i8, {3}), Tensor(i8, {4}),
                "constant_pad: value: expected ");
}

TEST(reduces) {
  const auto over = [](ReduceOp op, Ints dims, bool keepdim) {
    return [=](const Handle& x, Handle& out) {
      return etbridge::reduce(op, x, list(dims), keepdim, out);
    };
  };
  check_call("reduce", over(ReduceOp::Max, {1}, false), matrix(), Tensor::of(f32, {2}, {3, 6}));
  check_call("reduce", over(ReduceOp::Min, {0}, true), matrix(),
             Tensor::of(f32, {1, 3}, {1, 2, 3}));
  check_call("reduce", over(ReduceOp::Sum, {}, true), matrix(), Tensor::of(f32, {1, 1}, {21}));
  check_call("reduce", over(ReduceOp::Prod, {-1}, false), matrix(), Tensor::of(f32, {2}, {6, 120}));
  for (int code : {-1, 4}) {
    check_refuses(over(static_cast<ReduceOp>(code), {1}, false), matrix(), Tensor(f32, {2}),
                  "reduce: op: expected a value from 0 to 3, found " + std::to_string(code));
  }
}

TEST(refuses_a_null_list_and_a_null_tensor) {
  const int64_t* nowhere = nullptr;
  const Tensor out(f32, {2, 3});
  check_refuses([&](const Handle& x,
                    Handle& y) { return etbridge::permute_copy(x, {nowhere, size_t{2}}, y); },
                matrix(), out, "permute_copy: dims: expected memory, found a null pointer");
  check_refuses([](const Handle&, Handle& y) { return etbridge::cast(Handle(nullptr), f32, y); },
                matrix(), out, "cast: input: expected memory, found a null pointer");
}

TEST(quantizes_per_tensor) {
  const auto within = [](int64_t min, int64_t max) {
    return [=](const Handle& x, Handle& out) {
      return etbridge::quantize(x, 0.5, -3, min, max, i8, out);
    };
  };
  const Tensor stored = Tensor::of(i8, {2, 3}, {0, 1, 3, 5, 7, 8});
  check_call("quantize", within(0, 8), matrix(), stored);
  check_refuses(within(0, 128), matrix(), stored.blank(), "quantize: quant_max: expected ");
  check_refuses(within(0, 8), matrix(), Tensor(u8, {2, 3}), "quantize: out: expected dtype Char");
  check_call(
      "dequantize",
      [](const Handle& x, Handle& out) { return etbridge::dequantize(x, 0.5, -3, f16, out); },
      stored, Tensor::of(f16, {2, 3}, {1.5, 2, 3, 4, 5, 5.5}));
}

TEST(quantizes_per_channel) {
  const Tensor scale = Tensor::of(f32, {3}, {1, 0.5, 0.25}),
               zero = Tensor::of(i64, {3}, {0, 10, 20});
  const Tensor stored = Tensor::of(u8, {2, 3}, {2, 14, 32, 4, 20, 40});
  check_call(
      "quantize_per_channel",
      [&](const Handle& x, Handle& out) {
        return etbridge::quantize_per_channel(x, scale.aten(), zero.aten(), 1, 2, 40, u8, out);
      },
      matrix(), stored);

  const auto less = [&](std::optional<Handle> zero_point) {
    return [=](const Handle& x, Handle& out) {
      return etbridge::dequantize_per_channel(x, scale.aten(), zero_point, 1, f32, out);
    };
  };
  check_call("dequantize_per_channel", less(zero.aten()), stored,
             Tensor::of(f32, {2, 3}, {2, 2, 3, 4, 5, 5}));
  check_call("dequantize_per_channel", less(std::nullopt), stored,
             Tensor::of(f32, {2, 3}, {2, 7, 8, 4, 10, 10}));
}

TEST(multiplies_by_float8_weights) {
  const Tensor weight = Tensor::of(e4m3fn, {2, 3}, {1, 0, -1, 2, 2, 2});
  const Tensor scale = Tensor::of(f32, {2}, {1, 0.5}), bias = Tensor::of(f32, {2}, {10, 20});
  const auto plus = [&](std::optional<Handle> added) {
    return [=](const Handle& x, Handle& out) {
      return etbridge::linear_float8(x, weight.aten(), scale.aten(), added, out);
    };
  };
  check_call("linear_float8", plus(bias.aten()), matrix(), Tensor::of(f32, {2, 2}, {8, 26, 8, 35}));
  check_call("linear_float8", plus(std::nullopt), matrix(),
             Tensor::of(f32, {2, 2}, {-2, 6, -2, 15}));
}
