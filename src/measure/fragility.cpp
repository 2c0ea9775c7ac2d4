#include "measure/fragility.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "exec/precision.h"
#include "exec/variations.h"
#include "find/parts.h"
#include "graph/print.h"
#include "oracle/outputs.h"
#include "pair/float16.h"

namespace biopsy {
namespace {

using Reason = Fragility::Node::Reason;

/// The error's norm as a share of the value's, up to 1. With `skips_fills`, a mask's fill may have any size.
double relative_error(const Tensor& actual, const Tensor& expected, bool skips_fills) {
  constexpr double kLeastFill = -1e4;
  if (actual.shape != expected.shape) return 1;
  double error = 0;
  double energy = 0;
  for (uint64_t first = 0; first < std::min(actual.number_count(), expected.number_count()); first += kBlockOfNumbers) {
    for (const auto [got, wanted] : std::views::zip(read_block(actual, first), read_block(expected, first))) {
      if (!std::isfinite(wanted) || (skips_fills && std::max(got, wanted) <= kLeastFill)) continue;
      if (!std::isfinite(got)) return 1;
      error += (got - wanted) * (got - wanted);
      energy += wanted * wanted;
    }
  }
  return error == 0 ? 0 : std::sqrt(error / std::max(energy, error));
}

class ErrorTrail {
 public:
  ErrorTrail(const Case& recorded, const Dataflow& flow, Recording on_device, Precision precision)
      : recorded_(recorded), flow_(flow), on_device_(std::move(on_device)), precision_(std::move(precision)) {}

  /// Only those whose error reaches an output, the worst first.
  std::vector<std::pair<NodeId, Fragility::Node>> fragile_nodes() {
    constexpr double kLeastGain = 8;  // Ordinary layers stay below 4.
    constexpr size_t kMostNamed = 8;
    const double rounding = std::ldexp(1.0, -precision_.bits - 1);
    std::vector<std::pair<NodeId, Fragility::Node>> found;
    std::vector<ValueId> pending = flow_.graph().main().outputs;
    std::set<NodeId> seen = {kNone};
    while (!pending.empty()) {
      const ValueId result = pending.back();
      pending.pop_back();
      const NodeId id = flow_.producer(result);
      if (error_of(result) < kLeastGain * rounding || !seen.insert(id).second) continue;
      double of_operands = rounding;
      for (const ValueId operand : flow_.reads(id)) of_operands = std::max(of_operands, error_of(operand));
      pending.append_range(flow_.reads(id));
      const double gain = error_of(result) / of_operands;
      const Node& node = flow_.graph().nodes[id];
      if (gain >= kLeastGain) found.push_back({id, {describe(flow_.graph(), node), node.op, reason_for(id), gain}});
    }
    if (found.empty()) found = first_past_range();  // Exposing its values may keep a fusion from overflowing.
    std::ranges::stable_sort(found, std::greater(), [](const auto& entry) { return entry.second.gain; });
    found.resize(std::min(found.size(), kMostNamed));
    return found;
  }

 private:
  std::vector<std::pair<NodeId, Fragility::Node>> first_past_range() const {
    std::vector<std::pair<NodeId, Fragility::Node>> found;
    std::set<NodeId> past;
    for (const NodeId id : running_order(flow_)) {
      if (reason_for(id) != Reason::kOverflows) continue;
      past.insert(id);
      if (std::ranges::any_of(flow_.reads(id), [&](ValueId value) { return past.contains(flow_.producer(value)); }))
        continue;
      const Node& node = flow_.graph().nodes[id];
      found.push_back({id, {describe(flow_.graph(), node), node.op, Reason::kOverflows, 1}});
    }
    return found;
  }

  double error_of(ValueId id) {
    const Key key = flow_.graph().values[id].key;
    if (!on_device_.contains(key) || !recorded_.values.contains(key)) return 0;
    const auto [entry, is_new] = errors_.emplace(id, 0);
    if (is_new) {
      entry->second = relative_error(on_device_.at(key).tensor, recorded_.values.at(key).tensor,
                                     flow_.output_position(id) == kNone);
    }
    return entry->second;
  }

  Reason reason_for(NodeId id) const {
    const double largest = range_of(precision_.has_float16_range ? DType::kFloat16 : DType::kBfloat16).high;
    std::vector<ValueId> values = flow_.graph().nodes[id].outputs;
    values.append_range(flow_.reads(id));
    std::erase(values, kNone);
    Reason reason = Reason::kAmplifies;
    for (const ValueId value : values) {
      const std::optional<Datum> datum = known_value(flow_.graph().values[value], recorded_.values);
      const double peak = datum && is_float(datum->tensor.dtype) ? conversion::peak_of(datum->tensor) : 0;
      if (peak > largest) return Reason::kOverflows;
      if (precision_.has_float16_range && peak > 0 && peak < kLeastNormalFloat16) reason = Reason::kUnderflows;
    }
    return reason;
  }

