#pragma once

#include <expected>

#include "anonymize/ledger.h"
#include "reduce/numbers.h"
#include "search/search.h"

namespace biopsy::moves {

struct Anonymization {
  Ledger ledger;  ///< Its ids are those of the search's best case.
  std::vector<NameMap::Entry> names;
  std::vector<std::string> needed;  ///< The original data that had to stay, by its original names.
  Derived derived;
  DataPolicy policy;  ///< That it was made by.
  size_t variant = 0;
  bool shows_earlier_sizes = false;                             ///< Its seeded data has been cropped.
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

/// Shrinking crops the seeded data, from which anyone could work out the sizes that it was drawn for. This draws it for
/// the sizes that the best case has now. False if that loses the failure.
bool redraw_shrunk_data(Search& search, const Anonymization& record);

}  // namespace biopsy::moves
