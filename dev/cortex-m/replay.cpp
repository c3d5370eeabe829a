// Firmware for qemu's Cortex-M4 board. It makes the calls that record.cpp wrote to the file
// `calls`, and writes what came of them to `results`.
//
// ExecuTorch ships no runtime for such a chip. So this takes the place of our adapter,
// cpp/bridge.cpp, and all that runs is the Rust library, from its table of operators down.
#include <algorithm>
#include <cstring>

#include "etbridge/src/executorch/bridge.rs.h"
#include "etbridge/src/executorch/table.rs.h"

using namespace etbridge::bridge;

extern "C" const OperatorTable* etbridge_operator_table();

namespace {

// The board has 4 MB of RAM here, apart from the program's.
constexpr uintptr_t kRam = 0x2000'0000, kRamEnd = kRam + (4 << 20), kStackBytes = 128 << 10;
constexpr uint32_t kPaint = 0xdeadbeef;

// Arm's semihosting, by which qemu lends its files.
enum Service { kOpen = 1, kPrint = 4, kWrite = 5, kRead = 6, kExit = 0x20 };

uintptr_t ask(Service service, const void* argument) {
  register uintptr_t r0 asm("r0") = service;
  register const void* r1 asm("r1") = argument;
  asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

template <class... Arguments>
uintptr_t ask_with(Service service, Arguments... arguments) {
  const uintptr_t block[] = {uintptr_t(arguments)...};
  return ask(service, block);
}

[[noreturn]] void finish(int status) {
  constexpr uintptr_t kApplicationExit = 0x20026;
  for (;;) ask_with(kExit, kApplicationExit, status);
}

const char* name = "the firmware";

[[noreturn]] void stop(const char* reason) {
  for (const char* text : {name, ": ", reason, "\n"}) ask(kPrint, text);
  finish(1);
}

uintptr_t calls, results, free_memory;

template <class T>
T* take(size_t count) {
  // Aligned as ExecuTorch's planned memory is.
  const uintptr_t start = (free_memory + 15) & ~uintptr_t{15};
  free_memory = start + count * sizeof(T);
  if (free_memory > kRamEnd - kStackBytes) stop("the call is too large");
  return reinterpret_cast<T*>(start);
}

uint32_t read_word() {
  uint32_t word = 0;
  if (ask_with(kRead, calls, &word, sizeof word) != 0) stop("`calls` ends early");
  return word;
}

template <class T>
T* read_array(size_t count) {
  T* items = take<T>(count);
  if (count > 0 && ask_with(kRead, calls, items, count * sizeof(T)) != 0)
    stop("`calls` ends early");
  return items;
}

// The call under way.
struct {
  TensorParts* tensors;
  Value* values;
  size_t value_count;
  uint32_t failed;
} current;

TensorParts read_tensor(size_t identity, uint32_t& bytes) {
  TensorParts parts{};
  parts.identity = identity;
  parts.on_cpu = true;
  parts.dtype = read_word();
  parts.len = read_word();
  parts.rank = read_word();
  parts.sizes = read_array<int32_t>(parts.rank);
  parts.strides = read_array<int32_t>(parts.rank);
  parts.dim_order = read_array<uint8_t>(parts.rank);
  bytes = read_word();
  parts.data = read_array<uint8_t>(bytes);
  return parts;
}

const TensorParts* read_tensor_number() {
  const uint32_t number = read_word();
  return number == 0 ? nullptr : &current.tensors[number - 1];
}

Value read_value() {
  const char kind = read_word();
  const auto bytes = [](const void* items) { return static_cast<const uint8_t*>(items); };
  const auto plain = [](Tag tag) { return Value{tag, *read_array<int64_t>(1), nullptr, 0}; };
  const auto list = [&](Tag tag, size_t item_size) {
    const size_t len = read_word();
    return Value{tag, 0, read_array<uint8_t>(len * item_size), len};
  };
  const auto tensors = [&](Tag tag) {
    const size_t len = read_word();
    const TensorParts** items = take<const TensorParts*>(len);
    std::generate_n(items, len, read_tensor_number);
    return Value{tag, 0, bytes(items), len};
  };
  // clang-format off
  switch (kind) {
    case 'n': return {Tag::None, 0, nullptr, 0};
    case 't': return {Tag::Tensor, 0, bytes(read_tensor_number()), 0};
    case 'b': return plain(Tag::Bool);
    case 'i': return plain(Tag::Int);
    case 'd': return plain(Tag::Double);
    case 's': return list(Tag::String, 1);
    case 'B': return list(Tag::Bools, 1);
    case 'I': return list(Tag::Ints, 8);
    case 'D': return list(Tag::Doubles, 8);
    case 'T': return tensors(Tag::Tensors);
    case 'O': return tensors(Tag::OptionalTensors);
    default: stop("`calls` has an unknown kind of value");
  }
  // clang-format on
}

const Operator& find_operator() {
  const OperatorTable& table = *etbridge_operator_table();
  for (size_t row = 0; row < table.len(); ++row) {
    if (std::strcmp(table.get(row).name_ptr(), name) == 0) return table.get(row);
  }
  stop("this build has no such operator");
}

// Runs the current call, and returns the bytes of stack that it wrote.
[[gnu::noinline]] uint32_t run_on_painted_stack(const Operator& op) {
  executorch::runtime::KernelRuntimeContext context;
  volatile uint32_t* const bottom = reinterpret_cast<uint32_t*>(kRamEnd - kStackBytes);
  uint32_t* top;
  asm volatile("mov %0, sp" : "=r"(top));
  static volatile uint32_t* deepest = bottom;
  while (deepest < top) *deepest++ = kPaint;
  Frame::call(context, {}, op, nullptr);
  for (deepest = bottom; *deepest == kPaint;) ++deepest;
  return (top - deepest) * sizeof *top;
}

[[gnu::noinline]] void replay() {
  constexpr uintptr_t kToRead = 1, kToWrite = 5;
  calls = ask_with(kOpen, "calls", kToRead, 5);
  results = ask_with(kOpen, "results", kToWrite, 7);
  for (uint32_t left = read_word(); left > 0; --left) {
    free_memory = kRam;
    name = read_array<char>(read_word());
    const size_t tensor_count = read_word();
    uint32_t* bytes = take<uint32_t>(tensor_count);
    current.tensors = take<TensorParts>(tensor_count);
    for (size_t i = 0; i < tensor_count; ++i) current.tensors[i] = read_tensor(i + 1, bytes[i]);
    current.value_count = read_word();
    current.values = take<Value>(current.value_count);
    std::generate_n(current.values, current.value_count, read_value);
    current.failed = false;

    const uint32_t stack = run_on_painted_stack(find_operator());
    const uint32_t outcome[] = {current.failed, stack};
    ask_with(kWrite, results, outcome, sizeof outcome);
    for (size_t i = 0; i < tensor_count; ++i) {
      if (bytes[i] > 0) ask_with(kWrite, results, current.tensors[i].data, bytes[i]);
    }
  }
}

}  // namespace

// The adapter's part. A `Tensor` is opaque to Rust, and here it is just its parts.
namespace etbridge::bridge {

// With the adapter's locals, so that the stack is as deep.
[[gnu::noinline]] void Frame::call(executorch::runtime::KernelRuntimeContext& context,
                                   executorch::runtime::Span<executorch::runtime::EValue*> stack,
                                   const Operator& op, executorch::runtime::OpFunction) {
  Value values[kMaxArguments];
  TensorParts tensors[kMaxArguments];
  for (size_t slot = 0; slot < std::min(current.value_count, kMaxArguments); ++slot) {
    values[slot] = current.values[slot];
    if (values[slot].tag != Tag::Tensor) continue;
    tensors[slot] = *reinterpret_cast<const TensorParts*>(values[slot].items);
    values[slot].items = reinterpret_cast<const uint8_t*>(&tensors[slot]);
  }
  op.run(Frame(context, stack, tensors), values, current.value_count + 1);
}

TensorParts describe(const Tensor& tensor) { return reinterpret_cast<const TensorParts&>(tensor); }

const Tensor* tensor_at(const Value& list, size_t index) {
  return reinterpret_cast<const Tensor* const*>(list.items)[index];
}

void parallel_for(size_t units, size_t, const Work& work) { work.run(0, units); }

// The outs of the calls are static, and of the right sizes.
bool Frame::resize(size_t, size_t, rust::Slice<const int32_t>, bool) const { return false; }
void Frame::give_back(size_t) const {}
bool Frame::defer() const { return false; }
uint8_t* Frame::allocate(size_t, size_t) const { return nullptr; }
void Frame::fail(Failure, rust::Slice<const uint8_t>) const { current.failed = true; }

}  // namespace etbridge::bridge

extern "C" {

void abort() { stop("it panicked"); }

void fault() { stop("the CPU faulted"); }

void reset() {
  // The FPU is off until it is given full access.
  *reinterpret_cast<volatile uint32_t*>(0xe000ed88) = 0xf << 20;
  asm volatile("dsb; isb");
  replay();
  finish(0);
}

[[gnu::section(".vectors"), gnu::used]] extern const struct Vectors {
  uintptr_t stack;
  void (*handlers[3])();
} vectors = {kRamEnd, {reset, fault, fault}};
}
