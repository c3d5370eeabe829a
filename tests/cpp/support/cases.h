// Reads the case files that tests/reference/casefile.py writes. docs/testing.md has the format.
#pragma once

#include "support/call.h"
#include "support/compare.h"

namespace support {

struct Expected {
  Tensor tensor;                   // only a description, if there is a digest or a refusal
  std::optional<uint32_t> digest;  // in place of the elements of a large tensor
};

struct StoredCase {
  std::string where;  // "file:line"
  Call call;          // with unwritten outs
  std::vector<Expected> expected;
  std::optional<Tolerance> tolerance;
  // Set if the call must be refused: the argument to blame, or empty for any.
  std::optional<std::string> refused;

  // For a case of a whole model: the inputs of its method.
  std::vector<EValue> inputs() const;

  // Describes the first way in which `outs` are not as expected; empty if there is none.
  std::string mismatch(const Tensors& outs) const;
};

// Copies of a method's outputs, which its next run would overwrite. A number becomes a tensor of
// rank 0, and anything else is left out.
Tensors copy_outputs(const std::vector<EValue>& outputs);

// Aborts on a file that is missing or malformed.
std::vector<StoredCase> read_cases(const std::string& path);

// The paths in a folder that have an extension such as ".cases", sorted.
std::vector<std::string> files_in(const std::string& folder, const char* extension);

}  // namespace support
