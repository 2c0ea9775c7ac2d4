#include "reduce/sharpen.h"

#include "measure/part_kinds.h"
#include "measure/references.h"
#include "reduce/moves/moves.h"

namespace biopsy {

bool move_to_first_divergence(Search& search, const Found& found) {
  constexpr size_t kMostNodes = 12;
  if (!search.target().seeks(Failure::Kind::kMismatch) || !search.has_met_other(Failure::Kind::kMismatch)) return false;
  const std::vector<Key> nodes = moves::node_keys(search);
  if (nodes.size() > kMostNodes) return false;
  Criterion open = found.open.for_mismatch();
  open.margin = search.target().margin;
  for (size_t count = 1; count < nodes.size(); ++count) {
    const std::optional<Case> prefix = moves::keep_nodes(search, std::span(nodes).first(count));
    if (prefix && search.start_over(*prefix, open)) return true;
  }
  return false;
}

void ask_second_opinion(Search& search) {
  const Case& best = search.best();
  Criterion open = search.target();
  const bool is_racy = open.seeks(Failure::Kind::kMismatch) && search.failure_rate() < 1;
  const bool has_witness = open.reference && !open.seeks(Failure::Kind::kNonFinite) && !is_racy;
  if (has_witness || best.runner.is_command() || trust_in_second_opinion(best.graph) != Trust::kVerdict) return;
  const auto opinion = start_second_opinion(search.executor(), best.runner, *best.graph.format);
  if (!opinion || is_second_opinion(best.runner, *best.graph.format)) return;
  open.reference = *opinion;
  open.exposes_values = false;
  open.needs_reference = true;
  search.start_over(best, open);
}

}  // namespace biopsy
