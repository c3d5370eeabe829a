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

const Tensor* tensor_in(const Call& call, size_t slot) {
  return slot < call.args.size() ? call.args[slot].tensor() : &call.outs[slot - call.args.size()];
}

// The slot of one of the call's tensors.
size_t tensor_slot(const Call& call, Choices& choices) {
  size_t slot = choices.below(call.args.size() + call.outs.size());
  while (!tensor_in(call, slot)) slot++;
  return slot;
}

}  // namespace

Forgery::Forgery(const Call& call, Choices& choices)
    : choices_(choices), pages_(kEdges[choices.below(2)]) {
  const bool overlaps = choices.one_in(2);
  stack_.emplace(overlaps ? overlap(pages_.copy(call)) : pages_.copy(call));
  if (overlaps) return;
  if (choices.one_in(4)) {
    forge_slot();
  } else {
    const size_t slot = tensor_slot(call, choices);
    forge_tensor(slot, *tensor_in(stack_->call, slot));
  }
}

// Puts an out in one buffer with another tensor: on it, across it, or right beside it.
Call Forgery::overlap(const Call& call) {
  const size_t out_slot = call.args.size() + choices_.below(call.outs.size());
  const size_t other_slot = choices_.one_in(2) ? 0 : tensor_slot(call, choices_);
  if (other_slot == out_slot || !tensor_in(call, other_slot)) return call;
  const Tensor out = *tensor_in(call, out_slot), other = *tensor_in(call, other_slot);
  if (choices_.one_in(8) && describe(out) == describe(other)) {
    story_ = "an out is the tensor in slot " + std::to_string(other_slot);
    return call.with(out_slot, other);
  }
  const size_t before = (out.nbytes() + 15) / 16 * 16, width = size_of(out.dtype());
  const size_t across = choices_.below(before + other.nbytes() + 1) / width * width;
  const size_t offset = choices_.pick<size_t>(
      {before, before, before, before - out.nbytes(), before + other.nbytes(), across});
  uint8_t* const buffer = pages_.allocate(2 * before + (other.nbytes() + 15) / 16 * 16);
  std::copy_n(other.data(), other.nbytes(), buffer + before);
  story_ = "slot " + std::to_string(out_slot) + " starts at byte " + std::to_string(offset) +
           " and slot " + std::to_string(other_slot) + " at " + std::to_string(before);
  return call.with(other_slot, other.at_address(buffer + before))
      .with(out_slot, out.at_address(buffer + offset));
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

void Forgery::forge_tensor(size_t slot, const Tensor& tensor) {
  enum Fault { dtype, data, misaligned, device, size, dim_order, stride, no_order, no_strides };
  const auto fault = static_cast<Fault>(choices_.below(no_strides + 1));
  const size_t rank = tensor.rank(), dim = choices_.below(std::max<size_t>(rank, 1));
  const auto number = static_cast<int8_t>(choices_.bytes(1));
  story_ = "tensor fault " + std::to_string(fault) + " at slot " + std::to_string(slot) + ", dim " +
           std::to_string(dim) + ", with " + std::to_string(number);

  uint8_t* start = fault == data ? nullptr : tensor.data();
  // An out stays where the audit will look for it.
  if (fault == misaligned && slot < stack_->call.args.size()) {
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
  *(stack_->slots[slot] = stack_->box(none)) = EValue(executorch::aten::Tensor(&impl));
}

}  // namespace fuzz
