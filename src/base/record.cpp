#include "base/record.h"

#include <ranges>

namespace biopsy {

Record::Record(std::string_view python_class, std::initializer_list<Entry> entries) : python_class(python_class) {
  for (const Entry& entry : entries) fields.append_range(entry.fields | std::views::as_rvalue);
}

Json Record::json() && {
  Json object = Json::object();
  for (Field& field : fields) {
    if (field.value) object[std::string(field.key)] = std::move(*field.value);
  }
  return object;
}

}  // namespace biopsy
