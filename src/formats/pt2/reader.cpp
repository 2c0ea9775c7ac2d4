#include "formats/pt2/reader.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "formats/pt2/calls.h"
#include "formats/pt2/literals.h"
#include "formats/pt2/mutation.h"
#include "formats/pt2/operators.h"
#include "formats/pt2/types.h"
#include "formats/pt2/weights.h"

namespace biopsy::pt2 {
namespace {

/// The elements of an argument that refers to values, lists opened.
std::vector<const Document*> elements_of(const Document& content) {
  if (!content.is_array()) return {&content};
  std::vector<const Document*> elements;
  for (const Document& item : content) elements.append_range(elements_of(item));
  return elements;
}

/// Null for a literal, or a hole in a list.
const std::string* name_in(const Document& element) {
  if (element.contains("as_tensor")) return &text_of(element.at("as_tensor").at("name"));
  if (element.contains("as_name")) return &text_of(element.at("as_name"));
  return element.contains("name") ? &text_of(element.at("name")) : nullptr;
}

/// The literals of a symbolic argument. In a list, -1 stands for each element that is a value.
AttributeValue literals_among(const Document& content, Form form) {
  if (!content.is_array()) return read_literal(untag(content).tag, untag(content).content);
  Document numbers = Document::array();
  for (const Document& element : content) {
    const Document placeholder = form == Form::kBool ? Document(false) : Document(-1);
    numbers.push_back(name_in(element) != nullptr ? placeholder : untag(element).content);
  }
  if (form == Form::kFloat) return read_literal("as_floats", numbers);
  return read_literal(form == Form::kBool ? "as_bools" : "as_ints", numbers);
}

/// Reads the main graph or a body, each of which has names of its own.
class RegionReader {
 public:
  RegionReader(Graph& graph, Source& source, const Document& json)
      : graph_(graph), source_(source), json_(json), id_(static_cast<RegionId>(graph.regions.size())) {
    graph.regions.emplace_back();
  }

  void read_main(const Document& signature) && {
    WeightReader weights(source_);
    const auto& inputs = items_of(json_.at("inputs"));
    const auto& specs = items_of(signature.at("input_specs"));
    if (specs.size() != inputs.size()) fail("it is damaged: its signature does not list all its inputs");
    for (size_t i = 0; i < inputs.size(); ++i) read_input(inputs[i], untag(specs[i]), weights);
    read_nodes();
    // A literal output has no name, and no runner returns it.
    for (const Document& output : items_of(json_.at("outputs"))) {
      if (const std::string* name = name_of_port(output)) region_.outputs.push_back(lookup(*name));
    }
    for (const Document& spec : items_of(signature.at("output_specs"))) read_update(untag(spec));
    finish();
  }

  RegionId read_body(const std::string& name) && {
    region_.name = name;
    for (const Document& input : items_of(json_.at("inputs"))) {
      if (name_of_port(input) == nullptr) fail("the body {} takes a literal, which PyTorch cannot load", quote(name));
      region_.inputs.push_back(define(*name_of_port(input)));
    }
    read_nodes();
    for (const Document& output : items_of(json_.at("outputs"))) {
      const std::string* output_name = name_of_port(output);
      region_.outputs.push_back(output_name != nullptr ? lookup(*output_name) : define_literal(untag(output)));
    }
    finish();
    return id_;
  }

 private:
  static const std::string* name_of_port(const Document& port) {
    const auto [tag, content] = untag(port);
    return form_of_tag(tag) ? name_in(content) : nullptr;
  }

  Declaration find_declaration(const std::string& name) const {
    if (const Document& meta = optional_member(json_.at("tensor_values"), name); !meta.is_null()) {
      return declare_tensor(meta);
    }
    for (const auto& [table, form] :
         {std::pair("sym_int_values", Form::kInt), std::pair("sym_bool_values", Form::kBool),
          std::pair("sym_float_values", Form::kFloat)}) {
      const Document& symbolic = optional_member(optional_member(json_, table), name);
      if (!symbolic.is_null()) return declare_number(form, symbolic);
    }
    fail("it is damaged: the value {} has no type. Save or copy it again", quote(name));
  }

  ValueId add_value(const std::string& name, Declaration declared, std::optional<Tensor> data) {
    const Declaration& declaration = source_.declarations.emplace_back(std::move(declared));
    return graph_.add(Value{.name = name,
                            .type = declaration.type,
                            .data = std::move(data),
                            .is_strided = !declaration.arrangement.empty(),
                            .origin = &declaration});
  }

  ValueId enter(const std::string& name, ValueId id) {
    if (name.empty() || !ids_.emplace(name, id).second) fail("it is damaged: two values are called {}", quote(name));
    return id;
  }

  ValueId define(const std::string& name) { return enter(name, add_value(name, find_declaration(name), {})); }

