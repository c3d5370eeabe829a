// The operators on packed weights. The family "packed" is timed beside the same layer in f32, and
// "packed-q8" rounds the activations to 8 bits, as XNNPACK's quantized layers do.
#include <algorithm>
#include <numeric>

#include "driver/bench.h"

using namespace bench;

namespace {

// 4-bit codes have a scale for each 32, and others one for each row.
struct Weight {
  Weight(Random& random, int bits, ScalarType dtype, int32_t rows, int32_t columns)
      : bits(bits),
        rows(rows),
        columns(columns),
        group(bits == 4 ? 32 : columns),
        // A prime number of values, repeated, is quick to make and differs from row to row.
        sample(bits == 4 ? random.uniform(i8, {10007}, -8, 7) : random.tensor(dtype, {10007})),
        codes(dtype, {rows, columns}),
        // These are exact in bf16, which XNNPACK's scales for groups are.
        scales(Tensor::of(f32, {rows, columns / group}, {0x3p-9, 0x5p-9, 0x1p-9, 0x7p-9, 0x9p-9})) {
    codes.set_logical_bytes(sample.logical_bytes());
  }

  // The arguments of either operator.
  std::vector<Arg> between(Arg first, Arg last) const {
    const Tensor weight = panels(bits == 4 ? words() : codes);
    return {first, weight, panels(scales), none, bits, group, rows, columns, last};
  }

  // The call that rounds each row of `x` to 8 bits.
  Call dynamic(const Tensor& x, const Tensor& out) const {
    const Tensor wide = dequantized(), sums(f32, {rows});
    for (int32_t row = 0; row < rows; row++) {
      const float* first = wide.as<float>() + size_t(row) * columns;
      sums.as<float>()[row] = std::accumulate(first, first + columns, 0.0);
    }
    const Tensor stored =
        bits == 4 ? words() : Tensor::over(codes.data(), i32, {rows, columns / 4});
    const int32_t row_bytes = 16 * (columns / 8 + columns / group + 1);
    return {"etbridge::linear_dynamic.out",
            {x, panels(stored), panels(scales), none, bits, group, sums, "asymmetric_row",
             Ints{-128, 127}, 1e-7, none, none, "none", Doubles{}, none},
            {out, Tensor(u8, {x.sizes()[0] * row_bytes + 128})}};
  }

  Tensor dequantized() const {
    const Doubles values = sample.values();
    const Tensor wide(f32, codes.sizes());
    float *const to = wide.as<float>(), *const factors = scales.as<float>();
    for (size_t at = 0, count = wide.numel(); at < count; at++) {
      to[at] = values[at % values.size()] * factors[at / group];
    }
    return wide;
  }

  // Eight codes of a row in each, from the lowest bits on.
  Tensor words() const {
    const Tensor words(i32, {rows, columns / 8});
    const int8_t* from = codes.as<int8_t>();
    std::generate_n(words.data(), words.nbytes(), [&] {
      from += 2;
      return (from[-2] + 8) | (from[-1] + 8) << 4;
    });
    return words;
  }

  int bits;
  int32_t rows, columns, group;
  Tensor sample, codes, scales;
};

std::string label(int bits, ScalarType codes, int32_t rows, int32_t columns) {
  const std::string text = describe(codes, {rows, columns});
  return bits == 4 ? "i4" + text.substr(2) : text;
}

// Each row spans all 256 steps, so that rounding it to 8 bits loses nothing.
Tensor activations(Random& random, ScalarType dtype, int32_t batch, int32_t columns) {
  Doubles values = random.uniform(i8, {batch, columns}, -128, 127).values();
  for (size_t at = 0; at < values.size(); at += columns) values[at] = -128, values[at + 1] = 127;
  for (double& value : values) value /= 64;
  return Tensor::of(dtype, {batch, columns}, values);
}

enum class Peer { in_f32, quantized };

void add_layer(Peer peer, int bits, int32_t batch, int32_t rows, int32_t columns,
               ScalarType codes = i8, ScalarType dtype = f32) {
  const std::string name =
      describe(dtype, {batch, columns}) + " by " + label(bits, codes, rows, columns);
  add(peer == Peer::in_f32 ? "packed" : "packed-q8", name, [=](Random& random) {
    const Weight weight(random, bits, codes, rows, columns);
    const Tensor x = activations(random, dtype, batch, columns), out(dtype, {batch, rows});
    Case bench({"etbridge::linear_packed.out", weight.between(x, none), {out}});
    bench.tolerance = dtype == f32 ? Tolerance{1e-4, 1e-3} : Tolerance{1e-2, 1e-3};
    if (peer == Peer::quantized) {
      bench.call = weight.dynamic(x, out);
      const Tensor stored = bits == 4 ? weight.words() : weight.codes;
      bench.xnnpack = xnnpack::quantized_linear(x, stored, weight.scales, out);
    } else if (dtype == f32) {
      bench.xnnpack = xnnpack::linear(x, weight.dequantized(), std::nullopt, out);
    } else {
      bench.oracle = [=] {
        const Tensor input = Tensor::of(f32, x.sizes(), x.values()), exact(f32, out.sizes());
        xnnpack::linear(input, weight.dequantized(), std::nullopt, exact)();
        out.set_logical_bytes(Tensor::of(dtype, out.sizes(), exact.values()).logical_bytes());
      };
    }
    return bench;
  });
}

void add_lookup(int bits, int32_t count, int32_t rows, int32_t columns) {
  const std::string name = std::to_string(count) + " rows of " + label(bits, i8, rows, columns);
  add("packed", name, [=](Random& random) {
    const Weight weight(random, bits, i8, rows, columns);
    const Tensor indices = random.uniform(i64, {count}, 0, rows - 1), out(f32, {count, columns});
    Case bench({"etbridge::embedding_packed.out", weight.between(indices, f32), {out}});
    bench.traffic = out.nbytes() + out.numel() * bits / 8;
    bench.oracle = [=] {
      const Tensor table = weight.dequantized();
      for (int32_t at = 0; at < count; at++) {
        const float* row = table.as<float>() + indices.as<int64_t>()[at] * columns;
        std::copy_n(row, columns, out.as<float>() + at * columns);
      }
    };
    return bench;
  });
}

}  // namespace

BENCHMARKS() {
  for (Peer peer : {Peer::in_f32, Peer::quantized}) {
    for (int bits : {4, 8}) {
      for (int32_t batch : {1, 4, 64}) add_layer(peer, bits, batch, 4096, 4096);
    }
    // The layers of SmolLM2-135M, and its table as the last of them.
    for (int32_t batch : {1, 2, 8, 64}) add_layer(peer, 4, batch, 1536, 576);
    add_layer(peer, 4, 1, 576, 1536);
    add_layer(peer, 4, 1, 192, 576);
    add_layer(peer, 8, 1, 49152, 576);
  }
  for (int32_t batch : {1, 64}) {
    add_layer(Peer::in_f32, 8, batch, 1536, 576, e4m3fn);
    add_layer(Peer::in_f32, 4, batch, 1536, 576, i8, bf16);
  }
  for (int bits : {4, 8}) add_lookup(bits, 64, 49152, 576);
}
