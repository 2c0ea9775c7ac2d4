// The words that Glow adds to ONNX: element kinds, doc strings, type attributes and metadata.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace biopsy::glow {

/// This producer turns on Glow's own operators and `$key:value` doc strings.
constexpr std::string_view kCustomProducer = "GlowONNXModelWriter";
constexpr std::string_view kPlainProducer = "ONNXModelWriter";

constexpr std::string_view kOperatorPrefix = "Glow_";
constexpr std::string_view kDummyOperator = "Glow__StaticPHDummyNode";
constexpr std::string_view kFoldOperator = "Glow__ConstFoldSubgraph";
constexpr std::string_view kFoldNodeKey = "ConstFoldNodeName";
constexpr std::string_view kFoldResultKey = "ConstFoldResNo";
constexpr std::string_view kPartitionAttribute = "partitionName";
constexpr std::string_view kNodeOptionPrefix = "NodeOpt_";

struct ElementKind {
  std::string_view name;
  DType dtype;
  /// For a fused kind, the type of the scale and the offset that end each row.
  DType fused = DType::kUnknown;
  int fused_bits = 0;
};

std::span<const ElementKind> element_kinds();
/// Null for a kind that Glow does not have.
const ElementKind* find_kind(std::string_view name);
/// `stated` while it fits the type, else the usual kind for that type.
std::string kind_for(DType dtype, bool quantized, const std::string& stated);

/// 1 and 0 for a value that is not quantised.
std::pair<float, int64_t> scale_and_offset(const Value& value);

/// The doc string of a tensor, input or output, in either dialect. What it does not say is empty.
struct Declaration {
  std::string kind;
  std::optional<float> scale;
  int64_t offset = 0;
  std::string strides;
  std::string layout;
  std::optional<bool> trainable;
  std::optional<bool> offline;
  std::string save_name;
  std::string loader_name;
  std::string rest;  ///< Text that means nothing to Glow.

  static Declaration parse(std::string_view doc);
  std::string text(bool custom) const;
  /// Only what Glow needs to know the type.
  Declaration anonymous() const;

  bool operator==(const Declaration&) const = default;
};

/// An attribute that states part of an operand's type, such as `o0_shape` or `Inputs_i2_qScale`.
struct TypeAttribute {
  enum class Field : uint8_t { kKind, kShape, kStrides, kScale, kOffset };
  Field field = Field::kKind;
  bool of_input = false;
  size_t index = 0;
  std::string member;

  static std::optional<TypeAttribute> parse(std::string_view name);
  /// kNone if the node has no such operand.
  ValueId operand(const Node& node) const;
};

/// A metadata key of the form `partition_<index>_<setting>`.
struct PartitionKey {
  size_t index = 0;
  std::string setting;

  static std::optional<PartitionKey> parse(std::string_view key);
  /// Whether Glow defines the setting, and its value is a number.
  bool is_number() const;
};

/// The name that Glow gives a placeholder, before it cuts a long one.
std::string legalize(std::string_view name);

}  // namespace biopsy::glow