  /// A body's results go by position, so one that is a literal needs a value too.
  ValueId define_literal(const Tagged& literal) {
    std::optional<Tensor> data;
    Declaration declaration = {.form = Form::kNothing, .type = {.kind = Type::Kind::kToken}};
    if (literal.tag == "as_int") {
      declaration.form = Form::kInt;
      declaration.sizes = {Expression{}};
      data = Tensor::of_integers(DType::kInt64, {}, std::array{integer_of(literal.content)});
    } else if (literal.tag == "as_float") {
      declaration.form = Form::kFloat;
      data = Tensor::filled(DType::kFloat64, {}, float_of(literal.content));
    } else if (literal.tag == "as_bool") {
      declaration.form = Form::kBool;
      data = Tensor::filled(DType::kBool, {}, literal.content.get<bool>() ? 1 : 0);
    } else if (literal.tag != "as_none") {
      fail("a body returns a literal of the kind {}, which PyTorch cannot load", quote(literal.tag));
    }
    if (data) declaration.type = data->type();
    return region_.locals.emplace_back(add_value("", std::move(declaration), std::move(data)));
  }

  ValueId lookup(const std::string& name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) fail("it is damaged: {} is read before anything defines it", quote(name));
    return found->second;
  }

  void read_input(const Document& input, const Tagged& spec, WeightReader& weights) {
    const std::string* name = name_of_port(input);
    // The nodes hold a constant input as a literal.
    if (spec.tag == "constant_input" || (spec.tag == "user_input" && name == nullptr)) return;
    if (spec.tag == "user_input") return region_.inputs.push_back(define(*name));
    if (name == nullptr || !is_one_of(spec.tag, "parameter buffer tensor_constant")) {
      fail("it has an input of the kind {}, which is no data. Export the model without custom objects and side effects",
           quote(spec.tag));
    }
    Declaration declaration;
    Tensor data = weights.read(text_of(spec.content.at(spec.tag + "_name")), declaration);
    if (spec.tag == "buffer") {
      const bool persists = spec.content.at("persistent").get<bool>();
      declaration.weight_kind = persists ? WeightKind::kBuffer : WeightKind::kTransientBuffer;
    } else {
      declaration.weight_kind = spec.tag == "parameter" ? WeightKind::kParameter : WeightKind::kConstant;
    }
    region_.locals.push_back(enter(*name, add_value(*name, std::move(declaration), std::move(data))));
  }

  void read_update(const Tagged& spec) {
    if (!is_one_of(spec.tag, "buffer_mutation parameter_mutation user_input_mutation")) return;
    const std::string& target = text_of(spec.content.at(replace_all(spec.tag, "_mutation", "_name")));
    const auto is_target = [&](ValueId id) { return declaration_of(graph_.values[id]).weight_name == target; };
    const auto weight = std::ranges::find_if(region_.locals, is_target);
    const bool is_weight = spec.tag != "user_input_mutation" && weight != region_.locals.end();
    source_.updates.push_back({spec.tag, graph_.values[is_weight ? *weight : lookup(target)].key});
  }

  /// Adds the values that the argument names to `slots`. `resolve` turns a name into one.
  template <typename Resolve>
  static void read_edges(const Document& content, Argument& argument, std::vector<ValueId>& slots,
                         const Resolve& resolve) {
    const bool is_symbolic = form_of_tag(argument.tag) != Form::kTensor;
    for (const Document* element : elements_of(content)) {
      const std::string* name = name_in(*element);
      if (name != nullptr || !is_symbolic) slots.push_back(name != nullptr ? resolve(*name) : kNone);
      if (is_symbolic) argument.is_edge.push_back(name != nullptr);
    }
    argument.slot_count = slots.size() - argument.first_slot;
    if (argument.tag != "as_nested_tensors") return;
    for (const Document& group : items_of(content)) argument.group_sizes.push_back(elements_of(group).size());
  }

  void read_argument(const Document& json, size_t position, Argument& argument, Node& node) {
    const auto [tag, content] = untag(json.at("arg"));
    argument = {.name = text_of(json.at("name")),
                .kind = optional_integer(optional_member(json, "kind")),
                .tag = tag,
                .first_slot = node.inputs.size()};
    const auto add_attribute = [&](AttributeValue value) {
      const std::string name = argument.name.empty() ? fmt::format("arg{}", position) : argument.name;
      node.attributes.push_back({name, std::move(value), &std::as_const(argument)});
    };
    if (const std::optional<Form> form = form_of_tag(tag)) {
      if (content.is_array() != tag.ends_with('s')) fail("it is damaged: an argument is not what {} says", quote(tag));
      read_edges(content, argument, node.inputs, [&](const std::string& name) { return lookup(name); });
      if (std::ranges::contains(argument.is_edge, false)) add_attribute(literals_among(content, *form));
    } else if (tag == "as_graph") {
      const RegionId body = RegionReader(graph_, source_, content.at("graph")).read_body(text_of(content.at("name")));
      add_attribute(RegionRefs{{body}});
    } else {
      add_attribute(read_literal(tag, content));
    }
  }

