// Between an operator's options table and a node's attributes, for any operator, through the schema.
#pragma once

#include "formats/tflite/source.h"

namespace biopsy::tflite {

/// Every field, defaults included. Enums become their names, and subgraph indices become regions.
std::vector<Attribute> read_options(const Table& options, size_t subgraph_count);

/// A table of the same type as `origin`, filled from the attributes alone.
Table write_options(const Table& origin, const Node& node);

}  // namespace biopsy::tflite
