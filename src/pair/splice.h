// Builds the converted model with some segments taken from the original. It keeps its inputs and outputs.
//
// Both models go into one graph. At each link the readers are pointed at the chosen side, through a cast or the
// converted model's own quantisation, and a cut keeps what the outputs need.
#pragma once

#include <span>

#include "formats/splicing.h"
#include "pair/segments.h"

namespace biopsy::conversion {

class Splicer {
 public:
  Splicer(const Pair& pair, const Links& links, const Splicing& splicing);

  /// Why the segment cannot be restored, if it cannot.
  std::optional<std::string> obstacle(const Segment& segment) const;
  /// `restored` are the results of the chosen segments.
  Graph splice(std::span<const Link> restored) const;

 private:
  const Pair& pair_;
  const Links& links_;
  const Splicing& splicing_;
  Graph joint_;  // The converted model's tables, then the original's.
};

}  // namespace biopsy::conversion
