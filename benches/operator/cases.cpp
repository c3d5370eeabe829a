// A user's operator, written with the driver and with an iterator.
#include "../driver/bench.h"

using namespace bench;

BENCHMARKS() {
  for (const std::string way : {"driver", "iterator"}) {
    add("yours", "RMS norm f32[128,768] with the " + way, [=](Random& random) {
      const Tensor x = random.tensor(f32, {128, 768}), weight = random.tensor(f32, {768});
      Case bench({"bench::" + way + ".out", {x, weight, 1e-6}, {x.blank()}},
                 "torch.rms_norm(x, [768], a[1], a[2])");
      bench.tolerance = Tolerance{1e-4, 1e-4};
      return bench;
    });
  }
}
