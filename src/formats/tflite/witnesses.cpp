#include "formats/tflite/witnesses.h"

#include "base/text.h"
#include "formats/tflite/source.h"

namespace biopsy::tflite {
namespace {

constexpr std::string_view kSpecification = "tflite-spec";
constexpr std::string_view kReferenceKernels = "litert:kernels=reference";

/// For all others, LiteRT's reference resolver registers the builtin kernel.
constexpr std::string_view kHaveReferenceKernels =
    "ADD AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION CONV_2D CONV_3D CONV_3D_TRANSPOSE "
    "DEPTHWISE_CONV_2D DEPTH_TO_SPACE DIV FLOOR FULLY_CONNECTED HARD_SWISH L2_NORMALIZATION L2_POOL_2D LEAKY_RELU "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL PAD PADV2 PRELU QUANTIZE "
    "REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SOFTMAX "
    "SPACE_TO_BATCH_ND SPACE_TO_DEPTH STRIDED_SLICE SUB SUM TANH TRANSPOSE TRANSPOSE_CONV";

}  // namespace

std::vector<StandingWitness> witnesses() {
  return {{kSpecification, true}, {kReferenceKernels, true}, {"litert:kernels=builtin"}, {"openvino"}};
}

Trust trust_in(std::string_view witness, const Node& node) {
  if (node.domain == kCustomDomain) return Trust::kNone;
  if (witness == kSpecification) return Trust::kSpecified;
  // The reference kernels add up long sums in float32, one number after the other. The sweep finds the others wrong.
  constexpr std::string_view kDoubtful =
      "SUM MEAN CUMSUM AVERAGE_POOL_2D L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX DIV EQUAL NOT_EQUAL LESS "
      "LESS_EQUAL GREATER GREATER_EQUAL QUANTIZE";
  return witness == kReferenceKernels && !is_one_of(node.op, kDoubtful) ? Trust::kVetted : Trust::kHint;
}

Names kernels_behind(std::string_view runner, const Node& node) {
  if (runner.contains("kernels=reference") && is_one_of(node.op, kHaveReferenceKernels))
    return {std::string(kReferenceKernels)};
  return {std::string(runner.substr(0, runner.find(':')))};
}

}  // namespace biopsy::tflite
