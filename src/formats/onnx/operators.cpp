#include "formats/onnx/operators.h"

#include <fmt/ranges.h>
#include <onnx/defs/schema.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/onnx/forest_attributes.h"
#include "formats/onnx/operand_roles.h"
#include "formats/onnx/source.h"
#include "formats/operator_table.h"

namespace biopsy::onnx_io {
namespace {

/// These only move, select, compare or round, which leaves a kernel no freedom.
constexpr std::string_view kExact =
    "Abs And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Clip Compress Concat "
    "ConstantOfShape DepthToSpace Equal Expand Flatten Floor Gather GatherElements GatherND GlobalMaxPool Greater "
    "GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Max MaxPool Min Neg NonZero Not OneHot Or Pad ReduceMax "
    "ReduceMin Relu Reshape ReverseSequence Round Shape Sign Size Slice SpaceToDepth Split Squeeze ThresholdedRelu "
    "Tile TopK Transpose Trilu Unsqueeze Where Xor";

void set_role(Facts& facts, size_t operand, Role role) {
  if (operand < facts.operands.size()) facts.operands[operand].role = role;
}

/// The operators whose name alone does not say how they use their operands.
void refine_roles(const Graph& graph, const Node& node, Facts& facts) {
  using enum Role;
  const auto value = [&](size_t i) { return node.input(i) == kNone ? nullptr : &graph.values[node.input(i)]; };
  const bool vendor = !is_default_domain(node.domain);
  if (node.op == "Attention") {
    if (vendor) set_role(facts, 1, kKernel);
    if (vendor) set_role(facts, 2, kBias);
    set_role(facts, 3, kMask);
    set_role(facts, 6, kStructure);
  } else if (node.op == "RotaryEmbedding" && vendor) {
    set_role(facts, 1, kIndex);
    set_role(facts, 3, kUnitRange);
  } else if (node.op == "Cast" && value(0) != nullptr) {
    // Whole numbers that turn into floats or truth values are, nearly always, a mask.
    const DType from = value(0)->type.dtype;
    const DType to = node.output(0) == kNone ? from : graph.values[node.output(0)].type.dtype;
    if (is_integer(from) && bit_width(from) >= 32 && (is_float(to) || to == DType::kBool)) set_role(facts, 0, kMask);
  } else if (node.op == "Dropout" && value(2) != nullptr) {
    const auto& training = value(2)->data;
    facts.random = !training || training->numbers() != std::vector{0.0};
  } else if (node.op == "QLinearConcat") {
    // The result's scale and zero point, then each operand with its own.
    constexpr std::array kCycle = {kScale, kZeroPoint, kData};
    for (size_t i = 0; i < node.inputs.size(); ++i) set_role(facts, i, kCycle[i % kCycle.size()]);
  } else if (is_one_of(node.op, "SequenceAt SequenceErase") && value(1) != nullptr && value(1)->data) {
    // Another item will do only if all have one shape.
    const bool are_alike =
        value(0) != nullptr && !value(0)->type.elements.empty() && value(0)->type.elements[0].static_shape();
    if (!are_alike) set_role(facts, 1, kStructure);
  } else if (node.op == "Resize" && node.inputs.size() > 2) {
    set_role(facts, 1, kFraction);  // The box to crop.
  } else if (node.op == "Pow") {
    set_power_roles(graph, node, facts);
  } else if (is_one_of(node.op, "MatMul Gemm") && value(0) != nullptr && value(0)->data) {
    facts.operands[0] = {kKernel, size_along(graph, node.input(0), node.get<int64_t>("transA", 0) != 0 ? 0 : -1)};
  }
}

int64_t fan_in(const Graph& graph, const Node& node, ValueId kernel) {
  if (node.op == "ConvTranspose")
    return size_without(graph, kernel, 1) / std::max<int64_t>(node.get<int64_t>("group", 1), 1);
  if (node.op.contains("Conv")) return size_without(graph, kernel, 0);
  if (is_one_of(node.op, "RNN GRU LSTM") || node.get<int64_t>("transB", 0) != 0) return size_along(graph, kernel, -1);
  return size_along(graph, kernel, -2);
}

/// Dividing by a power of two rounds nothing, and the standard sends ties to the even number.
bool quantizes_exactly(const Graph& graph, const Node& node) {
  if (node.op != "QuantizeLinear" || node.input(0) == kNone || node.input(1) == kNone) return false;
  const std::optional<Tensor>& scale = graph.values[node.input(1)].data;
  if (!scale || scale->number_count() != 1 || scale->dtype != DType::kFloat32) return false;
  int exponent = 0;
  return std::frexp(scale->numbers()[0], &exponent) == 0.5;
}

int64_t index_bound(const Graph& graph, const Node& node, size_t operand) {
  if (is_one_of(node.op, "GatherND ScatterND")) {
    const int64_t axes = bounded(size_along(graph, node.input(1), -1)) + bounded(node.get<int64_t>("batch_dims", 0));
    return smallest_size(graph, node.input(0), axes);
  }
  if (is_one_of(node.op, "Gather GatherElements Scatter ScatterElements")) {
    return size_along(graph, node.input(0), node.get<int64_t>("axis", 0));
  }
  if (node.op == "OneHot") return size_along(graph, node.output(0), node.get<int64_t>("axis", -1));
  if (node.op == "GatherBlockQuantized") return size_along(graph, node.input(0), node.get<int64_t>("gather_axis", 0));
  if (is_one_of(node.op, "RoiAlign CropAndResize TorchEmbedding")) return size_along(graph, node.input(0), 0);
  if (node.op == "ArrayFeatureExtractor") return size_along(graph, node.input(0), -1);
  if (node.op.ends_with("Loss")) return size_along(graph, node.input(0), 1);
  if (!node.op.ends_with("EmbedLayerNormalization")) return 0;
  return size_along(graph, node.input(operand == 8 ? 3 : 2 + 2 * operand), 0);  // Words, segments, positions.
}

/// The width of the numbers that the operator packs into bytes, zero points included; 0 if it packs none.
int64_t packed_bits(const Node& node) {
  if (is_one_of(node.op, "MatMulNBits GatherBlockQuantized")) return node.get<int64_t>("bits", 4);
  return node.op == "QMoE" ? node.get<int64_t>("expert_weight_bits", 4) : 0;
}

void add_quantized(const Node& node, Facts& facts) {
  using enum Role;
  const auto add = [&](ValueId value, size_t scale) {
    facts.quantized.push_back({value, node.input(scale), node.input(scale + 1)});
  };
  if (node.op == "DynamicQuantizeLinear") facts.measured_scale = node.output(1);
  facts.rounds_operands = node.op == "DynamicQuantizeLSTM" || node.get<int64_t>("accuracy_level", 0) > 1;
  if (packed_bits(node) != 0) return;
  if (node.op == "QuantizeLinear") return add(node.output(0), 1);
  if (node.op == "QLinearConcat") add(node.output(0), 0);
  if (node.op == "DynamicQuantizeLSTM") {
    add(node.input(1), 8);
    return add(node.input(2), 10);
  }
  // Everywhere else a scale and a zero point follow their operand, or come last for the result.
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (facts.operands[i].role != kScale || facts.operands[i - 1].role == kScale) continue;
    const bool of_result = facts.operands[i - 1].role == kZeroPoint || facts.operands[i - 1].role == kBias;
    if (i + 1 < node.inputs.size() && facts.operands[i + 1].role != kZeroPoint) continue;
    add(of_result ? node.output(0) : node.inputs[i - 1], i);
  }
}

void add_tally(const Graph& graph, const Node& node, Facts& facts) {
  const auto counts_along = [&](size_t operand, int64_t axis) {
    set_tally(node, facts, {operand, Tally::Kind::kCounts, size_along(graph, node.input(0), axis)});
  };
  if (is_one_of(node.op, "RNN GRU LSTM DynamicQuantizeLSTM AttnLSTM")) counts_along(4, node.get<int64_t>("layout", 0));
  if (node.op == "ReverseSequence") counts_along(1, node.get<int64_t>("time_axis", 0));
  if (node.op == "RemovePadding") counts_along(1, 1);
}

CacheOperands cache_operands(const Node& node) {
  const ValueId query = node.input(0);
  if (node.op == "GroupQueryAttention")
    return {.query = query, .past = node.input(3), .total_length = node.input(6), .last_position = node.input(5)};
  if (node.op == "MultiHeadAttention") return {query, node.input(6), node.input(8)};
  if (node.op == "DecoderMaskedMultiHeadAttention") return {query, node.input(5), node.input(7)};
  if (node.op == "DecoderMaskedSelfAttention") return {query, node.input(4), node.input(6)};
  if (node.op == "Attention") return {query, node.input(4), is_default_domain(node.domain) ? kNone : node.input(6)};
  return {};
}

/// Carried values come first among both the inputs and the results; further results are stacked.
void bind_carried(const Graph& graph, const Node& node, size_t first_input, size_t carried, Binding& binding) {
  const Region& body = graph.regions[binding.region];
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    binding.outputs.push_back({.target = node.outputs[i], .stacked = i >= carried});
    if (i < carried && first_input + i < body.inputs.size()) {
      binding.outputs.back().next_inputs = {body.inputs[first_input + i]};
    }
  }
}

