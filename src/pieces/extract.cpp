#include "biopsy/extract.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "cut/piece.h"
#include "cut/selection.h"
#include "formats/load.h"
#include "graph/edit.h"
#include "graph/lookup.h"
#include "graph/print.h"
#include "pieces/piece_data.h"
#include "run/inputs.h"
#include "run/region_view.h"
#include "run/runner_script.h"

namespace biopsy {
namespace {

/// What the user named, by key, so that it can be found again in a view of its region.
struct Request {
  RegionId region = kMainRegion;
  std::vector<Key> from;
  std::vector<Key> to;
  std::vector<Key> nodes;
};

Request resolve(const Graph& graph, const ExtractOptions& options) {
  if (options.region && (*options.region < 0 || *options.region >= std::ssize(graph.regions))) {
    fail("it has no region {}, but {}. `biopsy inspect` lists them", *options.region,
         count_of(graph.regions.size(), "region"));
  }
  Request request = {.region = options.region.value_or(kMainRegion)};
  const std::optional<Dataflow> flow = graph.regions.size() > 1 ? std::optional<Dataflow>(graph) : std::nullopt;
  const auto find_all = [&](const std::vector<std::string>& names, std::vector<Key>& keys) {
    for (const std::string& name : names) {
      const ValueId id = find_value(graph, name, request.region);
      if (flow && !options.region && request.region == kMainRegion)
        request.region = std::max(flow->owner(id), kMainRegion);
      if (!std::ranges::contains(keys, graph.values[id].key)) keys.push_back(graph.values[id].key);
    }
  };
  find_all(options.to, request.to);
  find_all(options.from, request.from);
  for (const NodeId id : nodes_in_ranges(graph, request.region, options.nodes))
    request.nodes.push_back(graph.nodes[id].key);
  if (!options.around.empty()) {
    const NodeId id = find_node(graph, options.around, options.region);
    if (flow) request.region = flow->region_of(id);
    request.nodes = {graph.nodes[id].key};
  }
  return request;
}

/// Goes down from the entry point, one caller at a time, since each region gets its types from the one around it.
RegionView descend(RegionView view, RegionId region, const Recorder& recorder) {
  std::vector<int32_t> path;
  if (region != kMainRegion) {
    const Dataflow flow(view.graph);
    for (; region != kMainRegion && std::ssize(path) <= limits::kRegionNesting;) {
      path.insert(path.begin(), view.graph.regions[region].index);
      region = flow.caller(region) == kNone ? kMainRegion : flow.region_of(flow.caller(region));
    }
  }
  for (const int32_t index : path) {
    const std::vector<Region>& regions = view.graph.regions;
    const auto id = static_cast<RegionId>(std::ranges::find(regions, index, &Region::index) - regions.begin());
    view = view_region(view, Dataflow(view.graph), id, recorder);
  }
  return view;
}

std::vector<ValueId> values_with_keys(const Graph& graph, const Dataflow& flow, const std::vector<Key>& keys) {
  std::vector<ValueId> ids;
  for (const Key key : keys) {
    ids.push_back(static_cast<ValueId>(std::ranges::find(graph.values, key, &Value::key) - graph.values.begin()));
    if (ids.back() == std::ssize(graph.values) || flow.owner(ids.back()) > kMainRegion) {
      fail(
          "not all of the named values are in region {}. A cut stays within one region; `biopsy inspect --nodes` "
          "shows what each holds",
          graph.main().index);
    }
  }
  return ids;
}

Graph cut_between(const Graph& graph, const Request& request) {
  const Dataflow flow(graph);
  Graph piece = cut(flow, select_between(flow, values_with_keys(graph, flow, request.from),
                                         values_with_keys(graph, flow, request.to)));
  for (ValueId id = 0; id < std::ssize(piece.values); ++id) {
    if (piece.values[id].data && std::ranges::contains(request.from, piece.values[id].key)) thaw(piece, id);
  }
  std::ranges::stable_sort(piece.main().inputs, {},
                           [&](ValueId id) { return std::ranges::find(request.from, piece.values[id].key); });
  return piece;
}

Graph cut_nodes(const Graph& graph, const Request& request, const ExtractOptions& options) {
  const Dataflow flow(graph);
  const std::unordered_set<Key> wanted(request.nodes.begin(), request.nodes.end());
  std::vector<NodeId> nodes = graph.main().nodes;
  std::erase_if(nodes, [&](NodeId id) { return !wanted.contains(graph.nodes[id].key); });
  if (nodes.empty()) fail("the chosen nodes are constants that nothing reads");
  return cut(flow, select_nodes(flow, options.around.empty() ? nodes : neighbourhood(flow, nodes[0], options.radius)));
}

std::vector<std::string> describe_ports(const Graph& graph, const std::vector<ValueId>& ports) {
  std::vector<std::string> lines;
  lines.reserve(ports.size());
  for (const ValueId id : ports) lines.push_back(label(graph, id) + " " + describe_type(graph.values[id]));
  return lines;
}

}  // namespace

ExtractReport extract(const ExtractOptions& options) {
  const bool by_values = !options.from.empty() || !options.to.empty();
  const bool by_nodes = !options.nodes.empty() || !options.around.empty();
  if ((by_values && by_nodes) || (!options.nodes.empty() && !options.around.empty())) {
    fail("choose one way to select: --from and --to, --nodes, or --around.");
  }
  if (options.radius < 0) fail("--radius cannot be negative.");
  const bool whole = !by_values && !by_nodes && !options.region && !options.record;
  Graph graph = whole ? load_model(options.model) : load_typed_model(options.model);
  const Request request = naming_file(options.model, [&] { return resolve(graph, options); });
  StagedOutput staged(options.output, options.force,
                      input_files(options.model, graph, {options.inputs.file, runner_script(options.runner)}));

  std::optional<Executor> executor;
  Recorder recorder = {.seed = options.seed};
  Recording inputs;
  std::vector<std::string> warnings;
  if (options.record) {
    inputs = first_sample(make_inputs(graph, options.inputs, options.seed), warnings);
    recorder.runner = recording_runner(options.runner, *graph.format);
    recorder.executor = &executor.emplace();
    executor->start(recorder.runner);
  }
  RegionView view = descend(view_main(std::move(graph), inputs, recorder), request.region, recorder);
  const Graph piece = naming_file(options.model, [&] {
    Graph result = by_values  ? cut_between(view.graph, request)
                   : by_nodes ? cut_nodes(view.graph, request, options)
                              : std::move(view.graph);
    if (!by_values && !by_nodes && options.region) result = compact(result);
    result.edited |= !whole;
    if (const auto problem = whole ? std::nullopt : untyped_inputs(result)) fail("{}", *problem);
    return result;
  });

  ExtractReport report = {.nodes = piece.node_count(),
                          .weight_bytes = piece.constant_bytes(),
                          .inputs = describe_ports(piece, piece.required_inputs()),
                          .outputs = describe_ports(piece, piece.main().outputs),
                          .files = {options.output},
                          .warnings = warnings};
  save_model(piece, staged.path());
  if (options.record && write_recorded(piece, view.values, staged.path().replace_extension())) {
    for (const char* suffix : {".inputs.npz", ".outputs.npz"})
      report.files.push_back(Path(options.output).replace_extension(suffix));
  } else if (options.record) {
    report.warnings.push_back("its values could not be recorded: " + view.problem.value_or("some are no data"));
  } else if (!whole && has_unranked_port(piece)) {
    report.warnings.emplace_back(
        "the rank of an input or output is not known, which some tools refuse; --record takes it from a real run");
  }
  staged.commit();
  return report;
}

}  // namespace biopsy
