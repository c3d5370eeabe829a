// Prints the SIMD level, and the sorted names of the operators.
#include <etbridge/kernels.h>

#include <cstdio>
#include <set>
#include <string>

int main() {
  std::set<std::string> names;
  for (const auto& kernel : etbridge::kernels()) names.insert(kernel.name_);
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : " ") + name;
  std::printf("%s <%s>\n", etbridge::simd_level(), list.c_str());
}
