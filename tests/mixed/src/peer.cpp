#include <etbridge/kernels.h>
#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/platform/runtime.h>

#include "etbridge-mixed-tests/src/lib.rs.h"

namespace peer {

namespace runtime = executorch::runtime;

Seen see(const Tensor& tensor) {
  Seen seen{reinterpret_cast<uintptr_t>(tensor.const_data_ptr()), {}, {}, {}};
  for (ssize_t dim = 0; dim < tensor.dim(); ++dim) {
    seen.sizes.push_back(tensor.sizes()[dim]);
    seen.dim_order.push_back(tensor.dim_order()[dim]);
    seen.strides.push_back(tensor.strides()[dim]);
  }
  return seen;
}

etbridge::ReduceOp op_of_code(int8_t code) { return static_cast<etbridge::ReduceOp>(code); }

ET_ScalarType dtype_of(const Tensor& tensor) { return tensor.scalar_type(); }

rust::String name_of(ET_ScalarType dtype) { return runtime::toString(dtype); }

size_t element_size(ET_ScalarType dtype) { return runtime::elementSize(dtype); }

uint32_t to_copy_through_registry(const Tensor& input, Tensor& out) {
  runtime::runtime_init();
  if (const auto error = etbridge::register_kernels().error; error != runtime::Error::Ok) {
    return static_cast<uint32_t>(error);
  }
  const auto kernel = runtime::get_op_function_from_registry("aten::_to_copy.out");
  if (!kernel.ok()) return static_cast<uint32_t>(kernel.error());
  runtime::EValue self(input), non_blocking(false), memory_format, result(out);
  runtime::EValue* stack[] = {&self, &non_blocking, &memory_format, &result, &result};
  runtime::KernelRuntimeContext context;
  (*kernel)(context, {stack, std::size(stack)});
  return static_cast<uint32_t>(context.failure_state());
}

}  // namespace peer
