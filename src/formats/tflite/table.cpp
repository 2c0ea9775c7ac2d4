#include "formats/tflite/table.h"

#include <algorithm>
#include <stdexcept>

#include "base/resources.h"

namespace biopsy::tflite {

const reflection::Schema& schema() {
  static const reflection::Schema* const parsed = reflection::GetSchema(resource("tflite.bfbs").data());
  return *parsed;
}

DType scalar_type(reflection::BaseType type) {
  switch (type) {
    case reflection::UType:
    case reflection::Bool:
    case reflection::UByte: return DType::kUint8;
    case reflection::Byte: return DType::kInt8;
    case reflection::Short: return DType::kInt16;
    case reflection::UShort: return DType::kUint16;
    case reflection::Int: return DType::kInt32;
    case reflection::UInt: return DType::kUint32;
    case reflection::Long: return DType::kInt64;
    case reflection::ULong: return DType::kUint64;
    case reflection::Float: return DType::kFloat32;
    case reflection::Double: return DType::kFloat64;
    default: return DType::kUnknown;
  }
}

std::optional<std::string> enum_name(const reflection::Enum& values, int64_t value) {
  const reflection::EnumVal* found = values.values()->LookupByKey(value);
  return found != nullptr ? std::optional(found->name()->str()) : std::nullopt;
}

std::optional<int64_t> enum_value(const reflection::Enum& values, std::string_view name) {
  for (const reflection::EnumVal* value : *values.values()) {
    if (value->name()->string_view() == name) return value->value();
  }
  return std::nullopt;
}

const reflection::Enum& enum_named(const char* name) { return *schema().enums()->LookupByKey(name); }

const reflection::Enum* enum_of(const reflection::Field& field) {
  const reflection::Type& type = *field.type();
  const bool is_table = type.base_type() == reflection::Obj || type.element() == reflection::Obj;
  return type.index() >= 0 && !is_table ? schema().enums()->Get(type.index()) : nullptr;
}

Table::Table(const char* type_name) : type_(schema().objects()->LookupByKey(type_name)) {}

const reflection::Field& Table::field(std::string_view name) const {
  for (const reflection::Field* field : *type_->fields()) {
    if (field->name()->string_view() == name) return *field;
  }
  throw std::logic_error(std::string(type_name()) + " has no field " + std::string(name));
}

const Table::Content* Table::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.field->name()->string_view() == name) return &entry.content;
  }
  return nullptr;
}

int64_t Table::integer(std::string_view name) const {
  const auto* found = std::get_if<int64_t>(find(name));
  return found != nullptr ? *found : field(name).default_integer();
}

double Table::real(std::string_view name) const {
  const auto* found = std::get_if<double>(find(name));
  return found != nullptr ? *found : field(name).default_real();
}

std::string Table::text(std::string_view name) const {
  const auto* found = std::get_if<std::string>(find(name));
  return found != nullptr ? *found : std::string();
}

Bytes Table::bytes(std::string_view name) const {
  const auto* found = std::get_if<Bytes>(find(name));
  return found != nullptr ? *found : Bytes();
}

Tensor Table::vector(std::string_view name) const {
  const DType dtype = scalar_type(field(name).type()->element());
  const Bytes content = bytes(name);
  return {dtype, {static_cast<int64_t>(content.size() / storage_size(dtype, 1))}, content};
}

const std::vector<Table>& Table::tables(std::string_view name) const {
  static const std::vector<Table> none;
  const auto* found = std::get_if<std::vector<Table>>(find(name));
  return found != nullptr ? *found : none;
}

const Table* Table::table(std::string_view name) const { return tables(name).empty() ? nullptr : tables(name).data(); }

void Table::set(const reflection::Field& field, Content content) {
  const auto found = std::ranges::find(entries_, &field, &Entry::field);
  if (found == entries_.end()) {
    entries_.push_back({&field, std::move(content)});
  } else {
    found->content = std::move(content);
  }
}

void Table::set(std::string_view name, Content content) { set(field(name), std::move(content)); }

void Table::set_integers(std::string_view name, const std::vector<int64_t>& integers) {
  set(name, Tensor::of_integers(scalar_type(field(name).type()->element()), {}, integers).bytes);
}

void Table::set_numbers(std::string_view name, const std::vector<double>& numbers) {
  set(name, Tensor::of_numbers(scalar_type(field(name).type()->element()), {}, numbers).bytes);
}

void Table::set_table(std::string_view name, Table table) { set(name, std::vector{std::move(table)}); }

void Table::copy(const Table& other, std::string_view name) {
  if (const Content* content = other.find(name)) set(name, *content);
}

void Table::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.field->name()->string_view() == name; });
}

}  // namespace biopsy::tflite
