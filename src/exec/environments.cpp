#include "exec/environments.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "exec/variations.h"

namespace biopsy {
namespace {

constexpr double kDownloadSeconds = 1800;  // A runtime for GPUs takes gigabytes.

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// uv does not read pip's configuration, and would pass a company's index by for the public one.
std::string index_of_pip(Executor& executor, const std::string& python) {
  if (!variable("UV_DEFAULT_INDEX").empty() || !variable("UV_INDEX_URL").empty()) return "";
  if (!variable("PIP_INDEX_URL").empty()) return variable("PIP_INDEX_URL");
  // `pip config get` would miss the system's files, and PIP_CONFIG_FILE.
  const Outcome answer = executor.run_program({python, "-m", "pip", "config", "list"}, {});
  for (const char* section : {"install", "global"}) {
    const RE2 line(fmt::format(R"((?m)^{}\.index-url='(.*)'$)", section), RE2::Latin1);
    if (std::string index; RE2::PartialMatch(answer.log, line, &index)) return index;
  }
  return "";
}

bool went_well(const Outcome& outcome) { return outcome.status == 0 && !outcome.failure; }

std::string complaint(const Outcome& outcome) {
  return outcome.failure ? "  It gave no answer." : indented(outcome.log.substr(0, 2000));
}

}  // namespace

ReleaseRange ReleaseRange::parse(const std::string& text) {
  static const RE2 form(R"((\d+(?:\.\w+)*)?\.\.(\d+(?:\.\w+)*)?)", RE2::Latin1);
  ReleaseRange range;
  if (!text.empty() && !RE2::FullMatch(text, form, &range.first, &range.last)) {
    fail("--versions takes a range such as 1.20.0..1.26.0, 1.20.0.. or ..1.26.0, and not {}.", quote(text));
  }
  return range;
}

Environments::Environments(Executor& executor, Side runner, const Variations& variations)
    : executor_(executor), runner_(std::move(runner)), packages_(variations.packages), extras_(variations.extras) {
  if (variations.packages.empty() || variations.version.empty()) {
    fail(
        "--versions has to know which package holds the runtime, and {} does not say. Use a built-in runner, or one "
        "whose variations() names its installed \"packages\".",
        runner_.name);
  }
  if (runner_.release) runner_.python = std::exchange(runner_.release, std::nullopt)->base_python;
  if (!went_well(uv({"--version"}))) {
    fail("biopsy needs `uv` to install other releases, and there is none on PATH. Get it with `pip install uv`.");
  }
  const std::string index = index_of_pip(executor_, runner_.python);
  if (!index.empty()) variables_.push_back("UV_DEFAULT_INDEX=" + index);
}

Outcome Environments::uv(const std::vector<std::string>& arguments) {
  std::vector<std::string> words = {"env", "UV_PYTHON_DOWNLOADS=never", "NO_COLOR=1"};
  words.append_range(variables_);
  words.emplace_back("uv");
  words.append_range(arguments);
  return executor_.run_program(std::move(words), {.timeout_seconds = kDownloadSeconds});
}

/// uv lists no releases, so it is asked for the newest, then for the newest before that, and so on.
std::vector<std::string> Environments::releases(const ReleaseRange& range, size_t most) {
  const auto& [first, last] = range;
  constexpr int kNoSolution = 1;
  const Path request = executor_.scratch() / "requirements.in";
  const std::string wanted = fmt::format("{}>={}", packages_[0], first.empty() ? "0" : first);
  std::string limit = last.empty() ? "" : ",<=" + last;
  std::vector<std::string> found;
  while (found.size() < most) {
    write_file(request, Bytes(wanted + limit));
    const Outcome answer = uv({"pip", "compile", request, "--quiet", "--no-deps", "--only-binary",
                               ":all:", "--no-header", "--no-annotate", "--python", runner_.python});
    if (answer.status == kNoSolution && !found.empty()) break;
    const size_t pin = answer.log.rfind("==");
    if (!went_well(answer) || pin == std::string::npos) {
      fail("uv finds no release of {}{} in the package index. Check the range, the network and UV_DEFAULT_INDEX.\n{}",
           wanted, limit, complaint(answer));
    }
    // uv refuses a local part, such as +cpu, in a limit.
    const std::string version = split(answer.log.substr(pin + 2), "+ \r\n").at(0);
    if (std::ranges::contains(found, version)) break;  // With `override-dependencies`, every request gets one answer.
    found.push_back(version);
    limit = ",<" + found.back();
  }
  std::ranges::reverse(found);
  return found;
}

void Environments::install_into(const Side& runner, const std::vector<std::string>& requirements) {
  std::vector<std::string> words = {"pip", "install", "--quiet", "--only-binary", ":all:", "--python", runner.python};
  words.append_range(requirements);
  if (const Outcome outcome = uv(words); !went_well(outcome)) fail("{}", trim(complaint(outcome)));
  executor_.variations(runner);  // This imports the runtime, for a custom runner too.
}

Side Environments::install(const std::string& version, Path folder) {
  if (folder.empty()) folder = executor_.scratch() / ("release-" + version);
  const Outcome made =
      uv({"venv", "--quiet", "--no-project", "--allow-existing", "--relocatable", "--python", runner_.python, folder});
  if (!went_well(made)) fail("{}", trim(complaint(made)));
  Side runner = runner_;
  runner.python = folder / "bin" / "python";
  std::vector<std::string> requirements = packages_;
  if (!extras_.empty()) requirements[0] += fmt::format("[{}]", fmt::join(extras_, ","));
  requirements[0] += "==" + version;
  // A release from before NumPy 2 does not say so, and crashes with it. One that is built for NumPy 2 takes both.
  requirements.emplace_back("numpy<2");
  try {
    install_into(runner, requirements);
  } catch (const Error&) {
    requirements.back() = "numpy>=2";
    install_into(runner, requirements);
  }
  return runner;
}

void install_release(Executor& executor, const Side& side) {
  namespace fs = std::filesystem;
  if (!side.release || fs::exists(side.python)) return;
  const Path folder = Path(side.python).parent_path().parent_path();
  const std::string& version = side.release->version;
  fs::create_directories(folder.parent_path());
  // Another biopsy may be doing the same, and must never see half of it.
  const ScratchFolder draft(folder.parent_path());
  try {
    Environments(executor, side, {.packages = split(side.builtin->package, " "), .version = version})
        .install(version, draft.path() / "new");
  } catch (const Error& error) {
    fail("release {} of {} cannot be installed: {}", version, side.builtin->package, error.what());
  }
  std::error_code is_there_by_now;
  if (!fs::exists(side.python)) fs::rename(folder, draft.path() / "broken", is_there_by_now);
  fs::rename(draft.path() / "new", folder, is_there_by_now);
}

}  // namespace biopsy
