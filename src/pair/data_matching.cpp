#include "pair/data_matching.h"

#include <algorithm>

#include "pair/bridges.h"
#include "pair/guesses.h"

namespace biopsy::conversion {
namespace {

/// So many values further on may be a better partner for the same value of the original.
constexpr size_t kLookahead = 24;
/// So many are run after a bridge, and twice as many each time that those have needed none.
constexpr size_t kFirstSpan = 96;

class DataMatcher {
 public:
  explicit DataMatcher(const Pair& pair)
      : pair_(pair),
        walk_(pair),
        rounding_db_(pair.rounding_db(pair.converted.graph().main().nodes, pair.original.graph().main().nodes)),
        bridges_(walk_, rounding_db_),
        fresh_until_(walk_.roots.size()) {
    for (const ValueId root : walk_.roots) {
      const ValueId face = pair.families.face(root);
      glimpses_[root] = glimpse_of(*pair.converted.first_tensor(face), pair.coding_of(face));
    }
  }

  Links run() && {
    while (next_ < walk_.roots.size()) {
      const ValueId root = walk_.roots[next_];
      if (walk_.is_open(root)) look_ahead();
      ++next_;
      if (walk_.is_open(root)) visit(root);
    }
    return std::move(walk_.links);
  }

 private:
  void look_ahead() {
    if (std::min(next_ + kLookahead, walk_.roots.size()) <= fresh_until_) return;
    const std::vector<ValueId> roots = walk_.open_roots(next_, span_);
    Glimpses fresh = walk_.run(walk_.links, roots);
    // If that run has failed, the older values are better than none.
    fresh.merge(glimpses_);
    glimpses_ = std::move(fresh);
    fresh_until_ = roots.size() < span_ ? walk_.roots.size() : walk_.places.at(roots.back()) + 1;
    span_ *= 2;
  }

  void visit(ValueId root) {
    if (const auto output = walk_.outputs.find(root); output != walk_.outputs.end()) {
      return visit_output(root, *output->second);
    }
    if (planned_ && planned_->root == root) {
      const Link bridge = *std::exchange(planned_, std::nullopt);
      if (walk_.is_free(bridge.original)) return cross(bridge);
    }
    if (would_hide_errors(root)) return;
    if (!walk_.computes(root)) return link_if_equal(root);
    const Resemblance found = walk_.closest(glimpses_.at(root));
    if (found.sqnr_db < kAlikeDb || !walk_.is_free(found.original) || has_better_partner(found)) return;
    const bool is_copy = !walk_.is_unlinked(pair_.original.before_moves(found.original));
    if (found.sqnr_db < kExactAcrossFormatsDb && (is_copy || leads_to_close_value(root, found.sqnr_db))) return;
    weigh({.original = found.original, .root = root, .order = *found.order}, found.sqnr_db);
  }

  void visit_output(ValueId root, const PortLink& port) {
    Link link = {.original = port.original, .root = root, .order = order_at(pair_, port)};
    const Glimpse& glimpse = glimpses_.at(root);
    if (element_count(glimpse.shape) != pair_.original.first_tensor(port.original)->count()) {
      return weigh(link, -HUGE_VAL);
    }
    const Resemblance found = walk_.likeness.to(port.original, glimpse);
    if (port.is_layout_open && found.sqnr_db >= kAlikeDb) link.order = *found.order;
    weigh(link, found.sqnr_db);
  }

  /// A test for NaN, say, gives the same whatever has gone wrong before it.
  bool would_hide_errors(ValueId root) const {
    const std::vector<double>& numbers = glimpses_.at(root).numbers;
    const bool tells_little =
        !pair_.families.coding(root) || std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end();
    return tells_little &&
           std::ranges::any_of(roots_before(walk_, root), [&](ValueId id) { return walk_.computes(id); });
  }

  /// Such links only keep segments small. In another order, a wrong transposition would pass for a right one.
  void link_if_equal(ValueId root) {
    const Glimpse& glimpse = glimpses_.at(root);
    for (const ValueId original : walk_.likeness.of_size(element_count(glimpse.shape))) {
      const bool is_alike = pair_.original.first_tensor(original)->shape == glimpse.shape &&
                            pair_.original.is_activation(original) == pair_.families.coding(root).has_value();
      if (!is_alike || !walk_.is_free(original)) continue;
      if (walk_.likeness.to(original, glimpse, 0).sqnr_db >= kExactAcrossFormatsDb) {
        return walk_.link({.original = original, .root = root});
      }
    }
  }

  bool has_better_partner(const Resemblance& found) {
    constexpr double kLeastLeadDb = 0.05;
    const uint64_t size = element_count(found.order->from);
    // A faint likeness may be to another layer altogether.
    const size_t count = found.sqnr_db < rounding_db_ ? walk_.roots.size() : kLookahead;
    return std::ranges::any_of(walk_.open_roots(next_, count), [&](ValueId later) {
      const Glimpse& glimpse = glimpses_.at(later);
      return walk_.computes(later) && element_count(glimpse.shape) == size &&
             walk_.likeness.to(found.original, glimpse).sqnr_db > found.sqnr_db + kLeastLeadDb;
    });
  }

  /// Then it is no error, but a value of the converter's own that resembles one by chance.
  bool leads_to_close_value(ValueId root, double sqnr_db) {
    constexpr double kMuchCloserDb = 10;
    if (sqnr_db >= rounding_db_) return false;
    return std::ranges::any_of(walk_.open_roots(next_, kLookahead), [&](ValueId later) {
      if (!walk_.computes(later) || !std::ranges::contains(roots_before(walk_, later), root)) return false;
      const Resemblance found = walk_.closest(glimpses_.at(later));
      const bool is_close = found.sqnr_db >= std::clamp(sqnr_db + kMuchCloserDb, rounding_db_, kExactAcrossFormatsDb);
      return is_close && walk_.is_unlinked(pair_.original.before_moves(found.original));
    });
  }

  void weigh(const Link& link, double sqnr_db) {
    if (sqnr_db >= kExactAcrossFormatsDb) return walk_.link(link);
    if (sqnr_db >= rounding_db_) {
      const std::optional<Link> inner = bridges_.within(link);
      return inner ? cross(*inner) : walk_.link(link);
    }
    const bool is_output = walk_.outputs.contains(link.root);
    if (planned_ && !is_output) return;
    const std::optional<Link> chosen = bridges_.near(link, sqnr_db);
    if (chosen && walk_.places.at(chosen->root) < next_) return cross(*chosen);
    planned_ = chosen;
    if (is_output) cross(link);
  }

  /// The walk goes on from there, and with fresh values.
  void cross(const Link& bridge) {
    walk_.link(bridge);
    next_ = walk_.places.at(bridge.root) + 1;
    fresh_until_ = 0;
    span_ = kFirstSpan;
  }

  const Pair& pair_;
  Walk walk_;
  double rounding_db_;
  Bridges bridges_;
  std::optional<Link> planned_;  // A bridge that lies ahead.
  Glimpses glimpses_;
  size_t next_ = 0;
  size_t fresh_until_;  // The glimpses before this place come from a run on the last bridge.
  size_t span_ = kFirstSpan;
};

}  // namespace

Links match_by_data(const Pair& pair) { return DataMatcher(pair).run(); }

}  // namespace biopsy::conversion
