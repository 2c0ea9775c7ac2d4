// The ways of looking for a bug that comparing a whole model's outputs cannot show. `repro` and `compare --locate`
// share them.
#pragma once

#include <deque>
#include <optional>

#include "exec/region_view.h"
#include "find/survey.h"

namespace biopsy {

/// A part of the model that goes wrong by itself.
struct Finding {
  Case subject;
  Criterion criterion;
  Judgement judgement;
  bool has_passed = false;  ///< On another try, so it is flaky.
  /// The nodes that go wrong together, the one to name first. Empty where the part is a whole region.
  std::vector<Key> nodes;
  std::string name;  ///< Of that node.
  bool is_in_main_region = true;
  std::optional<bool> changes_outputs;
};

/// A run of the whole model that has been judged right.
struct PassedRun {
  Arrays actual;
  Arrays expected;
  bool is_rough = false;  ///< As in a `Criterion`.
};

/// As a sentence.
std::string effect_on_outputs(bool changes_them);

class Looks {
 public:
  /// `open` names the reference, and the checker's recorder records `whole`.
  Looks(Checker& checker, const Case& whole, const Criterion& open);
  /// For regions that have been recorded already, the main one first.
  Looks(Checker& checker, const std::vector<RegionView>& views, const RunnerSpec& runner, const Criterion& open);

  /// Where this shows that exposing values changes nothing, the whole is not run again.
  void set_passed_run(PassedRun run) { passed_ = std::move(run); }

  /// Each quantised group by itself, and the float nodes around them together.
  std::optional<Finding> at_quantized_groups();
  /// Each node by itself against `opinion`, which shares no kernels with the runner. With `is_trusted`, the user
  /// vouches for it on every operator. With `up_to`, only that node of the main region and those before it.
  std::optional<Finding> at_nodes(const RunnerSpec& opinion, bool is_trusted, std::optional<Key> up_to = {});
  /// Each region as it is against the same with every value exposed, for rewrites that cannot be switched off.
  std::optional<Finding> at_rewrites();
  /// All three, the second only if the user has not chosen the reference.
  std::optional<Finding> at_everything(bool is_reference_chosen);

  /// A node that disagrees with an opinion that cannot be relied on for it.
  const std::optional<Finding>& hint() const { return hint_; }
  /// A sentence each on what was tried and what was left out.
  const std::vector<std::string>& account() const { return account_; }

 private:
  struct Region {
    Region(const RegionView& view, const RunnerSpec& runner)
        : whole{.graph = view.graph, .values = view.values, .runner = runner, .fully_recorded = !view.problem},
          flow(whole.graph) {}
    Case whole;
    Dataflow flow;
  };

  /// The part as a finding, if it goes wrong when it runs alone.
  std::optional<Finding> confirm(const Region& region, const Part& part, const Criterion& criterion);
  std::optional<Finding> confirm_whole(const Region& region, const Case& subject, const Criterion& criterion);
  std::optional<Finding> most_telling(const Region& region, const std::vector<Part>& parts, const Criterion& criterion,
                                      bool is_trusted);
  std::optional<bool> changes_outputs(const Finding& finding);
  bool has_passed_already(const Case& whole, Criterion exposing);

  Checker& checker_;
  Criterion criterion_;
  std::deque<Region> regions_;
  std::optional<PassedRun> passed_;
  size_t left_out_ = 0;  // Parts that could not be run in the look at hand.
  std::optional<Finding> hint_;
  std::vector<std::string> account_;
};

}  // namespace biopsy