  void read_result(const Document& json, Call& call, Node& node) {
    const auto [tag, content] = untag(json);
    Argument& result = call.results.emplace_back(Argument{.tag = tag, .first_slot = node.outputs.size()});
    if (form_of_tag(tag) && content.is_array() == tag.ends_with('s')) {
      read_edges(content, result, node.outputs, [&](const std::string& name) { return define(name); });
      if (!std::ranges::contains(result.is_edge, false)) return;
    } else if (tag == "as_none") {
      result.slot_count = 1;
      return node.outputs.push_back(kNone);
    }
    fail("{} has a result of the kind {}, which PyTorch cannot load", quote(node.op), quote(tag));
  }

  void read_node(const Document& json) {
    Call& call = source_.calls.emplace_back();
    call.target = text_of(json.at("target"));
    call.metadata = bytes_of(optional_member(json, "metadata")).to_string();
    if (const Document& flag = optional_member(json, "is_hop_single_tensor_return"); !flag.is_null()) {
      call.returns_one_tensor = flag.get<bool>();
    }
    Node node = {
        .op = op_for(call.target), .index = static_cast<int32_t>(region_.nodes.size()), .origin = &std::as_const(call)};
    if (const Document& name = optional_member(json, "name"); !name.is_null()) node.name = text_of(name);

    const auto& arguments = items_of(json.at("inputs"));
    call.arguments.resize(arguments.size());  // Attributes point to them.
    for (size_t i = 0; i < arguments.size(); ++i) read_argument(arguments[i], i, call.arguments[i], node);
    for (const Document& result : items_of(json.at("outputs"))) read_result(result, call, node);
    call.operand_count = node.inputs.size();
    call.result_count = node.outputs.size();
    find_effects(graph_, node, call);
    region_.nodes.push_back(graph_.add(std::move(node)));
  }

  void read_nodes() {
    for (const Document& node : items_of(json_.at("nodes"))) read_node(node);
  }

  /// Inside a bracket such as `vmap`, a tensor has axes that its type does not show, and cannot be taken out.
  void hide_bracketed_values() {
    std::unordered_set<ValueId> hidden;
    int depth = 0;
    for (const NodeId id : graph_.regions[id_].nodes) {
      const Node& node = graph_.nodes[id];
      if (bracket_of(node) == Bracket::kOpens) ++depth;
      if (depth > 0) {
        hidden.insert_range(node.outputs);
      } else if (!hidden.empty()) {
        for (const ValueId value : node.inputs) hidden.erase(value);
      }
      if (bracket_of(node) == Bracket::kCloses && depth > 0) --depth;
    }
    for (const ValueId value : graph_.regions[id_].outputs) hidden.erase(value);
    hidden.erase(kNone);
    for (const ValueId value : hidden) graph_.values[value].type = {.kind = Type::Kind::kHandle};
  }

  void finish() {
    const Document& returns_one = optional_member(json_, "is_single_tensor_return");
    const Body& body = source_.bodies.emplace_back(Body{!returns_one.is_null() && returns_one.get<bool>()});
    region_.origin = &body;
    graph_.regions[id_] = std::move(region_);
    add_versions(graph_, id_);
    hide_bracketed_values();
  }

  Graph& graph_;
  Source& source_;
  const Document& json_;
  RegionId id_;
  Region region_;
  std::unordered_map<std::string, ValueId> ids_;
};

void read_header(const Document& program, Source& source) {
  const int64_t major = integer_of(program.at("schema_version").at("major"));
  if (major != kSchemaMajor) {
    fail("it has version {} of torch.export's schema, and biopsy reads version {}. {}", major, kSchemaMajor,
         major > kSchemaMajor ? "Update biopsy" : "Export it again with torch 2.9 or later");
  }
  source.schema_minor = integer_of(program.at("schema_version").at("minor"));
  source.opset = optional_integer(optional_member(program.at("opset_version"), "aten")).value_or(0);
  if (const Document& version = optional_member(program, "torch_version"); !version.is_null()) {
    source.torch_version = text_of(version);
  }
  const Document& verifiers = optional_member(program, "verifiers");
  source.is_functional = std::ranges::find(verifiers, Document("TRAINING")) == verifiers.end();
  for (const auto& [symbol, range] : program.at("range_constraints").get_ref<const Document::object_t&>()) {
    source.ranges[symbol] = {optional_integer(range.at("min_val")), optional_integer(range.at("max_val"))};
  }
}

}  // namespace

Graph read_program(const Bytes& file) {
  const auto source = std::make_shared<Source>();
  source->file = file;
  source->archive = read_archive(file);
  const auto& entries = source->archive.entries;
  if (const auto order = entries.find("byteorder"); order != entries.end() && order->second.head(3) == "big") {
    fail("it holds big-endian numbers. Export it again on a little-endian machine");
  }
  Graph graph = {.origin = source};
  reading_json([&] {
    const Document program = parse_document(source->archive.entry(kProgramEntry));
    read_header(program, *source);
    const Document& module = program.at("graph_module");
    RegionReader(graph, *source, module.at("graph")).read_main(module.at("signature"));
  });
  return graph;
}

}  // namespace biopsy::pt2
