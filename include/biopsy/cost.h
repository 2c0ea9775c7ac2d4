// Time and memory, as results give them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "biopsy/common.h"

namespace biopsy {

struct Costs {
  double run_seconds = 0;
  double load_seconds = 0;
  double peak_bytes = 0;  ///< What loading and running add to the process, without mapped files.
};

/// One cost of the runner beside the reference's.
struct CostComparison {
  struct Interval {
    double low = 0;
    double high = 0;
  };

  Failure::Kind kind = Failure::Kind::kSlow;  ///< Or `kSlowLoad`, or `kMemory`.
  double runner = 0;                          ///< In seconds or bytes.
  double reference = 0;
  /// Where the ratio lies, with 99.9% confidence. Nothing unless the two were measured in turns.
  std::optional<Interval> interval;

  double ratio() const { return runner / reference; }
  /// Whether that interval is clear of 1.
  bool differs() const;
};

/// A cost that nobody asked about, and that is far above the reference's.
struct CostHint {
  CostComparison cost;
  std::string command;  ///< Reduces it.
  std::string kernel;   ///< Empty where it is the whole model's.
};

/// A node, or the nodes that a runtime fuses, measured alone on recorded values.
struct KernelCosts {
  std::string kernel;
  std::vector<std::string> nodes;  ///< At its first place, as "Op 'name'".
  uint64_t count = 0;              ///< Of places with the same operators and shapes.
  Costs runner;
  Costs reference;

  /// What all its places take beyond the reference's. Memory is used again from one to the next.
  double excess(Failure::Kind kind) const;
};

}  // namespace biopsy
