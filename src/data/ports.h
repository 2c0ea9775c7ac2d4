#pragma once

#include "formats/numpy/npz.h"
#include "graph/graph.h"

namespace biopsy {

enum class Ports : uint8_t { kInputs, kOutputs };

/// A model's inputs or its outputs, as the user's files refer to them.
class PortList {
 public:
  PortList(const Graph& graph, Ports side);

  const Graph& graph() const { return graph_; }
  Ports side() const { return side_; }
  /// "input" or "output"
  const std::string& noun() const { return noun_; }
  const std::vector<ValueId>& all() const { return all_; }
  /// Of `all`.
  const std::vector<std::string>& names() const { return names_; }
  /// Those that positions count: an input with a default has none.
  const std::vector<ValueId>& required() const { return required_; }

  // These give kNone where there is no such port.
  ValueId named(const std::string& name) const;
  ValueId at(size_t position) const;
  /// The one that the file is named after: `mask.bin`, `a_b_0.npy` for "a/b:0", or `input_1.raw` for the second.
  ValueId of_file(const Path& path) const;

  const std::string& name_of(ValueId port) const;
  /// The N of a file called `input_N`, or `output_N`, with any extension.
  std::optional<size_t> number_of_file(const Path& path) const;

 private:
  const Graph& graph_;
  Ports side_;
  std::string noun_;
  std::vector<ValueId> all_;
  std::vector<std::string> names_;
  std::vector<ValueId> required_;
};

/// NumPy has no bfloat16 and no narrow types, so its files give only their width. Gives such tensors the type of the
/// port, and refuses them where it has none of these.
void settle_types(const Value& port, Datum& datum);

}  // namespace biopsy
