#include "formats/mindir/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/mindir/attributes.h"
#include "formats/mindir/builder.h"
#include "formats/mindir/legacy.h"
#include "formats/mindir/survey.h"
#include "formats/mindir/types.h"

namespace biopsy::mindir_io {
namespace {

using enum Layout::Kind;

/// Each use copies a term, so tuples of tuples could grow exponentially. One with more inner parts stays a node.
constexpr size_t kMostNestedParts = 256;

size_t count_nested(const std::vector<Term>& terms) {
  size_t count = 0;
  for (const Term& term : terms) count += term.items.size() + count_nested(term.items);
  return count;
}

class Reader {
 public:
  Reader(const std::shared_ptr<Source>& source, const Path& path)
      : source_(*source), survey_(*source), tensors_(*source, path), builder_(graph_, *source) {
    graph_.origin = std::shared_ptr<const Source>(source);
  }

  Graph run() && {
    const ModelProto& model = *source_.model;
    tensors_.merge_parameter_files();
    graph_.regions.resize(1 + model.functions_size());
    for (const GraphProto& function : model.functions()) {
      terms_[function.name()] = builder_.literal({.value = RegionRefs{{survey_.function_named(function.name())}}});
    }
    read_graph(model.graph(), kMainRegion);
    for (const GraphProto& function : model.functions()) read_graph(function, survey_.function_named(function.name()));
    builder_.drop_unread_results();
    graph_.data_files = tensors_.data_files();
    return std::move(graph_);
  }

 private:
  /// A name that nothing defines still gets a value, which no region owns.
  Term use(std::string_view name) {
    const auto found = terms_.find(name);
    return found != terms_.end() ? found->second : terms_[name] = builder_.value({.name = std::string(name)});
  }

  void define_constant(const std::string& name, Value value) {
    value.name = name;
    terms_[name] = builder_.constant(std::move(value));
  }

  void read_input(const ValueInfoProto& proto, Region& region) {
    if (survey_.is_idle_monad(proto.name())) return;
    Value value = declared_value(upgraded(proto.attr_info(), source_.arena));
    if (proto.denotation().ends_with("MonadType")) {
      value = {.type = {.kind = Type::Kind::kToken},
               .origin = ValueOrigin{proto.denotation().starts_with("IO") ? Form::kIoMonad : Form::kUMonad}};
    } else if (!proto.tensor().empty()) {
      value = {.type = decode_type(proto.tensor(0)),
               .origin = ValueOrigin{proto.tensor(0).has_ref_key() ? Form::kParameter : Form::kTensor}};
    }
    value.name = proto.name();
    const bool is_monad = value.type.kind == Type::Kind::kToken;
    if (is_monad) value.data = monad_data();  // A default, so that the function can run by itself.
    region.inputs.push_back((terms_[proto.name()] = builder_.value(std::move(value))).slot);
    if (is_monad) region.locals.push_back(region.inputs.back());
  }

  void read_graph(const GraphProto& proto, RegionId id) {
    if (proto.output().empty()) fail("it is damaged: the graph {} has no output", quote(proto.name()));
    RegionOrigin& origin = source_.regions.emplace_back(&proto);
    Region& region = graph_.regions[id];
    region = {.name = proto.name(), .is_function = id != kMainRegion, .origin = &std::as_const(origin)};
    builder_.enter(id);
    for (const ValueInfoProto& input : proto.input()) read_input(input, region);
    for (const TensorProto& weight : proto.parameter()) {
      define_constant(weight.name(), tensors_.read_constant(weight, Form::kParameter));
    }
    for (const auto& map : proto.map_parameter()) {
      define_constant(map.name(), {.type = {.kind = Type::Kind::kHandle}, .origin = ValueOrigin{.map = &map}});
    }
    for (const NodeProto& node : proto.node()) {
      if (!survey_.is_idle_monad(node.output(0))) read_node(node);
    }
    Term result = {.kind = kBuilt, .op = "MakeTuple"};
    for (const ValueInfoProto& output : proto.output()) {
      result.items.push_back(use(output.name()));
      if (id == kMainRegion) add_model_output(result.items.back(), output.name());
    }
    if (id == kMainRegion) return;
    origin.result = builder_.flatten_values(result.items.size() == 1 ? result.items[0] : result, region.outputs);
  }

  /// The runner knows an output by its name in the file, and the elements of a tuple as NAME.0, NAME.1 and so on.
  void add_model_output(const Term& term, const std::string& name) {
    for (size_t i = 0; term.is_sequence() && i < term.items.size(); ++i) {
      add_model_output(term.items[i], fmt::format("{}.{}", name, i));
    }
    if (term.kind != kValue) return;
    Region& main = graph_.main();
    ValueId id = term.slot;
    const Value value = graph_.values[id];
    const bool has_its_name = value.data || std::ranges::contains(main.inputs, id) || model_outputs_.contains(id);
    if (has_its_name && value.name != name) {
      id = builder_.add({.op = "Depend"}, {}, {term, term}, AttributeProto::default_instance(), name).slot;
      graph_.values[id].type = value.type;
    }
    graph_.values[id].name = name;
    model_outputs_.insert(id);
    unnamed_.erase(id);
    main.outputs.push_back(id);
  }

