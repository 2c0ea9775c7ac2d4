#include "find/profile.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <set>

#include "base/hash.h"
#include "cut/piece.h"
#include "find/parts.h"
#include "graph/fingerprint.h"
#include "graph/print.h"
#include "pieces/fused.h"

namespace biopsy {
namespace {

/// Those results that both sides still compute, so a fusion that one of them has lost stays in one piece.
Kernels kernels_of_both(Executor& executor, const Question& whole) {
  Kernels shared;
  for (const Side* side : {&whole.subject.runner, whole.other_side()}) {
    if (!side->converters.empty()) continue;  // It would tell of another model.
    const Outcome outcome =
        executor.run(whole.subject.on(*side), {.timeout_seconds = whole.timeout.seconds, .wants_kernels = true});
    const Kernels own(outcome.kernels.begin(), outcome.kernels.end());
    if (shared.empty()) shared = own;
    if (!own.empty()) std::erase_if(shared, [&](const auto& entry) { return !own.contains(entry.first); });
  }
  return shared;
}

/// A group that is too large for one kernel only shows that the runtime has renamed its values.
std::vector<FusedGroup> split_unless_fused(const Graph& graph, std::vector<FusedGroup> groups) {
  constexpr size_t kMostFused = 64;
  std::vector<FusedGroup> result;
  std::set<NodeId> singles;
  for (FusedGroup& group : groups) {
    if (!group.kernel.empty() && group.nodes.size() <= kMostFused) {
      result.push_back(std::move(group));
    } else {
      singles.insert_range(group.nodes);
    }
  }
  for (const NodeId id : singles) result.push_back({{id}, graph.op_of(graph.nodes[id])});
  return result;
}

/// Equal for parts that do the same work. Denormal numbers take most processors many times as long.
uint64_t kind_of_work(const Case& part) {
  constexpr uint64_t kLookedAt = 4096;
  const auto has_denormals = [](const Value& value, const Tensor& data) {
    const auto is_denormal = [](double number) { return number != 0 && std::abs(number) < FLT_MIN; };
    return value.type.dtype == DType::kFloat32 && std::ranges::any_of(data.numbers(0, kLookedAt), is_denormal);
  };
  uint64_t hash = structure_fingerprint(part.graph);
  for (const Value& value : part.graph.values) {
    const std::optional<Datum> known = known_value(value, part.values);
    if (!known || known->kind != Datum::Kind::kTensor) continue;
    hash = combine(combine(hash, known->tensor.count()), has_denormals(value, known->tensor) ? 1 : 0);
  }
  return hash;
}

ProfiledKernel unmeasured(const Graph& graph, const FusedGroup& group, Question question) {
  ProfiledKernel kernel = {.costs = {.kernel = group.kernel, .count = 1}, .question = std::move(question)};
  for (const NodeId id : group.nodes) {
    const Node& node = graph.nodes[id];
    kernel.nodes.push_back(node.key);
    kernel.costs.nodes.push_back(describe(graph, node));
  }
  return kernel;
}

}  // namespace

std::vector<ProfiledKernel> profile(Checker& checker, const Question& whole) {
  checker.set_stage("profiling");
  Case recorded = whole.subject.with(whole.subject.graph);
  refresh(recorded, checker.recorder());
  const Graph& graph = recorded.graph;
  const Dataflow flow(graph);
  std::vector<FusedGroup> groups = fused_groups(flow, kernels_of_both(checker.executor(), whole));
  if (groups.empty()) groups.push_back({running_order(flow)});
  groups = split_unless_fused(graph, std::move(groups));

  std::vector<ProfiledKernel> kernels;
  std::map<uint64_t, size_t> places;
  for (const FusedGroup& group : groups) {
    if (obstacle_to_piece(flow, group.nodes.back())) continue;
    Case part = recorded.with(cut_group(flow, group.nodes));
    if (!part.is_fed() || untyped_inputs(part.graph)) continue;
    const auto [place, is_new] = places.try_emplace(kind_of_work(part), kernels.size());
    if (is_new) {
      kernels.push_back(unmeasured(graph, group, whole.about(std::move(part))));
    } else {
      ++kernels[place->second].costs.count;
    }
  }
  for (ProfiledKernel& kernel : kernels) {
    Question hasty = kernel.question;
    std::get<CostRatio>(hasty.oracle).is_hasty = true;
    const Judgement seen = Trial(checker.executor(), std::move(hasty)).run();
    if (!seen.reference_ran || (seen.failure && !is_cost(*seen.failure))) continue;
    kernel.costs.runner = seen.costs;
    kernel.costs.reference = seen.reference_costs;
    if (seen.failure) kernel.past = seen.failure->kind;
  }
  std::erase_if(kernels, [](const ProfiledKernel& kernel) { return kernel.costs.runner.run_seconds == 0; });
  checker.count_check();
  return kernels;
}

}  // namespace biopsy
