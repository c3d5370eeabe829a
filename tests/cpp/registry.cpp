// The table of kernels, and the ways of putting it before ExecuTorch.
#include <etbridge/kernels.h>

#include <set>

#include "runner/test.h"

using namespace support;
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
  for (const char* other : {"aten::add.out", "aten::_to_copy", "aten::_to_copy.out(", ""}) {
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

// The only test that changes the global registry.
TEST(registering_adds_the_free_names_and_may_be_repeated) {
  const Names before = names_of(get_registered_kernels());
  const OpFunction stock_cast = find(Library::stock, "aten::_to_copy.out");
  Names taken;
  for (const Kernel& kernel : etbridge::kernels()) {
    if (before.count(kernel.name_)) taken.insert(kernel.name_);
  }
  const size_t free = etbridge::kernels().size() - taken.size();
  CHECK(taken.count("aten::_to_copy.out"));

  const LogCapture log;
  for (size_t added : {free, size_t{0}}) {
    const etbridge::Registration registration = etbridge::register_kernels();
    CHECK_EQ(registration.error, Error::Ok);
    CHECK_EQ(registration.added, added);
    CHECK(Names(registration.left.begin(), registration.left.end()) == taken);
    CHECK_EQ(get_registered_kernels().size(), before.size() + free);
  }
  CHECK(log.lines.empty());
  CHECK(find(Library::stock, "aten::_to_copy.out") == stock_cast);
  for (const Kernel& kernel : etbridge::kernels()) {
    const auto found = executorch::runtime::get_op_function_from_registry(kernel.name_);
    check(found.ok() && (*found == kernel.op_) != bool(taken.count(kernel.name_)), kernel.name_);
  }
}
