// The math family, for calls whose tensors have one dtype. Promotion is left to the reference
// cases.
#include <algorithm>
#include <map>

#include "oracle.h"

namespace fuzz {
namespace {

// Of the elements of a call's first three arguments. One that is absent or no number is NaN.
using Formula = double (*)(double, double, double);
#define FORMULA(result)                                                                           \
  []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { \
    return result;                                                                                \
  }

// Whether a quotient that is rounded down is less than one that is rounded towards zero.
bool wraps(double a, double b) { return std::fmod(a, b) != 0 && (a < 0) != (b < 0); }

const std::map<std::string, Formula> kFormulas = {
    {"abs", FORMULA(std::fabs(a))},
    {"add", FORMULA(a + c * b)},
    {"atan2", FORMULA(std::atan2(a, b))},
    {"ceil", FORMULA(std::ceil(a))},
    {"cos", FORMULA(std::cos(a))},
    {"div", FORMULA(a / b)},
    {"eq", FORMULA(a == b)},
    {"erf", FORMULA(std::erf(a))},
    {"exp", FORMULA(std::exp(a))},
    {"expm1", FORMULA(std::expm1(a))},
    {"floor", FORMULA(std::floor(a))},
    {"floor_divide", FORMULA(b == 0 ? a / b : std::round((a - std::fmod(a, b)) / b) - wraps(a, b))},
    {"fmod", FORMULA(std::fmod(a, b))},
    {"ge", FORMULA(a >= b)},
    {"gt", FORMULA(a > b)},
    {"isinf", FORMULA(std::isinf(a))},
    {"isnan", FORMULA(std::isnan(a))},
    {"le", FORMULA(a <= b)},
    {"leaky_relu", FORMULA(a > 0 ? a : a * b)},
    {"log", FORMULA(std::log(a))},
    {"log10", FORMULA(std::log10(a))},
    {"log1p", FORMULA(std::log1p(a))},
    {"log2", FORMULA(std::log2(a))},
    {"logical_and", FORMULA(a != 0 && b != 0)},
    {"logical_not", FORMULA(a == 0)},
    {"logical_or", FORMULA(a != 0 || b != 0)},
    {"lt", FORMULA(a < b)},
    {"masked_fill", FORMULA(b != 0 ? c : a)},
    {"maximum", FORMULA(b > a || std::isnan(b) ? b : a)},
    {"minimum", FORMULA(b < a || std::isnan(b) ? b : a)},
    {"mul", FORMULA(a * b)},
    {"ne", FORMULA(a != b)},
    {"neg", FORMULA(-a)},
    {"pow", FORMULA(std::isinf(a) || a == 0 ? NAN : std::pow(a, b))},
    {"reciprocal", FORMULA(1 / a)},
    {"relu", FORMULA(a < 0 ? 0 : a)},
    {"remainder", FORMULA(std::fmod(a, b) + (wraps(a, b) ? b : 0))},
    {"round", FORMULA(std::nearbyint(a))},
    {"rsqrt", FORMULA(1 / std::sqrt(a))},
    {"sigmoid", FORMULA(1 / (1 + std::exp(-a)))},
    {"sign", FORMULA((a > 0) - (a < 0))},
    {"sin", FORMULA(std::sin(a))},
    {"sqrt", FORMULA(std::sqrt(a))},
    {"sub", FORMULA(a - c * b)},
    {"tanh", FORMULA(std::tanh(a))},
    {"trunc", FORMULA(std::trunc(a))},
    {"where", FORMULA(a != 0 ? b : c)},
};

// Whether nothing is rounded or wrapped on its way to the formula, nor twice on its way out.
bool is_plain(const Call& call, const std::string& name) {
  const Tensor* first = call.args[name == "where"].tensor();
  if (!first || part_of(first->dtype()) != first->dtype() || is_float8(first->dtype()))
    return false;
  const ScalarType dtype = first->dtype(), out = call.outs[0].dtype();
  for (size_t i = 0; i < call.args.size(); i++) {
    if ((name == "where" && i == 0) || (name == "masked_fill" && i == 1)) continue;
    if (const Tensor* tensor = call.args[i].tensor()) {
      if (tensor->dtype() != dtype) return false;
    } else if (const Doubles number = numbers(call.args[i]); !number.empty()) {
      const bool promotes = arg_as<double>(call, i) ? !is_float(dtype) : dtype == boolean;
      if (promotes || Tensor::of(dtype, {}, number).values() != number) return false;
    }
  }
  return out == dtype || out == boolean;
}

// A step of a chain. One that f32 rounds exactly has no slack, and only such a one is built upon.
Element naive_step(int64_t code, Element a, Element b) {
  static const char* const kNames[] = {
      "add",  "sub",   "mul",        "div", "maximum", "minimum", "neg",     "abs", "exp",  "log",
      "sqrt", "rsqrt", "reciprocal", "sin", "cos",     "tanh",    "sigmoid", "erf", "gelu", "gelu"};
  const std::string name = kNames[code];
  if (a.slack != 0 || b.slack != 0) return kUnknown;
  if (name == "gelu") {
    const double x = a.value, cubic = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    const double value = x * (1 + (code == 18 ? std::erf(x / M_SQRT2) : std::tanh(cubic))) / 2;
    return std::fabs(x) < 1e12 ? Element{value, 1e-6 * (1 + std::fabs(value))} : kUnknown;
  }
  const double value = kFormulas.at(name)(a.value, b.value, 1);
  if (code < 8 || name == "sqrt" || name == "reciprocal") return {static_cast<float>(value)};
  return std::fabs(value) < 1e38 ? Element{value, 0x1p-21 * std::fabs(value) + 2e-38} : kUnknown;
}

Result naive_chain(const Call& call) {
  const Tensors& inputs = *arg_as<Tensors>(call, 0);
  const Ints& steps = *arg_as<Ints>(call, 2);
  std::vector<Doubles> elements;
  for (const Tensor& input : inputs) elements.push_back(input.values());
  Result result;
  for (size_t position = 0; position < call.outs[0].numel(); position++) {
    const Ints index = unravel(position, call.outs[0].sizes());
    std::vector<Element> values;
    for (size_t i = 0; i < inputs.size(); i++) {
      values.push_back({broadcast_at(elements[i], inputs[i].sizes(), index)});
    }
    if (const Doubles* given = arg_as<Doubles>(call, 1)) {
      for (double number : *given) values.push_back({static_cast<float>(number)});
    }
    for (size_t at = 0; at < steps.size(); at += 3) {
      const Element a = values[steps[at + 1]], b = steps[at] < 6 ? values[steps[at + 2]] : a;
      values.push_back(naive_step(steps[at], a, b));
    }
    result.push_back(values.back());
  }
  return result;
}

Result naive_range(const Call& call) {
  const double start = numbers(call.args[0])[0], step = numbers(call.args[2])[0];
  const bool of_floats = is_float(call.outs[0].dtype());
  Result result;
  for (size_t index = 0; index < call.outs[0].numel(); index++) {
    const double size = std::fabs(start) + index * std::fabs(step);
    const Element whole =
        size < 0x1p53 ? Element{std::trunc(start) + index * std::trunc(step)} : kUnknown;
    result.push_back(of_floats ? Element{start + index * step, 0x1p-51 * size} : whole);
  }
  return result;
}

}  // namespace

Results naive_math(const Call& call) {
  if (contains(call.op, "::elementwise")) return {naive_chain(call)};
  const std::string name = call.op.substr(6, call.op.find('.') - 6);
  if (name == "arange") return {naive_range(call)};
  const auto formula = kFormulas.find(name);
  // Rounding modes and decimals are left to the reference cases.
  const bool rounds = arg_as<std::string>(call, 2) || contains(call.op, "decimals");
  if (formula == kFormulas.end() || rounds || !is_plain(call, name)) return {};
  Doubles values[3];
  Sizes shapes[3];
  for (size_t i = 0; i < 3; i++) {
    if (i < call.args.size()) values[i] = numbers(call.args[i]);
    if (values[i].empty()) values[i] = {NAN};
    if (i < call.args.size() && call.args[i].tensor()) shapes[i] = call.args[i].tensor()->sizes();
  }
  const Tensor& out = call.outs[0];
  const bool of_floats = is_float(call.args[name == "where"].tensor()->dtype());
  const double epsilon = out.dtype() == f64 ? 0x1p-52 : 0x1p-23;
  Result result;
  for (size_t position = 0; position < out.numel(); position++) {
    const Ints index = unravel(position, out.sizes());
    double x[3];
    bool known = true;
    for (size_t i = 0; i < 3; i++) {
      x[i] = broadcast_at(values[i], shapes[i], index);
      known &= of_floats || !(std::fabs(x[i]) >= 0x1p53);
    }
    const double value = formula->second(x[0], x[1], x[2]);
    // A sum is rounded once, which f64 does not do here. Powers overflow on their way, as
    // PyTorch's.
    const bool is_sum = name == "add" || name == "sub";
    if (is_sum) known &= std::fabs(x[1] * x[2]) < (of_floats ? 1e300 : 0x1p53);
    if (name == "pow") known &= std::fabs(value) > 1e-37 && std::fabs(value) < 1e37;
    const double slack = 4 * epsilon * std::fabs(value) + (out.dtype() == f64 ? 1e-307 : 0x1p-147) +
                         (is_sum ? 0x1p-52 * std::fabs(x[1] * x[2]) : 0);
    result.push_back(known ? Element{value, std::isfinite(value) ? slack : 0} : kUnknown);
  }
  return {result};
}

}  // namespace fuzz
