// Converters, and runners with a conversion inside. Each is one file that declares itself by constants.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

/// From python/biopsy/workers/NAME_converter.py or NAME_driver.py.
struct DeclaredTool {
  std::string name;
  std::string_view file;
  std::string reads;     ///< A format's extension, without the dot.
  std::string writes;    ///< Empty for a runner.
  std::string packages;  ///< For pip, separated by spaces, the tool first.
  bool keeps_layout = false;
};

const std::vector<DeclaredTool>& declared_tools();

/// The text of `NAME = "text"` at the start of a line; empty if there is none.
std::string declared_constant(std::string_view source, std::string_view name);

/// The other files of the workers that this one imports, at any depth, each after those that it needs.
std::vector<std::string_view> helper_files(std::string_view file);

}  // namespace biopsy
