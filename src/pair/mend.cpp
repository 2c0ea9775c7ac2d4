#include "biopsy/mend.h"

#include <algorithm>
#include <cmath>
#include <expected>

#include "base/error.h"
#include "base/staging.h"
#include "base/text.h"
#include "exec/failure.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "pair/coverage.h"
#include "pair/diagnosis.h"
#include "pair/restoring.h"
#include "pair/splice.h"
#include "pair/targets.h"

namespace biopsy {
namespace conversion {
namespace {

namespace fs = std::filesystem;

/// One sample in so many is kept back.
constexpr size_t kHeldOutEvery = 3;

uint64_t size_of_files(const std::vector<Path>& files) {
  uint64_t bytes = 0;
  for (const Path& file : files) bytes += fs::file_size(file);
  return bytes;
}

uint64_t size_of_folder(const Path& folder) {
  return size_of_files({fs::directory_iterator(folder), fs::directory_iterator()});
}

Targets targets_of(const MendOptions& options) { return {options.sqnr_db, options.cosine, options.top1}; }

/// The choices that no smaller one matches.
std::vector<MendReport::Point> curve_of(const Restoration& restoration) {
  std::vector<MendReport::Point> points;
  points.reserve(restoration.tried.size());
  for (const auto& [choice, quality] : restoration.tried) {
    points.push_back({choice.size(), quality.bytes, quality.sqnr_db, choice == restoration.best});
  }
  std::ranges::sort(points, {}, [](const MendReport::Point& point) { return std::pair(point.bytes, -point.sqnr_db); });
  std::vector<MendReport::Point> curve;
  double best = -HUGE_VAL;
  for (const MendReport::Point& point : points) {
    if (point.sqnr_db > best || point.chosen || point.segments == 0) curve.push_back(point);
    best = std::max(best, point.sqnr_db);
  }
  return curve;
}

class Mender {
 public:
  Mender(const MendOptions& options, const Pair& pair, const OutputSelection& selection, const Splicing& splicing)
      : pair_(pair),
        selection_(selection),
        splicing_(splicing),
        diagnosis_(pair, selection),
        splicer_(pair, diagnosis_.links, splicing),
        targets_(targets_of(options)),
        report_{.target_db = options.sqnr_db.value_or(std::nan(""))} {
    const size_t count = pair.samples.size();
    for (size_t sample = 0; sample < count; ++sample) {
      const bool is_held_out = count > 1 && (sample + 1) % std::min(kHeldOutEvery, count) == 0;
      (is_held_out ? held_out_ : searched_).push_back(sample);
    }
  }

  /// Writes the best model to `path`, in a folder that holds nothing else. Throws `OutOfBudget` if the time runs out
  /// before any has been measured.
  MendReport run(const Path& path) && {
    record_expected();
    diagnosis_.meter.measure(searched_, HarmMeter::Scope::kEverySegment);
    find_ceilings();
    Choice best = choose_and_verify(path);
    if (!report_.reached && !report_.out_of_budget && are_met(gates_on(report_.searched.figures.after, best))) {
      report_.has_used_held_out = true;
      try {
        diagnosis_.meter.measure(held_out_, HarmMeter::Scope::kEverySegment);
        best = choose_and_verify(path);
      } catch (const OutOfBudget&) {
        report_.out_of_budget = true;
      }
    }
    report_.matching = diagnosis_.counts();
    describe_restored(best);
    describe_overflows(best);
    if (report_.reached && !best.empty()) warn_of_losses(path);
    return std::move(report_);
  }

 private:
  const std::vector<Harm>& harms() const { return diagnosis_.meter.harms(); }

  Choice choose_and_verify(const Path& path) {
    pair_.checker.set_stage("restoring");
    const Restoration restoration = choose_restored(restorables(), targets_.sqnr_db.value_or(-HUGE_VAL),
                                                    [&](const Choice& choice) { return try_out(choice); });
    if (restoration.tried.empty()) throw OutOfBudget();
    report_.out_of_budget = restoration.out_of_budget;
    report_.curve = curve_of(restoration);
    verify(restoration.best, path);
    return restoration.best;
  }

