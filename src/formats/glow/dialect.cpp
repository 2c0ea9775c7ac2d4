#include "formats/glow/dialect.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::glow {
namespace {

using enum DType;
constexpr size_t kNowhere = std::string_view::npos;

// For each type, the plain kind comes before the quantised ones.
constexpr auto kKinds = std::to_array<ElementKind>({{"float", kFloat32},
                                                    {"float16", kFloat16},
                                                    {"bfloat16", kBfloat16},
                                                    {"float64", kFloat64},
                                                    {"bool", kBool},
                                                    {"uindex8", kUint8},
                                                    {"index32", kInt32},
                                                    {"index64", kInt64},
                                                    {"i8", kInt8},
                                                    {"ui8", kUint8},
                                                    {"i16", kInt16},
                                                    {"i32", kInt32},
                                                    {"i64", kInt64},
                                                    {"ui8fused", kUint8, kFloat32, 8},
                                                    {"ui8fusedfp16", kUint8, kFloat16, 8},
                                                    {"ui4fused", kUint8, kFloat32, 4},
                                                    {"ui4fusedfp16", kUint8, kFloat16, 4}});

/// Glow prints 14 decimals, which lose digits of a small scale.
std::string scale_text(float scale) {
  const std::string fixed = fmt::format("{:.14f}", scale);
  return parse_number<float>(fixed) == scale ? fixed : fmt::format("{}", scale);
}

/// False for a key that Glow does not have, or a value that it could not read.
bool take_field(Declaration& into, std::string_view key, std::string_view value) {
  if (key == "elemKind") {
    into.kind = value;
  } else if (key == "qScale" && parse_number<float>(value)) {
    into.scale = parse_number<float>(value);
  } else if (const auto offset = parse_number<int64_t>(value); key == "qOffset" && offset) {
    into.offset = *offset;
  } else if (key == "strides" && value.find_first_not_of("0123456789, ") == kNowhere) {
    into.strides = value;
  } else if (key == "layout") {
    into.layout = value;
  } else if (key == "trainable") {
    into.trainable = value != "0";
  } else if (key == "offline") {
    into.offline = value == "1";
  } else if (key == "saveName" || key == "loaderName") {
    (key == "saveName" ? into.save_name : into.loader_name) = value;
  } else {
    return false;
  }
  return true;
}

Declaration parse_plain(std::string_view doc) {
  if (doc == "offline") return {.offline = true};
  if (find_kind(doc) != nullptr) return {.kind = std::string(doc)};
  const std::vector<std::string> parts = split(doc, ":");
  Declaration result;
  const bool is_type = parts.size() == 3 && find_kind(parts[0]) != nullptr &&
                       take_field(result, "elemKind", parts[0]) && take_field(result, "qScale", parts[1]) &&
                       take_field(result, "qOffset", parts[2]);
  return is_type ? result : Declaration{.rest = std::string(doc)};
}

}  // namespace

std::span<const ElementKind> element_kinds() { return kKinds; }

const ElementKind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, &ElementKind::name);
  return found != kKinds.end() ? found : nullptr;
}

std::string kind_for(DType dtype, bool quantized, const std::string& stated) {
  const ElementKind* known = find_kind(stated);
  if (known != nullptr ? known->dtype == dtype : !stated.empty()) return stated;
  for (const ElementKind& kind : kKinds) {
    if (kind.dtype == dtype && !(quantized && kind.name.contains("index"))) return std::string(kind.name);
  }
  return "";
}

std::pair<float, int64_t> scale_and_offset(const Value& value) {
  if (!value.quantization) return {1, 0};
  return {static_cast<float>(value.quantization->scales.at(0)), value.quantization->zero_points.at(0)};
}

