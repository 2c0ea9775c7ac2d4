#include "biopsy/explode.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "anonymize/weights.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/staging.h"
#include "base/text.h"
#include "cut/piece.h"
#include "exec/inputs.h"
#include "exec/region_view.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "graph/edit.h"
#include "graph/fingerprint.h"
#include "pieces/fused.h"
#include "pieces/manifest.h"
#include "pieces/piece_data.h"

namespace biopsy {
namespace {

using Weights = ExplodeOptions::Weights;

constexpr const char* kStage = "exploding";

/// Each of several models may have its inputs beside it, under the same relative path.
InputOptions inputs_for(const ExplodeOptions& options, const Path& model) {
  InputOptions inputs = options.inputs;
  if (options.models.size() > 1 && !inputs.file.empty() && !std::filesystem::exists(inputs.file)) {
    inputs.file = model.parent_path() / inputs.file;
  }
  return inputs;
}

class Exploder {
 public:
  Exploder(const ExplodeOptions& options, Path folder, const Kernels& kernels)
      : options_(options), kernels_(kernels), folder_(std::move(folder)), report_{.unique = options.unique} {}

  void add_model(const Path& path, Graph graph) {
    model_ = {.name = short_name(path), .has_regions = graph.regions.size() > 1};
    if (options_.models.size() > 1) {
      model_.subfolder = take_unique_name(subfolders_, file_name_part(Path(model_.name).replace_extension().string()));
    }
    std::filesystem::create_directories(folder_ / model_.subfolder);
    if (options_.weights != Weights::kKeep) replace_weights(graph);

    Recorder recorder = {.seed = options_.seed};
    Recording inputs;
    if (options_.record) {
      inputs = first_sample(make_inputs(graph, inputs_for(options_, path), options_.seed), report_.warnings);
      recorder.runner = start_runner(*graph.format);
      recorder.executor = &*executor_;
      if (options_.progress) options_.progress({.stage = kStage, .detail = "recording " + model_.name});
    }
    for_each_view(view_main(std::move(graph), inputs, recorder), recorder,
                  [&](const RegionView& view, const Dataflow& flow) { add_region(view, flow); });
  }

  ExplodeReport finish() && {
    const std::vector<std::string> present(ops_.begin(), ops_.end());
    for (const std::string& op : options_.ops) {
      if (!ops_.contains(op))
        report_.warnings.push_back(fmt::format("no node is a {}.{}", quote(op), suggest(op, present)));
    }
    if (!options_.ops.empty() && report_.pieces.empty() && report_.skipped.empty()) fail("{}", report_.warnings.back());
    if (unranked_ > 0 && !options_.record) {
      report_.warnings.push_back(
          fmt::format("the rank of an input or output is unknown in {}; --record takes it from a real run",
                      count_of(unranked_, "piece")));
    }
    write_manifest(folder_, report_);
    return std::move(report_);
  }

 private:
  struct Model {
    std::string name;
    bool has_regions = false;
    Path subfolder;
    std::unordered_set<Key> learned;  // The constants that `strip` turns into inputs.
    std::unordered_set<Key> nodes_met;
  };
  struct Plan {
    FusedGroup group;
    std::optional<std::string> obstacle;
    uint64_t structure = 0;
    std::optional<size_t> piece;  // Its place in the report, if it is to be written.
  };

  /// The file's name, after that of its folder if another model has the same.
  Path short_name(const Path& path) const {
    const auto has_same_name = [&](const Path& other) { return other.filename() == path.filename(); };
    if (std::ranges::count_if(options_.models, has_same_name) == 1) return path.filename();
    return std::filesystem::absolute(path).parent_path().filename() / path.filename();
  }

  Side start_runner(const Format& format) {
    Side runner = recording_runner(options_.runner, format, options_.via);
    if (!executor_) executor_.emplace();
    executor_->start(runner);
    if (recorded_formats_.insert(&format).second) {
      report_.recorded_with += (recorded_formats_.size() > 1 ? " " : "") + runner.to_string();
    }
    return runner;
  }

  /// Also for `strip`, since some learned data, such as a sparse tensor or a tree's thresholds, cannot be an input.
  void replace_weights(Graph& graph) {
    Renamer words(NamingMethod::kTag, options_.seed);
    const Ledger ledger = replace_data(graph, {.seed = options_.seed, .opaque = OpaquePolicy::kKeep}, words);
    if (options_.weights != Weights::kStrip) return;
    for (const Ledger::Item& item : ledger.replaced) {
      if (item.value != kNone) model_.learned.insert(graph.values[item.value].key);
    }
  }

