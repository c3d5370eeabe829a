// The operators of src/lib.rs, called through the runtime as a loaded program calls them.
#include <etbridge/kernels.h>
#include <etbridge/ops.h>
#include <executorch/runtime/core/memory_allocator.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <algorithm>
#include <cstring>

#include "growing.h"
#include "runner/test.h"

using namespace support;
namespace runtime = executorch::runtime;

namespace {

Tensor row(ScalarType dtype, const Doubles& values) {
  return Tensor::of(dtype, {static_cast<int32_t>(values.size())}, values);
}

Call echo(const std::string& name, std::vector<Arg> args) {
  return {"test::" + name + ".out", std::move(args), {growing(f64, 16)}};
}

void check_echoes(Stack stack, const Doubles& expected, Where where = {}) {
  check_equal(describe(run(Library::ours, stack)), std::string("Error::Ok"), "the call", where);
  check_same(stack.call.outs[0], row(f64, expected), kExact, where);
}

// The call fails with one line in the log, and its out keeps its size.
void check_fails(const Call& call, Error error, const std::string& line, Where where = {}) {
  const Sizes before = call.outs[0].sizes();
  check_equal(describe(run(Library::ours, call)), describe(Outcome{error, {{'E', "", line}}, 0}),
              "the call", where);
  check(call.outs[0].sizes() == before, "the out kept its new size", where);
}

Error run_with_scratch(const Call& call, size_t bytes) {
  alignas(8) uint8_t memory[64];
  std::memset(memory, kUnwritten, sizeof memory);
  runtime::MemoryAllocator temp(bytes, memory);
  runtime::KernelRuntimeContext context(nullptr, &temp);
  const LogCapture quiet;
  find(Library::ours, call.op)(context, Stack(call).span());
  return context.failure_state();
}

}  // namespace

TEST(plain_arguments_arrive) {
  const Call call = echo("plain", {-(int64_t{1} << 40), 0.25, true, "aé"});
  check_echoes(call, {-0x1p40, 0.25, 1, 'a', 0xe9});
  check_echoes(echo("plain", {0, -0.0, false, ""}), {0, -0.0, 0});
  check_refused(call.with(0, 1.0), "i", Error::InvalidType);
  check_refused(call.with(1, 1), "f", Error::InvalidType);
  check_refused(call.with(2, 1), "b", Error::InvalidType);
  check_refused(call.with(3, none), "text", Error::InvalidType);
  check_refused(call.with(3, "\xff"), "text");
}

TEST(a_scalar_keeps_its_kind) {
  check_echoes(echo("scalar", {true}), {0, 1});
  check_echoes(echo("scalar", {-3}), {1, -3});
  check_echoes(echo("scalar", {0.5}), {2, 0.5});
  check_refused(echo("scalar", {"1"}), "value", Error::InvalidType);
}

TEST(dtypes_are_checked) {
  check_echoes(echo("dtypes", {e4m3fn, bf16}), {24, 15});
  check_refused(echo("dtypes", {30, f32}), "any");
  check_refused(echo("dtypes", {256 + 6, f32}), "any");
  check_refused(echo("dtypes", {f32, i32}), "real");
}

TEST(lists_arrive) {
  const Call call = echo("lists", {Ints{3, -4}, Doubles{0.5}, Bools{true, false}, Ints{6, 11}});
  check_echoes(call, {3, -4, 0.5, 1, 0, 6, 11});
  check_echoes(echo("lists", {Ints{}, Doubles{}, Bools{}, Ints{}}), {});
  check_refused(call.with(0, MixedInts{{1, 2.0}}), "ints", Error::InvalidType);
  check_refused(call.with(1, Ints{1}), "floats", Error::InvalidType);
  check_refused(call.with(2, true), "flags", Error::InvalidType);
  check_refused(call.with(3, Ints{6, -1}), "dtypes");
}

