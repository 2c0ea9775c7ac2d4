// Finds the original's value that a converted one resembles, in whatever layout. It looks at a few hundred numbers of
// each, so that all pairs can be tried.
#pragma once

#include <map>

#include "pair/pair.h"
#include "pair/reordering.h"

namespace biopsy::conversion {

/// A converted tensor's real numbers, at places that follow from its size.
struct Glimpse {
  Shape shape;
  std::vector<double> numbers;
};
Glimpse glimpse_of(const Tensor& tensor, const Coding& coding);

struct Resemblance {
  ValueId original = kNone;
  const Reordering* order = nullptr;  ///< Lives as long as the `Likeness`.
  double sqnr_db = -HUGE_VAL;

  /// What it adds to the evidence that two models go together in some way.
  double weight() const;
};

/// For one thread at a time.
class Likeness {
 public:
  explicit Likeness(const Pair::Member& original);

  /// The original's values of this many numbers, in running order.
  const std::vector<ValueId>& of_size(uint64_t count) const;
  const std::vector<Reordering>& orders(ValueId original, const Shape& shape);

  /// In the order that fits best; of equally good ones the simplest.
  Resemblance to(ValueId original, const Glimpse& glimpse);
  /// In the one order given, by its place in `orders`.
  Resemblance to(ValueId original, const Glimpse& glimpse, size_t order);
  /// Among the floats. Of equally good ones, the first that `is_preferred`.
  Resemblance closest(const Glimpse& glimpse, const std::function<bool(ValueId)>& is_preferred);

 private:
  const Pair::Member& original_;
  std::map<uint64_t, std::vector<ValueId>> by_size_;
  std::map<std::pair<Shape, Shape>, std::vector<Reordering>> orders_;
  std::map<std::pair<ValueId, Shape>, std::vector<std::vector<double>>> numbers_;  // For each order.
};

}  // namespace biopsy::conversion
