// All that a test file includes: the runner's macros, checks on calls, and the support library.
#pragma once

#include <functional>
#include <type_traits>

#include "support/call.h"
#include "support/compare.h"
#include "support/random.h"

// Defines a test, which is named after its file too: "cast.wraps_integers".
#define TEST(name) TEST_NUMBERED(#name, __COUNTER__)
// Files that are compiled as one may have tests of one name. This step expands the counter.
#define TEST_NUMBERED(name, number) TEST_DEFINED(name, number)
#define TEST_DEFINED(name, number)                        \
  static void test_##number();                            \
  [[maybe_unused]] static const bool added_##number =     \
      ::support::add_test(__FILE__, name, test_##number); \
  static void test_##number()

// A check that fails lets the test go on. Each check is an expression that says whether it held.
#define CHECK(...) ::support::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)
#define CHECK_EQ(actual, ...) ::support::check_equal((actual), (__VA_ARGS__), #actual)

namespace support {

// As a default argument, the place of the call.
struct Where {
  Where(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}
  const char* file;
  int line;
};

bool add_test(const char* file, const char* name, std::function<void()> body);

// Fails the running test, with `message`, unless `holds`.
bool check(bool holds, const std::string& message, Where where = {});

// While it lives, its text is printed with any failure on this thread.
struct Note {
  explicit Note(std::string text);
  ~Note();
  Note(const Note&) = delete;
  Note& operator=(const Note&) = delete;
};

template <class T>
std::string printed(const T& value) {
  if constexpr (std::is_same_v<T, Error>) {
    return executorch::runtime::to_string(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    return describe(Arg(value));
  }
}

template <class T>
bool check_equal(const T& actual, const std::common_type_t<T>& expected, const char* text,
                 Where where = {}) {
  if (actual == expected) return check(true, "", where);
  return check(false, text + (": expected " + printed(expected)) + ", found " + printed(actual),
               where);
}

// The same dtype, sizes and logical elements, with all NaNs as one value.
bool check_same(const Tensor& actual, const Tensor& expected,
                std::optional<Tolerance> tolerance = kExact, Where where = {});

// Our kernel succeeds. It logs nothing, allocates nothing, writes nothing past the end of a resized
// out, and changes no input that is not also an out.
bool check_runs(const Call& call, Where where = {});

// `check_runs`, and the outs are then the same as `expected`.
bool check_gives(const Call& call, const Tensors& expected,
                 std::optional<Tolerance> tolerance = kExact, Where where = {});

// The call with its first out over a copy of argument `index`, which must have the out's sizes and
// element size. The copy takes the out's dim order.
Call in_place(const Call& call, size_t index);

// `check_runs`, and the outs are the same when the call runs `in_place` on argument `index`.
bool check_runs_in_place(const Call& call, size_t index, Where where = {});

// `check_runs`, and stock gives the same outs. Stock aborts the process on much that it dislikes.
bool check_same_as_stock(const Call& call, std::optional<Tolerance> tolerance = kExact,
                         Where where = {});

// Our kernel fails with `error`, allocates nothing, changes no tensor's bytes, and logs the one
// line
// "<operator>: <argument>: expected ...". An empty `argument` stands for any.
bool check_refused(const Call& call, const std::string& argument,
                   Error error = Error::InvalidArgument, Where where = {});
bool check_refused(Stack& stack, const std::string& argument, Error error = Error::InvalidArgument,
                   Where where = {});

// Spoils a good call in each way that every operator must refuse: the stack's length; each tag;
// each tensor's pointer, alignment and dim order; each out's rank, sizes and bound; and each tensor
// that is written overlapping each other one. Tensors that are empty are left as they are.
void check_refuses_malformed(const Call& good, Where where = {});

}  // namespace support
