#include "exec/side.h"

#include <algorithm>
#include <cstdlib>

#include "anonymize/public_text.h"
#include "anonymize/vocabulary.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "exec/runner_script.h"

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
  side.python = cache_folder() / "releases" / fmt::format("{}-{}", side.builtin->package, version) / "bin" / "python";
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
  const std::vector<BuiltinRunner> builtins = format.runners();
  if (text.empty() && builtins.empty()) {
    fail("there is no built-in runner for {} models. Give your own with --runner PATH.py, or use --check.",
         format.name());
  }
  const std::string script = runner_script(text);
  const bool is_value_of_a_key = script == text && text.contains('=');
  const size_t colon = text.find(':', is_value_of_a_key ? 0 : script.size());
  Side spec = {.name = text.empty() ? std::string(builtins[0].name) : text.substr(0, colon),
               .python = via.empty() ? default_python() : "python3",
               .via = via};
  const std::string settings = colon == std::string::npos ? "" : text.substr(colon + 1);
  const std::optional<Properties> keys = parse_keys(settings);
  if (!keys) fail("runner {}: {} is not of the form key=value.", quote(text), quote(split(settings, ",")[0]));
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
  std::vector<std::string> names;
  for (const BuiltinRunner& builtin : builtins) {
    if (builtin.name == spec.name) spec.builtin = builtin;
    names.emplace_back(builtin.name);
  }
  names.emplace_back("PATH.py");
  if (!spec.builtin)
    fail("{} is no runner for {} models. Use one of: {}.", quote(spec.name), format.name(), list_of(names));
  if (const auto release = std::ranges::find(spec.keys, "release", &Properties::value_type::first);
      release != spec.keys.end()) {
    move_to_release(spec, release->second);
    spec.keys.erase(release);
  }
  return spec;
}

std::string Side::to_string() const { return keys.empty() ? name : name + ":" + as_text(keys); }

std::string Side::identity() const { return fmt::format("{:?} {:?} {:?}", to_string(), python, via); }

bool Side::is_local(const std::pair<std::string, std::string>& key) const {
  return !builtin || is_one_of(key.first, "custom_ops delegate import plugin") ||
         !is_public_setting(key.first, key.second);
}

std::string Side::shareable() const {
  if (is_command()) return "The check command";
  if (!builtin) return "a custom runner";
  Side shown = *this;
  for (auto& key : shown.keys) {
    if (is_local(key)) key = {shown_key(key.first), "..."};
  }
  return shown.to_string();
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
