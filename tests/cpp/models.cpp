// The demo's models, loaded as a user loads them.
#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>

#include <thread>

#include "runner/test.h"
#include "support/cases.h"
#include "support/profiler.h"

using namespace support;
using executorch::extension::Module;

namespace {

const std::string kFolder = ETBRIDGE_ROOT "/examples/demo/models";

void check_model(const std::string& program, int repeats) {
  const LogCapture log;
  Module module(program);
  if (!CHECK_EQ(module.load_forward(nullptr, nullptr, nullptr, etbridge::kernels_over_stock()),
                Error::Ok)) {
    return;
  }
  const auto cases = read_cases(program.substr(0, program.rfind('.')) + ".cases");
  CHECK(!cases.empty());
  while (repeats-- > 0) {
    for (const StoredCase& stored : cases) {
      const Note note(stored.where);
      const auto outputs = module.forward(stored.inputs());
      if (CHECK_EQ(outputs.error(), Error::Ok))
        CHECK_EQ(stored.mismatch(copy_outputs(*outputs)), "");
    }
  }
  for (const LogLine& line : log.lines) check(false, program + " logged: " + line.text);
}

// The names of a run's events, and the number of values that it logged.
std::string trace(const std::vector<executorch::runtime::Kernel>& kernels) {
  Profiler profiler;
  profiler.set_event_tracer_debug_level(
      executorch::runtime::EventTracerDebugLogLevel::kIntermediateOutputs);
  Module module(kFolder + "/casts.pte");
  CHECK_EQ(module.load_forward(nullptr, &profiler, nullptr, kernels), Error::Ok);
  CHECK_EQ(module.forward(read_cases(kFolder + "/casts.cases")[0].inputs()).error(), Error::Ok);
  std::string text;
  for (const Profiler::Event& event : profiler.events) text += event.name + " ";
  return text + std::to_string(profiler.logged.size());
}

}  // namespace

TEST(give_pytorchs_answers) {
  for (const std::string& program : files_in(kFolder, ".pte")) check_model(program, 1);
}

TEST(of_the_first_release_still_run) {
  const auto programs = files_in(ETBRIDGE_ROOT "/tests/released", ".pte");
  CHECK(!programs.empty());
  for (const std::string& program : programs) check_model(program, 1);
}

TEST(run_at_once_on_separate_threads) {
  std::vector<std::thread> threads;
  for (const std::string& program : files_in(kFolder, ".pte")) {
    for (int copy = 0; copy < 2; copy++) threads.emplace_back(check_model, program, 3);
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(look_the_same_in_the_profiler) {
  const std::string ours = trace(etbridge::kernels_over_stock());
  CHECK(ours.find("native_call__to_dim_order_copy.out") != ours.npos);
  CHECK_EQ(ours, trace({}));
}

TEST(float8_needs_our_kernels) {
  const LogCapture quiet;
  Module stock(kFolder + "/float8.pte");
  CHECK(!stock.forward(read_cases(kFolder + "/float8.cases")[0].inputs()).ok());
}
