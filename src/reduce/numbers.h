// For a bug that needs particular numbers: brings the user's tensors down to a fill value and a few listed elements.
#pragma once

#include <map>
#include <set>

#include "search/search.h"

namespace biopsy::moves {

/// The bits of the number that fills each tensor, by its value's key. Elements that differ from it are listed.
using Fills = std::map<Key, uint64_t>;

/// What a case holds in place of original data, by the values' keys.
struct Derived {
  Fills fills;
  std::set<Key> rescaled;  ///< Have a rounded scale and zero point.
  std::set<Key> cleared;   ///< Hold nothing original any more.
  std::set<Key> forests;   ///< The keys of nodes that have been pruned and rounded.
};

/// Whether all that is private about the value can be written down as a few numbers. `data` may be null.
bool can_be_listed(const Value& value, const Tensor* data);

/// Edits these values of the best case, which hold original data or quantisation, and these nodes with their forests.
Derived make_numbers_shareable(Search& search, const std::vector<Key>& values, const std::vector<Key>& forests);

/// A line for each value, with every number that derives from the original data and its place.
std::vector<std::string> describe_numbers(const Case& subject, const Derived& derived);

}  // namespace biopsy::moves
