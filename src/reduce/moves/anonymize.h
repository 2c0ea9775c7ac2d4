#pragma once

#include <expected>

#include "anonymize/ledger.h"
#include "reduce/moves/numbers.h"
#include "search/search.h"

namespace biopsy::moves {

struct Anonymization {
  Ledger ledger;  ///< Its ids are those of the search's best case.
  std::vector<NameMap::Entry> names;
  std::vector<std::string> needed;  ///< The original data that had to stay, by its original names.
  Derived derived;
  std::vector<std::pair<std::string, Tensor>> replaced_inputs;  ///< Real activations, for the audit to look for.
};

enum class Lost : uint8_t {
  kWithTheNames,  ///< The failure needs the names or the metadata themselves.
  kByItself,      ///< The best case does not always fail, even as it is.
};

/// Makes the best case anonymous under the same check: names, weights and inputs at once. If the failure is lost,
/// finds the fewest coarse traits that keep it, and else the least original data, which it tries to bring down to a few
/// numbers that can be listed.
std::expected<Anonymization, Lost> anonymize(Search& search, OpaquePolicy opaque);

}  // namespace biopsy::moves
