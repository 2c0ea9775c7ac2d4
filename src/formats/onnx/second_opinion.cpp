#include "formats/onnx/second_opinion.h"

#include <algorithm>

#include "base/text.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/source.h"

namespace biopsy::onnx_io {
namespace {

constexpr std::string_view kExact =
    "Abs And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Clip Compress Concat "
    "ConstantOfShape DepthToSpace Equal Expand Flatten Floor Gather GatherElements GatherND GlobalMaxPool Greater "
    "GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Max MaxPool Min Neg NonZero Not OneHot Or Pad ReduceMax "
    "ReduceMin Relu Reshape ReverseSequence Round Shape Sign Size Slice SpaceToDepth Split Squeeze ThresholdedRelu "
    "Tile TopK Transpose Trilu Unsqueeze Where Xor";

constexpr std::string_view kRounding =
    "Acos Acosh Add Asin Asinh Atan Atanh AveragePool BatchNormalization Celu Conv ConvInteger ConvTranspose Cos Cosh "
    "CumSum DequantizeLinear Div Einsum Elu Erf Exp Gelu Gemm GlobalAveragePool HardSigmoid HardSwish "
    "InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax MatMul MatMulInteger Mean Mish Mod Mul PRelu "
    "Pow Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceMean ReduceProd ReduceSum ReduceSumSquare "
    "ScatterElements ScatterND Selu Shrink Sigmoid Sin Sinh Softmax Softsign Sqrt Sub Sum Tan Tanh";

DType dtype_of(const Graph& graph, ValueId id) { return id == kNone ? DType::kUnknown : graph.values[id].type.dtype; }

bool has_one_padding(const Node& node) {
  const auto pads = node.get<Shape>("pads", {});
  return std::ranges::adjacent_find(pads, std::not_equal_to()) == pads.end();
}

/// Settings in which the evaluator is known to go wrong, or which the standard leaves open.
bool is_doubtful(const Graph& graph, const Node& node) {
  const bool pads_itself = node.get<std::string>("auto_pad", "NOTSET") != "NOTSET";
  if (node.op == "ConvTranspose") return pads_itself || node.get<int64_t>("group", 1) != 1;
  if (node.op == "MaxPool" && !has_one_padding(node)) return true;
  if (is_one_of(node.op, "AveragePool MaxPool")) return pads_itself || node.get<int64_t>("ceil_mode", 0) != 0;
  if (node.op == "GlobalMaxPool")
    return node.input(0) == kNone || graph.values[node.input(0)].type.nominal_shape().size() != 4;
  if (node.op == "BatchNormalization") return node.outputs.size() > 1;
  if (node.op != "Cast") return pads_itself;
  const DType from = dtype_of(graph, node.input(0));
  const DType to = dtype_of(graph, node.output(0));
  // A float that the integer type does not hold may become anything, and a number may be spelt in many ways.
  const bool may_overflow = is_float(from) && is_integer(to) && (bit_width(to) < 32 || !is_signed(to));
  return may_overflow || from == DType::kString || to == DType::kString;
}

}  // namespace

Trust trust_in_evaluator(const Graph& graph, const Node& node) {
  if (node.callee != kNone || !is_standard(node)) return Trust::kNone;
  // With a stride of 1, the evaluator gives the wrong positions.
  if (node.op == "MaxPool" && node.output(1) != kNone) return Trust::kNone;
  const bool is_swept = is_default_domain(node.domain) && (is_one_of(node.op, kExact) || is_one_of(node.op, kRounding));
  return is_swept && !is_doubtful(graph, node) ? Trust::kVerdict : Trust::kHint;
}

bool is_exact(const Node& node) { return is_default_domain(node.domain) && is_one_of(node.op, kExact); }

}  // namespace biopsy::onnx_io
