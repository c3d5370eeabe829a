// Turns Rust's table of operators into ExecuTorch kernels.
#include <etbridge/kernels.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <utility>

#include "etbridge/src/executorch/bridge.rs.h"

// Defined by `export_operators!`, in the last Rust crate of the program.
extern "C" const etbridge::bridge::OperatorTable* etbridge_operator_table();

namespace etbridge {
namespace {

using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::Kernel;
using executorch::runtime::KernelRuntimeContext;
using executorch::runtime::OpFunction;
using executorch::runtime::Span;

// Rust's MAX_OPERATORS, which it enforces.
constexpr size_t kMaxOperators = 512;

// The registry aborts when it is full and does not tell its size, which is this unless its build
// was given another.
#ifdef MAX_KERNEL_NUM
constexpr size_t kRegistrySize = MAX_KERNEL_NUM;
#else
constexpr size_t kRegistrySize = 2000;
#endif

// Filled before any kernel that reads it is handed out.
const bridge::Operator* operators[kMaxOperators];

// A kernel is a bare function pointer, so each operator needs a function that knows its index.
template <size_t... Index>
constexpr std::array<OpFunction, sizeof...(Index)> entry_points(std::index_sequence<Index...>) {
  return {[](KernelRuntimeContext& context, Span<EValue*> stack) {
    bridge::Frame::call(context, stack, *operators[Index]);
  }...};
}

const Kernel* find(Span<const Kernel> list, const char* name) {
  const auto named = [&](const Kernel& kernel) { return std::strcmp(kernel.name_, name) == 0; };
  const Kernel* found = std::find_if(list.begin(), list.end(), named);
  return found == list.end() ? nullptr : found;
}

Span<const Kernel> build_table() {
  static constexpr auto kEntryPoints = entry_points(std::make_index_sequence<kMaxOperators>());
  static Kernel table[kMaxOperators];
  size_t size = 0;
  const bridge::OperatorTable& exported = *etbridge_operator_table();
  for (size_t row = 0; row < exported.len(); ++row) {
    const bridge::Operator& op = exported.get(row);
    const Kernel* replaced = find({table, size}, op.name_ptr());
    const size_t index = replaced ? replaced - table : size++;
    operators[index] = &op;
    table[index] = Kernel(op.name_ptr(), kEntryPoints[index]);
  }
#ifdef ET_USE_THREADPOOL
  bridge::use_host_pool();
#endif
  return {table, size};
}

}  // namespace

Span<const Kernel> kernels() {
  static const Span<const Kernel> table = build_table();
  return table;
}

std::vector<Kernel> kernels_over_stock() {
  // Stock's are dropped, not just outranked: a kernel with a key would beat our fallback.
  const Span<const Kernel> ours = kernels(), stock = executorch::runtime::get_registered_kernels();
  std::vector<Kernel> merged(ours.begin(), ours.end());
  std::copy_if(stock.begin(), stock.end(), std::back_inserter(merged),
               [&](const Kernel& kernel) { return find(ours, kernel.name_) == nullptr; });
  return merged;
}

Registration register_kernels() {
  static const char* left[kMaxOperators];
  const Span<const Kernel> taken = executorch::runtime::get_registered_kernels();
  size_t free_count = 0, left_count = 0;
  for (const Kernel& kernel : kernels()) {
    const Kernel* holder = find(taken, kernel.name_);
    if (holder == nullptr) {
      ++free_count;
    } else if (holder->op_ != kernel.op_) {
      left[left_count++] = kernel.name_;
    }
  }
  Registration registration{Error::Ok, 0, {left, left_count}};
  if (free_count > 0 && taken.size() + free_count > kRegistrySize) {
    registration.error = Error::RegistrationExceedingMaxKernels;
  }
  for (const Kernel& kernel : kernels()) {
    if (registration.error != Error::Ok) break;
    if (find(taken, kernel.name_) != nullptr) continue;
    registration.error = executorch::runtime::register_kernel(kernel);
    registration.added += registration.error == Error::Ok;
  }
  return registration;
}

const char* schema(const char* name) {
  const Kernel* kernel = name ? find(kernels(), name) : nullptr;
  return kernel ? operators[kernel - kernels().begin()]->schema_ptr() : nullptr;
}

const char* simd_level() { return bridge::simd_level(); }

}  // namespace etbridge
