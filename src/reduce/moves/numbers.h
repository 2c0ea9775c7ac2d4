// For a bug that needs particular numbers: brings the user's tensors down to a fill value and a few listed elements.
#pragma once

#include <map>

#include "search/search.h"

namespace biopsy::moves {

/// The bits of the number that fills each tensor, by its value's key. Elements that differ from it are listed.
using Fills = std::map<Key, uint64_t>;

/// Whether the tensor is all that is private about the value, and its numbers can be written down.
bool can_be_listed(const Value& value, const Tensor& data);

/// Edits these inputs and constants of the best case. Those that the result lacks still hold original data.
Fills make_numbers_shareable(Search& search, const std::vector<Key>& values);

/// A line for each tensor, with every element that derives from the original data and its place.
std::vector<std::string> describe_numbers(const Case& subject, const Fills& fills);

}  // namespace biopsy::moves
