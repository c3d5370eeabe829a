// Calling an operator by name through ExecuTorch's boxed interface, as a loaded program does.
#pragma once

#include <executorch/runtime/kernel/operator_registry.h>

#include <deque>
#include <variant>

#include "support/observe.h"
#include "support/tensor.h"

namespace executorch::runtime {
class EventTracer;
}

namespace support {

using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::EventTracer;
using executorch::runtime::OpFunction;

struct Arg;
using Ints = std::vector<int64_t>;
using Doubles = std::vector<double>;
using Bools = std::vector<bool>;
using Tensors = std::vector<Tensor>;
using OptionalTensors = std::vector<std::optional<Tensor>>;
// Tagged as a list of integers, but with items of any tag, as in a corrupt program.
struct MixedInts {
  std::vector<Arg> items;
};

inline constexpr std::monostate none;

// An argument of any tag.
struct Arg {
  Arg(std::monostate) {}
  Arg(bool x) : value(x) {}
  Arg(int x) : value(int64_t{x}) {}
  Arg(int64_t x) : value(x) {}
  Arg(ScalarType x) : value(static_cast<int64_t>(x)) {}
  Arg(double x) : value(x) {}
  Arg(const char* x) : value(std::string(x)) {}
  Arg(std::string x) : value(std::move(x)) {}
  Arg(Tensor x) : value(std::move(x)) {}
  Arg(Ints x) : value(std::move(x)) {}
  Arg(const Sizes& x) : value(Ints(x.begin(), x.end())) {}
  Arg(const Order& x) : value(Ints(x.begin(), x.end())) {}
  Arg(Doubles x) : value(std::move(x)) {}
  Arg(Bools x) : value(std::move(x)) {}
  Arg(Tensors x) : value(std::move(x)) {}
  Arg(OptionalTensors x) : value(std::move(x)) {}
  Arg(MixedInts x) : value(std::move(x)) {}

  // Null unless the argument is a tensor.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
  // The tensor that it is, or those that it lists.
  std::vector<Tensor*> places();

  std::variant<std::monostate, bool, int64_t, double, std::string, Tensor, Ints, Doubles, Bools,
               Tensors, MixedInts, OptionalTensors>
      value;
};

// An operator's full name, its arguments in schema order, and its outs.
//
// Where the schema has a list of outs, `outs` are its items. Where it updates an argument, as
// `index_put_` does, `outs` start with a stand-in of the same description: the kernel gets that,
// filled with the argument's elements, so the call can be run again. It may be the argument itself.
struct Call {
  std::string op;
  std::vector<Arg> args;
  Tensors outs;

  // A copy with one argument or out replaced; `index` counts the arguments and then the outs.
  Call with(size_t index, Arg arg) const;
  // A copy that writes to new, unwritten outs.
  Call with_blank_outs() const;
  // The tensors among the arguments and in their lists, then the outs.
  Tensors tensors() const;
  // The same, to be replaced.
  std::vector<Tensor*> places();
  // The indices of the arguments that have stand-ins.
  std::vector<size_t> updated() const;
  // How many of the outs have elements that mean something: all but a last one named `workspace`.
  size_t results() const;
};

std::string describe(const Arg& arg);
std::string describe(const Call& call);

// A call laid out as the emitter does it: the arguments, the outs, and one return slot.
class Stack {
 public:
  Stack(Call call);
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  // Boxes a value that lives as long as the stack, ready to be put in a slot.
  EValue* box(const Arg& arg);
  executorch::runtime::Span<EValue*> span() { return {slots.data(), slots.size()}; }
  // Fills the stand-ins of updated arguments anew.
  void restore() const;

  const Call call;
  std::vector<EValue*> slots;
  // The value that holds each of `call.tensors()`.
  std::vector<EValue*> tensor_values;

 private:
  template <class T, class... Parts>
  T* keep(Parts&&... parts);
  template <class Item, class Items>
  EValue boxed_list(const Items& items, Item placeholder);
  template <class Item, class Items>
  EValue plain_list(const Items& items);

  // This is destroyed last, since a value that is a list of tensors reads the list as it goes.
  std::vector<std::shared_ptr<void>> kept_;
  std::deque<EValue> values_;
};

enum class Library { ours, stock };

// Null where the library has no such operator.
OpFunction find(Library library, const std::string& op);

struct Outcome {
  Error error;  // OperatorMissing where the library has no such operator
  std::vector<LogLine> log;
  size_t allocations;
};

std::string describe(const Outcome& outcome);

// Stock kernels get a temp allocator, which some of them need. Ours get none.
Outcome run(Library library, Stack& stack, EventTracer* tracer = nullptr);
Outcome run(Library library, const Call& call, EventTracer* tracer = nullptr);

}  // namespace support
