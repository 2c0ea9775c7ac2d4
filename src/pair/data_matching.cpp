#include "pair/data_matching.h"

#include <algorithm>

#include "pair/bridges.h"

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
        bridges_(walk_),
        rounding_db_(pair.rounding_db(pair.converted.graph().main().nodes, pair.original.graph().main().nodes)),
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
    if (!walk_.computes(root)) return link_if_equal(root);
    const Resemblance found = walk_.closest(glimpses_.at(root));
    if (found.sqnr_db < kAlikeDb || !walk_.is_free(found.original) || has_better_partner(found)) return;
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
    return std::ranges::any_of(walk_.open_roots(next_, kLookahead), [&](ValueId later) {
      const Glimpse& glimpse = glimpses_.at(later);
      return walk_.computes(later) && element_count(glimpse.shape) == size &&
             walk_.likeness.to(found.original, glimpse).sqnr_db > found.sqnr_db + kLeastLeadDb;
    });
  }

  void weigh(const Link& link, double sqnr_db) {
    if (sqnr_db >= kExactAcrossFormatsDb || (sqnr_db >= rounding_db_ && !bridges_.may_split(link))) {
      return walk_.link(link);
    }
    const std::optional<Link> chosen = bridges_.choose(link, sqnr_db, rounding_db_);
    if (!chosen) return;
    walk_.link(*chosen);
    next_ = walk_.places.at(chosen->root) + 1;
    fresh_until_ = 0;
    span_ = kFirstSpan;
  }

  const Pair& pair_;
  Walk walk_;
  Bridges bridges_;
  double rounding_db_;
  Glimpses glimpses_;
  size_t next_ = 0;
  size_t fresh_until_;  // The glimpses before this place come from a run on the last bridge.
  size_t span_ = kFirstSpan;
};

}  // namespace

Links match_by_data(const Pair& pair) { return DataMatcher(pair).run(); }

}  // namespace biopsy::conversion
