// The finders for what comparing a whole model's outputs cannot show. They run parts of it on recorded values.
#pragma once

#include <deque>

#include "exec/region_view.h"
#include "find/witnesses.h"
#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// A model on one sample, with the values of each region.
class RecordedModel {
 public:
  struct Region {
    explicit Region(Question of_all) : question(std::move(of_all)), flow(question.subject.graph) {}
    Question question;  ///< Whether its outputs are wrong.
    Dataflow flow;
  };

  /// Records the question's case with the checker's recorder. `whole` is what is known of it as a whole.
  RecordedModel(Checker& checker, const Question& open, Judgement whole = {}, Witnesses* witnesses = nullptr);

  const Region& main() const { return regions.front(); }

  std::vector<RegionView> views;
  std::deque<Region> regions;
  Judgement whole;
  Witnesses* witnesses;  ///< May be null.
};

/// Where an output could not be judged: the model without the nodes that are random, or whose results change their
/// shape with rounding. What follows those is fed their recorded results.
Answer find_around_unsteady_nodes(Checker& checker, const RecordedModel& model);

/// On a device of reduced precision: each node by itself, on operands that the device holds exactly. That shows errors
/// which rounding would hide.
Answer find_with_exact_operands(Checker& checker, const RecordedModel& model);

/// Each quantised group by itself, and the float nodes around them together.
Answer find_in_quantized_groups(Checker& checker, const RecordedModel& model);

/// Each node by itself against the witnesses.
Answer find_in_nodes(Checker& checker, const RecordedModel& model);

/// The same for one node of the main region and those before it.
Answer find_in_nodes_up_to(Checker& checker, const RecordedModel& model, std::optional<Key> last);

/// Each region as it is against the same with every value exposed, for rewrites that cannot be switched off.
Answer find_in_rewrites(Checker& checker, const RecordedModel& model);

/// The first of the failure's nodes, as a user knows it.
std::string name_of_node(const Fails& fails);

}  // namespace biopsy
