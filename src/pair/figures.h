// The figures by which people decide whether a converted model will do, summed over samples as they come.
#pragma once

#include <optional>
#include <vector>

#include "biopsy/conversion.h"
#include "exec/case.h"
#include "pair/coding.h"
#include "pair/ports.h"

namespace biopsy::conversion {

/// The sums of one output.
struct Tally {
  Energies energies;
  uint64_t rows = 0;
  uint64_t wide_rows = 0;  ///< Those with more than one number, which the rest covers.
  double cosines = 0;
  double least_cosine = 1;
  uint64_t top1 = 0;
  uint64_t top5 = 0;
  double divergences = 0;
};
/// One for each output that counts.
using Tallies = std::vector<Tally>;

/// Of the worst output.
double sqnr_of(const Tallies& tallies);

/// Knows which numbers of which outputs count. The ports must outlive it.
class OutputSelection {
 public:
  enum class Detail : uint8_t { kSqnr, kEveryFigure };
  /// A Python slice.
  struct Slice {
    std::optional<int64_t> start;
    std::optional<int64_t> stop;
  };

  /// Throws an `Error` for a choice that the models do not have.
  OutputSelection(const Ports& ports, const OutputChoice& choice);

  const std::vector<PortLink>& outputs() const { return outputs_; }
  /// These add one sample. `expected` has the original's inputs and outputs.
  void add_converted(Tallies& tallies, const Recording& expected, const Recording& outputs, Detail detail) const;
  /// For a run of the original in which something was changed. An output that is missing is as it was.
  void add_changed(Tallies& tallies, const Recording& expected, const Recording& outputs) const;
  std::vector<OutputFigures> figures(const Tallies& tallies) const;

 private:
  void add(Tallies& tallies, const Recording& expected, const Recording& actual, bool is_converted,
           Detail detail) const;
  /// For each index of the output's leading axes; nothing if the output has no such axes.
  std::optional<std::vector<bool>> counted_positions(const PortLink& output, const Recording& expected) const;

  const Ports& ports_;
  const Graph& converted_;
  const Graph& original_;
  std::vector<PortLink> outputs_;
  ValueId mask_ = kNone;  // Of the original.
  std::optional<Slice> slice_;
};

}  // namespace biopsy::conversion
