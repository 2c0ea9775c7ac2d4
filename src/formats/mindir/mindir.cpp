#include "formats/mindir/mindir.h"

#include "base/error.h"
#include "formats/mindir/files.h"
#include "formats/mindir/operators.h"
#include "formats/mindir/reader.h"
#include "formats/mindir/texts.h"
#include "formats/mindir/writer.h"

namespace biopsy {
namespace {

using mind_ir::ModelProto;

/// Empty unless the file starts with the magic number of one of MindSpore's ciphers.
std::string_view cipher_of(const Bytes& file) {
  const std::string magic = file.head(4);
  if (magic == "\xd8\x5e\x3a\x7f") return "AES-GCM";
  if (magic == "\xd9\x5e\x3a\x7f") return "AES-CBC";
  return magic == "\xda\x5e\x3a\x7f" ? "SM4-CBC" : "";
}

/// There is no magic number, but the first field is a version as text, where ONNX has a number.
bool starts_like_a_model(const Bytes& file) {
  constexpr size_t kLongestVersion = 16;
  const std::string head = file.head(kLongestVersion + 3);
  if (head.size() < 3 || head[0] != '\x0a') return false;
  const size_t length = static_cast<unsigned char>(head[1]);
  if (length == 0 || length > kLongestVersion || head.size() < length + 3) return false;
  return head.find_first_not_of("0123456789.", 2) == length + 2 && head[length + 2] == '\x12';
}

class Mindir final : public Format {
 public:
  std::string_view name() const override { return "mindir"; }
  std::string_view extension() const override { return ".mindir"; }
  std::vector<BuiltinRunner> runners() const override { return {{"mindspore", "mindspore_driver.py", "mindspore"}}; }
  std::string_view default_reference() const override { return "mindspore"; }

  bool recognises(const Bytes& file) const override { return !cipher_of(file).empty() || starts_like_a_model(file); }

  Graph read(const Path& path, const Bytes& file) const override {
    if (const std::string_view cipher = cipher_of(file); !cipher.empty()) {
      fail("it is a MindIR model encrypted with {}. Export it again without enc_key", cipher);
    }
    const auto source = std::make_shared<mindir_io::Source>();
    source->payloads.parse(file, *source->model, mindir_io::payload_fields());
    const ModelProto& model = *source->model;
    if (!model.has_graph()) fail("it is truncated: it has no graph. Copy or download it again");
    if (model.has_little_endian() && !model.little_endian())
      fail("it holds big-endian numbers. Export it again on a little-endian machine");
    return mindir_io::read_model(source, path);
  }

  void write(const Graph& graph, const Path& path) const override { mindir_io::write_model(graph, path); }
  Facts facts(const Graph& graph, const Node& node) const override { return mindir_io::facts(graph, node); }

  AttributeRole attribute_role(const Graph& /*graph*/, const Node& node, const Attribute& attribute) const override {
    return mindir_io::attribute_role(node, attribute);
  }

  std::vector<Window> windows(const Graph& graph, const Node& node) const override {
    return mindir_io::windows(graph, node);
  }

  Properties properties(const Graph& graph) const override {
    const ModelProto& model = *mindir_io::source_of(graph).model;
    return {{"mind_ir_version", std::to_string(model.mind_ir_version())},
            {"producer", model.producer_name() + " " + model.model_version()}};
  }

  void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const override {
    mindir_io::for_each_text(*mindir_io::source_of(graph).model, visit);
  }

  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override {
    return protobuf::list_text_fields(*ModelProto::descriptor(), mindir_io::text_policies());
  }

  std::vector<std::string> fixed_text() const override { return mindir_io::writer_words(); }
};

}  // namespace

const Format& mindir_format() {
  static const Mindir format;
  return format;
}

}  // namespace biopsy
