#include "oracle/cost_ratio.h"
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
    // Every node adds to a cost, so once the nesting is cut to the limit, even an idle one would have to stay.
    if (openings == 0 && seeks_cost(search.target())) empty_regions(search);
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
