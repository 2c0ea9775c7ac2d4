// The file of a user's own runner.
#pragma once

#include <string>
#include <vector>

#include "biopsy/common.h"

namespace biopsy {

/// The user's own file that a runner specification names, which is an input like the model. Empty if there is none.
Path runner_script(const std::string& spec);

/// The Python files beside `script` that it imports, itself or through them, relative to its folder.
std::vector<Path> modules_beside(const Path& script);

}  // namespace biopsy
