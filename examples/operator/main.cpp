// Runs what export_model.py saved: a cast on etbridge, a sum on stock, and soft_cap on my_ops.
#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>

using executorch::runtime::Error;

int main(int argc, char** argv) {
  if (etbridge::replace_kernels().error != Error::Ok) return 1;
  executorch::extension::Module module(argc > 1 ? argv[1] : "model.pte");

  const auto logits = executorch::extension::make_tensor_ptr<int32_t>({-100, -1, 9, 40});
  const auto outputs = module.forward(logits);
  if (!outputs.ok()) return 1;
  const float* capped = outputs->front().toTensor().const_data_ptr<float>();
  std::printf("%.3f %.3f %.3f %.3f\n", capped[0], capped[1], capped[2], capped[3]);
}
