// Chooses the segments to restore. It knows no model: it asks what a choice would give.
//
// It restores the shortest head of a ranking that reaches the target, and then tries to do without each member. It does
// that for two rankings, by harm and by harm per byte. The result is small, but not proven to be the smallest.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

namespace biopsy::conversion {

struct Restorable {
  size_t segment = 0;
  double sqnr_db = 0;  ///< Of the outputs, when it alone is converted.
  uint64_t extra_bytes = 0;
  bool is_required = false;
};

using Choice = std::set<size_t>;

struct Quality {
  uint64_t bytes = 0;
  double sqnr_db = 0;
  bool misses_other_targets = false;
};

struct Restoration {
  Choice best;  ///< If none reaches the target, the one that comes closest.
  std::map<Choice, Quality> tried;
  bool out_of_budget = false;  ///< `best` is then the best of those that were tried, if any were.
};

/// `restorables` come with the most harmful first. `target_db` is minus infinity where only other figures count.
/// `measure` may throw `OutOfBudget`, which ends the search.
Restoration choose_restored(const std::vector<Restorable>& restorables, double target_db,
                            const std::function<Quality(const Choice&)>& measure);

}  // namespace biopsy::conversion
