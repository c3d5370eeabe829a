// etbridge's operators, as ExecuTorch kernels. Linking registers nothing.
#pragma once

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

// Adds to the global registry the operators whose names are free. It can be called again. Like the
// registry itself, it is not for use while another thread registers kernels or loads a method.
Registration register_kernels();

// The schema of one of kernels(), or null if there is none of that name.
const char* schema(const char* name);

// The instruction set that the kernels run on, such as "AVX2".
const char* simd_level();

}  // namespace etbridge
