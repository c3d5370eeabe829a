#include <algorithm>

#include "runner/test.h"

namespace support {
namespace {

std::vector<Bytes> memory_of(const Tensors& tensors) {
  std::vector<Bytes> memory;
  for (const Tensor& tensor : tensors) {
    memory.emplace_back(tensor.data(), tensor.data() + (tensor.data() ? tensor.capacity() : 0));
  }
  return memory;
}

// How many leading bytes of `tensor` the call was entitled to write.
size_t writable_bytes(const Call& call, const Tensor& tensor) {
  for (const Tensor& out : call.outs) {
    if (out.data() == tensor.data()) return out.nbytes();
  }
  return 0;
}

bool contains(const std::string& text, const char* part) { return text.find(part) != text.npos; }

bool explains_refusal(std::vector<LogLine> log, const std::string& op,
                      const std::string& argument) {
  // ExecuTorch has a line of its own for an out that it cannot resize.
  if (log.size() == 2 && contains(log[0].file, "tensor_impl")) log.erase(log.begin());
  if (log.size() != 1 || log[0].level != 'E') return false;
  const std::string start = op + ": " + (argument.empty() ? "" : argument + ": expected ");
  const std::string& text = log[0].text;
  return text.rfind(start, 0) == 0 && contains(text, ": expected ");
}

}  // namespace

bool check_same(const Tensor& actual, const Tensor& expected, std::optional<Tolerance> tolerance,
                Where where) {
  const std::string problem = difference(actual, expected, tolerance);
  return check(problem.empty(), problem, where);
}

bool check_runs(const Call& call, Where where) {
  const Note note(describe(call));
  Stack stack(call);
  const Tensors tensors = call.tensors();
  const std::vector<Bytes> before = memory_of(tensors);
  const Outcome outcome = run(Library::ours, stack);
  bool ok = check(outcome.error == Error::Ok && outcome.log.empty(),
                  "expected a quiet success, found " + describe(outcome), where);
  ok &= check(outcome.allocations == 0, "the call allocated", where);
  for (size_t i = 0; i < tensors.size(); i++) {
    const size_t skip = std::min(writable_bytes(call, tensors[i]), before[i].size());
    ok &= check(std::equal(before[i].begin() + skip, before[i].end(), tensors[i].data() + skip),
                "the call wrote outside its outs, in tensor " + std::to_string(i), where);
  }
  return ok;
}

bool check_gives(const Call& call, const Tensors& expected, std::optional<Tolerance> tolerance,
                 Where where) {
  if (!check_runs(call, where)) return false;
  const Note note(describe(call));
  if (!check_equal(call.outs.size(), expected.size(), "outs", where)) return false;
  bool ok = true;
  for (size_t i = 0; i < call.results(); i++) {
    ok &= check_same(call.outs[i], expected[i], tolerance, where);
  }
  return ok;
}

Call in_place(const Call& call, size_t index) {
  Call changed = call.with_blank_outs();
  const Tensor shared = call.args[index].tensor()->in_order(call.outs[0].order());
  changed.args[index] = shared;
  changed.outs[0] = call.outs[0].at_address(shared.data());
  return changed;
}

bool check_runs_in_place(const Call& call, size_t index, Where where) {
  return check_runs(call, where) && check_gives(in_place(call, index), call.outs, kExact, where);
}

bool check_same_as_stock(const Call& call, std::optional<Tolerance> tolerance, Where where) {
  const Call stock = call.with_blank_outs();
  const Outcome outcome = run(Library::stock, stock);
  return check(outcome.error == Error::Ok,
               "stock fails on " + describe(call) + " with " + describe(outcome), where) &&
         check_gives(call, stock.outs, tolerance, where);
}

bool check_refused(Stack& stack, const std::string& argument, Error error, Where where) {
  const Note note(describe(stack.call));
  const std::vector<Bytes> before = memory_of(stack.call.tensors());
  const Outcome outcome = run(Library::ours, stack);
  bool ok =
      check(outcome.error == error && explains_refusal(outcome.log, stack.call.op, argument),
            "expected " + printed(error) + " and one line about " +
                (argument.empty() ? "an argument" : argument) + ", found " + describe(outcome),
            where);
  ok &= check(outcome.allocations == 0, "the refused call allocated", where);
  ok &= check(memory_of(stack.call.tensors()) == before, "the refused call wrote", where);
  return ok;
}

bool check_refused(const Call& call, const std::string& argument, Error error, Where where) {
  Stack stack(call);
  return check_refused(stack, argument, error, where);
}

}  // namespace support
