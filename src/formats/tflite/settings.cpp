#include "formats/tflite/settings.h"

#include <flatbuffers/flexbuffers.h>
#include <re2/re2.h>

#include "base/text.h"

namespace biopsy::tflite {
namespace {

/// The integers that decide a shape, though none may show them.
constexpr std::string_view kSizeNames =
    "max_detections max_classes_per_detection detections_per_class num_classes kv_cache_max cache_size num_groups "
    "num_layers layer_index head_size";

/// Calls `visit` on each item of a list or a map. False if the value is neither.
template <typename Visit>
bool for_each_item(const flexbuffers::Reference& value, const Visit& visit) {
  const auto visit_all = [&](const auto& items) {
    for (size_t i = 0; i < items.size(); ++i) visit(items[i]);
    return true;
  };
  if (value.IsVector()) return visit_all(value.AsVector());  // A map is one too.
  if (value.IsTypedVector()) return visit_all(value.AsTypedVector());
  return value.IsFixedTypedVector() && visit_all(value.AsFixedTypedVector());
}

/// Whether the value is a few numbers, perhaps under keys. Text or a long list could hold anything.
bool holds_only_numbers(const flexbuffers::Reference& value) {
  constexpr size_t kLongestSetting = 16;
  size_t count = 0;
  bool are_numbers = true;
  const bool is_list = for_each_item(value, [&](const flexbuffers::Reference& item) {
    are_numbers = are_numbers && ++count <= kLongestSetting && holds_only_numbers(item);
  });
  return is_list ? are_numbers : value.IsNumeric() || value.IsBool() || value.IsNull();
}

/// A buffer may hold bytes that nothing in it refers to.
bool has_stray_text(std::string buffer, const flexbuffers::Map& settings) {
  static const RE2 text("[ -~]{8}", RE2::Latin1);
  for (size_t i = 0; i < settings.size(); ++i) {
    buffer = replace_all(std::move(buffer), settings.Keys()[i].AsKey() + std::string(1, '\0'), "\n");
  }
  return RE2::PartialMatch(buffer, text);
}

void redraw_number(flexbuffers::Reference value, AttributeRole role, const Redrawing& how) {
  if (for_each_item(value, [&](const flexbuffers::Reference& item) { redraw_number(item, role, how); })) return;
  if (!value.IsNumeric()) return;
  const double fresh = how.stand_in(value.AsDouble(), value.IsFloat() ? DType::kFloat32 : DType::kInt64, role);
  if (fresh == value.AsDouble()) return;
  if (value.IsFloat()) {
    value.MutateFloat(static_cast<float>(fresh));
  } else {
    value.MutateInt(static_cast<int64_t>(fresh));
  }
}

}  // namespace

bool is_public_composite(const Node& node) { return node.get<std::string>("name", "").starts_with("odml."); }

bool are_public_settings(const Node& node, const Attribute& attribute) {
  constexpr uint64_t kLongest = 384;  // Room for some fifteen named numbers.
  const bool is_public = attribute.name == "custom_options"
                             ? node.op == "TFLite_Detection_PostProcess"
                             : attribute.name == "composite_attributes" && is_public_composite(node);
  const auto* bytes = std::get_if<Bytes>(&attribute.value);
  if (!is_public || bytes == nullptr || bytes->size() > kLongest) return false;
  const std::string text = bytes->to_string();
  const std::vector<uint8_t> buffer(text.begin(), text.end());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(buffer.data(), buffer.size(), &visited)) return false;
  const flexbuffers::Reference root = flexbuffers::GetRoot(buffer);
  return root.IsMap() && holds_only_numbers(root) && !has_stray_text(text, root.AsMap());
}

void redraw_settings(Node& node, const Redrawing& how) {
  for (Attribute& attribute : node.attributes) {
    if (!are_public_settings(node, attribute)) continue;
    const std::string text = std::get<Bytes>(attribute.value).to_string();
    std::vector<uint8_t> buffer(text.begin(), text.end());
    const flexbuffers::Map settings = flexbuffers::GetRoot(buffer).AsMap();
    for (size_t i = 0; i < settings.size(); ++i) {
      const std::string_view name = settings.Keys()[i].AsKey();
      if (is_one_of(name, kSizeNames)) continue;
      if (name == "nms_score_threshold") {
        // Every box passes. The kernel leaves the rows of those that do not as it finds them in memory.
        flexbuffers::Reference threshold = settings.Values()[i];
        if (!threshold.MutateFloat(0.0F)) threshold.MutateInt(0);
        continue;
      }
      const AttributeRole role = name.ends_with("threshold") ? AttributeRole::kPositive : AttributeRole::kTunable;
      redraw_number(settings.Values()[i], role, how);
    }
    attribute.value = Bytes(std::string(buffer.begin(), buffer.end()));
  }
}

}  // namespace biopsy::tflite
