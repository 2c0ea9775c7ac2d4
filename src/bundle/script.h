// `run.py`, and the judge's criterion as the data that it applies.
#pragma once

#include "bundle/repro_folder.h"

namespace biopsy {

/// `run.py` measures a cost until so many rounds agree.
constexpr int kDecidingRounds = 4;

/// python/biopsy/workers/run.py, joined with the one driver that it needs.
std::string script_text(const ReproContent& content);

/// The `criterion` of report.json.
Json script_criterion(const ReproContent& content);

/// The built-in runner whose driver is in the script, if any.
std::optional<BuiltinRunner> embedded_runner(const ReproContent& content);

/// What is private or local, and so has to be given to the script.
struct ScriptArgument {
  std::string shown;  ///< To a reader: "RUNNER.py". Empty if one environment makes it needless.
  std::string here;   ///< On this machine.
};
/// A driver that the script lacks is written to `scratch`, unless that is empty.
std::vector<ScriptArgument> script_arguments(const ReproContent& content, const Path& scratch = {});

}  // namespace biopsy
