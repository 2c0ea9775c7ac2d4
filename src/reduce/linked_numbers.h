// For a bug that needs a particular forest: cuts its linked attributes down to a few numbers that can be listed.
#pragma once

#include "search/search.h"

namespace biopsy::moves {

/// Gives an element's new bits, or nothing where there are none.
using NumberEdit = std::function<std::optional<uint64_t>(DType, uint64_t)>;

/// Keeps as few of the parts of that node of the best case as the failure allows. Returns how many learned numbers it
/// still holds; nothing if it could not be rewritten.
std::optional<size_t> prune_linked(Search& search, Key node);

/// Edits each of those numbers. False if one has no edited form.
bool edit_linked(Graph& graph, Key node, const NumberEdit& edit);

/// All that the linked attributes hold.
std::string describe_linked(const Graph& graph, Key node);

}  // namespace biopsy::moves
