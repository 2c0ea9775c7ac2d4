#include "formats/tflite/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/data_files.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/options.h"
#include "formats/tflite/tensors.h"

namespace biopsy::tflite {
namespace {

template <typename T>
const T& element(const std::vector<T>& items, int64_t index, std::string_view what) {
  if (index < 0 || index >= std::ssize(items)) {
    fail("it is damaged: it refers to {} {}, but has {}", what, index, items.size());
  }
  return items[index];
}

/// An offset of 0 or 1 means that there is no data outside the FlatBuffer.
std::optional<Bytes> outside_data(const Bytes& file, const Table& table, const char* offset, const char* size) {
  const auto start = static_cast<uint64_t>(table.integer(offset));
  return start > 1 ? std::optional(file.slice(start, table.integer(size))) : std::nullopt;
}

class Reader {
 public:
  Reader(const Path& path, const Bytes& file)
      : files_(path), source_(std::make_shared<Source>(file, parse_flatbuffer(file))), model_(source_->model) {}

  Graph run() && {
    if (model_.tables("subgraphs").empty()) fail("it is damaged: it has no subgraphs");
    for (const Table& buffer : model_.tables("buffers")) {
      const auto outside =
          buffer.bytes("data").empty() ? outside_data(source_->file, buffer, "offset", "size") : std::nullopt;
      source_->buffers.push_back(outside.value_or(buffer.bytes("data")));
      source_->has_outside_buffers |= outside.has_value();
    }
    for (const Table& subgraph : model_.tables("subgraphs")) read_subgraph(subgraph);
    for (const Table& signature : model_.tables("signature_defs")) read_signature(signature);
    graph_.data_files = files_.paths();
    graph_.origin = std::shared_ptr<const Source>(source_);
    return std::move(graph_);
  }

 private:
  struct Tensors {
    ValueId first;
    int64_t count;

    ValueId id(int64_t index) const { return tensor_id(index, first, count); }
    std::vector<ValueId> ids(const Table& table, const char* field, bool optional = false) const {
      std::vector<ValueId> result;
      for (const int64_t index : table.vector(field).integers())
        result.push_back(optional && index == -1 ? kNone : id(index));
      return result;
    }
  };

  Bytes read_external_buffer(const Table& tensor) {
    const int64_t id = tensor.integer("external_buffer");
    for (const Table& buffer : model_.tables("external_buffers")) {
      if (buffer.integer("id") != id) continue;
      if (const std::string packing = buffer.text("packing"); !packing.empty() && packing != "unpacked") {
        fail("its external weights are packed as {}, which biopsy cannot read. Convert it without packing",
             quote(packing));
      }
      const std::string name =
          element(model_.tables("external_buffer_groups"), buffer.integer("group"), "group").text("name");
      return files_.range(name, buffer.integer("offset"), buffer.integer("length"), tensor.text("name"));
    }
    fail("it is damaged: it refers to the external buffer {}, which it does not describe", id);
  }

  Bytes buffer_of(const Table& tensor) {
    if (tensor.integer("external_buffer") != 0) return read_external_buffer(tensor);
    return tensor.integer("buffer") == 0 ? Bytes() : element(source_->buffers, tensor.integer("buffer"), "buffer");
  }

  void read_subgraph(const Table& subgraph) {
    const Tensors tensors = {static_cast<ValueId>(graph_.values.size()), std::ssize(subgraph.tables("tensors"))};
    subgraphs_.push_back(tensors);
    for (const Table& tensor : subgraph.tables("tensors")) {
      graph_.add(read_tensor(tensor, buffer_of(tensor), tensors.first, tensors.count));
    }
    Region region = {.name = subgraph.text("name"),
                     .inputs = tensors.ids(subgraph, "inputs"),
                     .outputs = tensors.ids(subgraph, "outputs"),
                     .origin = &subgraph};
    std::vector<bool> defined(tensors.count);
    for (const ValueId id : region.inputs) defined[id - tensors.first] = !graph_.values[id].data;
    for (const Table& op : subgraph.tables("operators")) {
      Node node = read_operator(op, tensors);
      node.index = static_cast<int32_t>(region.nodes.size());
      for (const ValueId id : node.outputs) {
        if (id != kNone) defined[id - tensors.first] = true;
      }
      region.nodes.push_back(graph_.add(std::move(node)));
    }
    for (int64_t index = 0; index < tensors.count; ++index) {
      if (!defined[index]) region.locals.push_back(tensors.id(index));
    }
    graph_.regions.push_back(std::move(region));
  }

  Node read_operator(const Table& op, const Tensors& tensors) {
    const Table& code = element(model_.tables("operator_codes"), op.integer("opcode_index"), "operator code");
    Node node = {.op = builtin_name(builtin_code(code)),
                 .version = code.integer("version"),
                 .inputs = tensors.ids(op, "inputs", true),
                 .outputs = tensors.ids(op, "outputs", true),
                 .origin = &op};
    if (node.op == "CUSTOM") {
      node.op = code.text("custom_code");
      node.domain = kCustomDomain;
    }
    for (const char* field : {"builtin_options", "builtin_options_2"}) {
      if (op.table(field) == nullptr) continue;
      std::ranges::move(read_options(*op.table(field), model_.tables("subgraphs").size()),
                        std::back_inserter(node.attributes));
    }
    const Bytes custom = outside_data(source_->file, op, "large_custom_options_offset", "large_custom_options_size")
                             .value_or(op.bytes("custom_options"));
    if (!custom.empty()) node.attributes.push_back({"custom_options", custom});
    if (!op.bytes("intermediates").empty()) {
      node.attributes.push_back({"intermediates", ValueRefs{tensors.ids(op, "intermediates", true)}});
    }
    return node;
  }

  void read_signature(const Table& table) {
    const int64_t index = table.integer("subgraph_index");
    const Tensors& tensors = element(subgraphs_, index, "subgraph");
    const auto aliases = [&](const char* field) {
      std::vector<Signature::Alias> result;
      for (const Table& map : table.tables(field))
        result.push_back({map.text("name"), tensors.id(map.integer("tensor_index"))});
      return result;
    };
    graph_.signatures.push_back(
        {table.text("signature_key"), static_cast<RegionId>(index), aliases("inputs"), aliases("outputs")});
  }

  DataFiles files_;
  std::shared_ptr<Source> source_;
  const Table& model_;
  Graph graph_;
  std::vector<Tensors> subgraphs_;
};

}  // namespace

Graph read_model(const Path& path, const Bytes& file) { return Reader(path, file).run(); }

int64_t builtin_code(const Table& operator_code) {
  return std::max(operator_code.integer("builtin_code"), operator_code.integer("deprecated_builtin_code"));
}

std::string builtin_name(int64_t code) {
  return enum_name(enum_named("BuiltinOperator"), code).value_or(fmt::format("BUILTIN_{}", code));
}

int64_t builtin_code_named(std::string_view name) {
  if (const auto code = enum_value(enum_named("BuiltinOperator"), name)) return *code;
  return parse_number<int64_t>(name.substr(name.rfind('_') + 1)).value();
}

}  // namespace biopsy::tflite