Binding bind(const Graph& graph, const Node& node, RegionId region) {
  using Runs = Binding::Runs;
  if (region == node.callee) return positional_binding(node, region, Runs::kOnce);
  if (node.op == "If") return positional_binding(node, region, Runs::kMaybe, node.inputs.size());
  Binding binding = positional_binding(node, region, Runs::kRepeatedly);
  binding.outputs.clear();
  if (node.op == "Loop" && node.inputs.size() >= 2) {
    binding.trip_count = node.input(0);
    binding.inputs[0] = {.start = 0};
    binding.inputs[1].start = 1;
    binding.outputs.push_back({.steers = true});
    bind_carried(graph, node, 2, node.inputs.size() - 2, binding);
    return binding;
  }
  // The first version of Scan has an extra operand and a batch axis.
  const auto scanned = static_cast<size_t>(node.get<int64_t>("num_scan_inputs", -1));
  if (node.op == "Scan" && node.inputs.size() == graph.regions[region].inputs.size() && scanned <= node.inputs.size()) {
    const size_t carried = node.inputs.size() - scanned;
    std::vector<int64_t> axes = node.get<std::vector<int64_t>>("scan_input_axes", {});
    axes.resize(scanned);
    for (size_t i = 0; i < scanned; ++i) binding.inputs[carried + i].slice_axis = axes[i];
    bind_carried(graph, node, 0, carried, binding);
    return binding;
  }
  return {.region = region};
}

