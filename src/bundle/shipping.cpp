#include "bundle/shipping.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "anonymize/audit.h"
#include "anonymize/public_text.h"
#include "base/text.h"
#include "bundle/lead.h"
#include "bundle/plain_script.h"
#include "bundle/script.h"
#include "bundle/session.h"
#include "exec/converters.h"
#include "exec/expected.h"
#include "exec/placement.h"
#include "exec/runner_script.h"
#include "explain/public_cause.h"
#include "find/costly.h"
#include "find/effect.h"
#include "graph/print.h"
#include "oracle/cost_ratio.h"
#include "oracle/operands.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;
using Kind = Failure::Kind;

/// A compiler leaves its products beside the model.
void remove_all_but(const Path& folder, const std::set<Path>& kept) {
  for (const Path& path : std::set<Path>(fs::directory_iterator(folder), {})) {
    if (!kept.contains(path)) fs::remove_all(path);
  }
}

/// The count of checks follows from the original's size, so the folder has only that of the checks of its own files.
void leave_out_the_originals_figures(ReduceReport& report) {
  report.before = {};
  report.checks = kVerifications;
  if (report.failure_rate < 1) report.failure_rate = std::min(first_digit_of(report.failure_rate), 0.9);
}

std::string statement_of(const Side& side, const Cause& cause, const Failure& failure) {
  if (!cause.step || failure.phase.empty()) return fmt::format("{} {}.", side.shareable(), describe(failure));
  if (failure.phase == "convert") return fmt::format("{} {}.", cause.converter, describe(failure));
  return fmt::format("{} writes a model that does not {}: {} {}.", cause.converter, failure.phase,
                     side.part(std::nullopt).shareable(), describe(failure));
}

class Shipper {
 public:
  Shipper(Search& search, const Shipment& shipment, Path folder, ReduceReport& report)
      : search_(search),
        shipment_(shipment),
        options_(shipment.options),
        report_(report),
        folder_(std::move(folder)),
        question_(at_asked_ratio(search.target().about(search.best()))),
        subject_(question_.subject),
        reference_(question_.other_side()) {
    if (closeness_of(question_).is_given())
      question_.sought.margin = 1;  // What is shipped is the user's own tolerance.
    if (auto& stop = question_.timeout.early_stop) stop->scale = EarlyStop::kShippedScale;
    if (question_.timeout.is_users && question_.seeks(Kind::kHang)) question_.timeout.early_stop.reset();
    if (closeness_of(question_).has_exact_operands) subject_ = made_exact_in(precision_of(question_), subject_);
  }

  std::expected<Shipped, NotShipped> run() && {
    search_.set_stage("verifying");
    fs::create_directory(folder_);
    subject_.file = write_case(subject_, folder_).model;
    const std::optional<Judgement> seen = judge_files();
    if (!seen) return std::unexpected(NotShipped{.reason = "it did not fail again when it was checked as written"});
    describe_failure(*seen);
    const std::optional<Secrets> secrets = disclose_result();
    disclose_runner();
    report_.checks = search_.checks() + kVerifications - 1;

    Shipped shipped = {.public_report = report_};
    if (secrets) {
      shipped.map = map_;
      leave_out_the_originals_figures(shipped.public_report);
      shipped.public_report.cause = public_cause(report_.cause, subject_.runner, *secrets);
    }
    shipped.provenance = provenance_of(shipped.public_report);
    ReproContent content = content_of(shipped, *seen);
    content.plain_script = find_plain_script(content, search_.executor());
    keep_converted_model();
    write_repro_files(folder_, content);
    if (auto held = verify_by_script(content)) return std::unexpected(*held);
    if (auto held = secrets ? hold_for_secrets(folder_, *secrets) : std::nullopt) return std::unexpected(*held);
    return shipped;
  }

 private:
  std::set<Path> files() const { return {fs::directory_iterator(folder_), {}}; }

  std::optional<Judgement> judge_files() {
    constexpr int kFlakyTries = 60;
    const std::set<Path> ours = files();
    for (int tries = search_.failure_rate() < 1 ? kFlakyTries : 1; tries > 0; --tries) {
      Judgement seen = search_.ask_afresh(question_);
      remove_all_but(folder_, ours);
      if (seen.is_same()) return seen;
    }
    return std::nullopt;
  }