  std::vector<Gate> gates_on(std::vector<OutputFigures> figures, const Choice& choice) const {
    for (OutputFigures& output : figures) output.sqnr_db = std::min(output.sqnr_db, ceiling_of(choice));
    return gates_for(targets_, figures);
  }

  void warn_once(std::string warning) {
    if (!std::ranges::contains(report_.warnings, warning)) report_.warnings.push_back(std::move(warning));
  }

  void record_expected() {
    pair_.checker.set_stage("recording");
    const Series series = {pair_.samples.size(), [&](size_t i) { return pair_.samples.for_second(i); },
                           [&](size_t /*sample*/, Recording outputs) { expected_.push_back(std::move(outputs)); }};
    Case original = pair_.original.model;
    original.values.clear();
    const auto failure = run_series(pair_.checker.executor(), original, series, pair_.timeout_seconds);
    if (failure) fail_to_run(original, *failure);
  }

  /// A runtime that computes float16 in float32 hides an overflow from a run of the whole model. So while a segment
  /// that overflows stays converted, no model counts as better than that segment is alone, on any sample.
  void find_ceilings() {
    const auto note = [&](const std::vector<Harm>& measured) {
      for (size_t i = 0; i < measured.size(); ++i) {
        if (!measured[i].overflows()) continue;
        const double alone = measured[i].output_sqnr_db();
        double& ceiling = ceilings_.try_emplace(i, HUGE_VAL).first->second;
        ceiling = measured[i].may_hide_overflow || std::isnan(alone) ? -HUGE_VAL : std::min(ceiling, alone);
      }
    };
    note(harms());
    const auto is_half = [&](const Segment& segment) { return computes_in(pair_, segment, DType::kFloat16); };
    if (std::ranges::none_of(diagnosis_.segments, is_half)) return;
    HarmMeter on_held_out(pair_, selection_, diagnosis_.segments);
    on_held_out.measure(held_out_, HarmMeter::Scope::kOverflows);
    note(on_held_out.harms());
  }

  double ceiling_of(const Choice& choice) const {
    double least = HUGE_VAL;
    for (const auto& [segment, ceiling] : ceilings_) {
      if (!choice.contains(segment)) least = std::min(least, ceiling);
    }
    return least;
  }

  /// The most harmful first.
  std::vector<size_t> suspects() const {
    std::vector<size_t> order = diagnosis_.worst();
    for (const auto& [segment, ceiling] : ceilings_) {
      if (!std::ranges::contains(order, segment)) order.push_back(segment);
    }
    return order;
  }

  std::vector<Restorable> restorables() {
    std::vector<Restorable> all;
    std::map<std::string, size_t> obstacles;
    for (const size_t segment : suspects()) {
      if (const auto obstacle = splicer_.obstacle(diagnosis_.segments[segment])) {
        ++obstacles[*obstacle];
        continue;
      }
      const SegmentReport described = diagnosis_.describe(segment);
      all.push_back({.segment = segment,
                     .sqnr_db = std::isnan(described.output_sqnr_db) ? HUGE_VAL : described.output_sqnr_db,
                     .extra_bytes = static_cast<uint64_t>(std::max<int64_t>(described.extra_bytes, 0)),
                     .is_required = ceilings_.contains(segment) && ceilings_.at(segment) < equivalent_db(targets_)});
    }
    for (const auto& [reason, count] : obstacles) {
      warn_once(fmt::format("{} cannot be restored, since {}", count_of(count, "segment"), reason));
    }
    return all;
  }

  Case written(const Choice& choice, const Path& path) const {
    std::vector<Link> links;
    for (const size_t segment : choice) links.append_range(diagnosis_.segments[segment].results);
    // Read again, since recording has added to its types.
    Graph graph = choice.empty() ? load_model(pair_.converted.model.file) : splicer_.splice(links);
    save_model(graph, path);
    return {.graph = std::move(graph), .runner = pair_.converted.model.runner, .file = path};
  }

