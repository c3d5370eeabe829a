// etbridge_cliffs SEED CALLS [FAMILY...]
//
// Times random calls against stock on one thread, to find the shapes that no benchmark thought of.
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "calls.h"

using namespace support;

namespace {

// Calls are grouped by the elements of their largest tensor, between these.
constexpr size_t kClasses[] = {1, 17, 257, 4097, SIZE_MAX};

// The slowest of each group that are listed.
constexpr size_t kShown = 3;

struct Timing {
  std::string call;
  size_t elements;
  double ours, stock;

  double ratio() const { return stock / ours; }
};

// Nanoseconds a call.
double time(Library library, Stack& stack, int64_t repeats) {
  const OpFunction kernel = find(library, stack.call.op);
  executorch::extension::MallocMemoryAllocator temp;
  executorch::runtime::KernelRuntimeContext context(nullptr, &temp);
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < repeats; i++) {
    kernel(context, stack.span());
    temp.reset();
  }
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  ET_CHECK_MSG(context.failure_state() == Error::Ok, "%s", describe(stack.call).c_str());
  return taken.count() / repeats;
}

// The best of seven interleaved rounds of about 0.2 ms.
Timing measure(const Call& call) {
  Stack stack(call);
  const auto repeats = [&](Library library) { return 1 + 2e5 / time(library, stack, 3); };
  const int64_t ours = repeats(Library::ours), stock = repeats(Library::stock);
  Timing timing{describe(call), 0, INFINITY, INFINITY};
  for (int round = 0; round < 7; round++) {
    timing.ours = std::min(timing.ours, time(Library::ours, stack, ours));
    timing.stock = std::min(timing.stock, time(Library::stock, stack, stock));
  }
  // An embedding reads only a part of its first tensor.
  const bool reads_all = call.op.find("embedding") == std::string::npos;
  timing.elements = std::max(reads_all ? call.args[0].tensor()->numel() : 0, call.outs[0].numel());
  return timing;
}

void report(const char* family, std::vector<Timing> timings) {
  std::sort(timings.begin(), timings.end(),
            [](const Timing& a, const Timing& b) { return a.ratio() < b.ratio(); });
  for (size_t index = 0; index + 1 < std::size(kClasses); index++) {
    const size_t fewest = kClasses[index], end = kClasses[index + 1];
    std::vector<Timing> part;
    std::copy_if(timings.begin(), timings.end(), std::back_inserter(part),
                 [&](const Timing& t) { return fewest <= t.elements && t.elements < end; });
    if (part.empty()) continue;
    double logs = 0;
    size_t slower = 0;
    for (const Timing& timing : part) {
      logs += std::log(timing.ratio());
      slower += timing.ratio() < 1;
    }
    std::printf("%s, from %zu elements: %.2fx stock, and slower in %zu of %zu calls\n", family,
                fewest, std::exp(logs / part.size()), slower, part.size());
    part.resize(std::min<size_t>(part.size(), kShown));
    for (const Timing& timing : part) {
      std::printf("  %5.2fx %8.0f ns %8.0f ns  %s\n", timing.ratio(), timing.ours, timing.stock,
                  timing.call.c_str());
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
  ET_CHECK_MSG(count >= 3, "expected SEED CALLS [FAMILY...]");
  const std::vector<std::string> chosen(arguments + 3, arguments + count);
  initialize();
  const executorch::extension::threadpool::NoThreadPoolGuard alone;
  for (const auto& [name, draw] : cliffs::kFamilies) {
    if (!chosen.empty() && std::find(chosen.begin(), chosen.end(), name) == chosen.end()) continue;
    Random random(std::stoull(arguments[1]));
    std::vector<Timing> timings;
    for (size_t left = std::stoull(arguments[2]); left > 0; left--) {
      const Call call = draw(random);
      const auto stock_runs = [&] { return run(Library::stock, call).error == Error::Ok; };
      if (!aborts(stock_runs) && stock_runs()) timings.push_back(measure(call));
    }
    report(name, std::move(timings));
  }
}