/// BeamSearch and its kin check the names of their bodies' inputs and outputs.
void add_decoder_ports(const Graph& graph, Facts& facts) {
  static const RE2 fixed_name(
      "(encoder_|decoder_)?(input_ids|attention_mask)|position_ids|logits|encoder_hidden_states|past_sequence_length|"
      "beam_width|cache_indirection|(past|present)(_key|_value)?(_self|_cross)?_\\d{1,3}|output_cross_qk_\\d{1,3}");
  const auto is_fixed = [&](ValueId id) { return RE2::FullMatch(graph.values[id].name, fixed_name); };
  for (const Binding& binding : facts.bindings) {
    const Region& body = graph.regions[binding.region];
    std::ranges::copy_if(body.inputs, std::back_inserter(facts.named_by_runtime), is_fixed);
    std::ranges::copy_if(body.outputs, std::back_inserter(facts.named_by_runtime), is_fixed);
  }
}

}  // namespace

bool is_standard(const Node& node) {
  return onnx::OpSchemaRegistry::Schema(node.op, is_default_domain(node.domain) ? "" : node.domain) != nullptr;
}

bool has_attribute_in_schema(const Node& node, const std::string& name) {
  const std::string domain = is_default_domain(node.domain) ? "" : node.domain;
  for (const auto* schema = onnx::OpSchemaRegistry::Schema(node.op, domain); schema != nullptr;
       schema = onnx::OpSchemaRegistry::Schema(node.op, schema->since_version() - 1, domain)) {
    if (schema->attributes().contains(name)) return true;
  }
  return false;
}

