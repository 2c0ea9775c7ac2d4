#include "reduce/session.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/hash.h"
#include "graph/fingerprint.h"
#include "reduce/command_check.h"
#include "reduce/runner_check.h"
#include "run/region_view.h"

namespace biopsy {

namespace fs = std::filesystem;

PrivateFolder::PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs)
    : path_(without_trailing_slash(options.output) += ".private") {
  keep_ = options.resume && fs::exists(journal());
  if (options.resume && !keep_) fail("{}: there is no search to resume. Leave out --resume.", path_.string());
  if (!options.resume && !options.force && fs::exists(journal())) {
    fail("{}: it holds an earlier search. Go on with --resume, or start afresh with --force.", path_.string());
  }
  check_output(path_, options.resume || options.force, inputs);
  if (!keep_) fs::remove_all(path_);
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) fail("{}: cannot create this folder: {}", path_.string(), error.message());
  fs::permissions(path_, fs::perms::owner_all);
  scratch_.emplace(path_);
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  if (!keep_) fs::remove_all(path_, ignored);
}

Judges::Judges(const FailureOptions& options, const Graph& original, const Path& scratch) {
  const Format& format = *original.format;
  if (options.timeout_seconds && !(*options.timeout_seconds > 0)) fail("--timeout has to be above 0.");
  if (!options.check.empty()) {
    if (!options.runner.empty() || options.slower_than || options.rtol || options.atol) {
      fail(
          "--check decides by itself, so --runner, --rtol, --atol and --slower-than do not go with it. --reference "
          "chooses what records values.");
    }
    check = make_command_check(options, scratch);
    try {
      reference = std::make_unique<Runner>(recording_runner(options.reference, format), scratch);
    } catch (const Error& error) {
      if (!options.reference.empty()) throw;
      warnings.push_back(fmt::format("no values were recorded, so cuts were fed generated data: {}", error.what()));
    }
    return;
  }
  if (!options.fail_codes.empty() || !options.fail_regexes.empty())
    fail("--fail-code and --fail-regex narrow a --check, but none was given.");
  runner = std::make_unique<Runner>(RunnerSpec::parse(options.runner, format), scratch);
  if (!options.reference.empty() || !format.default_reference().empty()) {
    reference = std::make_unique<Runner>(reference_for(runner->spec(), options.reference, format), scratch);
  }
  if (options.slower_than && !reference)
    fail("--slower-than needs something to compare with. Name it with --reference.");
  tolerance = choose_tolerance(original, options.rtol, options.atol);
  // A minute, and a second more for every 10 MB that has to be loaded.
  timeout_seconds = options.timeout_seconds.value_or(60 + static_cast<double>(original.constant_bytes()) / 1e7);
  check = make_runner_check({*runner, reference.get(), tolerance, timeout_seconds}, options, original);
}

uint64_t search_identity(const ReduceOptions& options, const Graph& original, const std::vector<Recording>& samples) {
  const FailureOptions& failure = options.failure;
  uint64_t hash =
      hash_text(fmt::format("{:?} {:?} {:?} {} {} {} {} {}", failure.runner, failure.reference, failure.check,
                            failure.fail_codes, failure.fail_regexes, failure.rtol.value_or(-1),
                            failure.atol.value_or(-1), failure.slower_than.value_or(-1)),
                exact_fingerprint(original));
  for (const Recording& sample : samples) {
    for (const NamedDatum& input : input_arrays(original, sample)) hash = combine(hash, fingerprint(input.datum));
  }
  return hash;
}

}  // namespace biopsy
