// A user's first program: it prints how many operators it has, and the result of a direct call.
#include <etbridge/kernels.h>
#include <etbridge/ops.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>

int main() {
  using etbridge::ET_ScalarType;
  const auto input = executorch::extension::make_tensor_ptr<float>({1.5f, -2.5f});
  const auto out = executorch::extension::empty({2}, ET_ScalarType::Int);
  if (etbridge::cast(*input, ET_ScalarType::Int, *out) != executorch::runtime::Error::Ok) return 1;

  const int32_t* values = out->const_data_ptr<int32_t>();
  std::printf("%zu operators: %d %d\n", etbridge::register_kernels().added, values[0], values[1]);
}