Facts facts(const Graph& graph, const Node& node) {
  using enum Role;
  Facts result = {.operands = std::vector<Use>(node.inputs.size(), {node.callee != kNone ? kForwarded : kData})};
  result.unlisted = node.callee == kNone;
  const bool is_public =
      is_default_domain(node.domain) || node.domain == "ai.onnx.ml" || is_runtime_domain(node.domain);
  if (node.callee == kNone && is_public) {
    result = operand_roles().facts(node);
    refine_roles(graph, node, result);
    add_quantized(node, result);
    add_tally(graph, node, result);
    result.cache = cache_operands(node);
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Use& use = result.operands[i];
    if (use.role == kKernel && use.extent == 0) use.extent = fan_in(graph, node, node.inputs[i]);
    if (use.role == kIndex) use.extent = index_bound(graph, node, i);
    if (use.role == kIndex && node.op.ends_with("ND") && size_along(graph, node.input(1), -1) != 1)
      use.largest_extent = largest_size(graph, node.input(0));
    if (use.role == kZeroPoint) use.extent = packed_bits(node);
  }
  for_each_region(node, [&](RegionId region) { result.bindings.push_back(bind(graph, node, region)); });
  if (node.domain == "com.microsoft") add_decoder_ports(graph, result);
  result.approximates =
      is_one_of(node.op, "Sigmoid Tanh Erf Gelu FastGelu QuickGelu Softplus Mish Swish Elu Selu Celu");
  result.exact = (is_default_domain(node.domain) && is_one_of(node.op, kExact)) || quantizes_exactly(graph, node);
  if (node.domain == "ai.onnx.ml") {
    result.exact = is_one_of(node.op, "ArrayFeatureExtractor Binarizer Imputer LabelEncoder OneHotEncoder");
    result.looks_up = node.op.starts_with("TreeEnsemble");
    if (result.looks_up) result.sum_error = rounding_error_of_forest(node);
  }
  result.fixes_scales = is_one_of(node.op, "Softmax Sigmoid Tanh QLinearSoftmax QLinearSigmoid");
  result.custom = node.callee == kNone && !is_standard(node);
  return result;
}

std::vector<Window> windows(const Graph& graph, const Node& node) {
  if (node.callee != kNone) return {};
  if (node.op == "Range") return {{.start = {0}, .end = {1}, .step = {2}}};
  if (!is_one_of(node.op, "Slice DynamicSlice")) return {};
  // Up to opset 9 they are attributes.
  const auto slot = [&](int32_t operand, const char* name) {
    return node.inputs.size() > 1 ? Slot{operand} : Slot{.attribute = name};
  };
  std::vector<Window> found = windows_between(graph, node, slot(1, "starts"), slot(2, "ends"));
  const auto axes = integers_in(graph, node, slot(3, "axes"));
  for (size_t i = 0; i < found.size(); ++i) {
    if (axes && i < axes->size()) {
      found[i] = window_along(graph, node, (*axes)[i], found[i].start, found[i].end);
    } else if (node.input(3) != kNone) {
      found[i].size = 0;
    }
  }
  return found;
}

Properties resolved_padding(const Graph& graph, const Node& node) {
  const auto mode = node.get<std::string>("auto_pad", "NOTSET");
  if (!mode.starts_with("SAME")) return mode == "VALID" ? Properties{{"padding", "none"}} : Properties{};
  auto kernel = node.get<Shape>("kernel_shape", {});
  const ValueId weights = node.input(node.op == "QLinearConv" ? 3 : 1);
  if (kernel.empty() && weights != kNone) {
    const Shape shape = graph.values[weights].type.nominal_shape();
    if (shape.size() > 2) kernel.assign(shape.begin() + 2, shape.end());
  }
  const auto along = [&](std::string_view name, size_t axis, int64_t otherwise) {
    const auto* list = node.find<Shape>(name);
    return list != nullptr && axis < list->size() ? (*list)[axis] : otherwise;
  };
  std::vector<std::string> axes;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t size = size_along(graph, node.input(0), static_cast<int64_t>(axis) + 2);
    const int64_t stride = along("strides", axis, 1);
    int64_t total = same_padding(size, kernel[axis], stride, along("dilations", axis, 1));
    if (node.op == "ConvTranspose") {
      const int64_t reach = same_padding(1, kernel[axis], 1, along("dilations", axis, 1)) + 1;
      total = std::max<int64_t>(0, reach + bounded(along("output_padding", axis, 0)) - bounded(stride));
    } else if (size == 0 && stride > 1) {
      axes.emplace_back("depends on the input's size");
      continue;
    }
    const int64_t before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    axes.push_back(fmt::format("{}+{}", before, total - before));
  }
  return {{"padding", fmt::format("{}", fmt::join(axes, ", "))}};
}

}  // namespace biopsy::onnx_io
