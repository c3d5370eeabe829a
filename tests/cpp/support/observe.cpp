#include "support/observe.h"

#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>

namespace support {
namespace {

std::atomic<size_t> allocation_count{0};
thread_local bool capturing_a_line = false;
thread_local LogCapture* capture = nullptr;

void emit(et_timestamp_t, et_pal_log_level_t level, const char* file, const char*, size_t,
          const char* message, size_t length) {
  if (!capture || level == kFatal) {
    std::fprintf(stderr, "%c %s: %.*s\n", level, file, static_cast<int>(length), message);
    return;
  }
  capturing_a_line = true;
  capture->lines.push_back({static_cast<char>(level), file, std::string(message, length)});
  capturing_a_line = false;
}

}  // namespace

void initialize() {
  static std::once_flag once;
  std::call_once(once, [] {
    using namespace executorch::runtime;
    runtime_init();
    register_pal(PalImpl::create(emit, __FILE__));
    // The pool is made on first use, which allocates and logs; no kernel should be blamed.
    LogCapture quiet;
    executorch::extension::parallel_for(0, 2, 1, [](int64_t, int64_t) {});
  });
}

LogCapture::LogCapture() : outer_(capture) { capture = this; }
LogCapture::~LogCapture() { capture = outer_; }

size_t allocations() { return allocation_count; }

void count_allocation() {
  if (!capturing_a_line) allocation_count++;
}

bool aborts(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    ::close(STDERR_FILENO);
    executorch::extension::threadpool::NoThreadPoolGuard alone;
    work();
    _exit(0);
  }
  int status = 0;
  ET_CHECK_MSG(child > 0 && waitpid(child, &status, 0) == child, "cannot fork");
  return status != 0;
}

}  // namespace support
