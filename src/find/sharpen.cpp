#include "find/sharpen.h"

#include "find/part_kinds.h"
#include "find/references.h"
#include "graph/validity.h"
#include "oracle/outputs.h"
#include "reduce/moves.h"

namespace biopsy {

bool move_towards_the_cause(Search& search, const Failure& first) {
  const Question& target = search.target();
  const bool is_mismatch = target.seeks(Failure::Kind::kMismatch);
  const bool may_have_one = is_mismatch ? search.has_met_other(Failure::Kind::kMismatch) : first.phase == "run";
  if (!may_have_one || target.reference() == nullptr) return false;
  Question open = target.for_mismatch();
  // Wrong numbers before a crash may be another bug, but a wrong shape is its cause.
  if (!is_mismatch) open.sought.signature = mismatch_signature(Difference::Kind::kShape);
  std::vector<Key> nodes = moves::node_keys(search);
  if (nodes.size() < 2) return false;
  nodes.pop_back();
  const std::optional<Case> prefix = moves::keep_nodes(search, nodes);
  return prefix && search.start_over(open.about(*prefix));
}

void ask_second_opinion(Search& search) {
  const Case& best = search.best();
  Question open = search.target().about(best);
  const bool is_racy = open.seeks(Failure::Kind::kMismatch) && search.failure_rate() < 1;
  const bool has_witness = open.other_side() != nullptr && !open.seeks(Failure::Kind::kNonFinite) && !is_racy;
  if (has_witness || best.runner.is_command() || trust_in_second_opinion(best.graph) != Trust::kVerdict) return;
  if (!find_defects(best.graph).empty()) return;  // That an interpreter puts up with it proves nothing.
  const auto opinion = start_second_opinion(search.executor(), best.runner, *best.graph.format);
  if (!opinion || is_second_opinion(best.runner, *best.graph.format)) return;
  open.oracle = Reference{*opinion, closeness_of(open)};
  open.sought.inputs = Sought::Inputs::kVouchedFor;
  search.start_over(open);
}

}  // namespace biopsy