  /// What the reference's word is worth.
  std::optional<std::string> about_reference(const Judgement& seen) const {
    const Kind kind = seen.failure->kind;
    if (reference_ == nullptr) return std::nullopt;
    std::string name = reference_->shareable();
    if (reference_->builtin && name == subject_.runner.shareable()) {
      name += fmt::format(" ({})", shown_runtime(search_.executor().start(*reference_), *reference_));
    }
    const bool is_independent = is_interpreter(*reference_, *subject_.graph.format);
    const Witness* witness = shipment_.witnesses.find(*reference_);
    const bool is_vetted = witness != nullptr && witness->trust_in(subject_.graph) >= Trust::kVetted &&
                           seen.unjudged.empty() &&
                           !shipment_.witnesses.share_kernels(*reference_, subject_.runner, subject_.graph);
    if (kind == Kind::kNonFinite) {
      return is_vetted
                 ? fmt::format(
                       "An independent reference, {}, agrees, so the fault is the model's and not the runtime's.", name)
                 : fmt::format("The reference, {}, agrees, but that does not tell whose fault it is.", name);
    }
    if (kind != Kind::kMismatch) return std::nullopt;
    const std::string how =
        question_.reference()->exposes_values ? " with every value made an output, which prevents rewrites" : "";
    if (!options_.expected.empty()) {
      return fmt::format("The reference is {}{}. It gives the outputs that are expected of the whole model.", name,
                         how);
    }
    if (is_independent && !reference_->may_abstain() && !options_.failure.reference.empty()) {
      return fmt::format("The reference is {}, which has bugs of its own, so either side may be wrong.", name);
    }
    return fmt::format("The reference is {}{}.", name, is_vetted ? ", which shares no kernels with the runner" : how);
  }

  /// Empty where biopsy does not know it.
  std::string runtime() const {
    const Side guilty = subject_.runner.part(report_.cause.step);
    return shown_runtime(search_.executor().start(guilty), guilty);
  }

  /// The reference's runtime, if that is another release of the runner's. Else empty.
  std::string other_release() const {
    if (reference_ == nullptr || !reference_->builtin || reference_->name != subject_.runner.name) return "";
    const std::string other = shown_runtime(search_.executor().start(*reference_), *reference_);
    return other != runtime() && !report_.cause.step ? other : "";
  }

  /// So that the user can see what became of the nodes. Nothing vouches for what a converter writes, so never where
  /// the folder is anonymous.
  void keep_converted_model() const {
    if (shipment_.anonymization || subject_.runner.converters.empty()) return;
    const Converted converted = convert(search_.executor(), {subject_.file, folder_ / "inputs.npz"}, subject_.runner,
                                        {.timeout_seconds = question_.timeout.seconds});
    if (!converted.ending)
      fs::copy(converted.model.parent_path(), folder_, fs::copy_options::skip_existing | fs::copy_options::recursive);
  }

  void describe_runs() {
    report_.runs = subject_.earlier.size() + 1;
    if (report_.runs > 1) {
      report_.title += fmt::format(", in run {} of one loaded model", report_.runs);
      report_.details.push_back(
          fmt::format("The model is loaded once. It is run on {}{}, and then goes wrong on inputs.npz.{}",
                      earlier_file_name(0), report_.runs > 2 ? " up to " + earlier_file_name(report_.runs - 2) : "",
                      reference_ != nullptr ? " The reference is loaded afresh for that last run." : ""));
    }
    report_.placement = find_placement(search_.executor(), subject_, question_.timeout.seconds);
    for (auto& [name, count] : report_.placement) name = public_version(name);
    if (!report_.placement.empty()) report_.details.push_back(describe(report_.placement));
  }

