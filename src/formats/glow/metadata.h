#pragma once

#include "formats/glow/source.h"

namespace biopsy::glow {

/// Lists the partitions that still have nodes, under the names that those nodes now give them.
void write_partitions(const Graph& graph, onnx::ModelProto& model);

/// Which of an entry's two texts an anonymous model may keep.
bool is_public_key(const std::string& key);
bool is_public_value(const onnx::StringStringEntryProto& entry);

}  // namespace biopsy::glow
