// Runs a program's `forward` on one thread, and prints the milliseconds of its fastest call.
//
//   run stock|etbridge MODEL.pte CALLS OUTPUT INPUT...
//
// The inputs and the first output are files of raw bytes.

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

namespace extension = executorch::extension;
using executorch::runtime::Error;
using executorch::runtime::EValue;

void require(bool holds, const std::string& complaint) {
  if (!holds) {
    std::cerr << complaint << '\n';
    std::exit(1);
  }
}

extension::TensorPtr read_tensor(const std::string& path,
                                 const executorch::runtime::TensorInfo& info) {
  std::ifstream file(path, std::ios::binary);
  std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  require(bytes.size() == info.nbytes(),
          path + ": expected " + std::to_string(info.nbytes()) + " bytes");
  return extension::make_tensor_ptr({info.sizes().begin(), info.sizes().end()}, std::move(bytes),
                                    info.scalar_type());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  require(args.size() >= 4 && (args[0] == "stock" || args[0] == "etbridge") &&
              std::atoi(args[2].c_str()) > 0,
          "usage: run stock|etbridge MODEL.pte CALLS OUTPUT INPUT...");
  const extension::threadpool::NoThreadPoolGuard one_thread;

  extension::Module module(args[1]);
  const Error loaded = args[0] == "stock" ? module.load_forward()
                                          : module.load_forward(nullptr, nullptr, nullptr,
                                                                etbridge::kernels_over_stock());
  require(loaded == Error::Ok, "does not load");

  const auto meta = module.method_meta("forward");
  require(meta->num_inputs() == args.size() - 4, "wrong number of inputs");
  std::vector<extension::TensorPtr> tensors;
  std::vector<EValue> inputs;
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    const auto info = meta->input_tensor_meta(i);
    require(info.ok(), "an input is not a tensor");
    tensors.push_back(read_tensor(args[4 + i], *info));
    inputs.emplace_back(tensors.back());
  }

  std::vector<double> times(std::atoi(args[2].c_str()));
  EValue first_output;
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const auto outputs = module.forward(inputs);
    const auto taken = std::chrono::steady_clock::now() - start;
    time = std::chrono::duration<double, std::milli>(taken).count();
    require(outputs.ok() && outputs->at(0).isTensor(), "fails when it runs");
    first_output = outputs->at(0);
  }

  const auto& output = first_output.toTensor();
  std::ofstream file(args[3], std::ios::binary);
  file.write(output.const_data_ptr<char>(), output.nbytes());
  require(file.flush().good(), args[3] + ": cannot write");
  std::cout << *std::min_element(times.begin(), times.end()) << '\n';
}
