// Naive forms of the operators, in f64. They may assume that the call succeeded.
#pragma once

#include <cmath>

#include "fuzz.h"

namespace fuzz {

// An element of a result, before it is rounded to its dtype.
struct Element {
  double value;
  // How far the kernel's own arithmetic may be from it.
  double slack = 0;
};

// Where f64 cannot tell, or the answer hangs on the order of overflows.
inline constexpr Element kUnknown{0, NAN};

// The elements of one out, in row-major order.
using Result = std::vector<Element>;
using Results = std::vector<Result>;

// One for each family. It is empty for an operator that it does not know.
Results naive_copy(const Call& call);
Results naive_norm(const Call& call);
Results naive_pad(const Call& call);
Results naive_reduce(const Call& call);
Results naive_quantize(const Call& call);
Results naive_codes(const Call& call);
Results naive_linear(const Call& call);
Results naive_matrices(const Call& call);
Results naive_packed(const Call& call);
Results naive_integer_products(const Call& call);
Results naive_math(const Call& call);
Results naive_convolution(const Call& call);
Results naive_packed_convolution(const Call& call);
Results naive_pool(const Call& call);
Results naive_recurrent(const Call& call);
Results naive_attention(const Call& call);
Results naive_rotary(const Call& call);
Results naive_sort(const Call& call);
Results naive_fourier(const Call& call);
Results naive_resample(const Call& call);

// About how many a call has, even if it is not valid.
double attention_products(const Call& call);
double convolution_products(const Call& call);
double packed_convolution_products(const Call& call);
double matrix_products(const Call& call);
double pool_work(const Call& call);
double fourier_work(const Call& call);

// The code of a `column` in words of `[panels, length, 16]`.
int64_t code_in_words(const Doubles& words, size_t length, int bits, size_t row, size_t column);
// The activation whose name is argument `index`, and whose parameters are the next, of a `sum`.
Element activated(const Call& call, size_t index, Element sum);
// That times the gate at `position`, if there are any.
Element gated(Element element, const Doubles& gates, size_t position);

template <class T>
const T* arg_as(const Call& call, size_t index) {
  return index < call.args.size() ? std::get_if<T>(&call.args[index].value) : nullptr;
}

// The elements of a tensor, or a number as one; empty for anything else.
Doubles numbers(const Arg& arg);
// The index of the element at a row-major position.
Ints unravel(size_t position, const Sizes& sizes);
size_t ravel(const Ints& index, const Sizes& sizes);
// The element of a tensor with these `values` and `sizes` that is broadcast to `index`.
double broadcast_at(const Doubles& values, const Sizes& sizes, const Ints& index);
// What a window's list says of an `axis`. One number serves all axes.
int64_t window_setting(const Call& call, size_t argument, size_t axis, int64_t absent = 1);

}  // namespace fuzz
