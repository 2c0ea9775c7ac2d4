#include "formats/tflite/witnesses.h"

#include "base/text.h"
#include "formats/tflite/source.h"

namespace biopsy::tflite {
namespace {

constexpr std::string_view kSpecification = "tflite-spec";
constexpr std::string_view kReferenceKernels = "litert:kernels=reference";

/// For all others, LiteRT's reference resolver registers the builtin kernel.
constexpr std::string_view kHaveReferenceKernels = "CONV_2D";

}  // namespace

std::vector<StandingWitness> witnesses() {
  return {{kSpecification, true}, {kReferenceKernels, true}, {"litert:kernels=builtin"}, {"openvino"}};
}

Trust trust_in(std::string_view witness, const Node& node) {
  if (node.domain == kCustomDomain) return Trust::kNone;
  if (witness == kSpecification) return Trust::kSpecified;
  // The reference kernels add up in float32, one number after the other, so a long sum may be worse there.
  const bool is_long_sum = is_one_of(node.op, "SUM MEAN CUMSUM AVERAGE_POOL_2D L2_POOL_2D");
  return witness == kReferenceKernels && !is_long_sum ? Trust::kVetted : Trust::kHint;
}

Names kernels_behind(std::string_view runner, const Node& node) {
  if (runner.contains("kernels=reference") && is_one_of(node.op, kHaveReferenceKernels))
    return {std::string(kReferenceKernels)};
  return {std::string(runner.substr(0, runner.find(':')))};
}

}  // namespace biopsy::tflite
