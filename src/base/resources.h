#pragma once

#include <string_view>
#include <vector>

namespace biopsy {

/// A file that the build embeds, by its file name, or as spec/PATH. CMakeLists.txt lists them.
std::string_view resource(std::string_view name);

std::vector<std::string_view> resource_names();

}  // namespace biopsy