TEST(each_optional_may_be_none) {
  const Tensor x(f32, {2, 3});
  const std::vector<Arg> given{7, 0.5, false, 9, i64, "abc", Ints{1, 2}, x, Tensors{x}};
  const Doubles seen{7, 0.5, 0, 9, 4, 3, 2, 6, 1};
  check_echoes(echo("optionals", given), seen);
  for (size_t slot = 0; slot < given.size(); slot++) {
    Doubles expected = seen;
    expected[slot] = -1;
    check_echoes(echo("optionals", given).with(slot, none), expected);
  }
}

TEST(a_list_of_tensors_arrives) {
  const Tensor transposed = Tensor::of(f32, {2, 2}, {3, 4, 5, 6}, {1, 0});
  check_echoes(echo("join", {Tensors{row(f32, {1, 2}), Tensor(f32, {0}), transposed}}),
               {1, 2, 3, 4, 5, 6});
  check_echoes(echo("join", {Tensors{}}), {});
  check_refused(echo("join", {Tensors{transposed, row(i32, {1})}}), "tensors");
  check_refused(echo("join", {Tensors{transposed, transposed.at_address(nullptr)}}), "tensors");
  check_refused(echo("join", {transposed}), "tensors", Error::InvalidType);
}

TEST(a_list_of_optional_tensors_arrives) {
  using Item = std::optional<executorch::aten::Tensor>;
  Stack stack(echo("lengths", {none}));
  EValue* boxed[] = {stack.box(Tensor(u8, {5})), nullptr, stack.box(Tensor(f16, {2, 1}))};
  Item unboxed[3];
  runtime::BoxedEvalueList<Item> items(boxed, unboxed, 3);
  EValue list(&items);
  stack.slots[0] = &list;
  CHECK_EQ(run(Library::ours, stack).error, Error::Ok);
  check_same(stack.call.outs[0], row(f64, {5, -1, 2}));
}

TEST(an_out_may_not_overlap_an_item_of_a_list) {
  const Tensor out = growing(f64, 16);
  const auto join_with_item_at = [&](size_t offset) {
    const Tensor item = Tensor::over(out.data() + offset, f32, {1});
    return Call{"test::join.out", {Tensors{row(f32, {1}), item}}, {out}};
  };
  check_fails(join_with_item_at(12), Error::InvalidArgument,
              "test::join.out: out: expected memory of its own, found an overlap with another "
              "argument");
  // The result is two doubles, so this is just past it.
  CHECK_EQ(run(Library::ours, join_with_item_at(16)).error, Error::Ok);
}

TEST(several_outs_are_resized_to_fit) {
  const Call call{
      "test::partition.out", {row(f32, {1, -2, 3, -4, 5})}, {growing(f32, 5), growing(f32, 5)}};
  check_gives(call, {row(f32, {-2, -4}), row(f32, {1, 3, 5})});
  check_gives(call.with(0, row(f32, {-1, -2, -3, -4})), {row(f32, {-1, -2, -3, -4}), row(f32, {})});
  check_refused(call.with(2, growing(f32, 2)), "rest");
  check_refused(call.with(2, Tensor(f32, {4})), "rest");
  check_refused(call.with(2, Tensor(f32, {1, 3})), "rest");
  check_refused(call.with(2, growing(i32, 5)), "rest");
  check_refused(call.with(2, call.outs[0]), "");
  CHECK(call.outs[0].sizes() == Sizes{4});
}

TEST(scratch_comes_from_the_runtime) {
  const Call call{"test::sorted.out", {row(i64, {3, -1, 2})}, {Tensor(i64, {3})}};
  CHECK_EQ(run_with_scratch(call, 23), Error::MemoryAllocationFailed);
  CHECK_EQ(run_with_scratch(call, 24), Error::Ok);
  check_same(call.outs[0], row(i64, {-1, 2, 3}));
}

