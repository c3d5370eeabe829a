#include <executorch/runtime/kernel/operator_registry.h>

#include <cstring>

// Counts the kernels that cast, of which the runtime alone has none.
extern "C" int JNI_OnLoad(struct _JavaVM*, void*) {
  int count = 0;
  for (const auto& kernel : executorch::runtime::get_registered_kernels()) {
    count += std::strcmp(kernel.name_, "aten::_to_copy.out") == 0;
  }
  return count;
}
