#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/bisect.h"

namespace biopsy {

/// A subset of `items` for which `holds` does, as it does for all and not for none, and from which no item can go.
/// Earlier items are preferred. Each one that stays costs a bisection, and `holds` asks a `Checker`, which has the
/// budget, the journal and the progress. Nothing if it takes more than `most`.
template <typename Item, typename Holds>
std::optional<std::vector<Item>> minimize(std::vector<Item> items, const Holds& holds, size_t most = SIZE_MAX) {
  std::vector<Item> needed;
  const auto holds_with_first = [&](size_t count) {
    std::vector<Item> tried = needed;
    tried.append_range(items | std::views::take(count));
    return holds(tried);
  };
  do {
    if (needed.size() == most) return std::nullopt;
    // The last item of the shortest run that will do is needed.
    const size_t count = bisect(0, items.size(), holds_with_first);
    needed.push_back(items[count - 1]);
    items.resize(count - 1);
  } while (!items.empty() && !holds(needed));
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace biopsy
