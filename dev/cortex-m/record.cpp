// The host's half of running the reference cases on a Cortex-M; replay.cpp is the other.
//
//   record calls FOLDER [OPERATOR...]         writes FOLDER/calls, for these operators or for all
//   record STACK_LIMIT FOLDER [OPERATOR...]   holds FOLDER/results against this machine's own
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "support/cases.h"

using namespace support;
using AtenTensor = executorch::aten::Tensor;

namespace {

// Larger cases test threads and caches, which the chip lacks, and would only take time.
constexpr size_t kMostBytes = 512 << 10;

std::vector<StoredCase> cases_of(const std::set<std::string>& operators) {
  std::vector<StoredCase> cases;
  for (const std::string& path : files_in(ETBRIDGE_ROOT "/tests/reference", ".cases")) {
    for (StoredCase& stored : read_cases(path)) {
      size_t bytes = 0;
      for (const Tensor& tensor : stored.call.tensors()) bytes += tensor.nbytes();
      const bool wanted = operators.empty() || operators.count(stored.call.op);
      if (wanted && bytes <= kMostBytes) cases.push_back(std::move(stored));
    }
  }
  return cases;
}

// The arguments and the outs, without the return slot.
std::vector<EValue*> values_of(const Stack& stack) {
  return {stack.slots.begin(), stack.slots.end() - 1};
}

// The tensors of a call, each once. They are numbered from 1, and 0 is an absent one.
struct Numbered {
  explicit Numbered(const Stack& stack) {
    for (const EValue* value : values_of(stack)) {
      for (const auto& tensor : in(*value)) number(tensor);
    }
  }

  static std::vector<std::optional<AtenTensor>> in(const EValue& value) {
    const auto all = [](const auto& list) {
      return std::vector<std::optional<AtenTensor>>(list.begin(), list.end());
    };
    if (value.isTensor()) return {value.toTensor()};
    if (value.isTensorList()) return all(value.toTensorList());
    if (value.isListOptionalTensor()) return all(value.toListOptionalTensor());
    return {};
  }

  size_t number(const std::optional<AtenTensor>& tensor) {
    if (!tensor) return 0;
    for (size_t i = 0; i < tensors.size(); i++) {
      if (tensors[i].unsafeGetTensorImpl() == tensor->unsafeGetTensorImpl()) return i + 1;
    }
    tensors.push_back(*tensor);
    return tensors.size();
  }

  std::vector<AtenTensor> tensors;
};

class Writer {
 public:
  explicit Writer(const std::string& path) : file_(path, std::ios::binary) {}

  bool write(const std::vector<StoredCase>& cases) {
    word(cases.size());
    for (const StoredCase& stored : cases) {
      const Stack stack(stored.call);
      Numbered numbered(stack);
      list(std::string_view(stored.call.op.c_str(), stored.call.op.size() + 1));
      word(numbered.tensors.size());
      for (const AtenTensor& one : numbered.tensors) tensor(one);
      word(values_of(stack).size());
      for (const EValue* one : values_of(stack)) value(*one, numbered);
    }
    return file_.flush().good();
  }

 private:
  template <class T>
  void array(const T* items, size_t count) {
    file_.write(reinterpret_cast<const char*>(items), count * sizeof(T));
  }

  void word(uint32_t number) { array(&number, 1); }

  template <class List>
  void list(const List& items) {
    word(items.size());
    array(items.data(), items.size());
  }

  template <class Number>
  void number(Number bits) {
    array(&bits, 1);
  }

  void tensor(const AtenTensor& one) {
    word(static_cast<uint32_t>(one.scalar_type()));
    word(one.numel());
    list(one.sizes());
    array(one.strides().data(), one.dim());
    array(one.dim_order().data(), one.dim());
    list(std::string_view(static_cast<const char*>(one.const_data_ptr()), one.nbytes()));
  }

  void value(const EValue& one, Numbered& numbered) {
    if (one.isNone()) return word('n');
    if (one.isBool()) return word('b'), number<int64_t>(one.toBool());
    if (one.isInt()) return word('i'), number(one.toInt());
    if (one.isDouble()) return word('d'), number(one.toDouble());
    if (one.isString()) return word('s'), list(one.toString());
    if (one.isBoolList()) return word('B'), list(one.toBoolList());
    if (one.isIntList()) return word('I'), list(one.toIntList());
    if (one.isDoubleList()) return word('D'), list(one.toDoubleList());
    word(one.isTensor() ? 't' : one.isTensorList() ? 'T' : 'O');
    const auto tensors = Numbered::in(one);
    if (!one.isTensor()) word(tensors.size());
    for (const auto& item : tensors) word(numbered.number(item));
  }

  std::ofstream file_;
};

struct Family {
  size_t cases = 0;
  uint32_t stack = 0;
  std::string deepest;
};

bool check(const std::vector<StoredCase>& cases, const std::string& path, size_t stack_limit) {
  std::ifstream results(path, std::ios::binary);
  std::map<std::string, Family> families;
  size_t problems = 0;
  for (const StoredCase& stored : cases) {
    const auto report = [&](const std::string& problem) {
      if (!problem.empty() && problems++ < 20) {
        std::printf("%s: %s: %s\n", stored.where.c_str(), stored.call.op.c_str(), problem.c_str());
      }
    };
    Stack stack(stored.call);
    const Numbered numbered(stack);
    const Outcome here = run(Library::ours, stack);
    struct {
      uint32_t failed, stack;
    } there{};
    results.read(reinterpret_cast<char*>(&there), sizeof there);
    if ((here.error != Error::Ok) != stored.refused.has_value()) report("here: " + describe(here));
    if (there.failed != stored.refused.has_value()) report(there.failed ? "refused" : "accepted");
    if (there.stack > stack_limit) report(std::to_string(there.stack) + " bytes of stack");
    for (const AtenTensor& one : numbered.tensors) {
      const Tensor ours = borrow(one), theirs = ours.blank();
      results.read(theirs.as<char>(), theirs.nbytes());
      // What a workspace holds after a call means nothing.
      const bool is_last = &one == &numbered.tensors.back();
      if (is_last && stored.call.results() < stored.call.outs.size()) continue;
      report(difference(theirs, ours, kExact));
    }
    if (!results) return report("no result"), false;

    Family& family = families[std::filesystem::path(stored.where).stem()];
    family.cases++;
    if (there.stack > family.stack) family = {family.cases, there.stack, stored.call.op};
  }
  for (const auto& [name, family] : families) {
    std::printf("%-12s %5zu cases, at most %5u bytes of stack, in %s\n", name.c_str(), family.cases,
                family.stack, family.deepest.c_str());
  }
  std::printf("%zu problems\n", problems);
  return problems == 0 && !cases.empty();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  initialize();
  const std::string mode = argv[1], folder = argv[2];
  const std::vector<StoredCase> cases = cases_of({argv + 3, argv + argc});
  if (mode == "calls") return !Writer(folder + "/calls").write(cases);
  return !check(cases, folder + "/results", std::atoi(mode.c_str()));
}
