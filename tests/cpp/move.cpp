// Moving and indexing. PyTorch's answers are in tests/reference/move.cases.
#include "runner/test.h"

using namespace support;

namespace {

// A step of a language model: one new row for each of two heads.
std::vector<Arg> step_at(const Tensor& cache, double position) {
  return {cache, OptionalTensors{std::nullopt, Tensor::of(i64, {1}, {position})},
          Tensor::of(f32, {2, 1, 2}, {1, 2, 3, 4}), false};
}

const Tensor kStepped = Tensor::of(f32, {2, 3, 2}, {9, 9, 1, 2, 9, 9, 9, 9, 3, 4, 9, 9});

}  // namespace

TEST(a_cache_is_updated_in_place) {
  for (const char* op : {"aten::index_put_", "aten::index_put.out"}) {
    const Tensor cache = Tensor::of(f32, {2, 3, 2}, {9});
    check_refused({op, step_at(cache, 3), {cache}}, "indices");
    check_gives({op, step_at(cache, 1), {cache}}, {kStepped});
  }
}

// Later instructions read the cache through that slot.
TEST(index_put_in_place_returns_the_cache) {
  const Tensor cache = Tensor::of(f32, {2, 3, 2}, {9});
  for (Library library : {Library::ours, Library::stock}) {
    Stack stack({"aten::index_put_", step_at(cache, 1), {cache}});
    CHECK_EQ(run(library, stack).error, Error::Ok);
    CHECK(stack.slots.back()->toTensor().const_data_ptr() == cache.data());
    check_same(cache, kStepped);
  }
}

TEST(only_index_put_runs_in_place) {
  const Tensor x = Tensor::of(f32, {2, 2}, {1, 2, 3, 4}), rows = Tensor::of(i64, {2}, {1, 0});
  check_refused({"aten::flip.out", {x, Ints{0}}, {x}}, "out");
  check_refused({"aten::index.Tensor_out", {x, OptionalTensors{rows}}, {x}}, "out");
  check_refused({"aten::index_put_", {x, OptionalTensors{rows}, x, false}, {x}}, "");
  check_refused({"aten::index_put.out", {x, OptionalTensors{rows}, x, false}, {x}}, "out");
}

// PyTorch refuses these.
TEST(what_only_stock_takes_is_done_as_stock_does) {
  Random random(1);
  const Tensor x = random.tensor(i16, {2, 3});
  check_same_as_stock({"aten::split_with_sizes_copy.out",
                       {x, Ints{1, 2}, 1},
                       {Tensor(f32, {2, 1}), Tensor(f32, {2, 2})}});
  check_same_as_stock({"aten::index.Tensor_out", {x, OptionalTensors{}}, {x.blank()}});
  check_same_as_stock({"aten::index.Tensor_out", {x, OptionalTensors{std::nullopt}}, {x.blank()}});
  check_same_as_stock(
      {"aten::index_put.out", {x, OptionalTensors{}, random.tensor(i16, {3}), true}, {x.blank()}});
}

// But for u8, which PyTorch takes too, and rounds.
TEST(images_of_integers_are_upsampled_as_stock_does) {
  Random random(2);
  for (int round = 0; round < 60; round++) {
    const ScalarType dtype = random.pick<ScalarType>({i8, i16, i32});
    const Order order = random.coin() ? kChannelsLast : Order{};
    const Tensor image = random.tensor(dtype, random.sizes(4, 9), order);
    const Sizes size = random.sizes(2, 30);
    const Tensor out(dtype, {image.sizes()[0], image.sizes()[1], size[0], size[1]}, order);
    check_same_as_stock({"aten::upsample_nearest2d.vec_out", {image, size, none}, {out}});
    const Call bilinear{
        "aten::upsample_bilinear2d.vec_out", {image, size, random.coin(), none}, {out}};
    const Call stock = bilinear.with_blank_outs();
    CHECK(check_runs(bilinear) && run(Library::stock, stock).error == Error::Ok);
#ifdef __x86_64__
    check_same(out, stock.outs[0]);
#else
    // Stock's compiler fuses the products here, which moves a sum across a whole number at times.
    CHECK(largest_error(out, stock.outs[0]) <= 1);
#endif
  }
}
