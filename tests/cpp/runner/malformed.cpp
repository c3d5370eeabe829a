#include <etbridge/kernels.h>

#include <algorithm>

#include "runner/test.h"

namespace support {
namespace {

// "op(Tensor self, *, int[] dim=[0,1], Tensor(a!) out) -> ..." has self, dim and out.
std::vector<std::string> argument_names(const std::string& schema) {
  const size_t open = schema.find('(');
  std::string list = schema.substr(open + 1, schema.rfind(") ->") - open - 1) + ", ";
  std::vector<std::string> names;
  for (size_t start = 0, end; (end = list.find(", ", start)) != list.npos; start = end + 2) {
    std::string declaration = list.substr(start, end - start);
    declaration = declaration.substr(0, declaration.find('='));
    const size_t space = declaration.rfind(' ');
    if (space != declaration.npos) names.push_back(declaration.substr(space + 1));
  }
  return names;
}

struct Spoiler {
  const Call& good;
  const std::vector<std::string>& names;
  Where where;

  const Tensor* tensor_at(size_t index) const {
    const size_t args = good.args.size();
    return index < args ? good.args[index].tensor() : &good.outs[index - args];
  }

  void refuses(const char* fault, size_t index, const Tensor& tensor) const {
    const Note note(names[index] + " " + fault);
    check_refused(good.with(index, tensor), names[index], Error::InvalidArgument, where);
  }

  void stack_length() const {
    for (size_t length : {size_t{0}, names.size(), names.size() + 2}) {
      const Note note("a stack of " + std::to_string(length));
      Stack stack(good);
      stack.slots.resize(length, stack.box(none));
      check_refused(stack, "", Error::InvalidProgram, where);
    }
  }

  void tag(size_t index) const {
    std::vector<Arg> wrong = {Bools{true}, Doubles{1.5}, tensor_at(index) ? Arg(1) : good.outs[0]};
    if (index >= good.args.size()) {
      wrong.push_back(none);
    } else if (std::holds_alternative<Ints>(good.args[index].value)) {
      wrong.push_back(MixedInts{{0, 1.5}});
    }
    for (const Arg& arg : wrong) {
      // An optional tensor that was left out may well be a tensor.
      const bool absent = index < good.args.size() && good.args[index].value.index() == 0;
      if (absent && arg.tensor()) continue;
      const Note note(names[index] + " given as " + describe(arg));
      Stack stack(good);
      stack.slots[index] = stack.box(arg);
      check_refused(stack, names[index], Error::InvalidType, where);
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
    const Note note(names[index] + " overlapping " + names[other_index]);
    check_refused(good.with(other_index, other.at_address(buffer.data()))
                      .with(index, out.at_address(buffer.data() + offset)),
                  "", Error::InvalidArgument, where);
  }
};

}  // namespace

void check_refuses_malformed(const Call& good, Where where) {
  if (!check_runs(good.with_blank_outs(), where)) return;
  const std::vector<std::string> names = argument_names(etbridge::schema(good.op.c_str()));
  if (!check_equal(names.size(), good.args.size() + good.outs.size(), "arguments", where)) return;
  const Spoiler spoil{good, names, where};
  spoil.stack_length();
  for (size_t index = 0; index < names.size(); index++) {
    spoil.tag(index);
    const Tensor* tensor = spoil.tensor_at(index);
    if (tensor) spoil.memory_and_order(index, *tensor);
    if (index < good.args.size()) continue;
    spoil.shape(index, *tensor);
    for (size_t other = 0; other < index; other++) {
      if (spoil.tensor_at(other)) spoil.overlap(index, *tensor, other, *spoil.tensor_at(other));
    }
  }
}

}  // namespace support
