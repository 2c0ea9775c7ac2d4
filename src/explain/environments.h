#pragma once

#include <string>
#include <vector>

#include "exec/executor.h"
#include "exec/variations.h"

namespace biopsy {

/// Other releases of a runtime, each in an environment that `uv` makes from its cache. Nothing else in biopsy
/// downloads anything.
class Environments {
 public:
  /// `packages` has the runtime first. Throws an `Error` if there is no `uv` on the path.
  Environments(Executor& executor, Side runner, const Variations& variations);

  /// Those that have a wheel for the runner's Python, oldest first. An empty end is open.
  std::vector<std::string> releases(const std::string& first, const std::string& last);
  /// The runner on that release, started. Throws an `Error` if that cannot be done.
  Side install(const std::string& version);

 private:
  Outcome uv(const std::vector<std::string>& arguments);
  void install_into(const Side& runner, const std::vector<std::string>& requirements);

  Executor& executor_;
  Side runner_;
  std::vector<std::string> packages_;
  std::vector<std::string> extras_;
  std::vector<std::string> variables_;
};

}  // namespace biopsy
