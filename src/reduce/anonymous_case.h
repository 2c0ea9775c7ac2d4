// A case under new names, with seeded weights and inputs.
#pragma once

#include "anonymize/ledger.h"
#include "exec/recording.h"

namespace biopsy::moves {

struct AnonymousCase {
  Case subject;
  Ledger ledger;
  std::vector<NameMap::Entry> names;
  std::vector<std::pair<std::string, Tensor>> replaced_inputs;  ///< Real activations, for the audit to look for.
  bool has_other_structure = false;  ///< An input that decides a shape has changed, so it may not run.
};

/// Each variant draws other numbers, and some have outliers among the inputs.
constexpr size_t kVariants = 4;
AnonymousCase make_anonymous(const Case& real, DataPolicy policy, size_t variant);

/// Draws again what the `ledger` of an anonymous case lists as replaced. Names and words stay.
AnonymousCase with_other_numbers(const Case& anonymous, const Ledger& ledger, const DataPolicy& policy, size_t variant);

/// The case with the shapes that its results have on the new data, since the old ones may count or spell the real data.
/// Nothing if the new data keeps it from running.
std::optional<Case> with_own_shapes(AnonymousCase anonymous, const Case& real, const Recorder& recorder);

/// Seeds go by keys, and a key tells where a value stood in the original. These tell where it stands in the case.
Case with_own_keys(Case subject);

}  // namespace biopsy::moves
