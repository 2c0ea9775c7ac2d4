#include "biopsy/inspect.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/staging.h"
#include "base/text.h"
#include "cut/request.h"
#include "formats/load.h"
#include "graph/cut.h"
#include "graph/lookup.h"
#include "graph/print.h"
#include "graph/validity.h"
#include "inspect/drawing.h"
#include "inspect/summary.h"

namespace biopsy {
namespace {

std::vector<ModelReport::Value> report_values(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<ModelReport::Value> reports;
  for (const ValueId id : ids) {
    ModelReport::Value& report = reports.emplace_back();
    if (id == kNone) continue;
    const Value& value = graph.values[id];
    report = {.name = value.name.empty() ? label(graph, id) : value.name,
              .type = to_string(value.type),
              .constant = value.data.has_value(),
              .description = describe_type(value)};
    if (!value.quantization) continue;
    report.scales = value.quantization->scales;
    report.zero_points = value.quantization->zero_points;
  }
  return reports;
}

ModelReport::Node report_node(const Graph& graph, RegionId region, const Node& node) {
  ModelReport::Node report = {.region = region,
                              .index = node.index,
                              .op = graph.op_of(node),
                              .name = node.name,
                              .inputs = report_values(graph, node.inputs),
                              .outputs = report_values(graph, node.outputs),
                              .derived = graph.format->derived_attributes(graph, node)};
  for (const Attribute& attribute : node.attributes) {
    report.attributes.emplace_back(attribute.name, to_string(graph, attribute.value));
  }
  return report;
}

void add_nodes(const Graph& graph, bool in_detail, ModelReport& report) {
  for (const Region& region : graph.regions) {
    const char* role = region.is_function ? "function" : "entry point";
    report.regions.push_back({region.name, report.regions.empty() ? "main" : role});
  }
  std::map<std::string_view, uint64_t> counts;
  for (RegionId region = 0; region < std::ssize(graph.regions); ++region) {
    for (const NodeId id : graph.regions[region].nodes) {
      const Node& node = graph.nodes[id];
      if (graph.is_constant(node)) continue;
      ++counts[graph.op_of(node)];
      ++report.regions[region].nodes;
      ++report.node_count;
      for_each_region(node, [&](RegionId inner) {
        if (inner != node.callee)
          report.regions[inner].role = fmt::format("in {} of region {}", describe(graph, node), region);
      });
      if (in_detail) report.nodes.push_back(report_node(graph, region, node));
    }
  }
  report.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(report.operators, std::greater(), &std::pair<std::string, uint64_t>::second);
}

std::vector<ModelReport::Weights> count_weights(const Graph& graph) {
  std::map<DType, ModelReport::Weights> by_type;
  std::set<Bytes> seen;
  for (const Value& value : graph.values) {
    if (!value.data || (!value.data->bytes.empty() && !seen.insert(value.data->bytes).second)) continue;
    ModelReport::Weights& weights = by_type[value.data->dtype];
    weights.type = name_of(value.data->dtype);
    ++weights.tensors;
    weights.parameters += value.data->count();
    weights.bytes += value.data->byte_size();
  }
  std::vector<ModelReport::Weights> result;
  result.reserve(by_type.size());
  for (const auto& [dtype, weights] : by_type) result.push_back(weights);
  std::ranges::stable_sort(result, std::greater(), &ModelReport::Weights::bytes);
  return result;
}

TensorSummary summarise_constant(const Graph& graph, const std::string& name) {
  const Value& value = graph.values[find_value(graph, name)];
  if (!value.data) {
    fail("{} is no constant, so the file has no values for it. Record them with `biopsy extract --to NAME --record`",
         quote(name));
  }
  return summarise(name, {.tensor = *value.data});
}

void warn_of_defects(const Graph& graph, std::vector<std::string>& warnings) {
  constexpr size_t kMostListed = 5;
  const std::vector<Defect> defects = find_defects(graph);
  for (size_t i = 0; i < std::min(defects.size(), kMostListed); ++i) {
    warnings.push_back("the model is invalid: " + describe(graph, defects[i]));
  }
  if (defects.size() > kMostListed) warnings.back() += fmt::format("; and {} more", defects.size() - kMostListed);
}

Graph part_to_draw(const Graph& graph, const PartOptions& part) {
  if (!part.selects_nodes() && !part.region) return graph;
  const Request request = resolve(graph, part);
  const Graph region =
      request.region == kMainRegion ? graph : cut(Dataflow(graph), whole_region(graph, request.region));
  return part.selects_nodes() ? cut_request(region, request) : region;
}

}  // namespace

ModelReport inspect(const InspectOptions& options) {
  check_part(options.part);
  if (options.drawing.empty() && (options.part.selects_nodes() || options.part.region))
    fail("a part can only be drawn. Add --draw FILE.svg, or write it with `biopsy extract`.");
  const bool needs_types = options.nodes || !options.drawing.empty();
  const Graph graph = needs_types ? load_typed_model(options.model) : load_model(options.model);
  ModelReport report = {.format = std::string(graph.format->name()),
                        .file_bytes = std::filesystem::file_size(options.model),
                        .properties = graph.format->properties(graph),
                        .inputs = report_values(graph, graph.required_inputs()),
                        .outputs = report_values(graph, graph.main().outputs)};
  for (const Signature& signature : graph.signatures) report.signatures.push_back(signature.name);
  naming_file(options.model, [&] {
    add_nodes(graph, options.nodes, report);
    warn_of_defects(graph, report.warnings);
    report.weights = count_weights(graph);
    if (!options.tensor.empty()) report.tensor = summarise_constant(graph, options.tensor);
  });
  if (!options.drawing.empty()) {
    StagedOutput staged(options.drawing, options.force, input_files(options.model, graph));
    const Graph part = naming_file(options.model, [&] { return part_to_draw(graph, options.part); });
    const bool folds = !options.unfolded && is_too_large_to_draw(part);
    draw(part, folds, staged.path());
    if (folds) {
      report.warnings.push_back(fmt::format(
          "the drawing folds {} by name scope. --around and --from with --to draw a part, and --unfolded draws all",
          count_of(part.node_count(), "node")));
    }
    report.warnings.append_range(staged.commit());
  }
  return report;
}

}  // namespace biopsy