  void read_constant_node(const NodeProto& proto) {
    if (proto.attribute().empty()) fail("it is damaged: the constant {} has no value", quote(proto.output(0)));
    const AttributeProto& content = upgraded(proto.attribute(0), source_.arena);
    if (auto value = read_constant(content, tensors_)) return define_constant(proto.output(0), std::move(*value));
    terms_[proto.output(0)] = builder_.literal(read_attribute(content, source_, tensors_));
  }

  /// The element that a constant index selects. It takes the name of the first node to do so.
  std::optional<Term> select(const Term& tuple, const Term& index, const std::string& name) {
    if (!tuple.is_sequence() || index.kind != kValue) return std::nullopt;
    const auto& data = graph_.values[index.slot].data;
    if (!data || data->number_count() != 1 || !is_integer(data->dtype)) return std::nullopt;
    int64_t position = data->integers()[0];
    if (position < 0) position += std::ssize(tuple.items);
    if (position < 0 || position >= std::ssize(tuple.items)) return std::nullopt;
    const Term& item = tuple.items[position];
    if (item.kind == kValue && unnamed_.erase(item.slot) > 0) graph_.values[item.slot].name = name;
    return item;
  }

  /// What the node stands for, if it computes nothing.
  std::optional<Term> fold(std::string_view op, std::vector<Term>& operands, const NodeProto& proto) {
    const bool lost_monad = std::cmp_less(operands.size(), proto.input_size());
    if (is_one_of(op, "Load Depend") && lost_monad && operands.size() == 1) return operands[0];
    if (is_one_of(op, "TupleGetItem tuple_getitem ListGetItem list_getitem") && operands.size() == 2) {
      return select(operands[0], operands[1], proto.output(0));
    }
    if (count_nested(operands) > kMostNestedParts) return std::nullopt;
    if (is_one_of(op, "MakeTuple make_tuple")) return Term{.kind = kBuilt, .op = "MakeTuple", .items = operands};
    if (is_one_of(op, "MakeList make_list")) return Term{.kind = kBuilt, .op = "MakeList", .items = operands};
    const auto is_closure = [&](const Term& term) { return builder_.is_closure(term); };
    if (op == "Partial" && !operands.empty() && is_closure(operands[0])) {
      for (Term& argument : std::span(operands).subspan(1)) argument = builder_.packed(argument);
    } else if (is_one_of(op, "Switch SwitchLayer") && operands.size() > 1 &&
               std::ranges::all_of(std::span(operands).subspan(1), is_closure)) {
      operands[0] = builder_.packed(operands[0]);
    } else {
      return std::nullopt;
    }
    return Term{.kind = kBuilt, .op = std::string(op), .items = operands};
  }

  /// For a node that applies no primitive.
  void resolve_call(std::string_view target, Node& node, std::vector<Term>& operands) {
    if (target.starts_with("MetaFuncGraph::")) {
      node.op = target;
    } else if (target.starts_with("ClassType::")) {
      node.op = kClassType;
      node.attributes.push_back({"class", std::string(target.substr(std::string_view("ClassType::").size()))});
    } else if (terms_.contains(target)) {
      for (Term& argument : operands) argument = builder_.packed(argument);
      node.callee = survey_.function_named(target);
      if (node.callee != kNone) return;
      node.op = kCall;
      operands.insert(operands.begin(), terms_[target]);
    } else {
      fail("it is truncated or damaged: a node applies {}, which it does not define. Copy or download it again",
           quote(target));
    }
  }

  void read_node(const NodeProto& proto) {
    const std::string_view op = survey_.operator_of(proto);
    if (proto.op_type() == "Constant") return read_constant_node(proto);
    std::vector<Term> operands;
    for (const std::string& name : proto.input()) {
      if (!survey_.is_idle_monad(name)) operands.push_back(use(name));
    }
    if (auto term = fold(op, operands, proto)) {
      terms_[proto.output(0)] = std::move(*term);
      return;
    }
    Node node = {.op = std::string(op), .name = proto.domain()};
    if (op.empty()) resolve_call(target_of(proto), node, operands);
    const auto add_attribute = [&](const AttributeProto& attribute) {
      node.attributes.push_back(read_attribute(upgraded(attribute, source_.arena), source_, tensors_));
    };
    const PrimitiveProto* primitive = survey_.primitive_of(proto);
    if (primitive != nullptr) std::ranges::for_each(primitive->attribute(), add_attribute);
    const AttributeProto* type = &AttributeProto::default_instance();
    for (const AttributeProto& attribute : proto.attribute()) {
      if (is_result_type(attribute)) {
        type = &upgraded(attribute, source_.arena);
      } else if (!op.empty()) {
        add_attribute(attribute);
      }
    }
    const Term& results = terms_[proto.output(0)] =
        builder_.add(std::move(node), {&proto, primitive}, std::move(operands), *type, proto.output(0));
    if (results.kind == kBuilt) for_each_leaf(results, [&](const Term& leaf) { unnamed_.insert(leaf.slot); });
  }

  Source& source_;
  Survey survey_;
  TensorReader tensors_;
  Graph graph_;
  Builder builder_;
  std::unordered_map<std::string_view, Term> terms_;  // A file has one namespace.
  std::unordered_set<ValueId> unnamed_;               // Elements of tuple results that no node has selected yet.
  std::unordered_set<ValueId> model_outputs_;
};

}  // namespace

Graph read_model(const std::shared_ptr<Source>& source, const Path& path) { return Reader(source, path).run(); }

}  // namespace biopsy::mindir_io
