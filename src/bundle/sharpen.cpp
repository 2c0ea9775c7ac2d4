#include "bundle/sharpen.h"

#include "find/part_kinds.h"
#include "find/references.h"
#include "oracle/outputs.h"
#include "reduce/moves.h"

namespace biopsy {

bool move_towards_the_cause(Search& search, const Found& found) {
  const Criterion& target = search.target();
  const bool is_mismatch = target.seeks(Failure::Kind::kMismatch);
  const bool may_have_one =
      is_mismatch ? search.has_met_other(Failure::Kind::kMismatch) : found.first.failure->phase == "run";
  if (!may_have_one || !target.reference) return false;
  Criterion open = target.for_mismatch();
  // Wrong numbers before a crash may be another bug, but a wrong shape is its cause.
  if (!is_mismatch) open.signature = mismatch_signature(Difference::Kind::kShape);
  std::vector<Key> nodes = moves::node_keys(search);
  if (nodes.size() < 2) return false;
  nodes.pop_back();
  const std::optional<Case> prefix = moves::keep_nodes(search, nodes);
  return prefix && search.start_over(*prefix, open);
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
