#include "pieces/piece_data.h"

#include <algorithm>

#include "graph/edit.h"
#include "graph/roles.h"

namespace biopsy {

void strip(Graph& piece, const std::unordered_set<Key>& learned, Recording& values) {
  std::vector<ValueId> stripped;
  {
    const Dataflow flow(piece);
    const std::vector<Use> uses = find_uses(flow);
    for (ValueId id = 0; id < std::ssize(piece.values); ++id) {
      const Value& value = piece.values[id];
      if (!value.data || !learned.contains(value.key) || flow.owner(id) != kMainRegion) continue;
      const bool is_parameter = is_quantization_parameter(uses[id]);
      if (!value.data->sparsity && bit_width(value.data->dtype) >= 8 && !is_parameter) stripped.push_back(id);
    }
  }
  for (const ValueId id : stripped) {
    values[piece.values[id].key] = {.tensor = piece.values[id].data.value_or(Tensor{})};
    thaw(piece, id);
  }
  make_names_unique(piece);
}

bool write_recorded(const Graph& piece, const Recording& values, const Path& stem) {
  const auto is_known = [&](ValueId id) { return values.contains(piece.values[id].key) || piece.values[id].data; };
  if (!std::ranges::all_of(piece.main().inputs, is_known) || !std::ranges::all_of(piece.main().outputs, is_known))
    return false;
  write_npz(Path(stem) += ".inputs.npz", input_arrays(piece, values));
  write_npz(Path(stem) += ".outputs.npz", output_arrays(piece, values));
  return true;
}

}  // namespace biopsy
