#include <algorithm>
#include <cmath>
#include <cstring>

#include "fuzz.h"

namespace fuzz {
namespace {

// Whether ExecuTorch can count the elements, and there are few enough.
bool affordable(const Sizes& sizes) {
  int64_t count = 1;
  for (int32_t size : sizes) {
    if (__builtin_mul_overflow(count, size, &count)) return false;
  }
  return sizes.size() <= 18 && count <= int64_t{kMostElements};
}

// Has the elements of `old`, repeated or cut short. It is `old` if the sizes are too large.
Tensor remade(const Tensor& old, ScalarType dtype, const Sizes& sizes, Order order) {
  if (!affordable(sizes)) return old;
  if (order.size() != sizes.size()) order.clear();
  const Tensor made(dtype, sizes, order);
  const size_t kept = std::min(old.numel(), made.numel());
  if (kept == 0) return made;
  if (dtype != old.dtype()) {
    std::vector<double> values = old.values();
    values.resize(kept);
    return Tensor::of(dtype, sizes, values, order);
  }
  Bytes bytes = old.logical_bytes();
  bytes.resize(kept * size_of(dtype));
  made.set_logical_bytes(bytes);
  return made;
}

Tensor resized(const Tensor& old, const Sizes& sizes) {
  return remade(old, old.dtype(), sizes, old.order());
}

class Varier {
 public:
  Varier(Call& call, Choices& choices) : call_(call), choices_(choices) {}

  void step() {
    using Step = void (Varier::*)();
    static const std::vector<Step> kSteps = {
        &Varier::resize_all, &Varier::resize_all, &Varier::resize_all, &Varier::reorder,
        &Varier::reorder,    &Varier::reorder,    &Varier::refill,     &Varier::refill,
        &Varier::retype_all, &Varier::retype_one, &Varier::add_dims,   &Varier::drop_dim,
        &Varier::edit_arg,   &Varier::edit_arg,   &Varier::resize_one, &Varier::replace_arg};
    (this->*choices_.pick(kSteps))();
  }

 private:
  template <class T>
  std::vector<T*> args_of_type() {
    std::vector<T*> found;
    for (Arg& arg : call_.args) {
      if (T* value = std::get_if<T>(&arg.value)) found.push_back(value);
    }
    return found;
  }

  std::vector<Tensor*> tensors() { return call_.places(); }

  int32_t size() {
    if (choices_.one_in(16)) return choices_.pick<int32_t>({0, 0, 0, 65536, 1 << 30, INT32_MAX});
    if (choices_.one_in(8)) return (16 << choices_.below(11)) + choices_.below(3) - 1;
    return 1 + choices_.below(choices_.pick<size_t>({4, 20, 70, 256}));
  }

  ScalarType dtype() {
    if (choices_.one_in(4)) return static_cast<ScalarType>(choices_.below(30));
    return choices_.pick(choices_.one_in(2) ? kStockReals : kFloats);
  }

  int64_t integer() {
    if (!choices_.one_in(4)) return static_cast<int64_t>(choices_.below(9)) - 3;
    if (choices_.one_in(2)) return choices_.one_in(4) ? -size() : size();
    const uint64_t near_power = (uint64_t{1} << choices_.below(64)) + choices_.below(3) - 1;
    return choices_.one_in(2) ? -near_power : near_power;
  }

  double real() {
    if (choices_.one_in(2)) return std::ldexp(choices_.below(256) - 99.0, choices_.below(24) - 16);
    return choices_.pick<double>({0, -0.0, 0.5, 1, -1, 1e-45, 1e-40, 5e-324, 65520, 0x1p31, -0x1p31,
                                  0x1p63, 3e38, 1e300, INFINITY, -INFINITY, NAN});
  }

  // Equal sizes are mostly equal for a reason, so they change together.
  void resize_all() {
    const Sizes chosen = choices_.pick(tensors())->sizes();
    if (chosen.empty()) return;
    const int32_t from = choices_.pick(chosen), to = size();
    for (Tensor* tensor : tensors()) {
      Sizes sizes = tensor->sizes();
      std::replace(sizes.begin(), sizes.end(), from, to);
      *tensor = resized(*tensor, sizes);
    }
    const auto lists_sizes = [&](const char* name) { return contains(call_.op, name); };
    const auto names = {"affine", "::full.", "::expand", "::split", "layer_norm"};
    if (std::none_of(names.begin(), names.end(), lists_sizes)) return;
    for (Ints* sizes : args_of_type<Ints>()) std::replace(sizes->begin(), sizes->end(), from, to);
  }

  void resize_one() {
    Tensor& tensor = *choices_.pick(tensors());
    Sizes sizes = tensor.sizes();
    if (!sizes.empty()) sizes[choices_.below(sizes.size())] = size();
    tensor = resized(tensor, sizes);
  }

  void add_dims() {
    const size_t rank = tensors()[0]->rank(), at = choices_.below(rank + 1);
    Sizes added = {size()};
    if (choices_.one_in(4)) added.resize(choices_.below(17), 1 + choices_.below(2));
    for (Tensor* tensor : tensors()) {
      Sizes sizes = tensor->sizes();
      if (sizes.size() != rank) continue;
      sizes.insert(sizes.begin() + at, added.begin(), added.end());
      *tensor = resized(*tensor, sizes);
    }
    for (Ints* list : args_of_type<Ints>()) {
      if (list->size() != rank) continue;
      if (contains(call_.op, "affine")) list->insert(list->begin() + at, added.size(), 1);
      if (!contains(call_.op, "permute")) continue;
      const Order dims = choices_.random().order(rank + added.size());
      list->assign(dims.begin(), dims.end());
    }
  }

