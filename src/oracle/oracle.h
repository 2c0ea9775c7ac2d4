// What a run is held against. Each kind has only its own fields.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "exec/side.h"
#include "oracle/arithmetic.h"
#include "oracle/messages.h"

namespace biopsy {

/// How close is close.
struct Closeness {
  enum class Rounding : uint8_t {
    kMeasured,       ///< By perturbed runs, unless the graph is quantised or the user has given a tolerance.
    kMeasuredOnTop,  ///< Also then, since the user gave it with another reference in mind.
    kOnceAtTheEnd,   ///< As a quantised group rounds.
    kIgnored,        ///< Stricter than any measurement, so a pass holds, and a failure is only a suspicion.
    kGuessed,        ///< A fixed tolerance, and a reference that cuts corners. It may suspect, but it never clears.
  };

  std::optional<double> rtol;
  std::optional<double> atol;
  Rounding rounding = Rounding::kMeasured;
  std::optional<Arithmetic> arithmetic;  ///< By default that of the case.
  /// For single nodes on a device of reduced precision. The case is given operands that the device holds exactly, so
  /// far less has to be allowed for rounding.
  bool has_exact_operands = false;

  bool is_given() const { return rtol || atol; }
};

/// Only a crash, an error, a hang or a NaN can show.
struct NoOracle {};

struct Reference {
  Side side;
  Closeness closeness;
  /// It runs with every value an output, which prevents rewrites that happen at every level.
  bool exposes_values = false;
};

/// Some outputs may be left out.
struct ExpectedOutputs {
  Arrays outputs;
  Closeness closeness;
};

/// The case's runner is a command, and its ending is the verdict.
struct CheckCommand {
  std::vector<int> fail_codes;
  std::shared_ptr<const Patterns> fail_patterns;
};

/// By the kind of failure: a slow run, a slow load or memory.
using CostRatios = std::map<Failure::Kind, double>;

/// The runner has to take less than so many times what the baseline does.
struct CostRatio {
  Side baseline;
  CostRatios ratios;
  double least_scale = 1;  ///< Of the least difference that counts.
  bool is_hasty = false;   ///< A first round far below the ratio is a pass. That may miss a failure, but makes none.
};

using Oracle = std::variant<NoOracle, Reference, ExpectedOutputs, CheckCommand, CostRatio>;

}  // namespace biopsy
