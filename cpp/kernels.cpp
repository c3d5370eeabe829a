// Turns Rust's table of operators into ExecuTorch kernels.
#include <etbridge/kernels.h>
#include <executorch/runtime/platform/log.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <iterator>
#include <utility>

#include "etbridge/src/executorch/bridge.rs.h"
#include "etbridge/src/executorch/table.rs.h"

// ExecuTorch's selective build writes this, to size the registry for just its own kernels.
#if __has_include(<executorch/runtime/kernel/selected_max_kernel_num.h>)
#include <executorch/runtime/kernel/selected_max_kernel_num.h>
#endif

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

// Rust holds its table to this.
constexpr size_t kMaxOperators = ETBRIDGE_TABLE_ROWS;

// The registry aborts when it is full and does not tell its size, which is this unless its build
// was given another.
#if defined(MAX_KERNEL_NUM)
constexpr size_t kRegistrySize = MAX_KERNEL_NUM;
#elif defined(EXECUTORCH_SELECTED_MAX_KERNEL_NUM)
constexpr size_t kRegistrySize = EXECUTORCH_SELECTED_MAX_KERNEL_NUM;
#else
constexpr size_t kRegistrySize = 2000;
#endif

// Filled before any kernel that reads it is handed out.
const bridge::Operator* operators[kMaxOperators];
// What the registry had for each before ours existed, so that no two libraries defer to each other.
OpFunction predecessors[kMaxOperators];
// Whether ours have been put in their place.
std::atomic<bool> has_replaced;

// Apart, and with the stack in two registers, so that an entry point is little more than a jump.
[[gnu::noinline]] void call(KernelRuntimeContext& context, EValue** stack, size_t size,
                            size_t index) {
  const bool may_defer = has_replaced.load(std::memory_order_relaxed);
  bridge::Frame::call(context, {stack, size}, *operators[index],
                      may_defer ? predecessors[index] : nullptr);
}

// A kernel is a bare function pointer, so each operator needs a function that knows its index.
template <size_t... Index>
constexpr std::array<OpFunction, sizeof...(Index)> entry_points(std::index_sequence<Index...>) {
  return {[](KernelRuntimeContext& context, Span<EValue*> stack) {
    call(context, stack.data(), stack.size(), Index);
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
  for (const Kernel& other : executorch::runtime::get_registered_kernels()) {
    const Kernel* own =
        other.kernel_key_.is_fallback() ? find({table, size}, other.name_) : nullptr;
    if (own) predecessors[own - table] = other.op_;
  }
#ifdef ET_USE_THREADPOOL
  bridge::use_host_pool();
#endif
  return {table, size};
}

enum class Others { Keep, Replace };

// for each of ours:
//   repoint the registry's fallback of that name, if asked to
//   note whether it needs an entry, and whether another library's kernel can still be chosen
// add the entries, if all of them fit
Registration enter_registry(Others others) {
  static const char* left[kMaxOperators];
  const Span<const Kernel> ours = kernels(), taken = executorch::runtime::get_registered_kernels();
  bool missing[kMaxOperators];
  size_t missing_count = 0, left_count = 0;
  for (size_t index = 0; index < ours.size(); ++index) {
    const Kernel& kernel = ours[index];
    bool named = false, has_fallback = false, shared = false;
    for (const Kernel& entry : taken) {
      if (std::strcmp(entry.name_, kernel.name_) != 0) continue;
      named = true;
      has_fallback |= entry.kernel_key_.is_fallback();
      if (entry.op_ == kernel.op_) continue;
      if (others == Others::Replace && entry.kernel_key_.is_fallback()) {
        // Registering a name again aborts. Only this view of the registry's array is const.
        const_cast<Kernel&>(entry).op_ = kernel.op_;
      } else {
        shared = true;
      }
    }
    missing[index] = others == Others::Replace ? !has_fallback : !named;
    missing_count += missing[index];
    if (shared) left[left_count++] = kernel.name_;
  }

  Registration registration{Error::Ok, 0, {left, left_count}};
  if (missing_count > 0 && taken.size() + missing_count > kRegistrySize) {
    registration.error = Error::RegistrationExceedingMaxKernels;
  }
  for (size_t index = 0; index < ours.size() && registration.error == Error::Ok; ++index) {
    if (!missing[index]) continue;
    registration.error = executorch::runtime::register_kernel(ours[index]);
    registration.added += registration.error == Error::Ok;
  }
  return registration;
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
  has_replaced.store(true, std::memory_order_relaxed);
  return merged;
}

Registration replace_kernels() {
  has_replaced.store(true, std::memory_order_relaxed);
  return enter_registry(Others::Replace);
}

Registration register_kernels() { return enter_registry(Others::Keep); }

const char* schema(const char* name) {
  const Kernel* kernel = name ? find(kernels(), name) : nullptr;
  return kernel ? operators[kernel - kernels().begin()]->schema_ptr() : nullptr;
}

const char* simd_level() { return bridge::simd_level(); }

}  // namespace etbridge

int etbridge_replace_kernels() { return static_cast<int>(etbridge::replace_kernels().error); }

// For the archive without Rust's standard library, just before it aborts.
extern "C" void etbridge_log_panic([[maybe_unused]] const char* text,
                                   [[maybe_unused]] size_t length, [[maybe_unused]] uint32_t line) {
  ET_LOG(Fatal, "etbridge panicked: %.*s, line %u", static_cast<int>(length), text,
         static_cast<unsigned>(line));
}

#ifdef ETBRIDGE_WITHOUT_STD
// Rust's prebuilt `core` and `alloc` name this unless LTO drops it. Nothing unwinds, so none calls
// it.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void rust_eh_personality() {}
#endif
