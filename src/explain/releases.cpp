#include "explain/releases.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Result = Releases::Tried::Result;

/// Orders versions as pip does. A local part, such as +cpu, does not count.
std::pair<std::vector<uint64_t>, int64_t> numbers_of(const std::string& version) {
  static const RE2 post_release(R"(^[^+]*\.post(\d+))", RE2::Latin1);
  static const RE2 pre_release(R"(^[\d.]+(a|b|rc|dev)\d)", RE2::Latin1);
  std::vector<uint64_t> numbers;
  for (const std::string& part : split(version.substr(0, version.find_first_not_of("0123456789.")), ".")) {
    numbers.push_back(parse_number<uint64_t>(part).value_or(0));
  }
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
  if (int64_t post = 0; RE2::PartialMatch(version, post_release, &post)) return {numbers, post + 1};
  return {numbers, RE2::PartialMatch(version, pre_release) ? -1 : 0};
}

/// Where the failure ends on one side of the installed release.
struct Edge {
  std::optional<std::string> last_failing;
  std::optional<std::string> first_passing;
};

/// `open` leads away from the installed release. Its far end goes first, which settles the commonest cases at once.
Edge find_edge(Names open, bool leads_back, const TryRelease& try_release, std::vector<Releases::Tried>& tried) {
  constexpr int kMostInstalled = 12;  // Only a long run of skipped releases takes more.
  Edge edge;
  bool tries_far_end = true;
  for (int count = 0; count < kMostInstalled && !open.empty(); ++count) {
    const auto chosen = tries_far_end ? open.end() - 1 : open.begin() + std::ssize(open) / 2;
    const Result result = tried.emplace_back(try_release(*chosen)).result;
    // A model that is too new for one release is too new for all before it.
    const bool is_too_old = result == Result::kDoesNotLoad && leads_back && !edge.first_passing;
    if (result == Result::kFails) {
      edge.last_failing = *chosen;
      open.erase(open.begin(), chosen + 1);
    } else if (result == Result::kPasses || is_too_old) {
      if (!is_too_old) edge.first_passing = *chosen;
      open.erase(chosen, open.end());
      tries_far_end = false;
    } else {
      open.erase(chosen);
    }
  }
  return edge;
}

class ReleaseTrials {
 public:
  ReleaseTrials(Search& search, const Question& target, Environments& environments, std::optional<size_t> step)
      : search_(search), target_(target), environments_(environments), step_(step) {}

  Releases::Tried operator()(const std::string& version) const {
    search_.set_stage("trying release " + version);
    Side runner;
    try {
      runner = target_.subject.runner.with_part(step_, environments_.install(version));
    } catch (const Error& error) {
      return {version, Result::kNotInstalled, error.what()};
    }
    const Judgement seen = search_.settle(for_cure(target_.on(runner)));
    if (seen.verdict == Verdict::kPass) return {version, Result::kPasses};
    if (seen.is_same() || is_reworded(seen, runner)) return {version, Result::kFails};
    if (!seen.failure) return {version, Result::kFailsOtherwise, seen.remark};
    const bool refuses = seen.failure->kind == Failure::Kind::kError && seen.failure->phase == "load";
    return {version, refuses ? Result::kDoesNotLoad : Result::kFailsOtherwise,
            seen.failure->message.empty() ? describe(*seen.failure) : seen.failure->message};
  }

 private:
  /// Messages change between releases. Another one counts if the reference's settings cure it in that release too.
  bool is_reworded(const Judgement& seen, const Side& runner) const {
    const Side* reference = target_.other_side();
    if (!seen.failure || seen.failure->message.empty() || !target_.seeks(seen.failure->kind)) return false;
    if (step_ || reference == nullptr || reference->name != runner.name) return false;
    Side careful = *reference;
    careful.python = runner.python;
    return search_.settle(for_cure(target_.on(careful))).verdict == Verdict::kPass;
  }

  Search& search_;
  const Question& target_;
  Environments& environments_;
  std::optional<size_t> step_;
};

}  // namespace

Releases bisect_releases(const std::string& installed, const Names& available, const TryRelease& try_release) {
  Names older;
  Names newer;
  for (const std::string& version : available) {
    if (numbers_of(version) < numbers_of(installed)) older.insert(older.begin(), version);
    if (numbers_of(version) > numbers_of(installed)) newer.push_back(version);
  }
  Releases releases = {.installed = installed, .tried = {{installed, Result::kFails}}};
  releases.first_fixed = find_edge(newer, /*leads_back=*/false, try_release, releases.tried).first_passing;
  const Edge start = find_edge(older, /*leads_back=*/true, try_release, releases.tried);
  if (start.first_passing) releases.first_bad = start.last_failing.value_or(installed);
  std::ranges::sort(releases.tried, {}, [](const Releases::Tried& one) { return numbers_of(one.version); });
  return releases;
}

Releases find_releases(Search& search, const Question& target, const Variations& variations,
                       const ReleaseRange& range) {
  const Side runner = target.subject.runner.part(variations.step);
  Environments environments(search.executor(), runner, variations);
  search.set_stage("listing releases");
  Releases releases = bisect_releases(variations.version, environments.releases(range),
                                      ReleaseTrials(search, target, environments, variations.step));
  releases.package = variations.packages[0];
  return releases;
}

}  // namespace biopsy
