// The operator table of the docs, against the code.
#include <etbridge/kernels.h>

#include <fstream>
#include <iterator>
#include <map>
#include <string>

#include "runner/test.h"

using namespace support;

TEST(the_operator_table_lists_each_kernel_and_whether_stock_has_it) {
  std::map<std::string, bool> documented;
  std::ifstream page(ETBRIDGE_ROOT "/docs/operators.md");
  for (std::string line; std::getline(page, line);) {
    if (line.rfind("| `", 0) != 0) continue;
    const std::string name = line.substr(3, line.find('`', 3) - 3);
    CHECK(documented.emplace(name, line.find("| yes |") != std::string::npos).second);
  }
  CHECK_EQ(documented.size(), etbridge::kernels().size());
  for (const auto& kernel : etbridge::kernels()) {
    const Note note(kernel.name_);
    CHECK(documented.count(kernel.name_));
    CHECK_EQ(documented[kernel.name_], find(Library::stock, kernel.name_) != nullptr);
  }
}

// Programs hold arguments by position, so these schemas may never change.
TEST(each_schema_of_our_own_is_on_a_page) {
  std::string pages;
  for (const std::string family : {"attention", "convolution", "integer", "linear", "math", "pad",
                                   "pool", "quantize", "recurrent", "reduce", "signal"}) {
    std::ifstream page(ETBRIDGE_ROOT "/docs/" + family + ".md");
    pages.append(std::istreambuf_iterator<char>(page), {});
  }
  for (const auto& kernel : etbridge::kernels()) {
    const Note note(kernel.name_);
    const bool is_pytorchs = std::string(kernel.name_).rfind("aten::", 0) == 0;
    if (is_pytorchs || find(Library::stock, kernel.name_) != nullptr) continue;
    CHECK(pages.find(etbridge::schema(kernel.name_)) != std::string::npos);
  }
}
