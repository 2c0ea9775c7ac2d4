#include "pair/bridges.h"

#include <algorithm>

#include "pair/segments.h"

namespace biopsy::conversion {
namespace {

/// The values that are looked at behind a guess: about one block of a transformer, with its reshapes.
constexpr size_t kWindow = 64;
/// A guess further into the window would have too few values behind it.
constexpr size_t kFurthestGuess = 48;
constexpr size_t kMostGuesses = 24;
/// For two models that have little to do with each other. One fault takes 2 to 30 runs.
constexpr size_t kMostRuns = 400;
/// Evidence that differs by less is a matter of which numbers were looked at.
constexpr double kLeastGain = 3;

/// What a cone says about where its value may belong.
struct Outline {
  double steps = 0;  ///< Nodes that compute.
  double weights = 0;
  std::set<ValueId> sources;  ///< The original's values that it starts from, before any mere move.
};

ValueId before_moves(const Pair::Member& side, ValueId value) {
  while (side.only_moves(value)) value = side.moved_operand(value);
  return value;
}

Outline outline_of(const Pair& pair, const Pair::Member& side, const Cone& whole, const std::vector<ValueId>& sources) {
  Outline outline;
  for (const NodeId node : whole.nodes) {
    const ValueId result = side.graph().nodes[node].output(0);
    if (side.is_varying(result) && !side.only_moves(result)) ++outline.steps;
  }
  for (const ValueId id : constants_of(side.graph(), whole.nodes)) {
    outline.weights += static_cast<double>(side.value(id).data->count());
  }
  for (const ValueId source : sources) {
    if (declared_coding(pair.original.value(source))) outline.sources.insert(before_moves(pair.original, source));
  }
  return outline;
}

Outline outline_of_root(const Walk& walk, ValueId root) {
  const Pair& pair = walk.pair;
  std::vector<ValueId> sources = converted_cone(pair, walk.links, {&root, 1}, Follow::kNumbers).border;
  for (ValueId& source : sources) source = walk.links.original_of(pair.families.root(source));
  return outline_of(pair, pair.converted, converted_cone(pair, walk.links, {&root, 1}, Follow::kEverything), sources);
}

Outline outline_of_original(const Walk& walk, ValueId value) {
  const Pair& pair = walk.pair;
  return outline_of(pair, pair.original, original_cone(pair, walk.links, {&value, 1}, Follow::kEverything),
                    original_cone(pair, walk.links, {&value, 1}, Follow::kNumbers).border);
}

/// A converter splits or fuses a few nodes at a time, and keeps their weights and their operands.
double cost_of(const Outline& converted, const Outline& original) {
  constexpr double kFewWeights = 256;
  constexpr double kPenalty = 6;
  const auto [fewer, more] = std::minmax(converted.weights, original.weights);
  double cost = std::max(converted.steps, 1.0) * std::max(original.steps, 1.0);
  if (more + kFewWeights > 2 * (fewer + kFewWeights)) cost *= kPenalty;
  if (converted.sources != original.sources) cost *= kPenalty;
  return cost;
}

uint64_t size_of_root(const Pair& pair, ValueId root) {
  return pair.converted.first_tensor(pair.families.face(root))->count();
}

/// The open roots in the cone of this one, in running order.
std::vector<ValueId> roots_before(const Walk& walk, ValueId root) {
  std::vector<ValueId> roots;
  for (const NodeId node : converted_cone(walk.pair, walk.links, {&root, 1}, Follow::kNumbers).nodes) {
    std::ranges::copy_if(walk.pair.converted.graph().nodes[node].outputs, std::back_inserter(roots),
                         [&](ValueId id) { return id != root && walk.places.contains(id) && walk.is_open(id); });
  }
  std::ranges::sort(roots, {}, [&](ValueId id) { return walk.places.at(id); });
  return roots;
}

bool can_be_guessed(const Walk& walk, ValueId original) {
  const Pair::Member& side = walk.pair.original;
  return side.is_activation(original) && walk.is_free(original) && !side.only_moves(original);
}

std::vector<ValueId> originals_before(const Walk& walk, ValueId value) {
  std::vector<ValueId> values;
  for (const NodeId node : original_cone(walk.pair, walk.links, {&value, 1}, Follow::kNumbers).nodes) {
    std::ranges::copy_if(walk.pair.original.graph().nodes[node].outputs, std::back_inserter(values),
                         [&](ValueId id) { return id != value && can_be_guessed(walk, id); });
  }
  return values;
}

}  // namespace

bool Bridges::may_split(const Link& link) const {
  const std::vector<ValueId> originals = originals_before(walk_, link.original);
  return !originals.empty() && std::ranges::any_of(roots_before(walk_, link.root), [&](ValueId root) {
    const auto size_of = [&](ValueId id) { return walk_.pair.original.first_tensor(id)->count(); };
    return walk_.computes(root) && std::ranges::contains(originals, size_of_root(walk_.pair, root), size_of);
  });
}

std::vector<ValueId> Bridges::window_for(ValueId root) const {
  std::vector<ValueId> window = roots_before(walk_, root);
  window.append_range(walk_.open_roots(walk_.places.at(root), kWindow));
  window.resize(std::min(window.size(), kWindow));
  return window;
}

/// Where the doubted link `is_close`, it is right, and the question is only whether there is one within it.
std::vector<Bridges::Guess> Bridges::guesses_for(const Link& doubted, const std::vector<ValueId>& window,
                                                 bool is_close) const {
  const std::vector<ValueId> within = originals_before(walk_, doubted.original);
  std::map<ValueId, Outline> outlines;
  std::vector<Guess> guesses;
  for (const ValueId root : window | std::views::take(kFurthestGuess)) {
    const size_t place = walk_.places.at(root);
    const size_t doubted_place = walk_.places.at(doubted.root);
    if (root != doubted.root && (!walk_.computes(root) || walk_.outputs.contains(root))) continue;
    const Outline outline = outline_of_root(walk_, root);
    for (const ValueId original : walk_.likeness.of_size(size_of_root(walk_.pair, root))) {
      // A later value may be the true partner, as the sum with a bias is where the product was taken for it.
      const bool is_rival =
          original == doubted.original && (root == doubted.root || (!is_close && walk_.is_free(original)));
      const bool is_inner = place < doubted_place && can_be_guessed(walk_, original) &&
                            (!is_close || std::ranges::contains(within, original));
      if (!(is_rival || is_inner) || refuted_.contains({root, original})) continue;
      if (!outlines.contains(original)) outlines[original] = outline_of_original(walk_, original);
      guesses.push_back({root, original, cost_of(outline, outlines[original])});
    }
  }
  std::ranges::stable_sort(guesses, {}, &Guess::cost);
  size_t kept = 0;
  std::erase_if(guesses, [&](const Guess& guess) {
    return guess.root != doubted.root && ++kept > (is_close ? kMostGuesses / 4 : kMostGuesses);
  });
  return guesses;
}

/// In the order that the data shows, or else in the likeliest few.
std::vector<Link> Bridges::links_for(const Guess& guess, const Glimpse& glimpse) {
  constexpr size_t kMostOrders = 2;
  if (walk_.pair.original.first_tensor(guess.original)->count() != element_count(glimpse.shape)) return {};
  const Resemblance best = walk_.likeness.to(guess.original, glimpse);
  std::vector<Reordering> orders = walk_.likeness.orders(guess.original, glimpse.shape);
  if (best.sqnr_db >= kAlikeDb) orders = {*best.order};
  // The same axes as elsewhere in the model come first, and a mere reshape to other sizes last.
  std::ranges::stable_sort(orders, std::greater(), [&](const Reordering& order) {
    const auto is_alike = [&](const Link& link) {
      return link.order.axes == order.axes && squeezed(link.order.from).size() == squeezed(order.from).size();
    };
    const bool keeps_sizes = squeezed(permuted(order.view, order.axes)) == squeezed(order.to);
    return std::pair(keeps_sizes, std::ranges::count_if(walk_.links.all(), is_alike));
  });
  std::vector<Link> links;
  for (const Reordering& order : orders | std::views::take(kMostOrders)) {
    links.push_back({.original = guess.original, .root = guess.root, .order = order});
  }
  return links;
}

Bridges::Evidence Bridges::evidence_in(const Glimpses& glimpses, const Resemblance& linked) {
  std::map<ValueId, double> weights;
  for (const auto& [root, glimpse] : glimpses) {
    if (!walk_.computes(root) && !walk_.outputs.contains(root)) continue;
    const Resemblance found = walk_.closest(glimpse);
    if (found.original == kNone || found.original == linked.original || !walk_.is_unlinked(found.original)) continue;
    // A copy of the value that was fed in proves nothing.
    const ValueId source = before_moves(walk_.pair.original, found.original);
    if (source != linked.original && walk_.is_unlinked(source))
      weights[source] = std::max(weights[source], found.weight());
  }
  Evidence evidence = {.total = linked.weight()};
  for (const auto& [original, weight] : weights) {
    evidence.total += weight;
    if (weight >= kExactAcrossFormatsDb) evidence.exact.insert(original);
  }
  return evidence;
}

std::vector<Bridges::Tried> Bridges::try_out(const std::vector<Link>& links, const std::vector<ValueId>& window,
                                             const Glimpses& plain) {
  std::vector<Glimpses> results(links.size());
  runs_ += links.size();
  walk_.pair.checker.in_parallel(links.size(), [&](size_t i) {
    Links bridged = walk_.links;
    bridged.add(links[i]);
    std::vector<ValueId> others = window;
    std::erase(others, links[i].root);
    results[i] = walk_.run(bridged, others);
  });
  std::vector<Tried> tried;
  for (const auto& [link, glimpses] : std::views::zip(links, results)) {
    tried.push_back({link, evidence_in(glimpses, walk_.likeness.to(link.original, plain.at(link.root)))});
  }
  return tried;
}

std::vector<Bridges::Tried> Bridges::try_until_healed(const std::vector<Guess>& guesses,
                                                      const std::vector<ValueId>& window, const Glimpses& plain,
                                                      const Evidence& without) {
  const auto heals = [&](const Tried& one) {
    return one.evidence.total > without.total && one.evidence.exact.size() > without.exact.size();
  };
  std::vector<Tried> tried;
  std::vector<Link> next;
  for (const Guess& guess : guesses) {
    if (plain.contains(guess.root)) next.append_range(links_for(guess, plain.at(guess.root)));
    if (next.size() < 2 && &guess != &guesses.back()) continue;
    tried.append_range(try_out(std::exchange(next, {}), window, plain));
    if (std::ranges::any_of(tried, heals) || runs_ > kMostRuns) break;
  }
  return tried;
}

std::optional<Link> Bridges::choose(const Link& doubted, double sqnr_db, double rounding_db) {
  // Values that are this close belong together, whatever leads to them.
  constexpr double kSureDb = 20;
  const bool is_output = walk_.outputs.contains(doubted.root);
  const bool is_plausible =
      is_output || sqnr_db >= std::min(kSureDb, rounding_db) ||
      outline_of_root(walk_, doubted.root).sources == outline_of_original(walk_, doubted.original).sources;
  const std::optional<Link> fallback = is_plausible ? std::optional(doubted) : std::nullopt;
  if (runs_ > kMostRuns || (is_output && !may_split(doubted))) return fallback;

  // The walk's values hold the errors of earlier links, and these do not.
  const std::vector<ValueId> window = window_for(doubted.root);
  const Glimpses plain = walk_.run(walk_.links, window);
  ++runs_;
  if (!is_output && plain.contains(doubted.root) &&
      element_count(plain.at(doubted.root).shape) == element_count(doubted.order.from)) {
    sqnr_db = walk_.likeness.to(doubted.original, plain.at(doubted.root)).sqnr_db;
    if (sqnr_db >= kExactAcrossFormatsDb || (sqnr_db >= rounding_db && !may_split(doubted))) return doubted;
  }

  const Evidence without = evidence_in(plain, {});
  const std::vector<Guess> guesses = guesses_for(doubted, window, sqnr_db >= rounding_db);
  const std::vector<Tried> tried = try_until_healed(guesses, window, plain, without);
  const Tried* best = nullptr;
  for (const Tried& one : tried) {
    if (one.evidence.total > (best != nullptr ? best->evidence : without).total + kLeastGain) best = &one;
  }
  if (best != nullptr && best->link.root != doubted.root) {
    if (walk_.places.at(best->link.root) < walk_.places.at(doubted.root)) return best->link;
    return is_output ? fallback : std::nullopt;
  }
  if (best != nullptr) return doubted;
  bool does_harm = false;
  for (const Tried& one : tried) {
    refuted_.emplace(one.link.root, one.link.original);
    does_harm |= one.link.root == doubted.root && one.evidence.total < without.total - kLeastGain;
  }
  return does_harm && !is_output ? std::nullopt : fallback;
}

}  // namespace biopsy::conversion
