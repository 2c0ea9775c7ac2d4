// The links between two models' ports that names, types and the user's flags allow.
#pragma once

#include "pair/ports.h"

namespace biopsy::conversion {

/// In the converted model's order; for each of its ports the likeliest link first.
struct PortOptions {
  std::vector<PortLink> inputs;
  std::vector<PortLink> outputs;
};

PortOptions port_options(const Graph& converted, const Graph& original, const std::vector<std::string>& given);

}  // namespace biopsy::conversion
