#include "reduce/moves.h"

namespace biopsy::moves {

void reduce_structure(Search& search, const std::vector<Key>& suspects) {
  // A function that calls itself could be inlined for ever.
  constexpr int kMostOpenings = 1000;
  int openings = 0;
  drop_runs(search);
  drop_entry_points(search);
  isolate_defect(search);
  guess(search, suspects);
  while (true) {
    halve(search);
    remove_nodes(search);
    if (openings++ < kMostOpenings && open_region(search)) continue;
    if (assume_types(search) || drop_strides(search)) continue;
    const size_t before = search.depth();
    bypass(search);
    if (search.depth() == before) feed_shapes(search);
    if (search.depth() == before) break;
  }
  drop_outputs(search);
  drop_runs(search);
  lower_trip_counts(search);
}

}  // namespace biopsy::moves
