#pragma once

#include <set>
#include <vector>

#include "search/checker.h"

namespace biopsy {

/// What is left to examine of a model, or of one of its regions.
class Remainder {
 public:
  /// Records the samples, which are all of one graph. `own_outputs` are those of the user's model.
  Remainder(std::vector<Case> samples, std::set<Key> own_outputs, bool has_generated_inputs, const Recorder& recorder);

  const std::vector<Case>& samples() const { return samples_; }
  bool has_generated_inputs() const { return has_generated_inputs_; }
  bool is_empty() const { return samples_.empty(); }
  /// The keys of the main region's nodes, without constants.
  std::set<Key> nodes() const;
  /// Those that run a region.
  std::set<Key> callers() const;

  struct Cut {
    std::vector<Remainder> regions;  ///< Of the nodes that went, each as a model of its own.
    size_t lost_nodes = 0;           ///< They had to go too, since nothing could stand in for their operands.
  };
  /// Takes the nodes out, and supplies their results from the recording. Those that are not in it, or hold NaN, are
  /// generated. With `opens_entry_points`, those are taken out too.
  Cut cut_out(const std::set<Key>& culprits, bool opens_entry_points, const Recorder& recorder);

 private:
  std::vector<Remainder> regions_of(const std::set<Key>& nodes, bool with_entry_points, const Recorder& recorder) const;

  std::vector<Case> samples_;
  std::set<Key> own_outputs_;
  bool has_generated_inputs_;
};

}  // namespace biopsy
