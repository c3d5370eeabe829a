#include <algorithm>

#include "runner/test.h"
#include "support/schema.h"

namespace support {
namespace {

// Tensors are counted as in `Call::tensors`, and slots as on the stack.
struct Spoiler {
  Spoiler(const Call& call, std::vector<Parameter> parameters, Where where)
      : good(call), parameters(std::move(parameters)), where(where) {
    // Without its stand-in, an updated argument reaches the kernel as it is spoiled.
    const std::vector<size_t> updated = call.updated();
    for (size_t slot : updated) good.args[slot] = call.args[slot].tensor()->shifted(0);
    good.outs.erase(good.outs.begin(), good.outs.begin() + updated.size());
    tensors = good.tensors();
    for (size_t slot = 0; slot < good.args.size(); slot++) {
      slot_of.insert(slot_of.end(), good.args[slot].places().size(), slot);
    }
    for (size_t out = 0; out < good.outs.size(); out++) {
      slot_of.push_back(std::min(good.args.size() + out, this->parameters.size() - 1));
    }
  }

  Call good;
  const std::vector<Parameter> parameters;
  Where where;
  Tensors tensors;
  std::vector<size_t> slot_of;

  const Parameter& parameter_of(size_t index) const { return parameters[slot_of[index]]; }

  static Call with_tensor(Call call, size_t index, const Tensor& tensor) {
    *call.places()[index] = tensor;
    return call;
  }

  void refuses(const char* fault, size_t index, const Tensor& tensor) const {
    const std::string& name = parameter_of(index).name;
    const Note note(name + " " + fault);
    check_refused(with_tensor(good, index, tensor), name, Error::InvalidArgument, where);
  }

  void stack_length() const {
    for (size_t length : {size_t{0}, parameters.size(), parameters.size() + 2}) {
      const Note note("a stack of " + std::to_string(length));
      Stack stack(good);
      stack.slots.resize(length, stack.box(none));
      check_refused(stack, "", Error::InvalidProgram, where);
    }
  }

  // Values of other tags than the schema allows. An operand of the driver may be a tensor or a
  // number, whichever of the two the schema says.
  std::vector<Arg> wrong_for(size_t slot) const {
    const std::string& type = parameters[slot].type;
    const auto is = [&](const char* start) { return type.rfind(start, 0) == 0; };
    const bool is_operand = is("Tensor") || type == "Scalar" || type == "Scalar?";
    std::vector<Arg> wrong = {Bools{true}};
    wrong.push_back(is("float[") ? Arg(Ints{1}) : Arg(Doubles{1.5}));
    wrong.push_back(is_operand && !parameters[slot].is_list() ? Arg("1") : Arg(Tensor(f32, {1})));
    if (parameters[slot].is_out || parameters[slot].is_updated) {
      wrong.insert(wrong.end(), {none, 1});
    } else if (std::holds_alternative<Ints>(good.args[slot].value)) {
      wrong.push_back(MixedInts{{0, 1.5}});
    }
    return wrong;
  }

  void tag(size_t slot) const {
    for (const Arg& arg : wrong_for(slot)) {
      const Note note(parameters[slot].name + " given as " + describe(arg));
      Stack stack(good);
      stack.slots[slot] = stack.box(arg);
      check_refused(stack, parameters[slot].name, Error::InvalidType, where);
    }
  }

  void memory_and_order(size_t index, const Tensor& tensor) const {
    refuses("with null data", index, tensor.at_address(nullptr));
    if (size_of(tensor.dtype()) > 1) refuses("misaligned", index, tensor.shifted(1));
    const auto ordered = [&](Order order) {
      return Tensor::over(tensor.data(), tensor.dtype(), tensor.sizes(), order);
    };
    Order beyond = tensor.order();
    if (tensor.rank() > 0) {
      beyond[0] = static_cast<uint8_t>(tensor.rank());
      refuses("with a dim order out of range", index, ordered(beyond));
    }
    if (tensor.rank() > 1) refuses("with a repeated dim", index, ordered(Order(tensor.rank(), 0)));
  }

  void shape(size_t index, const Tensor& out) const {
    Sizes deeper = out.sizes();
    deeper.insert(deeper.end(), {2, 2});
    refuses("of another rank", index, Tensor(out.dtype(), deeper, {}, Dynamism::DYNAMIC_BOUND));
    if (out.rank() == 0) return;
    Sizes smaller = out.sizes();
    *std::max_element(smaller.begin(), smaller.end()) -= 1;
    refuses("static and too small", index, Tensor(out.dtype(), smaller, out.order()));
    refuses("bounded and too small", index,
            Tensor(out.dtype(), smaller, out.order(), Dynamism::DYNAMIC_BOUND));
  }

  // Puts the two in one buffer, where the out starts within the other but not at its start.
  void overlap(size_t index, const Tensor& out, size_t other_index, const Tensor& other) const {
    const size_t offset = size_of(out.dtype());
    if (other.nbytes() <= offset) return;
    const Tensor buffer(u8, {static_cast<int32_t>(other.nbytes() + offset + out.nbytes())});
    std::copy_n(other.data(), other.nbytes(), buffer.data());
    const Note note(parameter_of(index).name + " overlapping " + parameter_of(other_index).name);
    const Call moved = with_tensor(good, other_index, other.at_address(buffer.data()));
    check_refused(with_tensor(moved, index, out.at_address(buffer.data() + offset)), "",
                  Error::InvalidArgument, where);
  }
};

}  // namespace

void check_refuses_malformed(const Call& good, Where where) {
  if (!check_runs(good.with_blank_outs(), where)) return;
  const std::vector<Parameter> parameters = parameters_of(good.op);
  if (!check_equal(parameters.size() + 1, Stack(good).slots.size(), "slots", where)) return;
  const Spoiler spoil(good, parameters, where);
  spoil.stack_length();
  for (size_t slot = 0; slot < parameters.size(); slot++) spoil.tag(slot);
  for (size_t index = 0; index < spoil.tensors.size(); index++) {
    const Tensor& tensor = spoil.tensors[index];
    const Parameter& parameter = spoil.parameter_of(index);
    if (tensor.numel() == 0) continue;
    spoil.memory_and_order(index, tensor);
    if (parameter.is_out) spoil.shape(index, tensor);
    if (!parameter.is_out && !parameter.is_updated) continue;
    for (size_t other = 0; other < spoil.tensors.size(); other++) {
      if (other != index) spoil.overlap(index, tensor, other, spoil.tensors[other]);
    }
  }
}

}  // namespace support
