// What Rust asks of the runtime. `src/executorch/bridge.rs` is the other side, and says what each
// of these means. Nothing here may abort, whatever the stack holds.
#pragma once

#include <etbridge/types.h>
#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/function_ref.h>
#include <executorch/runtime/core/span.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <array>
#include <memory>

#include "rust/cxx.h"

namespace etbridge::bridge {

using executorch::aten::Tensor;

enum class Failure : uint8_t;
struct Operator;
struct TensorParts;
struct Value;
struct Work;

constexpr size_t kMaxRank = 16;
constexpr size_t kMaxArguments = 18;
// A Cortex-M has little stack, and no operator of ours resizes more outputs before it can fail.
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
constexpr size_t kMaxResized = 4;
#else
constexpr size_t kMaxResized = kMaxArguments;
#endif

TensorParts describe(const Tensor& tensor);
const Tensor* tensor_at(const Value& list, size_t index);
void parallel_for(size_t units, size_t grain, const Work& work);

class LentTensor {
 public:
  LentTensor(ET_ScalarType dtype, uint8_t* data, rust::Slice<const int32_t> sizes,
             rust::Slice<const uint8_t> dim_order, rust::Slice<const int32_t> strides);
  LentTensor(const LentTensor&) = delete;

  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor_mut() { return tensor_; }

 private:
  std::array<int32_t, kMaxRank> sizes_;
  std::array<uint8_t, kMaxRank> dim_order_;
  std::array<int32_t, kMaxRank> strides_;
  executorch::aten::TensorImpl impl_;
  Tensor tensor_;
};

std::unique_ptr<LentTensor> lend(ET_ScalarType dtype, uint8_t* data,
                                 rust::Slice<const int32_t> sizes,
                                 rust::Slice<const uint8_t> dim_order,
                                 rust::Slice<const int32_t> strides);

class Frame {
 public:
  // Calls `op` as a kernel, with the profiler's event and the logged outputs that stock has.
  // It may defer to `replaced`, unless that is null.
  static void call(executorch::runtime::KernelRuntimeContext& context,
                   executorch::runtime::Span<executorch::runtime::EValue*> stack,
                   const Operator& op, executorch::runtime::OpFunction replaced);
  // Gives `run` the frame of `stack`, and the values of its arguments.
  static void enter(executorch::runtime::KernelRuntimeContext& context,
                    executorch::runtime::Span<executorch::runtime::EValue*> stack,
                    executorch::runtime::FunctionRef<void(const Frame&, const Value*)> run);

  bool resize(size_t slot, size_t item, rust::Slice<const int32_t> sizes, bool keeps) const;
  void give_back(size_t slot) const;
  bool defer() const;
  uint8_t* allocate(size_t bytes, size_t alignment) const;
  // Also gives the first kMaxResized outputs that were resized their old sizes back, so that a
  // refused call leaves no trace.
  void fail(Failure failure, rust::Slice<const uint8_t> message) const;

 private:
  struct Resized {
    executorch::aten::TensorImpl* tensor;
    std::array<int32_t, kMaxRank> old_sizes;

    void undo() const;
  };

  template <class Run>
  static void read_stack(executorch::runtime::KernelRuntimeContext& context,
                         executorch::runtime::Span<executorch::runtime::EValue*> stack, Run run);

  void run_traced(const Operator& op, const Value* values) const;

  Frame(executorch::runtime::KernelRuntimeContext& context,
        executorch::runtime::Span<executorch::runtime::EValue*> stack, TensorParts* tensors)
      : context_(context), stack_(stack), tensors_(tensors) {}

  executorch::runtime::KernelRuntimeContext& context_;
  executorch::runtime::Span<executorch::runtime::EValue*> stack_;
  // By slot, for those that hold a tensor.
  TensorParts* tensors_;
  executorch::runtime::OpFunction replaced_ = nullptr;
  mutable bool is_deferred_ = false;
  mutable size_t resized_count_ = 0;
  mutable std::array<Resized, kMaxResized> resized_;
};

}  // namespace etbridge::bridge
