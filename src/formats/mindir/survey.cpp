#include "formats/mindir/survey.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/mindir/legacy.h"
#include "formats/mindir/types.h"

namespace biopsy::mindir_io {

std::string_view target_of(const NodeProto& node) {
  const std::string_view op = node.op_type();
  return op.starts_with(kReference) ? op.substr(kReference.size()) : std::string_view();
}

Survey::Survey(Source& source) {
  const ModelProto& model = *source.model;
  for (const PrimitiveProto& primitive : model.primitives()) primitives_[primitive.name()] = &primitive;
  number_functions(model);
  find_monads(model.graph(), source.arena);
  for (const GraphProto& function : model.functions()) find_monads(function, source.arena);
}

const PrimitiveProto* Survey::primitive_of(const NodeProto& node) const {
  const auto found = node.op_type().starts_with(kReference) ? primitives_.find(target_of(node)) : primitives_.end();
  return found != primitives_.end() ? found->second : nullptr;
}

std::string_view Survey::operator_of(const NodeProto& node) const {
  if (const PrimitiveProto* primitive = primitive_of(node)) return primitive->op_type();
  return node.op_type().starts_with(kReference) ? std::string_view() : node.op_type();
}

RegionId Survey::function_named(std::string_view name) const {
  const auto found = functions_.find(name);
  return found != functions_.end() ? found->second : kNone;
}

void Survey::number_functions(const ModelProto& model) {
  std::unordered_map<std::string_view, const GraphProto*> by_name;
  for (const GraphProto& function : model.functions()) {
    if (function.name().empty() || !by_name.emplace(function.name(), &function).second)
      fail("it is damaged: the function name {} is empty or used twice", quote(function.name()));
  }
  std::vector<const GraphProto*> reached = {&model.graph()};
  const auto reach = [&](std::string_view name) {
    if (by_name.contains(name) && functions_.emplace(name, reached.size()).second) reached.push_back(by_name[name]);
  };
  for (size_t next = 0; next < reached.size();) {
    for (const NodeProto& node : reached[next++]->node()) {
      reach(target_of(node));
      std::ranges::for_each(node.input(), reach);
    }
  }
  for (const GraphProto& function : model.functions()) reach(function.name());
}

void Survey::find_monads(const GraphProto& graph, google::protobuf::Arena& arena) {
  for (const ValueInfoProto& input : graph.input()) {
    if (is_monad(input.attr_info()) || input.denotation().ends_with("MonadType")) {
      monads_.insert(input.name());
    } else if (input.tensor().empty() && !input.has_attr_info()) {
      needs_monads_ = true;  // It may be given one.
    }
  }
  for (const NodeProto& node : graph.node()) {
    if (node.output_size() != 1) fail("it is damaged: the node {} has not one output", quote(node.name()));
    const std::string_view op = operator_of(node);
    const auto says_monad = [&](const AttributeProto& attribute) {
      return (op == "Constant" || is_result_type(attribute)) && is_monad(upgraded(attribute, arena));
    };
    const auto is_monad_name = [&](const std::string& name) { return monads_.contains(name); };
    const bool gives_monad = op == "UpdateState" || std::ranges::any_of(node.attribute(), says_monad);
    if (gives_monad) monads_.insert(node.output(0));
    if (gives_monad && !is_one_of(op, "Constant UpdateState Depend")) needs_monads_ = true;
    const bool only_passes_on = op.empty() || is_one_of(op, "Load UpdateState Depend Partial");
    if (!only_passes_on && std::ranges::any_of(node.input(), is_monad_name)) needs_monads_ = true;
  }
  for (const ValueInfoProto& output : graph.output()) needs_monads_ |= monads_.contains(output.name());
}

}  // namespace biopsy::mindir_io
