#include "support/compare.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

namespace support {
namespace {

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::fabs(a - b) : INFINITY;
}

// Whether two parts that differ in their bits still count as equal.
bool close(ScalarType part, const uint8_t* actual, const uint8_t* expected,
           std::optional<Tolerance> tolerance) {
  if (!is_float(part)) return false;
  const double a = load(part, actual), e = load(part, expected);
  if (!std::isfinite(e)) return distance(a, e) == 0;
  return tolerance && distance(a, e) <= tolerance->absolute + tolerance->relative * std::fabs(e);
}

std::string show(ScalarType part, const uint8_t* element) {
  unsigned long long bits = 0;
  std::memcpy(&bits, element, size_of(part));
  char text[64];
  std::snprintf(text, sizeof text, "%.17g (0x%llx)", load(part, element), bits);
  return text;
}

}  // namespace

std::string difference(const Tensor& actual, const Tensor& expected,
                       std::optional<Tolerance> tolerance) {
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) {
    return "expected " + describe(expected) + ", found " + describe(actual);
  }
  const Bytes a = actual.logical_bytes(), e = expected.logical_bytes();
  if (a == e) return "";
  const ScalarType part = part_of(actual.dtype());
  const size_t width = size_of(part);
  for (size_t at = 0; at < a.size(); at += width) {
    if (std::memcmp(&a[at], &e[at], width) == 0 || close(part, &a[at], &e[at], tolerance)) continue;
    return "element " + std::to_string(at / size_of(actual.dtype())) + " of " + describe(actual) +
           ": expected " + show(part, &e[at]) + ", found " + show(part, &a[at]);
  }
  return "";
}

double largest_error(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) return INFINITY;
  const Bytes a = actual.logical_bytes(), e = expected.logical_bytes();
  const ScalarType part = part_of(actual.dtype());
  double largest = 0;
  for (size_t at = 0; at < a.size(); at += size_of(part)) {
    largest = std::max(largest, distance(load(part, &a[at]), load(part, &e[at])));
  }
  return largest;
}

uint32_t digest(const Tensor& tensor) {
  Bytes bytes = tensor.logical_bytes();
  const ScalarType part = part_of(tensor.dtype());
  const size_t width = size_of(part);
  for (size_t at = 0; at < bytes.size(); at += width) {
    if (std::isnan(load(part, &bytes[at]))) std::memset(&bytes[at], 0xff, width);
  }
  uint32_t crc = ~0u;
  for (uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320u);
  }
  return ~crc;
}

}  // namespace support
