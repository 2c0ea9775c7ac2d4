#include "formats/tflite/splicing.h"

#include "base/text.h"
#include "formats/tflite/table.h"

namespace biopsy::tflite {
namespace {

class TfliteSplicing final : public Splicing {
 public:
  Node recoding_node(const Graph& graph, const Recoding& recoding) const override {
    static const Table without_options("Operator");
    const DType from = graph.values[recoding.from].type.dtype;
    const DType to = graph.values[recoding.to].type.dtype;
    Node node = {.op = "CAST", .version = 1, .inputs = {recoding.from}, .outputs = {recoding.to}};
    node.origin = &without_options;
    if (is_integer(to)) {
      node.op = "QUANTIZE";
    } else if (is_integer(from)) {
      node.op = "DEQUANTIZE";
      if (from == DType::kInt8) node.version = 2;
      if (from == DType::kInt16) node.version = 3;
    }
    return node;
  }

  /// Each operator carries its own version.
  std::optional<std::string> obstacle(const Graph& /*donor*/, const Node& /*node*/,
                                      const Graph& /*host*/) const override {
    return std::nullopt;
  }

  std::string_view exclude_option(bool /*is_float16*/) const override { return "denylisted_nodes"; }

  std::optional<size_t> channel_axis(const Node& node, size_t rank) const override {
    if (is_one_of(node.op, "CONV_2D TRANSPOSE_CONV FULLY_CONNECTED")) return 0;
    return node.op == "DEPTHWISE_CONV_2D" ? std::optional(rank - 1) : std::nullopt;
  }

  std::string_view per_channel_setting() const override { return "granularity=QuantGranularity.CHANNELWISE"; }
};

}  // namespace

const Splicing& splicing() {
  static const TfliteSplicing instance;
  return instance;
}

}  // namespace biopsy::tflite
