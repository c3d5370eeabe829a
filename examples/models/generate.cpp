// Continues a prompt, greedily, with a program from `etbridge llm`.
//
//   generate MODEL.pte COUNT TOKEN...
//
// It prints the tokens a second of the prompt and of decoding, the megabytes of private memory that
// it took, and the new tokens.

#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

#include "status.h"

namespace {

using executorch::extension::from_blob;
using executorch::extension::Module;
using executorch::runtime::Error;
using Clock = std::chrono::steady_clock;

// Adds the `tokens` from `first` on to the cache, at most `longest` at once, and returns the
// likeliest token after them.
int64_t follow(Module& model, std::vector<int64_t>& tokens, size_t first, size_t longest) {
  constexpr auto i64 = executorch::aten::ScalarType::Long;
  const int32_t count = std::min(longest, tokens.size() - first);
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  const auto input = from_blob(&tokens[first], {1, count}, i64);
  const auto at = from_blob(positions.data(), {count}, i64);
  const auto outputs = model.forward({input, at});
  require(outputs.ok(), "a call failed: a token is unknown, or the cache is full");
  if (first + count < tokens.size()) return follow(model, tokens, first + count, longest);
  const auto& logits = outputs->at(0).toTensor();
  const float* begin = logits.const_data_ptr<float>();
  return std::max_element(begin, begin + logits.numel()) - begin;
}

}  // namespace

int main(int argc, char** argv) {
  require(argc > 3 && std::atoi(argv[2]) > 0, "usage: generate MODEL.pte COUNT TOKEN...");
  require(etbridge::replace_kernels().error == Error::Ok, "cannot register the kernels");
  // Without this, the delegate and the kernels use all cores.
  const executorch::extension::threadpool::NoThreadPoolGuard one_thread;
  const double before = private_megabytes();
  Module model(argv[1], Module::LoadMode::Mmap);
  const auto longest = model.get("get_max_seq_len");
  require(longest.ok() && model.load_forward() == Error::Ok, "the program does not load");

  std::vector<int64_t> tokens;
  std::transform(argv + 3, argv + argc, std::back_inserter(tokens), std::atoll);
  const size_t given = tokens.size(), count = std::atoi(argv[2]);
  const Clock::time_point begun = Clock::now();
  tokens.push_back(follow(model, tokens, 0, longest->toInt()));
  const Clock::time_point read = Clock::now();
  while (tokens.size() <= given + count)
    tokens.push_back(follow(model, tokens, tokens.size() - 1, 1));
  const std::chrono::duration<double> reading = read - begun, writing = Clock::now() - read;
  std::cout << given / reading.count() << ' ' << count / writing.count() << ' '
            << private_megabytes() - before;
  std::for_each(tokens.begin() + given, tokens.end() - 1,
                [](int64_t id) { std::cout << ' ' << id; });
  std::cout << '\n';
}
