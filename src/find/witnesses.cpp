#include "find/witnesses.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "exec/converters.h"
#include "exec/environments.h"
#include "find/probes.h"

namespace biopsy {
bool Witness::start() {
  if (const Start start = std::exchange(start_, nullptr)) {
    try {
      side_ = start();
    } catch (const MachineFault&) {
      throw;
    } catch (const Error&) {
      if (is_named_ && !is_optional) throw;
      return false;
    }
    operators_ = executor_->start(side_).operators;
    has_started_ = true;
  }
  return has_started_;
}

Trust Witness::trust_in(const Graph& graph, const Node& node) const {
  if (!operators_.empty() && node.callee == kNone && !operators_.contains(node.op)) return Trust::kNone;
  const Trust trust = side_.builtin ? graph.format->trust_in(side_.to_string(), node) : Trust::kNone;
  return is_named_ ? std::max(trust, Trust::kHint) : trust;
}

Trust Witness::trust_in(const Graph& graph) const {
  Trust least = Trust::kSpecified;
  for (const Node& node : graph.nodes) {
    if (!graph.is_constant(node)) least = std::min(least, trust_in(graph, node));
  }
  return least;
}

Witnesses::Witnesses(Executor& executor, const Side& runner, const Graph& model, const WitnessOptions& options,
                     double timeout_seconds)
    : executor_(&executor), model_(&model), runner_(runner), options_(options) {
  const auto with_precision = [&executor, &model, timeout_seconds](Side side) {
    side.precision = learn_precision(executor, side, model, timeout_seconds);
    return side;
  };
  if (runner.is_command()) {
    if (!options.named.empty()) fail("--check decides by itself, so --witness does not go with it.");
    return;
  }
  std::vector<Side> named;
  for (const std::string& text : options.named) {
    if (text.empty()) fail("--witness needs a runner, such as openvino or PATH.py.");
    const Side side = Side::parse(text, *model.format);
    executor.start(side);
    if (!std::ranges::contains(named, side.identity(), &Side::identity)) named.push_back(side);
  }
  for (const StandingWitness& standing : model.format->witnesses()) {
    const Side side = Side::parse(std::string(standing.runner), *model.format);
    const bool is_named = std::erase_if(named, [&](const Side& one) { return one.identity() == side.identity(); }) > 0;
    const auto start = [=, &executor] {
      return with_precision(is_named ? side
                                     : start_beside(executor, runner.via.empty() ? runner.python : side.python, side));
    };
    all_.emplace_back(executor, side, start, is_named);
  }
  for (const Side& side : named) all_.emplace_back(executor, side, std::bind_front(with_precision, side), true);
  if (!options.versions || !runner.converters.empty()) return;
  const ReleaseRange range = ReleaseRange::parse(*options.versions);
  if (!runner.via.empty())
    fail("--versions installs releases on this machine, so it does not go with --via. Run the command over there.");
  const auto install_newest = [=, &executor] {
    Environments environments(executor, runner.part(std::nullopt), executor.variations(runner));
    return with_precision(environments.install(environments.releases(range, /*most=*/1).back()));
  };
  all_.emplace_back(executor, runner, install_newest, true);
}

const Witness* Witnesses::find(const Side& side) const {
  const auto found = std::ranges::find_if(
      all_, [&](const Witness& one) { return one.has_started() && one.side().identity() == side.identity(); });
  return found != all_.end() ? &*found : nullptr;
}

void Witnesses::make_newest_release_optional() {
  if (options_.versions && runner_.converters.empty() && !all_.empty()) all_.back().is_optional = true;
}

void Witnesses::warm_up() {
  if (warming_up_.valid() || all_.empty() || all_[0].has_started() || all_[0].is_named()) return;
  // What goes wrong here shows again when it is needed.
  warming_up_ = std::async(std::launch::async, [&executor = *executor_, runner = runner_, first = all_[0].side()] {
    start_beside(executor, runner.via.empty() ? runner.python : first.python, first);
  });
}

bool Witnesses::share_kernels(const Side& first, const Side& second, const Graph& graph, const Node* node) const {
  if (node == nullptr) {
    return std::ranges::any_of(graph.nodes, [&](const Node& one) {
      return !graph.is_constant(one) && share_kernels(first, second, graph, &one);
    });
  }
  const auto kernels_of = [&](const Side& side) {
    if (side.builtin) return graph.format->kernels_behind(side.part(std::nullopt).to_string(), *node);
    // A user's own runner may say which runtime it wraps.
    Names kernels = {std::filesystem::absolute(side.name).lexically_normal()};
    const std::string runtime = executor_->start(side).runtime;
    if (runtime != kUnnamedRuntime) kernels.push_back(runtime.substr(0, runtime.find(' ')));
    return kernels;
  };
  const Names own = kernels_of(first);
  return std::ranges::any_of(kernels_of(second),
                             [&](const std::string& one) { return std::ranges::contains(own, one); });
}

void Witnesses::advise(Coverage& coverage, const std::string& command) const {
  if (coverage.unwitnessed.empty()) return;
  const Graph& graph = *model_;
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes) {
    if (std::ranges::contains(coverage.unwitnessed, graph.op_of(node), &Coverage::Operator::op)) nodes.push_back(&node);
  }
  const std::string again = command.empty() ? "the same command with" : command;
  for (const Witness& witness : all_) {
    const Side& side = witness.side();
    const auto could_judge = [&](const Node* node) {
      // Other runtimes seldom have the operators of another domain.
      return node->domain.empty() && witness.trust_in(graph, *node) != Trust::kNone &&
             !share_kernels(side, runner_, graph, node);
    };
    if (witness.is_named() || witness.was_asked || std::ranges::none_of(nodes, could_judge)) continue;
    coverage.witness_command = fmt::format("{} --witness {}", again, side.to_string());
    try {
      executor_->start(side);
    } catch (const Error&) {
      coverage.witness_command.insert(0, fmt::format("{} -m pip install {} && ", side.python, side.builtin->package));
    }
    return;
  }
  const auto is_public = [&](const Node* node) { return graph.format->is_public_domain(node->domain); };
  const bool has_releases = runner_.builtin && runner_.via.empty() && !options_.versions;
  coverage.witness_command =
      again + (has_releases && std::ranges::any_of(nodes, is_public) ? " --versions" : " --witness RUNNER.py");
}

bool is_interpreter(const Side& side, const Format& format) {
  return std::ranges::any_of(format.witnesses(), [&](const StandingWitness& one) {
    return one.is_interpreter && one.runner == side.to_string();
  });
}

}  // namespace biopsy
