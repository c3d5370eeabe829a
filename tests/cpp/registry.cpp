// The table of kernels, and the ways of putting it before ExecuTorch.
#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>

#include <cstdlib>
#include <set>

#include "runner/test.h"
#include "support/cases.h"

using namespace support;
using executorch::extension::Module;
using executorch::runtime::get_op_function_from_registry;
using executorch::runtime::get_registered_kernels;
using executorch::runtime::Kernel;

namespace {

using Names = std::multiset<std::string>;

template <class Kernels>
Names names_of(const Kernels& kernels) {
  Names names;
  for (const Kernel& kernel : kernels) names.insert(kernel.name_);
  return names;
}

Names left_by(const etbridge::Registration& registration) {
  return {registration.left.begin(), registration.left.end()};
}

// Ours that have a kernel in the registry.
Names taken_names() {
  const Names registered = names_of(get_registered_kernels());
  Names taken;
  for (const Kernel& kernel : etbridge::kernels()) {
    if (registered.count(kernel.name_)) taken.insert(kernel.name_);
  }
  return taken;
}

// Ours that a method would get from the registry.
Names names_in_charge() {
  const LogCapture quiet;
  Names names;
  for (const Kernel& kernel : etbridge::kernels()) {
    const auto found = get_op_function_from_registry(kernel.name_);
    if (found.ok() && *found == kernel.op_) names.insert(kernel.name_);
  }
  return names;
}

void do_nothing(executorch::runtime::KernelRuntimeContext&, executorch::runtime::Span<EValue*>) {}

bool add(const char* name, executorch::runtime::KernelKey key = {}) {
  return executorch::runtime::register_kernel(Kernel(name, key, do_nothing)) == Error::Ok;
}

// Nothing can be taken out of the registry, so a test changes it in a process of its own.
void check_apart(const std::function<bool()>& holds, Where where = {}) {
  check(!aborts([&] { std::_Exit(!holds()); }), "it failed or aborted", where);
}

bool runs_on_the_registry(const std::string& model) {
  const LogCapture quiet;
  const std::string path = ETBRIDGE_ROOT "/examples/demo/models/" + model;
  const StoredCase stored = read_cases(path + ".cases").at(0);
  Module module(path + ".pte");
  const auto outputs = module.forward(stored.inputs());
  return outputs.ok() && stored.mismatch(copy_outputs(*outputs)).empty();
}

}  // namespace

TEST(the_table_has_each_operator_once_with_its_schema) {
  const Names names = names_of(etbridge::kernels());
  CHECK(names.count("aten::_to_copy.out"));
  for (const Kernel& kernel : etbridge::kernels()) {
    const Note note(kernel.name_);
    CHECK_EQ(names.count(kernel.name_), 1);
    CHECK(kernel.kernel_key_.is_fallback());
    const char* schema = etbridge::schema(kernel.name_);
    CHECK(schema && std::string(schema).rfind(kernel.name_ + std::string("("), 0) == 0);
  }
  for (const char* other : {"aten::cdist.out", "aten::_to_copy", "aten::_to_copy.out(", ""}) {
    CHECK(etbridge::schema(other) == nullptr);
  }
}

TEST(ours_take_the_place_of_stock_and_leave_the_rest) {
  const std::vector<Kernel> list = etbridge::kernels_over_stock();
  Names expected = names_of(get_registered_kernels());
  for (const Kernel& kernel : etbridge::kernels()) {
    expected.erase(kernel.name_);
    expected.insert(kernel.name_);
  }
  CHECK(names_of(list) == expected);
  for (const Kernel& kernel : list) {
    const Library owner = etbridge::schema(kernel.name_) ? Library::ours : Library::stock;
    check(kernel.op_ == find(owner, kernel.name_), kernel.name_);
  }
}

TEST(registering_adds_the_free_names_and_may_be_repeated) {
  const Names taken = taken_names();
  const size_t before = get_registered_kernels().size();
  const size_t free = etbridge::kernels().size() - taken.size();
  CHECK(taken.count("aten::_to_copy.out"));
  check_apart([&] {
    const OpFunction stock_cast = find(Library::stock, "aten::_to_copy.out");
    const LogCapture log;
    bool holds = true;
    for (size_t added : {free, size_t{0}}) {
      const etbridge::Registration registration = etbridge::register_kernels();
      holds &= CHECK_EQ(registration.error, Error::Ok) && CHECK_EQ(registration.added, added) &&
               CHECK(left_by(registration) == taken) &&
               CHECK_EQ(get_registered_kernels().size(), before + free);
    }
    Names all = names_in_charge();
    all.insert(taken.begin(), taken.end());
    return holds && CHECK(log.lines.empty()) && CHECK(all == names_of(etbridge::kernels())) &&
           CHECK(find(Library::stock, "aten::_to_copy.out") == stock_cast);
  });
}

