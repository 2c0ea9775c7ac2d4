#include "pair/bridges.h"

#include <algorithm>

#include "pair/segments.h"

namespace biopsy::conversion {
namespace {

/// The values that are looked at around a doubted link: about one block of a transformer, with its reshapes.
constexpr size_t kWindow = 56;
/// Each trial loads the window, so it ends soon after this many weights.
constexpr uint64_t kWindowBytes = 12 << 20;
/// So many values have to lie behind a guess, where the model goes on.
constexpr size_t kFewestBehind = 12;
constexpr size_t kMostGuesses = 20;
/// For two models that have little to do with each other. One fault takes 3 to 30 runs.
constexpr size_t kMostRuns = 400;
/// Evidence that differs by less is a matter of which numbers were looked at.
constexpr double kLeastGain = 3;

}  // namespace

Bridges::Window Bridges::window_at(ValueId root, size_t scale) {
  const Pair::Member& converted = walk_.pair.converted;
  Window window = {.roots = roots_before(walk_, root)};
  window.roots.append_range(walk_.open_roots(walk_.places.at(root), scale * kWindow));
  const size_t most = std::min(window.roots.size(), scale * kWindow - kFewestBehind);
  for (uint64_t bytes = 0; window.guessable < most && bytes < scale * kWindowBytes; ++window.guessable) {
    bytes += bytes_of_constants(converted.graph(), {converted.flow.producer(window.roots[window.guessable])});
  }
  window.roots.resize(std::min(window.roots.size(), window.guessable + kFewestBehind));
  window.plain = walk_.run(walk_.links, window.roots);
  window.evidence = evidence_in(window.plain, kNone);
  ++runs_;
  return window;
}

/// In the order that the data shows. Where that is faint, also in the likeliest: channels of different means resemble
/// themselves in any order of the pixels.
std::vector<Link> Bridges::links_for(const Guess& guess, const Glimpses& plain) {
  constexpr size_t kMostOrders = 2;
  const auto glimpse = plain.find(guess.root);
  if (glimpse == plain.end()) return {};
  std::vector<Reordering> orders = walk_.likeness.orders(guess.original, glimpse->second.shape);
  const Resemblance best = walk_.likeness.to(guess.original, glimpse->second);
  if (best.sqnr_db >= kSureDb) orders = {*best.order};
  // The same axes as elsewhere in the model come first, and a mere reshape to other sizes last.
  std::ranges::stable_sort(orders, std::greater(), [&](const Reordering& order) {
    const auto is_alike = [&](const Link& link) {
      return link.order.axes == order.axes && squeezed(link.order.from).size() == squeezed(order.from).size();
    };
    const bool keeps_sizes = squeezed(permuted(order.view, order.axes)) == squeezed(order.to);
    return std::pair(keeps_sizes, std::ranges::count_if(walk_.links.all(), is_alike));
  });
  if (best.sqnr_db >= kAlikeDb && orders.size() > 1) {
    orders[1] = *best.order;
    orders.resize(orders[0] == orders[1] ? 1 : 2);
  }
  std::vector<Link> links;
  for (const Reordering& order : orders | std::views::take(kMostOrders)) {
    links.push_back({.original = guess.original, .root = guess.root, .order = order});
  }
  return links;
}

std::vector<Glimpses> Bridges::run_with_each(const std::vector<Link>& links, const std::vector<ValueId>& roots) {
  std::vector<Glimpses> results(links.size());
  runs_ += links.size();
  walk_.pair.checker.in_parallel(links.size(), [&](size_t i) {
    Links bridged = walk_.links;
    bridged.add(links[i]);
    std::vector<ValueId> others = roots;
    std::erase(others, links[i].root);
    results[i] = walk_.run(bridged, others);
  });
  return results;
}

double Bridges::sqnr_at(const Link& link, const Glimpses& glimpses) {
  const auto found = glimpses.find(link.root);
  return found != glimpses.end() ? walk_.likeness.to(link.original, found->second).sqnr_db : -HUGE_VAL;
}

Bridges::Evidence Bridges::evidence_in(const Glimpses& glimpses, ValueId fed) {
  std::map<ValueId, double> weights;
  for (const auto& [root, glimpse] : glimpses) {
    if (!walk_.computes(root) && !walk_.outputs.contains(root)) continue;
    const Resemblance found = walk_.closest(glimpse);
    if (found.original == kNone) continue;
    // A copy of a value that was fed in proves nothing.
    const ValueId source = walk_.pair.original.before_moves(found.original);
    if (source != fed && walk_.is_unlinked(source)) weights[source] = std::max(weights[source], found.weight());
  }
  // Layers that only round stay well above the least that rounding explains.
  const double close_db = std::min(rounding_db_ + 2 * kAlikeDb, kExactAcrossFormatsDb);
  Evidence evidence;
  for (const auto& [original, weight] : weights) {
    evidence.total += weight;
    if (weight >= close_db) ++evidence.close;
  }
  return evidence;
}

std::vector<Bridges::Tried> Bridges::try_out(const std::vector<Link>& links, const Window& window) {
  std::vector<Tried> tried;
  for (const auto& [link, glimpses] : std::views::zip(links, run_with_each(links, window.roots))) {
    tried.push_back({link, evidence_in(glimpses, link.original)});
    tried.back().evidence.total += Resemblance{.sqnr_db = sqnr_at(link, window.plain)}.weight();
  }
  return tried;
}

/// One exact value is no accident. It takes more that are merely close.
bool Bridges::heals(const Tried& tried, const Window& window) const {
  constexpr size_t kOneIn = 4;
  const auto is_behind = [&](ValueId root) {
    return walk_.computes(root) && walk_.places.at(root) > walk_.places.at(tried.link.root);
  };
  const size_t behind = std::ranges::count_if(window.roots, is_behind);
  const size_t needed = rounding_db_ >= kExactAcrossFormatsDb ? 1 : std::clamp<size_t>(behind / kOneIn, 1, kOneIn);
  return tried.evidence.total > window.evidence.total + kLeastGain &&
         tried.evidence.close >= window.evidence.close + needed;
}

std::optional<Bridges::Tried> Bridges::find_healing(const Link& doubted, const Window& window,
                                                    std::optional<Tried>& of_doubted) {
  std::vector<Guess> guesses = guesses_among(walk_, std::span(window.roots).first(window.guessable));
  std::erase_if(guesses, [&](const Guess& guess) { return refuted_.contains({guess.root, guess.original}); });
  for (Guess& guess : guesses) {
    guess.cost /= 1 + std::clamp(sqnr_at({guess.original, guess.root}, window.plain), 0.0, kSureDb) / kAlikeDb;
  }
  std::ranges::stable_sort(guesses, {}, &Guess::cost);
  guesses.resize(std::min(guesses.size(), kMostGuesses));
  const auto is_doubted = [&](const auto& one) { return one.root == doubted.root && one.original == doubted.original; };
  if (!walk_.outputs.contains(doubted.root) && std::ranges::none_of(guesses, is_doubted)) {
    guesses.push_back({doubted.root, doubted.original});
  }
  std::vector<Link> next = moved_borders(walk_, doubted);
  for (size_t i = 0; (i < guesses.size() || !next.empty()) && runs_ <= kMostRuns; ++i) {
    // All orders of one guess go together, since element-wise nodes agree in any.
    if (i < guesses.size()) next.append_range(links_for(guesses[i], window.plain));
    std::optional<Tried> best;
    for (const Tried& tried : try_out(std::exchange(next, {}), window)) {
      if (is_doubted(tried.link)) of_doubted = tried;
      if (!heals(tried, window)) {
        refuted_.emplace(tried.link.root, tried.link.original);
      } else if (!best || tried.evidence.total > best->evidence.total + kLeastGain) {
        best = tried;
      }
    }
    if (best) return best;
  }
  return std::nullopt;
}

/// Any link behind a fault heals.
Bridges::Tried Bridges::narrowed(Tried found, const Window& window) {
  while (const std::optional<Link> inner = within(found.link)) found = try_out({*inner}, window)[0];
  return found;
}

/// A product may pass for its sum with a small bias. The bias would then count as an error of the next segment.
Link Bridges::last_as_good(Tried found, const Window& window) {
  constexpr size_t kMostSteps = 2;
  for (size_t step = 0; step < kMostSteps && walk_.is_open(found.link.root); ++step) {
    // Only a node that has no other operand, and changes little.
    const auto follows = [&](ValueId root) {
      const std::vector<ValueId> before = roots_before(walk_, root);
      const auto last = std::ranges::find_last_if(before, [&](ValueId id) { return walk_.computes(id); });
      if (!walk_.computes(root) || walk_.outputs.contains(root) || last.empty() || last.front() != found.link.root)
        return false;
      const Link later = {.original = found.link.original, .root = root};
      return sqnr_at(later, window.plain) > sqnr_at(found.link, window.plain) - kAlikeDb && is_likely(walk_, later);
    };
    const auto next = std::ranges::find_if(window.roots, follows);
    if (next == window.roots.end()) break;
    const std::vector<Tried> tried = try_out(links_for({*next, found.link.original}, window.plain), window);
    const auto best = std::ranges::max_element(tried, {}, [](const Tried& one) { return one.evidence.total; });
    if (best == tried.end() || best->evidence.total < found.evidence.total - 1) break;
    found = *best;
  }
  return found.link;
}

std::optional<Link> Bridges::within(const Link& link) {
  constexpr size_t kMostInner = 4;
  constexpr double kLeastGainDb = 6;
  std::vector<Guess> guesses = guesses_within(walk_, link);
  if (guesses.empty() || runs_ > kMostRuns) return std::nullopt;
  guesses.resize(std::min(guesses.size(), kMostInner));
  std::vector<ValueId> roots = {link.root};
  for (const Guess& guess : guesses) {
    if (!std::ranges::contains(roots, guess.root)) roots.push_back(guess.root);
  }
  const Glimpses plain = walk_.run(walk_.links, roots);
  std::vector<Link> links;
  for (const Guess& guess : guesses) links.append_range(links_for(guess, plain));
  std::optional<Link> best;
  double best_db = std::max(sqnr_at(link, plain) + kLeastGainDb, rounding_db_);
  for (const auto& [inner, glimpses] : std::views::zip(links, run_with_each(links, {link.root}))) {
    if (sqnr_at(link, glimpses) <= best_db) continue;
    best = inner;
    best_db = sqnr_at(link, glimpses) + kLeastGain;
  }
  return best;
}

std::optional<Link> Bridges::near(const Link& doubted, double sqnr_db) {
  const bool is_output = walk_.outputs.contains(doubted.root);
  const bool is_last_resort =
      is_output && guesses_within(walk_, doubted).empty() && moved_borders(walk_, doubted).empty();
  if (runs_ > kMostRuns || is_last_resort)
    return is_output || sqnr_db >= kSureDb ? std::optional(doubted) : std::nullopt;

  // The walk's values hold the errors of earlier links, and these do not.
  const Window window = window_at(doubted.root, 1);
  if (window.plain.contains(doubted.root)) sqnr_db = sqnr_at(doubted, window.plain);
  if (sqnr_db >= rounding_db_) return sqnr_db >= kExactAcrossFormatsDb ? doubted : within(doubted).value_or(doubted);

  std::optional<Tried> of_doubted;
  if (const std::optional<Tried> found = find_healing(doubted, window, of_doubted))
    return last_as_good(narrowed(*found, window), window);
  if (!std::ranges::contains(std::span(window.roots).first(window.guessable), doubted.root)) {
    constexpr size_t kWider = 4;
    const Window wide = window_at(doubted.root, kWider);
    std::optional<Tried> in_wide;
    if (const std::optional<Tried> found = find_healing(doubted, wide, in_wide))
      return last_as_good(narrowed(*found, wide), wide);
  }
  // There may be a second fault right behind it, or too few values to tell.
  const double gain = of_doubted ? of_doubted->evidence.total - window.evidence.total : 0;
  const bool is_plausible = gain > -kLeastGain && (sqnr_db >= kSureDb || is_likely(walk_, doubted));
  return is_output || is_plausible ? std::optional(doubted) : std::nullopt;
}

}  // namespace biopsy::conversion
