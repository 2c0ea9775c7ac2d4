#include "formats/pt2/source_place.h"

#include <fmt/format.h>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {
namespace {

std::string text_at(const Document& metadata, std::string_view key) {
  const auto found = metadata.find(key);
  return found != metadata.end() && found->is_string() ? found->get<std::string>() : "";
}

/// The stack is "KEY,PATH,CLASS;KEY,PATH,CLASS", the innermost module last. The root's path is empty.
std::string module_in(std::string_view stack) {
  const std::string_view entry = stack.substr(stack.rfind(';') + 1);
  const size_t first = entry.find(',');
  const size_t last = entry.rfind(',');
  return first == last ? "" : std::string(entry.substr(first + 1, last - first - 1));
}

/// The innermost frame that is not PyTorch's own. Each is `File "PATH", line N, in NAME`, and then its code.
std::string line_in(std::string_view trace) {
  constexpr std::string_view kStart = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  const std::vector<std::string> lines = split(trace, "\n");
  std::string found;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view frame = trim(lines[i]);
    const size_t middle = frame.rfind(kMiddle);
    if (!frame.starts_with(kStart) || middle == std::string_view::npos || middle < kStart.size()) continue;
    const std::string_view path = frame.substr(kStart.size(), middle - kStart.size());
    if (path.contains("-packages/torch/") && !found.empty()) continue;
    const std::string_view number = frame.substr(middle + kMiddle.size());
    const std::string_view code = i + 1 < lines.size() ? trim(lines[i + 1]) : "";
    found = fmt::format("{}:{}", path, number.substr(0, number.find(',')));
    if (!code.empty() && !code.starts_with(kStart)) found += fmt::format(": {}", code);
  }
  return found;
}

}  // namespace

SourcePlace source_place_of(const Node& node) {
  const Document metadata = Document::parse(call_of(node).metadata, nullptr, /*allow_exceptions=*/false);
  return {module_in(text_at(metadata, "nn_module_stack")), line_in(text_at(metadata, "stack_trace"))};
}

}  // namespace biopsy::pt2
