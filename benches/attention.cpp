// Attention, beside PyTorch's own for the CPU.
#include "driver/bench.h"

using namespace bench;

namespace {

struct Layer {
  int32_t heads, key_heads, queries, keys, width;
  bool is_causal = false;
  // With a bool mask, the number of keys that it shows.
  std::optional<int32_t> filled = std::nullopt;
  ScalarType dtype = f32, cache = f32;
  // Whether the tensors are stored as [B, L, H, E].
  bool has_heads_inside = false;
};

void add_attention(const Layer& layer) {
  const Sizes query_sizes = {1, layer.heads, layer.queries, layer.width};
  const Sizes key_sizes = {1, layer.key_heads, layer.keys, layer.width};
  std::string label =
      describe(layer.dtype, query_sizes) + " over " + describe(layer.cache, key_sizes);
  if (layer.is_causal) label += ", causal";
  if (layer.filled) label += ", " + std::to_string(*layer.filled) + " seen";
  if (layer.has_heads_inside) label += ", heads inside";
  add("attention", label, [=](Random& random) {
    const Order order = layer.has_heads_inside ? Order{0, 2, 1, 3} : Order{};
    const auto made = [&](ScalarType dtype, const Sizes& sizes) {
      return random.uniform(dtype, sizes, -2, 2, order);
    };
    Arg mask = none;
    if (layer.filled) {
      Doubles row(*layer.filled, 1);
      row.resize(layer.keys);
      mask = Tensor::of(boolean, {1, 1, layer.queries, layer.keys}, row);
    }
    const Tensor query = made(layer.dtype, query_sizes);
    const Tensor key = made(layer.cache, key_sizes), value = made(layer.cache, key_sizes);
    Case bench({"etbridge::attention.out",
                {query, key, value, mask, layer.is_causal, none},
                {query.blank()}},
               "attend(x, key, value, a[3], is_causal=a[4], enable_gqa=True)");
    // PyTorch has no attention over float8, so it gets a wider cache.
    bench.pytorch_setup =
        "attend, key, value = torch.nn.functional.scaled_dot_product_attention, "
        "a[1].to(x.dtype), a[2].to(x.dtype)";
    bench.tolerance = layer.dtype == f32 ? Tolerance{1e-4, 1e-5} : Tolerance{1e-2, 1e-2};
    return bench;
  });
}

void add_rotary(const Sizes& sizes, bool interleaved) {
  const std::string label = "rotary " + describe(f32, sizes) + (interleaved ? ", interleaved" : "");
  add("attention", label, [=](Random& random) {
    const Tensor x = random.tensor(f32, sizes);
    const auto table = [&] { return random.uniform(f32, {sizes[2], sizes[3]}, -1, 1); };
    Case bench({"etbridge::rotary.out", {x, table(), table(), sizes[3], interleaved}, {x.blank()}},
               "x * a[1] + turn(x) * a[2]");
    bench.pytorch_setup =
        interleaved ? "turn = lambda x: torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)"
                    : "turn = lambda x: torch.cat([-x.chunk(2, -1)[1], x.chunk(2, -1)[0]], -1)";
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  add_rotary({1, 9, 1, 64}, false);
  for (bool interleaved : {false, true}) add_rotary({1, 9, 256, 64}, interleaved);
  // Steps of decoding, and one of SmolLM2 with its cache half filled.
  for (ScalarType cache : {f32, e4m3fn}) add_attention({8, 8, 1, 2048, 64, false, {}, f32, cache});
  add_attention({32, 8, 1, 2048, 128});
  add_attention({9, 3, 1, 1024, 64, false, 512});
  // The layers of MiniLM, GPT-2, DINOv2 and Whisper.
  add_attention({12, 12, 128, 128, 32, false, 120});
  add_attention({12, 12, 128, 128, 64});
  add_attention({12, 12, 128, 128, 64, true});
  add_attention({6, 6, 257, 257, 64});
  for (bool inside : {false, true}) {
    add_attention({6, 6, 1500, 1500, 64, false, {}, f32, f32, inside});
  }
  for (ScalarType dtype : {f32, f16, bf16}) {
    add_attention({8, 2, 512, 512, 128, true, {}, dtype, dtype});
  }
}
