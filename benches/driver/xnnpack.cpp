#include <algorithm>
#include <cmath>
#include <map>

#include "bench.h"

// The wheel exports XNNPACK and its thread pool, but has no headers for them.
struct pthreadpool;
namespace executorch::extension::threadpool {
pthreadpool* get_pthreadpool();
}

extern "C" {
using Op = struct xnn_operator*;
struct Quantization {
  int32_t zero_point;
  float scale;
};
int xnn_initialize(const void* allocator);
int xnn_run_operator(Op, pthreadpool*);
int xnn_delete_operator(Op);

int xnn_create_unary_elementwise_nc(int kind, int from, int to, const void* params, const void* lut,
                                    const Quantization* from_quantization,
                                    const Quantization* to_quantization, uint32_t flags, Op*);
int xnn_reshape_unary_elementwise_nc(Op, size_t rows, size_t columns, size_t from_stride,
                                     size_t to_stride, pthreadpool*);
int xnn_create_reduce_nd(int kind, int dtype, const Quantization*, const Quantization*,
                         uint32_t flags, Op*);
int xnn_reshape_reduce_nd(Op, size_t axis_count, const int64_t* axes, size_t rank,
                          const size_t* sizes, size_t* workspace_bytes, pthreadpool*);
int xnn_setup_reduce_nd(Op, void* workspace, const void* from, void* to);
int xnn_create_fully_connected_nc_f32(size_t inputs, size_t outputs, size_t from_stride,
                                      size_t to_stride, const void* weight, const void* bias,
                                      float min, float max, uint32_t flags, void* cache, Op*);
int xnn_reshape_fully_connected_nc_f32(Op, size_t rows, pthreadpool*);

using Graph = struct xnn_subgraph*;
using Runtime = struct xnn_runtime*;
struct External {
  uint32_t id;
  void* data;
};
int xnn_create_subgraph(uint32_t externals, uint32_t flags, Graph*);
int xnn_delete_subgraph(Graph);
int xnn_define_tensor_value(Graph, int dtype, size_t rank, const size_t* sizes, const void* data,
                            uint32_t external, uint32_t flags, uint32_t* id);
int xnn_define_dynamically_quantized_tensor_value(Graph, int dtype, size_t rank, size_t row_rank,
                                                  const size_t* sizes, uint32_t external,
                                                  uint32_t flags, uint32_t* id);
int xnn_define_channelwise_quantized_tensor_value(Graph, int dtype, const float* scales,
                                                  size_t rank, size_t dim, const size_t* sizes,
                                                  const void* data, uint32_t external,
                                                  uint32_t flags, uint32_t* id);
int xnn_define_blockwise_quantized_tensor_value(Graph, int dtype, int32_t zero_point,
                                                const uint16_t* scales, size_t rank, size_t dim,
                                                size_t group, const size_t* sizes, const void* data,
                                                uint32_t external, uint32_t flags, uint32_t* id);
int xnn_define_convert(Graph, uint32_t from, uint32_t to, uint32_t flags);
int xnn_define_fully_connected(Graph, float min, float max, uint32_t x, uint32_t weight,
                               uint32_t bias, uint32_t out, uint32_t flags);
int xnn_define_batch_matrix_multiply(Graph, uint32_t left, uint32_t right, uint32_t out,
                                     uint32_t flags);
int xnn_define_convolution_2d(Graph, uint32_t top, uint32_t right, uint32_t bottom, uint32_t left,
                              uint32_t height, uint32_t width, uint32_t stride_down,
                              uint32_t stride_across, uint32_t dilation_down,
                              uint32_t dilation_across, uint32_t groups, size_t inputs,
                              size_t outputs, float min, float max, uint32_t x, uint32_t weight,
                              uint32_t bias, uint32_t out, uint32_t flags);
int xnn_define_deconvolution_2d(Graph, uint32_t top, uint32_t right, uint32_t bottom, uint32_t left,
                                uint32_t extra_down, uint32_t extra_across, uint32_t height,
                                uint32_t width, uint32_t stride_down, uint32_t stride_across,
                                uint32_t dilation_down, uint32_t dilation_across, uint32_t groups,
                                size_t inputs, size_t outputs, float min, float max, uint32_t x,
                                uint32_t weight, uint32_t bias, uint32_t out, uint32_t flags);
int xnn_create_runtime_v2(Graph, pthreadpool*, uint32_t flags, Runtime*);
int xnn_setup_runtime(Runtime, size_t count, const External*);
int xnn_invoke_runtime(Runtime);
int xnn_delete_runtime(Runtime);

using Setup = int(Op, const void* from, void* to);
using CreateTranspose = int(uint32_t flags, Op*);
using ReshapeTranspose = int(Op, size_t rank, const size_t* sizes, const size_t* dims,
                             pthreadpool*);
using CreatePad = int(const void* fill, uint32_t flags, Op*);
using ReshapePad = int(Op, size_t rank, const size_t* sizes, const size_t* before,
                       const size_t* after, pthreadpool*);
Setup xnn_setup_unary_elementwise_nc, xnn_setup_fully_connected_nc_f32;
CreateTranspose xnn_create_transpose_nd_x8, xnn_create_transpose_nd_x16,
    xnn_create_transpose_nd_x32, xnn_create_transpose_nd_x64;
ReshapeTranspose xnn_reshape_transpose_nd_x8, xnn_reshape_transpose_nd_x16,
    xnn_reshape_transpose_nd_x32, xnn_reshape_transpose_nd_x64;
Setup xnn_setup_transpose_nd_x8, xnn_setup_transpose_nd_x16, xnn_setup_transpose_nd_x32,
    xnn_setup_transpose_nd_x64;
CreatePad xnn_create_constant_pad_nd_x8, xnn_create_constant_pad_nd_x16,
    xnn_create_constant_pad_nd_x32;
ReshapePad xnn_reshape_constant_pad_nd_x8, xnn_reshape_constant_pad_nd_x16,
    xnn_reshape_constant_pad_nd_x32;
Setup xnn_setup_constant_pad_nd_x8, xnn_setup_constant_pad_nd_x16, xnn_setup_constant_pad_nd_x32;
}