  const Case& recorded_;
  const Dataflow& flow_;
  Recording on_device_;
  Precision precision_;
  std::map<ValueId, double> errors_;
};

std::set<NodeId> with_neighbours(const Dataflow& flow, const std::set<NodeId>& nodes) {
  std::set<NodeId> wider = nodes;
  for (const NodeId id : nodes) {
    for (const ValueId operand : flow.reads(id)) {
      if (flow.stage(operand) == Stage::kData) wider.insert(flow.producer(operand));
    }
    for (const ValueId result : flow.graph().nodes[id].outputs) {
      if (result != kNone) wider.insert_range(flow.readers(result));
    }
  }
  wider.erase(kNone);
  return wider;
}

/// The narrowest first. A value that overflows has to be read in float32 too, and one that is amplified made in it.
std::vector<Variations::Setting> possible_cures(const Variations& variations, const Dataflow& flow,
                                                std::set<NodeId> nodes) {
  constexpr int kMostRings = 4;
  const Graph& graph = flow.graph();
  std::vector<Variations::Setting> cures;
  for (int ring = 0; ring < kMostRings && !variations.keeping.empty() && !nodes.empty(); ++ring) {
    std::vector<std::string> results;
    for (const NodeId id : nodes) {
      if (const ValueId result = graph.nodes[id].output(0); result != kNone)
        results.push_back(graph.values[result].name);
    }
    cures.push_back(setting_for_names("float32", variations.keeping, results));
    const size_t before = nodes.size();
    nodes = with_neighbours(flow, nodes);
    if (nodes.size() == before) break;
  }
  std::ranges::copy_if(variations.settings, std::back_inserter(cures), &Variations::Setting::is_more_precise);
  return cures;
}

}  // namespace

Fragility find_fragility(Checker& checker, const Question& whole) {
  checker.set_stage("following the error back");
  Case recorded = whole.subject;
  refresh(recorded, checker.recorder());
  const Dataflow flow(recorded.graph);
  Recorder on_device = checker.recorder();
  on_device.runner = recorded.runner;
  ErrorTrail trail(recorded, flow, record(recorded.graph, recorded.values, on_device).values, precision_of(whole));
  Fragility fragility;
  std::set<NodeId> nodes;
  for (auto& [id, node] : trail.fragile_nodes()) {
    nodes.insert(id);
    fragility.nodes.push_back(std::move(node));
  }

  checker.set_stage("keeping nodes in float32");
  for (const Variations::Setting& cure : possible_cures(checker.executor().variations(recorded.runner), flow, nodes)) {
    const Question cured = whole.for_mismatch().on(with_keys(recorded.runner, cure.keys));
    const Judgement seen = checker.ask(cured);
    if (seen.verdict != Verdict::kPass || is_past_precision(cured, seen)) continue;
    fragility.keys = as_text(cure.keys);
    fragility.workaround = cure.workaround;
    break;
  }
  return fragility;
}

std::vector<std::string> describe(const Fragility& fragility) {
  std::vector<std::string> lines;
  for (const auto& [name, op, reason, gain] : fragility.nodes) {
    if (reason == Reason::kAmplifies) {
      lines.push_back(fmt::format("{} amplifies the error {:.0f} times.", name, gain));
    } else {
      lines.push_back(fmt::format("{} {} the range of the device.", name,
                                  reason == Reason::kOverflows ? "overflows" : "underflows"));
    }
  }
  if (lines.empty()) lines.emplace_back("No node stands out: the error grows from one to the next.");
  if (fragility.keys.empty()) {
    lines.emplace_back("No setting of this runner helps. Keep such nodes in float32, or rescale their values.");
    return lines;
  }
  lines.push_back(fmt::format("With {} the outputs are right.", printable(fragility.keys)));
  for (const std::string& line : split(fragility.workaround, "\n")) lines.push_back("  " + printable(line));
  return lines;
}

Record record_of(const Fragility::Node& node) {
  constexpr std::array kReasons = {"overflows", "underflows", "amplifies"};
  return {"FragileNode(Row)",
          {{"name", node.name},
           {"op", node.op},
           {"reason", kReasons[std::to_underlying(node.reason)]},
           {"gain", node.gain, "The relative error of its results, as a multiple of that of its operands."}}};
}

Record record_of(const Fragility& fragility) {
  return {"Fragility",
          {{"nodes", fragility.nodes},
           {"keys", fragility.keys, "Of the runner, with which the outputs are right. Empty if none helps."},
           {"workaround", fragility.workaround}}};
}

}  // namespace biopsy
