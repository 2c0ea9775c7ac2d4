#include "reduce/preflight.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "graph/cut.h"
#include "reduce/passes/passes.h"

namespace biopsy {
namespace {

/// A failure that shows one time in two is missed once in 32 searches.
constexpr uint64_t kFirstTries = 5;
constexpr int kRunsForRate = 20;

/// Tries each entry point by itself, then the whole file as biopsy writes it. False if none shows the failure.
bool adopt_rewritten(Search& search) {
  const Candidate original = search.best();
  const Dataflow flow(original.graph);
  const std::vector<RegionId> entries = flow.entry_points();
  const auto entry_alone = [&](size_t i) {
    return make_candidate(cut(flow, whole_region(original.graph, entries[i])), original.values, search.recorder().seed);
  };
  if (!search.first_accepted(entries.size(), entry_alone) && !search.accepts(original)) return false;
  Candidate best = search.best();
  best.stale = true;
  search.set_best(std::move(best));
  return true;
}

/// Whether a model with no nodes fails too, and so do single nodes of different types.
bool fails_on_anything(Search& search) {
  const Dataflow& flow = search.flow();
  const Graph& graph = flow.graph();
  const std::vector<ValueId> inputs = graph.required_inputs();
  if (inputs.empty()) return false;
  const auto empty =
      make_candidate(cut(flow, {.outputs = std::vector{inputs[0]}}), search.best().values, search.recorder().seed);
  if (!empty || !search.shows_failure(*empty)) return false;
  // Some tools refuse an empty model, and every operator of a small model may be at fault.
  constexpr size_t kEnoughTypes = 3;
  std::set<std::string> types;
  for (const NodeId id : graph.main().nodes) {
    const Node& node = graph.nodes[id];
    if (graph.is_constant(node) || types.size() == kEnoughTypes || !types.insert(graph.op_of(node)).second) continue;
    const auto single = passes::keep_nodes(search, {&node.key, 1});
    if (single && !search.shows_failure(*single)) return false;
  }
  return types.size() > 1;
}

}  // namespace

bool detect_flakiness(Search& search, int rechecks) {
  if (search.failure_rate() < 1 || (rechecks > 0 && search.count_failures_of_best(rechecks) == rechecks)) return false;
  const int failures = std::clamp(search.count_failures_of_best(kRunsForRate), 1, kRunsForRate - 1);
  search.expect_failure_rate(static_cast<double>(failures) / kRunsForRate);
  return true;
}

std::expected<Observation, NothingToReduce> preflight(Search& search, const Graph& original, const Path& model,
                                                      const std::vector<Recording>& samples, const Path& scratch) {
  search.set_stage("confirming the failure");
  const Path inputs = inputs_file(scratch);
  Observation first;
  Candidate candidate = {.graph = original};
  const auto observe = [&](uint64_t repeat) { return search.observe_file(candidate, model, inputs, repeat); };
  uint64_t tries = 0;
  for (; !first.failure && tries < std::max<uint64_t>(kFirstTries, samples.size()); ++tries) {
    candidate.values = samples[tries % samples.size()];
    write_inputs(candidate, scratch);
    first = observe(tries);
  }
  if (!first.failure) return std::unexpected(NothingToReduce{.remark = first.remark});
  search.start(candidate, first);

  const auto count_failures = [&] {
    int failures = 0;
    for (int run = 0; run < kRunsForRate; ++run) failures += search.is_target(observe(tries + run)) ? 1 : 0;
    return failures;
  };
  const bool passed_before = tries > samples.size();
  if (passed_before || !search.is_target(observe(tries)) || !adopt_rewritten(search)) {
    const int failures = count_failures();
    if (failures == 0) return std::unexpected(NothingToReduce{.remark = "it failed once, but never again"});
    if (failures < kRunsForRate) search.expect_failure_rate(static_cast<double>(failures) / kRunsForRate);
  }
  if (search.acceptances() == 0 && !adopt_rewritten(search)) {
    return std::unexpected(NothingToReduce{.file_fails = true});
  }
  if (first.failure->kind == Failure::Kind::kCheck && fails_on_anything(search)) {
    fail(
        "the check command fails in the same way on every model that it is given, even an empty one, so it says "
        "nothing about this one. Run it by hand on a good model, or narrow it with --fail-regex or --fail-code.");
  }
  return first;
}

}  // namespace biopsy
