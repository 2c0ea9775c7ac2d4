#include "base/declared_tools.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/resources.h"
#include "base/text.h"

namespace biopsy {

const std::vector<DeclaredTool>& declared_tools() {
  static const std::vector<DeclaredTool> all = [] {
    std::vector<DeclaredTool> tools;
    for (const std::string_view file : resource_names()) {
      if (!file.ends_with("_converter.py") && !file.ends_with("_driver.py")) continue;
      const auto constant = [&](std::string_view name) { return declared_constant(resource(file), name); };
      if (constant("READS").empty()) continue;
      tools.push_back({replace_all(std::string(file.substr(0, file.rfind('_'))), "_", "-"), file, constant("READS"),
                       constant("WRITES"), constant("PACKAGES"), !constant("KEEPS_LAYOUT").empty()});
    }
    return tools;
  }();
  return all;
}

std::string declared_constant(std::string_view source, std::string_view name) {
  std::string text;
  RE2::PartialMatch(source, RE2(fmt::format(R"re((?m)^{} *= *["']([^"']*)["'])re", name), RE2::Latin1), &text);
  return text;
}

std::vector<std::string_view> helper_files(std::string_view file) {
  static const RE2 statement(R"((?m)^from (\w+) import )", RE2::Latin1);
  const std::vector<std::string_view> known = resource_names();
  std::vector<std::string_view> files;
  std::string_view rest = resource(file);
  for (std::string module; RE2::FindAndConsume(&rest, statement, &module);) {
    const auto helper = std::ranges::find(known, module + ".py");
    if (helper == known.end()) continue;
    std::vector<std::string_view> needed = helper_files(*helper);
    needed.push_back(*helper);
    for (const std::string_view one : needed) {
      if (!std::ranges::contains(files, one)) files.push_back(one);
    }
  }
  return files;
}

}  // namespace biopsy
