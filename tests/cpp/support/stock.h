// Asking stock's kernels, which abort on much that they dislike, and sometimes overrun a tensor.
#pragma once

#include <optional>

#include "support/call.h"

namespace support {

// The outs that stock gives for each call, whose own outs are static and stay as they are.
//
// There is no answer where stock fails, aborts, reaches past the end of a tensor, or leaves a part
// of an out unwritten. It runs in a child process, on one thread.
std::vector<std::optional<Tensors>> ask_stock(const std::vector<Call>& calls);

}  // namespace support
