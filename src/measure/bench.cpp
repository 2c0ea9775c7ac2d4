#include "biopsy/bench.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "biopsy/explode.h"
#include "exec/costs.h"
#include "exec/inputs.h"
#include "find/costly.h"
#include "formats/load.h"
#include "measure/measure.h"
#include "measure/timing.h"
#include "pieces/fused.h"
#include "pieces/piece_folder.h"

namespace biopsy {
namespace {

using Piece = BenchReport::Piece;

constexpr int kPieceRounds = 3;
constexpr double kPieceShare = 0.05;

std::string input_types(const Arrays& inputs) {
  std::string text;
  for (const NamedDatum& input : inputs) text += (text.empty() ? "" : ", ") + to_string(input.datum.type());
  return text;
}

class Bench {
 public:
  Bench(const BenchOptions& options, const InputsListener& on_loaded)
      : options_(options), on_loaded_(on_loaded), report_{.model = options.model} {}

  BenchReport of_model() && {
    const Graph graph = load_typed_model(options_.model);
    const auto [samples, warnings, are_guessed] = make_inputs(graph, options_.inputs, options_.seed);
    report_.warnings = warnings;  // Writing the pieces gives these again, with its own.
    on_loaded_(input_files(options_.model, graph, {options_.inputs.file}));
    const Stopwatch& stopwatch = stopwatch_for(graph);
    for (const Recording& inputs : samples) {
      if (options_.progress) options_.progress({"timing", "the whole model", report_.samples.size(), samples.size()});
      report_.samples.push_back(stopwatch.time(options_.model, graph, inputs, {kWholeModel.rounds, seconds()}));
    }
    if (options_.per_op) {
      const ScratchFolder scratch;
      write_pieces(scratch.path() / "pieces", reference_for(stopwatch.runner(), options_.reference, *graph.format),
                   ask_for_kernels({graph, samples[0], stopwatch.runner(), options_.model}));
      time_pieces(read_piece_folder(scratch.path() / "pieces"));
      for (Piece& piece : report_.pieces) piece.is_written = false;
    }
    add_hint();
    return std::move(report_);
  }

  BenchReport of_folder() && {
    const InputOptions& given = options_.inputs;
    if (!given.file.empty() || !given.shapes.empty() || !given.dims.empty() || !given.ranges.empty()) {
      fail("pieces run on the values in their folder. Give the inputs to `biopsy explode --record` instead.");
    }
    PieceFolder folder = read_piece_folder(options_.model);
    on_loaded_(folder.files);
    time_pieces(std::move(folder));
    return std::move(report_);
  }

 private:
  double seconds() const { return options_.seconds.value_or(kWholeModel.seconds); }
  TimingBudget piece_budget() const { return {kPieceRounds, kPieceShare * seconds()}; }

  /// A folder may hold pieces of several formats.
  const Stopwatch& stopwatch_for(const Graph& graph) {
    const auto [entry, is_new] = stopwatches_.try_emplace(graph.format, executor_, options_, graph);
    const Stopwatch& stopwatch = entry->second;
    if (!is_new) return stopwatch;
    const auto append = [](std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; };
    append(report_.runner, stopwatch.runner().to_string());
    append(report_.runtime, executor_.start(stopwatch.runner()).runtime);
    if (const std::optional<Side>& reference = stopwatch.reference()) {
      append(report_.reference, reference->to_string());
      append(report_.reference_runtime, executor_.start(*reference).runtime);
    }
    return stopwatch;
  }

  /// For a plain difference in the whole, or else in the piece that loses most.
  void add_hint() {
    constexpr double kFar = 3;
    std::vector<CostComparison> costs = report_.samples[0].costs;
    std::erase_if(costs, [](const CostComparison& cost) { return !cost.differs(); });
    const auto of_whole = std::ssize(costs);
    if (!report_.pieces.empty() && report_.pieces[0].is_slower()) costs.push_back(report_.pieces[0].timings->costs[0]);
    const auto high = std::ranges::find_if(costs, [](const CostComparison& cost) {
      return cost.ratio() > kFar && cost.runner - cost.reference > terms_of(cost.kind).least;
    });
    if (high == costs.end()) return;
    const FailureOptions sides = {.runner = options_.runner,
                                  .reference = options_.reference,
                                  .via = options_.via,
                                  .converters = options_.converters};
    report_.cost_hint = hint_at(*high, options_.model, sides, options_.inputs);
    if (high - costs.begin() == of_whole) report_.cost_hint->kernel = report_.pieces[0].op;
  }

