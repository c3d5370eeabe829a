// The C++ half of the mixed tests.
#pragma once

#include <etbridge/types.h>

#include <memory>

#include "rust/cxx.h"

namespace peer {

using etbridge::ET_ScalarType;
using executorch::aten::Tensor;

struct Seen;

Seen see(const Tensor& tensor);
etbridge::ReduceOp op_of_code(int8_t code);
ET_ScalarType dtype_of(const Tensor& tensor);
rust::String name_of(ET_ScalarType dtype);
size_t element_size(ET_ScalarType dtype);
uint32_t to_copy_through_registry(const Tensor& input, Tensor& out);

class Owned {
 public:
  Tensor& tensor() { return tensor_; }
  size_t address() const { return reinterpret_cast<uintptr_t>(data_); }
  float element(size_t index) const { return data_[index]; }
  void misalign() { impl_.set_data(reinterpret_cast<char*>(data_) + 1); }

 private:
  float data_[6] = {0, 1, 2, 3, 4, 5};
  int32_t sizes_[2] = {2, 3}, strides_[2] = {1, 2};
  uint8_t dim_order_[2] = {1, 0};
  executorch::aten::TensorImpl impl_{ET_ScalarType::Float, 2, sizes_, data_, dim_order_, strides_};
  Tensor tensor_{&impl_};
};

inline std::unique_ptr<Owned> make_owned() { return std::make_unique<Owned>(); }

}  // namespace peer
