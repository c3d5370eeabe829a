#include "support/tensor.h"

#include <executorch/runtime/platform/assert.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace support {

struct Tensor::State {
  Sizes sizes;
  Order order;
  std::vector<int32_t> strides;
  std::optional<executorch::aten::TensorImpl> impl;
  size_t capacity = 0;
  std::unique_ptr<void, decltype(&std::free)> memory{nullptr, &std::free};
};

Tensor Tensor::over(void* data, ScalarType dtype, Sizes sizes, Order order, Dynamism dynamism) {
  const size_t rank = sizes.size();
  auto state = std::make_shared<State>();
  state->sizes = std::move(sizes);
  state->order = order.empty() ? contiguous(rank) : std::move(order);
  ET_CHECK_MSG(state->order.size() == rank, "a dim order has one entry for each size");
  state->strides.assign(rank, 1);
  uint64_t stride = 1;
  for (auto dim = state->order.rbegin(); dim != state->order.rend(); ++dim) {
    if (*dim >= rank) continue;
    state->strides[*dim] = static_cast<int32_t>(stride);
    stride *= std::max(state->sizes[*dim], 1);
  }
  state->impl.emplace(dtype, rank, state->sizes.data(), data, state->order.data(),
                      state->strides.data(), dynamism);
  state->capacity = state->impl->nbytes();
  return Tensor(std::move(state));
}

Tensor::Tensor(ScalarType dtype, Sizes sizes, Order order, Dynamism dynamism)
    : Tensor(over(nullptr, dtype, std::move(sizes), std::move(order), dynamism)) {
  allocate(0);
}

void Tensor::allocate(size_t offset) {
  if (capacity() == 0) return;
  void* memory = nullptr;
  ET_CHECK_MSG(posix_memalign(&memory, 64, offset + capacity()) == 0, "out of memory");
  std::memset(memory, kUnwritten, offset + capacity());
  state_->memory.reset(memory);
  state_->impl->set_data(static_cast<uint8_t*>(memory) + offset);
}

Tensor Tensor::of(ScalarType dtype, Sizes sizes, const std::vector<double>& values, Order order) {
  const size_t width = size_of(dtype);
  Bytes bytes(values.size() * width);
  for (size_t i = 0; i < values.size(); i++) store(dtype, &bytes[i * width], values[i]);
  Tensor tensor(dtype, std::move(sizes), std::move(order));
  tensor.set_logical_bytes(bytes);
  return tensor;
}

Tensor Tensor::at_address(void* data) const {
  return over(data, dtype(), sizes(), order(), state_->impl->shape_dynamism());
}

Tensor Tensor::blank() const {
  return Tensor(dtype(), sizes(), order(), state_->impl->shape_dynamism());
}

Tensor Tensor::roomy() const {
  Sizes larger = sizes();
  for (int32_t& size : larger) size = std::max(size, 1);
  if (!larger.empty()) larger.back() += 1;
  return Tensor(dtype(), larger, order(), Dynamism::DYNAMIC_BOUND);
}

Tensor Tensor::in_order(Order order) const {
  Tensor copy(dtype(), sizes(), std::move(order));
  copy.set_logical_bytes(logical_bytes());
  return copy;
}

Tensor Tensor::shifted(size_t bytes) const {
  Tensor copy = at_address(nullptr);
  copy.allocate(bytes);
  std::copy_n(data(), nbytes(), copy.data());
  return copy;
}

ScalarType Tensor::dtype() const { return state_->impl->scalar_type(); }
Sizes Tensor::sizes() const { return state_->sizes; }
Order Tensor::order() const { return state_->order; }
size_t Tensor::rank() const { return state_->sizes.size(); }
size_t Tensor::numel() const { return state_->impl->numel(); }
size_t Tensor::nbytes() const { return state_->impl->nbytes(); }
size_t Tensor::capacity() const { return state_->capacity; }
uint8_t* Tensor::data() const { return state_->impl->mutable_data<uint8_t>(); }
std::vector<int32_t>& Tensor::strides() const { return state_->strides; }
executorch::aten::Tensor Tensor::aten() const { return executorch::aten::Tensor(&*state_->impl); }

// Visits the address of each element, in logical order.
template <class Visit>
void Tensor::for_each_element(Visit visit) const {
  const Sizes& sizes = state_->sizes;
  const int64_t width = size_of(dtype());
  Sizes index(rank());
  uint8_t* const first = data();
  int64_t offset = 0;
  for (size_t left = numel(); left > 0; left--) {
    visit(first + offset * width);
    for (size_t dim = index.size(); dim-- > 0;) {
      offset += state_->strides[dim];
      if (++index[dim] < sizes[dim]) break;
      offset -= int64_t{state_->strides[dim]} * sizes[dim];
      index[dim] = 0;
    }
  }
}

Bytes Tensor::logical_bytes() const {
  if (order() == contiguous(rank())) return Bytes(data(), data() + nbytes());
  const size_t width = size_of(dtype());
  Bytes bytes(nbytes());
  uint8_t* next = bytes.data();
  for_each_element([&](const uint8_t* element) { next = std::copy_n(element, width, next); });
  return bytes;
}

void Tensor::set_logical_bytes(const Bytes& bytes) const {
  const size_t width = size_of(dtype());
  ET_CHECK_MSG(bytes.size() % width == 0 && bytes.size() <= nbytes() && bytes.empty() == !numel(),
               "%zu bytes do not fill %s", bytes.size(), describe(*this).c_str());
  size_t next = 0;
  for_each_element([&](uint8_t* element) {
    std::memcpy(element, &bytes[next], width);
    next += width;
    if (next == bytes.size()) next = 0;
  });
}

std::vector<double> Tensor::values() const {
  std::vector<double> values;
  values.reserve(numel());
  for_each_element([&](const uint8_t* element) { values.push_back(load(dtype(), element)); });
  return values;
}

Tensor borrow(const executorch::aten::Tensor& tensor) {
  return Tensor::over(tensor.mutable_data_ptr(), tensor.scalar_type(),
                      Sizes(tensor.sizes().begin(), tensor.sizes().end()),
                      Order(tensor.dim_order().begin(), tensor.dim_order().end()));
}

Order contiguous(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::string describe(ScalarType dtype, const Sizes& sizes, const Order& order) {
  const std::string text = std::string(name_of(dtype)) + "[" + comma_separated(sizes) + "]";
  return order == contiguous(order.size()) ? text : text + "@" + comma_separated(order);
}

std::string describe(const Tensor& tensor) {
  return describe(tensor.dtype(), tensor.sizes(), tensor.order());
}

}  // namespace support