  /// The model has the converted one's inputs and outputs.
  std::expected<Tallies, Failure> tally(const Case& model, const std::vector<size_t>& samples,
                                        OutputSelection::Detail detail) const {
    Tallies tallies;
    const auto take_outputs = [&](size_t i, const Recording& outputs) {
      Recording actual;
      add_outputs(pair_.converted.graph(), output_arrays(model.graph, outputs), actual);
      Recording expected = pair_.samples.for_second(samples[i]);
      expected.insert_range(expected_[samples[i]]);
      selection_.add_converted(tallies, expected, actual, detail);
    };
    const Series series = {samples.size(), [&](size_t i) { return pair_.samples.for_first(samples[i]); }, take_outputs};
    const auto failure = run_series(pair_.checker.executor(), model, series, pair_.timeout_seconds);
    pair_.checker.count_check();
    if (failure) return std::unexpected(*failure);
    return tallies;
  }

  Quality try_out(const Choice& choice) {
    const ScratchFolder folder(pair_.checker.executor().scratch());
    const Case model = written(choice, folder.path() / pair_.converted.model.file.filename());
    using Detail = OutputSelection::Detail;
    Quality quality = {size_of_folder(folder.path()), ceiling_of(choice)};
    for (const auto* samples : {&searched_, &held_out_}) {
      if (samples == &held_out_ && !report_.has_used_held_out) break;
      const auto tallies =
          tally(model, *samples, targets_.cosine || targets_.top1 ? Detail::kEveryFigure : Detail::kSqnr);
      if (!tallies) return {quality.bytes, note_failure(choice, tallies.error()), /*misses_other_targets=*/true};
      if (samples == &searched_) measured_[choice] = *tallies;
      const std::vector<Gate> gates = gates_on(selection_.figures(*tallies), choice);
      if (choice.empty()) check_figures(gates);
      quality.sqnr_db = std::min(quality.sqnr_db, sqnr_of(*tallies));
      quality.misses_other_targets |= !are_met(gates);
    }
    return quality;
  }

  /// Returns the SQNR that stands for it.
  double note_failure(const Choice& choice, const Failure& failure) {
    if (choice.empty()) fail_to_run(pair_.converted.model, failure);
    if (!std::exchange(has_failed_, true)) {
      report_.warnings.push_back(fmt::format("with {} restored, the runner {}: {}", count_of(choice.size(), "segment"),
                                             describe(failure), failure.message));
    }
    return -HUGE_VAL;
  }

  static void check_figures(const std::vector<Gate>& gates) {
    for (const Gate& gate : gates) {
      if (std::isnan(gate.reached))
        fail("--{} needs an output with several numbers in a row. Give --sqnr.", gate.figure);
    }
  }

  void describe_restored(const Choice& choice) {
    const Graph& original = pair_.original.graph();
    bool is_half = false;
    std::set<NodeId> nodes;
    for (const size_t segment : suspects()) {
      if (!choice.contains(segment)) continue;
      report_.restored.push_back(diagnosis_.describe(segment));
      is_half |= computes_in(pair_, diagnosis_.segments[segment], DType::kFloat16);
      nodes.insert_range(with_inner_nodes(original, diagnosis_.segments[segment].nodes));
    }
    list_for_converter(layers_among(pair_.original.flow, {nodes.begin(), nodes.end()}));
    report_.exclude_option = splicing_.exclude_option(is_half);
  }

  void list_for_converter(const std::vector<NodeId>& layers) {
    const Graph& original = pair_.original.graph();
    report_.exclude = names_of(original, layers);
    size_t unnamed = 0;
    for (auto&& [id, name] : std::views::zip(layers, report_.exclude)) {
      const auto known_as = splicing_.name_for_converter(original.nodes[id], name, pair_.converted.graph());
      if (!known_as) ++unnamed;
      name = known_as.value_or(name);
    }
    if (unnamed == 0) return;
    report_.remarks.push_back(
        fmt::format("The list has the results' names for {} without a name. The converter goes by the names of nodes, "
                    "so name each after its result before you convert again.",
                    count_of(unnamed, "node")));
  }

