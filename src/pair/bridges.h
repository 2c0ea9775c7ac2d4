// Where two models part, the data no longer says which values belong together. A *bridge* is a guess at that. It is
// tried by feeding the original's value in place of the converted one: if it is right, the next values agree again.
#pragma once

#include <set>

#include "pair/walk.h"

namespace biopsy::conversion {

class Bridges {
 public:
  explicit Bridges(Walk& walk) : walk_(walk) {}

  /// Whether both cones of the link hold values that might be linked too.
  bool may_split(const Link& link) const;

  /// The link to make at a value that resembles its partner too little: that one, one in its cone, or none.
  /// Down to `rounding_db`, the arithmetic of the models explains an error.
  std::optional<Link> choose(const Link& doubted, double sqnr_db, double rounding_db);

 private:
  struct Guess {
    ValueId root = kNone;
    ValueId original = kNone;
    double cost = 0;  ///< The lower, the likelier.
  };
  /// How many values of the original were found, and how well.
  struct Evidence {
    double total = 0;
    std::set<ValueId> exact;
  };
  struct Tried {
    Link link;
    Evidence evidence;
  };

  std::vector<ValueId> window_for(ValueId root) const;
  std::vector<Guess> guesses_for(const Link& doubted, const std::vector<ValueId>& window, bool is_close) const;
  std::vector<Link> links_for(const Guess& guess, const Glimpse& glimpse);
  Evidence evidence_in(const Glimpses& glimpses, const Resemblance& linked);
  std::vector<Tried> try_out(const std::vector<Link>& links, const std::vector<ValueId>& window, const Glimpses& plain);
  std::vector<Tried> try_until_healed(const std::vector<Guess>& guesses, const std::vector<ValueId>& window,
                                      const Glimpses& plain, const Evidence& without);

  Walk& walk_;
  std::set<std::pair<ValueId, ValueId>> refuted_;  // Roots with the original's values.
  size_t runs_ = 0;
};

}  // namespace biopsy::conversion
