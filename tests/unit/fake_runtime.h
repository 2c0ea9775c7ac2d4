// A runtime for a few elementwise operators that needs no process, with bugs and faults of the test's choosing.
#pragma once

#include <atomic>
#include <cmath>
#include <csignal>
#include <functional>
#include <map>

#include "exec/executor.h"
#include "exec/variations.h"
#include "graph/dataflow.h"

namespace biopsy {

/// Each is in an Elu.
enum class FakeBug : uint8_t {
  kNone,
  kCrash,   ///< While the optimiser "Guilty" is on.
  kFusion,  ///< The same, but wrong numbers, and only after a Cos whose result is no output.
  kKernel,  ///< Wrong above 100, in all but the witnesses.
};

struct FakeMachine {
  FakeBug bug = FakeBug::kNone;
  uint64_t large_bytes = UINT64_MAX;
  /// What happens in place of a run, by its number from 1. It may throw. May be empty.
  std::function<std::optional<Failure>(uint64_t)> fault;
  std::atomic<uint64_t> runs = 0;

  MakeExecutor executor();
};

class FakeRuntime final : public Executor {
 public:
  FakeRuntime(const Path& scratch_parent, FakeMachine& machine) : Executor(scratch_parent), machine_(machine) {}

  RuntimeVersions start(const Side& /*side*/) override { return {"fake 1.0", "3.12.0", "2.0.0"}; }
  Variations variations(const Side& /*side*/) override { return {.optimizers = {"First", "Guilty", "Last"}}; }
  bool is_large(const Graph& graph) const override { return graph.constant_bytes() >= machine_.large_bytes; }
  /// As where there is no Python, so the files are judged again instead.
  Outcome run_script(const Side& /*side*/, const Path& /*model*/, const std::vector<std::string>& /*arguments*/,
                     double /*timeout_seconds*/) override {
    return {.status = 127};
  }

 private:
  static double apply(const std::string& op, double a, double b) {
    static const std::map<std::string, double (*)(double, double)> operators = {
        {"Neg", [](double x, double) { return -x; }},
        {"Abs", [](double x, double) { return std::abs(x); }},
        {"Sin", [](double x, double) { return std::sin(x); }},
        {"Cos", [](double x, double) { return std::cos(x); }},
        {"Sqrt", [](double x, double) { return std::sqrt(x); }},
        {"Elu", [](double x, double) { return x > 0 ? x : std::expm1(x); }},
        {"Add", [](double x, double y) { return x + y; }},
        {"Mul", [](double x, double y) { return x * y; }}};
    // The controls' Conv and MatMul only have to run.
    return operators.contains(op) ? operators.at(op)(a, b) : a;
  }

  bool is_wrong(const Dataflow& flow, const Node& node, const Side& side, double operand) const {
    if (node.op != "Elu") return false;
    if (machine_.bug == FakeBug::kKernel) return side.name == "onnxruntime" && operand > 100;
    const NodeId before = flow.producer(node.input(0));
    const bool is_fused =
        before != kNone && flow.graph().nodes[before].op == "Cos" && flow.output_position(node.input(0)) == kNone;
    return machine_.bug == FakeBug::kFusion && optimizes(side) && is_fused;
  }

  static bool optimizes(const Side& side) {
    const std::string text = side.to_string();
    return side.name == "onnxruntime" && !text.contains("opt=none") && !text.contains("Guilty");
  }

  Arrays compute(const Graph& graph, const Recording& inputs, const Side& side) const {
    const Dataflow flow(graph);
    Recording values = inputs;
    for (const NodeId id : flow.topological_order(kMainRegion)) {
      const Node& node = graph.nodes[id];
      if (graph.is_constant(node)) continue;
      const Tensor first = known_value(graph.values[node.inputs.front()], values)->tensor;
      const std::vector<double> second = known_value(graph.values[node.inputs.back()], values)->tensor.numbers();
      std::vector<double> numbers = first.numbers();
      for (size_t i = 0; i < numbers.size(); ++i) {
        const double factor = is_wrong(flow, node, side, numbers[i]) ? 0.5 : 1;
        numbers[i] = factor * apply(node.op, numbers[i], second[i % second.size()]);
      }
      values[graph.values[node.output(0)].key] = {.tensor = Tensor::of_numbers(first.dtype, first.shape, numbers)};
    }
    return output_arrays(graph, values);
  }

  Outcome execute(const Case& subject, const CaseFiles& files, const Side& side, const RunLimits& /*limits*/) override {
    const uint64_t run = ++machine_.runs;
    if (const auto fault = machine_.fault ? machine_.fault(run) : std::nullopt) return {.failure = fault};
    const bool has_elu = std::ranges::contains(subject.graph.nodes, "Elu", &Node::op);
    if (machine_.bug == FakeBug::kCrash && optimizes(side) && has_elu) {
      return {.failure = Failure{.kind = Failure::Kind::kCrash, .phase = "load", .signal = SIGSEGV}};
    }
    Outcome outcome = {.outputs = compute(subject.graph, subject.inputs(), side)};
    for (size_t i = 0; i < files.earlier.size(); ++i) {
      outcome.earlier_outputs.push_back(compute(subject.graph, subject.earlier[i], side));
    }
    return outcome;
  }

  FakeMachine& machine_;
};

inline MakeExecutor FakeMachine::executor() {
  return [this](const Path& scratch_parent) { return std::make_unique<FakeRuntime>(scratch_parent, *this); };
}

}  // namespace biopsy
