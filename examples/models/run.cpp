// Runs a mapped program's `forward`. Prints the milliseconds of its fastest call, those from
// loading to the first answer, and the megabytes of private memory that it took.
//
//   run stock|etbridge MODEL.pte THREADS CALLS OUTPUT INPUTS
//
// The first output is a file of raw bytes, and so are the inputs, one after another.

#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <vector>

#include "status.h"

// The wheel's library has these, but it has no header for them.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

namespace extension = executorch::extension;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using Clock = std::chrono::steady_clock;

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  require(args.size() == 6 && (args[0] == "stock" || args[0] == "etbridge") &&
              std::atoi(argv[3]) > 0 && std::atoi(argv[4]) > 0,
          "usage: run stock|etbridge MODEL.pte THREADS CALLS OUTPUT INPUTS");
  extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(std::atoi(argv[3]));
  require(args[0] == "stock" || etbridge::replace_kernels().error == Error::Ok,
          "cannot register the kernels");
  std::ifstream given(args[5], std::ios::binary);
  std::vector<char> bytes(std::istreambuf_iterator<char>(given), {});

  const double before = private_megabytes();
  Clock::time_point start = Clock::now();
  extension::Module module(args[1], extension::Module::LoadMode::Mmap);
  require(module.load_forward() == Error::Ok, "does not load");
  const auto meta = module.method_meta("forward");
  std::vector<extension::TensorPtr> tensors;
  size_t used = 0;
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    const auto info = meta->input_tensor_meta(i);
    require(info.ok() && info->nbytes() <= bytes.size() - used, args[5] + ": too few inputs");
    tensors.push_back(extension::from_blob(
        &bytes[used], {info->sizes().begin(), info->sizes().end()}, info->scalar_type()));
    used += info->nbytes();
  }

  const std::vector<EValue> inputs(tensors.begin(), tensors.end());
  std::vector<double> times(1 + std::atoi(argv[4]));
  EValue first_output;
  for (double& time : times) {
    const auto outputs = module.forward(inputs);
    time = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    require(outputs.ok() && outputs->at(0).isTensor(), "fails when it runs");
    first_output = outputs->at(0);
    start = Clock::now();
  }

  const auto& output = first_output.toTensor();
  std::ofstream file(args[4], std::ios::binary);
  file.write(output.const_data_ptr<char>(), output.nbytes());
  require(file.flush().good(), args[4] + ": cannot write");
  std::cout << *std::min_element(times.begin() + 1, times.end()) << ' ' << times[0] << ' '
            << private_megabytes() - before << '\n';
}
