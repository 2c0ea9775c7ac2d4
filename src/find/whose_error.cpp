#include "find/whose_error.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"

namespace biopsy {

std::string contradiction_in(const Case& subject) {
  const Graph& graph = subject.graph;
  std::map<std::string, std::pair<const Value*, int64_t>> first_met;
  for (const ValueId id : graph.main().inputs) {
    const Value& input = graph.values[id];
    const auto fed = subject.values.find(input.key);
    if (fed == subject.values.end() || fed->second.kind != Datum::Kind::kTensor || !input.type.dims) continue;
    for (const auto& [dim, size] : std::views::zip(*input.type.dims, fed->second.tensor.shape)) {
      if (dim.symbol.empty()) continue;
      const auto [other, other_size] = first_met.try_emplace(dim.symbol, &input, size).first->second;
      if (other_size == size) continue;
      return fmt::format(
          "The inputs contradict the model, in which equal names mean equal sizes: the dimension {} is {} in {} and {} "
          "in {}. Feed equal sizes, or give each dimension a name of its own when you export.",
          quote(dim.symbol), other_size, quote(other->name), size, quote(input.name));
    }
  }
  return "";
}

std::string whose_error(Checker& checker, Witnesses& witnesses, const Question& error) {
  if (std::string contradiction = contradiction_in(error.subject); !contradiction.empty()) return contradiction;
  for (Witness& witness : witnesses.all()) {
    if (!witness.can_judge(error.subject.graph, Trust::kSpecified)) continue;
    Question question = error.on(witness.side());
    question.oracle = NoOracle{};
    question.sought = {.kinds = {Failure::Kind::kError}};
    const std::optional<Failure> failure = checker.ask(question).failure;
    if (failure && failure->message.starts_with("ForbiddenError")) {
      return "By the specification these operands do not fit the operator, so the cause is in the model or its "
             "inputs, and not in the runtime.";
    }
  }
  return "";
}

std::string advice_on_reference(const Case& subject, const Side& reference, const Failure& failure) {
  if (failure.kind == Failure::Kind::kHang)
    return "Allow more time with --timeout, or name another reference with --reference.";
  if (std::string contradiction = contradiction_in(subject); !contradiction.empty()) return contradiction;
  return fmt::format(
      "The runner may skip a faulty part of the model, or the reference may have a bug: --runner {} reduces that "
      "failure. Or name another reference with --reference.",
      reference.to_string());
}

}  // namespace biopsy
