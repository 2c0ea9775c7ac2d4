// The named numbers that public composites and TFLite's own custom operators keep in a FlexBuffer.
#pragma once

#include "graph/format.h"

namespace biopsy::tflite {

/// Delegates match these by name, and read their settings.
bool is_public_composite(const Node& node);

/// Whether the attribute is such a buffer, and holds nothing else.
bool are_public_settings(const Node& node, const Attribute& attribute);

/// Replaces the numbers in it that are data, such as the threshold of a score.
void redraw_settings(Node& node, const Redrawing& how);

}  // namespace biopsy::tflite
