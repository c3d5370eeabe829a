// Moving and indexing, in the shapes that language and image models have.
#include "driver/bench.h"

using namespace bench;

namespace {

const Sizes kFeatures = {1, 64, 56, 56}, kCache = {1, 3, 1024, 64};

// The arguments after the first.
using Rest = std::function<std::vector<Arg>(Random&)>;

Rest just(std::vector<Arg> args) {
  return [args](Random&) { return args; };
}

void add_move(const std::string& op, const std::string& what, const Sizes& from, Rest rest,
              const Sizes& to, const std::string& pytorch, const Order& order = {}) {
  const std::string label = op.substr(0, op.find('.')) + " " + describe(f32, from, order);
  add("move", label + " " + what, [=](Random& random) {
    std::vector<Arg> args = rest(random);
    args.insert(args.begin(), random.tensor(f32, from, order));
    const Tensor out(f32, to, order);
    Case bench({"aten::" + op, args, {out}}, pytorch);
    bench.traffic = 2 * out.nbytes();
    if (op.find("bilinear") != op.npos) bench.tolerance = Tolerance{1e-5, 1e-5};
    return bench;
  });
}

void add_cat(const Sizes& sizes, int dim) {
  add("move", "cat of two " + describe(f32, sizes) + " along " + describe(dim),
      [=](Random& random) {
        Sizes joined = sizes;
        joined[dim] *= 2;
        const Tensors pair = {random.tensor(f32, sizes), random.tensor(f32, sizes)};
        return Case({"aten::cat.out", {pair, dim}, {Tensor(f32, joined)}},
                    "torch.cat(x, a[1], out=out)");
      });
}

// `index` along `dim`, and all of the dimensions before it.
OptionalTensors along(size_t dim, const Tensor& index) {
  OptionalTensors indices(dim);
  indices.push_back(index);
  return indices;
}

// What a reflection pad of one on each side is decomposed into.
Tensor reflected(int32_t size) {
  Doubles indices;
  for (int32_t i = -1; i <= size; i++) indices.push_back(i < size ? std::abs(i) : size - 2);
  return Tensor::of(i64, {size + 2}, indices);
}

void add_copies() {
  const std::string expand = "out.copy_(x.expand(a[1]))";
  const Sizes heads = {1, 3, 3, 1024, 64};
  add_move("expand_copy.out", "over heads", {1, 3, 1, 1024, 64}, just({heads, false}), heads,
           expand);
  add_move("expand_copy.out", "along rows", {1, 64, 56, 1}, just({kFeatures, false}), kFeatures,
           expand);
  add_move("repeat.out", "2 by 2", kFeatures, just({Ints{1, 1, 2, 2}}), {1, 64, 112, 112},
           "x.repeat(a[1])");
  add_move("flip.out", "of rows", kFeatures, just({Ints{3}}), kFeatures, "x.flip(a[1])");
  add_move("slice_copy.Tensor_out", "by 2", kFeatures, just({3, 0, none, 2}), {1, 64, 56, 28},
           "out.copy_(x[..., ::2])");
  add_move("slice_copy.Tensor_out", "half of rows", kCache, just({3, 32, none, 1}),
           {1, 3, 1024, 32}, "out.copy_(x[..., 32:])");
  add_cat(kFeatures, 1);
  add_cat(kCache, 3);
  add("move", "split f32[128,2304] in three", [](Random& random) {
    const Tensor out(f32, {128, 768});
    return Case({"aten::split_with_sizes_copy.out",
                 {random.tensor(f32, {128, 2304}), Ints{768, 768, 768}, 1},
                 {out, out.blank(), out.blank()}},
                "torch.split_with_sizes_copy(x, a[1], 1, out=outs) or outs");
  });
}

void add_lookups() {
  const auto tokens = [](Random& random) {
    return std::vector<Arg>{random.uniform(i64, {1, 128}, 0, 7999), -1, false, false};
  };
  add_move("embedding.out", "128 tokens", {8000, 384}, tokens, {1, 128, 384},
           "torch.embedding(x, a[1])");
  const auto channels = [](Random& random) {
    return std::vector<Arg>{1, random.uniform(i64, kFeatures, 0, 63), false};
  };
  add_move("gather.out", "of channels", kFeatures, channels, kFeatures,
           "torch.gather(x, 1, a[2], out=out)");
  const std::string index = "torch.ops.aten.index(x, a[1])";
  add_move("index.Tensor_out", "rows", kFeatures, just({along(2, reflected(56))}), {1, 64, 58, 56},
           index);
  add_move("index.Tensor_out", "columns", kFeatures, just({along(3, reflected(56))}),
           {1, 64, 56, 58}, index);
  const auto grid = [](Random& random) {
    OptionalTensors indices = along(2, random.uniform(i64, {16, 1}, 0, 36));
    indices.push_back(random.uniform(i64, {16}, 0, 36));
    return std::vector<Arg>{indices};
  };
  add_move("index.Tensor_out", "a grid", {1, 384, 37, 37}, grid, {1, 384, 16, 16}, index);
  add("move", "index_put_ f32[1,3,1024,64] one position", [](Random& random) {
    const Tensor cache = random.tensor(f32, kCache), row = random.tensor(f32, {1, 3, 1, 64});
    Case bench({"aten::index_put_",
                {cache, along(2, Tensor::of(i64, {1}, {500})), row, false},
                {cache.blank()}},
               "torch.ops.aten.index_put_(out, a[1], a[2])");
    bench.traffic = 2 * row.nbytes();
    return bench;
  });
}

void add_upsampling(const Order& order) {
  const Sizes doubled = {1, 64, 112, 112};
  const Doubles twice = {2, 2};
  add_move("upsample_nearest2d.vec_out", "by 2", kFeatures, just({none, twice}), doubled,
           "torch.ops.aten.upsample_nearest2d.out(x, [112, 112], out=out)", order);
  add_move("upsample_bilinear2d.vec_out", "by 2", kFeatures, just({none, false, twice}), doubled,
           "torch.ops.aten.upsample_bilinear2d.out(x, [112, 112], False, out=out)", order);
}

}  // namespace

BENCHMARKS() {
  add_copies();
  add_lookups();
  add_upsampling({});
  add_upsampling(kChannelsLast);
}
