// What a call does besides computing: logging, allocating and aborting.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace support {

// Starts the runtime and its thread pool, and routes its log through `LogCapture`. Idempotent.
void initialize();

struct LogLine {
  char level;  // 'D', 'I', 'E' or 'F'
  std::string file;
  std::string text;
};

// While it lives, this thread's log goes here instead of to stderr. Fatal lines go to both.
struct LogCapture {
  LogCapture();
  ~LogCapture();
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;

  std::vector<LogLine> lines;

 private:
  LogCapture* outer_;
};

// Heap allocations so far, on all threads, not counting those of `LogCapture`. It stays zero in a
// program whose malloc does not call `count_allocation`.
size_t allocations();
void count_allocation();

// Whether `work` kills the process, as stock kernels do on much that they dislike. It is tried in a
// silent child process, on one thread, so it has no effect here.
bool aborts(const std::function<void()>& work);

}  // namespace support
