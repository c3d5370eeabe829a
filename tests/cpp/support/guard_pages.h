// Memory between pages that can be neither read nor written.
#pragma once

#include "support/call.h"

namespace support {

// The end of a buffer that touches a guard page, so that one byte beyond it kills the process.
enum class Edge { start, end };
inline constexpr Edge kEdges[] = {Edge::start, Edge::end};

// What it hands out lasts as long as it does.
class GuardPages {
 public:
  explicit GuardPages(Edge edge) : edge_(edge) {}
  ~GuardPages();
  GuardPages(const GuardPages&) = delete;
  GuardPages& operator=(const GuardPages&) = delete;

  uint8_t* allocate(size_t bytes);
  Tensor copy(const Tensor& tensor);
  // The call with each of its tensors copied.
  Call copy(Call call);

 private:
  Edge edge_;
  std::vector<std::pair<void*, size_t>> mappings_;
};

}  // namespace support
