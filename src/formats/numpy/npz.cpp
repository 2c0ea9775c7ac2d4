#include "formats/numpy/npz.h"

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/numpy/npy.h"

namespace biopsy {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr const char* kTypes = "__types__";

class NpzReader {
 public:
  explicit NpzReader(const std::vector<NpzEntry>& entries) {
    for (const auto& [name, tensor] : entries) {
      if (name == kTypes && tensor.strings && tensor.strings->size() == 1) {
        types_ = parse_json(tensor.strings->front(), kTypes);
      } else {
        tensors_[name] = tensor;
        order_.push_back(name);
      }
    }
  }

  Arrays run() && {
    Arrays described;
    for (const auto& [name, about] : types_.items()) {
      if (!taken_.contains(name)) described.push_back({name, take(name, 0)});
    }
    Arrays arrays;
    for (const std::string& name : order_) {
      if (!taken_.contains(name)) arrays.push_back({name, take(name, 0)});
    }
    arrays.insert(arrays.end(), described.begin(), described.end());
    return arrays;
  }

 private:
  Datum take(const std::string& name, int depth) {
    taken_.insert(name);
    const Json about = types_.value(name, Json::object());
    const std::string kind = about.value("kind", "tensor");
    if (kind == "none") return {.kind = Datum::Kind::kNone};
    if (kind != "tensor" && depth < limits::kMessageNesting) {
      Datum datum = {.kind = kind == "map" ? Datum::Kind::kMap : Datum::Kind::kSequence};
      const size_t length = kind == "map" ? 2 : about.at("length").get<size_t>();
      for (size_t i = 0; i < length; ++i) datum.items.push_back(take(fmt::format("{}/{}", name, i), depth + 1));
      return datum;
    }
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) fail("its {} entry describes {}, which it does not hold", kTypes, quote(name));
    const auto dtype = dtype_named(about.value("dtype", ""));
    return {.tensor = dtype && bit_width(*dtype) > 0 ? from_bits(found->second, *dtype) : found->second};
  }

  Json types_ = Json::object();
  std::unordered_map<std::string, Tensor> tensors_;
  std::vector<std::string> order_;
  std::unordered_set<std::string> taken_;
};

void add_entries(const std::string& name, const Datum& datum, std::vector<NpzEntry>& entries, Json& types) {
  switch (datum.kind) {
    case Datum::Kind::kNone: types[name] = {{"kind", "none"}}; break;
    case Datum::Kind::kMap: types[name] = {{"kind", "map"}}; break;
    case Datum::Kind::kSequence: types[name] = {{"kind", "sequence"}, {"length", datum.items.size()}}; break;
    case Datum::Kind::kTensor:
      if (const DType dtype = datum.tensor.dtype; bits_type(dtype) != dtype) {
        types[name] = {{"kind", "tensor"}, {"dtype", name_of(dtype)}};
      }
      entries.emplace_back(name, datum.tensor);
  }
  for (size_t i = 0; i < datum.items.size(); ++i)
    add_entries(fmt::format("{}/{}", name, i), datum.items[i], entries, types);
}

}  // namespace

Arrays arrays_of(const std::vector<NpzEntry>& entries) {
  try {
    return NpzReader(entries).run();
  } catch (const Json::exception& error) {
    fail("its {} entry is damaged: {}", kTypes, printable(error.what()));
  }
}

std::vector<NpzEntry> entries_of(const Arrays& arrays) {
  std::vector<NpzEntry> entries;
  Json types = Json::object();
  std::unordered_set<std::string_view> written;  // A model may list an output twice.
  for (const auto& [name, datum] : arrays) {
    if (written.insert(name).second) add_entries(name, datum, entries, types);
  }
  if (!types.empty()) entries.emplace_back(kTypes, Tensor::of_strings({}, {dump_line(types)}));
  return entries;
}

Arrays read_npz(const Bytes& file) {
  std::vector<NpzEntry> entries;
  for (const auto& [entry, content] : read_zip(file)) {
    if (!entry.ends_with(kSuffix)) fail("it is not an .npz file: it holds {}. Save it with numpy.savez", quote(entry));
    const std::string name = entry.substr(0, entry.size() - kSuffix.size());
    entries.emplace_back(name, naming_file("array " + quote(name), [&] { return read_npy(content); }));
  }
  return arrays_of(entries);
}

void write_npz(const Path& path, const Arrays& arrays) {
  std::vector<NamedBytes> files;
  for (const auto& [name, tensor] : entries_of(arrays))
    files.push_back({name + std::string(kSuffix), write_npy(tensor)});
  write_zip(path, files);
}

}  // namespace biopsy
