// Real ExecuTorch tensors that own their metadata, and usually their memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/dtype.h"

namespace support {

using Dynamism = executorch::runtime::TensorShapeDynamism;
using Sizes = std::vector<int32_t>;
// A dim order, outermost first. Where one is asked for, empty means contiguous.
using Order = std::vector<uint8_t>;
using Bytes = std::vector<uint8_t>;

inline const Order kChannelsLast = {0, 2, 3, 1};
// What new memory holds, so that a byte a kernel skipped or overran can be told.
inline constexpr uint8_t kUnwritten = 0xa5;

// A handle: copies refer to the same tensor. "Logical" means row-major, whatever the dim order.
class Tensor {
 public:
  // Owns exactly its bytes, 64-byte aligned and unwritten. Its data is null if it is empty.
  Tensor(ScalarType dtype, Sizes sizes, Order order = {}, Dynamism dynamism = Dynamism::STATIC);
  // Over the caller's memory. Neither the pointer nor the order need be valid.
  static Tensor over(void* data, ScalarType dtype, Sizes sizes, Order order = {},
                     Dynamism dynamism = Dynamism::STATIC);
  // From values in logical order, repeated to fill the tensor.
  static Tensor of(ScalarType dtype, Sizes sizes, const std::vector<double>& values,
                   Order order = {});

  // The same description over other memory.
  Tensor at_address(void* data) const;
  // An unwritten tensor of the same description.
  Tensor blank() const;
  // An unwritten, bounded tensor that is larger: a kernel has to resize it to these sizes.
  Tensor roomy() const;
  // A copy of the elements in another layout.
  Tensor in_order(Order order) const;
  // A copy whose data starts `bytes` past an aligned address.
  Tensor shifted(size_t bytes) const;

  ScalarType dtype() const;
  Sizes sizes() const;
  Order order() const;
  size_t rank() const;
  size_t numel() const;
  size_t nbytes() const;
  // The bytes it had when it was made, before any resizing.
  size_t capacity() const;
  uint8_t* data() const;
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }
  // The strides themselves, which a test may spoil.
  std::vector<int32_t>& strides() const;

  Bytes logical_bytes() const;
  // Repeats `bytes` to fill the tensor.
  void set_logical_bytes(const Bytes& bytes) const;
  std::vector<double> values() const;

  executorch::aten::Tensor aten() const;

 private:
  struct State;
  explicit Tensor(std::shared_ptr<State> state) : state_(std::move(state)) {}
  void allocate(size_t offset);
  template <class Visit>
  void for_each_element(Visit visit) const;

  std::shared_ptr<State> state_;
};

// A view of a tensor that ExecuTorch owns, such as a method's output.
Tensor borrow(const executorch::aten::Tensor& tensor);

Order contiguous(size_t rank);

// "f32[1,3,8,8]", followed by "@0,2,3,1" unless the order is contiguous.
std::string describe(ScalarType dtype, const Sizes& sizes, const Order& order = {});
std::string describe(const Tensor& tensor);

template <class Integer>
std::string comma_separated(const std::vector<Integer>& items) {
  std::string text;
  for (Integer item : items) text += (text.empty() ? "" : ",") + std::to_string(item);
  return text;
}

}  // namespace support
