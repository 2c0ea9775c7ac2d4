#include "check/subjects.h"

#include <algorithm>

#include "base/error.h"
#include "base/lossless_json.h"
#include "base/staging.h"
#include "base/text.h"
#include "exec/side.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

bool is_named_as_model(const Path& path) {
  const auto claims = [&](const Format* format) { return format->extension() == path.extension().native(); };
  return path.extension() != ".zip" && std::ranges::any_of(all_formats(), claims) && !fs::is_directory(path);
}

bool is_repro_folder(const Path& folder) {
  if (!fs::is_regular_file(folder / "report.json")) return false;
  const Json report = json_or_null(read_file(folder / "report.json"));
  return report.is_object() && report.contains("failure") && report.contains("versions");
}

CheckedModel with_its_samples(const Path& file) {
  const Path folder = file.has_parent_path() ? file.parent_path() : ".";
  const Path stem = Path(file).replace_extension();
  std::vector<Path> places = {Path(stem) += ".npz", Path(stem) += ".inputs", Path(stem) += ".inputs.npz"};
  CheckedModel model = {.path = file};
  // What has no model's name on it belongs to the only one.
  const auto is_model = [](const fs::directory_entry& entry) { return is_named_as_model(entry); };
  const bool has_shared = std::ranges::any_of(std::array{"inputs", "inputs.npz", "test_data_set_0", "runner.txt"},
                                              [&](const char* name) { return fs::exists(folder / name); });
  if (has_shared && (file.stem() == "model" || std::ranges::count_if(fs::directory_iterator(folder), is_model) == 1)) {
    if (fs::is_directory(folder / "inputs") && !fs::is_empty(folder / "inputs")) places.push_back(folder / "inputs");
    places.push_back(folder / "inputs.npz");
    if (fs::exists(folder / "test_data_set_0")) places.push_back(folder);
    if (fs::is_regular_file(folder / "runner.txt")) model.runner = trim(read_file(folder / "runner.txt"));
  }
  const auto found = std::ranges::find_if(places, [](const Path& place) { return fs::exists(place); });
  if (found != places.end()) model.inputs = *found;
  return model;
}

void add_folder(const Path& folder, const Path& pass_over, std::vector<CheckedModel>& models) {
  if (is_repro_folder(folder)) return models.push_back({.path = folder, .is_repro = true});
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    check_interrupt();
    const Path path = entry.path().lexically_normal();
    std::error_code missing;
    if (path.filename().native().starts_with('.') || fs::equivalent(path, pass_over, missing)) continue;
    if (is_named_as_model(path)) models.push_back(with_its_samples(path));
    // A link could lead back up.
    if (entry.is_directory() && !entry.is_symlink() && path.extension() != ".private")
      add_folder(path, pass_over, models);
  }
}

}  // namespace

std::vector<CheckedModel> find_models(const std::vector<Path>& paths, const Path& pass_over) {
  std::vector<CheckedModel> models;
  for (const Path& given : paths) {
    const Path path = without_trailing_slash(given.lexically_normal());
    const size_t before = models.size();
    if (fs::is_directory(path)) {
      add_folder(path, pass_over, models);
      if (models.size() == before)
        fail("{}: it holds no model. Name a model's file, or a folder with some.", path.string());
    } else {
      open_file(path);
      models.push_back(with_its_samples(path));
    }
  }
  const auto name = [](const CheckedModel& model) { return model.path.native(); };
  std::ranges::sort(models, {}, name);
  models.erase(std::ranges::unique(models, {}, name).begin(), models.end());
  return models;
}

Shard Shard::parse(const std::string& text) {
  if (text.empty()) return {};
  const size_t slash = std::min(text.find('/'), text.size() - 1);
  const Shard shard = {parse_number<size_t>(text.substr(0, slash)).value_or(0),
                       parse_number<size_t>(text.substr(slash + 1)).value_or(0)};
  if (!text.contains('/') || shard.number < 1 || shard.number > shard.count)
    fail("--shard takes I/N, where I counts from 1 to N, and not {}.", quote(text));
  return shard;
}

bool CheckColumn::takes(const Format& format) const {
  try {
    if (!converter.empty()) Side::parse_converter(converter, format);
    if (!runner.empty()) Side::parse(runner, format);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<CheckColumn> columns_of(const CheckOptions& options) {
  std::vector<CheckColumn> columns;
  const auto add = [&](const CheckColumn& column) {
    const auto is_same = [&](const CheckColumn& other) {
      return other.runner == column.runner && other.converter == column.converter;
    };
    if (std::ranges::none_of(columns, is_same)) columns.push_back(column);
  };
  for (const std::string& runner : options.runners) add({.runner = runner});
  for (const std::string& converter : options.converters) add({.converter = converter});
  if (columns.empty()) add({});
  return columns;
}

}  // namespace biopsy
