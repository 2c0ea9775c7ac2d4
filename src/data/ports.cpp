#include "data/ports.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/input_constraints.h"
#include "formats/numpy/npy.h"

namespace biopsy {

PortList::PortList(const Graph& graph, Ports side)
    : graph_(graph),
      side_(side),
      noun_(side == Ports::kInputs ? "input" : "output"),
      all_(side == Ports::kInputs ? graph.main().inputs : graph.main().outputs),
      names_(port_names(graph, all_, noun_)),
      required_(side == Ports::kInputs ? graph.required_inputs() : all_) {}

ValueId PortList::named(const std::string& name) const {
  if (side_ == Ports::kInputs) return find_input(graph_, name);
  const auto found = std::ranges::find(names_, name);
  return found != names_.end() ? all_[found - names_.begin()] : kNone;
}

ValueId PortList::at(size_t position) const { return position < required_.size() ? required_[position] : kNone; }

ValueId PortList::of_file(const Path& path) const {
  const std::string stem = path.stem();
  if (const ValueId port = named(stem); port != kNone) return port;
  const auto is_spelled_so = [&](const std::string& name) {
    return replace_all(replace_all(name, "/", "_"), ":", "_") == stem;
  };
  if (std::ranges::count_if(names_, is_spelled_so) == 1) return named(*std::ranges::find_if(names_, is_spelled_so));
  const std::optional<size_t> number = number_of_file(path);
  return number ? at(*number) : kNone;
}

const std::string& PortList::name_of(ValueId port) const {
  return names_.at(std::ranges::find(all_, port) - all_.begin());
}

std::optional<size_t> PortList::number_of_file(const Path& path) const {
  const std::string stem = path.stem();
  return stem.starts_with(noun_ + "_") ? parse_number<size_t>(stem.substr(noun_.size() + 1)) : std::nullopt;
}

void settle_types(const Value& port, Datum& datum) {
  const Type* innermost = &port.type;
  while (!innermost->elements.empty()) innermost = innermost->elements.data();
  const DType dtype = innermost->dtype;
  for_each_tensor(datum, [&](Tensor& tensor) {
    if (!is_untyped(tensor)) return;
    if (tensor.dtype == dtype || tensor.dtype != bits_type(dtype)) {
      fail(
          "its array for {} says only that each element has {}, which is how NumPy saves any type that it lacks, such "
          "as "
          "bfloat16 or float8. The model has {} there, so convert it with astype before saving, or save it as "
          ".safetensors",
          quote(port.name), count_of(storage_size(tensor.dtype, 1), "byte"), printable(to_string(port.type)));
    }
    tensor = from_bits(tensor, dtype);
  });
}

}  // namespace biopsy
