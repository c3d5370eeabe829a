#include <algorithm>
#include <cstring>

#include "fuzz.h"

namespace fuzz {
namespace {

using executorch::aten::TensorImpl;

// TensorImpl's constructor aborts on an unknown dtype, so the code is written into the private
// member, which an explicit instantiation may name.
void overwrite_dtype(TensorImpl& impl, int8_t code);

template <auto Member>
struct DtypeWriter {
  friend void overwrite_dtype(TensorImpl& impl, int8_t code) {
    std::memcpy(const_cast<ScalarType*>(&(impl.*Member)), &code, sizeof code);
  }
};
template struct DtypeWriter<&TensorImpl::type_>;

Call with_tensor(Call call, size_t index, const Tensor& tensor) {
  *call.places()[index] = tensor;
  return call;
}

}  // namespace

Forgery::Forgery(const Call& call, Choices& choices)
    : choices_(choices), pages_(kEdges[choices.below(2)]) {
  const bool overlaps = choices.one_in(2) && call.updated().empty();
  stack_.emplace(overlaps ? overlap(pages_.copy(call)) : pages_.copy(call));
  if (overlaps) return;
  if (choices.one_in(4)) {
    forge_slot();
  } else {
    forge_tensor();
  }
}

// Puts an out in one buffer with another tensor: on it, across it, or right beside it.
Call Forgery::overlap(const Call& call) {
  const Tensors tensors = call.tensors();
  const size_t out_index = tensors.size() - 1 - choices_.below(call.outs.size());
  const size_t other_index = choices_.one_in(2) ? 0 : choices_.below(tensors.size());
  if (other_index == out_index) return call;
  const Tensor &out = tensors[out_index], &other = tensors[other_index];
  if (choices_.one_in(8) && describe(out) == describe(other)) {
    story_ = "an out is tensor " + std::to_string(other_index);
    return with_tensor(call, out_index, other);
  }
  const size_t before = (out.nbytes() + 15) / 16 * 16, width = size_of(out.dtype());
  const size_t across = choices_.below(before + other.nbytes() + 1) / width * width;
  const size_t offset = choices_.pick<size_t>(
      {before, before, before, before - out.nbytes(), before + other.nbytes(), across});
  uint8_t* const buffer = pages_.allocate(2 * before + (other.nbytes() + 15) / 16 * 16);
  std::copy_n(other.data(), other.nbytes(), buffer + before);
  story_ = "tensor " + std::to_string(out_index) + " starts at byte " + std::to_string(offset) +
           " and tensor " + std::to_string(other_index) + " at " + std::to_string(before);
  const Call moved = with_tensor(call, other_index, other.at_address(buffer + before));
  return with_tensor(moved, out_index, out.at_address(buffer + offset));
}

void Forgery::forge_slot() {
  std::vector<EValue*>& slots = stack_->slots;
  const size_t slot = choices_.below(slots.size()), fault = choices_.below(4);
  story_ = "slot fault " + std::to_string(fault) + " at " + std::to_string(slot);
  if (fault == 0) slots.resize(choices_.below(40), slots.back());
  if (fault == 1) slots[slot] = nullptr;
  if (fault == 2) {
    slots[slot] = stack_->box(none);
    slots[slot]->tag = static_cast<executorch::runtime::Tag>(12 + choices_.below(200));
  }
  if (fault == 3) *(slots[slot] = stack_->box(none)) = EValue(executorch::aten::Tensor(nullptr));
}

void Forgery::forge_tensor() {
  const Tensors tensors = stack_->call.tensors();
  const size_t index = choices_.below(tensors.size());
  const Tensor& tensor = tensors[index];
  enum Fault { dtype, data, misaligned, device, size, dim_order, stride, no_order, no_strides };
  const auto fault = static_cast<Fault>(choices_.below(no_strides + 1));
  const size_t rank = tensor.rank(), dim = choices_.below(std::max<size_t>(rank, 1));
  const auto number = static_cast<int8_t>(choices_.bytes(1));
  story_ = "tensor fault " + std::to_string(fault) + " at " + std::to_string(index) + ", dim " +
           std::to_string(dim) + ", with " + std::to_string(number);

  uint8_t* start = fault == data ? nullptr : tensor.data();
  // An out stays where the audit will look for it.
  if (fault == misaligned && index + stack_->call.outs.size() < tensors.size()) {
    start = pages_.allocate(tensor.nbytes() + 16) + (number & 15);
    std::copy_n(tensor.data(), tensor.nbytes(), start);
  }
  Sizes& sizes = numbers_.emplace_back(tensor.sizes());
  Sizes& strides = numbers_.emplace_back(tensor.strides());
  Order& order = orders_.emplace_back(tensor.order());
  using executorch::runtime::etensor::DeviceType;
  TensorImpl& impl = impls_.emplace_back(
      tensor.dtype(), rank, sizes.data(), start, fault == no_order ? nullptr : order.data(),
      fault == no_strides ? nullptr : strides.data(), static_cast<Dynamism>(choices_.below(3)),
      fault == device ? DeviceType::CUDA : DeviceType::CPU);
  if (fault == dtype) overwrite_dtype(impl, number >= 0 && number < 30 ? 30 : number);
  if (rank > 0) {
    // Another size of an empty tensor would be another valid tensor.
    if (fault == size) sizes[dim] = tensor.numel() > 0 ? number : -1;
    if (fault == dim_order) order[dim] = number;
    if (fault == stride) strides[dim] = number;
  }
  *stack_->tensor_values[index] = EValue(executorch::aten::Tensor(&impl));
}

}  // namespace fuzz
