#include "exec/side.h"

#include <algorithm>
#include <cstdlib>

#include "anonymize/public_text.h"
#include "anonymize/vocabulary.h"
#include "base/declared_tools.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "exec/runner_script.h"
#include "formats/load.h"

namespace biopsy {
namespace {

std::string default_python() {
  const char* chosen = std::getenv("BIOPSY_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

Path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return Path(cache) / "biopsy";
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') fail("release= needs a cache. Name its place with XDG_CACHE_HOME.");
  return Path(home) / ".cache" / "biopsy";
}

void move_to_release(Side& side, const std::string& version) {
  if (!side.via.empty()) fail("release= installs on this machine, so it does not go with --via. Use python= there.");
  if (!is_version(version))
    fail("runner {}: release= takes a version such as 1.24.2, and not {}.", quote(side.name), quote(version));
  side.release = {version, side.python};
  side.python = cache_folder() / "releases" /
                fmt::format("{}-{}", replace_all(std::string(side.builtin->package), " ", "+"), version) / "bin" /
                "python";
}

constexpr const char* kThen = " -> ";

std::vector<BuiltinRunner> declared_for(const Format& format, bool are_converters) {
  std::vector<BuiltinRunner> found;
  for (const DeclaredTool& tool : declared_tools()) {
    if ("." + tool.reads == format.extension() && tool.writes.empty() != are_converters)
      found.push_back({.name = tool.name, .driver = tool.file, .package = tool.packages, .declared = &tool});
  }
  return found;
}

std::string choices(const std::vector<BuiltinRunner>& builtins) {
  std::string names;
  for (const BuiltinRunner& builtin : builtins) names += std::string(builtin.name) + ", ";
  return names + "PATH.py";
}

/// A name that is no file, and not among the `builtins`, is for the caller to refuse.
Side parse_named(const std::string& text, const std::vector<BuiltinRunner>& builtins, const std::string& via,
                 std::string_view noun) {
  const std::string script = runner_script(text);
  const bool is_value_of_a_key = script == text && text.contains('=');
  const size_t colon = text.find(':', is_value_of_a_key ? 0 : script.size());
  Side spec = {.name = text.substr(0, colon), .python = via.empty() ? default_python() : "python3", .via = via};
  const std::string settings = colon == std::string::npos ? "" : text.substr(colon + 1);
  const std::optional<Properties> keys = parse_keys(settings);
  if (!keys) fail("{} {}: {} is not of the form key=value.", noun, quote(text), quote(split(settings, ",")[0]));
  for (const auto& key : *keys) {
    if (key.first == "python") {
      spec.python = key.second;
    } else {
      spec.keys.push_back(key);
    }
  }
  if (!runner_script(spec.name).empty()) {
    open_file(spec.name);
    return spec;
  }
  const auto builtin = std::ranges::find(builtins, spec.name, &BuiltinRunner::name);
  if (builtin == builtins.end()) return spec;
  spec.builtin = *builtin;
  if (const auto release = std::ranges::find(spec.keys, "release", &Properties::value_type::first);
      release != spec.keys.end()) {
    move_to_release(spec, release->second);
    spec.keys.erase(release);
  }
  return spec;
}

}  // namespace

Side Side::of_command(const std::string& command) {
  if (!command.contains("{model}")) {
    fail(
        "--check has to name the model, as in --check 'my_compiler {{model}}'. {{inputs}} stands for an .npz file of "
        "inputs.");
  }
  return {.name = "the check command", .python = default_python(), .command = command};
}

Side Side::parse(const std::string& text, const Format& format, const std::string& via) {
  const std::vector<BuiltinRunner> builtins = runners_of(format);
  if (text.empty() && builtins.empty()) {
    fail("there is no built-in runner for {} models. Give your own with --runner PATH.py, or use --check.",
         format.name());
  }
  Side spec = parse_named(text.empty() ? std::string(builtins[0].name) : text, builtins, via, "runner");
  if (!spec.builtin && runner_script(spec.name).empty()) {
    fail("{} is no runner for {} models. Use one of: {}.", quote(spec.name), format.name(), choices(builtins));
  }
  return spec;
}

Side Side::parse_converter(const std::string& text, const Format& reads) {
  if (text.contains("{model}") || text.contains("{out}")) {
    if (!text.contains("{model}") || !text.contains("{out}"))
      fail("A command for --convert has to name both files, as in --convert 'my_tool {{model}} {{out}}'.");
    return {.name = "the converting command", .python = default_python(), .command = text, .writes = &reads};
  }
  const std::vector<BuiltinRunner> builtins = declared_for(reads, /*are_converters=*/true);
  Side step = parse_named(text, builtins, "", "converter");
  if (!step.builtin && runner_script(step.name).empty()) {
    fail("{} is no converter for {} models. Use one of: {}, or a command with {{model}} and {{out}}.", quote(step.name),
         reads.name(), choices(builtins));
  }
  const std::string writes =
      step.builtin ? step.builtin->declared->writes : declared_constant(read_file(step.name), "WRITES");
  step.writes = &reads;
  for (const Format* format : all_formats()) {
    if (format->extension() == "." + writes) step.writes = format;
  }
  return step;
}

Side Side::part(std::optional<size_t> step) const {
  if (step) return converters[*step];
  Side runner = *this;
  runner.converters.clear();
  return runner;
}

Side Side::with_part(std::optional<size_t> step, Side part) const {
  if (!step) part.converters = converters;
  if (!step) return part;
  Side whole = *this;
  whole.converters[*step] = std::move(part);
  return whole;
}

Side::Leeway Side::leeway() const {
  Leeway most = builtin || is_command() ? Leeway::kNone : Leeway::kLayouts;
  if (builtin && builtin->declared != nullptr) most = Leeway::kBatch;
  for (const Side& step : converters)
    most = std::max(most, step.builtin && step.builtin->declared->keeps_layout ? Leeway::kTypes : Leeway::kLayouts);
  return most;
}

std::string Side::to_string() const {
  std::string text;
  for (const Side& step : converters) text += step.to_string() + kThen;
  return text + (keys.empty() ? name : name + ":" + as_text(keys));
}

std::string Side::identity() const {
  std::string text = fmt::format("{:?} {:?} {:?}", to_string(), python, via);
  for (const Side& step : converters) text += fmt::format(" {:?} {:?}", step.python, step.command);
  return text;
}

bool Side::is_local(const std::pair<std::string, std::string>& key) const {
  if (!builtin || is_one_of(key.first, "custom_ops delegate import plugin")) return true;
  // A converter refuses any name that is not one of its tool's passes.
  return !(writes != nullptr && key.first == "disable") && !is_public_setting(key.first, key.second);
}

std::string Side::shareable() const {
  if (is_command()) return writes != nullptr ? "a converting command" : "The check command";
  std::string text;
  for (const Side& step : converters) text += step.shareable() + kThen;
  if (!builtin) return text + (writes != nullptr ? "a custom converter" : "a custom runner");
  Side shown = part(std::nullopt);
  for (auto& key : shown.keys) {
    if (is_local(key)) key = {shown_key(key.first), "..."};
  }
  return text + shown.to_string();
}

std::vector<BuiltinRunner> runners_of(const Format& format) {
  std::vector<BuiltinRunner> runners = format.runners();
  if (!runners.empty()) runners.append_range(declared_for(format, /*are_converters=*/false));
  return runners;
}

std::optional<Properties> parse_keys(std::string_view text) {
  Properties keys;
  for (const std::string& piece : split(text, ",")) {
    if (const size_t equals = piece.find('='); equals != std::string::npos) {
      keys.emplace_back(piece.substr(0, equals), piece.substr(equals + 1));
    } else if (keys.empty()) {
      return std::nullopt;
    } else {
      keys.back().second += "," + piece;
    }
  }
  return keys;
}

std::string as_text(const Properties& keys) {
  std::string text;
  for (const auto& [key, value] : keys) text += fmt::format("{}{}={}", text.empty() ? "" : ",", key, value);
  return text;
}

Side reference_for(const Side& runner, const std::string& text, const Format& format) {
  Side reference = Side::parse(text.empty() ? std::string(format.default_reference()) : text, format);
  if (!text.empty() || reference.name != runner.name || !runner.via.empty()) return reference;
  reference.python = runner.python;
  reference.release = runner.release;
  std::ranges::copy_if(runner.keys, std::back_inserter(reference.keys), [&](const auto& key) {
    return key.first == "custom_ops" || (runner.builtin && is_one_of(key.first, runner.builtin->loading_keys));
  });
  return reference;
}

Side recording_runner(const std::string& spec, const Format& format, const std::string& via) {
  return Side::parse(spec.empty() ? std::string(format.default_reference()) : spec, format, via);
}

}  // namespace biopsy
