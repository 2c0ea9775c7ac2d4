#pragma once

#include "anonymize/ledger.h"
#include "reduce/search.h"

namespace biopsy::passes {

struct Anonymization {
  Ledger ledger;  ///< Its ids are those of the search's best candidate.
  std::vector<NameMap::Entry> names;
  std::vector<std::string> needed;  ///< The original data that had to stay, by its original names.
  std::vector<std::pair<std::string, Tensor>> replaced_inputs;  ///< Real activations, for the audit to look for.
};

/// Makes the best candidate anonymous under the same check: names, weights and inputs at once. If the failure is lost,
/// finds the least original data that keeps it. Nothing if the failure needs the names or the metadata themselves.
std::optional<Anonymization> anonymize(Search& search, OpaquePolicy opaque);

}  // namespace biopsy::passes
