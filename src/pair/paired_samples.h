#pragma once

#include <functional>

#include "data/larger_sizes.h"
#include "exec/recording.h"
#include "pair/ports.h"

namespace biopsy::conversion {

/// The inputs of a converted model, which is the first, and of its original. The user's may have the names, types and
/// layouts of either.
class PairedSamples {
 public:
  PairedSamples(Ports paired, const InputOptions& options, uint64_t seed);

  Ports ports;

  /// Whether they are stored as the first model takes them.
  bool suit_first() const { return suit_first_; }
  size_t size() const { return samples_.size(); }
  const std::vector<std::string>& warnings() const { return warnings_; }
  Recording for_first(size_t sample) const;
  Recording for_second(size_t sample) const;

  /// Whether the second model runs on these inputs.
  using Acceptance = std::function<bool(const Recording&)>;
  /// Where all inputs are generated, adds a sample with free sizes above 1 and with padding in its masks, if there is
  /// one that the second model `accepts`. Returns a warning that says what is fed; none for the user's own data.
  std::vector<std::string> add_larger_sample(const Acceptance& accepts);
  /// The same, but that sample takes the place of the first.
  std::vector<std::string> enlarge_sample(const Acceptance& accepts);

 private:
  struct Larger {
    Recording inputs;
    std::vector<std::string> padded;  ///< The masks' names.
  };

  const Graph& owner() const { return suit_first_ ? ports.converted : ports.original; }
  Larger generate_larger(GrowingAxes growing) const;
  std::optional<Larger> find_larger(const Acceptance& accepts) const;
  std::string describe_generated(const std::optional<Larger>& larger) const;

  InputOptions options_;
  uint64_t seed_;
  std::vector<Recording> samples_;
  std::vector<std::string> warnings_;
  bool suit_first_ = true;
};

}  // namespace biopsy::conversion
