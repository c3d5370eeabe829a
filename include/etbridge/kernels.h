// etbridge's operators, as ExecuTorch kernels. Linking registers nothing.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// etbridge::replace_kernels(), for C and for what calls C. Returns ExecuTorch's error code, which
// is 0 for success.
__attribute__((visibility("default"))) int etbridge_replace_kernels(void);

#ifdef __cplusplus
}

#include <executorch/runtime/kernel/operator_registry.h>

#include <cstddef>
#include <vector>

namespace etbridge {

// Every operator of this build, each with a fallback key.
executorch::runtime::Span<const executorch::runtime::Kernel> kernels();

// The global registry, with ours in place of the kernels of the same names. To load with it:
//
//   module.load_forward(nullptr, nullptr, nullptr, etbridge::kernels_over_stock());
std::vector<executorch::runtime::Kernel> kernels_over_stock();

struct Registration {
  // RegistrationExceedingMaxKernels if the registry has no room, and then nothing was added.
  executorch::runtime::Error error;
  // How many kernels this call added.
  size_t added;
  // The names that another library's kernel keeps. Valid until the next call.
  executorch::runtime::Span<const char* const> left;
};

// Has every method that is loaded from now on call our kernels. In the global registry they take
// the place of those of the same names, which needs no room, and the rest are added. A kernel that
// was registered for particular dtypes and dim orders keeps those, and its name is in `left`.
//
// Load every stock library first: one that finds a name taken aborts. It can be called again. Like
// the registry itself, it is not for use while another thread registers kernels or loads a method.
Registration replace_kernels();

// The same, but it only adds the operators whose names are free.
Registration register_kernels();

// The schema of one of kernels(), or null if there is none of that name.
const char* schema(const char* name);

// The instruction set that the kernels run on, such as "AVX2".
const char* simd_level();

}  // namespace etbridge
#endif
