#include "biopsy/extract.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/staging.h"
#include "base/text.h"
#include "cut/piece.h"
#include "cut/request.h"
#include "exec/inputs.h"
#include "exec/region_view.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "graph/cut.h"
#include "graph/lookup.h"
#include "graph/print.h"
#include "pieces/piece_data.h"

namespace biopsy {
namespace {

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

void set_type(Graph& graph, const std::string& text, RegionId region) {
  const size_t equals = text.rfind('=');
  const auto type = equals != std::string::npos ? parse_tensor_type(text.substr(equals + 1)) : std::nullopt;
  if (!type) fail("--type {} is not of the form NAME=float32[1,3]", quote(text));
  Value& value = graph.values[find_value(graph, text.substr(0, equals), region)];
  if (value.data) fail("{} is a constant, and has the type of its data", quote(value.name));
  value.type = *type;
}

std::vector<std::string> describe_ports(const Graph& graph, const std::vector<ValueId>& ports) {
  std::vector<std::string> lines;
  lines.reserve(ports.size());
  for (const ValueId id : ports) lines.push_back(label(graph, id) + " " + describe_type(graph.values[id]));
  return lines;
}

}  // namespace

ExtractReport extract(const ExtractOptions& options) {
  const PartOptions part = {options.from, options.to, options.nodes, options.around, options.radius, options.region};
  check_part(part);
  const bool whole = !part.selects_nodes() && !options.region && !options.record && options.types.empty();
  Graph graph = load_model(options.model);
  const Request request = naming_file(options.model, [&] {
    for (const std::string& text : options.types) set_type(graph, text, options.region.value_or(kMainRegion));
    if (!whole) graph.format->infer_types(graph);
    return resolve(graph, part);
  });
  StagedOutput staged(options.output, options.force,
                      input_files(options.model, graph, with_runner_files({options.inputs.file}, {options.runner})));

  std::optional<Executor> executor;
  Recorder recorder = {.seed = options.seed};
  Recording inputs;
  std::vector<std::string> warnings;
  if (options.record) {
    inputs = first_sample(make_inputs(graph, options.inputs, options.seed), warnings);
    recorder.runner = recording_runner(options.runner, *graph.format, options.via);
    recorder.executor = &executor.emplace();
    executor->start(recorder.runner);
  }
  RegionView view = descend(view_main(std::move(graph), inputs, recorder), request.region, recorder);
  const Graph piece = naming_file(options.model, [&] {
    Graph result = part.selects_nodes() ? cut_request(view.graph, request) : std::move(view.graph);
    if (!part.selects_nodes() && options.region) result = compact(result);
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
  report.warnings.append_range(staged.commit());
  return report;
}

}  // namespace biopsy
