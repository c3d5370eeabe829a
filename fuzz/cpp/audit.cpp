// Runs a call in several ways, and aborts on any fault.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "oracle.h"
#include "support/cases.h"

extern "C" bool fuzz_select_level(size_t index);

namespace fuzz {
namespace {

struct Operator {
  std::vector<Call> seeds;
  size_t tried = 0, succeeded = 0;
};

std::vector<StoredCase> reference_cases() {
  std::vector<StoredCase> all;
  for (const std::string& path : files_in(REFERENCE_CASES, ".cases")) {
    for (StoredCase& stored : read_cases(path)) all.push_back(std::move(stored));
  }
  return all;
}

std::map<std::string, Operator>& operators() {
  static std::map<std::string, Operator> all = [] {
    std::map<std::string, Operator> found;
    for (const StoredCase& stored : reference_cases()) {
      const Tensors tensors = stored.call.tensors();
      const auto large = [](const Tensor& tensor) { return tensor.numel() > kMostElements / 8; };
      if (stored.refused || std::any_of(tensors.begin(), tensors.end(), large)) continue;
      found[stored.call.op].seeds.push_back(stored.call);
    }
    return found;
  }();
  return all;
}

void require(bool holds, const Call& call, const std::string& story, const std::string& fault) {
  if (holds) return;
  std::fprintf(stderr, "FAULT: %s\n  %s\n  %s\n", fault.c_str(), describe(call).c_str(),
               story.c_str());
  std::abort();
}

// The bytes that a call reaches, its outs' last.
std::vector<Bytes> memory_of(const Tensors& tensors) {
  std::vector<Bytes> memory;
  for (const Tensor& each : tensors)
    memory.emplace_back(each.data(), each.data() + each.capacity());
  return memory;
}

// A success writes only the elements of its outs. A refusal says why, and changes nothing.
Outcome run_watched(Stack& stack, const std::string& story) {
  const Call& call = stack.call;
  const Tensors tensors = call.tensors();
  const std::vector<Bytes> before = memory_of(tensors);
  std::vector<Sizes> old_sizes;
  for (const Tensor& out : call.outs) old_sizes.push_back(out.sizes());

  const Outcome outcome = run(Library::ours, stack);
  const bool succeeded = outcome.error == Error::Ok;
  const bool refused = outcome.error == Error::InvalidArgument ||
                       outcome.error == Error::InvalidType ||
                       outcome.error == Error::InvalidProgram;
  require(succeeded ? outcome.log.empty() : refused && !outcome.log.empty(), call, story,
          describe(outcome));
  for (size_t i = 0; i < tensors.size(); i++) {
    // An empty out may start where another does.
    size_t written = 0;
    for (const Tensor& out : call.outs) {
      if (succeeded && out.data() == tensors[i].data()) written = std::max(written, out.nbytes());
    }
    const size_t skip = std::min(written, before[i].size());
    require(std::equal(before[i].begin() + skip, before[i].end(), tensors[i].data() + skip), call,
            story, "tensor " + std::to_string(i) + " changed, with " + describe(outcome));
  }
  for (size_t i = 0; refused && i < old_sizes.size(); i++) {
    require(call.outs[i].sizes() == old_sizes[i], call, story, "a refusal resized an out");
  }
  return outcome;
}

Outcome run_watched(const Call& call, const std::string& story) {
  Stack stack(call);
  return run_watched(stack, story);
}

void require_same(const Call& call, const Tensors& expected, const std::string& story,
                  std::optional<Tolerance> tolerance = kExact) {
  for (size_t i = 0; i < call.results(); i++) {
    const std::string problem = difference(call.outs[i], expected[i], tolerance);
    require(problem.empty(), call, story, problem);
  }
}

void require_gives(const Call& call, const Tensors& expected, const std::string& story,
                   std::optional<Tolerance> tolerance = kExact) {
  const Outcome outcome = run_watched(call, story);
  require(outcome.error == Error::Ok, call, story, describe(outcome));
  require_same(call, expected, story, tolerance);
}

// The outs hold other bytes at each run, which shows any that a kernel skips or reads.
void audit_levels_and_edges(const Call& done) {
  for (Edge edge : kEdges) {
    GuardPages pages(edge);
    const Call guarded = pages.copy(done);
    for (size_t level = 0; fuzz_select_level(level); level++) {
      for (const Tensor& out : guarded.outs) std::fill_n(out.data(), out.nbytes(), 85 * level);
      require_gives(guarded, done.outs, "on level " + std::to_string(level));
    }
  }
}

void audit_row_major_copy(const Call& done) {
  // The order of a float sum or product follows the layout.
  for (const char* name : {"::sum", "::mean", "::prod", "::var"}) {
    if (contains(done.op, name) && is_float(part_of(done.outs[0].dtype()))) return;
  }
  // The mean of whole images is such a sum.
  if (contains(done.op, "avg_pool") && is_float(done.outs[0].dtype())) {
    const Sizes sizes = done.outs[0].sizes();
    const auto image = sizes.end() - pooled_dims(done);
    if (std::all_of(image, sizes.end(), [](int32_t size) { return size == 1; })) return;
  }
  // So are the statistics of images whose channels are innermost.
  const auto* kind = arg_as<std::string>(done, 1);
  if (contains(done.op, "group_norm") || contains(done.op, "no_stats") ||
      (contains(done.op, "::normalize") && *kind == "group")) {
    return;
  }
  // Its strides count in the memory as it lies.
  if (contains(done.op, "as_strided")) return;
  Call plain = done;
  for (Arg& arg : plain.args) {
    for (Tensor* tensor : arg.places()) *tensor = tensor->in_order({});
  }
  for (Tensor& out : plain.outs) out = Tensor(out.dtype(), out.sizes());
  if (contains(plain.op, "dim_order")) plain.args[2] = none;
  // Which of two zeros is the larger may follow it too.
  require_gives(plain, done.outs, "a row-major copy of " + describe(done), Tolerance{});
}

void audit_result(const Call& done) {
  const std::string problem = check_against_oracle(done);
  require(problem.empty(), done, "against the oracle", problem);
  audit_levels_and_edges(done);
  audit_row_major_copy(done);
}

// Gives the outs the rank that a refusal asks for; false if it asks for none.
bool mend_rank(Call& call, const Outcome& outcome) {
  if (!call.updated().empty()) return false;
  const std::string& text = outcome.log.back().text;
  size_t expected, found;
  const char* complaint = text.c_str() + std::min(text.find("expected rank"), text.size());
  if (std::sscanf(complaint, "expected rank %zu, found %zu", &expected, &found) != 2) return false;
  for (Tensor& out : call.outs) {
    Sizes sizes(expected, 1);
    if (expected > 0) sizes.back() = std::max<size_t>(out.numel(), 1024);
    if (out.rank() == found) out = Tensor(out.dtype(), sizes, {}, Dynamism::DYNAMIC_BOUND);
  }
  return true;
}

}  // namespace

const std::string& family_of(const std::string& op) {
  static const std::map<std::string, std::string> families = [] {
    std::map<std::string, std::string> found;
    for (const StoredCase& stored : reference_cases()) {
      found.emplace(stored.call.op, std::filesystem::path(stored.where).stem());
    }
    return found;
  }();
  return families.at(op);
}

static void audit_variation(Operator& op, Choices& choices) {
  Call call = vary(choices.pick(op.seeds), choices);
  if (takes_too_long(call)) return;
  if (std::getenv("ETBRIDGE_FUZZ_PRINT")) std::fprintf(stderr, "%s\n", describe(call).c_str());
  op.tried++;
  fuzz_select_level(0);
  Outcome outcome = run_watched(call, "as varied");
  if (outcome.error != Error::Ok && mend_rank(call, outcome)) {
    outcome = run_watched(call, "with outs of the rank that it asked for");
  }
  if (outcome.error != Error::Ok) return;
  op.succeeded++;
  audit_result(call);

  Forgery forgery(call.with_blank_outs(), choices);
  if (run_watched(forgery.stack(), forgery.story()).error == Error::Ok) {
    require_same(forgery.stack().call, call.outs, forgery.story());
  }
}

extern "C" void fuzz_audit_variation(const uint8_t* bytes, size_t size) {
  Choices choices(bytes, size);
  const auto chosen = std::next(operators().begin(), choices.below(operators().size()));
  audit_variation(chosen->second, choices);
}

// An operator's name seeds its variations, which so stay the same when another operator comes.
extern "C" void fuzz_audit_each_operator(size_t variations) {
  for (auto& [name, op] : operators()) {
    Random random(std::hash<std::string>()(name));
    // One that refuses most calls gets up to twice as many, so that enough of them reach its
    // kernel.
    const size_t enough = variations * 2 / 5;
    for (size_t round = 0; round < variations * (op.succeeded < enough ? 2 : 1); round++) {
      uint8_t bytes[256];
      for (uint8_t& byte : bytes) byte = random.integer(0, 255);
      Choices choices(bytes, sizeof bytes);
      audit_variation(op, choices);
    }
  }
}

extern "C" void fuzz_audit_reference_cases() {
  for (const StoredCase& stored : reference_cases()) {
    if (stored.refused) continue;
    const Outcome outcome = run_watched(stored.call, stored.where);
    require(outcome.error == Error::Ok, stored.call, stored.where, describe(outcome));
    const std::string problem = stored.mismatch(stored.call.outs);
    require(problem.empty(), stored.call, stored.where, problem);
    audit_result(stored.call);
  }
}

extern "C" double fuzz_lowest_success_rate() {
  double lowest = 1;
  for (const auto& [name, op] : operators()) {
    std::printf("%5zu of %5zu succeeded: %s\n", op.succeeded, op.tried, name.c_str());
    lowest = std::min(lowest, 1.0 * op.succeeded / std::max<size_t>(op.tried, 1));
  }
  return lowest;
}

}  // namespace fuzz