#define BY_WIDTH(width, name) (width == 1 ? name##8 : width == 2 ? name##16 : name##32)
#define BY_WIDTH_TO_8(width, name) (width == 8 ? name##64 : BY_WIDTH(width, name))

namespace bench::xnnpack {
namespace {

using executorch::extension::threadpool::get_pthreadpool;
using Extents = std::vector<size_t>;

constexpr size_t kLargestRank = 6;
const std::map<ScalarType, int> kDtypeCodes = {{f32, 1}, {f16, 2}, {i8, 3}, {u8, 4}, {bf16, 14}};

void must(int status) { ET_CHECK_MSG(status == 0, "XNNPACK failed with status %d", status); }

// Has `prepare` make an operator, and returns the work that runs it and keeps `tensors` alive.
Work prepared(Tensors tensors, const std::function<void(Op&)>& prepare) {
  must(xnn_initialize(nullptr));
  Op made = nullptr;
  prepare(made);
  return [op = std::shared_ptr<xnn_operator>(made, xnn_delete_operator), pool = get_pthreadpool(),
          tensors] { must(xnn_run_operator(op.get(), pool)); };
}

// XNNPACK knows only contiguous tensors, so it is given the dims in the order that memory has them.
Extents sizes_in_memory(const Tensor& x) {
  Extents sizes;
  for (uint8_t dim : x.order()) sizes.push_back(x.sizes()[dim]);
  return sizes;
}

size_t place_in_memory(const Tensor& x, int64_t dim) {
  const Order order = x.order();
  return std::find(order.begin(), order.end(), dim < 0 ? dim + x.rank() : dim) - order.begin();
}

constexpr uint32_t kNoId = UINT32_MAX;

// Has `define` fill a graph, as the delegate does. The ids of the `tensors`, which are f32, are
// their indices, and the last is the result.
Work graph_of(const Tensors& tensors, const std::function<void(Graph)>& define) {
  constexpr uint32_t kIsInput = 1, kIsOutput = 2;
  Graph graph = nullptr;
  must(xnn_initialize(nullptr));
  must(xnn_create_subgraph(tensors.size(), 0, &graph));
  std::vector<External> externals;
  for (const Tensor& tensor : tensors) {
    uint32_t id = externals.size();
    must(xnn_define_tensor_value(graph, kDtypeCodes.at(f32), tensor.rank(),
                                 sizes_in_memory(tensor).data(), nullptr, id,
                                 id + 1 < tensors.size() ? kIsInput : kIsOutput, &id));
    externals.push_back({id, tensor.data()});
  }
  define(graph);
  Runtime made = nullptr;
  must(xnn_create_runtime_v2(graph, get_pthreadpool(), 0, &made));
  must(xnn_delete_subgraph(graph));
  must(xnn_setup_runtime(made, externals.size(), externals.data()));
  return [runtime = std::shared_ptr<xnn_runtime>(made, xnn_delete_runtime), tensors] {
    must(xnn_invoke_runtime(runtime.get()));
  };
}

uint32_t constant(Graph graph, const Tensor& tensor) {
  uint32_t id;
  must(xnn_define_tensor_value(graph, kDtypeCodes.at(f32), tensor.rank(),
                               sizes_in_memory(tensor).data(), tensor.data(), kNoId, 0, &id));
  return id;
}

}  // namespace

Work convert(const Tensor& x, const Tensor& out, float scale, int32_t zero_point) {
  constexpr int kConvert = 5;
  const ScalarType from = x.dtype(), to = out.dtype();
  if ((from == f32) == (to == f32) || x.order() != out.order()) return {};
  if (!kDtypeCodes.count(from) || !kDtypeCodes.count(to)) return {};
  return prepared({x, out}, [&](Op& op) {
    const Quantization quantization{zero_point, scale};
    must(xnn_create_unary_elementwise_nc(kConvert, kDtypeCodes.at(from), kDtypeCodes.at(to),
                                         nullptr, nullptr, is_float(from) ? nullptr : &quantization,
                                         is_float(to) ? nullptr : &quantization, 0, &op));
    const size_t count = x.numel();
    must(xnn_reshape_unary_elementwise_nc(op, 1, count, count, count, get_pthreadpool()));
    must(xnn_setup_unary_elementwise_nc(op, x.data(), out.data()));
  });
}

Work transpose(const Tensor& x, const Tensor& out, Ints dims) {
  const size_t width = size_of(x.dtype());
  if (x.dtype() != out.dtype() || width > 8 || x.rank() == 0 || x.rank() > kLargestRank) return {};
  Extents places;
  for (uint8_t dim : out.order())
    places.push_back(place_in_memory(x, dims.empty() ? dim : dims[dim]));
  return prepared({x, out}, [&](Op& op) {
    must(BY_WIDTH_TO_8(width, xnn_create_transpose_nd_x)(0, &op));
    must(BY_WIDTH_TO_8(width, xnn_reshape_transpose_nd_x)(op, x.rank(), sizes_in_memory(x).data(),
                                                          places.data(), get_pthreadpool()));
    must(BY_WIDTH_TO_8(width, xnn_setup_transpose_nd_x)(op, x.data(), out.data()));
  });
}

Work pad(const Tensor& x, const Ints& pads, const Tensor& out) {
  const size_t width = size_of(x.dtype());
  const bool crops = std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad < 0; });
  if (crops || width > 4 || x.order() != out.order() || x.rank() > kLargestRank) return {};
  Extents before(x.rank()), after(x.rank());
  for (size_t pair = 0; pair < pads.size() / 2; pair++) {
    const size_t place = place_in_memory(x, x.rank() - 1 - pair);
    before[place] = pads[2 * pair];
    after[place] = pads[2 * pair + 1];
  }
  return prepared({x, out}, [&](Op& op) {
    const uint32_t zero = 0;
    must(BY_WIDTH(width, xnn_create_constant_pad_nd_x)(&zero, 0, &op));
    must(BY_WIDTH(width, xnn_reshape_constant_pad_nd_x)(
        op, x.rank(), sizes_in_memory(x).data(), before.data(), after.data(), get_pthreadpool()));
    must(BY_WIDTH(width, xnn_setup_constant_pad_nd_x)(op, x.data(), out.data()));
  });
}

