#include <onnx/defs/schema.h>
#include <re2/re2.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "formats/onnx/linked_attributes.h"
#include "formats/onnx/operand_roles.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/source.h"
#include "graph/parameters.h"

namespace biopsy::onnx_io {
namespace {

using enum AttributeRole;

constexpr size_t kLongestSetting = 16;  // Padding for rank 8; a longer list is a table.
constexpr size_t kLongestPunctuation = 2;

constexpr std::string_view kLearnedNames =
    "base_values base_values_as_tensor coefficients intercepts support_vectors rho prob_a prob_b offset "
    "imputed_value_floats imputed_value_int64s replaced_value_float threshold values_floats default_float "
    "default_int64 replaced_value_int64";
constexpr std::string_view kVocabularyNames =
    "classlabels_strings classlabels_int64s classlabels_ints classes_strings keys_strings keys_int64s keys_floats "
    "keys_tensor values_strings values_int64s values_tensor default_string default_tensor cats_strings cats_int64s "
    "string_vocabulary int64_vocabulary";
/// The string attributes of onnxruntime's operators that hold one of a few fixed words.
constexpr std::string_view kVendorKeywordNames =
    "activation activation_type activations auto_pad direction mode padding_mode approximate equation format "
    "coordinate_transformation_mode nearest_mode k_quant_type v_quant_type metric update_rule plugin_version "
    "target_device";
/// The integer attributes of onnxruntime's operators that are sizes, though no shape may show them.
constexpr std::string_view kVendorSizeNames =
    "K N block_size channels char_embedding_size chunk_size conv_window_size dilations embedding_size groups k "
    "kv_num_heads local_window_size max_distance max_ngram_size ngram_size num_heads opset output_padding output_shape "
    "pads q_num_heads qkv_hidden_sizes rotary_embedding_dim scales size sparse_block_size strides to dtype vocab_size "
    "window";
/// In lower case. The names of operators and of element types are keywords too.
constexpr std::string_view kKeywords =
    "none notset same_upper same_lower valid lower upper half_pixel half_pixel_symmetric pytorch_half_pixel "
    "align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize output_half_pixel forward reverse bidirectional "
    "left right stretch not_larger not_smaller nearest linear cubic bilinear bicubic trilinear constant reflect edge "
    "wrap circular dcr crd avg tf idf tfidf round_prefer_floor round_prefer_ceil floor ceil simple zeros border "
    "reflection rgb bgr grayscale add mul max min sum mean average up down gated delta gated_delta relu tanh sigmoid "
    "affine leakyrelu thresholdedrelu scaledtanh hardsigmoid elu softsign softplus parametricsoftplus gelu silu swish "
    "swiglu identity per_tensor per_channel euclidean sqeuclidean softmax logistic softmax_zero probit poly rbf l1 l2 "
    "to_float to_string to_int64 dense sparse float double nchw nhwc cpu gpu gpu_float16 dsp aip_fixed_tf";

bool is_keyword(const std::string& text) {
  static const RE2 punctuation_or_version(R"(.{0,2}|\d\.\d)", RE2::Latin1);
  std::string lower = text;
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return is_one_of(lower, kKeywords) || dtype_named(lower) || is_standard({.op = text}) ||
         RE2::FullMatch(text, punctuation_or_version);
}

/// A broken model may hold any text where a keyword belongs.
bool holds_only_keywords(const Attribute& attribute) {
  static const RE2 equation("(?: *(?:[A-Za-z]|\\.\\.\\.|,|->))* *", RE2::Latin1);
  static const RE2 locale(R"((C|POSIX|[a-z]{2}([_-][A-Z]{2})?)?(\.(?i:utf-?8))?)", RE2::Latin1);
  const std::optional<Tensor> texts = as_tensor(attribute.value);
  if (!texts || !texts->strings) return true;
  return std::ranges::all_of(*texts->strings, [&](const std::string& text) {
    if (attribute.name == "equation") return RE2::FullMatch(text, equation);
    return attribute.name == "locale" ? RE2::FullMatch(text, locale) : is_keyword(text);
  });
}

/// For an attribute that is known to belong to its operator.
AttributeRole setting_role(const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (!holds_only_keywords(attribute)) return kOpaque;
  if (name == "seed" || (name == "alpha" && node.op == "ThresholdedRelu")) return kLearned;
  if (name == "lambd") return kPositive;
  if (name == "ignore_index") return kIndex;
  if (is_one_of(name, "min low")) return kLowerBound;
  if (is_one_of(name, "max high")) return kUpperBound;
  const bool decides_a_shape = is_one_of(name, "scales height_scale width_scale");
  return holds_fractions(attribute.value) && !decides_a_shape ? kTunable : kKeep;
}

/// Whether a tokeniser's separators or pattern hold only punctuation and classes of characters, and so no word.
bool is_wordless(const AttributeValue& value) {
  static const RE2 word("[[:alnum:]]{3}|[^[:ascii:]]", RE2::Latin1);
  constexpr size_t kLongestPattern = 32;
  const std::optional<Tensor> texts = as_tensor(value);
  if (!texts || !texts->strings || texts->strings->size() > kLongestSetting) return false;
  return std::ranges::all_of(*texts->strings, [](const std::string& text) {
    return text.size() <= kLongestPattern && !RE2::PartialMatch(text, word);
  });
}

AttributeRole machine_learning_role(const Node& node, const Attribute& attribute) {
  if (is_one_of(attribute.name, kLearnedNames)) return kLearned;
  if (attribute.name == "scale") return kPositive;
  if (is_one_of(attribute.name, kVocabularyNames)) return kVocabulary;
  return setting_role(node, attribute);
}

/// For content that nothing is known about but its type.
AttributeRole role_by_type(const AttributeValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return is_float(tensor->dtype) ? kLearned : kOpaque;
  if (const auto* items = std::get_if<std::vector<Attribute>>(&value)) {
    AttributeRole role = kKeep;
    for (const Attribute& item : *items) role = more_private(role, role_by_type(item.value));
    return role;
  }
  if (std::holds_alternative<std::vector<double>>(value)) return kLearned;
  if (std::holds_alternative<double>(value) || std::holds_alternative<int64_t>(value)) return kTunable;
  if (const auto* integers = std::get_if<Shape>(&value)) return integers->size() > kLongestSetting ? kOpaque : kTunable;
  const auto* text = std::get_if<std::string>(&value);
  if (std::holds_alternative<Bytes>(value)) return kOpaque;
  const bool is_text = (text != nullptr && !text->empty()) || std::holds_alternative<std::vector<std::string>>(value);
  return is_text ? kOpaque : kKeep;
}

/// For an operator that the standard does not have.
AttributeRole vendor_role(const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  const bool is_runtimes =
      is_runtime_domain(node.domain) || (is_default_domain(node.domain) && node.op.ends_with("_TRT"));
  if (!is_runtimes) return role_by_type(attribute.value);
  if (name.ends_with("_token_id")) return kIndex;
  if (node.op == "Tokenizer" && is_wordless(attribute.value)) return kKeep;
  if (is_one_of(name, kVendorSizeNames) && is_short_list_of_integers(attribute.value)) return kKeep;
  const bool is_known = is_one_of(name, kVendorKeywordNames) ||
                        is_one_of(name, "seed activation_params activation_alpha activation_beta");
  return is_known ? setting_role(node, attribute) : role_by_type(attribute.value);
}

bool is_newer_than_our_schemas(const Graph& graph) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  return std::ranges::any_of(graph.imports, [&](const Import& import) {
    const auto known = ranges.find(is_default_domain(import.domain) ? "" : import.domain);
    return known != ranges.end() && import.version > known->second.second;
  });
}

AttributeRole operator_role(const Graph& graph, const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (is_one_of(name, "group kernel_shape hidden_size split shape") && is_short_list_of_integers(attribute.value))
    return kExtent;
  if (node.op == "EPContext" && is_one_of(name, "onnx_model_filename partition_name notes")) return kText;
  if (!is_standard(node)) return vendor_role(node, attribute);
  // Unless a later standard has added it, even its name is the user's own.
  if (!has_attribute_in_schema(node, name))
    return is_newer_than_our_schemas(graph) ? role_by_type(attribute.value) : kOpaque;
  if (is_linked(node, name)) return kLinked;
  if (node.domain == "ai.onnx.ml") return machine_learning_role(node, attribute);
  if (is_one_of(node.op, "Constant ConstantOfShape")) return kConstant;
  if (name == "delimiter" && node.get<std::string>(name, "").size() > kLongestPunctuation) return kVocabulary;
  if (is_one_of(name, "pool_strings stopwords pattern")) return kVocabulary;
  return node.op == "TfIdfVectorizer" && name == "weights" ? kPositive : setting_role(node, attribute);
}

/// A standard that is later than our schemas gives more operators the settings that others have, each a short word.
bool is_newer_keyword(const Graph& graph, const Node& node, const Attribute& attribute) {
  const bool is_setting = is_one_of(attribute.name, kVendorKeywordNames) ||
                          is_one_of(attribute.name, "reduction round_mode keep_aspect_ratio_policy");
  static const RE2 keyword("[A-Za-z_]{1,20}");
  const auto* text = std::get_if<std::string>(&attribute.value);
  return is_default_domain(node.domain) && is_setting && text != nullptr && RE2::FullMatch(*text, keyword) &&
         is_newer_than_our_schemas(graph);
}

}  // namespace

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) {
  if (node.callee == kNone)
    return is_newer_keyword(graph, node, attribute) ? kKeep : operator_role(graph, node, attribute);
  // A function's parameter is what the operators that take it make of it.
  std::optional<AttributeRole> role;
  for (const ParameterUse& use : find_parameter_uses(graph, node.callee, attribute.name)) {
    const AttributeRole there = operator_role(graph, graph.nodes[use.node], {use.attribute, attribute.value});
    role = more_private(role.value_or(there), there);
  }
  if (role == kLinked) return kOpaque;  // What it is linked to lies elsewhere.
  return role.value_or(kConstant);
}

}  // namespace biopsy::onnx_io
