#include "formats/pt2/weights.h"

#include "formats/pt2/expansion.h"
#include "formats/pt2/types.h"

namespace biopsy::pt2 {
namespace {

int64_t fixed_size(const Document& size) { return integer_of(size.at("as_int")); }

void check_expansion(const std::string& name, uint64_t size, uint64_t stored_size) {
  if (!is_expanded_too_far(size, stored_size)) return;
  fail("the weight {} is expanded from {} to {}. Let the model expand it as it runs", quote(name),
       format_bytes(stored_size), format_bytes(size));
}

}  // namespace

WeightReader::WeightReader(Source& source) : source_(source) {
  for (const Store* store : {&kStateStore, &kConstantStore}) {
    Document config = parse_document(source.archive.entry(store->config));
    for (auto& [name, entry] : config.at("config").get_ref<Document::object_t&>()) {
      if (entry.at("use_pickle").get<bool>()) {
        fail(
            "{} is pickled, as tensor subclasses and custom objects are, and biopsy runs no pickle. Export the model "
            "with plain tensors; torch.export's run_decompositions() unwraps most subclasses",
            quote(name));
      }
      configs_.try_emplace(name, store, std::move(entry));
    }
  }
}

Tensor WeightReader::read(const std::string& name, Declaration& declaration) {
  const auto found = configs_.find(name);
  if (found == configs_.end()) fail("it is incomplete: it lacks the weight {}. Save or copy it again", quote(name));
  const auto& [store, entry] = found->second;
  const Document& meta = entry.at("tensor_meta");
  const std::string path = std::string(store->folder) + text_of(entry.at("path_name"));
  const int64_t offset = fixed_size(meta.at("storage_offset"));
  Shape strides;
  for (const Document& stride : items_of(meta.at("strides"))) strides.push_back(fixed_size(stride));

  declaration = declare_tensor(meta);
  declaration.weight_name = name;
  declaration.place = fmt::format("{} {}", path, offset);
  const std::optional<Shape> shape = declaration.type.static_shape();
  if (!shape || shape->size() != strides.size()) fail("it is damaged: the weight {} has no fixed shape", quote(name));
  const uint64_t width = element_size(declaration.type);
  if (width == 0) fail("the weight {} has an element type that is newer than biopsy. Update biopsy", quote(name));

  Tensor tensor = {.dtype = declaration.type.dtype, .shape = *shape};
  const Bytes& payload = source_.archive.entry(path);
  if (payload.empty() || tensor.count() == 0) return tensor;  // PyTorch takes no data for zeros.
  const uint64_t stored = payload.size() / width;
  const uint64_t span = span_of(*shape, strides);
  if (std::cmp_greater(offset, stored) || offset < 0 || span > stored - offset) {
    fail("it is truncated or damaged: the weight {} runs past the end of its data. Save or copy it again", quote(name));
  }
  check_expansion(name, tensor.count() * width, span * width);
  if (is_row_major(*shape, strides)) {
    uint64_t& end = source_.read_ranges[path][offset * width];
    end = std::max(end, (offset + span) * width);
    tensor.bytes = payload.slice(offset * width, span * width);
  } else {
    tensor.bytes = gather(unpacked(payload).slice(offset * width, span * width), width, *shape, strides);
  }
  return tensor;
}

void WeightWriter::add(const std::string& name, const Value& value, const Arrangement& arrangement,
                       const Document& meta) {
  const Declaration& declaration = declaration_of(value);
  const bool is_state = declaration.weight_kind <= WeightKind::kBuffer;
  const Store& store = is_state ? kStateStore : kConstantStore;
  const Tensor& data = *value.data;
  const uint64_t width = element_size(type_to_write(value));

  // Equal data alone is no reason to share a payload: a write to one weight would change the other.
  std::string unshared;
  std::string& path_name =
      declaration.place.empty() ? unshared : tied_[{declaration.place, data.bytes, value.is_strided, is_state}];
  if (path_name.empty()) {
    path_name = fmt::format("{}{}", store.payload_prefix, payloads_.size());
    const bool is_whole = data.bytes.size() >= data.count() * width;
    payloads_.push_back(
        {std::string(store.folder) + path_name, is_whole ? storage_for(data, width, arrangement) : Bytes()});
  }
  (is_state ? state_config_ : constant_config_)[name] = {
      {"path_name", path_name},
      {"is_param", declaration.weight_kind == WeightKind::kParameter},
      {"use_pickle", false},
      {"tensor_meta", meta}};
}

std::vector<NamedBytes> WeightWriter::entries() const {
  std::vector<NamedBytes> entries = {
      {std::string(kStateStore.config), bytes_of(tagged("config", state_config_))},
      {std::string(kConstantStore.config), bytes_of(tagged("config", constant_config_))}};
  entries.append_range(payloads_);
  return entries;
}

}  // namespace biopsy::pt2
