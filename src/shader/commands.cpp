#include <algorithm>
#include <map>
#include <optional>

#include "anonymize/name_map.h"
#include "base/error.h"
#include "base/file.h"
#include "base/staging.h"
#include "base/text.h"
#include "shader/file.h"
#include "shader/rename.h"
#include "shader/template.h"

namespace biopsy {
namespace {

std::vector<std::string> split_all(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    for (const std::string& item : split(list, ",")) items.emplace_back(trim(item));
  }
  return items;
}

NameFunction from_pairs(const std::vector<std::string>& pairs, const Shader& shader) {
  std::vector<std::string> declared = shader.parameters;
  declared.append_range(shader.objects);
  std::map<std::string, std::string> table;
  for (const std::string& pair : split_all(pairs)) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) fail("--to takes old=new, not {}.", quote(pair));
    const std::string old(trim(pair.substr(0, equals)));
    if (shader::is_built_in(old)) fail("--to names {}, which is built in and has to keep its name.", quote(old));
    if (!std::ranges::contains(declared, old)) {
      fail("--to names {}, which is no declared parameter or object.{}", quote(old), suggest(old, declared));
    }
    if (!table.emplace(old, trim(pair.substr(equals + 1))).second) fail("--to names {} twice.", quote(old));
  }
  return [table](const std::string& name) { return table.contains(name) ? table.at(name) : name; };
}

Shader scrambled(const Shader& shader, NameMap& map) {
  Renamer renamer(NamingMethod::kTag, 0);
  const std::vector<std::string> words = shader::words_in(shader.source);
  for (const auto* names : {&words, &shader.parameters, &shader.objects, &shader.shared}) {
    for (const std::string& name : *names) renamer.reserve(name);
  }
  Shader result = rename(shader, [&](const std::string& name) { return renamer.rename(NameKind::kValue, name); });
  map.names = renamer.entries();
  for (const auto& [original, fresh] : renamer.entries()) {
    if (!std::ranges::contains(shader.objects, original)) continue;
    for (const char* suffix : shader::kSizeSuffixes) map.names.push_back({original + suffix, fresh + suffix});
  }
  shader::without_comments(shader.source);  // So that an error gives the position in the user's text.
  result.source = shader::without_comments(result.source);
  return result;
}

/// Writes the report's output, if it has one, and with a `map` that too.
void write_outputs(ShaderReport& report, const NameMap* map, bool force, const std::vector<Path>& inputs) {
  check_outputs({report.output, report.map}, force, inputs);
  std::optional<StagedOutput> staged_map;
  std::optional<StagedOutput> staged_text;
  std::vector<StagedOutput*> in_order;
  if (map != nullptr) {
    in_order.push_back(&staged_map.emplace(report.map, force, inputs, StagedOutput::Role::kNameMap));
    map->write(staged_map->path());
  }
  if (!report.output.empty()) {
    in_order.push_back(&staged_text.emplace(report.output, force, inputs));
    write_file(staged_text->path(), Bytes(report.text));
  }
  report.warnings.append_range(StagedOutput::commit_together(in_order));
}

}  // namespace

ShaderReport rename_shader(const ShaderRenameOptions& options) {
  const bool by_affix = !options.prefix.empty() || !options.suffix.empty();
  if (int{by_affix} + int{!options.to.empty()} + int{options.scramble} != 1) {
    fail("choose one way to rename: --prefix and --suffix, --to, or --scramble.");
  }
  if (!options.map.empty() && !options.scramble) fail("--map goes with --scramble.");
  shader::File file = shader::File::read(options.file);
  Shader original = file.shader;
  original.parameters.append_range(split_all(options.parameters));
  original.objects.append_range(split_all(options.objects));
  original.shared.append_range(split_all(options.shared));

  const NameFunction new_name = by_affix
                                    ? [&](const std::string& name) { return options.prefix + name + options.suffix; }
                                    : from_pairs(options.to, original);
  NameMap map;
  file.shader = naming_file(options.file,
                            [&] { return options.scramble ? scrambled(original, map) : rename(original, new_name); });
  ShaderReport report = {.shader = file.shader,
                         .text = file.text(),
                         .output = options.output,
                         .map = options.map,
                         .warnings = shader::undeclared_names(original)};
  if (options.scramble) {
    if (report.map.empty())
      report.map = Path(options.output.empty() ? options.file : options.output) += ".private.json";
    report.warnings.push_back(
        fmt::format("GLSL identifiers and literals, indices, written values and shared variables are still visible. "
                    "Keep the name map, {}, to yourself",
                    report.map.string()));
  }
  write_outputs(report, options.scramble ? &map : nullptr, options.force, {options.file});
  return report;
}

ShaderReport merge_shaders(const ShaderMergeOptions& options) {
  const shader::File target = shader::File::read(options.target);
  const shader::File incoming = shader::File::read(options.incoming);
  naming_file(options.target, [&] { shader::check(target.shader); });
  const shader::File merged = {naming_file(options.incoming, [&] { return merge(target.shader, incoming.shader); }),
                               target.is_json || incoming.is_json};
  ShaderReport report = {.shader = merged.shader, .text = merged.text(), .output = options.output};
  for (const std::string& line : shader::undeclared_names(incoming.shader)) {
    report.warnings.push_back(fmt::format("{}: {}", options.incoming.string(), line));
  }
  if (!incoming.shader.shared.empty()) {
    report.warnings.push_back("the delegate drops the incoming shared variables: " + list_of(incoming.shader.shared));
  }
  write_outputs(report, nullptr, options.force, {options.target, options.incoming});
  return report;
}

}  // namespace biopsy