Declaration Declaration::parse(std::string_view doc) {
  if (!doc.contains('$')) return parse_plain(doc);
  Declaration result = {.rest = std::string(doc.substr(0, doc.find('$')))};
  for (const std::string& field : split(doc.substr(doc.find('$')), "$")) {
    const size_t colon = field.find(':');
    if (colon == kNowhere || !take_field(result, field.substr(0, colon), field.substr(colon + 1))) {
      result.rest += "$" + field;
    }
  }
  return result;
}

std::string Declaration::text(bool custom) const {
  if (!custom) {
    if (offline.value_or(false)) return "offline";
    return scale ? fmt::format("{}:{}:{}", kind, scale_text(*scale), offset) : kind + rest;
  }
  std::string doc = rest;
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) doc += fmt::format("${}:{}", key, replace_all(value, "$", "_"));
  };
  if (offline) add("offline", *offline ? "1" : "0");
  if (trainable) add("trainable", *trainable ? "1" : "0");
  add("layout", layout);
  add("elemKind", kind);
  add("strides", strides);
  add("loaderName", loader_name);
  if (scale) {
    add("qScale", scale_text(*scale));
    add("qOffset", std::to_string(offset));
  }
  add("saveName", save_name);
  return doc;
}

Declaration Declaration::anonymous() const {
  if (!kind.empty() && find_kind(kind) == nullptr) {
    fail("the element kind {} is not one of Glow's, so it cannot go into an anonymous file", quote(kind));
  }
  return {kind, scale, offset, strides, layout, trainable, offline};
}

std::optional<TypeAttribute> TypeAttribute::parse(std::string_view name) {
  // The plain dialect states only the quantisation of a result.
  if (name == "out_scale") return TypeAttribute{.field = Field::kScale};
  if (name == "out_offset") return TypeAttribute{.field = Field::kOffset};
  constexpr std::array<std::string_view, 5> kFields = {"elemKind", "shape", "strides", "qScale", "qOffset"};
  const size_t last = name.rfind('_');
  const auto* field = std::ranges::find(kFields, name.substr(last + 1));
  if (last == kNowhere || field == kFields.end()) return std::nullopt;
  name = name.substr(0, last);
  const size_t start = name.rfind('_') + 1;
  const std::string_view operand = name.substr(start);
  if (!operand.starts_with('i') && !operand.starts_with('o')) return std::nullopt;
  const auto index = parse_number<uint32_t>(operand.substr(1));
  if (!index) return std::nullopt;
  return TypeAttribute{static_cast<Field>(field - kFields.begin()), operand[0] == 'i', *index,
                       std::string(name.substr(0, start > 0 ? start - 1 : 0))};
}

ValueId TypeAttribute::operand(const Node& node) const {
  if (member.empty()) return of_input ? node.input(index) : node.output(index);
  if (!of_input) {
    const auto* first = node.find<int64_t>(member + "_Index");
    return first != nullptr && *first >= 0 ? node.output(*first + index) : kNone;
  }
  const auto* refs = node.find<ValueRefs>(member);
  return refs != nullptr && index < refs->ids.size() ? refs->ids[index] : kNone;
}

std::optional<PartitionKey> PartitionKey::parse(std::string_view key) {
  constexpr std::string_view kPrefix = "partition_";
  if (!key.starts_with(kPrefix)) return std::nullopt;
  key.remove_prefix(kPrefix.size());
  const size_t end = key.find('_');
  const auto index = parse_number<size_t>(key.substr(0, end));
  if (!index || end == kNowhere) return std::nullopt;
  return PartitionKey{*index, std::string(key.substr(end + 1))};
}

bool PartitionKey::is_number() const {
  constexpr std::string_view kDevice = "logicalDevice_";
  return is_one_of(setting, "numLogicalDevices BackendHint_executionUnits size replicationCount") ||
         (setting.starts_with(kDevice) && parse_number<size_t>(setting.substr(kDevice.size())));
}

std::string legalize(std::string_view name) {
  std::string legal(name);
  std::ranges::replace_if(legal, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return legal.empty() || std::isdigit(legal[0]) != 0 ? "A" + legal : legal;
}

}  // namespace biopsy::glow
