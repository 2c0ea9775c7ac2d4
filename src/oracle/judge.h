// The one place where outcomes become a verdict. It runs nothing: it asks for the evidence that it lacks.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "biopsy/cost.h"
#include "exec/case.h"
#include "exec/non_finite.h"
#include "oracle/difference.h"
#include "oracle/question.h"

namespace biopsy {

enum class Verdict : uint8_t {
  kSame,       ///< The failure that is sought.
  kDifferent,  ///< Another failure.
  kPass,
  kInvalid,  ///< The case or our own set-up is at fault.
  kUnknown,  ///< The time ran out, or the machine was at fault. It is never journalled.
};

struct Evidence {
  Outcome actual;
  bool is_partial = false;             ///< An output that `actual` lacks is passed over.
  std::optional<Outcome> expected;     ///< The reference's.
  std::vector<Outcome> perturbed;      ///< The reference's, on perturbed inputs and weights.
  std::optional<Recording> unrounded;  ///< What quantised outputs hold before they are rounded, in steps.
  std::optional<Outcome> in_range;     ///< The runner's, with no operand past its range. Empty if none was.
  bool has_traced = false;
  std::optional<NonFiniteSource> source;
  struct Round {
    Outcome runner;
    Outcome reference;
  };
  std::vector<Round> timings;  ///< After the one of `actual` and `expected`.
};

enum class Need : uint8_t { kReference, kPerturbedRuns, kUnrounded, kRunInRange, kNonFiniteSource, kTimings };

struct ComparedOutput {
  std::string name;
  ValueId value = kNone;
  Datum actual;
  Datum expected;
  Tolerance tolerance;
  std::optional<double> zero_point;
  Difference difference;
};

struct Judgement {
  Verdict verdict = Verdict::kPass;
  std::optional<Failure> failure;
  std::optional<Failure> reference_failure;
  bool reference_ran = false;
  /// Equal for the same bug, however the model is cut or renamed.
  std::string signature;
  double tolerance_used = 0;
  double relative_error = 0;      ///< Of the worst float output, as a share of its norm, up to 1.
  std::vector<Key> suspects;      ///< Nodes of the main region that are worth trying first.
  std::vector<Key> wrong_values;  ///< The outputs that are past their tolerance.
  std::vector<Key> signed_zeros;  ///< The outputs that hold a zero of the other sign.
  std::vector<Key> unjudged;      ///< The outputs that are random, left open, or whose shape rounding changes.
  std::string remark;  ///< Why this is no failure, if that needs saying. For a check that fails, its last words.
  double seconds = 0;
  Costs costs;  ///< Of one run, or the median of the rounds.
  Costs reference_costs;

  // Only for reports, so a journal does not keep them.
  std::vector<ComparedOutput> outputs;
  Arrays actual;
  Arrays expected;
  std::vector<std::string> details;
  bool repeats_exactly = false;  ///< If it was asked: a second run of the loaded model gives the same bits.

  bool is_same() const { return verdict == Verdict::kSame; }
};

/// Takes the first of: crash, error, a limit, different outputs or a higher cost, NaN, infinity.
std::expected<Judgement, Need> judge(const Question& question, const Evidence& evidence);

/// The question that seeks just the failure that `first` has found under `open`.
Question locked_on(Question open, const Judgement& first);

/// Whether the ending of a command is one that the user has named, by its status or its output.
bool is_named_failure(const CheckCommand& check, const Outcome& outcome);

/// Whether the judgement is of outputs that hold NaN, and not only infinity.
bool is_of_nan(const Judgement& judgement);

}  // namespace biopsy
