#include "pair/guesses.h"

#include <algorithm>
#include <set>

#include "pair/segments.h"

namespace biopsy::conversion {
namespace {

/// What a cone says about where its value may belong.
struct Outline {
  double steps = 0;  ///< Nodes that compute.
  double weights = 0;
  std::set<ValueId> sources;  ///< The original's values that it starts from, before any mere move.
};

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
    if (declared_coding(pair.original.value(source))) outline.sources.insert(pair.original.before_moves(source));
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

std::vector<Guess> guesses_for(const Walk& walk, std::span<const ValueId> roots,
                               const std::function<bool(ValueId)>& is_wanted) {
  std::map<ValueId, Outline> outlines;
  std::vector<Guess> guesses;
  for (const ValueId root : roots) {
    if (!walk.computes(root) || walk.outputs.contains(root)) continue;
    std::optional<Outline> outline;
    for (const ValueId original : walk.likeness.of_size(size_of_root(walk.pair, root))) {
      if (!is_wanted(original)) continue;
      if (!outline) outline = outline_of_root(walk, root);
      if (!outlines.contains(original)) outlines[original] = outline_of_original(walk, original);
      guesses.push_back({root, original, cost_of(*outline, outlines[original])});
    }
  }
  std::ranges::stable_sort(guesses, {}, &Guess::cost);
  return guesses;
}

}  // namespace

std::vector<ValueId> roots_before(const Walk& walk, ValueId root) {
  std::vector<ValueId> roots;
  for (const NodeId node : converted_cone(walk.pair, walk.links, {&root, 1}, Follow::kNumbers).nodes) {
    std::ranges::copy_if(walk.pair.converted.graph().nodes[node].outputs, std::back_inserter(roots),
                         [&](ValueId id) { return id != root && walk.places.contains(id) && walk.is_open(id); });
  }
  std::ranges::sort(roots, {}, [&](ValueId id) { return walk.places.at(id); });
  return roots;
}

std::vector<Guess> guesses_among(const Walk& walk, std::span<const ValueId> roots) {
  return guesses_for(walk, roots, [&](ValueId original) { return can_be_guessed(walk, original); });
}

std::vector<Guess> guesses_within(const Walk& walk, const Link& link) {
  const std::vector<ValueId> within = originals_before(walk, link.original);
  if (within.empty()) return {};
  return guesses_for(walk, roots_before(walk, link.root),
                     [&](ValueId original) { return std::ranges::contains(within, original); });
}

std::vector<Link> moved_borders(const Walk& walk, const Link& link) {
  constexpr double kMostBounds = 2;
  const Pair& pair = walk.pair;
  std::vector<Link> moved;
  if (outline_of_root(walk, link.root).steps >= outline_of_original(walk, link.original).steps) return moved;
  const std::vector<ValueId> border = converted_cone(pair, walk.links, {&link.root, 1}, Follow::kNumbers).border;
  for (const ValueId original : originals_before(walk, link.original)) {
    const Outline outline = outline_of_original(walk, original);
    if (outline.steps != 1 || outline.weights > kMostBounds || outline.sources.size() != 1) continue;
    for (const ValueId entry : border) {
      Link earlier = walk.links.at(pair.families.root(entry));
      const bool is_its_operand = earlier.original == *outline.sources.begin() && walk.places.contains(earlier.root) &&
                                  !walk.outputs.contains(earlier.root);
      if (!is_its_operand ||
          pair.original.first_tensor(original)->shape != pair.original.first_tensor(earlier.original)->shape)
        continue;
      earlier.original = original;
      moved.push_back(earlier);
    }
  }
  return moved;
}

bool is_likely(const Walk& walk, const Link& link) {
  // A normalisation that is written out, against one that is a single node.
  constexpr double kMostSteps = 12;
  const Outline converted = outline_of_root(walk, link.root);
  const Outline original = outline_of_original(walk, link.original);
  return converted.sources == original.sources && cost_of(converted, original) <= kMostSteps;
}

}  // namespace biopsy::conversion
