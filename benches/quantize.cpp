// Quantizing and dequantizing, choosing scales, and embeddings.
#include "driver/bench.h"

using namespace bench;

namespace {

const std::string kDecomposed = "quantized_decomposed::";
const char* const kImports =
    "import torch.ao.quantization.fx._decomposed\n"
    "from casefile import DTYPES\n"
    "Q, dtypes = torch.ops.quantized_decomposed, list(DTYPES.values())\n";

// With so few elements, PyTorch's time would be Python's.
bool is_tiny(const Tensor& x) { return x.numel() <= 16; }

struct Pair {
  Sizes sizes;
  ScalarType real = f32, stored = i8;
  Order order = {};
  // How many elements the tensors start past a cache line.
  size_t offset = 0;
};

// Adds a case each way. `make` gets the verb, the input and the out.
template <class Make>
void add_both_ways(const char* family, const Pair& pair, const std::string& detail, Make make) {
  for (const std::string verb : {"quantize", "dequantize"}) {
    const auto [from, to] =
        verb == "quantize" ? std::pair(pair.real, pair.stored) : std::pair(pair.stored, pair.real);
    const std::string label = verb + " " + describe(from, pair.sizes, pair.order) + " to " +
                              name_of(to) + detail + (pair.offset ? ", unaligned" : "");
    add(family, label, [=, from = from, to = to](Random& random) {
      const Tensor x =
          random.tensor(from, pair.sizes, pair.order).shifted(pair.offset * size_of(from));
      return make(random, verb, x,
                  Tensor(to, pair.sizes, pair.order).shifted(pair.offset * size_of(to)));
    });
  }
}

void add_per_tensor(const char* family, const Pair& pair) {
  add_both_ways(family, pair, "",
                [=](Random&, const std::string& verb, const Tensor& x, const Tensor& out) {
                  const int low = pair.stored == u8 ? 0 : -128;
                  Case bench({kDecomposed + verb + "_per_tensor.out",
                              {x, 0.05, 3, low, low + 255, pair.stored},
                              {out}});
                  if (verb == "dequantize") bench.call.args.push_back(none);
                  bench.integer_slack = 1;
                  if (is_tiny(x) || pair.real == f64) return bench;
                  if (pair.real == f32 && size_of(pair.stored) == 1) {
                    bench.xnnpack = xnnpack::convert(x, out, 0.05, 3);
                  }
                  bench.pytorch_setup = kImports;
                  bench.pytorch = "Q." + verb + "_per_tensor(*a[:5], dtypes[a[5]])";
                  return bench;
                });
}

void add_per_channel(const char* family, const Pair& pair, int axis) {
  const std::string detail = ", axis " + std::to_string(axis);
  add_both_ways(family, pair, detail,
                [=](Random& random, const std::string& verb, const Tensor& x, const Tensor& out) {
                  const Sizes channels = {pair.sizes[axis]};
                  Case bench({kDecomposed + verb + "_per_channel.out",
                              {x, random.uniform(f64, channels, 0.01, 1),
                               random.uniform(i64, channels, -9, 9), axis, -128, 127, pair.stored},
                              {out}});
                  if (verb == "dequantize") bench.call.args.push_back(none);
                  bench.stock_is_wrong = !pair.order.empty();
                  bench.integer_slack = 1;
                  bench.pytorch_setup = kImports + std::string("scales = a[1].float()");
                  if (!is_tiny(x))
                    bench.pytorch = "Q." + verb + "_per_channel(x, scales, *a[2:6], dtypes[a[6]])";
                  return bench;
                });
}

Sizes counts_of(Sizes sizes, const Ints& block) {
  for (size_t dim = 0; dim < sizes.size(); dim++) sizes[dim] /= block[dim];
  return sizes;
}

// torchao is no dependency of the benchmark, so its formulas are written out over these views.
std::string block_views(const Sizes& sizes, const Ints& block) {
  const Sizes counts = counts_of(sizes, block);
  return "split = " + describe(Ints{counts[0], block[0], counts[1], block[1]}) +
         "\nblocks = x.view(split)\nper_block = lambda t: t.view(split[0], 1, split[2], 1)\n";
}

void add_blockwise(const char* family, const Pair& pair, const Ints& block) {
  add_both_ways(family, pair, ", blocks " + describe(block),
                [=](Random& random, const std::string& verb, const Tensor& x, const Tensor& out) {
                  const Sizes counts = counts_of(pair.sizes, block);
                  const Tensor scales = random.uniform(pair.real, counts, 0.01, 1);
                  const bool up = verb == "quantize";
                  if (is_float8(pair.stored)) {
                    Case bench({"torchao::" + verb + "_affine_float8_non_decomposed.out",
                                {x, scales, out.dtype()},
                                {out}},
                               up ? "(blocks.float() / s).clamp(-top, top).to(out.dtype)"
                                  : "(blocks.float() * s).to(out.dtype)");
                    bench.pytorch_setup = block_views(pair.sizes, block) +
                                          "s, top = per_block(a[1]), torch.finfo(out.dtype).max";
                    return bench;
                  }
                  Case bench(
                      {"torchao::" + verb + "_affine.out",
                       {x, block, scales, random.uniform(i8, counts, -8, 7), i8, none, none},
                       {out}},
                      up ? "((blocks * (1.0 / s)).round() + z).clamp(-128, 127).to(out.dtype)"
                         : "(blocks.to(out.dtype) - z) * s");
                  if (!up) bench.call.args.push_back(pair.real);
                  bench.pytorch_setup =
                      block_views(pair.sizes, block) + "s, z = per_block(a[2]), per_block(a[3])";
                  return bench;
                });
}

void add_groups(const char* family, const Pair& pair, int32_t group, ScalarType zero_dtype) {
  const std::string detail =
      ", groups of " + std::to_string(group) + ", " + name_of(zero_dtype) + " zero points";
  add_both_ways(family, pair, detail,
                [=](Random& random, const std::string& verb, const Tensor& x, const Tensor& out) {
                  const Sizes counts = counts_of(pair.sizes, {1, group});
                  Case bench({kDecomposed + verb + "_per_channel_group.out",
                              {x, random.uniform(pair.real, counts, 0.01, 1),
                               random.uniform(zero_dtype, counts, -8, 7), -8, 7, i8, group},
                              {out}});
                  const bool up = verb == "quantize";
                  if (!up) bench.call.args.push_back(pair.real);
                  bench.pytorch_setup = kImports;
                  bench.pytorch = "Q." + verb + "_per_channel_group(*a[:5], torch.int8, a[6]" +
                                  (up ? ")" : ", out.dtype)");
                  return bench;
                });
}

void add_choices(const char* family, const Sizes& sizes) {
  for (const bool tokens : {true, false}) {
    const std::string label = tokens ? "choose per token " : "choose per tensor ";
    add(family, label + describe(f32, sizes), [=](Random& random) {
      const Tensor x = random.tensor(f32, sizes);
      const Sizes counts = tokens ? Sizes{sizes[0], 1} : Sizes{1};
      const Tensors outs = {Tensor(f64, counts), Tensor(i64, counts)};
      Case bench(
          tokens ? Call{kDecomposed + "choose_qparams_per_token_asymmetric.out", {x, i8}, outs}
                 : Call{kDecomposed + "choose_qparams.Tensor_out", {x, -128, 127, 1e-7, i8}, outs});
      bench.tolerance = Tolerance{1e-6, 0};
      bench.integer_slack = 1;
      bench.pytorch_setup = kImports;
      if (is_tiny(x)) return bench;
      bench.pytorch = tokens ? "Q.choose_qparams_per_token_asymmetric(x, torch.int8)"
                             : "Q.choose_qparams.tensor(*a[:4], torch.int8)";
      return bench;
    });
  }
}

void add_affine_choice(const char* family, const Sizes& sizes, const Ints& block) {
  add(family, "choose " + describe(f32, sizes) + ", blocks " + describe(block),
      [=](Random& random) {
        const Sizes counts = counts_of(sizes, block);
        Case bench(
            {"torchao::choose_qparams_affine.out",
             {random.tensor(f32, sizes), "ASYMMETRIC", block, i8, none, none, none, f32, i8, true},
             {Tensor(f32, counts), Tensor(i8, counts)}},
            "choose(blocks.amin((1, 3)).clamp(max=0), blocks.amax((1, 3)).clamp(min=0))");
        bench.pytorch_setup = block_views(sizes, block) +
                              "def choose(low, high):\n"
                              "  scale = (high - low) / 255\n"
                              "  return scale, (-128 - (low / scale).round()).clamp(-128, 127)";
        return bench;
      });
}

void add_embedding(const char* family, int bits, int32_t tokens, int32_t width, int32_t group) {
  const std::string name =
      bits == 8 ? "embedding_byte" : "embedding_" + std::to_string(bits) + "bit";
  add(family, name + " " + describe(f32, {tokens, width}) + ", groups of " + std::to_string(group),
      [=](Random& random) {
        const int32_t rows = 1000, groups = width / group;
        const Tensor out(f32, {tokens, width});
        Case bench({kDecomposed + name + ".out",
                    {random.noise(u8, {rows, width * bits / 8}), random.tensor(f32, {rows, groups}),
                     none, 0, 1, random.uniform(i64, {tokens}, 0, rows - 1)},
                    {out}});
        bench.traffic = out.nbytes() + tokens * (width * bits / 8 + groups * 4 + 8);
        return bench;
      });
}

}  // namespace

