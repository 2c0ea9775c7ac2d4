#include "formats/onnx/witnesses.h"

#include <onnx/defs/schema.h>

#include "base/text.h"
#include "formats/onnx/operand_roles.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/source.h"

namespace biopsy::onnx_io {
namespace {

constexpr std::string_view kSpecification = "onnx-spec";
constexpr std::string_view kEvaluator = "onnx-reference";
constexpr std::string_view kBodies = "onnx-spec:source=bodies";

// Having no code of their own for these, they run the function body.
constexpr std::string_view kExpandedByEvaluator = "Gelu GroupNormalization HardSwish MeanVarianceNormalization Mish";
constexpr std::string_view kExpandedByOnnxruntime =
    "CastLike CenterCropPad GroupNormalization HardSwish Mish NegativeLogLikelihoodLoss SequenceMap "
    "SoftmaxCrossEntropyLoss Swish";

bool has_function_body(const Node& node) {
  const auto* schema = is_default_domain(node.domain) ? onnx::OpSchemaRegistry::Schema(node.op, "") : nullptr;
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
}

}  // namespace

std::vector<StandingWitness> witnesses() {
  return {{kSpecification, true},   {kEvaluator, true}, {kBodies, true},
          {"onnxruntime:opt=none"}, {"openvino"},       {"opencv"}};
}

Trust trust_in(std::string_view witness, const Node& node) {
  if (node.callee != kNone) return witness == kSpecification ? Trust::kSpecified : Trust::kHint;
  if (!is_default_domain(node.domain) && !is_standard(node) && !is_runtime_domain(node.domain)) return Trust::kNone;
  if (witness == kSpecification) return Trust::kSpecified;
  if (witness == kBodies && !has_function_body(node)) return Trust::kNone;
  return witness != kEvaluator || is_standard(node) ? Trust::kHint : Trust::kNone;
}

Names kernels_behind(std::string_view runner, const Node& node) {
  const std::string_view name = runner.substr(0, runner.find(':'));
  if (runner == kBodies || (name == kEvaluator && is_one_of(node.op, kExpandedByEvaluator)))
    return {std::string(kBodies)};
  Names kernels = {std::string(name)};
  if (name == "onnxruntime" && is_one_of(node.op, kExpandedByOnnxruntime)) kernels.emplace_back(kBodies);
  if (name == "onnxruntime" && (runner.contains("OpenVINO") || runner.contains("openvino")))
    kernels.emplace_back("openvino");
  if (name == "opencv" && runner.contains("engine=ort")) kernels.emplace_back("onnxruntime");
  return kernels;
}

}  // namespace biopsy::onnx_io
