// Runs models on stock kernels and on etbridge's, and compares their times and their answers.
#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "support/cases.h"
#include "support/profiler.h"
#include "support/random.h"

using namespace support;
using executorch::extension::Module;
using Clock = Profiler::Clock;
using Inputs = std::vector<EValue>;

namespace {

constexpr auto kTimeForAModel = std::chrono::milliseconds(400);
// How far a user's model may be from stock's answer, as a share of its largest value. The two round
// sums differently, and the layers that follow can magnify that.
constexpr double kShareOfLargest = 0.01;
constexpr size_t kCostliestShown = 5;
constexpr char kDelegateEvent[] = "DELEGATE_CALL";

double microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

// Microseconds, one for each run.
using Times = std::vector<double>;

double median(Times times) {
  std::sort(times.begin(), times.end());
  return times.empty() ? NAN : times[times.size() / 2];
}

// One method of a program on one library's kernels. It is loaded twice, so that the time of the
// whole does not include the profiler's.
class Runner {
 public:
  struct Operator {
    int calls = 0;
    Times times;
  };

  Runner(const std::string& path, std::string method, Library library)
      : method_(std::move(method)), library_(library), plain_(path), traced_(path) {}

  // Sets `failure` if there is no answer.
  Tensors answer(const Inputs& inputs) {
    const LogCapture log;
    Error error = load(plain_, nullptr);
    if (error == Error::Ok) {
      const auto outputs = plain_.execute(method_, inputs);
      if (outputs.ok()) return copy_outputs(*outputs);
      error = outputs.error();
    }
    const auto is_error = [](const LogLine& line) { return line.level == 'E'; };
    const auto cause = std::find_if(log.lines.begin(), log.lines.end(), is_error);
    failure = cause == log.lines.end() ? executorch::runtime::to_string(error) : cause->text;
    return {};
  }

  void time(const Inputs& inputs) {
    if (!failure.empty()) return;
    const LogCapture quiet;
    const Clock::time_point start = Clock::now();
    bool ok = plain_.execute(method_, inputs).ok();
    const double took = microseconds(Clock::now() - start);
    ok = ok && load(traced_, &profiler_) == Error::Ok && traced_.execute(method_, inputs).ok();
    // A method with state, such as a cache that fills up, may not run for ever.
    if (!ok) return;
    whole.push_back(took);
    outside.push_back(0);

    for (const Profiler::Event& event : std::exchange(profiler_.events, {})) {
      if (event.name.rfind(event_name(""), 0) != 0 && event.name != kDelegateEvent) continue;
      const double duration = microseconds(event.duration.value_or(Clock::duration()));
      Operator& op = operators[event.name];
      op.calls += whole.size() == 1;
      op.times.resize(whole.size());
      op.times.back() += duration;
      if (event.name != kDelegateEvent) outside.back() += duration;
    }
  }

  std::string failure;
  Times whole, outside;                       // the second, in kernels and not in delegates
  std::map<std::string, Operator> operators;  // by the name of their event

 private:
  Error load(Module& module, EventTracer* tracer) const {
    if (module.is_method_loaded(method_)) return Error::Ok;
    if (library_ == Library::stock) return module.load_method(method_, nullptr, tracer);
    // A list leaves the registry to stock. A program that wants only ours calls replace_kernels().
    return module.load_method(method_, nullptr, tracer, nullptr, etbridge::kernels_over_stock());
  }

  std::string method_;
  Library library_;
  Profiler profiler_;
  Module plain_, traced_;
};

void print_row(const std::string& name, const std::string& calls, const Times& stock_times,
               const Times& our_times) {
  const double stock = median(stock_times), ours = median(our_times);
  std::printf("  %-56s %5s", name.c_str(), calls.c_str());
  if (std::isfinite(stock)) {
    std::printf(" %11.1f %11.1f %8.1fx\n", stock, ours, stock / ours);
  } else {
    std::printf(" %11s %11.1f\n", "-", ours);
  }
}

std::string operator_of(const std::string& event) { return event.substr(event_name("").size()); }

std::string duration_text(double microseconds) {
  char text[32];
  const bool brief = microseconds < 1000;
  std::snprintf(text, sizeof text, "%.1f %s", microseconds / (brief ? 1 : 1000),
                brief ? "us" : "ms");
  return text;
}

// A method on both libraries.
struct Comparison {
  Comparison(const std::string& path, const std::string& method)
      : stock(path, method, Library::stock), ours(path, method, Library::ours) {}