BENCHMARKS() {
  const Sizes tokens = {128, 768}, weight = {768, 768}, features = {1, 64, 56, 56};

  add_per_tensor("quantize", {features});
  add_per_tensor("quantize", {{2048, 2048}, f32, u8});
  add_per_channel("quantize", {weight}, 0);
  add_per_channel("quantize", {weight}, 1);
  add_per_channel("quantize", {features, f32, i8, kChannelsLast}, 1);
  add_blockwise("quantize", {weight}, {1, 32});
  add_blockwise("quantize", {tokens}, {1, 768});
  add_blockwise("quantize", {tokens, f32, e4m3fn}, {1, 768});
  add_blockwise("quantize", {weight, bf16, e5m2}, {128, 128});
  add_groups("quantize", {weight}, 32, i32);
  add_choices("quantize", tokens);
  add_affine_choice("quantize", tokens, {1, 768});
  for (int bits : {8, 4, 2}) add_embedding("quantize", bits, 128, 768, 32);

  add_per_tensor("awkward", {tokens, f32, i8, {}, 1});
  add_per_tensor("awkward", {tokens, f16});
  add_per_tensor("awkward", {tokens, f64});
  add_per_tensor("awkward", {tokens, f32, i16});
  add_per_tensor("awkward", {tokens, f32, i32});
  add_per_channel("awkward", {{1, 3, 224, 224}, f32, i8, kChannelsLast}, 1);
  add_per_channel("awkward", {{960, 1, 3, 3}}, 0);
  add_per_channel("awkward", {{8, 512, 7, 7}}, 1);
  add_per_channel("awkward", {{8192, 2}}, 0);
  add_per_channel("awkward", {{16, 4099}}, 1);
  add_per_channel("awkward", {{1000}, f32, i32}, 0);
  add_blockwise("awkward", {tokens, bf16}, {1, 32});
  add_groups("awkward", {weight}, 32, i8);
  add_choices("awkward", {8192, 3});
  add_affine_choice("awkward", weight, {1, 32});
  add_affine_choice("awkward", weight, {768, 1});
  add_embedding("awkward", 4, 1024, 4, 4);
  add_embedding("awkward", 8, 1024, 3, 1);

  add_per_tensor("tiny", {{4}});
  add_per_channel("tiny", {{2, 2}}, 0);
  add_per_channel("tiny", {{2, 2}}, 1);
  add_choices("tiny", {2, 2});
  add_embedding("tiny", 4, 1, 4, 4);
}
