#pragma once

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
  std::string item;
};

/// Replaces all that was learned, in constants, attributes and quantisation parameters, and keeps what is structure.
/// Words go through `renamer`. Throws `Error` at opaque content, unless the policy keeps or drops it.
Ledger replace_data(Graph& graph, const DataPolicy& policy, Renamer& renamer);

/// Why a constant with this use stays as it is, if it does.
std::optional<Ledger::Reason> reason_to_keep(const Tensor& data, const Use& use, bool is_quantized);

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