TEST(replacing_takes_every_name_of_ours_and_no_other_and_may_be_repeated) {
  const std::vector<Kernel> before(get_registered_kernels().begin(),
                                   get_registered_kernels().end());
  const size_t free = etbridge::kernels().size() - taken_names().size();
  check_apart([&] {
    const LogCapture log;
    bool holds = true;
    for (size_t added : {free, size_t{0}}) {
      const etbridge::Registration registration = etbridge::replace_kernels();
      holds &= CHECK_EQ(registration.error, Error::Ok) && CHECK_EQ(registration.added, added) &&
               CHECK(registration.left.empty()) &&
               CHECK_EQ(get_registered_kernels().size(), before.size() + free);
    }
    for (size_t index = 0; index < before.size(); index++) {
      const bool same = get_registered_kernels()[index].op_ == before[index].op_;
      holds &= check(same == !etbridge::schema(before[index].name_), before[index].name_);
    }
    return holds && CHECK(log.lines.empty()) &&
           CHECK(names_in_charge() == names_of(etbridge::kernels())) &&
           CHECK(etbridge::register_kernels().left.empty());
  });
}

TEST(a_plain_forward_runs_on_ours_once_they_replace_stock) {
  check_apart([] {
    return CHECK(!runs_on_the_registry("float8")) && CHECK_EQ(etbridge_replace_kernels(), 0) &&
           CHECK(runs_on_the_registry("float8")) && CHECK(runs_on_the_registry("casts"));
  });
}

TEST(a_transform_too_large_for_the_stack_goes_to_the_kernel_that_ours_replaced) {
  Random random(1);
  const Order plain = {0, 1, 2, 3};
  const auto transform = [&](int32_t side, const Order& from, const Order& to) {
    const Tensor x = random.tensor(f32, {1, 2, side, side}, from);
    return Call{"aten::_fft_r2c.out",
                {x, Ints{2, 3}, 0, true},
                {Tensor(c64, {1, 2, side, side / 2 + 1}, to)}};
  };
  const auto stays_ours = [](const Call& call) {
    const Outcome outcome = run(Library::ours, call);
    return CHECK_EQ(outcome.error, Error::Ok) && CHECK_EQ(outcome.allocations, 0u);
  };
  const Call large[] = {transform(400, plain, plain), transform(400, kChannelsLast, kChannelsLast)};
  for (const Call& call : large) CHECK_EQ(run(Library::stock, call).error, Error::Ok);
  const auto is_stocks = [](const Call& answered) {
    const Call call = answered.with_blank_outs();
    return CHECK_EQ(run(Library::ours, call).error, Error::Ok) &&
           CHECK(call.outs[0].logical_bytes() == answered.outs[0].logical_bytes());
  };
  for (const bool is_global : {false, true}) {
    check_apart([&] {
      is_global ? (void)etbridge::replace_kernels() : (void)etbridge::kernels_over_stock();
      return is_stocks(large[0]) && is_stocks(large[1]) &&
             stays_ours(transform(16, plain, plain)) &&
             stays_ours(transform(128, plain, kChannelsLast)) &&
             stays_ours(transform(128, plain, plain).with(1, Ints{-2, -1}));
    });
  }
}

TEST(a_keyed_kernel_keeps_its_key_and_ours_get_the_rest) {
  // Stock has a fallback for the first, and none for the second.
  const Names keyed = {"aten::_to_copy.out", "etbridge::linear_float8.out"};
  check_apart([&] {
    bool holds = true;
    for (const std::string& name : keyed) holds &= add(name.c_str(), "v1/6;0");
    holds &= CHECK(left_by(etbridge::replace_kernels()) == keyed);
    executorch::aten::DimOrderType order[] = {0};
    const executorch::runtime::TensorMeta vector(ScalarType::Float, {order, 1});
    for (const std::string& name : keyed) {
      holds &= CHECK(*get_op_function_from_registry(name.c_str(), {&vector, 1}) == do_nothing);
    }
    return holds && CHECK(names_in_charge() == names_of(etbridge::kernels()));
  });
}

TEST(a_full_registry_is_an_error_and_stock_is_still_replaced) {
  // The wheel's has 2,000 places.
  const Names taken = taken_names();
  const size_t free = etbridge::kernels().size() - taken.size();
  for (const size_t room : {free, free - 1}) {
    check_apart([&] {
      std::vector<std::string> names(2000 - room - get_registered_kernels().size());
      bool holds = true;
      for (size_t i = 0; i < names.size(); i++) {
        holds &= add((names[i] = std::to_string(i) + "::filler.out").c_str());
      }
      if (room == free) return holds && CHECK_EQ(etbridge::replace_kernels().added, free);
      const Error full = Error::RegistrationExceedingMaxKernels;
      return holds && CHECK_EQ(etbridge::register_kernels().error, full) &&
             CHECK(names_in_charge().empty()) &&
             CHECK_EQ(etbridge_replace_kernels(), static_cast<int>(full)) &&
             CHECK(names_in_charge() == taken) &&
             CHECK_EQ(get_registered_kernels().size(), 2000 - room);
    });
  }
}

TEST(a_stock_library_that_comes_after_us_aborts) {
  CHECK(!aborts([] { add("etbridge::linear_float8.out"); }));
  CHECK(aborts([] {
    etbridge::replace_kernels();
    add("etbridge::linear_float8.out");
  }));
}
