#pragma once

#include "anonymize/constant_policy.h"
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

/// Why the item stays, if it does. A policy that needs the user's word stops the run, or goes by the policy.
std::optional<Ledger::Reason> settle(const ConstantPolicy& chosen, const Graph& graph, const Ledger::Item& item,
                                     OpaquePolicy policy, Ledger& ledger);

/// Stops the run, or says whether to keep the opaque content at `item`.
bool keeps_opaque(const Graph& graph, const Ledger::Item& item, OpaquePolicy policy);

}  // namespace biopsy
