// Runs the tests whose names contain any of the arguments, or all of them.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <map>

#include "runner/test.h"

namespace support {
namespace {

constexpr int kFailuresShown = 12;

std::atomic<int> checks, failures;
thread_local std::vector<std::string> notes;

std::multimap<std::string, std::function<void()>>& tests() {
  static std::multimap<std::string, std::function<void()>> all;
  return all;
}

bool passes(const std::string& name, const std::function<void()>& body) {
  // The name goes out first, so that a crash has a culprit.
  std::printf("%s ... ", name.c_str());
  std::fflush(stdout);
  checks = failures = 0;
  body();
  if (checks == 0) check(false, "the test checked nothing");
  if (failures == 0) {
    std::printf("ok\n");
  } else {
    std::printf("\n  FAILED %d of %d checks\n", failures.load(), checks.load());
  }
  return failures == 0;
}

}  // namespace

bool add_test(const char* file, const char* name, std::function<void()> body) {
  tests().emplace(std::filesystem::path(file).stem().string() + "." + name, body);
  return true;
}

bool check(bool holds, const std::string& message, Where where) {
  checks++;
  if (holds || failures++ >= kFailuresShown) return holds;
  std::string report = message;
  for (const std::string& note : notes) report += "\n    in " + note;
  std::printf("\n  %s:%d: %s", where.file, where.line, report.c_str());
  std::fflush(stdout);
  return false;
}

Note::Note(std::string text) { notes.push_back(std::move(text)); }
Note::~Note() { notes.pop_back(); }

}  // namespace support

int main(int argc, char** argv) {
  support::initialize();
  int passed = 0, failed = 0;
  for (const auto& test : support::tests()) {
    const auto matches = [&](const char* part) { return test.first.find(part) != test.first.npos; };
    if (argc > 1 && std::none_of(argv + 1, argv + argc, matches)) continue;
    (support::passes(test.first, test.second) ? passed : failed)++;
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
