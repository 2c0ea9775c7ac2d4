#include "reduce/moves.h"

namespace biopsy::moves {

void drop_runs(Search& search) {
  if (search.best().earlier.empty()) return;
  search.set_stage("dropping runs");
  const Case all = search.best();
  const auto with_runs = [&](const std::vector<Key>& runs) {
    Case candidate = all;
    candidate.earlier.clear();
    for (const Key run : runs) candidate.earlier.push_back(all.earlier[run]);
    return candidate;
  };
  std::vector<Key> runs(all.earlier.size());
  for (size_t i = 0; i < runs.size(); ++i) runs[i] = i;
  // Mostly, what one run leaves behind spoils the very next.
  if (runs.size() > 2 && search.accepts(with_runs({runs.back()}))) runs = {runs.back()};
  sweep(search, runs, [&](std::span<const Key> /*removed*/, const std::vector<Key>& rest) { return with_runs(rest); });
}

}  // namespace biopsy::moves
