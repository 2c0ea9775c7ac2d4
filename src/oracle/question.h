#pragma once

#include <set>
#include <string>

#include "exec/case.h"
#include "exec/outcome.h"
#include "oracle/oracle.h"

namespace biopsy {

/// Which failure is meant.
struct Sought {
  enum class Inputs : uint8_t {
    kAny,
    kVouchedFor,  ///< A case that the reference rejects deserves to fail, and is invalid.
    kUnfit,       ///< The reference rejects them, so only loading counts.
  };

  std::set<Failure::Kind> kinds;  ///< All, if it is empty.
  std::string signature;          ///< Any, if it is empty.
  Inputs inputs = Inputs::kAny;
  /// A smaller case has to be this far past the tolerance, or a search would settle on the edge of the noise.
  double margin = 1;
  std::shared_ptr<const MessageMask> mask;  ///< Makes a signature of a message.
};

/// For a hang or a blow-up: the runner is stopped at a multiple of what the reference takes on the same case.
struct EarlyStop {
  static constexpr double kShippedScale = 5;

  Cutoff least;
  Cutoff of_others;  ///< For recording and for witnesses, where the reference fails alike.
  double scale = 1;
};

struct Timeout {
  double seconds = kDefaultTimeoutSeconds;
  bool is_users = false;  ///< Else it follows the time that the failure takes.
  std::optional<EarlyStop> early_stop;
};

/// "Does this case, on its side, fail in this way?" It holds all that the answer depends on.
struct Question {
  Case subject;
  Oracle oracle;
  Sought sought;
  Timeout timeout;

  Question about(Case other) const { return {std::move(other), oracle, sought, timeout}; }
  Question on(Side side) const { return about(subject.on(std::move(side))); }
  /// The same, but only for wrong outputs.
  Question for_mismatch() const;

  bool seeks(Failure::Kind kind) const { return sought.kinds.empty() || sought.kinds.contains(kind); }
  /// Null for another kind of oracle.
  const Reference* reference() const { return std::get_if<Reference>(&oracle); }
  Reference* reference() { return std::get_if<Reference>(&oracle); }
  /// That of a reference, or the baseline of a cost. Null if the oracle runs nothing.
  const Side* other_side() const;
};

/// The coarser of its two sides.
Precision precision_of(const Question& question);

/// The key of its answer in a journal.
uint64_t fingerprint(const Question& question);

}  // namespace biopsy
