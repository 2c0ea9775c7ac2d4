// Arguments that name no value, as attributes.
#pragma once

#include "formats/pt2/document.h"
#include "graph/graph.h"

namespace biopsy::pt2 {

/// Whether it holds a type or a layout, whose attribute is its name in `torch`.
bool is_enumeration(const std::string& tag);

/// What is not understood becomes `Bytes`, its JSON.
AttributeValue read_literal(const std::string& tag, const Document& content);

/// The whole argument. `value` is null for one that the anonymiser has dropped, which becomes empty.
Document literal_document(const std::string& tag, const AttributeValue* value);

}  // namespace biopsy::pt2
