#include "formats/tflite/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/operator_table.h"
#include "formats/tflite/settings.h"
#include "formats/tflite/source.h"

namespace biopsy::tflite {
namespace {

using enum Role;
using enum OperatorTable::Trait;

/// The input, then for each direction eight matrices, peepholes, biases and a projection; then state and the rest.
std::vector<Role> lstm_roles(int directions) {
  std::vector<Role> roles = {kData};
  for (int direction = 0; direction < directions; ++direction) {
    roles.insert(roles.end(), 8, kKernel);
    roles.insert(roles.end(), 7, kBias);
    roles.insert(roles.end(), {kKernel, kBias});
  }
  roles.insert(roles.end(), directions == 1 ? 2 : 5, kData);
  roles.push_back(directions == 1 ? kGain : kKernel);
  return roles;
}

const OperatorTable& table() {
  static const OperatorTable operators = {
      {"CAST SQUEEZE UNPACK DEQUANTIZE QUANTIZE DENSIFY SPACE_TO_DEPTH DEPTH_TO_SPACE STABLEHLO_RESHAPE "
       "STABLEHLO_TRANSPOSE STABLEHLO_CONVERT STABLEHLO_BROADCAST_IN_DIM STABLEHLO_SLICE",
       {kForwarded}},
      {"CONCATENATION PACK WHILE STABLEHLO_WHILE STABLEHLO_COMPOSITE STABLEHLO_CONCATENATE CALL",
       {kForwarded},
       kVariadic},
      {"IF STABLEHLO_CASE", {kStructure, kForwarded}, kVariadic},
      {"SHAPE RANK ZEROS_LIKE", {kShapeOnly}},
      {"RESHAPE TRANSPOSE PAD MIRROR_PAD TILE EXPAND_DIMS BROADCAST_TO RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR "
       "REVERSE_V2 REVERSE_SEQUENCE SLICE SPLIT_V SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND STRIDED_SLICE DILATE "
       "STABLEHLO_DYNAMIC_SLICE",
       {kForwarded, kStructure},
       kVariadic},
      {"PADV2", {kForwarded, kStructure, kAddend}},
      {"SPLIT FILL", {kStructure, kForwarded}},
      {"MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL CUMSUM SEGMENT_SUM RFFT2D REDUCE_WINDOW",
       {kData, kStructure},
       kVariadic},
      {"UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_MIN",
       {kData, kIndex, kStructure}},
      {"ARG_MAX ARG_MIN TOPK_V2", {kData, kStructure}, kDecides},
      {"NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", {kData, kData, kStructure, kFraction}, kVariadic | kDecides},
      {"LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL WHERE UNIQUE STABLEHLO_COMPARE", {}, kDecides},
      {"STABLEHLO_CLAMP", {kLowerBound, kData, kUpperBound}},
      {"RIGHT_SHIFT STABLEHLO_SHIFT_LEFT", {kData, kSteering}},
      {"MAXIMUM STABLEHLO_MAXIMUM", {kLowerBound}, kVariadic},
      {"MINIMUM STABLEHLO_MINIMUM", {kUpperBound}, kVariadic},
      {"RANGE BROADCAST_ARGS", {kStructure}, kVariadic},
      {"ONE_HOT SPARSE_TO_DENSE", {kIndex, kStructure, kAddend, kAddend}},
      {"SCATTER_ND", {kIndex, kForwarded, kStructure}},
      {"DYNAMIC_UPDATE_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE", {kForwarded, kForwarded, kStructure}, kVariadic},
      {"GATHER GATHER_ND STABLEHLO_GATHER STABLEHLO_SCATTER", {kForwarded, kIndex}},
      {"EMBEDDING_LOOKUP", {kIndex, kForwarded}},
      {"EMBEDDING_LOOKUP_SPARSE", {kIndex, kStructure, kStructure}},
      {"SELECT SELECT_V2 STABLEHLO_SELECT", {kMask, kForwarded, kForwarded}},
      {"ADD ADD_N SQUARED_DIFFERENCE STABLEHLO_ADD", {kAddend}, kVariadic},
      {"SUB STABLEHLO_SUBTRACT", {kAddend, kAddend}, kSubtracts},
      {"MUL STABLEHLO_MULTIPLY", {kFactor, kFactor}},
      {"DIV FLOOR_DIV STABLEHLO_DIVIDE", {kFactor, kNonZero}},
      {"FLOOR_MOD STABLEHLO_REMAINDER", {kFactor, kNonZero}, kWraps},
      {"SQRT RSQRT LOG STABLEHLO_LOG STABLEHLO_RSQRT", {kPositive}},
      {"RELU RELU6 RELU_0_TO_1 LEAKY_RELU HARD_SWISH GELU", {}, kRectifies},
      {"PRELU", {kData, kBias}, kRectifies},
      {"CONV_2D DEPTHWISE_CONV_2D CONV_3D FULLY_CONNECTED BATCH_MATMUL Convolution2DTransposeBias "
       "STABLEHLO_CONVOLUTION STABLEHLO_DOT_GENERAL",
       {kData, kKernel, kBias}},
      {"TRANSPOSE_CONV CONV_3D_TRANSPOSE", {kStructure, kKernel, kData, kBias}},
      {"SVDF RNN UNIDIRECTIONAL_SEQUENCE_RNN", {kData, kKernel, kKernel, kBias}},
      {"BIDIRECTIONAL_SEQUENCE_RNN",
       {kData, kKernel, kKernel, kBias, kData, kKernel, kKernel, kBias, kData, kData, kKernel},
       kVariadic},
      {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_roles(1), kVariadic},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", lstm_roles(2), kVariadic},
      {"RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", {kStructure}, kRandom},
      {"MULTINOMIAL", {kData, kStructure}, kRandom},
      {"TFLite_Detection_PostProcess", {kData, kData, kPositive}, kDecides},
      {"ethos-u edgetpu-custom-op DISPATCH_OP", {kOpaque}, kVariadic},
      // Any numbers suit these, or `facts` gives their roles by more than their name.
      {"LOGICAL_AND LOGICAL_OR BITWISE_XOR ATAN2 MATRIX_SET_DIAG LSH_PROJECTION CONCAT_EMBEDDINGS ASSIGN_VARIABLE "
       "HASHTABLE_IMPORT HASHTABLE_FIND HASHTABLE_LOOKUP "
       "POW STABLEHLO_POWER STABLEHLO_AND STABLEHLO_OR STABLEHLO_PAD STABLEHLO_REDUCE "
       "STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT",
       {}},
  };
  return operators;
}

int64_t fan_in(const Graph& graph, const Node& node, ValueId kernel) {
  if (is_one_of(node.op, "CONV_2D TRANSPOSE_CONV Convolution2DTransposeBias")) return size_without(graph, kernel, 0);
  if (is_one_of(node.op, "DEPTHWISE_CONV_2D CONV_3D")) return size_without(graph, kernel, -1);
  if (node.op == "CONV_3D_TRANSPOSE") return size_without(graph, kernel, -2);
  return size_along(graph, kernel, node.get<int64_t>("adj_y", 1) == 0 ? -2 : -1);
}

int64_t index_bound(const Graph& graph, const Node& node) {
  if (node.op == "GATHER") return size_along(graph, node.input(0), node.get<int64_t>("axis", 0));
  if (node.op == "GATHER_ND") return smallest_size(graph, node.input(0), size_along(graph, node.input(1), -1));
  if (node.op == "ONE_HOT") return size_along(graph, node.output(0), node.get<int64_t>("axis", -1));
  if (node.op.starts_with("UNSORTED_SEGMENT")) return size_along(graph, node.output(0), 0);
  if (is_one_of(node.op, "SCATTER_ND SPARSE_TO_DENSE")) {
    return smallest_size(graph, node.output(0), std::max<int64_t>(size_along(graph, node.input(0), -1), 1));
  }
  return node.op == "EMBEDDING_LOOKUP" ? size_along(graph, node.input(1), 0) : 0;
}

void bind_loop(const Graph& graph, const Node& node, RegionId condition, RegionId body, Facts& facts) {
  Binding test = positional_binding(node, condition, Binding::Runs::kAsHelper);
  test.outputs = {{.steers = true}};
  Binding step = positional_binding(node, body, Binding::Runs::kRepeatedly);
  for (const RegionId region : {condition, body}) {
    const std::vector<ValueId>& inputs = graph.regions[region].inputs;
    for (size_t i = 0; i < std::min(inputs.size(), step.outputs.size()); ++i)
      step.outputs[i].next_inputs.push_back(inputs[i]);
  }
  facts.bindings = {std::move(test), std::move(step)};
}

void bind_regions(const Graph& graph, const Node& node, Facts& facts) {
  std::vector<RegionId> regions;
  for_each_region(node, [&](RegionId region) { regions.push_back(region); });
  if (node.op.ends_with("WHILE") && regions.size() == 2) return bind_loop(graph, node, regions[0], regions[1], facts);
  for (const RegionId region : regions) {
    if (is_one_of(node.op, "IF STABLEHLO_CASE")) {
      facts.bindings.push_back(positional_binding(node, region, Binding::Runs::kMaybe, 1));
    } else if (is_one_of(node.op, "STABLEHLO_COMPOSITE CALL")) {
      facts.bindings.push_back(positional_binding(node, region, Binding::Runs::kOnce));
    } else {
      facts.bindings.push_back({.region = region});
    }
  }
}

void add_tally(const Graph& graph, const Node& node, Facts& facts) {
  if (node.op == "SEGMENT_SUM") {
    const int64_t last_segment = std::max<int64_t>(size_along(graph, node.output(0), 0) - 1, 0);
    set_tally(node, facts, {1, Tally::Kind::kOffsets, last_segment});
  } else if (node.op == "REVERSE_SEQUENCE") {
    const int64_t axis = bounded(node.get<int64_t>("seq_dim", 0));
    set_tally(node, facts, {1, Tally::Kind::kCounts, size_along(graph, node.input(0), axis)});
  }
}

/// StableHLO has a scalar operand for each axis.
std::vector<Window> dynamic_windows(const Graph& graph, const Node& node, int32_t first_operand, ValueId part) {
  std::vector<Window> windows = windows_like(graph, node, {}, part);
  for (Window& window : windows) window.start = {first_operand + static_cast<int32_t>(window.axis)};
  return windows;
}

}  // namespace

Facts facts(const Graph& graph, const Node& node) {
  Facts result = table().facts(node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Use& use = result.operands[i];
    if (use.role == kKernel) use.extent = fan_in(graph, node, node.inputs[i]);
    if (use.role == kIndex) use.extent = index_bound(graph, node);
    if (use.role == kIndex && is_one_of(node.op, "GATHER_ND SCATTER_ND SPARSE_TO_DENSE"))
      use.largest_extent = largest_size(graph, node.op == "GATHER_ND" ? node.input(0) : node.output(0));
  }
  if (is_one_of(node.op, "POW STABLEHLO_POWER")) set_power_roles(graph, node, result);
  add_tally(graph, node, result);
  bind_regions(graph, node, result);
  if (node.op == "VAR_HANDLE") {
    result.resource = fmt::format("variable {:?} {:?}", node.get<std::string>("container", ""),
                                  node.get<std::string>("shared_name", ""));
  }
  if (node.op == "HASHTABLE") result.resource = fmt::format("table {}", node.get<int64_t>("table_id", 0));
  result.writes_state = node.op == "ASSIGN_VARIABLE" || node.op == "HASHTABLE_IMPORT";
  result.initialises = node.op == "CALL_ONCE";
  result.rectifies |= node.get<std::string>("fused_activation_function", "").starts_with("RELU");
  result.approximates = is_one_of(node.op, "LOGISTIC TANH GELU ELU");
  result.exact = result.decides || is_one_of(node.op,
                                             "ABS CAST CEIL FLOOR MAXIMUM MAX_POOL_2D MINIMUM NEG REDUCE_MAX "
                                             "REDUCE_MIN RELU RELU6 ROUND SELECT SELECT_V2 SIGN");
  result.fixes_scales =
      node.op.ends_with("LSTM") || is_one_of(node.op, "SOFTMAX LOG_SOFTMAX LOGISTIC TANH L2_NORMALIZATION");
  result.custom = node.domain == kCustomDomain;
  return result;
}

AttributeRole attribute_role(const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (const auto* bytes = std::get_if<Bytes>(&attribute.value)) {
    if (bytes->empty()) return AttributeRole::kKeep;
    return are_public_settings(node, attribute) ? AttributeRole::kLinked : AttributeRole::kOpaque;
  }
  if (is_one_of(name, "call_target_name backend_config")) return AttributeRole::kOpaque;
  if (is_one_of(name, "container shared_name")) return AttributeRole::kName;
  if (name == "name") return is_public_composite(node) ? AttributeRole::kKeep : AttributeRole::kName;
  if (name == "boundaries") return AttributeRole::kAscending;
  if (node.op == "FAKE_QUANT" && name == "min") return AttributeRole::kLowerBound;
  if (node.op == "FAKE_QUANT" && name == "max") return AttributeRole::kUpperBound;
  if (is_one_of(name, "seed seed2")) return AttributeRole::kPositive;
  if (holds_fractions(attribute.value)) return AttributeRole::kTunable;
  constexpr size_t kLongestSetting = 16;  // Padding for rank 8.
  const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value);
  if (integers != nullptr && integers->size() > kLongestSetting) return AttributeRole::kOpaque;
  return is_one_of(name, "new_shape filter_width filter_height") ? AttributeRole::kExtent : AttributeRole::kKeep;
}

