#include "exec/placement.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace biopsy {

Placement find_placement(Executor& executor, const Case& subject, double timeout_seconds) {
  if (!executor.start(subject.runner).places_nodes) return {};
  return executor.run(subject, {.timeout_seconds = timeout_seconds, .wants_placement = true}).placement;
}

std::string describe(const Placement& placement) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : placement) {
    parts.push_back(fmt::format("{} runs {}", printable(name), count_of(count, "node")));
  }
  return fmt::format("{}.", fmt::join(parts, ", and "));
}

std::vector<std::string> idle_providers(const Placement& placement) {
  std::vector<std::string> warnings;
  for (const auto& [name, count] : placement) {
    if (count > 0 || name == "CPU") continue;
    warnings.push_back(fmt::format("{} has taken no node of this model, so nothing here tests it", printable(name)));
  }
  return warnings;
}

}  // namespace biopsy
