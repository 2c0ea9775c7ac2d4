#include "biopsy/reduce.h"

#include <algorithm>

#include "anonymize/audit.h"
#include "anonymize/weights.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/load.h"
#include "graph/print.h"
#include "measure/locate.h"
#include "reduce/messages.h"
#include "reduce/passes/anonymize.h"
#include "reduce/passes/passes.h"
#include "reduce/preflight.h"
#include "reduce/session.h"
#include "report/repro_folder.h"
#include "run/inputs.h"

namespace biopsy {
namespace {

using Outcome = ReduceReport::Outcome;

constexpr int kVerifications = 3;

/// One run of `reduce` or `repro`, from the first confirmation to the written folder.
class Reduction {
 public:
  Reduction(const ReduceOptions& options, bool anonymous)
      : options_(options),
        original_(load_typed_model(options.model)),
        samples_(make_inputs(original_, options.inputs, options.seed)),
        inputs_(checked_inputs()),
        folder_(options, inputs_),
        judges_(options.failure, original_, folder_.scratch()),
        search_(*judges_.check, Journal(folder_.journal(), search_identity(options, original_, samples_)), settings()),
        report_{.before = {original_.node_count(), original_.constant_bytes()}, .anonymous = anonymous} {}

  ReduceReport run() && {
    search_.ignore_budget(true);
    const auto first = preflight(search_, original_, options_.model, samples_, folder_.scratch());
    if (!first || !first->failure)
      return finish(Outcome::kDoesNotFail, explain_no_failure(first.error_or(NothingToReduce{})));
    report_.failure = *first->failure;
    if (const auto drift = explain_as_drift()) return finish(Outcome::kDrift, *drift);
    folder_.keep();
    report_.private_folder = folder_.path();
    // Flakiness that shows only late calls for one more round, with repeated checks.
    do {
      within_budget([&] { passes::reduce_structure(search_, first->suspects); });
      const Candidate reduced = search_.best();
      const bool was_flaky = search_.failure_rate() < 1;
      if (auto finished = anonymize_and_write()) return *finished;
      if (was_flaky) break;
      search_.set_best(reduced);
    } while (search_.failure_rate() < 1);
    return finish(Outcome::kDoesNotFail,
                  "The reduced model did not fail again when it was checked as written. " + where_best_is());
  }

 private:
  std::vector<Path> checked_inputs() const {
    std::vector<Path> inputs = input_files(options_.model, original_, {options_.inputs.file});
    check_output(without_trailing_slash(options_.output), options_.force || options_.resume, inputs);
    return inputs;
  }

  SearchSettings settings() const {
    // Anonymising and verifying come after the search, and count too.
    const auto less_closing = [](uint64_t checks) { return checks - std::min<uint64_t>(checks, kVerifications + 1); };
    return {.folder = folder_.path(),
            .recorder = {judges_.recorder(), options_.seed},
            .jobs = options_.failure.slower_than ? 1 : options_.jobs,  // Checks at once would disturb the timing.
            .max_checks = options_.max_checks.transform(less_closing),
            .max_seconds = options_.max_seconds,
            .progress = options_.progress};
  }

  template <typename Work>
  void within_budget(const Work& work) {
    search_.ignore_budget(false);
    try {
      work();
    } catch (const OutOfBudget&) {
      report_.out_of_budget = true;
    }
    search_.ignore_budget(true);
  }

  std::string explain_no_failure(const NothingToReduce& reason) const {
    if (reason.file_fails) {
      return "The file fails, but the same model passes once biopsy has written it again. The failure depends on how "
             "the file is laid out or where it lies, so no smaller model can show it.";
    }
    if (!reason.remark.empty()) return "The model does not fail: " + reason.remark + ".";
    const std::string agreement = judges_.reference ? " that agree with " + judges_.reference->spec().to_string() : "";
    return fmt::format(
        "The model does not fail: {} gives finite outputs{}.{}", judges_.runner->spec().to_string(), agreement,
        options_.inputs.file.empty() ? " Its inputs were generated; give the real ones with --inputs." : "");
  }

  std::optional<std::string> explain_as_drift() {
    if (report_.failure.kind != Failure::Kind::kMismatch) return std::nullopt;
    const Dataflow& flow = search_.flow();  // Records the values, which the search needs anyway.
    if (!search_.best().fully_recorded) return std::nullopt;
    // The question can take a run per node. It may use half of a budget, and is then left open.
    const auto on_step = [this, steps = uint64_t{0}](const Progress& progress) mutable {
      if (search_.has_spent(0.5, steps++)) throw OutOfBudget();
      if (options_.progress) options_.progress(progress);
    };
    try {
      return accumulated_drift(flow, search_.best().values,
                               {.runner = *judges_.runner,
                                .reference = *judges_.reference,
                                .rtol = options_.failure.rtol,
                                .atol = options_.failure.atol,
                                .timeout_seconds = judges_.timeout_seconds,
                                .seed = options_.seed,
                                .jobs = options_.jobs,
                                .progress = on_step});
    } catch (const OutOfBudget&) {
      return std::nullopt;
    }
  }

  std::string where_best_is() const {
    return fmt::format("The smallest failing model is in {}.", (folder_.path() / "best").string());
  }

  ReduceReport finish(Outcome outcome, std::string statement) {
    report_.outcome = outcome;
    report_.statement = std::move(statement);
    report_.checks = search_.checks();
    report_.failure_rate = search_.failure_rate();
    report_.other_failures = search_.other_failures();
    if (search_.best().graph.format != nullptr)
      report_.after = {search_.best().graph.node_count(), search_.best().graph.constant_bytes()};
    ReduceReport result = report_;
    result.disclosure.warnings.insert(result.disclosure.warnings.end(), judges_.warnings.begin(),
                                      judges_.warnings.end());
    return result;
  }

