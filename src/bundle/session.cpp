#include "bundle/session.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/hash.h"
#include "exec/converters.h"
#include "exec/runner_script.h"
#include "find/references.h"
#include "formats/load.h"
#include "graph/fingerprint.h"
#include "oracle/cost_ratio.h"

namespace biopsy {

namespace {

void set_up_command(Executor& executor, const FailureOptions& options, const Format& format, Setup& setup) {
  if (!options.runner.empty() || !cost_ratios(options).empty() || options.rtol || options.atol) {
    fail(
        "--check decides by itself, so --runner, --rtol, --atol and the ratios of cost do not go with it. --reference "
        "chooses what records values.");
  }
  if (!options.converters.empty()) {
    fail("--convert feeds a runner, and --check has none. Let the check command convert the model itself.");
  }
  if (!options.via.empty()) {
    fail(
        "--via starts a runner's workers, and --check has none. Let the check command reach the other machine itself.");
  }
  setup.open.subject.runner = Side::of_command(options.check);
  const auto& patterns = options.fail_regexes;
  setup.open.oracle =
      CheckCommand{options.fail_codes, patterns.empty() ? nullptr : std::make_shared<Patterns>(patterns)};
  try {
    setup.recorder.runner = recording_runner(options.reference, format);
    executor.start(setup.recorder.runner);
    setup.recorder.executor = &executor;
  } catch (const Error& error) {
    if (!options.reference.empty()) throw;
    setup.warnings.push_back(fmt::format("no values were recorded, so cuts were fed generated data: {}", error.what()));
  }
}

void set_up_runner(Executor& executor, const FailureOptions& options, const Graph& original, const Path& file,
                   Setup& setup) {
  const Format& format = *original.format;
  if (!options.fail_codes.empty() || !options.fail_regexes.empty()) {
    fail("--fail-code and --fail-regex narrow a --check, but none was given.");
  }
  Question& open = setup.open;
  open.subject.runner =
      set_up_side(executor, {options.runner, options.converters, options.via, options.timeout_seconds}, original, file);
  if (setup.runner().may_abstain()) {
    fail("{} is biopsy's own code, and no runtime to report a bug to. Give it as --reference.", setup.runner().name);
  }
  executor.start(setup.runner());
  if (!options.reference.empty() || !format.default_reference().empty()) {
    const Side reference = start_reference(executor, setup.runner(), options.reference, format);
    open.oracle = Reference{reference, {options.rtol, options.atol}};
  }
  if (const CostRatios ratios = cost_ratios(options); !ratios.empty())
    open.oracle = cost_oracle(open.other_side(), ratios);
  setup.recorder.runner = recorder_for(open, format);
  setup.recorder.executor = &executor;
}

/// Equal for two runs that ask the same question. Another interpreter does not change that.
uint64_t identity_of(const FailureOptions& failure, const Setup& setup, const Graph& original,
                     const std::vector<Recording>& samples) {
  const std::string reference = setup.open.other_side() != nullptr ? setup.open.other_side()->to_string() : "";
  const std::string question = fmt::format(
      "{:?} {:?} {:?} {} {} {} {} {}", setup.runner().to_string(), reference, failure.check, failure.fail_codes,
      failure.fail_regexes, failure.rtol.value_or(-1), failure.atol.value_or(-1), failure.slower_than.value_or(-1));
  uint64_t hash = hash_text(question, exact_fingerprint(original));
  if (failure.slower_load_than || failure.more_memory_than) {
    hash = hash_text(fmt::format("{} {}", failure.slower_load_than.value_or(-1), failure.more_memory_than.value_or(-1)),
                     hash);
  }
  for (const Recording& sample : samples) {
    for (const NamedDatum& input : input_arrays(original, sample)) hash = combine(hash, fingerprint(input.datum));
  }
  return hash;
}

/// The nodes of the original whose results a model in `best` still has. One that is anonymous or damaged has none.
std::vector<Key> nodes_of_best(const Path& best, const Graph& original) {
  std::set<std::string> names;
  try {
    const Graph graph = load_model(best / ("model" + std::string(original.format->extension())));
    for (const Node& node : graph.nodes) {
      if (node.output(0) != kNone) names.insert(graph.values[node.output(0)].name);
    }
  } catch (const Error&) {
    return {};
  }
  std::vector<Key> keys;
  for (const NodeId id : original.main().nodes) {
    const Node& node = original.nodes[id];
    if (node.output(0) != kNone && names.contains(original.values[node.output(0)].name)) keys.push_back(node.key);
  }
  return keys;
}

}  // namespace

Setup::Setup(Executor& executor, const ReduceOptions& options, const Graph& original) {
  const FailureOptions& failure = options.failure;
  if (!(failure.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
  if (!(failure.rtol.value_or(0) >= 0 && failure.atol.value_or(0) >= 0)) fail("--rtol and --atol cannot be negative.");
  open.sought.mask = std::make_shared<MessageMask>(original);
  recorder.seed = options.seed;
  executor.set_deadline(Clock::now(), options.max_seconds);  // A worker may wait in a cluster's queue.
  executor.follow_user(failure.timeout_seconds, options.jobs);
  if (options.include_runner && runner_script(failure.runner).empty()) {
    fail("--include-runner copies a runner of your own, and none was given. Name it with --runner PATH.py.");
  }
  if (failure.check.empty()) {
    set_up_runner(executor, failure, original, options.model, *this);
  } else if (options.expected.empty()) {
    set_up_command(executor, failure, *original.format, *this);
  } else {
    fail("--check decides by itself, so --expected does not go with it.");
  }
  open.timeout = {failure.timeout_seconds.value_or(default_timeout(original, runner())),
                  failure.timeout_seconds.has_value()};
  const bool is_chosen = !failure.reference.empty() || !options.expected.empty();
  witnesses =
      std::make_unique<Witnesses>(executor, runner(), original,
                                  WitnessOptions{failure.witnesses, options.versions, is_chosen}, open.timeout.seconds);
}

uint64_t conditions_of(Executor& executor, const Setup& setup) {
  std::string conditions = fmt::format("{} {}", version(), setup.open.timeout.seconds);
  std::vector sides = {&setup.runner(), setup.open.other_side()};
  for (const Witness& witness : setup.witnesses->all()) {
    if (witness.is_named()) sides.push_back(&witness.side());
  }
  for (const Side& converter : setup.runner().converters) {
    sides.push_back(&converter);
    conditions += converter.command;
  }
  for (const Side* runner : sides) {
    if (runner == nullptr || runner->is_command()) continue;
    conditions += fmt::format(" {:?} {:?}{}", runner->python, executor.start(*runner).runtime, runner->via);
    if (!runner->builtin) conditions += read_file(runner->name);
  }
  return hash_text(conditions);
}

double default_timeout(const Graph& model, const Side& runner) {
  if (runner.is_command()) return 3600;  // A vendor's compiler may take ten minutes on a good day.
  // A minute, and a second more for every 10 MB that has to be loaded.
  const double seconds = 60 + static_cast<double>(model.constant_bytes()) / 1e7;
  // A compiler with an empty cache was seen to take 0.6 s a node on a busy machine.
  return model.format->is_compiled_to_run() ? seconds + 120 + 2 * static_cast<double>(model.node_count()) : seconds;
}

std::vector<Case> cases_of_file(const Path& model, const Graph& graph, const std::vector<Recording>& samples,
                                const Side& runner) {
  std::vector<Case> cases;
  cases.reserve(samples.size());
  for (const Recording& inputs : samples) cases.push_back({graph, inputs, runner, model});
  return cases;
}

Journal open_journal(const PrivateFolder& folder, Executor& executor, const ReduceOptions& options, const Setup& setup,
                     const Graph& original, const std::vector<Recording>& samples) {
  Journal journal(folder.journal(), identity_of(options.failure, setup, original, samples),
                  conditions_of(executor, setup));
  if (journal.has_lost_its_way()) journal.set_head_start(nodes_of_best(folder.best(), original));
  return journal;
}

}  // namespace biopsy
