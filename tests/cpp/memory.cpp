// How far kernels reach: beyond their tensors, and down the stack.
#include <executorch/extension/threadpool/threadpool_guard.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "runner/test.h"
#include "support/cases.h"
#include "support/guard_pages.h"
#include "support/workloads.h"

using namespace support;

namespace {

// docs/platforms.md promises this.
constexpr size_t kStackLimit = 64 << 10;

const std::vector<StoredCase>& reference_cases() {
  static const std::vector<StoredCase> cases = [] {
    std::vector<StoredCase> all;
    for (const std::string& path : files_in(ETBRIDGE_ROOT "/tests/reference", ".cases")) {
      for (StoredCase& stored : read_cases(path)) all.push_back(std::move(stored));
    }
    return all;
  }();
  return cases;
}

// The bytes of stack that `work` writes below its caller's frame.
size_t stack_used_by(const std::function<void()>& work) {
  constexpr size_t kSize = 256 << 10;
  static GuardPages pages(Edge::start);
  static uint8_t* const stack = pages.allocate(kSize);
  static const Bytes unused(kSize, kUnwritten);
  std::copy(unused.begin(), unused.end(), stack);

  const auto run_it = [](void* work) {
    (*static_cast<const std::function<void()>*>(work))();
    return __builtin_frame_address(0);
  };
  pthread_attr_t attributes;
  pthread_t thread;
  void* frame = nullptr;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kSize);
  ET_CHECK(
      pthread_create(&thread, &attributes, run_it, const_cast<std::function<void()>*>(&work)) == 0);
  pthread_join(thread, &frame);
  pthread_attr_destroy(&attributes);
  size_t untouched = 0;
  while (std::memcmp(stack + untouched, unused.data(), 256) == 0) untouched += 256;
  return static_cast<uint8_t*>(frame) - (stack + untouched);
}

}  // namespace

TEST(guard_pages_stop_a_stray_byte) {
  for (Edge edge : kEdges) {
    GuardPages pages(edge);
    volatile uint8_t* const data = pages.allocate(100);
    CHECK(!aborts([&] { data[0] = data[99]; }));
    CHECK(aborts([&] { data[0] = data[edge == Edge::start ? -1 : 100]; }));
  }
}

// On this CPU's best SIMD level; `make test-fuzz` does the same on the others.
TEST(kernels_stay_inside_their_tensors) {
  for (Edge edge : kEdges) {
    for (const StoredCase& stored : reference_cases()) {
      GuardPages pages(edge);
      const Outcome outcome = run(Library::ours, pages.copy(stored.call));
      check((outcome.error != Error::Ok) == stored.refused.has_value(), stored.where);
    }
    for (const Call& call : workloads(67)) check_runs(GuardPages(edge).copy(call));
  }
}

TEST(the_stack_gauge_sees_a_buffer) {
  const size_t used = stack_used_by([] {
    [[maybe_unused]] volatile uint8_t buffer[20'000];
    buffer[0] = 0;
  });
  CHECK(used >= 20'000 && used < 22'000);
}

TEST(kernels_keep_to_the_stack_limit) {
  std::map<std::string, std::deque<Stack>> calls;
  for (const StoredCase& stored : reference_cases())
    calls[stored.call.op].emplace_back(stored.call);
  for (const Call& call : workloads(1103)) calls[call.op].emplace_back(call);

  std::map<size_t, std::string> deepest;
  for (auto& [op, stacks] : calls) {
    const size_t used = stack_used_by([&stacks = stacks] {
      // A large call takes its way through the pool, but all of it on this thread.
      const executorch::extension::threadpool::NoThreadPoolGuard alone;
      for (Stack& stack : stacks) run(Library::ours, stack);
    });
    check(used <= kStackLimit, op + " used " + std::to_string(used) + " bytes");
    deepest[used] = op;
  }
  std::printf("at most %zu bytes, in %s ... ", deepest.rbegin()->first,
              deepest.rbegin()->second.c_str());
}