  void describe_failure(const Judgement& seen) {
    report_.outcome = ReduceReport::Outcome::kWritten;
    report_.failure = *seen.failure;
    report_.failure.message = replace_all(seen.failure->message, folder_.string() + "/", "");
    if (!shipment_.anonymization) report_.failure.message = without_folders(report_.failure.message);
    report_.statement = statement_of(subject_.runner, report_.cause, report_.failure);
    report_.title = title_of(runtime(), report_.failure, operators_of(subject_.graph));
    report_.failure_rate = search_.failure_rate();
    report_.details = seen.details;
    if (const auto line = about_reference(seen)) report_.details.push_back(*line);
    report_.details.append_range(shipment_.testimony);
    if (seen.failure->kind == Kind::kMismatch && report_.precision.is_reduced()) {
      const bool is_exact = closeness_of(question_).has_exact_operands;
      report_.details.push_back(fmt::format("{} The tolerance allows for that{}.", report_.precision.statement,
                                            is_exact ? ", and these operands need no rounding" : ""));
    }
    describe_runs();
    const Fails& found = shipment_.found;
    report_.changes_outputs = found.changes_outputs;
    if (found.judgement.failure->kind != seen.failure->kind) {
      report_.details.push_back(
          fmt::format("In the model in which it was found, the runner then {}.", describe(*found.judgement.failure)));
    } else if (report_.changes_outputs && seen.failure->kind == Kind::kMismatch) {
      report_.details.push_back(effect_on_outputs(*report_.changes_outputs));
    } else if (found.share_of_whole) {
      report_.details.push_back(describe_share(*found.share_of_whole));
    } else if (!found.changes_outputs && !is_cost(*seen.failure)) {
      report_.details.emplace_back(
          "Whether the error changes the outputs of the model in which it was found is not known.");
    }
    report_.graph = to_string(subject_.graph);
    report_.after = {subject_.graph.node_count(), subject_.graph.constant_bytes()};
  }

  Secrets gather_secrets(const moves::Anonymization& anonymization, const NameMap& map) const {
    const Graph& original = shipment_.original;
    Secrets secrets(original, map);
    for (const auto& [name, data] : anonymization.replaced_inputs) {
      secrets.add_data("the real activation " + quote(name), data);
    }
    const auto add_arrays = [&](const std::string& what, const Arrays& arrays) {
      for (const NamedDatum& array : arrays) {
        for_each_tensor(array.datum, [&](const Tensor& data) { secrets.add_data(what + quote(array.name), data); });
      }
    };
    if (!options_.inputs.file.empty()) {
      for (const Recording& sample : shipment_.samples) add_arrays("the input ", input_arrays(original, sample));
    }
    if (!options_.expected.empty()) {
      for (const Arrays& outputs : read_expected(options_.expected, original, shipment_.samples.size())) {
        add_arrays("the expected output ", outputs);
      }
    }
    return secrets;
  }

  /// Returns what the audit has to look for, if the folder is anonymous.
  std::optional<Secrets> disclose_result() {
    const auto& anonymization = shipment_.anonymization;
    if (!anonymization) {
      report_.anonymous = false;
      report_.disclosure = {
          .visible = {"THE ORIGINAL NAMES, WEIGHTS AND METADATA of these nodes, and real activations"}};
      return std::nullopt;
    }
    map_ = {anonymization->names, kept_on_purpose(subject_.graph, anonymization->ledger),
            withheld_settings(subject_.runner, subject_.graph, options_.include_runner)};
    map_.withheld.append_range(search_.executor().start(subject_.runner).far_identity);
    if (reference_ != nullptr) map_.withheld.append_range(withheld_settings(*reference_, subject_.graph));
    for (const Side& converter : subject_.runner.converters)
      map_.withheld.append_range(withheld_settings(converter, subject_.graph));
    for (const Witness& witness : shipment_.witnesses.all()) {
      if (witness.is_named()) map_.withheld.append_range(withheld_settings(witness.side(), subject_.graph));
    }
    Secrets secrets = gather_secrets(*anonymization, map_);
    map_.kept.append_range(secrets.allow(anonymization->ledger));
    // The secrets go first, since a name of the model's or of this machine's may be made of ordinary words.
    report_.failure.message = PublicText(subject_.graph).rebuild(secrets.redact(report_.failure.message));
    report_.disclosure = disclose(subject_.graph, anonymization->ledger, {});
    report_.disclosure.visible.append_range(moves::describe_numbers(subject_, anonymization->derived));
    disclose_search();
    return secrets;
  }