  std::vector<Plan> plan(const Dataflow& flow) {
    const Graph& graph = flow.graph();
    std::vector<Plan> plans;
    const bool fuses = !kernels_.empty() && model_.nodes_met.empty();  // The main region comes first.
    for (const NodeId id : graph.main().nodes) {
      const Node& node = graph.nodes[id];
      // A view also holds the nodes from around its region that prepare its constants.
      if (graph.is_constant(node) || !model_.nodes_met.insert(node.key).second || fuses) continue;
      ops_.insert(graph.op_of(node));
      if (options_.ops.empty() || std::ranges::contains(options_.ops, graph.op_of(node))) plans.push_back({{{id}}});
    }
    if (fuses) {
      for (FusedGroup& group : fused_groups(flow, kernels_)) plans.push_back({std::move(group)});
    }
    parallel_for(plans.size(), options_.jobs, [&](size_t i) {
      const std::vector<NodeId>& nodes = plans[i].group.nodes;
      plans[i].obstacle =
          nodes.size() == 1 ? obstacle_to_piece(flow, nodes[0]) : untyped_inputs(cut_group(flow, nodes));
      if (options_.unique && !plans[i].obstacle) plans[i].structure = structure_fingerprint(cut_group(flow, nodes));
    });
    return plans;
  }

  ExplodeReport::Origin origin_of(const Graph& graph, const FusedGroup& group) const {
    const Node& node = graph.nodes[group.nodes.back()];
    ExplodeReport::Origin origin = {model_.name, graph.op_of(node), node.name, graph.main().index, node.index};
    if (group.nodes.size() == 1) return origin;
    origin.op = group.kernel;
    for (const NodeId id : group.nodes) {
      const Node& member = graph.nodes[id];
      origin.fused.push_back(member.name.empty() ? fmt::format("node {}", member.index) : member.name);
    }
    return origin;
  }

  void enter_in_report(const Graph& graph, Plan& plan) {
    const ExplodeReport::Origin origin = origin_of(graph, plan.group);
    if (plan.obstacle) return report_.skipped.push_back({origin, *plan.obstacle});
    if (options_.unique) {
      const auto [entry, is_new] = by_structure_.emplace(plan.structure, report_.pieces.size());
      if (!is_new) return report_.pieces[entry->second].origins.push_back(origin);
    }
    const std::string name = fmt::format("{}{:03}.{}{}", model_.has_regions ? fmt::format("{:03}_", origin.region) : "",
                                         origin.index, file_name_part(origin.op), graph.format->extension());
    plan.piece = report_.pieces.size();
    report_.pieces.push_back({.file = model_.subfolder / name, .origins = {origin}});
  }

  void write_piece(const RegionView& view, const Dataflow& flow, const FusedGroup& group, ExplodeReport::Piece& entry) {
    Graph piece = cut_group(flow, group.nodes);
    Recording values;
    for (const Value& value : piece.values) {
      if (view.values.contains(value.key)) values[value.key] = view.values.at(value.key);
    }
    if (!model_.learned.empty()) strip(piece, model_.learned, values);
    save_model(piece, folder_ / entry.file);
    if (has_unranked_port(piece)) ++unranked_;
    if (!options_.record || !write_recorded(piece, values, (folder_ / entry.file).replace_extension())) return;
    entry.inputs = Path(entry.file).replace_extension(".inputs.npz");
    entry.outputs = Path(entry.file).replace_extension(".outputs.npz");
  }

  void add_region(const RegionView& view, const Dataflow& flow) {
    if (view.problem) {
      report_.warnings.push_back(fmt::format("{}: region {} is not fully recorded: {}", printable(model_.name),
                                             view.graph.main().index, *view.problem));
    }
    std::vector<Plan> plans = plan(flow);
    for (Plan& plan : plans) enter_in_report(view.graph, plan);
    std::mutex mutex;
    uint64_t done = 0;
    parallel_for(plans.size(), options_.jobs, [&](size_t i) {
      if (const auto piece = plans[i].piece) write_piece(view, flow, plans[i].group, report_.pieces[*piece]);
      const std::scoped_lock lock(mutex);
      if (options_.progress) options_.progress({kStage, model_.name, ++done, plans.size()});
    });
  }

  const ExplodeOptions& options_;
  const Kernels& kernels_;
  Path folder_;
  ExplodeReport report_;
  Model model_;
  std::unordered_set<std::string> subfolders_;
  std::optional<Executor> executor_;
  std::set<const Format*> recorded_formats_;
  std::set<std::string> ops_;
  std::unordered_map<uint64_t, size_t> by_structure_;
  std::atomic<uint64_t> unranked_ = 0;
};

}  // namespace

ExplodeReport explode(const ExplodeOptions& options) { return explode_fused(options, {}); }

ExplodeReport explode_fused(const ExplodeOptions& options, const Kernels& kernels) {
  if (options.models.empty()) fail("no model was given.");
  std::vector<Graph> graphs;
  std::vector<Path> inputs = with_runner_files({}, {options.runner});
  for (const Path& path : options.models) {
    const Graph& graph = graphs.emplace_back(load_typed_model(path));
    inputs.append_range(input_files(path, graph, {inputs_for(options, path).file}));
  }
  StagedOutput staged(options.output, options.force, inputs);
  Exploder exploder(options, staged.path(), kernels);
  for (size_t i = 0; i < graphs.size(); ++i) {
    naming_file(options.models[i], [&] { exploder.add_model(options.models[i], std::move(graphs[i])); });
  }
  ExplodeReport report = std::move(exploder).finish();
  report.warnings.append_range(staged.commit_folder(unchanged_pieces));
  return report;
}

}  // namespace biopsy
