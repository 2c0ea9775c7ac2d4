// Where two models part, the data no longer says which values belong together. A *bridge* is a guess at that. It is
// tried by feeding the original's value in place of the converted one: if it is right, the next values agree again.
#pragma once

#include <set>

#include "pair/guesses.h"

namespace biopsy::conversion {

class Bridges {
 public:
  /// Down to `rounding_db`, the arithmetic of the models explains an error.
  Bridges(Walk& walk, double rounding_db) : walk_(walk), rounding_db_(rounding_db) {}

  /// For a link that holds: one inside its cones that takes most of its error away.
  std::optional<Link> within(const Link& link);

  /// For a link between values that are only `sqnr_db` alike: the link to make, which is that one, one before it or
  /// behind it, or none.
  std::optional<Link> near(const Link& doubted, double sqnr_db);

 private:
  /// How many values of the original were found, and how well.
  struct Evidence {
    double total = 0;
    size_t close = 0;
  };
  struct Tried {
    Link link;
    Evidence evidence;
  };
  /// The roots that are looked at around a doubted link, and what they hold without a bridge.
  struct Window {
    std::vector<ValueId> roots;
    size_t guessable = 0;  ///< So many of them have enough others behind them.
    Glimpses plain;
    Evidence evidence;
  };

  Window window_at(ValueId root, size_t scale);
  std::vector<Link> links_for(const Guess& guess, const Glimpses& plain);
  std::vector<Glimpses> run_with_each(const std::vector<Link>& links, const std::vector<ValueId>& roots);
  double sqnr_at(const Link& link, const Glimpses& glimpses);
  Evidence evidence_in(const Glimpses& glimpses, ValueId fed);
  std::vector<Tried> try_out(const std::vector<Link>& links, const Window& window);
  bool heals(const Tried& tried, const Window& window) const;
  std::optional<Tried> find_healing(const Link& doubted, const Window& window, std::optional<Tried>& of_doubted);
  Tried narrowed(Tried found, const Window& window);
  Link last_as_good(Tried found, const Window& window);

  Walk& walk_;
  double rounding_db_;
  std::set<std::pair<ValueId, ValueId>> refuted_;  // Roots with the original's values.
  size_t runs_ = 0;
};

}  // namespace biopsy::conversion
