#include "exec/runner_script.h"

#include <re2/re2.h>

#include <set>

#include "base/file.h"
#include "base/text.h"
#include "exec/side.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// Every word of its import statements, which is more than the modules.
std::vector<std::string> imported_words(const std::string& source) {
  static const RE2 statement(R"((?m)^[ \t]*(?:import|from)[ \t]+([\w \t,.]+))", RE2::Latin1);
  std::vector<std::string> words;
  std::string_view rest = source;
  for (std::string found; RE2::FindAndConsume(&rest, statement, &found);) words.append_range(split(found, " \t,."));
  return words;
}

std::vector<Path> files_of_module(const Path& folder, const std::string& name) {
  if (fs::is_regular_file(folder / (name + ".py"))) return {name + ".py"};
  if (!fs::is_regular_file(folder / name / "__init__.py")) return {};
  std::vector<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder / name)) {
    if (entry.path().extension() == ".py") files.push_back(entry.path().lexically_relative(folder));
  }
  return files;
}

}  // namespace

Path runner_script(const std::string& spec) {
  static const RE2 script_and_keys(R"((?is)(.*?\.py)(?::.*)?)", RE2::Latin1);
  std::string script;
  return RE2::FullMatch(spec, script_and_keys, &script) ? script : "";
}

std::vector<Path> modules_beside(const Path& script) {
  const Path folder = fs::absolute(script).parent_path();
  std::vector<Path> files = {script.filename()};
  std::set<Path> seen = {files[0]};
  for (size_t next = 0; next < files.size(); ++next) {
    for (const std::string& word : imported_words(read_file(folder / files[next]))) {
      for (const Path& file : files_of_module(folder, word)) {
        if (seen.insert(file).second) files.push_back(file);
      }
    }
  }
  return {files.begin() + 1, files.end()};
}

std::vector<Path> with_runner_files(std::vector<Path> others, const std::vector<std::string>& specs) {
  for (const std::string& spec : specs) {
    std::error_code no_path;
    const Path script = runner_script(spec);
    if (fs::is_regular_file(script, no_path)) {
      others.push_back(script);
      for (const Path& module : modules_beside(script)) others.push_back(script.parent_path() / module);
    }
    const std::string settings = spec.substr(spec.find(':', script == spec ? 0 : script.native().size()) + 1);
    for (const auto& [key, value] : parse_keys(settings).value_or(Properties{})) {
      if (fs::is_regular_file(value, no_path)) others.emplace_back(value);
    }
  }
  return others;
}

}  // namespace biopsy
