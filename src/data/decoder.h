// A decoder with a key-value cache runs only on inputs whose lengths agree.
#pragma once

#include <map>
#include <optional>

#include "data/input_constraints.h"
#include "graph/dataflow.h"

namespace biopsy {

/// One step of decoding: some new tokens, after some that are in the cache. The cache and the mask are known by their
/// types, so that a scrambled model has them too. Names only settle what types leave open.
class Decoder {
 public:
  /// Nothing if the model has no cache. The lengths follow from the sizes that `constraints` has settled.
  static std::optional<Decoder> find(const Dataflow& flow, const std::vector<Use>& uses,
                                     const InputConstraints& constraints);

  /// Gives the cache and the mask their lengths.
  void settle_sizes(InputConstraints& constraints) const;
  /// Replaces the numbers of a generated input, if the lengths decide them.
  void fill(ValueId input, Tensor& tensor) const;

 private:
  enum class Part : uint8_t { kMask, kPositions, kSwitch, kPastLength, kTotalLength, kLastPosition };
  struct Axis {
    ValueId value = kNone;
    size_t index = 0;
  };

  explicit Decoder(const Graph& graph) : graph_(&graph) {}

  const Dim& dim_of(Axis axis) const { return (*graph_->values[axis.value].type.dims)[axis.index]; }
  std::optional<int64_t> size_of(Axis axis, const InputConstraints& constraints) const;
  void find_cache();
  void find_tokens(const std::vector<Use>& uses);
  void find_parts(const Dataflow& flow);
  bool is_mask(ValueId input) const;
  void choose_lengths(const Dataflow& flow, const InputConstraints& constraints);

  const Graph* graph_;
  std::vector<Axis> cache_;  ///< Those of self-attention. An encoder's are as long as its result, whatever is decoded.
  bool has_other_cache_ = false;
  Axis tokens_;
  Axis mask_;
  std::map<ValueId, Part> parts_;
  int64_t cache_length_ = 1;
  int64_t past_ = 1;  ///< Less than the cache's length where that has room for the new tokens.
  int64_t new_ = 1;
};

}  // namespace biopsy