  void describe_overflows(const Choice& choice) {
    const auto is_restored = [&](const auto& entry) { return choice.contains(entry.first); };
    const auto restored = static_cast<size_t>(std::ranges::count_if(ceilings_, is_restored));
    if (restored > 0) {
      report_.remarks.push_back(
          fmt::format("Restored for a float16 overflow, which a runner that computes in float32 hides: {}.",
                      count_of(restored, "segment")));
    }
    if (restored == ceilings_.size()) return;
    const std::string left = count_of(ceilings_.size() - restored, "segment");
    if (ceiling_of(choice) >= equivalent_db(targets_)) {
      report_.remarks.push_back(
          fmt::format("float16 still overflows in {}, but each of those reaches the target alone.", left));
    } else {
      report_.remarks.push_back(fmt::format("float16 still overflows in {}, whatever this runner shows.", left));
    }
  }

  /// The figures that are reported come from the very files. If the time runs out, the search's have to do.
  void verify(const Choice& choice, const Path& path) {
    pair_.checker.set_stage("verifying");
    Case before = pair_.converted.model;
    before.values.clear();
    for (const Path& earlier : fs::directory_iterator(path.parent_path())) fs::remove(earlier);
    const Case after = written(choice, path);
    report_.bytes = {size_of_files(input_files(before.file, before.graph)), size_of_folder(path.parent_path())};
    report_.original_bytes = size_of_files(input_files(pair_.original.model.file, pair_.original.graph()));
    const auto tally_of = [&](const Case& model, const std::vector<size_t>& samples) {
      auto tallies = tally(model, samples, OutputSelection::Detail::kEveryFigure);
      if (!tallies) fail_to_run(before, tallies.error(), &model == &after ? " once it is mended" : "");
      return std::move(*tallies);
    };
    const auto figures_of = [&](size_t count, const Tallies& old, const Tallies& mended) -> MendReport::Samples {
      return {count,
              {sqnr_of(old), std::min(sqnr_of(mended), ceiling_of(choice))},
              {selection_.figures(old), selection_.figures(mended)}};
    };
    const auto figures_on = [&](const std::vector<size_t>& samples) -> MendReport::Samples {
      if (samples.empty()) return {};
      const Tallies old = tally_of(before, samples);
      return figures_of(samples.size(), old, tally_of(after, samples));
    };
    report_.searched = figures_of(searched_.size(), measured_.at({}), measured_.at(choice));
    report_.held_out = {};
    try {
      report_.searched = figures_on(searched_);
      report_.held_out = figures_on(held_out_);
    } catch (const OutOfBudget&) {
      report_.out_of_budget = true;
    }
    std::vector<OutputFigures> figures = report_.searched.figures.after;
    figures.append_range(report_.held_out.figures.after);
    report_.gates = gates_on(figures, choice);
    // Once they are known to be a hurdle, a model that has not been tried on them will not do.
    report_.reached = are_met(report_.gates) && (!report_.has_used_held_out || report_.held_out.count > 0);
  }

  void warn_of_losses(const Path& path) {
    const Graph& converted = pair_.converted.graph();
    const Graph mended = load_model(path);
    const Properties kept = mended.format->properties(mended);
    for (const auto& property : converted.format->properties(converted)) {
      if (std::ranges::contains(kept, property)) continue;
      const auto now = std::ranges::find(kept, property.first, &Properties::value_type::first);
      report_.warnings.push_back(fmt::format("the model's {} was {}, and is now {}", property.first,
                                             quote(property.second), now != kept.end() ? quote(now->second) : "gone"));
    }
    if (pair_.converted.flow.entry_points().size() > 1) {
      report_.warnings.emplace_back("only the first entry point is mended; the others stay as they were converted");
    }
  }

