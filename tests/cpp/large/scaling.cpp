// Prints the time for an element at each size, on one thread: level, if time grows in step with
// size.
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "support/workloads.h"

using namespace support;

namespace {

// The least of several runs, in nanoseconds an element.
double cost(const std::function<void()>& work, int32_t rows) {
  using Clock = std::chrono::steady_clock;
  auto best = Clock::duration::max();
  for (int32_t done = 0; done < 60'000; done += rows) {
    const auto start = Clock::now();
    work();
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(best).count() / rows / kWorkloadRow;
}

}  // namespace

int main() {
  initialize();
  const executorch::extension::threadpool::NoThreadPoolGuard alone;
  std::vector<std::string> labels = {"memcpy"};
  for (const Call& call : workloads(250)) labels.push_back(describe(call));
  std::vector<std::vector<double>> costs(labels.size());

  std::printf("ns an element, where as many f32 take\n");
  for (int32_t megabytes : {1, 3, 10, 30, 100}) {
    std::printf("%3d MB ", megabytes);
    const int32_t rows = megabytes * 1'000'000 / sizeof(float) / kWorkloadRow;
    const Tensor from(f32, {rows, kWorkloadRow}), to = from.blank();
    auto row = costs.begin();
    row++->push_back(cost([&] { std::memcpy(to.data(), from.data(), to.nbytes()); }, rows));
    for (const Call& call : workloads(rows)) {
      Stack stack(call);
      row++->push_back(cost([&] { ET_CHECK(run(Library::ours, stack).error == Error::Ok); }, rows));
    }
  }
  for (size_t row = 0; row < labels.size(); row++) {
    std::printf("\n");
    for (double each : costs[row]) std::printf("%6.3f ", each);
    std::printf(" %s", labels[row].c_str());
  }
  std::printf("\n");
}