  ReduceReport refuse(const std::string& reason, std::string_view flag) {
    return finish(
        Outcome::kCannotBeShared,
        fmt::format("No shareable folder was written: {}. {} To include it, repeat the command with --resume {}.",
                    reason, where_best_is(), flag));
  }

  /// Nothing if the result does not hold up, which may have shown the failure to be flaky.
  std::optional<ReduceReport> anonymize_and_write() {
    std::optional<passes::Anonymization> anonymization;
    if (report_.anonymous) {
      const bool keeps_opaque = options_.allow_original_data && options_.opaque == OpaquePolicy::kRefuse;
      try {
        anonymization = passes::anonymize(search_, keeps_opaque ? OpaquePolicy::kKeep : options_.opaque);
      } catch (const OpaqueContent& content) {
        return refuse(content.item + " cannot be scrambled, and could hold anything", "--opaque keep");
      }
      const bool is_clean = anonymization && anonymization->needed.empty();
      if (!is_clean && detect_flakiness(search_, kVerifications)) return std::nullopt;
      report_.original_data =
          anonymization ? anonymization->needed : std::vector<std::string>{"the original names or metadata"};
      if (!is_clean && !options_.allow_original_data) {
        return refuse("the failure needs " + list_of(report_.original_data, 20), "--allow-original-data");
      }
    }
    within_budget([&] { passes::shrink_dimensions(search_); });
    return write_folder(anonymization);
  }

  /// The observation of the files as shipped, if they fail as often as they should.
  std::optional<Observation> verify(const Path& model, const Path& inputs) {
    search_.set_stage("verifying");
    const bool flaky = search_.failure_rate() < 1;
    constexpr int kFlakyTries = 40;
    std::optional<Observation> verified;
    for (int run = 0; flaky ? run < kFlakyTries && !verified : run < kVerifications; ++run) {
      Observation seen = search_.observe_file(search_.best(), model, inputs, std::nullopt);
      if (search_.is_target(seen)) {
        verified = std::move(seen);
      } else if (!flaky) {
        detect_flakiness(search_, 0);
        return std::nullopt;
      }
    }
    return verified;
  }

  Secrets gather_secrets(const passes::Anonymization& anonymization, const NameMap& map) const {
    Secrets secrets(original_, map);
    for (const auto& [name, data] : anonymization.replaced_inputs)
      secrets.add_data("the real activation " + quote(name), data);
    for (const Recording& sample : options_.inputs.file.empty() ? std::vector<Recording>{} : samples_) {
      for (const NamedDatum& input : input_arrays(original_, sample)) {
        for_each_tensor(input.datum,
                        [&](const Tensor& data) { secrets.add_data("the input " + quote(input.name), data); });
      }
    }
    return secrets;
  }

  std::optional<ReduceReport> write_folder(const std::optional<passes::Anonymization>& anonymization) {
    StagedOutput staged(options_.output, options_.force || options_.resume, inputs_);
    std::filesystem::create_directory(staged.path());
    const Graph& graph = search_.best().graph;
    const Path model = write_candidate(search_.best(), staged.path());
    const std::optional<Observation> seen = verify(model, inputs_file(staged.path()));
    if (!seen || !seen->failure) return std::nullopt;

    report_.failure = *seen->failure;
    std::string& message = report_.failure.message;
    message = without_folders(replace_all(message, staged.path().string() + "/", ""));
    report_.details = seen->details;
    report_.graph = to_string(graph);
    std::optional<Secrets> secrets;
    if (anonymization) {
      const NameMap map = {anonymization->names, kept_on_purpose(graph, anonymization->ledger)};
      map.write(folder_.path() / "names.json");
      message = secrets.emplace(gather_secrets(*anonymization, map)).redact(message);
      report_.disclosure = disclose(graph, anonymization->ledger, {});
    } else {
      report_.anonymous = false;
      report_.disclosure = {
          .visible = {"THE ORIGINAL NAMES, WEIGHTS AND METADATA of these nodes, and real activations"}};
    }
    const Runner* subject = judges_.runner.get();
    finish(Outcome::kWritten,
           fmt::format("{} {}.", subject != nullptr ? subject->spec().shareable() : "The check command",
                       describe(report_.failure)));
    write_repro_files(staged.path(), {report_, model.filename(), seen->expected, options_.failure, subject,
                                      judges_.reference.get(), judges_.tolerance, judges_.timeout_seconds});
    if (secrets) {
      std::vector<AuditReport::Hit> hits = audit_path(staged.path(), *secrets).hits;
      // Allowed data may also turn up in another form, such as the result of a Reshape.
      if (!report_.original_data.empty())
        std::erase_if(hits, [](const auto& hit) { return hit.secret.starts_with("data of"); });
      if (!hits.empty()) {
        return finish(Outcome::kCannotBeShared,
                      fmt::format("No shareable folder was written: the audit found {} in {}. {}", hits[0].secret,
                                  hits[0].file, where_best_is()));
      }
    }
    staged.commit();
    report_.output = options_.output;
    return finish(Outcome::kWritten, report_.statement);
  }

  const ReduceOptions& options_;
  Graph original_;
  std::vector<Recording> samples_;
  std::vector<Path> inputs_;
  PrivateFolder folder_;
  Judges judges_;
  Search search_;
  ReduceReport report_;
};

}  // namespace

ReduceReport reduce(const ReduceOptions& options) { return Reduction(options, false).run(); }

ReduceReport repro(const ReduceOptions& options) { return Reduction(options, true).run(); }

}  // namespace biopsy
