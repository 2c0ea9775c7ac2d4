#include "formats/onnx/linked_attributes.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "formats/onnx/forest_attributes.h"
#include "formats/operator_table.h"

namespace biopsy::onnx_io {
namespace {

bool is_forest(const Node& node) { return node.op.starts_with("TreeEnsemble"); }

/// The support vectors are shared out evenly among the classes.
void share_out(Shape& counts) {
  int64_t left = 0;
  for (const int64_t count : counts) left += bounded(count);
  for (size_t i = 0; i < counts.size(); ++i) {
    counts[i] = left / static_cast<int64_t>(counts.size() - i);
    left -= counts[i];
  }
}

/// The n-grams get the columns in their order. The largest number is the width of the result.
void number_in_order(Shape& columns) {
  if (columns.empty()) return;
  const int64_t largest = std::ranges::max(columns);
  for (int64_t i = 0; i < std::ssize(columns); ++i) columns[i] = std::min(i, largest);
  columns.back() = largest;
}

/// Gamma, an offset and the degree, which is an exponent.
void redraw_kernel(std::vector<double>& parameters, const Redrawing& how) {
  constexpr size_t kDegree = 2;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const AttributeRole role = i == kDegree ? AttributeRole::kTunable : AttributeRole::kPositive;
    parameters[i] = how.stand_in(parameters[i], DType::kFloat32, role);
  }
}

}  // namespace

bool is_linked(const Node& node, std::string_view attribute) {
  if (!is_forest(node)) return is_one_of(attribute, "vectors_per_class ngram_indexes pool_int64s kernel_params");
  const std::string_view subject = attribute.substr(0, attribute.find('_'));
  return is_one_of(subject, "nodes class target leaf tree membership");
}

void redraw_linked(const Graph& graph, Node& node, const Redrawing& how) {
  if (is_forest(node)) return redraw_forest(graph, node, how);
  for (Attribute& attribute : node.attributes) {
    if (!is_linked(node, attribute.name)) continue;
    auto* integers = std::get_if<Shape>(&attribute.value);
    if (auto* parameters = std::get_if<std::vector<double>>(&attribute.value)) {
      redraw_kernel(*parameters, how);
    } else if (integers == nullptr) {
      attribute.value = Shape{};  // It is damaged.
    } else if (attribute.name == "ngram_indexes") {
      number_in_order(*integers);
    } else if (attribute.name == "pool_int64s") {
      std::ranges::iota(*integers, 0);  // No two n-grams may be the same.
    } else {
      share_out(*integers);
    }
  }
}

}  // namespace biopsy::onnx_io
