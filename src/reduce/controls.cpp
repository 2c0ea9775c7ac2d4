#include "reduce/controls.h"

#include <set>

#include "anonymize/names.h"
#include "base/error.h"
#include "graph/cut.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

/// A noisy check must not be refused for one stray failure.
constexpr uint64_t kTimes = 3;

constexpr std::string_view kAdvice =
    "Each model that the search tries has other inputs, with other names and shapes. Let the command read them from "
    "{inputs}, an .npz file by name, or narrow it with --fail-regex or --fail-code.";

/// A model that hands its inputs through.
Case without_nodes(const Case& subject) {
  return subject.with(cut(Dataflow(subject.graph), {.outputs = subject.graph.required_inputs()}));
}

Case renamed(Case subject) {
  Renamer renamer(NamingMethod::kTag, 0);
  rename_all(subject.graph, renamer);
  return subject;
}

/// Some tools refuse an empty model, and every operator of a small model may be at fault.
bool fails_on_several_operators(Search& search) {
  constexpr size_t kEnoughTypes = 3;
  const Graph& graph = search.base().graph;
  std::set<std::string> types;
  for (const NodeId id : graph.main().nodes) {
    const Node& node = graph.nodes[id];
    if (graph.is_constant(node) || types.size() == kEnoughTypes || !types.insert(graph.op_of(node)).second) continue;
    const auto single = moves::keep_nodes(search, {&node.key, 1});
    if (single && !search.shows_failure(renamed(*single))) return false;
  }
  return types.size() > 1;
}

}  // namespace

bool run_opening_control(Search& search) {
  if (search.best().graph.required_inputs().empty()) return false;
  search.set_stage("trying the check on an innocent model");
  const Case empty = without_nodes(search.best());
  if (!search.shows_failure(renamed(empty), kTimes)) return true;
  if (!search.shows_failure(empty, kTimes)) {
    fail(
        "the check command fails on an innocent model as soon as its inputs have other names, so it would take any cut "
        "for the bug. {}",
        kAdvice);
  }
  if (fails_on_several_operators(search)) {
    fail(
        "the check command fails in the same way on every model that it is given, even an empty one, so it says "
        "nothing about this one. Run it by hand on a good model. {}",
        kAdvice);
  }
  return false;
}

void run_closing_control(Search& search) {
  if (search.best().graph.required_inputs().empty()) return;
  search.set_stage("trying the check on an innocent model");
  if (search.shows_failure(without_nodes(search.best()), kTimes)) {
    fail(
        "the check command also fails on a model that has the reduced one's inputs and no nodes, so the search has "
        "followed that and not the bug. {}",
        kAdvice);
  }
}

}  // namespace biopsy
