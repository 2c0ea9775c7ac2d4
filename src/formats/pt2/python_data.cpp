#include "formats/pt2/python_data.h"

#include <fmt/ranges.h>

#include <cmath>

#include "formats/pt2/python_code.h"
#include "graph/statistics.h"

namespace biopsy::pt2 {
namespace {

/// Each with the fewest digits that give its bits.
std::vector<std::string> spelled_numbers(const Tensor& tensor) {
  std::vector<std::string> items;
  if (!is_float(tensor.dtype)) {
    for (const int64_t number : tensor.integers()) items.push_back(std::to_string(number));
    return items;
  }
  for (const double number : tensor.numbers()) {
    const bool is_short = std::isfinite(number) && number != 0 && part_type(tensor.dtype) != DType::kFloat64;
    items.push_back(is_short ? fmt::format("{}", static_cast<float>(number)) : python_float(number));
  }
  return items;
}

std::string wrapped_list(const std::vector<std::string>& items, std::string_view indent) {
  constexpr size_t kInOneLine = 6;
  constexpr size_t kPerLine = 8;
  if (items.size() <= kInOneLine) return fmt::format("[{}]", fmt::join(items, ", "));
  std::string text = "[\n";
  for (size_t first = 0; first < items.size(); first += kPerLine) {
    const auto line = std::span(items).subspan(first, std::min(kPerLine, items.size() - first));
    text += fmt::format("{}    {},\n", indent, fmt::join(line, ", "));
  }
  return fmt::format("{}{}]", text, indent);
}

}  // namespace

std::string python_tensor(const Tensor& tensor, std::string_view indent) {
  const std::string dtype = fmt::format("torch.{}", name_of(tensor.dtype));
  if (tensor.number_count() == 0) return fmt::format("torch.zeros({}, dtype={})", tensor.shape, dtype);
  const DType part = part_type(tensor.dtype);
  std::string text =
      fmt::format("torch.tensor({}, dtype=torch.{})", wrapped_list(spelled_numbers(tensor), indent), name_of(part));
  if (part != tensor.dtype) text += fmt::format(".view({})", dtype);
  return tensor.shape.size() == 1 ? text : text + fmt::format(".reshape({})", tensor.shape);
}

std::string python_random_tensor(const Tensor& tensor) {
  const Statistics figures = statistics(tensor);
  const std::string cast = tensor.dtype == DType::kFloat32 ? "" : fmt::format(".to(torch.{})", name_of(tensor.dtype));
  if (is_float(tensor.dtype)) {
    return fmt::format("torch.empty({}).uniform_({:.2g}, {:.2g}){}", tensor.shape, figures.low, figures.high, cast);
  }
  return fmt::format("torch.randint({:.0f}, {:.0f}, {}){}", figures.low, figures.high + 1, tensor.shape, cast);
}

}  // namespace biopsy::pt2
