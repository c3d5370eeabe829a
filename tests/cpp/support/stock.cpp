#include "support/stock.h"

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <sys/mman.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>

#include "support/guard_pages.h"

namespace support {
namespace {

sigjmp_buf before_the_kernel;

// A new process after each abort would take most of the time, above all under an emulator.
void survive_faults() {
  struct sigaction action{};
  action.sa_handler = [](int) { siglongjmp(before_the_kernel, 1); };
  for (int fault : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) {
    sigaction(fault, &action, nullptr);
  }
}

// The bytes of all the outs, which first hold `filling`, unless the kernel fails.
std::optional<Bytes> attempt(OpFunction kernel, const Call& call, uint8_t filling) {
  for (const Tensor& out : call.outs) std::fill_n(out.data(), out.nbytes(), filling);
  Stack stack(call);
  executorch::extension::MallocMemoryAllocator temp;
  executorch::runtime::KernelRuntimeContext context(nullptr, &temp);
  if (sigsetjmp(before_the_kernel, true) != 0) return std::nullopt;
  kernel(context, stack.span());
  if (context.failure_state() != Error::Ok) return std::nullopt;
  Bytes bytes;
  for (const Tensor& out : call.outs) {
    bytes.insert(bytes.end(), out.data(), out.data() + out.nbytes());
  }
  return bytes;
}

std::optional<Bytes> answer(const Call& call) {
  const OpFunction kernel = find(Library::stock, call.op);
  GuardPages pages(Edge::end);
  const Call guarded = pages.copy(call);
  const std::optional<Bytes> first = kernel ? attempt(kernel, guarded, 0xa5) : std::nullopt;
  return first && first == attempt(kernel, guarded, 0x5a) ? first : std::nullopt;
}

enum State : uint8_t { kUntried, kTried, kAnswered };

}  // namespace

std::vector<std::optional<Tensors>> ask_stock(const std::vector<Call>& calls) {
  // Both processes see a state for each call, and after it the bytes of its outs.
  std::vector<size_t> starts = {0};
  for (const Call& call : calls) {
    starts.push_back(starts.back() + 1);
    for (const Tensor& out : call.outs) starts.back() += out.nbytes();
  }
  const size_t size = starts.back() + 1;
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ET_CHECK_MSG(mapping != MAP_FAILED, "out of memory");
  uint8_t* const shared = static_cast<uint8_t*>(mapping);

  initialize();
  const auto try_the_rest = [&] {
    survive_faults();
    for (size_t i = 0; i < calls.size(); i++) {
      uint8_t* const state = shared + starts[i];
      if (*state != kUntried) continue;
      *state = kTried;
      if (const std::optional<Bytes> bytes = answer(calls[i])) {
        std::copy(bytes->begin(), bytes->end(), state + 1);
        *state = kAnswered;
      }
    }
  };
  // A sanitizer ends the child without a signal. The next one goes on after that call.
  for (size_t children = 0; children < calls.size() && aborts(try_the_rest);) children++;

  std::vector<std::optional<Tensors>> answers(calls.size());
  for (size_t i = 0; i < calls.size(); i++) {
    if (shared[starts[i]] != kAnswered) continue;
    const uint8_t* bytes = shared + starts[i] + 1;
    answers[i] = calls[i].with_blank_outs().outs;
    for (const Tensor& out : *answers[i]) {
      std::copy_n(bytes, out.nbytes(), out.data());
      bytes += out.nbytes();
    }
  }
  munmap(mapping, size);
  return answers;
}

}  // namespace support
