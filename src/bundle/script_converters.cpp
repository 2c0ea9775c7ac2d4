#include "bundle/script_converters.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "anonymize/public_text.h"
#include "base/declared_tools.h"
#include "base/file.h"
#include "base/resources.h"

namespace biopsy {
namespace {

std::string file_name(size_t step) { return fmt::format("converter_{}.py", step + 1); }

}  // namespace

std::string embedded_source(std::string_view file) {
  std::vector<std::string_view> files = helper_files(file);
  files.push_back(file);
  std::string text;
  for (const std::string_view one : files) {
    const std::string_view source =
        resource(one).substr(0, resource(one).find("\n\n# The rest is not part of run.py."));
    text += source.substr(source.find("\"\"\"\n") + 4);
  }
  for (const std::string_view helper : files) {
    const RE2 statement(fmt::format(R"((?m)^from {} import (\([^)]*\)|.*).*\n)", helper.substr(0, helper.find('.'))));
    RE2::GlobalReplace(&text, statement, "");
  }
  return text;
}

void write_converters(const Path& folder, const Side& side) {
  for (const auto [step, converter] : std::views::enumerate(side.converters)) {
    if (converter.builtin) write_file(folder / file_name(step), Bytes(embedded_source(converter.builtin->driver)));
  }
}

std::vector<ScriptArgument> converter_arguments(const Side& side) {
  std::vector<ScriptArgument> arguments;
  for (const auto [step, converter] : std::views::enumerate(side.converters)) {
    const std::string prefix = fmt::format("convert{}.", step + 1);
    if (converter.is_command()) {
      arguments.push_back({"'CONVERTER {model} {out}'", converter.command});
      continue;
    }
    if (!converter.builtin) arguments.push_back({"CONVERTER.py", std::filesystem::absolute(converter.name)});
    for (const auto& key : converter.keys) {
      if (converter.is_local(key))
        arguments.push_back({prefix + shown_key(key.first) + "=...", prefix + key.first + "=" + key.second});
    }
    if (converter.python != side.python) arguments.push_back({"", prefix + "python=" + converter.python});
  }
  return arguments;
}

Json converter_entries(const Side& side) {
  Json entries = Json::array();
  for (const auto [step, converter] : std::views::enumerate(side.converters)) {
    Json entry = {{"name", converter.shareable()},
                  {"custom", !converter.builtin && !converter.is_command()},
                  {"command", converter.is_command()},
                  {"extension", converter.writes->extension()},
                  {"keys", Json::object()}};
    if (converter.builtin) entry["included"] = file_name(step);
    for (const auto& key : converter.keys) {
      if (!converter.is_local(key)) entry["keys"][key.first] = key.second;
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace biopsy
