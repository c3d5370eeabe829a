// Runs every case file of tests/reference, and what can be derived from them for each operator.
#include <etbridge/kernels.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "runner/test.h"
#include "support/cases.h"
#include "support/profiler.h"

using namespace support;

namespace {

const std::vector<std::string> kFiles = files_in(ETBRIDGE_ROOT "/tests/reference", ".cases");

// An operator need not run in place, but if it agrees to, its result is the same.
void check_in_place(const StoredCase& stored) {
  if (!stored.call.updated().empty()) return;
  const Tensor& out = stored.call.outs[0];
  for (size_t index = 0; index < stored.call.args.size(); index++) {
    const Tensor* input = stored.call.args[index].tensor();
    if (!input || input->sizes() != out.sizes() || input->nbytes() != out.nbytes()) continue;
    const Call call = in_place(stored.call, index);
    if (run(Library::ours, call).error != Error::Ok) {
      check_refused(in_place(stored.call, index), "");
    } else {
      const std::string problem = stored.mismatch(call.outs);
      check(problem.empty(), problem + "\n    in place on argument " + std::to_string(index));
    }
  }
}

void check_case(const StoredCase& stored) {
  const Note note(stored.where);
  if (stored.refused) {
    check_refused(stored.call, *stored.refused);
    return;
  }
  Call resized = stored.call;
  for (Tensor& out : resized.outs) out = out.roomy();
  for (const Call& call : {stored.call, resized}) {
    if (!check_runs(call)) return;
    const std::string problem = stored.mismatch(call.outs);
    if (!check(problem.empty(), problem + "\n    in " + describe(call))) return;
  }
  check_in_place(stored);
}

// One test for each file, such as "reference.cast".
[[maybe_unused]] const bool kAdded = [] {
  for (const std::string& path : kFiles) {
    add_test(__FILE__, std::filesystem::path(path).stem().c_str(), [path] {
      for (const StoredCase& stored : read_cases(path)) check_case(stored);
    });
  }
  return true;
}();

// For each operator, the first good case whose first tensor has several elements, if it can, and
// in which nothing but a later out is empty.
const std::map<std::string, Call>& typical_calls() {
  static const std::map<std::string, Call> calls = [] {
    std::map<std::string, Call> found;
    for (const std::string& path : kFiles) {
      for (const StoredCase& stored : read_cases(path)) {
        const Tensors tensors = stored.call.tensors();
        const auto empty = [](const Tensor& tensor) { return tensor.numel() == 0; };
        const auto later_outs = tensors.end() - (stored.call.outs.size() - 1);
        if (stored.refused || std::any_of(tensors.begin(), later_outs, empty)) continue;
        const bool is_scalar = stored.call.op == "aten::scalar_tensor.out";
        if (tensors[0].numel() > 1 || is_scalar) found.emplace(stored.call.op, stored.call);
      }
    }
    return found;
  }();
  return calls;
}

// The events of a call, then the tensors that it logged, as indices of its outs.
std::string trace(Library library, const Call& call) {
  Profiler profiler;
  profiler.set_event_tracer_debug_level(
      executorch::runtime::EventTracerDebugLogLevel::kIntermediateOutputs);
  Stack stack(call);
  CHECK_EQ(run(library, stack, &profiler).error, Error::Ok);
  std::string text;
  for (const Profiler::Event& event : profiler.events) {
    text += event.name + (event.duration ? "" : " (unfinished)");
  }
  std::vector<executorch::aten::Tensor> logged;
  for (const EValue& value : profiler.logged) {
    if (!value.isTensorList()) {
      logged.push_back(value.toTensor());
      continue;
    }
    for (const auto& item : value.toTensorList()) logged.push_back(item);
  }
  for (const auto& tensor : logged) {
    const auto is_logged = [&](const Tensor& out) {
      return out.aten().unsafeGetTensorImpl() == tensor.unsafeGetTensorImpl();
    };
    const auto out = std::find_if(call.outs.begin(), call.outs.end(), is_logged);
    text += " " + std::to_string(out - call.outs.begin());
  }
  return text;
}

}  // namespace

TEST(every_operator_has_a_case) {
  for (const auto& kernel : etbridge::kernels()) {
    check(typical_calls().count(kernel.name_), std::string("no case for ") + kernel.name_);
  }
}

TEST(every_operator_refuses_malformed_calls) {
  for (const auto& [op, call] : typical_calls()) check_refuses_malformed(call.with_blank_outs());
}

TEST(every_operator_is_traced_as_stock_is) {
  for (const auto& [op, call] : typical_calls()) {
    std::string like_stock = event_name(op);
    for (size_t out = 0; out < call.outs.size(); out++) like_stock += " " + std::to_string(out);
    CHECK_EQ(trace(Library::ours, call), like_stock);
  }
  // That is stock's way, with one out and with two.
  const Tensor x = Tensor::of(f32, {2}, {1, 2});
  CHECK_EQ(trace(Library::stock, {"aten::permute_copy.out", {x, Ints{0}}, {x.blank()}}),
           "native_call_permute_copy.out 0");
  CHECK_EQ(trace(Library::stock,
                 {"aten::max.dim_max", {x, 0, false}, {Tensor(f32, {}), Tensor(i64, {})}}),
           "native_call_max.dim_max 0 1");
}
