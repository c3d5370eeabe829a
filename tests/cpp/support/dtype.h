// Short names for dtypes, and naive access to one element of any of them.
#pragma once

#include <executorch/runtime/core/exec_aten/exec_aten.h>

#include <optional>
#include <string_view>
#include <vector>

namespace support {

using executorch::aten::ScalarType;

inline constexpr ScalarType boolean = ScalarType::Bool;
inline constexpr ScalarType u8 = ScalarType::Byte, i8 = ScalarType::Char;
inline constexpr ScalarType u16 = ScalarType::UInt16, i16 = ScalarType::Short;
inline constexpr ScalarType u32 = ScalarType::UInt32, i32 = ScalarType::Int;
inline constexpr ScalarType u64 = ScalarType::UInt64, i64 = ScalarType::Long;
inline constexpr ScalarType f16 = ScalarType::Half, bf16 = ScalarType::BFloat16;
inline constexpr ScalarType f32 = ScalarType::Float, f64 = ScalarType::Double;
inline constexpr ScalarType c32 = ScalarType::ComplexHalf, c64 = ScalarType::ComplexFloat;
inline constexpr ScalarType c128 = ScalarType::ComplexDouble;
inline constexpr ScalarType e5m2 = ScalarType::Float8_e5m2, e4m3fn = ScalarType::Float8_e4m3fn;
inline constexpr ScalarType e5m2fnuz = ScalarType::Float8_e5m2fnuz;
inline constexpr ScalarType e4m3fnuz = ScalarType::Float8_e4m3fnuz;

inline const std::vector<ScalarType> kFloats = {f16, bf16, f32, f64};
inline const std::vector<ScalarType> kFloat8s = {e5m2, e4m3fn, e5m2fnuz, e4m3fnuz};
// The dtypes that most stock kernels take.
inline const std::vector<ScalarType> kStockReals = {boolean, u8,  i8,   i16, i32,
                                                    i64,     f16, bf16, f32, f64};

// "f32", "e4m3fn", "bits16"...: the spelling of case files.
const char* name_of(ScalarType dtype);
std::optional<ScalarType> dtype_named(std::string_view name);
size_t size_of(ScalarType dtype);

bool is_float8(ScalarType dtype);
// Real floating point of any width, float8 included.
bool is_float(ScalarType dtype);
// The dtype of each half of a complex number; any other dtype is its own part.
ScalarType part_of(ScalarType dtype);

// A complex element reads as its real part, a quantized or bit type as its integer.
double load(ScalarType dtype, const void* element);
// Floats round to nearest even, and float8 saturates. Integers truncate, then wrap.
void store(ScalarType dtype, void* element, double value);

}  // namespace support