  const Pair& pair_;
  const OutputSelection& selection_;
  const Splicing& splicing_;
  Diagnosis diagnosis_;
  Splicer splicer_;
  Targets targets_;
  MendReport report_;
  std::vector<size_t> searched_;
  std::vector<size_t> held_out_;
  std::vector<Recording> expected_;     // The original's outputs, on disk.
  std::map<size_t, double> ceilings_;   // By segment.
  std::map<Choice, Tallies> measured_;  // By the search, with only the figures that it needs.
  bool has_failed_ = false;
};

/// For when the time has run out before any model was measured.
MendReport unmeasured(const MendOptions& options, const Case& converted, const Case& original) {
  const uint64_t bytes = size_of_files(input_files(converted.file, converted.graph));
  return {.target_db = options.sqnr_db.value_or(std::nan("")),
          .bytes = {bytes, bytes},
          .original_bytes = size_of_files(input_files(original.file, original.graph)),
          .searched = {.sqnr_db = {std::nan(""), std::nan("")}},
          .out_of_budget = true};
}

void check_options(const MendOptions& options) {
  if (targets_of(options).empty()) fail("say what to reach, as in --sqnr 25, --cosine 0.999 or --top1 0.99.");
  check_targets(targets_of(options));
  if (!(options.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
  if (options.output.empty()) fail("name the model to write with --output.");
}

}  // namespace
}  // namespace conversion

MendReport mend(const MendOptions& options) {
  using namespace conversion;
  const Clock::time_point start = Clock::now();
  check_options(options);
  Case converted = {.graph = load_typed_model(options.converted), .file = options.converted};
  Case original = {.graph = load_typed_model(options.original), .file = options.original};
  const Format& format = *converted.graph.format;
  if (original.graph.format != &format) {
    fail(
        "{} is {} and {} is {}, but layers can only be restored within one format. Convert the original to {} without "
        "quantising it, and give that.",
        converted.file.string(), format.name(), original.file.string(), original.graph.format->name(), format.name());
  }
  const Ports ports(converted.graph, original.graph, options.ports);
  if (ports.is_foreign()) fail("layers cannot be restored across layouts. Leave the axes out of --port.");
  check_pair(converted, original, ports);
  const Splicing* splicing = splicing_for(format);
  if (splicing == nullptr) {
    fail("{}: {} models cannot be mended. `biopsy compare --locate` names the layers to leave out of the conversion.",
         options.converted.string(), format.name());
  }
  converted.runner = Side::parse(options.runner, format, options.via);
  original.runner = options.reference.empty() ? converted.runner : Side::parse(options.reference, format);
  const std::vector<Path> others = with_runner_files({options.inputs.file}, {options.runner, options.reference});
  StagedOutput output(options.output, options.force,
                      input_files(converted.file, converted.graph, input_files(original.file, original.graph, others)));

  PairedSamples samples(ports, options.inputs, options.seed);
  const OutputSelection selection(ports, options.choice);
  const double timeout_seconds = options.timeout_seconds.value_or(kDefaultTimeoutSeconds);
  Executor executor;
  executor.follow_user(options.timeout_seconds, options.jobs);
  executor.set_deadline(start, options.max_seconds);
  Checker checker(executor, Journal(), {.jobs = options.jobs, .progress = options.progress});
  std::string runtime;
  std::vector<std::string> warnings = samples.warnings();
  MendReport report;
  try {
    runtime = executor.start(converted.runner).runtime;
    checker.set_stage("recording");
    warnings.append_range(samples.enlarge_sample([&](const Recording& inputs) {
      const Case fed = {original.graph, inputs, original.runner, original.file};
      return !executor.run(fed, {.timeout_seconds = timeout_seconds}).failure;
    }));
    const Pair pair(checker, converted, original, samples, /*sample=*/0, timeout_seconds);
    report = Mender(options, pair, selection, *splicing).run(output.path());
  } catch (const OutOfBudget&) {
    report = unmeasured(options, converted, original);
  }
  report.runner = converted.runner.to_string();
  report.runtime = runtime;
  report.coverage = coverage_of(converted.graph, selection, options.choice, report.searched.figures.after,
                                samples.size(), report.searched.count + report.held_out.count);
  report.warnings.append_range(warnings);
  if (options.inputs.file.empty())
    report.warnings.emplace_back("real inputs may need other layers than generated ones");
  if (report.reached) {
    report.warnings.append_range(output.commit());
    report.output = options.output;
  }
  return report;
}

}  // namespace biopsy
