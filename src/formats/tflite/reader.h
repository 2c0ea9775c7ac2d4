#pragma once

#include "formats/tflite/source.h"

namespace biopsy::tflite {

/// `path` locates external buffers.
Graph read_model(const Path& path, const Bytes& file);

/// Old files set only the narrow field, and new codes do not fit it.
int64_t builtin_code(const Table& operator_code);

/// The name of a builtin operator; "BUILTIN_250" for one that is newer than our schema.
std::string builtin_name(int64_t code);
/// The inverse of `builtin_name`.
int64_t builtin_code_named(std::string_view name);

}  // namespace biopsy::tflite
