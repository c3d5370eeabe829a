// The C interface through which run.py sets up one case at a time and runs its contenders.
#include <etbridge/kernels.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>

#include "bench.h"

namespace bench {
namespace {

using executorch::extension::threadpool::NoThreadPoolGuard;
// Does its work a number of times, and returns the seconds that it took each time.
using Contender = std::function<double(int64_t repeats)>;

struct Entry {
  std::string family, label;
  std::function<Case(Random&)> make;
};

std::vector<void (*)()>& files() {
  static std::vector<void (*)()> all;
  return all;
}

std::vector<Entry> entries;
int64_t threads = 1;

template <class Once>
Contender repeating(Once once) {
  return [once](int64_t repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < repeats; i++) once();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           repeats;
  };
}

bool stock_accepts(const Call& call) {
  const auto attempt = [&] { return run(Library::stock, call).error == Error::Ok; };
  return !aborts(attempt) && attempt();
}

template <class Items>
std::string python_list(const Items& items);

std::string python_literal(const Arg& arg) {
  if (const auto* list = std::get_if<Tensors>(&arg.value)) return python_list(*list);
  if (const auto* list = std::get_if<OptionalTensors>(&arg.value)) {
    std::vector<Arg> items;
    for (const auto& item : *list) items.push_back(item ? Arg(*item) : Arg(none));
    return python_list(items);
  }
  const Tensor* tensor = arg.tensor();
  if (!tensor) return describe(arg);
  return "tensor(" + std::to_string(reinterpret_cast<uintptr_t>(tensor->data())) + ", '" +
         name_of(tensor->dtype()) + "', " + describe(tensor->sizes()) + ", " +
         describe(tensor->strides()) + ")";
}

template <class Items>
std::string python_list(const Items& items) {
  std::string text = "[";
  for (const auto& item : items) text += python_literal(item) + ", ";
  return text + "]";
}

// A case that is set up: its contenders, and our answer to hold theirs against.
class Contest {
 public:
  explicit Contest(Case described) : case_(std::move(described)), stack_(case_.call) {
    const Outcome outcome = run(Library::ours, stack_);
    if (outcome.error != Error::Ok) {
      problem = describe(outcome);
      return;
    }
    for (const Tensor& out : case_.call.outs) answer_.push_back(out.shifted(0));
    add_kernel("ours", Library::ours);
    if (!case_.stock_is_wrong && stock_accepts(case_.call)) add_kernel("stock", Library::stock);
    if (case_.xnnpack) contenders["xnnpack"] = repeating(case_.xnnpack);
    if (case_.oracle) contenders["oracle"] = repeating(case_.oracle);
    if (case_.multiply_adds > 0 && at_peak()) add_peak();
    add_memcpy();
  }

  void clear_outs() const {
    for (const Tensor& out : case_.call.outs) std::fill_n(out.data(), out.nbytes(), kUnwritten);
    stack_.restore();
  }

  std::string disagreement() const {
    for (size_t i = 0; i < case_.call.results(); i++) {
      const Tensor& out = case_.call.outs[i];
      const bool slack = case_.integer_slack && !is_float(out.dtype());
      if (slack && largest_error(out, answer_[i]) <= case_.integer_slack) continue;
      const std::string found = difference(out, answer_[i], case_.tolerance);
      if (!found.empty()) return found;
    }
    return "";
  }

  // Python statements that define `contender`; empty if the case leaves PyTorch out.
  std::string pytorch_source() const {
    if (case_.pytorch.empty()) return "";
    const Tensors& outs = case_.call.outs;
    return "a = " + python_list(case_.call.args) + "\nextras = " + python_list(case_.extras) +
           "\nouts = " + python_list(Tensors(outs.begin(), outs.begin() + case_.call.results())) +
           "\nx, out = a[0], outs[0]\n" + case_.pytorch_setup +
           "\ncontender = lambda: " + case_.pytorch;
  }

  std::string problem;
  std::map<std::string, Contender> contenders;
  size_t traffic = 0;

 private:
  void add_kernel(const char* name, Library library) {
    contenders[name] = repeating([this, kernel = find(library, case_.call.op)] {
      executorch::runtime::KernelRuntimeContext context(nullptr, &temp_);
      kernel(context, stack_.span());
      temp_.reset();
    });
  }

  // All the repeats are one loop, whose start would otherwise count against a small case's peak.
  void add_peak() {
    contenders["peak"] = [work = at_peak(),
                          count = case_.multiply_adds / threads](int64_t repeats) {
      return repeating([&] { work(count * repeats); })(1) / repeats;
    };
  }

  // A copy reads and writes each byte, so half the bytes make the same traffic.
  void add_memcpy() {
    for (const Tensor& tensor : case_.call.tensors()) traffic += tensor.nbytes();
    traffic = case_.traffic.value_or(traffic);
    const Tensor from(u8, {static_cast<int32_t>(traffic / 2 + 1)}), to = from.blank();
    contenders["memcpy"] = repeating([from, to, source = from.data(), target = to.data(), this] {
      std::memcpy(target, source, traffic / 2);
      asm volatile("" ::: "memory");
    });
  }

  const Case case_;
  Stack stack_;
  Tensors answer_;
  executorch::extension::MallocMemoryAllocator temp_;
};

std::optional<Contest> contest;

// Valid until the next call.
const char* returned(std::string text) {
  static std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

void add(std::string family, std::string label, std::function<Case(Random&)> make) {
  entries.push_back({std::move(family), std::move(label), std::move(make)});
}

bool add_file(void (*add_cases)()) {
  files().push_back(add_cases);
  return true;
}

extern "C" {

// Returns the number of threads that kernels will use.
int64_t bench_start(bool one_thread) {
  initialize();
  for (auto add_cases : files()) add_cases();
  NoThreadPoolGuard::set_enabled(one_thread);
  return threads = one_thread ? 1 : executorch::extension::get_thread_count();
}

const char* bench_simd_level() { return etbridge::simd_level(); }

// A line for each case: its family, a tab, and its label.
const char* bench_cases() {
  std::string text;
  for (const Entry& entry : entries) text += entry.family + "\t" + entry.label + "\n";
  return returned(text);
}

// Returns why our kernel did not run the case, or nothing.
const char* bench_set_up(size_t index) {
  contest.reset();
  Random random(1);
  return returned(contest.emplace(entries.at(index).make(random)).problem);
}

bool bench_has(const char* contender) { return contest->contenders.count(contender); }
double bench_time(const char* contender, int64_t repeats) {
  return contest->contenders.at(contender)(repeats);
}
size_t bench_traffic() { return contest->traffic; }
void bench_clear_outs() { contest->clear_outs(); }
const char* bench_disagreement() { return returned(contest->disagreement()); }
const char* bench_pytorch_source() { return returned(contest->pytorch_source()); }

}  // extern "C"

}  // namespace bench
