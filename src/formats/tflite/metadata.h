// What a file carries beside its graph: metadata buffers, and a zip of labels at its end.
#pragma once

#include "formats/tflite/source.h"

namespace biopsy::tflite {

/// Marks a file whose buffers lie after the FlatBuffer.
constexpr std::string_view kOutsideBuffersMark = "buffer_location";
constexpr std::string_view kPrecisionHint = "reduced_precision_support";

/// Whether a metadata entry goes into the output. Throws for one that can be neither kept nor dropped.
bool keeps_metadata(const Graph& graph, const std::string& name, const Bytes& content);

/// The zip at the end of `file`, if any, adjusted to start at `new_start` of another file.
Bytes moved_zip(const Bytes& file, uint64_t new_start);

}  // namespace biopsy::tflite
