// A failing case as the short script that PyTorch's bug template asks for.
#pragma once

#include "graph/format.h"

namespace biopsy::pt2 {

std::vector<std::string> plain_scripts(const ScriptRequest& request);

/// The text that any such script may hold.
std::vector<std::string> script_words();

}  // namespace biopsy::pt2