Work reduce(const std::string& kind, const Tensor& x, const Ints& dims, const Tensor& out) {
  const std::map<std::string, int> kinds = {{"sum", 0}, {"mean", 2}, {"amax", 4}, {"amin", 5}};
  if (!kinds.count(kind) || (x.dtype() != f32 && x.dtype() != f16)) return {};
  if (x.dtype() != out.dtype() || x.order() != out.order() || x.rank() > kLargestRank) return {};
  Ints axes;
  for (int64_t dim : dims) axes.push_back(place_in_memory(x, dim));
  // Sums of f16 gather in f32, in a workspace. Where none is asked for, none may be given.
  const Tensor workspace(f32, {static_cast<int32_t>(out.numel()) + 64});
  return prepared({x, out, workspace}, [&](Op& op) {
    size_t needed = 0;
    must(xnn_create_reduce_nd(kinds.at(kind), kDtypeCodes.at(x.dtype()), nullptr, nullptr, 0, &op));
    must(xnn_reshape_reduce_nd(op, axes.size(), axes.data(), x.rank(), sizes_in_memory(x).data(),
                               &needed, get_pthreadpool()));
    ET_CHECK(needed <= workspace.nbytes());
    const bool gathers = x.dtype() == f16 && (kind == "sum" || kind == "mean");
    must(xnn_setup_reduce_nd(op, gathers ? workspace.data() : nullptr, x.data(), out.data()));
  });
}

