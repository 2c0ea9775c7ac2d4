#pragma once

#include <memory>
#include <optional>

#include "exec/case.h"

namespace biopsy {

/// Where a move stands among its proposals. It is a value, so the search can see what would follow either answer.
class ProposalCursor {
 public:
  virtual ~ProposalCursor() = default;

  virtual bool is_over() const = 0;
  /// Made from the search's best case, which may be one that is only assumed. Nothing counts as a rejection.
  virtual std::optional<Case> propose() const = 0;
  /// Must not look at the search.
  virtual void advance(bool is_accepted) = 0;
  /// Only chooses what is checked ahead.
  virtual double chance_of_acceptance() const { return 0.5; }
  virtual std::unique_ptr<ProposalCursor> copy() const = 0;
};

}  // namespace biopsy
