// Which of a repro's inputs keep their real content, because other numbers would change what runs.
#pragma once

#include <set>

#include "anonymize/readings.h"
#include "run/case.h"

namespace biopsy {

class RealShapes {
 public:
  RealShapes(const Dataflow& flow, const Recording& values);

  /// Whether the input is a shape, an axis, a length or a condition, and nothing besides.
  bool may_stay(ValueId input, const Tensor& data, const Use& use) const;

 private:
  bool is_read_as_structure(ValueId input) const;

  const Dataflow& flow_;
  std::vector<Readings> readings_;
  std::set<int64_t> sizes_;
};

}  // namespace biopsy
