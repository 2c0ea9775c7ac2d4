#include "find/sharpen.h"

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

void turn_to_witness(Search& search, Witnesses& witnesses) {
  const Case best = search.best();
  Question open = search.target().about(best);
  const bool is_racy = open.seeks(Failure::Kind::kMismatch) && search.failure_rate() < 1;
  const bool has_proof = open.other_side() != nullptr && !open.seeks(Failure::Kind::kNonFinite) && !is_racy;
  if (has_proof || best.runner.is_command()) return;
  if (!find_defects(best.graph).empty()) return;  // That an interpreter puts up with it proves nothing.
  open.sought.inputs = Sought::Inputs::kVouchedFor;
  for (Witness& witness : witnesses.all()) {
    if (!witness.can_judge(best.graph, Trust::kVetted)) continue;
    if (witnesses.share_kernels(witness.side(), best.runner, best.graph)) continue;
    open.oracle = Reference{witness.side(), closeness_of(open)};
    if (search.start_over(open)) return;
  }
}

}  // namespace biopsy
