// The parts of the harness: varying a call, forging its stack, and knowing its result.
#pragma once

#include "support/call.h"
#include "support/guard_pages.h"
#include "support/random.h"

namespace fuzz {

using namespace support;

// The most elements of a tensor, which keeps a call short.
constexpr size_t kMostElements = 1 << 17;

// The fuzzer's bytes, read as decisions. Once they run out, each decision is the plainest.
class Choices {
 public:
  Choices(const uint8_t* bytes, size_t size) : next_(bytes), end_(bytes + size) {}

  uint64_t bytes(size_t count) {
    uint64_t bits = 0;
    while (count-- > 0) bits = bits << 8 | (next_ == end_ ? 0 : *next_++);
    return bits;
  }
  size_t below(size_t bound) { return bytes(bound <= 256 ? 1 : 3) % bound; }
  bool one_in(size_t odds) { return below(odds) == odds - 1; }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  // For what is too long to spell out, such as elements.
  Random random() { return Random(bytes(2)); }

 private:
  const uint8_t* next_;
  const uint8_t* end_;
};

inline bool contains(const std::string& text, const char* part) {
  return text.find(part) != text.npos;
}

// Changes the call's sizes, dtypes, dim orders, elements, numbers and tags, mostly in ways that
// keep it valid. Its tensors stay well-formed, and its outs are new.
Call vary(Call call, Choices& choices);

// The stack of a call, corrupted as no C++ constructor would allow, or with tensors that overlap.
// If a kernel accepts it, it still means what the call did.
class Forgery {
 public:
  Forgery(const Call& call, Choices& choices);

  Stack& stack() { return *stack_; }
  const std::string& story() const { return story_; }

 private:
  Call overlap(const Call& call);
  void forge_slot();
  void forge_tensor();

  Choices& choices_;
  GuardPages pages_;
  std::deque<Sizes> numbers_;
  std::deque<Order> orders_;
  std::deque<executorch::aten::TensorImpl> impls_;
  std::optional<Stack> stack_;
  std::string story_;
};

// The name of the case file that has the operator, such as "pad".
const std::string& family_of(const std::string& op);

// How many dimensions a pool has windows along.
size_t pooled_dims(const Call& call);
// Whether a call has far more work than elements, as attention can.
bool takes_too_long(const Call& call);

// How the outs of a call that succeeded differ from a naive computation; empty if they do not, or
// if its family has none.
std::string check_against_oracle(const Call& call);

}  // namespace fuzz
