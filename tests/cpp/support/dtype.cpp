#include "support/dtype.h"

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace support {
namespace {

constexpr const char* kNames[] = {
    "u8",       "i8",       "i16",      "i32",     "i64",     "f16",    "f32",    "f64",
    "c32",      "c64",      "c128",     "bool",    "qint8",   "quint8", "qint32", "bf16",
    "quint4x2", "quint2x4", "bits1x8",  "bits2x4", "bits4x2", "bits8",  "bits16", "e5m2",
    "e4m3fn",   "e5m2fnuz", "e4m3fnuz", "u16",     "u32",     "u64"};
static_assert(std::size(kNames) == static_cast<size_t>(ScalarType::Undefined));

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void write(void* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

// A float8 format as the table of its values, computed from its definition.
class Float8 {
 public:
  Float8(int mantissa_bits, int bias, int largest_code, uint8_t nan_code)
      : largest_code_(largest_code), nan_code_(nan_code) {
    values_.fill(NAN);
    for (int code = 0; code <= largest_code; code++) {
      const int exponent = code >> mantissa_bits, one = 1 << mantissa_bits;
      const int significand = code % one + (exponent ? one : 0);
      values_[code] = std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
    }
    // Only e5m2 has an infinity: the code after its largest number.
    if (largest_code == 0x7b) values_[0x7c] = INFINITY;
    for (int code = 0; code < 0x80; code++) values_[0x80 | code] = -values_[code];
    values_[nan_code] = NAN;
  }

  double decode(uint8_t code) const { return values_[code]; }

  uint8_t encode(double value) const {
    if (std::isnan(value)) return nan_code_;
    const double size = std::fabs(value);
    int code = std::lower_bound(&values_[0], &values_[largest_code_], size) - &values_[0];
    if (code > 0) {
      const double midpoint = (values_[code - 1] + values_[code]) / 2;
      code -= size < midpoint || (size == midpoint && code % 2);
    }
    return std::signbit(value) && (0x80 | code) != nan_code_ ? 0x80 | code : code;
  }

 private:
  std::array<double, 256> values_;
  int largest_code_;
  uint8_t nan_code_;
};

const Float8& float8(ScalarType dtype) {
  static const Float8 formats[] = {
      {2, 15, 0x7b, 0x7f}, {3, 7, 0x7e, 0x7f}, {2, 16, 0x7f, 0x80}, {3, 8, 0x7f, 0x80}};
  return formats[static_cast<int>(dtype) - static_cast<int>(e5m2)];
}

}  // namespace

const char* name_of(ScalarType dtype) { return kNames[static_cast<size_t>(dtype)]; }

std::optional<ScalarType> dtype_named(std::string_view name) {
  const auto found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<ScalarType>(found - kNames);
}

size_t size_of(ScalarType dtype) { return executorch::runtime::elementSize(dtype); }

bool is_float8(ScalarType dtype) { return dtype >= e5m2 && dtype <= e4m3fnuz; }

bool is_float(ScalarType dtype) {
  return executorch::runtime::isFloatingType(dtype) || is_float8(dtype);
}

ScalarType part_of(ScalarType dtype) {
  return dtype == c32 ? f16 : dtype == c64 ? f32 : dtype == c128 ? f64 : dtype;
}

double load(ScalarType dtype, const void* element) {
  if (is_float8(dtype)) return float8(dtype).decode(read<uint8_t>(element));
  switch (part_of(dtype)) {
    case boolean:
      return read<uint8_t>(element) != 0;
    case f16:
      return static_cast<float>(read<executorch::aten::Half>(element));
    case bf16:
      return static_cast<float>(read<executorch::aten::BFloat16>(element));
    case f32:
      return read<float>(element);
    case f64:
      return read<double>(element);
    case i8:
    case ScalarType::QInt8:
      return read<int8_t>(element);
    case i16:
      return read<int16_t>(element);
    case i32:
    case ScalarType::QInt32:
      return read<int32_t>(element);
    case i64:
      return static_cast<double>(read<int64_t>(element));
    default:
      uint64_t bits = 0;
      std::memcpy(&bits, element, size_of(dtype));
      return static_cast<double>(bits);
  }
}

void store(ScalarType dtype, void* element, double value) {
  if (is_float8(dtype)) return write(element, float8(dtype).encode(value));
  if (part_of(dtype) != dtype) std::memset(element, 0, size_of(dtype));
  switch (part_of(dtype)) {
    case boolean:
      return write<uint8_t>(element, value != 0);
    case f16:
      return write(element, executorch::aten::Half(static_cast<float>(value)));
    case bf16:
      return write(element, executorch::aten::BFloat16(static_cast<float>(value)));
    case f32:
      return write(element, static_cast<float>(value));
    case f64:
      return write(element, value);
    default:
      const uint64_t bits = value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value))
                                      : static_cast<uint64_t>(value);
      std::memcpy(element, &bits, size_of(dtype));
  }
}

}  // namespace support
