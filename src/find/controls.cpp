#include "find/controls.h"

#include <array>
#include <set>

#include "anonymize/names.h"
#include "base/error.h"
#include "base/text.h"
#include "exec/inputs.h"
#include "find/parts.h"
#include "find/stock_models.h"
#include "graph/cut.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

/// A noisy check must not be refused for one stray failure.
constexpr uint64_t kTimes = 3;

constexpr std::string_view kAdvice =
    "Each model that the search tries has other inputs, with other names and shapes. Let the command read them from "
    "{inputs}, an .npz file by name, or narrow it with --fail-regex or --fail-code.";

std::set<std::string> operator_set(const Graph& graph) {
  std::set<std::string> operators;
  for (const Node& node : graph.nodes) {
    if (!graph.is_constant(node)) operators.insert(graph.op_of(node));
  }
  return operators;
}

bool has_any(const Graph& graph, const std::set<std::string>& operators) {
  return std::ranges::any_of(operator_set(graph), [&](const std::string& op) { return operators.contains(op); });
}

/// A model that hands its inputs through.
Case without_nodes(const Case& subject) {
  return subject.with(cut(Dataflow(subject.graph), {.outputs = subject.graph.required_inputs()}));
}

Case renamed(Case subject) {
  Renamer renamer(NamingMethod::kTag, 0);
  rename_all(subject.graph, renamer);
  return subject;
}

/// The model's first node of each operator by itself, but none of the `accused` ones.
std::vector<Case> other_nodes(const Case& whole, std::set<std::string> accused) {
  constexpr size_t kEnough = 3;
  constexpr size_t kMostHelpers = 8;
  const Dataflow flow(whole.graph);
  const std::set<std::string> excluded = accused;
  std::vector<Case> cases;
  for (const NodeId id : running_order(flow)) {
    const Node& node = whole.graph.nodes[id];
    if (cases.size() == kEnough || !accused.insert(whole.graph.op_of(node)).second) continue;
    std::optional<Case> single = moves::keep_nodes(whole, flow, {&node.key, 1}, {}, 0);
    if (single && single->graph.node_count() <= kMostHelpers && !has_any(single->graph, excluded)) {
      cases.push_back(std::move(*single));
    }
  }
  return cases;
}

/// Those of the side's format that have no accused operator; all, if each has.
std::vector<Case> innocent_models(Executor& executor, const Case& whole, const std::set<std::string>& accused) {
  std::vector<Case> cases;
  for (Graph& model : stock_models(executor, "innocent", *whole.graph.format)) {
    Case& stock = cases.emplace_back(std::move(model), Recording{}, whole.runner);
    complete_inputs(stock.graph, stock.values, 0);
  }
  const auto is_accused = [&](const Case& stock) { return has_any(stock.graph, accused); };
  if (!std::ranges::all_of(cases, is_accused)) std::erase_if(cases, is_accused);
  return cases;
}

/// Some tools refuse an empty model, and every operator of a small model may be at fault.
bool fails_on_several_operators(Search& search) {
  const std::vector<Case> singles = other_nodes(search.base(), {});
  return singles.size() > 1 &&
         std::ranges::all_of(singles, [&](const Case& single) { return search.shows_failure(renamed(single)); });
}

[[noreturn]] void refuse_side(Checker& checker, const std::string& reason) {
  checker.take_back_since(Verdict::kPass);
  throw MachineFault(reason);
}

}  // namespace

void control_runner(Checker& checker, const Question& accused, const Case& whole) {
  using enum Failure::Kind;
  const auto is_sought = [&](Failure::Kind kind) { return accused.seeks(kind); };
  if (whole.runner.is_command() || std::ranges::none_of(std::array{kCrash, kError, kHang, kMemory}, is_sought)) return;
  if (accused.sought.signature == to_string(kMemory)) return;  // A ratio has its reference for a control.
  checker.set_stage("trying the runner on an innocent model");
  const std::set<std::string> operators = operator_set(accused.subject.graph);
  std::optional<Failure> alike;
  // One that fails in another way settles nothing: a runtime need not have every operator.
  const auto passes = [&](const Case& innocent, bool may_name_operator) {
    Question control = {innocent, NoOracle{}, accused.sought, accused.timeout};
    control.timeout.early_stop.reset();
    control.sought.inputs = Sought::Inputs::kAny;
    const Judgement seen = checker.ask_afresh(control);
    const auto gist = [&](const std::string& signature) {
      std::vector<std::string> words = split(signature, " ");
      std::erase_if(
          words, [&](const std::string& word) { return operators.contains(word) || has_any(innocent.graph, {word}); });
      return words;
    };
    if (seen.is_same() ||
        (may_name_operator && seen.failure && gist(seen.signature) == gist(accused.sought.signature))) {
      alike = seen.failure;
    }
    return seen.verdict == Verdict::kPass;
  };
  for (const Case& stock : innocent_models(checker.executor(), whole, operators)) {
    if (passes(stock, /*may_name_operator=*/false)) return;
  }
  if (!alike) {
    const bool is_all_accused = accused.subject.graph.node_count() == whole.graph.node_count();
    std::vector<Case> others = other_nodes(whole, is_all_accused ? std::set<std::string>{} : operators);
    if (others.size() < 2 || is_all_accused) others.push_back(without_nodes(whole));
    if (std::ranges::any_of(others, [&](const Case& other) { return passes(other, /*may_name_operator=*/true); }))
      return;
  }
  if (!alike) return;
  refuse_side(checker, fmt::format("runner {} {} on an innocent model too, so the fault lies with the runner, its "
                                   "installation or its device, and not with this model. Mend that first.\n{}",
                                   quote(whole.runner.to_string()), describe(*alike), indented(alike->message)));
}

void control_command(Search& search) {
  if (search.best().graph.required_inputs().empty()) return;
  search.set_stage("trying the check on an innocent model");
  const Case empty = without_nodes(search.best());
  if (!search.shows_failure(renamed(empty), kTimes)) return;
  if (!search.shows_failure(empty, kTimes)) {
    refuse_side(search, fmt::format("the check command fails on an innocent model as soon as its inputs have other "
                                    "names, so it would take any cut for the bug. {}",
                                    kAdvice));
  }
  if (fails_on_several_operators(search)) {
    refuse_side(search, fmt::format("the check command fails in the same way on every model that it is given, even an "
                                    "empty one, so it says nothing about this one. Run it by hand on a good model. {}",
                                    kAdvice));
  }
}

void control_command_again(Search& search) {
  const Case& first = search.first();
  if (search.best().graph.required_inputs().empty() || first.graph.required_inputs().empty()) return;
  search.set_stage("trying the check on an innocent model");
  // The journal knows whether the command refuses any model without nodes.
  if (search.shows_failure(renamed(without_nodes(first)), kTimes)) return;
  if (search.shows_failure(without_nodes(search.best()), kTimes)) {
    refuse_side(search, fmt::format("the check command also fails on a model that has the reduced one's inputs and no "
                                    "nodes, so the search has followed that and not the bug. If the command was out of "
                                    "order, go on with --resume. {}",
                                    kAdvice));
  }
}

}  // namespace biopsy
