#include "support/call.h"

#include <etbridge/kernels.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <algorithm>
#include <cstdio>

#include "support/schema.h"

namespace support {
namespace {

namespace runtime = executorch::runtime;

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

template <class Item>
Arg as_arg(const Item& item) {
  return item;
}

Arg as_arg(const std::optional<Tensor>& item) { return item ? Arg(*item) : Arg(none); }

template <class Items>
std::string describe_list(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + describe(as_arg(item));
  return "[" + text + "]";
}

OpFunction search(runtime::Span<const runtime::Kernel> kernels, const std::string& op) {
  for (const runtime::Kernel& kernel : kernels) {
    if (op == kernel.name_) return kernel.op_;
  }
  return nullptr;
}

}  // namespace

std::vector<Tensor*> Arg::places() {
  std::vector<Tensor*> all;
  if (auto* tensor = std::get_if<Tensor>(&value)) all.push_back(tensor);
  if (auto* list = std::get_if<Tensors>(&value)) {
    for (Tensor& item : *list) all.push_back(&item);
  }
  if (auto* list = std::get_if<OptionalTensors>(&value)) {
    for (std::optional<Tensor>& item : *list) {
      if (item) all.push_back(&*item);
    }
  }
  return all;
}

Call Call::with(size_t index, Arg arg) const {
  Call changed = *this;
  if (index < args.size()) {
    changed.args[index] = std::move(arg);
  } else {
    changed.outs.at(index - args.size()) = std::get<Tensor>(arg.value);
  }
  return changed;
}

Call Call::with_blank_outs() const {
  Call changed = *this;
  for (Tensor& out : changed.outs) out = out.blank();
  return changed;
}

Tensors Call::tensors() const {
  Call copy = *this;
  Tensors all;
  for (const Tensor* place : copy.places()) all.push_back(*place);
  return all;
}

std::vector<Tensor*> Call::places() {
  std::vector<Tensor*> all;
  for (Arg& arg : args) {
    for (Tensor* place : arg.places()) all.push_back(place);
  }
  for (Tensor& out : outs) all.push_back(&out);
  return all;
}

std::vector<size_t> Call::updated() const {
  const std::vector<Parameter> parameters = parameters_of(op);
  std::vector<size_t> indices;
  for (size_t i = 0; i < std::min(args.size(), parameters.size()); i++) {
    if (parameters[i].is_updated) indices.push_back(i);
  }
  if (args.size() + outs.size() < parameters.size() + indices.size()) indices.clear();
  return indices;
}

size_t Call::results() const {
  const std::vector<Parameter> parameters = parameters_of(op);
  return outs.size() - (!parameters.empty() && parameters.back().name == "workspace");
}

std::string describe(const Arg& arg) {
  return std::visit(Overloaded{
                        [](std::monostate) { return std::string("none"); },
                        [](bool x) { return std::string(x ? "true" : "false"); },
                        [](int64_t x) { return std::to_string(x); },
                        [](double x) {
                          char text[32];
                          std::snprintf(text, sizeof text, "%#.17g", x);
                          return std::string(text);
                        },
                        [](const std::string& x) { return '"' + x + '"'; },
                        [](const Tensor& x) { return describe(x); },
                        [](const MixedInts& x) { return describe_list(x.items); },
                        [](const auto& items) { return describe_list(items); },
                    },
                    arg.value);
}

std::string describe(const Call& call) {
  std::string text = call.op;
  for (const Arg& arg : call.args) text += " " + describe(arg);
  text += " ->";
  for (const Tensor& out : call.outs) text += " " + describe(out);
  return text;
}

std::string describe(const Outcome& outcome) {
  std::string text = runtime::to_string(outcome.error);
  for (const LogLine& line : outcome.log) text += std::string(" | ") + line.level + " " + line.text;
  return text;
}

Stack::Stack(Call described) : call(std::move(described)) {
  for (const Arg& arg : call.args) slots.push_back(box(arg));
  const std::vector<size_t> updated = call.updated();
  for (size_t i = 0; i < updated.size(); i++) slots[updated[i]] = box(call.outs[i]);
  restore();

  const std::vector<Parameter> parameters = parameters_of(call.op);
  const Parameter last = parameters.empty() ? Parameter{} : parameters.back();
  const bool has_list = last.is_out && last.is_list();
  const Tensors outs(call.outs.begin() + updated.size(), call.outs.end());
  if (has_list) {
    slots.push_back(box(outs));
  } else {
    for (const Tensor& out : outs) slots.push_back(box(out));
  }

  const size_t count = tensor_values.size();
  if (!has_list && outs.size() == 1) {
    slots.push_back(slots.back());
  } else if (!has_list && outs.empty()) {
    // The kernel is to make this the tensor that it updated.
    slots.push_back(box(Tensor(u8, {0})));
  } else {
    slots.push_back(box(outs));
  }
  tensor_values.resize(count);
}

void Stack::restore() const {
  const std::vector<size_t> updated = call.updated();
  for (size_t i = 0; i < updated.size(); i++) {
    const Tensor *initial = call.args[updated[i]].tensor(), &stand_in = call.outs[i];
    if (!initial || initial->data() == stand_in.data()) continue;
    const Error error = runtime::resize_tensor(stand_in.aten(), initial->aten().sizes());
    ET_CHECK_MSG(error == Error::Ok && stand_in.dtype() == initial->dtype(),
                 "%s cannot stand in for %s", describe(stand_in).c_str(),
                 describe(*initial).c_str());
    stand_in.set_logical_bytes(initial->logical_bytes());
  }
}

template <class T, class... Parts>
T* Stack::keep(Parts&&... parts) {
  auto kept = std::make_shared<T>(std::forward<Parts>(parts)...);
  kept_.push_back(kept);
  return kept.get();
}

// Both arrays have a spare item, since ExecuTorch aborts on a null array, even an empty one.
template <class Item, class Items>
EValue Stack::boxed_list(const Items& items, Item placeholder) {
  auto* boxed = keep<std::vector<EValue*>>(items.size() + 1);
  for (size_t i = 0; i < items.size(); i++) (*boxed)[i] = box(as_arg(items[i]));
  // A loaded program has no value at all for a tensor that is absent from a list.
  if constexpr (std::is_same_v<Items, OptionalTensors>) {
    for (size_t i = 0; i < items.size(); i++) (*boxed)[i] = items[i] ? (*boxed)[i] : nullptr;
  }
  auto* unboxed = keep<std::vector<Item>>(items.size() + 1, placeholder);
  return EValue(keep<runtime::BoxedEvalueList<Item>>(boxed->data(), unboxed->data(), items.size()));
}

template <class Item, class Items>
EValue Stack::plain_list(const Items& items) {
  Item* copy = keep<std::unique_ptr<Item[]>>(new Item[items.size()])->get();
  std::copy(items.begin(), items.end(), copy);
  return EValue(keep<executorch::aten::ArrayRef<Item>>(copy, items.size()));
}

EValue* Stack::box(const Arg& arg) {
  EValue* const boxed = &values_.emplace_back(std::visit(
      Overloaded{
          [](std::monostate) { return EValue(); },
          [&](const std::string& x) { return plain_list<char>(x); },
          [&](const Tensor& x) { return EValue(keep<Tensor>(x)->aten()); },
          [&](const Ints& x) { return boxed_list(x, int64_t{0}); },
          [&](const MixedInts& x) { return boxed_list(x.items, int64_t{0}); },
          [&](const Doubles& x) { return plain_list<double>(x); },
          [&](const Bools& x) { return plain_list<bool>(x); },
          [&](const Tensors& x) { return boxed_list(x, executorch::aten::Tensor(nullptr)); },
          [&](const OptionalTensors& x) {
            return boxed_list(x, std::optional<executorch::aten::Tensor>());
          },
          [](auto number) { return EValue(number); },
      },
      arg.value));
  if (arg.tensor()) tensor_values.push_back(boxed);
  return boxed;
}

OpFunction find(Library library, const std::string& op) {
  initialize();
  const OpFunction ours = search(etbridge::kernels(), op);
  if (library == Library::stock) {
    const OpFunction registered = search(runtime::get_registered_kernels(), op);
    return registered == ours ? nullptr : registered;
  }
  if (!ours) return nullptr;
  // The lookup that loading a method makes, which must come to our kernel and not to stock's.
  static const std::vector<runtime::Kernel> list = etbridge::kernels_over_stock();
  auto resolved =
      runtime::get_op_function_from_registry(op.c_str(), {}, {list.data(), list.size()});
  ET_CHECK_MSG(resolved.ok() && *resolved == ours, "%s does not resolve to ours", op.c_str());
  return *resolved;
}

Outcome run(Library library, Stack& stack, EventTracer* tracer) {
  const OpFunction kernel = find(library, stack.call.op);
  if (!kernel) return {Error::OperatorMissing, {}, 0};
  executorch::extension::MallocMemoryAllocator temp;
  runtime::KernelRuntimeContext context(tracer, library == Library::stock ? &temp : nullptr);
  LogCapture log;
  const size_t before = allocations();
  kernel(context, stack.span());
  const size_t allocated = allocations() - before;
  return {context.failure_state(), log.lines, allocated};
}

Outcome run(Library library, const Call& call, EventTracer* tracer) {
  Stack stack(call);
  return run(library, stack, tracer);
}

}  // namespace support