std::vector<Window> windows(const Graph& graph, const Node& node) {
  if (node.op == "RANGE") return {{.start = {0}, .end = {1}, .step = {2}}};
  if (node.op == "STRIDED_SLICE") {
    const auto mask = [&](const char* name) { return node.get<int64_t>(name, 0); };
    const bool has_lengths_for_ends = node.get<int64_t>("offset", 0) != 0;
    return has_lengths_for_ends ? windows_like(graph, node, {1}, node.output(0))
                                : strided_windows(graph, node, {1}, {2}, mask);
  }
  if (node.op == "DYNAMIC_UPDATE_SLICE") return windows_like(graph, node, {2}, node.input(1));
  if (node.op == "STABLEHLO_DYNAMIC_SLICE") return dynamic_windows(graph, node, 1, node.output(0));
  if (node.op == "STABLEHLO_DYNAMIC_UPDATE_SLICE") return dynamic_windows(graph, node, 2, node.input(1));
  if (node.op == "STABLEHLO_SLICE")
    return windows_between(graph, node, {.attribute = "start_indices"}, {.attribute = "limit_indices"});
  return node.op == "SLICE" ? windows_of_lengths(graph, node, {1}, {2}) : std::vector<Window>{};
}

Properties resolved_padding(const Graph& graph, const Node& node) {
  const bool pools = node.op.ends_with("POOL_2D");
  if (node.get<std::string>("padding", "") != "SAME" || !(pools || node.op.ends_with("CONV_2D"))) return {};
  const auto along = [&](int64_t axis, const char* filter, const char* stride, const char* dilation) -> std::string {
    const int64_t size = size_along(graph, node.input(0), axis);
    const int64_t kernel = pools ? node.get<int64_t>(filter, 1) : size_along(graph, node.input(1), axis);
    if (size == 0 && node.get<int64_t>(stride, 1) > 1) return "depends on the input's size";
    const int64_t total = same_padding(size, kernel, node.get<int64_t>(stride, 1), node.get<int64_t>(dilation, 1));
    return fmt::format("{}+{}", total / 2, total - total / 2);
  };
  return {{"padding", along(1, "filter_height", "stride_h", "dilation_h_factor") + ", " +
                          along(2, "filter_width", "stride_w", "dilation_w_factor")}};
}

}  // namespace biopsy::tflite