  Tensors stock_answer(const Inputs& inputs) {
    if (stock.failure.empty() && aborts([&] { stock.answer(inputs); })) {
      stock.failure = "it aborts the process";
    }
    return stock.failure.empty() ? stock.answer(inputs) : Tensors{};
  }

  void print_times(const Inputs& inputs) {
    const Clock::time_point end = Clock::now() + kTimeForAModel;
    for (int round = 0; round < 3 || Clock::now() < end; round++) {
      stock.time(inputs);
      ours.time(inputs);
    }
    std::map<std::string, std::string> taken;
    for (const auto& kernel : etbridge::kernels()) taken[event_name(kernel.name_)] = kernel.name_;

    std::printf("  %-56s %5s %11s %11s %9s\n", "operator (* runs on etbridge)", "calls",
                "stock, us", "ours, us", "speedup");
    for (const std::string& event : costliest_first()) {
      const Runner::Operator& op = ours.operators[event];
      print_row(taken.count(event) ? "* " + taken[event] : "  " + operator_of(event),
                std::to_string(op.calls), stock.operators[event].times, op.times);
    }
    if (ours.operators.count(kDelegateEvent)) {
      const Runner::Operator& delegates = ours.operators[kDelegateEvent];
      print_row("outside the delegate", "", stock.outside, ours.outside);
      print_row("inside the delegate", std::to_string(delegates.calls),
                stock.operators[kDelegateEvent].times, delegates.times);
    }
    print_row("whole model", "", stock.whole, ours.whole);
    if (!stock.failure.empty()) std::printf("  stock cannot run it: %s\n", stock.failure.c_str());
  }

  void print_summary() const {
    if (ours.whole.empty()) return;
    const double before = median(stock.whole), after = median(ours.whole);
    if (stock.whole.empty()) {
      std::printf("\n  With etbridge it takes %s, of which %s is outside the delegate.\n",
                  duration_text(after).c_str(), duration_text(median(ours.outside)).c_str());
    } else {
      std::printf("\n  Speedup: %.2fx, from %s to %s.\n", before / after,
                  duration_text(before).c_str(), duration_text(after).c_str());
      std::printf("  Outside the delegate: %s before, %s after.\n",
                  duration_text(median(stock.outside)).c_str(),
                  duration_text(median(ours.outside)).c_str());
    }
    std::vector<std::string> left = costliest_first();
    for (const auto& kernel : etbridge::kernels()) {
      left.erase(std::remove(left.begin(), left.end(), event_name(kernel.name_)), left.end());
    }
    left.resize(std::min(left.size(), kCostliestShown));
    std::printf(left.empty() ? "  No operator is still stock's.\n"
                             : "  The costliest operators that are still stock's:\n");
    for (const std::string& event : left) {
      const double time = median(ours.operators.at(event).times);
      std::printf("    %-40s %10s %5.1f%% of the model\n", operator_of(event).c_str(),
                  duration_text(time).c_str(), 100 * time / after);
    }
  }

  // The events of the operators, by the time that they take with our kernels in front.
  std::vector<std::string> costliest_first() const {
    std::multimap<double, std::string, std::greater<>> by_time;
    for (const auto& [event, op] : ours.operators) {
      if (event != kDelegateEvent) by_time.emplace(median(op.times), event);
    }
    std::vector<std::string> events;
    for (const auto& [time, event] : by_time) events.push_back(event);
    return events;
  }

