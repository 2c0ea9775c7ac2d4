#pragma once

#include <optional>
#include <string>

#include "biopsy/precision.h"
#include "graph/format.h"

namespace biopsy {

/// Follows the name of an output that a converted model may also mean: with its inputs fed channels last, or as stored.
constexpr std::string_view kOtherReading = " (or: ";

/// What is run, on either side of a comparison: converters, then a runner. Each of those is
/// "NAME[:key=value,...]", where NAME is built in or a user's PATH.py; or else a command.
struct Side {
  std::string name;
  Properties keys;                       ///< Without `python` and `release`.
  std::string python;                    ///< The interpreter.
  std::optional<BuiltinRunner> builtin;  ///< Nothing for a user's driver.
  std::string command;                   ///< For a shell, with {model} and perhaps {inputs}.
  std::string via;                       ///< Starts the workers elsewhere. `python` and the keys' paths lie there.
  Precision precision;                   ///< What it is entitled to, once that has been learned.
  /// A release that is installed on first use, in the environment that `python` names.
  struct Release {
    std::string version;
    std::string base_python;  ///< From which that is made.
  };
  std::optional<Release> release;
  std::vector<Side> converters;
  const Format* writes = nullptr;  ///< Set for a converter.

  /// How far its outputs may depart by design from the model's own. Each allows what those before it do.
  enum class Leeway : uint8_t { kNone, kTypes, kBatch, kLayouts };
  Leeway leeway() const;

  static Side of_command(const std::string& command);
  bool is_command() const { return !command.empty(); }
  /// Whether it, or a converter before it, is a command, and so reads its inputs as users store them.
  bool has_command() const { return is_command() || std::ranges::any_of(converters, &Side::is_command); }
  std::string noun() const { return writes != nullptr ? "converter" : "runner"; }
  bool may_abstain() const { return builtin && builtin->is_specification; }
  /// An empty text gives the format's default.
  static Side parse(const std::string& text, const Format& format, const std::string& via = "");
  static Side parse_converter(const std::string& text, const Format& reads);
  /// A converter by its place, or else the runner without them.
  Side part(std::optional<size_t> step) const;
  Side with_part(std::optional<size_t> step, Side part) const;
  /// With converters, no text that can be parsed.
  std::string to_string() const;
  /// With the interpreter and the machine, so that it tells two releases of one runtime apart.
  std::string identity() const;

  /// Whether a key's value may be a local path or a private setting. A report asks for such a key, and never holds it.
  bool is_local(const std::pair<std::string, std::string>& key) const;
  /// Without those values, and without a driver's path.
  std::string shareable() const;
};

/// "key=value,...". A piece without `=` continues the value before it, as in a list of shapes. Nothing if the first
/// piece has none.
std::optional<Properties> parse_keys(std::string_view text);
std::string as_text(const Properties& keys);

/// The format's own, and those that declare themselves.
std::vector<BuiltinRunner> runners_of(const Format& format);

/// The reference that `text` names. The format's default takes over the runner's interpreter and custom operators,
/// unless those lie on another machine.
Side reference_for(const Side& runner, const std::string& text, const Format& format);

/// The runner that records: the one that `spec` names, else the format's reference, else its default.
Side recording_runner(const std::string& spec, const Format& format, const std::string& via = "");

}  // namespace biopsy