  /// All that a report says of the original and of the search.
  void disclose_search() {
    std::vector<std::string>& visible = report_.disclosure.visible;
    visible.emplace_back("the public words of the failure's message, and how many words it had");
    visible.emplace_back(
        "how the original failed, whether its inputs were generated, whether the workaround cures it, and whether the "
        "budget ran out");
    if (shipment_.anonymization->shows_earlier_sizes)
      visible.emplace_back("the sizes from before it was shrunk, since the seeded data was drawn for those");
    if (report_.precision.is_reduced()) visible.emplace_back("the precision of the runner");
    if (report_.share_of_whole) visible.emplace_back("its share of the original's time or memory, to one digit");
    if (report_.failure_rate < 1) visible.emplace_back("how often it fails, to one digit");
  }

  /// The one that the search used follows from the original's size.
  double usual_timeout() const {
    constexpr double kStep = 10;
    return std::round(default_timeout(subject_.graph, subject_.runner) / kStep) * kStep;
  }

  double timeout_for_script(const Judgement& seen) const {
    const double cutoff = std::ceil(cutoff_for(question_, seen.reference_costs).seconds);
    const double seconds = cutoff > 0 ? std::min(cutoff, usual_timeout()) : usual_timeout();
    const size_t runs = seen.failure->kind == Kind::kSlow ? TimedRuns::kLeast : subject_.earlier.size() + 1;
    return options_.failure.timeout_seconds.value_or(seconds) * static_cast<double>(runs);
  }

  double build_allowance_for_script() const {
    Executor& executor = search_.executor();
    const bool may_build = !executor.builds().is_waived() && executor.may_use_device(subject_.runner);
    const bool hangs_in_build = report_.failure.kind == Kind::kHang && report_.failure.phase == "load";
    if (may_build && !hangs_in_build) return BuildAllowance::kPatientSeconds;
    const auto& stop = question_.timeout.early_stop;
    return stop && stop->least.phase == "run" ? usual_timeout() : 0;  // That short limit is for the run alone.
  }

  void disclose_runner() {
    if (options_.include_runner) {
      report_.disclosure.visible.push_back(
          fmt::format("{}, YOUR OWN CODE as it is, which is not anonymised", kIncludedRunner));
    }
    const RuntimeVersions stated = search_.executor().start(subject_.runner);
    if (!subject_.runner.builtin && (!runtime().empty() || !stated.packages.empty())) {
      report_.disclosure.visible.emplace_back("the version and the packages that the runner states");
    }
  }

  Provenance provenance_of(const ReduceReport& shown) const {
    // The default stays unnamed, so that it follows the runner.
    const bool is_default =
        reference_ == nullptr || (options_.failure.reference.empty() &&
                                  reference_->to_string().starts_with(subject_.graph.format->default_reference()));
    return {.original = fs::absolute(options_.model),
            .runner = absolute_spec(subject_.runner),
            .reference = is_default ? "" : absolute_spec(*reference_),
            .cause_text = cause_section(shown.title, shown.cause),
            .releases_text = releases_section(runtime(), std::nullopt, other_release()),
            .via = subject_.runner.via,
            .figures = {{"nodes", report_.before.nodes},
                        {"weight_bytes", report_.before.bytes},
                        {"checks", report_.checks}},
            .converters = subject_.runner.converters | std::views::transform(absolute_spec) | std::ranges::to<Names>()};
  }

  ReproContent content_of(const Shipped& shipped, const Judgement& seen) const {
    Executor& executor = search_.executor();
    return {.report = shipped.public_report,
            .subject = subject_,
            .question = question_,
            .judgement = seen,
            .first_message = shipment_.found.judgement.failure->message,
            .timeout_seconds = timeout_for_script(seen),
            .versions = executor.start(subject_.runner),
            .reference_versions = reference_ != nullptr ? executor.start(*reference_) : RuntimeVersions{},
            .lead = shipped.provenance.cause_text + shipped.provenance.releases_text,
            .includes_runner = options_.include_runner,
            .build_seconds = build_allowance_for_script(),
            .may_keep_engines = executor.may_use_device(subject_.runner),
            .converter_versions = subject_.runner.converters |
                                  std::views::transform([&](const Side& one) { return executor.start(one); }) |
                                  std::ranges::to<std::vector>()};
  }

