// Loads a model, with etbridge's kernels or without.
#include <executorch/extension/module/module.h>

#ifdef WITH_ETBRIDGE
#include <etbridge/kernels.h>
#define KERNELS etbridge::kernels_over_stock()
#else
#define KERNELS \
  {             \
  }
#endif

int main(int, char** argv) {
  executorch::extension::Module module(argv[1]);
  return static_cast<int>(module.load_forward(nullptr, nullptr, nullptr, KERNELS));
}
