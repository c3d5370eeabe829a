// Puts etbridge's kernels in the registry that executorch.runtime reads.

#include <etbridge/kernels.h>

#include <cstring>

using executorch::runtime::get_registered_kernels;
using executorch::runtime::Kernel;

extern "C" {

// Returns ExecuTorch's error code.
int etbridge_python_register(bool replace_stock) {
  const auto registration =
      replace_stock ? etbridge::replace_kernels() : etbridge::register_kernels();
  return static_cast<int>(registration.error);
}

size_t etbridge_python_count() { return etbridge::kernels().size(); }

const char* etbridge_python_name(size_t index) { return etbridge::kernels()[index].name_; }

// Whether every call of the operator reaches our kernel.
bool etbridge_python_in_charge(size_t index) {
  const Kernel& ours = etbridge::kernels()[index];
  for (const Kernel& entry : get_registered_kernels()) {
    if (entry.op_ != ours.op_ && std::strcmp(entry.name_, ours.name_) == 0) {
      return false;
    }
  }
  return true;
}
}
