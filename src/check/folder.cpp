#include "check/folder.h"

#include <array>

#include "base/error.h"
#include "base/file.h"
#include "exec/runner_script.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

bool vouches_for(const SealedFile& results, const char* entry, const Path& file) {
  const Json::json_pointer pointer(std::string("/checksums/") + entry);
  return results.checksum && fs::is_regular_file(file) && results.document.value(pointer, "") == checksum_of(file);
}

std::vector<Path> data_files_of(const Path& model) {
  try {
    return load_model(model).data_files;
  } catch (const Error&) {  // Its cells will say what is wrong with it.
    return {};
  }
}

}  // namespace

CheckFolder::CheckFolder(const CheckOptions& options, const std::vector<CheckedModel>& models)
    : options_(options),
      lock_(without_trailing_slash(options.output)),
      earlier_(read_sealed(options.output / "results.json")) {
  const bool is_ours = earlier_.checksum || CellCache::is_one(cache_file());
  std::vector<Path> files_read = with_runner_files(with_runner_files({}, options.runners), options.converters);
  for (const CheckedModel& model : models) {
    files_read.append_range(std::array{model.path, model.inputs});
    if (options.force) files_read.append_range(data_files_of(model.path));
  }
  check_folder_to_fill(lock_.target(), options.force || is_ours, files_read);
  files_read.push_back(options.baseline);
  if (!options.junit.empty())
    check_output(options.junit, options.force || vouches_for(earlier_, "junit", options.junit), files_read);
  fs::create_directories(lock_.target());
}

std::vector<std::string> CheckFolder::write(Json results, const std::string& page, const std::string& junit) const {
  const Path& folder = lock_.target();
  const ScratchFolder drafts(folder);
  std::optional<ScratchFolder> beside_junit;
  std::vector<Replacement> files;
  const auto add = [&](const char* entry, const Path& draft, const Path& target, const std::string& text,
                       bool is_named) {
    write_file(draft, Bytes(text));
    results["checksums"][entry] = checksum_of(draft);
    files.push_back(
        {draft, target, file_if([=, this](const Path& old) { return is_named || vouches_for(earlier_, entry, old); })});
  };
  add("index.html", drafts.path() / "index.html", folder / "index.html", page, /*is_named=*/false);
  if (!options_.junit.empty()) {
    const Path parent = fs::absolute(options_.junit).parent_path();
    fs::create_directories(parent);
    add("junit", beside_junit.emplace(parent).path() / "junit.xml", options_.junit, junit, options_.force);
  }
  seal_at(results);
  write_file(drafts.path() / "results.json", Bytes(dump(results)));
  // As the baseline it is an input, and is kept.
  std::error_code missing;
  const bool is_baseline = fs::equivalent(options_.baseline, folder / "results.json", missing) ||
                           fs::equivalent(options_.baseline, folder, missing);
  files.push_back({drafts.path() / "results.json", folder / "results.json",
                   file_if([=](const Path& old) { return !is_baseline && read_sealed(old).checksum; })});
  return replace_paths(files);
}

}  // namespace biopsy