  std::optional<NotShipped> verify_by_script(const ReproContent& content) {
    constexpr int kReproduced = 1;
    constexpr double kStartUpSeconds = 120;
    Executor& executor = search_.executor();
    const std::set<Path> ours = files();
    std::vector<std::string> arguments = {"run.py"};
    for (const ScriptArgument& argument : script_arguments(content, executor.scratch()))
      arguments.push_back(argument.here);
    const double tries = is_cost(report_.failure) ? 4 * kDecidingRounds : 1 / search_.failure_rate();
    const double timeout = (content.timeout_seconds + content.build_seconds + kStartUpSeconds) * tries;
    for (uint64_t run = 1; run < kVerifications; ++run) {
      // The converters are here, and the runner is not.
      const bool is_split = !subject_.runner.via.empty() && !subject_.runner.converters.empty();
      const Outcome outcome =
          is_split ? Outcome{} : executor.run_script(subject_.runner, subject_.file, arguments, timeout);
      remove_all_but(folder_, ours);
      report_.ran_script = !is_split && outcome.status != 126 && outcome.status != 127;
      if (!report_.ran_script) {  // A check command needs no Python, and so there may be none.
        if (!judge_files()) return NotShipped{.reason = "it did not fail again when it was checked as written"};
        continue;
      }
      search_.count_check();
      if (outcome.status != kReproduced || !outcome.log.contains("FAILURE REPRODUCED")) {
        const std::string_view last_line = trim(outcome.log).substr(trim(outcome.log).rfind('\n') + 1);
        const std::string reason = "its run.py did not show the failure: " + quote(last_line);
        const auto modules = options_.include_runner ? modules_beside(subject_.runner.name) : std::vector<Path>{};
        if (modules.empty()) return NotShipped{.reason = reason};
        return NotShipped{
            .is_final = true,
            .reason = fmt::format("{}. The runner imports {}, and --include-runner copies no other file. Move "
                                  "that code into the runner, or leave the flag out, and add --resume",
                                  reason, modules[0].string())};
      }
    }
    return std::nullopt;
  }

  Search& search_;
  const Shipment& shipment_;
  const ReduceOptions& options_;
  ReduceReport& report_;
  Path folder_;
  Question question_;
  Case& subject_;
  const Side* reference_;
  NameMap map_;
};

}  // namespace

std::expected<Shipped, NotShipped> ship(Search& search, const Shipment& shipment, const Path& folder,
                                        ReduceReport& report) {
  return Shipper(search, shipment, folder, report).run();
}

std::vector<std::string> withheld_settings(const Side& runner, const Graph& shipped, bool is_included) {
  if (runner.is_command()) return {};
  std::vector<std::string> texts;
  // A runner's source may well say what it is called and which keys it takes.
  if (!runner.builtin && !is_included) texts.push_back(Path(runner.name).stem());
  for (const auto& setting : runner.keys) {
    if (!is_public_key(setting.first) && !is_included) texts.push_back(setting.first);
    if (runner.is_local(setting)) texts.push_back(setting.second);
  }
  if (!runner.via.empty()) texts.append_range(std::array{runner.via, runner.python});
  for (const std::string& word : split(runner.via, " \t'\"@:=,")) {
    if (!word.starts_with('-') && !parse_number<uint64_t>(word)) texts.push_back(word);
  }
  const PublicText known(shipped);
  std::erase_if(texts, [&](const std::string& text) { return known.is_public(text); });
  return texts;
}

std::optional<NotShipped> hold_for_secrets(const Path& path, const Secrets& secrets) {
  const std::vector<AuditReport::Hit> hits = audit_path(path, secrets).hits;
  if (hits.empty()) return std::nullopt;
  return NotShipped{.is_final = true, .reason = fmt::format("the audit found {} in {}", hits[0].secret, hits[0].file)};
}

}  // namespace biopsy
