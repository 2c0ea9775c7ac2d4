#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "exec/outcome.h"
#include "exec/runner_spec.h"
#include "oracle/arithmetic.h"
#include "oracle/messages.h"

namespace biopsy {

/// What a case is held against, and which failure is sought.
struct Criterion {
  std::optional<RunnerSpec> reference;
  /// The reference runs with every value an output, which prevents rewrites that happen at every level.
  bool exposes_values = false;
  /// The case's recorded values are the reference's, so a run that agrees with them passes without it.
  bool trusts_recording = false;
  /// The case rounds once, at its end, and is held to that.
  bool is_group = false;
  /// An output that the run under judgement lacks is passed over.
  bool skips_missing = false;
  /// An output that a random operator feeds is compared like any other.
  bool compares_random = false;

  std::optional<double> rtol;
  std::optional<double> atol;
  /// Noise comes on top of `rtol` and `atol`, which the user gave with another reference in mind.
  bool always_measures = false;
  /// The fixed tolerance stands in for the noise, which takes several copies of the weights to measure.
  bool is_rough = false;
  /// No noise is allowed for, so a wrong output is only in doubt.
  bool only_doubts = false;
  std::optional<Arithmetic> arithmetic;  ///< By default that of the case.
  /// A smaller case has to be this far past the tolerance, or a search would settle on the edge of the noise.
  double margin = 1;
  std::optional<double> slower_than;  ///< Times are compared instead of outputs.

  std::vector<int> fail_codes;  ///< For a check command, as are the patterns.
  std::shared_ptr<const Patterns> fail_patterns;

  std::set<Failure::Kind> kinds;  ///< Those that are sought; all if it is empty.
  std::string signature;          ///< The one that is sought; any if it is empty.
  /// A case that the reference rejects deserves to fail, and is invalid.
  bool needs_reference = false;
  /// A failure while loading is sought, on inputs that the reference rejects.
  bool has_unfit_inputs = false;
  /// An error while running is then the inputs' fault, and counts as a pass.
  bool is_loading_enough = false;
  std::shared_ptr<const MessageMask> mask;
  double timeout_seconds = kDefaultTimeoutSeconds;
  bool has_fixed_timeout = false;

  bool seeks(Failure::Kind kind) const { return kinds.empty() || kinds.contains(kind); }
  /// The same, but only for wrong outputs.
  Criterion for_mismatch() const;
};

/// Changes with what a verdict depends on within one search.
uint64_t fingerprint(const Criterion& criterion);

}  // namespace biopsy
