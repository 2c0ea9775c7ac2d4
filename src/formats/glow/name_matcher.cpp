#include "formats/glow/name_matcher.h"

#include "formats/glow/dialect.h"

namespace biopsy::glow {

NameMatcher::NameMatcher(const Graph& graph, const std::vector<ValueId>& ports) {
  for (const ValueId id : ports) ports_.emplace(graph.values[id].name, id);
  for (const ValueId id : ports) {
    const std::string& name = graph.values[id].name;
    ports_.emplace(legalize(name), id);
    if (const size_t cut = name.rfind("_trunc_"); cut != std::string::npos) truncated_.emplace(name.substr(0, cut), id);
  }
}

ValueId NameMatcher::find(const std::string& name) const {
  const std::string legal = legalize(name);
  for (const std::string& key : {name, legal}) {
    if (const auto found = ports_.find(key); found != ports_.end()) return found->second;
  }
  // Glow cuts a longer name and appends a hash. What is left has to identify it.
  constexpr size_t kLongestName = 500;
  if (legal.size() <= kLongestName) return kNone;
  for (const auto& [start, id] : truncated_) {
    if (legal.starts_with(start) && truncated_.count(start) == 1) return id;
  }
  return kNone;
}

}  // namespace biopsy::glow
