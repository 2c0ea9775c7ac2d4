#pragma once

#include "formats/tflite/table.h"

namespace biopsy::tflite {

/// Checks every offset on the way. Large vectors stay on disk.
Table parse_flatbuffer(const Bytes& file);

/// The FlatBuffer, followed by its `Appended` parts.
Bytes serialize_flatbuffer(const Table& root);

}  // namespace biopsy::tflite
