// Arithmetic, functions, comparison and selection.
#include <cmath>

#include "driver/bench.h"

using namespace bench;

namespace {

const Sizes kActivations = {128, 1536}, kScores = {1, 12, 128, 128}, kImage = {1, 64, 56, 56};

// `op` of a random tensor and of `rest`. The out has the tensor's dtype, or `result`.
void add_unary(const std::string& op, const std::string& pytorch, std::vector<Arg> rest = {},
               ScalarType dtype = f32, std::optional<ScalarType> result = {}) {
  std::string label = op.substr(0, op.find('.')) + " " + describe(dtype, kActivations);
  for (const Arg& arg : rest) label += " " + describe(arg);
  add("math", label, [=](Random& random) {
    std::vector<Arg> args = rest;
    args.insert(args.begin(), random.tensor(dtype, kActivations));
    Case bench({"aten::" + op, args, {Tensor(result.value_or(dtype), kActivations)}}, pytorch);
    bench.tolerance = dtype == bf16 ? Tolerance{1e-2, 1e-2} : Tolerance{1e-5, 1e-5};
    return bench;
  });
}

void add_binary(const std::string& name, ScalarType dtype, Sizes sizes, Sizes other) {
  add("math", name + " " + describe(dtype, sizes) + " " + describe(dtype, other),
      [=](Random& random) {
        std::vector<Arg> args = {random.tensor(dtype, sizes), random.tensor(dtype, other)};
        if (name == "add") args.push_back(1);
        Case bench({"aten::" + name + ".out", args, {Tensor(dtype, sizes)}},
                   "torch." + name + "(x, a[1], out=out)");
        if (name == "atan2") bench.tolerance = Tolerance{1e-6, 1e-6};
        return bench;
      });
}

void add_where(Sizes condition, Sizes other) {
  add("math", "where " + describe(boolean, condition) + " else " + describe(f32, other),
      [=](Random& random) {
        return Case({"aten::where.self_out",
                     {random.tensor(boolean, condition), random.tensor(f32, kScores),
                      random.tensor(f32, other)},
                     {Tensor(f32, kScores)}},
                    "torch.where(*a, out=out)");
      });
}

}  // namespace

BENCHMARKS() {
  add_binary("add", f32, kActivations, {1536});
  add_binary("add", i64, kActivations, kActivations);
  add_binary("mul", f32, kImage, {1, 64, 1, 1});
  add_binary("mul", bf16, kActivations, kActivations);
  add_binary("div", f32, kActivations, {128, 1});
  add_binary("atan2", f32, kActivations, kActivations);
  add_unary("mul.Scalar_out", "torch.mul(*a, out=out)", {0.125});
  for (double exponent : {2.0, 3.0, -0.5, 1.7}) {
    add_unary("pow.Tensor_Scalar_out", "torch.pow(*a, out=out)", {exponent});
  }
  add_unary("leaky_relu.out", "torch.ops.aten.leaky_relu.out(*a, out=out)", {0.1});
  add_unary("elu.out", "torch.ops.aten.elu.out(*a, out=out)", {1, 1, 1});
  add_unary("clamp.out", "torch.clamp(*a, out=out)", {-1.0, 1.0});

  for (const std::string name :
       {"exp", "expm1", "log", "log1p", "log10", "sin", "tanh", "sigmoid", "erf", "floor"}) {
    add_unary(name + ".out", "torch." + name + "(x, out=out)");
  }
  add_unary("sigmoid.out", "torch.sigmoid(x, out=out)", {}, bf16);
  for (const char* form : {"none", "tanh"}) {
    add_unary("gelu.out", "torch.nn.functional.gelu(x, approximate=a[1], out=out)", {form});
  }

  add_unary("eq.Scalar_out", "torch.eq(*a, out=out)", {-double{INFINITY}}, f32, boolean);
  add_unary("logical_not.out", "torch.logical_not(x, out=out)", {}, boolean);
  add_unary("full_like.out", "out.fill_(0)", {0, none});
  add("math", "x * cos + y * sin " + describe(f32, kScores), [](Random& random) {
    const Tensor x = random.tensor(f32, kScores), y = random.tensor(f32, kScores);
    const Tensor cos = random.tensor(f32, {128, 128}), sin = random.tensor(f32, {128, 128});
    const Ints steps{2, 0, 1, 2, 2, 3, 0, 4, 5};
    return Case(
        {"etbridge::elementwise.out", {Tensors{x, cos, y, sin}, Doubles{}, steps}, {x.blank()}},
        "torch.add(x[0] * x[1], x[2] * x[3], out=out)");
  });
  add_where({1, 1, 128, 128}, {});
  add_where({1, 12, 128, 1}, kScores);
}
