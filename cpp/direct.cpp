// The calls of <etbridge/ops.h>. Their tensors go on a stack, to be checked as an operator's are.
// Their other arguments cross the bridge as they are, once they are known to be valid in Rust.
#include <etbridge/ops.h>
#include <executorch/runtime/platform/log.h>
#include <executorch/runtime/platform/runtime.h>

#include "etbridge/src/executorch/bridge.rs.h"
#include "etbridge/src/executorch/direct.rs.h"

namespace etbridge {
namespace {

using executorch::aten::IntArrayRef;
using executorch::aten::Scalar;
using executorch::aten::Tensor;
using executorch::runtime::Error;
using executorch::runtime::EValue;

// Without a program, nothing else need have started the log or handed Rust the thread pool.
inline void initialize() {
  [[maybe_unused]] static const bool done = [] {
    executorch::runtime::runtime_init();
#ifdef ET_USE_THREADPOOL
    bridge::use_host_pool();
#endif
    return true;
  }();
}

struct Ints {
  const char* name;
  IntArrayRef items;

  operator rust::Slice<const int64_t>() const { return {items.data(), items.size()}; }
};

inline bool is_valid([[maybe_unused]] const char* function, Ints list) {
  if (list.items.data() != nullptr || list.items.empty()) return true;
  ET_LOG(Error, "etbridge::%s: %s: expected memory, found a null pointer", function, list.name);
  return false;
}

inline bool is_valid([[maybe_unused]] const char* function, ET_ScalarType dtype) {
  const int code = static_cast<int>(dtype), count = static_cast<int>(ET_ScalarType::Undefined);
  if (code >= 0 && code < count) return true;
  ET_LOG(Error, "etbridge::%s: dtype: expected a dtype code from 0 to %d, found %d", function,
         count - 1, code);
  return false;
}

inline bool is_valid([[maybe_unused]] const char* function, ReduceOp op) {
  if (op >= ReduceOp::Max && op <= ReduceOp::Prod) return true;
  ET_LOG(Error, "etbridge::%s: op: expected a value from 0 to %d, found %d", function,
         static_cast<int>(ReduceOp::Prod), static_cast<int>(op));
  return false;
}

template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
bool is_valid(const char*, Number) {
  return true;
}

inline EValue box(const std::optional<Tensor>& tensor) {
  return tensor ? EValue(*tensor) : EValue();
}

template <size_t Count, class Kernel, class... Plain>
Error call([[maybe_unused]] const char* function, Kernel kernel, EValue (&&boxed)[Count],
           Plain... plain) {
  initialize();
  if (!(is_valid(function, plain) && ...)) return Error::InvalidArgument;
  EValue* stack[Count + 1];
  for (size_t slot = 0; slot < Count; ++slot) stack[slot] = &boxed[slot];
  stack[Count] = stack[Count - 1];  // What an operator returns is its out.
  executorch::runtime::KernelRuntimeContext context;
  bridge::Frame::enter(context, {stack, Count + 1}, [&](const auto& frame, const auto* values) {
    kernel(direct::Stack{&frame, values, Count + 1}, plain...);
  });
  return context.failure_state();
}

}  // namespace

#ifdef ETBRIDGE_FAMILY_CAST
Error cast(const Tensor& input, ET_ScalarType dtype, Tensor& out) {
  return call(__func__, direct::cast, {input, out}, dtype);
}

Error permute_copy(const Tensor& input, IntArrayRef dims, Tensor& out) {
  return call(__func__, direct::permute_copy, {input, out}, Ints{"dims", dims});
}
#endif

#ifdef ETBRIDGE_FAMILY_PAD
Error constant_pad(const Tensor& input, IntArrayRef pad, Scalar value, Tensor& out) {
  return call(__func__, direct::constant_pad, {input, value, out}, Ints{"pad", pad});
}

Error reflection_pad(const Tensor& input, IntArrayRef pad, Tensor& out) {
  return call(__func__, direct::reflection_pad, {input, out}, Ints{"pad", pad});
}

Error replication_pad(const Tensor& input, IntArrayRef pad, Tensor& out) {
  return call(__func__, direct::replication_pad, {input, out}, Ints{"pad", pad});
}

Error circular_pad(const Tensor& input, IntArrayRef pad, Tensor& out) {
  return call(__func__, direct::circular_pad, {input, out}, Ints{"pad", pad});
}
#endif

#ifdef ETBRIDGE_FAMILY_REDUCE
Error reduce(ReduceOp op, const Tensor& input, IntArrayRef dims, bool keepdim, Tensor& out) {
  return call(__func__, direct::reduce, {input, out}, op, Ints{"dims", dims}, keepdim);
}
#endif

#ifdef ETBRIDGE_FAMILY_QUANTIZE
Error quantize(const Tensor& input, double scale, int64_t zero_point, int64_t quant_min,
               int64_t quant_max, ET_ScalarType dtype, Tensor& out) {
  return call(__func__, direct::quantize, {input, out}, scale, zero_point, quant_min, quant_max,
              dtype);
}

Error dequantize(const Tensor& input, double scale, int64_t zero_point, ET_ScalarType dtype,
                 Tensor& out) {
  return call(__func__, direct::dequantize, {input, out}, scale, zero_point, dtype);
}

Error quantize_per_channel(const Tensor& input, const Tensor& scale,
                           const std::optional<Tensor>& zero_point, int64_t axis, int64_t quant_min,
                           int64_t quant_max, ET_ScalarType dtype, Tensor& out) {
  return call(__func__, direct::quantize_per_channel, {input, scale, box(zero_point), out}, axis,
              quant_min, quant_max, dtype);
}

Error dequantize_per_channel(const Tensor& input, const Tensor& scale,
                             const std::optional<Tensor>& zero_point, int64_t axis,
                             ET_ScalarType dtype, Tensor& out) {
  return call(__func__, direct::dequantize_per_channel, {input, scale, box(zero_point), out}, axis,
              dtype);
}
#endif

#ifdef ETBRIDGE_FAMILY_LINEAR
Error linear_float8(const Tensor& input, const Tensor& weight, const Tensor& scale,
                    const std::optional<Tensor>& bias, Tensor& out) {
  return call(__func__, direct::linear_float8, {input, weight, scale, box(bias), out});
}
#endif

}  // namespace etbridge