  void drop_dim() {
    Tensor& tensor = *choices_.pick(tensors());
    Sizes sizes = tensor.sizes();
    if (!sizes.empty()) sizes.erase(sizes.begin() + choices_.below(sizes.size()));
    tensor = resized(tensor, sizes);
  }

  void reorder() {
    Tensor& tensor = *choices_.pick(tensors());
    tensor = tensor.in_order(choices_.random().order(tensor.rank()));
    if (&tensor != &call_.outs[0] || !contains(call_.op, "dim_order")) return;
    call_.args[2] = tensor.order();
  }

  void retype_all() {
    const ScalarType from = choices_.pick(tensors())->dtype(), to = dtype();
    for (Tensor* tensor : tensors()) {
      if (tensor->dtype() == from) *tensor = remade(*tensor, to, tensor->sizes(), tensor->order());
    }
    // An argument that states a dtype comes after those that could be mistaken for one.
    const std::vector<int64_t*> codes = args_of_type<int64_t>();
    const auto states_it = [&](int64_t* code) { return *code == static_cast<int64_t>(from); };
    const auto stated = std::find_if(codes.rbegin(), codes.rend(), states_it);
    if (stated != codes.rend()) **stated = static_cast<int64_t>(to);
  }

  void retype_one() {
    Tensor& tensor = *choices_.pick(tensors());
    tensor = remade(tensor, dtype(), tensor.sizes(), tensor.order());
  }

  void refill() {
    Tensor& tensor = *choices_.pick(tensors());
    const ScalarType dtype = tensor.dtype();
    Random random = choices_.random();
    if (choices_.one_in(3)) {
      tensor = random.noise(dtype, tensor.sizes(), tensor.order());
    } else if (choices_.one_in(2)) {
      tensor = random.tensor(dtype, tensor.sizes(), tensor.order());
    } else if (tensor.numel() > 0) {
      tensor = tensor.shifted(0);
      store(dtype, tensor.data() + choices_.below(tensor.numel()) * size_of(dtype), real());
    }
  }

  void edit_arg() {
    auto& value = call_.args[choices_.below(call_.args.size())].value;
    if (auto* flag = std::get_if<bool>(&value)) *flag = !*flag;
    if (auto* number = std::get_if<int64_t>(&value)) *number = integer();
    if (auto* number = std::get_if<double>(&value)) *number = real();
    if (auto* list = std::get_if<Doubles>(&value); list && !list->empty()) {
      (*list)[choices_.below(list->size())] = real();
    }
    if (auto* list = std::get_if<Tensors>(&value)) edit_list(*list);
    if (auto* list = std::get_if<OptionalTensors>(&value)) {
      edit_list(*list);
      if (choices_.one_in(2)) list->emplace(list->begin() + choices_.below(list->size() + 1));
    }
    if (auto* list = std::get_if<Ints>(&value)) {
      if (list->empty() || choices_.one_in(3)) list->resize(choices_.below(list->size() + 3));
      if (choices_.one_in(32)) list->resize(choices_.below(40));
      if (!list->empty()) (*list)[choices_.below(list->size())] = integer();
    }
  }

  // Drops an item, or repeats one.
  template <class List>
  void edit_list(List& list) {
    if (list.empty()) return;
    const size_t at = choices_.below(list.size());
    const auto item = list[at];
    choices_.one_in(2) ? list.erase(list.begin() + at) : list.insert(list.begin() + at, item);
  }

  void replace_arg() {
    const Tensor tensor = *choices_.pick(tensors());
    // A tensor is copied, since it may be an out.
    call_.args[choices_.below(call_.args.size())] =
        choices_.pick<Arg>({none, none, none, true, integer(), dtype(), real(), "SYMMETRIC",
                            "\xff%s%n", Ints{}, Ints{integer()}, Doubles{1}, Bools{true},
                            tensor.shifted(0), Tensors{}, MixedInts{{0, none}}});
  }

  Call& call_;
  Choices& choices_;
};

}  // namespace

Call vary(Call call, Choices& choices) {
  Varier varier(call, choices);
  for (size_t steps = choices.below(7); steps > 0; steps--) varier.step();
  // A stand-in follows its argument, which it can only if that is still a tensor.
  const std::vector<size_t> updated = call.updated();
  for (size_t i = 0; i < updated.size(); i++) {
    Arg& arg = call.args[updated[i]];
    if (!arg.tensor()) arg = call.outs[i];
    call.outs[i] = *arg.tensor();
  }
  if (choices.one_in(8) || !updated.empty()) return call.with_blank_outs();

  // Only the kernel knows the sizes of the result, so the outs get room for it to resize them.
  size_t room = 1024;
  for (const Tensor& tensor : call.tensors()) room = std::max(room, 4 * tensor.numel());
  for (Tensor& out : call.outs) {
    Sizes sizes(out.rank(), 1);
    if (!sizes.empty()) sizes.back() = std::min(room, kMostElements);
    out = Tensor(out.dtype(), sizes, out.order(), Dynamism::DYNAMIC_BOUND);
  }
  return call;
}

}  // namespace fuzz
