#include "biopsy/capture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/process.h"
#include "base/resources.h"
#include "base/staging.h"
#include "base/text.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNotice =
    "This folder is PRIVATE. It holds models with their weights, and the real inputs that a program gave them.\n"
    "Do not send it. `biopsy repro` makes an anonymous folder from it.\n";

void make_private_folder(const Path& folder, bool force) {
  check_folder_to_fill(folder, force, {});
  if (fs::create_directories(folder) || fs::is_empty(folder)) {
    fs::permissions(folder, fs::perms::owner_all);
    write_file(folder / ".gitignore", Bytes(std::string("*\n")));
  }
  if (!fs::exists(folder / "PRIVATE.txt")) write_file(folder / "PRIVATE.txt", Bytes(std::string(kNotice)));
}

/// Python imports `sitecustomize` from its path as it starts, and so do the program's children.
int run_hooked(const CaptureOptions& options) {
  const ScratchFolder hooks;
  const Path package = hooks.path() / "biopsy_capturing";
  fs::create_directory(package);
  for (const std::string_view name : resource_names()) {
    if (name.starts_with("capturing/")) write_file(package / Path(name).filename(), Bytes(std::string(resource(name))));
  }
  write_file(package / "npz_files.py", Bytes(std::string(resource("npz_files.py"))));
  fs::rename(package / "startup.py", hooks.path() / "sitecustomize.py");
  const char* own_path = std::getenv("PYTHONPATH");
  Names words = {"env",
                 fmt::format("PYTHONPATH={}{}{}", hooks.path().string(), own_path != nullptr ? ":" : "",
                             own_path != nullptr ? own_path : ""),
                 "BIOPSY_CAPTURE=" + fs::absolute(options.output).string(),
                 fmt::format("BIOPSY_CAPTURE_SAMPLES={}", options.samples)};
  words.append_range(options.command);
  return run_in_foreground(words);
}

/// Unlike `read_file`, this works after Ctrl-C, which is how a program that hangs is ended.
Names lines_of(const Path& file) {
  Names lines;
  std::ifstream text(file);
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

std::optional<CaptureReport::Model> captured_in(const Path& folder) {
  const auto has_file = [&](const Format* format) {
    return fs::exists(folder / ("model" + std::string(format->extension())));
  };
  const auto format = std::ranges::find_if(all_formats(), has_file);
  if (format == all_formats().end() || lines_of(folder / "runner.txt").empty()) return std::nullopt;
  CaptureReport::Model model = {.model = folder / ("model" + std::string((*format)->extension())),
                                .runner = lines_of(folder / "runner.txt").at(0)};
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / "inputs", missing))
    model.samples += entry.path().extension() == ".npz" ? 1 : 0;
  if (model.samples > 0) model.inputs = folder / "inputs";
  model.command =
      fmt::format("biopsy repro {} -o {}{} --runner {}", shell_word(model.model.string()),
                  shell_word(folder.filename().string() + "-report"),
                  model.samples > 0 ? " --inputs " + shell_word(model.inputs.string()) : "", shell_word(model.runner));
  return model;
}

}  // namespace

CaptureReport capture(const CaptureOptions& options) {
  CaptureReport report = {.output = without_trailing_slash(options.output)};
  if (!options.command.empty()) {
    make_private_folder(report.output, options.force);
    report.exit_status = run_hooked(options);
  } else if (!fs::is_directory(report.output)) {
    fail("{}: there is nothing to list. Give the program, as in `-- python app.py`.", report.output.string());
  }
  for (const Path& folder : std::set<Path>(fs::directory_iterator(report.output), {})) {
    if (auto model = captured_in(folder)) report.models.push_back(std::move(*model));
  }
  if (const Path notes = report.output / "warnings.txt"; fs::exists(notes)) {
    report.warnings = lines_of(notes) | std::ranges::to<std::set>() | std::ranges::to<Names>();
  }
  return report;
}

}  // namespace biopsy
