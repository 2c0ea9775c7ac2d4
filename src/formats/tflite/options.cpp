#include "formats/tflite/options.h"

#include <algorithm>

#include "base/error.h"

namespace biopsy::tflite {
namespace {

bool refers_to_subgraphs(std::string_view field) {
  return field.contains("subgraph") || field == "called_computations";
}

RegionRefs read_subgraphs(const std::vector<int64_t>& indices, size_t count) {
  RegionRefs refs;
  for (const int64_t index : indices) {
    if (index < 0 || std::cmp_greater_equal(index, count)) {
      fail("it is damaged: an operator refers to subgraph {}, but it has {}", index, count);
    }
    refs.ids.push_back(static_cast<RegionId>(index));
  }
  return refs;
}

AttributeValue read_field(const Table& options, const reflection::Field& field, size_t subgraph_count) {
  const std::string_view name = field.name()->string_view();
  const reflection::Type& type = *field.type();
  if (type.base_type() == reflection::String) return options.text(name);
  if (type.base_type() == reflection::Vector) {
    if (type.element() == reflection::UByte) return options.bytes(name);
    const Tensor vector = options.vector(name);
    if (refers_to_subgraphs(name)) return read_subgraphs(vector.integers(), subgraph_count);
    return is_float(vector.dtype) ? AttributeValue(vector.numbers()) : AttributeValue(vector.integers());
  }
  if (is_float(scalar_type(type.base_type()))) return options.real(name);
  const int64_t number = options.integer(name);
  if (refers_to_subgraphs(name)) return read_subgraphs({number}, subgraph_count);
  const auto word = enum_of(field) != nullptr ? enum_name(*enum_of(field), number) : std::nullopt;
  return word ? AttributeValue(*word) : AttributeValue(number);
}

void write_field(const reflection::Field& field, const AttributeValue& value, Table& options) {
  const std::string_view name = field.name()->string_view();
  if (const auto* number = std::get_if<int64_t>(&value)) options.set(field, *number);
  if (const auto* number = std::get_if<double>(&value)) options.set(field, *number);
  if (const auto* bytes = std::get_if<Bytes>(&value)) options.set(field, *bytes);
  if (const auto* numbers = std::get_if<std::vector<int64_t>>(&value)) options.set_integers(name, *numbers);
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) options.set_numbers(name, *numbers);
  if (const auto* text = std::get_if<std::string>(&value)) {
    const reflection::Enum* words = enum_of(field);
    options.set(field,
                words != nullptr ? Table::Content(enum_value(*words, *text).value_or(0)) : Table::Content(*text));
  }
  if (const auto* refs = std::get_if<RegionRefs>(&value)) {
    if (field.type()->base_type() != reflection::Vector) return options.set(field, int64_t{refs->ids.at(0)});
    options.set_integers(name, {refs->ids.begin(), refs->ids.end()});
  }
}

}  // namespace

std::vector<Attribute> read_options(const Table& options, size_t subgraph_count) {
  std::vector<const reflection::Field*> fields(options.type().fields()->begin(), options.type().fields()->end());
  std::ranges::sort(fields, {}, &reflection::Field::id);
  std::vector<Attribute> attributes;
  for (const reflection::Field* field : fields) {
    const std::string name = field->name()->str();
    const bool has_default = scalar_type(field->type()->base_type()) != DType::kUnknown && !name.starts_with("retired");
    if (has_default || options.has(name)) attributes.push_back({name, read_field(options, *field, subgraph_count)});
  }
  return attributes;
}

Table write_options(const Table& origin, const Node& node) {
  Table options(origin.type());
  options.is_newer = origin.is_newer;
  for (const Attribute& attribute : node.attributes) {
    const reflection::Field* field = origin.type().fields()->LookupByKey(attribute.name.c_str());
    if (field != nullptr) write_field(*field, attribute.value, options);
  }
  return options;
}

}  // namespace biopsy::tflite
