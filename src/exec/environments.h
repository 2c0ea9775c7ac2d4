#pragma once

#include <string>
#include <vector>

#include "exec/executor.h"
#include "exec/variations.h"

namespace biopsy {

struct ReleaseRange {
  /// "FIRST..LAST", where either end, or all, may be left out.
  static ReleaseRange parse(const std::string& text);
  std::string first;
  std::string last;
};

/// Other releases of a runtime, each in an environment that `uv` makes from its cache. Nothing else in biopsy
/// downloads anything.
class Environments {
 public:
  /// Throws an `Error` if the variations name no package, or there is no `uv` on the path.
  Environments(Executor& executor, Side runner, const Variations& variations);

  /// The newest of those that have a wheel for the runner's Python, oldest first. There is at least one.
  std::vector<std::string> releases(const ReleaseRange& range, size_t most = SIZE_MAX);
  /// The runner on that release, started, by default in a folder that goes with the executor. Throws an `Error` if that
  /// cannot be done.
  Side install(const std::string& version, Path folder = {});

 private:
  Outcome uv(const std::vector<std::string>& arguments);
  void install_into(const Side& runner, const std::vector<std::string>& requirements);

  Executor& executor_;
  Side runner_;
  std::vector<std::string> packages_;
  std::vector<std::string> extras_;
  std::vector<std::string> variables_;
};

/// Makes the environment of a side that names a release, unless the cache has it.
void install_release(Executor& executor, const Side& side);

}  // namespace biopsy
