#include "reduce/passes/passes.h"

namespace biopsy::passes {

void reduce_structure(Search& search, const std::vector<Key>& suspects) {
  // A function that calls itself could be inlined for ever.
  constexpr int kMostOpenings = 1000;
  int openings = 0;
  guess(search, suspects);
  for (bool changed = true; changed;) {
    halve(search);
    remove_nodes(search);
    const uint64_t before = search.acceptances();
    if (openings++ < kMostOpenings && open_region(search)) continue;
    if (assume_types(search)) continue;
    bypass(search);
    changed = search.acceptances() > before;
  }
  drop_outputs(search);
}

}  // namespace biopsy::passes
