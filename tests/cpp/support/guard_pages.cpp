#include "support/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace support {

GuardPages::~GuardPages() {
  for (const auto& [start, size] : mappings_) munmap(start, size);
}

uint8_t* GuardPages::allocate(size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE), inside = (bytes + page - 1) / page * page;
  void* mapping = mmap(nullptr, inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ET_CHECK_MSG(mapping != MAP_FAILED, "out of memory");
  mappings_.emplace_back(mapping, inside + 2 * page);
  uint8_t* const start = static_cast<uint8_t*>(mapping) + page;
  ET_CHECK(inside == 0 || mprotect(start, inside, PROT_READ | PROT_WRITE) == 0);
  return edge_ == Edge::start ? start : start + inside - bytes;
}

Tensor GuardPages::copy(const Tensor& tensor) {
  uint8_t* const data = allocate(tensor.nbytes());
  std::copy_n(tensor.data(), tensor.nbytes(), data);
  return tensor.at_address(data);
}

Call GuardPages::copy(Call call) {
  for (Tensor* tensor : call.places()) *tensor = copy(*tensor);
  return call;
}

}  // namespace support
