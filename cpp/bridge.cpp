#include "etbridge/cpp/bridge.h"

#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/core/exec_aten/util/dim_order_util.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>
#include <executorch/runtime/platform/log.h>

#ifdef ET_USE_THREADPOOL
#include <executorch/extension/threadpool/threadpool_guard.h>
#endif

#include <algorithm>
#include <cstring>
#include <new>
#include <optional>

#include "etbridge/src/executorch/bridge.rs.h"
#include "etbridge/src/executorch/table.rs.h"

namespace etbridge::bridge {
namespace {

namespace runtime = executorch::runtime;

static_assert(kMaxRank == runtime::kTensorDimensionLimit);

template <class T>
std::array<T, kMaxRank> padded(rust::Slice<const T> items) {
  std::array<T, kMaxRank> array{};
  std::copy_n(items.data(), items.size(), array.begin());
  return array;
}

template <class List>
[[gnu::always_inline]] inline Value list(Tag tag, const runtime::Result<List>& items) {
  if (!items.ok()) {
    return {items.error() == runtime::Error::InvalidType ? Tag::Malformed : Tag::Null, 0, {}, 0};
  }
  if (items->data() == nullptr && items->size() != 0) return {Tag::Null, 0, {}, 0};
  return {tag, 0, reinterpret_cast<const uint8_t*>(items->data()), items->size()};
}

[[gnu::always_inline]] inline TensorParts parts_of(const Tensor& tensor) {
  const auto* impl = tensor.unsafeGetTensorImpl();
  if (impl == nullptr) return {};
  TensorParts parts{reinterpret_cast<uintptr_t>(impl),
                    impl->mutable_data<uint8_t>(),
                    impl->sizes().data(),
                    impl->dim_order().data(),
                    impl->strides().data(),
                    static_cast<size_t>(impl->dim()),
                    static_cast<size_t>(impl->numel()),
                    static_cast<int8_t>(impl->scalar_type()),
                    impl->shape_dynamism() != runtime::TensorShapeDynamism::STATIC,
                    impl->device().is_cpu()};
  if (parts.rank == 0) {
    // It needs none of these, but a null one is to mean that it is missing.
    static constexpr int32_t kNothing[1] = {};
    parts.sizes = parts.strides = kNothing;
    parts.dim_order = reinterpret_cast<const uint8_t*>(kNothing);
  }
  return parts;
}

// Out of line, so that the loop over the usual arguments needs few registers.
[[gnu::noinline]] Value read_rare(const runtime::EValue& value) {
  switch (value.tag) {
    case runtime::Tag::String:
      return list(Tag::String, value.tryToString());
    case runtime::Tag::ListBool:
      return list(Tag::Bools, value.tryToBoolList());
    case runtime::Tag::ListDouble:
      return list(Tag::Doubles, value.tryToDoubleList());
    case runtime::Tag::ListTensor:
      return list(Tag::Tensors, value.tryToTensorList());
    case runtime::Tag::ListOptionalTensor:
      return list(Tag::OptionalTensors, value.tryToListOptionalTensor());
    default:
      return {Tag::Malformed, 0, {}, 0};
  }
}

// A tensor is described in `parts`.
[[gnu::always_inline]] inline Value read(const runtime::EValue* slot, TensorParts* parts) {
  if (slot == nullptr) return {Tag::Null, 0, {}, 0};
  const runtime::EValue& value = *slot;
  if (value.isTensor()) {
    new (parts) TensorParts(parts_of(value.toTensor()));
    return {Tag::Tensor, 0, reinterpret_cast<const uint8_t*>(parts), 0};
  }
  if (value.isInt()) return {Tag::Int, value.toInt(), {}, 0};
  if (value.isNone()) return {Tag::None, 0, {}, 0};
  if (value.isBool()) return {Tag::Bool, value.toBool(), {}, 0};
  if (value.isIntList()) return list(Tag::Ints, value.tryToIntList());
  if (!value.isDouble()) return read_rare(value);
  const double number = value.toDouble();
  int64_t bits;
  std::memcpy(&bits, &number, sizeof bits);
  return {Tag::Double, bits, {}, 0};
}

runtime::Error error_code(Failure failure) {
  switch (failure) {
    case Failure::InvalidArgument:
      return runtime::Error::InvalidArgument;
    case Failure::InvalidProgram:
      return runtime::Error::InvalidProgram;
    case Failure::InvalidType:
      return runtime::Error::InvalidType;
    case Failure::MemoryAllocationFailed:
      return runtime::Error::MemoryAllocationFailed;
    default:
      return runtime::Error::Internal;
  }
}

}  // namespace

TensorParts describe(const Tensor& tensor) { return parts_of(tensor); }

const Tensor* tensor_at(const Value& list, size_t index) {
  if (list.tag == Tag::Tensors) return reinterpret_cast<const Tensor*>(list.items) + index;
  const auto& item = reinterpret_cast<const std::optional<Tensor>*>(list.items)[index];
  return item ? &*item : nullptr;
}

void parallel_for(size_t units, size_t grain, const Work& work) {
#ifdef ET_USE_THREADPOOL
  // The pool's tasks run under this guard. From one, ExecuTorch 1.5.1 would wait for its own lock.
  if (executorch::extension::threadpool::NoThreadPoolGuard::is_enabled()) return work.run(0, units);
#endif
  executorch::extension::parallel_for(0, units, grain,
                                      [&](int64_t start, int64_t end) { work.run(start, end); });
}

LentTensor::LentTensor(ET_ScalarType dtype, uint8_t* data, rust::Slice<const int32_t> sizes,
                       rust::Slice<const uint8_t> dim_order, rust::Slice<const int32_t> strides)
    : sizes_(padded(sizes)),
      dim_order_(padded(dim_order)),
      strides_(padded(strides)),
      impl_(dtype, sizes.size(), sizes_.data(), data, dim_order_.data(), strides_.data()),
      tensor_(&impl_) {}

std::unique_ptr<LentTensor> lend(ET_ScalarType dtype, uint8_t* data,
                                 rust::Slice<const int32_t> sizes,
                                 rust::Slice<const uint8_t> dim_order,
                                 rust::Slice<const int32_t> strides) {
  return std::make_unique<LentTensor>(dtype, data, sizes, dim_order, strides);
}

template <class Run>
[[gnu::always_inline]] inline void Frame::read_stack(runtime::KernelRuntimeContext& context,
                                                     runtime::Span<runtime::EValue*> stack,
                                                     Run run) {
  // The stack is read in one pass and crosses once, into memory that is not cleared first: a small
  // call would notice either.
  union Slots {
    Slots() {}
    struct {
      Value values[kMaxArguments];
      TensorParts tensors[kMaxArguments];
    } of;
  } slots;
  const size_t count = std::min(stack.size() - !stack.empty(), kMaxArguments);
  static constexpr std::array<runtime::EValue*, kMaxArguments> kNoValues{};
  runtime::EValue* const* values = stack.data() ? stack.data() : kNoValues.data();
  for (size_t slot = 0; slot < count; ++slot) {
    new (&slots.of.values[slot]) Value(read(values[slot], &slots.of.tensors[slot]));
  }
  run(Frame(context, stack, slots.of.tensors), slots.of.values);
}

[[gnu::noinline]] void Frame::run_traced(const Operator& op, const Value* values) const {
  runtime::EventTracer* tracer = context_.internal_event_tracer();
  runtime::internal::EventTracerProfileOpScope event(tracer, op.event_ptr());
  const uint32_t outputs = op.run(*this, values, stack_.size());
  if (is_deferred_) return;
  for (size_t slot = 0; slot < kMaxArguments; ++slot) {
    if (outputs >> slot & 1) runtime::internal::event_tracer_log_evalue(tracer, *stack_[slot]);
  }
}

[[gnu::flatten]] void Frame::call(runtime::KernelRuntimeContext& context,
                                  runtime::Span<runtime::EValue*> stack, const Operator& op,
                                  runtime::OpFunction replaced) {
  read_stack(context, stack, [&](Frame&& frame, const Value* values) {
    frame.replaced_ = replaced;
    if (context.internal_event_tracer() == nullptr) {
      op.run(frame, values, stack.size());
    } else {
      frame.run_traced(op, values);
    }
    if (frame.is_deferred_) replaced(context, stack);
  });
}

void Frame::enter(runtime::KernelRuntimeContext& context, runtime::Span<runtime::EValue*> stack,
                  runtime::FunctionRef<void(const Frame&, const Value*)> run) {
  read_stack(context, stack, run);
}

bool Frame::resize(size_t slot, size_t item, rust::Slice<const int32_t> sizes, bool keeps) const {
  const runtime::EValue& value = *stack_[slot];
  const Tensor tensor = value.isTensor() ? value.toTensor() : (*value.tryToTensorList())[item];
  // A tensor with no strides or no dim order cannot be resized.
  if (tensor.strides().data() == nullptr || tensor.dim_order().data() == nullptr) return false;
  Resized resized{tensor.unsafeGetTensorImpl(), {}};
  std::copy(tensor.sizes().begin(), tensor.sizes().end(), resized.old_sizes.begin());
  if (runtime::resize_tensor(tensor, {sizes.data(), sizes.size()}) != runtime::Error::Ok) {
    return false;
  }
  if (!keeps) {
    resized.undo();
  } else if (resized_count_ < resized_.size()) {
    resized_[resized_count_++] = resized;
  }
  if (value.isTensor()) tensors_[slot] = parts_of(tensor);
  return true;
}

void Frame::Resized::undo() const {
  (void)runtime::resize_tensor(Tensor(tensor), {old_sizes.data(), tensor->sizes().size()});
}

void Frame::give_back(size_t slot) const {
  runtime::EValue* result = stack_[stack_.size() - 1];
  if (result != nullptr && result != stack_[slot] && result->isTensor()) *result = *stack_[slot];
}

bool Frame::defer() const {
  // Stock's kernels take tensors that are all contiguous, or all channels-last.
  bool are_plain = true, are_last = true;
  for (size_t slot = 0; slot + 1 < stack_.size(); ++slot) {
    if (!stack_[slot]->isTensor()) continue;
    const auto order = stack_[slot]->toTensor().dim_order();
    if (order.data() == nullptr) return false;
    are_plain &= runtime::is_contiguous_dim_order(order.data(), order.size());
    are_last &= runtime::is_channels_last_dim_order(order.data(), order.size());
  }
  return is_deferred_ = replaced_ != nullptr && (are_plain || are_last);
}

uint8_t* Frame::allocate(size_t bytes, size_t alignment) const {
  const auto memory = context_.allocate_temp(bytes, alignment);
  return memory.ok() ? static_cast<uint8_t*>(*memory) : nullptr;
}

void Frame::fail(Failure failure, [[maybe_unused]] rust::Slice<const uint8_t> message) const {
  while (resized_count_ > 0) resized_[--resized_count_].undo();
  ET_LOG(Error, "%.*s", static_cast<int>(message.size()),
         reinterpret_cast<const char*>(message.data()));
  context_.fail(error_code(failure));
}

}  // namespace etbridge::bridge
