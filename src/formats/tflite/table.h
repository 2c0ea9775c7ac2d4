// FlatBuffers tables as plain data, typed by the schema at run time. No code is generated per table or operator.
#pragma once

#include <flatbuffers/reflection_generated.h>

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace biopsy::tflite {

const reflection::Schema& schema();

/// The type of a scalar field, or of a vector's elements; unknown for strings and tables.
DType scalar_type(reflection::BaseType type);

/// The name of an enum's value, if the schema has it.
std::optional<std::string> enum_name(const reflection::Enum& values, int64_t value);
std::optional<int64_t> enum_value(const reflection::Enum& values, std::string_view name);
const reflection::Enum& enum_named(const char* name);
/// Null unless the field holds an enum or a union.
const reflection::Enum* enum_of(const reflection::Field& field);

/// Bytes that are streamed to the end of the file, 16-byte aligned. A vector field then points at them, and an
/// integer field holds their offset from the start of the file.
struct Appended {
  Bytes bytes;
};

class Table {
 public:
  /// A vector of scalars is `Bytes`. A single table, or a union, is a list of one.
  using Content = std::variant<int64_t, double, std::string, Bytes, Appended, std::vector<Table>>;
  struct Entry {
    const reflection::Field* field;
    Content content;
  };

  explicit Table(const reflection::Object& type) : type_(&type) {}
  explicit Table(const char* type_name);

  const reflection::Object& type() const { return *type_; }
  std::string_view type_name() const { return type_->name()->string_view(); }
  const std::vector<Entry>& entries() const { return entries_; }

  /// These give the schema's default, or nothing, for a field that is absent.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  std::string text(std::string_view name) const;
  Bytes bytes(std::string_view name) const;
  /// A vector of scalars, as a tensor of rank 1.
  Tensor vector(std::string_view name) const;
  const std::vector<Table>& tables(std::string_view name) const;
  const Table* table(std::string_view name) const;

  void set(std::string_view name, Content content);
  void set(const reflection::Field& field, Content content);
  void set_integers(std::string_view name, const std::vector<int64_t>& integers);
  void set_numbers(std::string_view name, const std::vector<double>& numbers);
  void set_table(std::string_view name, Table table);
  /// Takes the field from `other`, if it has it.
  void copy(const Table& other, std::string_view name);
  void erase(std::string_view name);

  /// Set where the file had a field or union member that our schema lacks. Such a table cannot be written.
  bool is_newer = false;

 private:
  const Content* find(std::string_view name) const;
  const reflection::Field& field(std::string_view name) const;

  const reflection::Object* type_;
  std::vector<Entry> entries_;
};

}  // namespace biopsy::tflite
