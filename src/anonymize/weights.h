#pragma once

#include "anonymize/fate.h"
#include "anonymize/ledger.h"
#include "graph/facts.h"

namespace biopsy {

/// Content that cannot be scrambled, where the policy is to refuse it.
struct OpaqueContent : Error {
  explicit OpaqueContent(const std::string& what)
      : Error(what +
              " cannot be scrambled, and could hold anything. Keep such content as it is with --opaque keep, or "
              "remove it with --opaque drop"),
        item(what) {}
  OpaqueContent(std::string what, const std::string& message) : Error(message), item(std::move(what)) {}
  std::string item;
};

/// Replaces all that was learned, in constants, attributes and quantisation parameters, and keeps what is structure.
/// Words go through `renamer`. Throws `Error` at opaque content, unless the policy keeps or drops it. It may add
/// constants to the graph; what the ledger lists as replaced was there before.
Ledger replace_data(Graph& graph, const DataPolicy& policy, Renamer& renamer);

/// Why the item stays, if it does. A fate that needs the user's word stops the run, or goes by the policy.
std::optional<Ledger::Reason> settle(const Fate& fate, const Graph& graph, const Ledger::Item& item,
                                     OpaquePolicy policy, Ledger& ledger);

/// Seeded data that suits all the ways in which a constant is read.
Tensor stand_in_constant(const Tensor& data, const Readings& readings, uint64_t seed, Renamer& renamer);

/// What the numbers that replace a constant with this use are drawn from.
Interval range_for(const Tensor& data, Use use);

/// Seeded numbers of the tensor's type and shape, or new words for its strings.
Tensor replacement(const Tensor& tensor, Interval range, uint64_t seed, Renamer& renamer);

/// Statistics of fewer numbers would give the numbers themselves away.
constexpr uint64_t kFewestForStatistics = 16;

/// The range of an even spread with about the tensor's mean and deviation, each rounded to a power of two or a
/// multiple of one. This is all that is ever taken from a private tensor's numbers.
Interval coarse_range(const Tensor& tensor);

/// Stops the run, or says whether to keep the opaque content at `item`.
bool keeps_opaque(const Graph& graph, const Ledger::Item& item, OpaquePolicy policy);

}  // namespace biopsy
