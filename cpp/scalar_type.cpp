// Fails the build unless Rust's ET_ScalarType is ExecuTorch's ScalarType, value for value.
#include <etbridge/types.h>
#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <type_traits>

namespace etbridge {

static_assert(std::is_same_v<std::underlying_type_t<ET_ScalarType>, int8_t>,
              "ScalarType has another size than in Rust");

// `build.rs` writes a ROW for each of `src/dtype/table.rs`.
#define ROW(name, code, bytes)                                                              \
  static_assert(static_cast<int>(ET_ScalarType::name) == code,                              \
                "ScalarType::" #name " has another value than in Rust");                    \
  static_assert(                                                                            \
      sizeof(executorch::runtime::ScalarTypeToCppType<ET_ScalarType::name>::type) == bytes, \
      "an element of ScalarType::" #name " has another size than in Rust");
#include "scalar_types.inc"
#undef ROW

#define ROW(name, code, bytes) +1
constexpr int kRows = 0
#include "scalar_types.inc"
    ;
#undef ROW

static_assert(static_cast<int>(ET_ScalarType::Undefined) == kRows &&
                  static_cast<int>(ET_ScalarType::NumOptions) == kRows + 1,
              "ScalarType has another number of values than in Rust");

}  // namespace etbridge
