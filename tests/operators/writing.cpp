// The operators of src/writing.rs.
#include <algorithm>

#include "growing.h"
#include "runner/test.h"

using namespace support;

namespace {

Error outcome(const Call& call) { return run(Library::ours, call).error; }

}  // namespace

TEST(an_elementwise_operator_broadcasts_and_runs_in_place) {
  const Tensor gate = Tensor::of(f32, {2, 2}, {0, 100, -200, 50}), up = Tensor::of(u8, {2}, {3, 2});
  const Tensor expected = Tensor::of(f32, {2, 2}, {0, 200, -0.0, 100});
  const Call call{"test::swiglu.out", {gate, up}, {Tensor(f32, {2, 2}, {1, 0}).roomy()}};
  check_gives(call, {expected});
  check_gives(call.with(1, 0.5), {Tensor::of(f32, {2, 2}, {0, 50, -0.0, 25})});
  check_refused(call.with(1, Tensor(f32, {3})), "input 1");
  check_refused(call.with(1, "2"), "up", Error::InvalidType);
  check_refused({call.op, {gate, Tensor::over(gate.data(), f32, {2})}, {gate}}, "out");
  check_gives({call.op, {gate, up}, {gate}}, {expected});
}

TEST(an_input_that_is_in_place_is_read_only_for_its_own_out) {
  const Tensor x = Tensor::of(f32, {2}, {1, 2});
  check_gives({"test::detour.out", {x}, {x.blank()}}, {Tensor::of(f32, {2}, {2, 4})});
  check_refused({"test::detour.out", {x}, {x}}, "input");
}

TEST(resizing_an_out_does_not_wipe_an_input_that_is_in_place) {
  const Tensor x = Tensor::of(f32, {2}, {1, 2});
  check_gives({"test::twice.out", {x}, {x}}, {Tensor::of(f32, {2}, {2, 4})});
}

TEST(an_out_is_never_lent_as_a_tensor_to_update) {
  check_refused({"test::out_as_view.out", {}, {Tensor(f32, {2})}}, "out", Error::InvalidType);
}

TEST(an_argument_is_updated_in_place) {
  const Tensor cache = Tensor::of(f32, {2, 2}, {1, 2, 3, 4}, {1, 0});
  const Call call{
      "test::append.out", {cache, Tensor::of(f32, {2}, {8, 9}), 1}, {cache, Tensor(i64, {})}};
  check_refused(call.with(2, 2), "index");
  check_refused(call.with(1, Tensor::over(cache.data(), f32, {2})), "cache");
  check_gives(call, {Tensor::of(f32, {2, 2}, {1, 2, 8, 9}), Tensor::of(i64, {}, {2})});
}

TEST(an_operator_with_no_out_returns_what_it_updated) {
  const Tensor total = Tensor::of(f32, {2}, {1, 2});
  Stack stack({"test::accumulate_", {total, total}, {total}});
  stack.slots.back() = stack.box(Tensor(f32, {2}));
  CHECK_EQ(run(Library::ours, stack).error, Error::Ok);
  check_same(total, Tensor::of(f32, {2}, {2, 4}));
  CHECK(stack.slots.back()->toTensor().const_data_ptr() == total.data());
}

TEST(a_list_of_outs_is_written_whole_or_not_at_all) {
  const Tensor x = Tensor::of(i32, {2, 2}, {1, 2, 3, 4}), out = growing(i32, 3);
  check_refused({"test::unbind.out", {x}, {out, growing(i32, 1)}}, "out");
  check_refused({"test::unbind.out", {x}, {out, out}}, "out");
  check_refused({"test::unbind.out", {x}, {out, Tensor::over(x.data(), i32, {2})}}, "out");
  check_gives({"test::unbind.out", {x}, {out, growing(i32, 5)}},
              {Tensor::of(i32, {2}, {1, 2}), Tensor::of(i32, {2}, {3, 4})});
}

TEST(an_out_reads_as_zeros_whatever_the_runtime_left_there) {
  for (int way : {0, 1, 2}) {
    const Tensor out = Tensor::of(u8, {4}, {200});
    CHECK_EQ(outcome({"test::peek.out", {way}, {out}}), Error::Ok);
    check_same(out, Tensor::of(u8, {4}, {1, 0, 0, 0}));
  }
}

TEST(an_out_that_is_an_item_of_a_list_never_grows) {
  const Tensor both = Tensor(f32, {1}).roomy(), seen(i64, {2});
  CHECK_EQ(outcome({"test::stubborn.out", {Tensors{both}}, {both, seen}}), Error::Ok);
  check_same(seen, Tensor::of(i64, {2}, {1, both.numel() * 1.0}));
  CHECK(both.numel() != 3);
}

TEST(outs_can_be_resized_on_other_threads) {
  const Call call{"test::on_threads.out", {}, {growing(i64, 4), growing(i64, 4)}};
  CHECK_EQ(outcome(call), Error::Ok);
  check_same(call.outs[0], Tensor::of(i64, {2}, {2}));
  check_same(call.outs[1], Tensor::of(i64, {3}, {3}));
}