Work linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
            const Tensor& out) {
  if (x.dtype() != f32 || weight.dtype() != f32 || out.dtype() != f32) return {};
  const size_t outputs = weight.sizes()[0], inputs = weight.sizes()[1];
  return prepared({x, out}, [&](Op& op) {
    must(xnn_create_fully_connected_nc_f32(inputs, outputs, inputs, outputs, weight.data(),
                                           bias ? bias->data() : nullptr, -INFINITY, INFINITY, 0,
                                           nullptr, &op));
    must(xnn_reshape_fully_connected_nc_f32(op, x.numel() / inputs, get_pthreadpool()));
    must(xnn_setup_fully_connected_nc_f32(op, x.data(), out.data()));
  });
}

Work bmm(const Tensor& left, const Tensor& right, const Tensor& out) {
  return graph_of({left, right, out},
                  [](Graph graph) { must(xnn_define_batch_matrix_multiply(graph, 0, 1, 2, 0)); });
}

Work convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, Window window,
                 const Tensor& out) {
  const Tensor filters = weight.in_order(window.is_transposed ? Order{1, 2, 3, 0} : kChannelsLast);
  return graph_of({x, out}, [&](Graph graph) {
    const auto [stride, pad, groups, is_transposed] = window;
    const int32_t height = weight.sizes()[2], width = weight.sizes()[3];
    const size_t inputs = x.sizes()[1] / groups, outputs = out.sizes()[1] / groups;
    const uint32_t own = constant(graph, filters), added = constant(graph, bias);
    must(is_transposed ? xnn_define_deconvolution_2d(graph, pad, pad, pad, pad, 0, 0, height, width,
                                                     stride, stride, 1, 1, groups, inputs, outputs,
                                                     0, INFINITY, 0, own, added, 1, 0)
                       : xnn_define_convolution_2d(graph, pad, pad, pad, pad, height, width, stride,
                                                   stride, 1, 1, groups, inputs, outputs, 0,
                                                   INFINITY, 0, own, added, 1, 0));
  });
}

// In a graph, XNNPACK picks the best kind of 8-bit activations.
Work quantized_linear(const Tensor& x, const Tensor& weight, const Tensor& scales,
                      const Tensor& out) {
  constexpr int kInt8ByRow = 6, kDynamicInt8 = 9, kInt4ByGroup = 12;
  const Extents from = sizes_in_memory(x), sizes = {sizes_in_memory(out)[1], from[1]};
  const Tensor narrow = Tensor::of(bf16, scales.sizes(), scales.values());
  return graph_of({x, out}, [&](Graph graph) {
    uint32_t rounded, codes;
    must(xnn_define_dynamically_quantized_tensor_value(graph, kDynamicInt8, 2, 1, from.data(),
                                                       kNoId, 0, &rounded));
    if (weight.dtype() == i8) {
      must(xnn_define_channelwise_quantized_tensor_value(graph, kInt8ByRow, scales.as<float>(), 2,
                                                         0, sizes.data(), weight.data(), kNoId, 0,
                                                         &codes));
    } else {
      must(xnn_define_blockwise_quantized_tensor_value(
          graph, kInt4ByGroup, 8, narrow.as<uint16_t>(), 2, 0, from[1] / scales.sizes()[1],
          sizes.data(), weight.data(), kNoId, 0, &codes));
    }
    must(xnn_define_convert(graph, 0, rounded, 0));
    must(xnn_define_fully_connected(graph, -INFINITY, INFINITY, rounded, codes, kNoId, 1, 0));
  });
}

}  // namespace bench::xnnpack
