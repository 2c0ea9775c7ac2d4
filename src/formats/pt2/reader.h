#pragma once

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

/// The graph's origin is its `Source`.
Graph read_program(const Bytes& file);

}  // namespace biopsy::pt2
