// What an operator's schema says about its arguments.
#pragma once

#include <etbridge/kernels.h>

#include <string>
#include <vector>

namespace support {

struct Parameter {
  std::string type, name;
  // It is written, and comes after the `*`.
  bool is_out;
  // It is written, and comes before the `*`: `Tensor(a!) self` of `index_put_`.
  bool is_updated;

  bool is_list() const { return type.find('[') != type.npos; }
};

// "op(Tensor self, *, int[] dim=[0,1], Tensor(a!) out) -> ..." has self, dim and out.
// An operator that is not ours has none.
inline std::vector<Parameter> parameters_of(const std::string& op) {
  const char* const text = etbridge::schema(op.c_str());
  if (!text) return {};
  const std::string schema = text;
  const size_t open = schema.find('(');
  const std::string list = schema.substr(open + 1, schema.rfind(") ->") - open - 1) + ", ";
  std::vector<Parameter> parameters;
  bool by_keyword = false;
  for (size_t start = 0, end; (end = list.find(", ", start)) != list.npos; start = end + 2) {
    std::string declaration = list.substr(start, end - start);
    declaration = declaration.substr(0, declaration.find('='));
    by_keyword |= declaration == "*";
    const size_t space = declaration.rfind(' ');
    if (space == declaration.npos) continue;
    const bool is_written = declaration.find('!') != declaration.npos;
    parameters.push_back({declaration.substr(0, space), declaration.substr(space + 1),
                          is_written && by_keyword, is_written && !by_keyword});
  }
  return parameters;
}

}  // namespace support
