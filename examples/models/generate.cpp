// Continues a prompt, greedily, with a program from `etbridge llm`.
//
//   generate MODEL.pte COUNT TOKEN...
//
// The new tokens, the speed and the peak memory go to the standard error.

#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

namespace {

using executorch::extension::from_blob;
using executorch::extension::Module;
using executorch::runtime::Error;

void require(bool holds, const char* complaint) {
  if (!holds) {
    std::cerr << complaint << '\n';
    std::exit(1);
  }
}

// Adds `token` to the cache at `position`, and returns the likeliest token after it.
int64_t step(Module& model, int64_t token, int64_t position) {
  constexpr auto i64 = executorch::aten::ScalarType::Long;
  const auto input = from_blob(&token, {1, 1}, i64), at = from_blob(&position, {1}, i64);
  const auto outputs = model.forward({input, at});
  require(outputs.ok(), "a step failed: the token is unknown, or the cache is full");
  const auto& logits = outputs->at(0).toTensor();
  const float* first = logits.const_data_ptr<float>();
  return std::max_element(first, first + logits.numel()) - first;
}

// Linux's figure for this program. That of `getrusage` starts from the parent's.
double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

}  // namespace

int main(int argc, char** argv) {
  require(argc > 3 && std::atoi(argv[2]) > 0, "usage: generate MODEL.pte COUNT TOKEN...");
  require(etbridge::replace_kernels().error == Error::Ok, "cannot register the kernels");
  // Without this, the delegate and the kernels use all cores.
  const executorch::extension::threadpool::NoThreadPoolGuard one_thread;
  Module model(argv[1], Module::LoadMode::Mmap);
  require(model.load_forward() == Error::Ok, "the program does not load");

  std::vector<int64_t> tokens;
  std::transform(argv + 3, argv + argc, std::back_inserter(tokens), std::atoll);
  const size_t given = tokens.size(), most = given + std::atoi(argv[2]);
  const auto begun = std::chrono::steady_clock::now();
  size_t at = 0;
  for (; at < tokens.size(); ++at) {
    const int64_t next = step(model, tokens[at], at);
    if (at + 1 == tokens.size() && tokens.size() < most) tokens.push_back(next);
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;
  std::for_each(tokens.begin() + given, tokens.end(), [](int64_t id) { std::cerr << id << ' '; });
  std::cerr << '\n' << at / taken.count() << " tokens a second\n";
  std::cerr << peak_megabytes() << " MB at most\n";
}