  /// Empty if the runner does not tell.
  Kernels ask_for_kernels(const Case& whole) {
    if (report_.samples[0].runner.failure) return {};
    const Outcome outcome = executor_.run(
        whole, {.timeout_seconds = options_.timeout_seconds.value_or(kDefaultTimeoutSeconds), .wants_kernels = true});
    if (outcome.failure) why_not_fused_ = printable(outcome.failure->message);
    return {outcome.kernels.begin(), outcome.kernels.end()};
  }

  void write_pieces(const Path& folder, Side recorder, const Kernels& kernels) {
    recorder.keys.emplace_back("python", recorder.python);
    report_.warnings = explode_fused({.models = {options_.model},
                                      .output = folder,
                                      .unique = true,
                                      .record = true,
                                      .runner = recorder.to_string(),
                                      .inputs = options_.inputs,
                                      .seed = options_.seed,
                                      .progress = options_.progress},
                                     kernels)
                           .warnings;
    report_.knows_fusions = !kernels.empty();
    if (!why_not_fused_.empty()) report_.warnings.push_back("it is not known which nodes fuse: " + why_not_fused_);
  }

  void time_piece(FolderPiece& piece) {
    const Graph graph = load_typed_model(piece.model);
    const Stopwatch& stopwatch = stopwatch_for(graph);
    if (!report_.call_seconds) report_.call_seconds = stopwatch.call_seconds(graph, piece_budget());
    Recording inputs;
    try {
      inputs = make_inputs(graph, {.file = piece.inputs}, options_.seed).samples.front();
    } catch (const Error& error) {
      piece.entry.note = error.what();
      return;
    }
    piece.entry.recorded = !piece.inputs.empty();
    piece.entry.inputs = input_types(input_arrays(graph, inputs));
    piece.entry.timings = stopwatch.time(piece.model, graph, inputs, piece_budget());
  }

  void time_pieces(PieceFolder folder) {
    for (FolderPiece& piece : folder.pieces) {
      if (options_.progress) {
        options_.progress({"timing pieces", piece.entry.op, report_.pieces.size(), folder.pieces.size()});
      }
      if (piece.entry.note.empty()) time_piece(piece);
      report_.pieces.push_back(std::move(piece.entry));
    }
    // It is not known before the first piece that has an input.
    for (Piece& piece : report_.pieces) piece.call_seconds = piece.timings ? report_.call_seconds.value_or(0) : 0;
    std::ranges::stable_sort(report_.pieces, std::greater(), [](const Piece& piece) {
      return std::tuple(piece.ran(), piece.is_slower() ? piece.lost_seconds() : std::nullopt, piece.total_seconds());
    });
    add_up();
    if (folder.skipped > 0) {
      report_.warnings.push_back(count_of(folder.skipped, "node") + " cannot run alone, and went untimed");
    }
  }

  void add_up() {
    size_t generated = 0;
    for (const Piece& piece : report_.pieces) {
      if (!piece.timings) continue;
      const double median = piece.timings->runner.median_seconds;
      const auto count = static_cast<double>(piece.in_main_region);
      report_.sum_seconds += count * median;
      report_.sum_less_calls_seconds += count * piece.own_seconds();
      if (!piece.recorded) ++generated;
    }
    if (generated > 0) {
      report_.warnings.push_back(count_of(generated, "piece") + " ran on generated inputs, as none were recorded");
    }
  }

  const BenchOptions& options_;
  const InputsListener& on_loaded_;
  BenchReport report_;
  Executor executor_;
  std::string why_not_fused_;
  std::map<const Format*, Stopwatch> stopwatches_;
};

}  // namespace

double Piece::own_seconds() const { return timings ? std::max(timings->runner.median_seconds - call_seconds, 0.0) : 0; }

double Piece::total_seconds() const { return own_seconds() * static_cast<double>(count()); }

std::optional<double> Piece::lost_seconds() const {
  if (!timings || !timings->ratio() || !timings->reference) return std::nullopt;
  return (timings->runner.median_seconds - timings->reference->median_seconds) * static_cast<double>(count());
}

bool BenchReport::failed() const {
  if (samples.empty()) return std::ranges::none_of(pieces, &Piece::ran);
  return std::ranges::any_of(samples, [](const Timings& sample) {
    return sample.runner.failure || (sample.reference && sample.reference->failure);
  });
}

BenchReport measure_time(const BenchOptions& options, const InputsListener& on_loaded) {
  if (!(options.seconds.value_or(1) > 0)) fail("--seconds has to be above 0.");
  if (!(options.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
  if (options.model.filename() == "manifest.json") {
    fail("{}: give the folder that holds it.", options.model.string());
  }
  if (std::filesystem::is_directory(options.model)) return Bench(options, on_loaded).of_folder();
  return Bench(options, on_loaded).of_model();
}

}  // namespace biopsy
