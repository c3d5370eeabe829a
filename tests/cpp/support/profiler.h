// An ExecuTorch event tracer that keeps what it is told in plain vectors.
#pragma once

#include <executorch/runtime/core/event_tracer.h>

#include <chrono>
#include <string>
#include <vector>

namespace support {

class Profiler final : public executorch::runtime::EventTracer {
  using Entry = executorch::runtime::EventTracerEntry;
  using DelegateId = executorch::runtime::DelegateDebugIntId;
  using Logged = executorch::runtime::Result<bool>;
  using AtenTensor = executorch::aten::Tensor;

 public:
  using Clock = std::chrono::steady_clock;

  struct Event {
    std::string name;
    Clock::time_point start;
    std::optional<Clock::duration> duration;  // unset until the event ends
  };

  std::vector<Event> events;
  std::vector<executorch::runtime::EValue> logged;

  Entry start_profiling(const char* name, executorch::runtime::ChainID,
                        executorch::runtime::DebugHandle) override {
    Entry entry{};
    entry.event_id = static_cast<int64_t>(events.size());
    events.push_back({name, {}, std::nullopt});
    events.back().start = Clock::now();
    return entry;
  }

  void end_profiling(Entry entry) override {
    Event& event = events[entry.event_id];
    event.duration = Clock::now() - event.start;
  }

  Logged log_evalue(const executorch::runtime::EValue& value,
                    executorch::runtime::LoggedEValueType) override {
    logged.push_back(value);
    return true;
  }

  // Memory, and what happens inside a delegate, are not recorded.
  void create_event_block(const char*) override {}
  void track_allocation(executorch::runtime::AllocatorID, size_t) override {}
  executorch::runtime::AllocatorID track_allocator(const char*) override { return 0; }
  Entry start_profiling_delegate(const char*, DelegateId) override { return {}; }
  void end_profiling_delegate(Entry, const void*, size_t) override {}
  void log_profiling_delegate(const char*, DelegateId, et_timestamp_t, et_timestamp_t, const void*,
                              size_t) override {}
  void set_delegation_intermediate_output_filter(
      executorch::runtime::EventTracerFilterBase*) override {}
#define SUPPORT_IGNORE_DELEGATE_OUTPUT(Output)                                        \
  Logged log_intermediate_output_delegate(const char*, DelegateId, Output) override { \
    return false;                                                                     \
  }
  SUPPORT_IGNORE_DELEGATE_OUTPUT(const AtenTensor&)
  SUPPORT_IGNORE_DELEGATE_OUTPUT(const executorch::aten::ArrayRef<AtenTensor>)
  SUPPORT_IGNORE_DELEGATE_OUTPUT(const int&)
  SUPPORT_IGNORE_DELEGATE_OUTPUT(const bool&)
  SUPPORT_IGNORE_DELEGATE_OUTPUT(const double&)
#undef SUPPORT_IGNORE_DELEGATE_OUTPUT
};

// The name of an operator's profiler event: "aten::amax.out" has "native_call_amax.out".
inline std::string event_name(const std::string& op) {
  return "native_call_" + op.substr(op.rfind(':') + 1);
}

}  // namespace support
