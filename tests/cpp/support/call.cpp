#include "support/call.h"

#include <etbridge/kernels.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <algorithm>
#include <cstdio>

namespace support {
namespace {

namespace runtime = executorch::runtime;

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

template <class Items>
std::string describe_list(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + describe(Arg(item));
  return "[" + text + "]";
}

OpFunction search(runtime::Span<const runtime::Kernel> kernels, const std::string& op) {
  for (const runtime::Kernel& kernel : kernels) {
    if (op == kernel.name_) return kernel.op_;
  }
  return nullptr;
}

}  // namespace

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
  Tensors all;
  for (const Arg& arg : args) {
    if (arg.tensor()) all.push_back(*arg.tensor());
  }
  all.insert(all.end(), outs.begin(), outs.end());
  return all;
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
  for (const Tensor& out : call.outs) slots.push_back(box(out));
  slots.push_back(call.outs.size() == 1 ? slots.back() : box(call.outs));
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
  for (size_t i = 0; i < items.size(); i++) (*boxed)[i] = box(items[i]);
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
  return &values_.emplace_back(std::visit(
      Overloaded{
          [](std::monostate) { return EValue(); },
          [&](const std::string& x) { return plain_list<char>(x); },
          [&](const Tensor& x) { return EValue(keep<Tensor>(x)->aten()); },
          [&](const Ints& x) { return boxed_list(x, int64_t{0}); },
          [&](const MixedInts& x) { return boxed_list(x.items, int64_t{0}); },
          [&](const Doubles& x) { return plain_list<double>(x); },
          [&](const Bools& x) { return plain_list<bool>(x); },
          [&](const Tensors& x) { return boxed_list(x, executorch::aten::Tensor(nullptr)); },
          [](auto number) { return EValue(number); },
      },
      arg.value));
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
