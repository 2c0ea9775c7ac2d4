// Turns operands that are tuples, closures and literals into the flat inputs and attributes of a `Node`.
#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// A `Layout` that belongs to no node yet: its slots are value ids, and positions in the builder's table of literals.
using Term = Layout;

class Builder {
 public:
  Builder(Graph& graph, Source& source) : graph_(graph), source_(source) {}

  /// New nodes go to this region.
  void enter(RegionId region) { region_ = region; }

  Term value(Value value) { return {.slot = graph_.add(std::move(value))}; }
  /// All constants belong to the main region, since any graph may use those of another.
  Term constant(Value value);
  Term literal(Attribute content);
  /// Whether it is a function, or a function with some of its arguments, or a choice among such.
  bool is_closure(const Term& term) const;

  /// Adds the node, with an output for each leaf of its type. `origin` gains the layouts.
  Term add(Node node, NodeOrigin origin, std::vector<Term> operands, const AttributeProto& type,
           const std::string& result_name);
  /// The term as one value, which is how a function takes each argument.
  Term packed(const Term& term);
  /// Appends the term's values to `values`, and gives its layout in terms of their positions.
  Layout flatten_values(Term term, std::vector<ValueId>& values);

  /// Omits the elements of tuple results that nothing reads. Many are scratch space, with arbitrary content.
  void drop_unread_results();

 private:
  Term results_of(const AttributeProto& type, const std::string& name);

  Graph& graph_;
  Source& source_;
  RegionId region_ = kMainRegion;
  std::vector<Attribute> literals_;
};

}  // namespace biopsy::mindir_io
