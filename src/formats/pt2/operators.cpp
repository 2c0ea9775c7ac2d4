#include "formats/pt2/operators.h"

#include <unordered_set>

#include "formats/operator_table.h"
#include "formats/pt2/bindings.h"
#include "formats/pt2/calls.h"

namespace biopsy::pt2 {
namespace {

using enum Role;

constexpr std::string_view kMoves =
    "_reshape_alias _to_copy _unsafe_view alias as_strided broadcast_to broadcast_tensors cat channel_shuffle chunk "
    "clone concat concatenate contiguous copy detach diagonal diagonal_scatter expand expand_as flatten flip gather "
    "hstack index index_copy index_put index_select lift_fresh masked_select mT movedim narrow numpy_T permute "
    "pixel_shuffle pixel_unshuffle ravel repeat repeat_interleave reshape reshape_as roll scatter select "
    "select_scatter slice slice_scatter split split_with_sizes squeeze stack swapaxes t take take_along_dim "
    "tensor_split tile to transpose tril triu type_as unbind unflatten unfold unsqueeze view view_as vstack where "
    "masked_fill masked_scatter embedding fill dropout pad constant_pad_nd convert_element_type _unsafe_index";
constexpr std::string_view kDecisions =
    "eq ne lt le gt ge less greater argmax argmin argsort sort topk nonzero isnan isinf isfinite isin all any unique "
    "_unique2 bucketize searchsorted logical_and logical_or logical_not logical_xor";
constexpr std::string_view kOtherExact =
    "abs neg sign relu floor ceil round trunc clamp clamp_min clamp_max hardtanh maximum minimum max min amax amin "
    "max_pool1d max_pool2d max_pool3d max_pool2d_with_indices bitwise_and bitwise_or bitwise_xor bitwise_not one_hot";
constexpr std::string_view kCurves = "sigmoid tanh erf erfc gelu silu softplus mish elu selu celu log_sigmoid";
constexpr std::string_view kRectifiers =
    "relu relu6 gelu silu mish hardswish hardtanh leaky_relu prelu clamp clamp_min";
constexpr std::string_view kConvolutions =
    "conv1d conv2d conv3d convolution _convolution conv_transpose1d conv_transpose2d conv_transpose3d";
constexpr std::string_view kNormalisations =
    "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
    "_native_batch_norm_legit_functional _batch_norm_no_update cudnn_batch_norm instance_norm layer_norm "
    "native_layer_norm group_norm native_group_norm rms_norm _fused_rms_norm";
constexpr std::string_view kProducts = "matmul mm bmm mv dot addmm baddbmm addbmm addmv _int_mm _scaled_mm";
constexpr std::string_view kLikeItsOperand =
    "sym_size sym_numel sym_stride sym_storage_offset zeros_like ones_like full_like empty_like rand_like randn_like "
    "randint_like new_zeros new_ones new_full new_empty new_empty_strided _assert_tensor_metadata";
/// What `empty` gives is whatever the memory held, which no two runs need agree on.
constexpr std::string_view kUnrepeatable =
    "rand randn randint randperm rand_like randn_like randint_like bernoulli multinomial normal uniform random "
    "exponential poisson cauchy geometric log_normal binomial _standard_gamma empty empty_like empty_strided "
    "empty_permuted new_empty new_empty_strided";

struct RoleRow {
  std::string_view ops;  ///< By their functional names. Empty for any operator of PyTorch's own.
  std::string_view arguments;
  Role role;
};

/// The first row that fits counts. Names are regular, but `weight` is a kernel, a gain or a table.
constexpr auto kRoleRows = std::to_array<RoleRow>({
    {kLikeItsOperand, "self a", kShapeOnly},
    {"type_as expand_as view_as reshape_as", "other", kShapeOnly},
    {"add sub rsub", "self other", kAddend},
    {"mul", "self other", kFactor},
    {"div true_divide floor_divide remainder fmod", "self", kFactor},
    {"div true_divide floor_divide remainder fmod", "other", kNonZero},
    {"reciprocal", "self", kNonZero},
    {"sqrt rsqrt log log2 log10 log1p acosh lgamma digamma multinomial bernoulli poisson", "self", kPositive},
    {"asin acos atanh erfinv", "self", kUnitRange},
    {"pow", "exponent", kPositive},
    {"clamp clip clamp_min clamp_max", "min", kLowerBound},
    {"clamp clip clamp_min clamp_max", "max", kUpperBound},
    {"linear bilinear", "weight", kKernel},
    {kConvolutions, "weight", kKernel},
    {kProducts, "other mat2 batch2 vec", kKernel},
    {"addmm baddbmm addbmm addmv", "self", kBias},
    {"lstm gru rnn_tanh rnn_relu lstm_cell gru_cell", "params w_ih w_hh", kKernel},
    {"lstm gru rnn_tanh rnn_relu lstm_cell gru_cell", "hx b_ih b_hh", kAddend},
    {"_native_multi_head_attention _transformer_encoder_layer_fwd", "qkv_weight proj_weight ffn_weight_1 ffn_weight_2",
     kKernel},
    {kNormalisations, "weight", kGain},
    {"prelu _prelu_kernel", "weight", kBias},
    {"_weight_norm", "g", kGain},
    {"one_hot bincount", "self", kIndex},
    {"cross_entropy_loss nll_loss nll_loss_nd nll_loss_forward", "target", kIndex},
    {"cross_entropy_loss nll_loss nll_loss_nd nll_loss_forward", "weight", kPositive},
    {"embedding_bag _embedding_bag", "weight", kData},
    {"masked_fill", "value", kAddend},
    {"_assert_async item _local_scalar_dense", "self", kForwarded},
    {kMoves, "self input a tensors src source values other value weight", kForwarded},
    {"", "bias running_mean qkv_bias proj_bias ffn_bias_1 ffn_bias_2 norm_bias_1 norm_bias_2", kBias},
    {"", "norm_weight_1 norm_weight_2", kGain},
    {"", "running_var", kPositive},
    {"", "index indices", kIndex},
    {"", "offsets repeats lengths batch_sizes tensor_indices_or_sections", kStructure},
    {"", "mask attn_mask attn_bias condition", kMask},
    {"", "scale scales", kScale},
    {"", "zero_point zero_points", kZeroPoint},
    {"", "self input other query key value tensors src grid mat mat1 batch1", kData},
});

/// `view_copy` is `view` without the sharing.
std::string_view name_in_tables(const Node& node) {
  constexpr std::string_view kCopying = "_copy";
  std::string_view name = functional_name(node);
  if (name.ends_with(kCopying) && !is_one_of(name, "_to_copy index_copy")) name.remove_suffix(kCopying.size());
  return name;
}

std::optional<Role> listed_role(std::string_view op, const std::string& argument) {
  for (const RoleRow& row : kRoleRows) {
    if (is_one_of(argument, row.arguments) && (row.ops.empty() || is_one_of(op, row.ops))) return row.role;
  }
  return std::nullopt;
}

int64_t terms_in_a_sum(const Graph& graph, const Node& node, ValueId kernel) {
  const std::string_view op = name_in_tables(node);
  if (is_one_of(op, kProducts)) return size_along(graph, kernel, -2);
  if (!is_one_of(op, kConvolutions)) return size_along(graph, kernel, -1);
  const bool is_transposed = op.contains("transpose") || node.get<int64_t>("transposed", 0) != 0;
  return size_without(graph, kernel, is_transposed ? 1 : 0);
}

/// `place` is the index's among those of its argument.
int64_t size_of_table(const Graph& graph, const Node& node, const Argument& argument, size_t place) {
  const std::string_view op = name_in_tables(node);
  const ValueId table = node.input(0);
  if (op == "one_hot") return std::max<int64_t>(node.get<int64_t>("num_classes", 0), 0);
  if (op == "bincount" || table == kNone) return 0;
  if (argument.name == "target") {
    const auto& dims = graph.values[table].type.dims;
    return size_along(graph, table, dims && dims->size() == 1 ? 0 : 1);
  }
  if (op == "take") return size_along(graph, table, 0) * size_without(graph, table, 0);
  if (argument.tag.ends_with('s')) return size_along(graph, table, static_cast<int64_t>(place));
  return size_along(graph, table, bounded(node.get<int64_t>("dim", 0), INT32_MIN));
}

bool compares_python_numbers(const Node& node) {
  return is_one_of(node.op, "_operator.eq _operator.ne _operator.lt _operator.le _operator.gt _operator.ge");
}

/// The role of the operands of Python's own arithmetic. What it leaves out, such as rounding, has any.
Role python_role(const Node& node, size_t position) {
  // Tools take a literal for the last addend.
  const bool starts_with_operand = call_of(node).arguments[0].slot_count > 0;
  if (node.op == "_operator.add" || (node.op == "_operator.sub" && starts_with_operand)) return kAddend;
  if (node.op == "_operator.mul") return kFactor;
  const bool divides = is_one_of(node.op, "_operator.truediv _operator.floordiv _operator.mod");
  return divides && position == 1 ? kNonZero : kData;
}

/// Whether a Python number, such as `weight.item()`, is computed with. It is then structure only where that leads.
bool is_read_as_data(const Node& node, const Argument& argument, Form form, Role role) {
  if (role == kAddend || role == kFactor || role == kNonZero || is_size_arithmetic(node)) return true;
  if (role == kIndex) return true;
  if (form == Form::kFloat) return aten_name(node) != "arange" && !aten_name(node).contains("upsample");
  const bool is_check = aten_name(node).contains("assert") || aten_name(node).starts_with("sym_constrain");
  return !is_check && is_one_of(argument.name, "self other value fill_value min max s");
}

Use use_of(const Graph& graph, const Node& node, const Argument& argument, size_t place, Role role) {
  const ValueId id = node.inputs[argument.first_slot + place];
  const Value& value = graph.values[id];
  const Form form = declaration_of(value).form;
  if (form != Form::kTensor && !is_read_as_data(node, argument, form, role)) return {kStructure};
  if (role == kKernel) return {role, terms_in_a_sum(graph, node, id)};
  // A constant mask that selects elements decides how many there are.
  const bool selects = is_one_of(name_in_tables(node), "index masked_select") && (role == kIndex || role == kMask);
  if (selects && value.data && value.type.dtype == DType::kBool) return {kStructure};
  if (role != kIndex) return {role};
  // An index of truth values is a mask, and a target of floats is a distribution.
  if (value.type.dtype == DType::kBool) return {kMask};
  if (is_float(value.type.dtype)) return {kPositive};
  return {role, size_of_table(graph, node, argument, place)};
}

void add_tally(const Graph& graph, const Node& node, const Argument& argument, Facts& facts) {
  if (argument.tag != "as_tensor") return;
  if (is_one_of(argument.name, "repeats lengths")) set_tally(node, facts, {argument.first_slot, Tally::Kind::kLengths});
  if (argument.name == "offsets" && aten_name(node).contains("embedding_bag"))
    set_tally(node, facts, {argument.first_slot, Tally::Kind::kOffsets, size_along(graph, node.input(1), 0)});
}

void add_roles(const Graph& graph, const Node& node, Facts& facts) {
  const std::string_view op = name_in_tables(node);
  size_t position = 0;
  for (const Argument& argument : call_of(node).arguments) {
    std::optional<Role> role;
    if (is_size_arithmetic(node)) {
      role = python_role(node, position++);
    } else if (!facts.custom && (argument.slot_count > 0 || is_one_of(argument.tag, "as_int as_float"))) {
      role = listed_role(op, argument.name);
    }
    if (argument.slot_count == 0) {
      const bool is_operand =
          is_size_arithmetic(node) || is_one_of(argument.name, "self other value fill_value s min max");
      if (is_operand && argument.tag != "as_none") facts.literal = role.value_or(kData);
      continue;
    }
    if (!facts.custom) add_tally(graph, node, argument, facts);
    for (size_t place = 0; place < argument.slot_count; ++place) {
      const size_t slot = argument.first_slot + place;
      if (node.inputs[slot] == kNone) continue;
      facts.operands[slot] = use_of(graph, node, argument, place, role.value_or(kData));
      const bool is_tensor = declaration_of(graph.values[node.inputs[slot]]).form == Form::kTensor;
      facts.unlisted |= !role && is_tensor && facts.operands[slot].role == kData;
    }
  }
  if (op != "pow" || node.inputs.empty()) return;
  const double exponent = node.get<double>("exponent", 0);
  if (exponent != std::round(exponent) || call_of(node).operand_count > 1) facts.operands[0].role = kPositive;
}

void add_effects(const Node& node, Facts& facts) {
  const Call& call = call_of(node);
  for (const auto& [result, operand] : call.views)
    facts.aliases.push_back({node.outputs[result], node.inputs[operand]});
  for (const size_t slot : call.written_slots) facts.overwritten.push_back(node.inputs[slot]);
  for (size_t i = 0; call.operand_count + i < node.inputs.size(); ++i) {
    const ValueId before = node.inputs[call.operand_count + i];
    facts.operands[call.operand_count + i].role = kForwarded;
    facts.aliases.push_back({node.outputs[call.result_count + i], before});
    facts.overwritten.push_back(before);
  }
}

bool is_unrepeatable(const Node& node) {
  const std::string_view op = name_in_tables(node);
  if (op.contains("dropout")) return node.get<int64_t>("train", 1) != 0 && node.get<double>("p", 1) != 0;
  if (op.starts_with("rrelu")) return node.get<int64_t>("training", 0) != 0;
  const bool drops_between_layers = node.get<double>("dropout", 0) != 0 && node.get<int64_t>("train", 0) != 0;
  return is_one_of(op, kUnrepeatable) || drops_between_layers || node.get<double>("dropout_p", 0) != 0;
}

}  // namespace

Bracket bracket_of(const Node& node) {
  if (!node.op.starts_with("torch.")) return Bracket::kNeither;
  if (node.op.contains("_increment_nesting") || node.op.contains("._enter_")) return Bracket::kOpens;
  if (node.op.contains("_decrement_nesting") || node.op.contains("._exit_")) return Bracket::kCloses;
  return Bracket::kNeither;
}

std::vector<Window> windows(const Graph& graph, const Node& node) {
  const auto slot = [&](std::string_view name) -> Slot {
    for (const Argument& argument : call_of(node).arguments) {
      if (argument.name != name || argument.tag == "as_none") continue;
      return argument.slot_count > 0 ? Slot{static_cast<int32_t>(argument.first_slot)}
                                     : Slot{.attribute = argument.name};
    }
    return {};
  };
  const std::string_view op = name_in_tables(node);
  const auto axis = node.get<int64_t>("dim", 0);
  if (is_one_of(op, "arange range")) return {{.start = slot("start"), .end = slot("end"), .step = slot("step")}};
  if (is_one_of(op, "select select_scatter")) return {window_along(graph, node, axis, slot("index"))};
  if (is_one_of(op, "slice slice_scatter") && slot("end").exists())
    return {window_along(graph, node, axis, slot("start"), slot("end"))};
  if (op != "narrow") return {};
  Window window = window_along(graph, node, axis, slot("start"));
  window.length = bounded(node.get<int64_t>("length", 1), 1);
  return {window};
}

Facts facts(const Graph& graph, const Node& node) {
  Facts facts = {.operands = std::vector<Use>(node.inputs.size()), .bracket = bracket_of(node)};
  facts.custom = is_custom(node);
  if (bodies_of(node).empty()) {
    add_roles(graph, node, facts);
  } else {
    add_bindings(graph, node, facts);
  }
  add_effects(node, facts);

  const std::string_view op = name_in_tables(node);
  facts.subtracts = op == "sub" || node.op == "_operator.sub";
  facts.wraps = is_one_of(op, "remainder fmod") || node.op == "_operator.mod";
  facts.excludes = op == "ne" || node.op == "_operator.ne";
  facts.random = is_unrepeatable(node);
  facts.decides = is_one_of(op, kDecisions) || compares_python_numbers(node);
  facts.rectifies = is_one_of(op, kRectifiers);
  facts.approximates = is_one_of(op, kCurves);
  // A cast may round, and a scatter may sum.
  const bool only_moves = is_one_of(op, kMoves) && !is_one_of(op, "to _to_copy type_as copy scatter index_put");
  facts.exact = facts.decides || only_moves || is_one_of(op, kOtherExact);
  const auto is_data = [&](ValueId id) { return id != kNone && graph.values[id].type.kind != Type::Kind::kHandle; };
  facts.glue = facts.overwritten.empty() && facts.bindings.empty() && std::ranges::none_of(node.outputs, is_data);
  return facts;
}

}  // namespace biopsy::pt2