  Runner stock, ours;
};

bool fail(const std::string& why) {
  std::printf("  FAILED: %s\n", why.c_str());
  return false;
}

void print_title(const std::string& title, const Inputs& inputs) {
  std::string text;
  for (const EValue& input : inputs) {
    if (input.isTensor()) text += " " + describe(borrow(input.toTensor()));
  }
  std::printf("\n%s%s%s\n", title.c_str(), text.empty() ? "" : " on", text.c_str());
}

// Runs a model on each of its stored inputs, and times it on the last.
bool run_stored(std::filesystem::path program) {
  Comparison both(program, "forward");
  const std::string name = program.filename();
  const std::vector<StoredCase> cases = read_cases(program.replace_extension(".cases"));
  print_title(name, cases.at(cases.size() - 1).inputs());
  double our_error = 0, stock_error = 0;
  for (const StoredCase& stored : cases) {
    const Tensors stocks = both.stock_answer(stored.inputs()),
                  ours = both.ours.answer(stored.inputs());
    if (!both.ours.failure.empty()) return fail(both.ours.failure);
    if (const std::string wrong = stored.mismatch(ours); !wrong.empty()) {
      return fail(stored.where + ": " + wrong);
    }
    for (size_t i = 0; i < ours.size(); i++) {
      const Tensor& expected = stored.expected[i].tensor;
      our_error = std::max(our_error, largest_error(ours[i], expected));
      if (!stocks.empty()) stock_error = std::max(stock_error, largest_error(stocks[i], expected));
    }
  }
  both.print_times(cases.back().inputs());
  std::printf("  largest error against PyTorch, over %zu input(s): ours %.2g", cases.size(),
              our_error);
  if (both.stock.failure.empty()) std::printf(", stock %.2g", stock_error);
  std::printf("\n");
  return true;
}

// Tensors have their largest sizes. Integers are 0 or 1, which serve as indices and as masks.
// Inputs that are not tensors have the values that they were exported with.
std::optional<Inputs> generate_inputs(Module& module, const std::string& method, Tensors& storage) {
  const auto meta = module.method_meta(method);
  if (!meta.ok()) return std::nullopt;
  Random random(1);
  Inputs inputs;
  for (size_t i = 0; i < meta->num_inputs(); i++) {
    if (*meta->input_tag(i) == executorch::runtime::Tag::Tensor) {
      const auto info = meta->input_tensor_meta(i);
      if (!info.ok()) return std::nullopt;
      const ScalarType dtype = info->scalar_type();
      const Sizes sizes(info->sizes().begin(), info->sizes().end());
      const Order order(info->dim_order().begin(), info->dim_order().end());
      storage.push_back(is_float(part_of(dtype)) ? random.tensor(dtype, sizes, order)
                                                 : random.uniform(dtype, sizes, 0, 1, order));
      inputs.emplace_back(storage.back().aten());
      continue;
    }
    const auto kernels = etbridge::kernels_over_stock();
    if (module.load_method(method, nullptr, nullptr, nullptr, kernels) != Error::Ok)
      return std::nullopt;
#pragma GCC diagnostic push  // MethodMeta, which replaces these two, has only the tag.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    inputs.push_back((*module.method(method))->get_input(i));
#pragma GCC diagnostic pop
  }
  return inputs;
}

bool run_generated(const std::string& path, const std::string& method, const Inputs& inputs) {
  print_title(path + ", " + method, inputs);
  Comparison both(path, method);
  const Tensors stocks = both.stock_answer(inputs), ours = both.ours.answer(inputs);
  if (!both.ours.failure.empty()) return fail(both.ours.failure);
  both.print_times(inputs);
  bool agree = true;
  for (size_t i = 0; i < stocks.size(); i++) {
    double largest = 0;
    for (double value : stocks[i].values()) {
      if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
    }
    const double error = largest_error(ours[i], stocks[i]);
    std::printf("  output %zu, %s: largest difference from stock %.2g, in values up to %.3g\n", i,
                describe(ours[i]).c_str(), error, largest);
    agree &= error <= kShareOfLargest * largest;
  }
  both.print_summary();
  return agree || fail("our answer is more than 1% from stock's; check both against PyTorch");
}

bool run_users_model(const std::string& path) {
  Module module(path);
  const auto methods = module.method_names();
  if (!methods.ok()) return fail(path + " is not a readable ExecuTorch program");
  bool ok = true;
  for (const std::string& method : std::set<std::string>(methods->begin(), methods->end())) {
    Tensors storage;
    const std::optional<Inputs> inputs = generate_inputs(module, method, storage);
    if (!inputs) {
      ok = fail("cannot load the method " + method);
    } else if (!inputs->empty() || method == "forward") {  // others only return constants
      ok &= run_generated(path, method, *inputs);
    }
  }
  return ok;
}

bool run_stored_models(const std::string& folder) {
  size_t right = 0;
  const std::vector<std::string> programs = files_in(folder, ".pte");
  for (const std::string& program : programs) right += run_stored(program);
  std::printf("\n%zu of %zu models gave PyTorch's answer.\n", right, programs.size());
  return right > 0 && right == programs.size();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc == 3 ? argv[1] : "";
  if (mode != "--stored" && mode != "--model") {
    std::fprintf(stderr, "usage: %s --stored FOLDER | --model FILE.pte\n", argv[0]);
    return 2;
  }
  initialize();
  const executorch::extension::threadpool::NoThreadPoolGuard one_thread;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("etbridge has %zu operators and uses %s. Times are medians, on one thread.\n",
              etbridge::kernels().size(), etbridge::simd_level());
  return !(mode == "--stored" ? run_stored_models(argv[2]) : run_users_model(argv[2]));
}
