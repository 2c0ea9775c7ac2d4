// The file of a user's own runner.
#pragma once

#include <string>
#include <vector>

#include "biopsy/common.h"

namespace biopsy {

/// The user's own file that a runner specification names. Empty if there is none.
Path runner_script(const std::string& spec);

/// The Python files beside `script` that it imports, itself or through them, relative to its folder.
std::vector<Path> modules_beside(const Path& script);

/// `others`, and the user's files that these runner specifications read, which are inputs like the model: a script, the
/// modules beside it that it imports, and the files that settings name.
std::vector<Path> with_runner_files(std::vector<Path> others, const std::vector<std::string>& specs);

}  // namespace biopsy