TEST(a_runtime_without_scratch_fails_only_calls_that_need_some) {
  const Outcome outcome =
      run(Library::ours, {"test::sorted.out", {row(i64, {3})}, {Tensor(i64, {1})}});
  CHECK_EQ(outcome.error, Error::MemoryAllocationFailed);
  CHECK(!outcome.log.empty() && outcome.log.back().text.find("test::sorted.out: scratch: ") == 0);
  check_runs({"test::sorted.out", {Tensor(i64, {0})}, {Tensor(i64, {0})}});
}

TEST(one_body_serves_many_dtypes_and_layouts) {
  for (ScalarType dtype :
       {u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64, e5m2, e4m3fn}) {
    check_gives({"test::running_max.out",
                 {Tensor::of(dtype, {2, 2}, {1, 4, 2, 6}, {1, 0})},
                 {Tensor(dtype, {2, 2}).roomy()}},
                {Tensor::of(dtype, {2, 2}, {1, 4, 4, 6})});
  }
  check_gives({"test::running_max.out", {row(boolean, {0, 1, 0})}, {Tensor(boolean, {3})}},
              {row(boolean, {0, 1, 1})});
  check_fails({"test::running_max.out", {Tensor(c64, {1})}, {Tensor(c64, {1})}},
              Error::InvalidArgument,
              "test::running_max.out: expected a real, integer or bool dtype, found ComplexFloat");
}

TEST(an_error_is_logged_as_one_line_of_text) {
  const std::string start = "test::complain.out: ";
  check_fails(echo("complain", {"%s%n 100%"}), Error::InvalidArgument, start + "%s%n 100%");
  check_fails(echo("complain", {std::string("a\nb\r\0c", 6)}), Error::InvalidArgument,
              start + "a b  c");

  const Outcome outcome = run(Library::ours, echo("complain", {std::string(5000, 'x')}));
  CHECK_EQ(outcome.error, Error::InvalidArgument);
  CHECK(outcome.log.size() == 1 && outcome.log[0].text.find(start + std::string(200, 'x')) == 0);
}

TEST(a_panic_fails_the_call_and_no_more) {
  const std::string start = "test::panic.out: panicked: ";
  check_fails(echo("panic", {"literal"}), Error::Internal, start + "100%s");
  check_fails(echo("panic", {"formatted"}), Error::Internal, start + "1 %n line");
  check_fails(echo("panic", {"opaque"}), Error::Internal, start + "with no message");
  check_runs(echo("panic", {"not at all"}));
}

TEST(a_row_with_only_a_name_numbers_its_arguments) {
  check_echoes(echo("closure", {5}), {-5});
  check_refused(echo("closure", {5.0}), "argument 0", Error::InvalidType);
  check_refused(echo("closure", {5, 6}), "stack", Error::InvalidProgram);
  CHECK_EQ(std::string(etbridge::schema("test::closure.out")), "test::closure.out");
}

TEST(a_row_replaces_the_built_in_of_its_name) {
  const std::string name = "aten::permute_copy.out";
  check_echoes(Call{name, {row(f64, {1, 2}), Ints{0}}, {growing(f64, 2)}}, {42});
  const auto named = [&](const runtime::Kernel& kernel) { return kernel.name_ == name; };
  CHECK_EQ(std::count_if(etbridge::kernels().begin(), etbridge::kernels().end(), named), 1);
}

TEST(the_built_in_operators_and_direct_calls_are_in_the_same_archive) {
  const Tensor x = row(f32, {1.5, -2.5}), out(i32, {2});
  check_gives({"aten::_to_copy.out", {x, false, none}, {out.blank()}}, {row(i32, {1, -2})});
  auto handle = out.aten();
  CHECK_EQ(etbridge::cast(x.aten(), i32, handle), Error::Ok);
  check_same(out, row(i32, {1, -2}));
}

TEST(registering_adds_a_users_operators) {
  CHECK(!runtime::registry_has_op_function("test::join.out"));
  CHECK_EQ(etbridge::register_kernels().error, Error::Ok);
  CHECK(runtime::registry_has_op_function("test::join.out"));
}
