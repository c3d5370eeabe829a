// Fourier transforms of audio frames and of images, resizing photographs, and warping features.
#include "driver/bench.h"

using namespace bench;

namespace {

// Over the last `count` dimensions. A `workspace` is as `lower` would give it, in bytes.
void add_fourier(const Sizes& sizes, size_t count = 1, int32_t workspace = 0) {
  Sizes half = sizes;
  half.back() = sizes.back() / 2 + 1;
  Ints dims;
  for (size_t dim = sizes.size() - count; dim < sizes.size(); dim++) dims.push_back(dim);
  const std::string label =
      describe(f32, sizes) + (count > 1 ? " in 2-D" : "") + (workspace ? " with a workspace" : "");
  for (bool is_inverse : {false, true}) {
    add("signal", (is_inverse ? "irfft " : "rfft ") + label, [=](Random& random) {
      const Tensor x = is_inverse ? random.tensor(c64, half) : random.tensor(f32, sizes);
      const Tensor out = is_inverse ? Tensor(f32, sizes) : Tensor(c64, half);
      const std::string op = is_inverse ? "_fft_c2r" : "_fft_r2c";
      const std::string last = is_inverse ? std::to_string(sizes.back()) : "True";
      Case transform(
          {"aten::" + op + ".out", {x, dims, 1, is_inverse ? Arg(sizes.back()) : Arg(true)}, {out}},
          "torch." + op + "(x, a[1], 1, " + last + ")");
      if (workspace) {
        transform.call = {
            "etbridge::fft.out",
            {x, dims, 1, is_inverse ? "to_real" : "from_real", sizes.back(), workspace},
            {out, Tensor(u8, {workspace})}};
      }
      transform.tolerance = Tolerance{0, 1e-4};
      return transform;
    });
  }
}

void add_resize(const std::string& op, ScalarType dtype, const Sizes& sizes, const Order& order,
                int32_t side) {
  const std::string label =
      op + " " + describe(dtype, sizes, order) + " to " + std::to_string(side);
  add("signal", label, [=](Random& random) {
    Case resize({"aten::" + op + ".out",
                 {random.tensor(dtype, sizes, order), Ints{side, side}, false, none, none},
                 {Tensor(dtype, {sizes[0], sizes[1], side, side}, order)}},
                "torch.ops.aten." + op + "(*a)");
    if (op == "upsample_bicubic2d") {
      resize.call.op = "etbridge::" + op + ".out";
      resize.call.args.pop_back();
    }
    resize.tolerance = Tolerance{0, 1e-3};
    // Stock does not round `u8` between the two dimensions.
    resize.stock_is_wrong = dtype == u8;
    return resize;
  });
}

// Each point is within a few pixels of its own, as in optical flow.
void add_warp(int mode, const Sizes& sizes, const Order& order) {
  const std::string name = std::vector{"bilinear", "nearest", "bicubic"}[mode];
  add("signal", "grid, " + name + " " + describe(f32, sizes, order), [=](Random& random) {
    const Tensor x = random.tensor(f32, sizes, order), grid(f32, {sizes[0], sizes[2], sizes[3], 2});
    for (size_t at = 0; at < grid.numel(); at++) {
      const size_t size = sizes[3 - at % 2], own = at / 2 / (at % 2 ? sizes[3] : 1) % size;
      grid.as<float>()[at] = 2 * (own + random.real(0.1, 0.9) + random.integer(-3, 3)) / size - 1;
    }
    Case warp({"aten::grid_sampler_2d.out", {x, grid, mode, 0, false}, {x.blank()}},
              "torch.grid_sampler_2d(*a)");
    warp.tolerance = Tolerance{0, 1e-3};
    warp.stock_is_wrong = !order.empty();
    return warp;
  });
}

}  // namespace

BENCHMARKS() {
  for (const Sizes& sizes : std::vector<Sizes>{{3000, 400},
                                               {1, 512},
                                               {300, 512},
                                               {200, 1024},
                                               {100, 2048},
                                               {10000, 20},
                                               {100, 1102},
                                               {40, 4096}}) {
    add_fourier(sizes);
  }
  add_fourier({40, 4096}, 1, 400'000);
  add_fourier({1, 480000}, 1, 16'000'000);
  add_fourier({4, 10007}, 1, 1'600'000);
  add_fourier({4, 100003}, 1, 13'000'000);
  add_fourier({48, 64, 64}, 2, 1'100'000);
  add_fourier({3, 256, 256}, 2, 1'100'000);
  for (const Order& order : {Order{}, kChannelsLast}) {
    for (ScalarType dtype : {f32, u8}) {
      add_resize("_upsample_bilinear2d_aa", dtype, {1, 3, 720, 1280}, order, 224);
      add_resize("_upsample_bicubic2d_aa", dtype, {1, 3, 480, 640}, order, 384);
    }
    add_resize("upsample_bicubic2d", f32, {1, 3, 256, 256}, order, 512);
    add_resize("upsample_bicubic2d", f32, {1, 384, 37, 37}, order, 16);
    add_warp(0, {1, 3, 256, 256}, order);
    add_warp(0, {1, 8, 128, 128}, order);
    add_warp(0, {1, 64, 64, 64}, order);
    add_warp(1, {1, 3, 256, 256}, order);
    add_warp(2, {1, 16, 64, 64}, order);
  }
  add_warp(0, {1, 1, 256, 256}, {});
  add_warp(0, {256, 1, 9, 9}, {});
}
