#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include "runner/test.h"
#include "support/workloads.h"

// The wheel has these in its library, but not their header.
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace support;
namespace extension = executorch::extension;

namespace {

void use_threads(int64_t count) {
  const LogCapture quiet;
  extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(count);
  CHECK_EQ(extension::get_thread_count(), count);
}

}  // namespace

TEST(do_not_change_the_bits) {
  const int64_t usual = extension::get_thread_count();
  for (const Call& call : workloads(1103)) {
    use_threads(1);
    // `parallel_for` numbers each thread that it gives work, which shows that the call got there.
    extension::set_thread_num(-1);
    if (!check_runs(call)) continue;
    check(extension::get_thread_num() == 0, "too small to be split: " + describe(call));
    for (int64_t count : {2, 3, 7}) {
      const Note note(std::to_string(count) + " threads");
      use_threads(count);
      check_gives(call.with_blank_outs(), call.outs);
    }
  }
  use_threads(usual);
}

TEST(are_not_woken_for_small_tensors) {
  for (const Call& call : workloads(4)) {
    extension::set_thread_num(-1);
    check_runs(call);
    check(extension::get_thread_num() == -1, "went to the pool: " + describe(call));
  }
  extension::set_thread_num(0);
}
