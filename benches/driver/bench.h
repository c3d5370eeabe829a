// All that a file of benchmark cases includes.
#pragma once

#include <functional>

#include "support/call.h"
#include "support/compare.h"
#include "support/random.h"

// Heads the function in which a file calls `add`. Its name is numbered, for files compiled as one.
#define BENCHMARKS() BENCHMARKS_NUMBERED(__COUNTER__)
#define BENCHMARKS_NUMBERED(number) BENCHMARKS_DEFINED(number)
#define BENCHMARKS_DEFINED(number)                                                           \
  static void add_cases_##number();                                                          \
  [[maybe_unused]] static const bool added_##number = ::bench::add_file(add_cases_##number); \
  static void add_cases_##number()

namespace bench {

using namespace support;
using Work = std::function<void()>;

// One call, and other ways to fill its outs. All must agree with ours, or the benchmark fails.
struct Case {
  Case(Call call, std::string pytorch = "", Work xnnpack = {})
      : call(std::move(call)), pytorch(std::move(pytorch)), xnnpack(std::move(xnnpack)) {}

  Call call;
  // A Python expression whose value is the result, over `torch`, the arguments `a` (the first is
  // also `x`) and `outs` (the first is also `out`). Empty leaves PyTorch out.
  std::string pytorch;
  // Python statements that run once before it, untimed.
  std::string pytorch_setup;
  // Tensors that are no arguments, such as weights before packing. Python has them as `extras`.
  Tensors extras;
  // From the functions of `xnnpack`, below.
  Work xnnpack;
  // An untimed way to fill the outs, for a case that may have no other contender.
  Work oracle;
  // How far a contender may be from ours.
  std::optional<Tolerance> tolerance;
  // Stock is left out by itself where it refuses or aborts; this is for where it answers wrongly.
  bool stock_is_wrong = false;
  // For peers that round differently: how far their integers may be from ours.
  int integer_slack = 0;
  // Bytes read plus bytes written, where that is not the size of all the call's tensors.
  std::optional<size_t> traffic;
  // Those of a product, by its definition. The table then has its share of the peak.
  double multiply_adds = 0;
};

// `make` is called only if the case is chosen, so that its tensors exist only while it runs.
void add(std::string family, std::string label, std::function<Case(Random&)> make);
bool add_file(void (*add_cases)());

// A contiguous matrix in the panels of docs/linear.md.
Tensor panels(const Tensor& matrix);
// Normal numbers times `scale`. A prime number of them, repeated, is quick to make.
Tensor weights(Random& random, ScalarType dtype, Sizes sizes, double scale = 1);
// The same elements, contiguous and in f32.
Tensor widened(const Tensor& tensor);
// Does so many multiply-adds in registers, as fast as a core can on our kernels' SIMD level.
// It is empty for a level that has no such instruction.
std::function<void(double)> at_peak();

// XNNPACK's operators from ExecuTorch's wheel, prepared beforehand as its delegate would have them.
// Each takes any dim order, and is empty where XNNPACK lacks the operation.
namespace xnnpack {

// Between f32 and f16 or bf16; or between f32 and i8 or u8, which it quantizes or dequantizes.
Work convert(const Tensor& x, const Tensor& out, float scale = 1, int32_t zero_point = 0);
// `out` is `x` with its dims permuted; with no `dims`, in another layout.
Work transpose(const Tensor& x, const Tensor& out, Ints dims = {});
// Pads with zeros. `pads` is PyTorch's list.
Work pad(const Tensor& x, const Ints& pads, const Tensor& out);
// `kind` is "sum", "mean", "amax" or "amin". `out` keeps the reduced dims.
Work reduce(const std::string& kind, const Tensor& x, const Ints& dims, const Tensor& out);
// All f32 and contiguous; `weight` is [outputs, inputs].
Work linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
            const Tensor& out);
// Both factors are f32 and contiguous, and neither is prepared.
Work bmm(const Tensor& left, const Tensor& right, const Tensor& out);
// All f32, with `x` and `out` channels-last, and then a ReLU. `weight` is PyTorch's. A transposed
// window has no groups.
struct Window {
  int32_t stride, padding, groups;
  bool is_transposed;
};
Work convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, Window window,
                 const Tensor& out);
// The layer that rounds each row of `x` to 8 bits. `weight` is i8 with one of the `scales` for each
// row, or else i32, each of eight nibbles that are 8 more than their codes, with one for each
// group.
Work quantized_linear(const Tensor& x, const Tensor& weight, const Tensor& scales,
                      const Tensor& out);

}  // namespace xnnpack
}  // namespace bench
