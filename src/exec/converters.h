// The converters that a model passes through before its runner gets it.
#pragma once

#include <list>

#include "exec/executor.h"

namespace biopsy {

/// As the user gives them.
struct SideOptions {
  std::string runner;
  Names converters;
  std::string via;
  std::optional<double> timeout_seconds;
};

/// The side under test. A converter of the user's own is tried on the model, to learn what format and what precision it
/// writes. Without a runner, the result runs in its format's default reference.
Side set_up_side(Executor& executor, const SideOptions& options, const Graph& model, const Path& file);

/// In the interpreter that `python` names if that has it, else in its own. Throws an `Error` if neither has.
Side start_beside(Executor& executor, const std::string& python, const Side& side);

/// As `reference_for`, but the default one may be installed only beside the first converter.
Side start_reference(Executor& executor, const Side& side, const std::string& text, const Format& format);

/// A case's model after some converters.
struct Converted {
  std::list<ScratchFolder> folders;
  Path model;
  std::optional<Outcome> ending;  ///< Of the converter that has failed.
};

Converted convert(Executor& executor, const CaseFiles& files, const Side& side, RunLimits limits);

/// The first so many converters of a side, and then the default reference of what they write.
Side up_to_converter(Executor& executor, const Side& side, size_t count);

}  // namespace biopsy
