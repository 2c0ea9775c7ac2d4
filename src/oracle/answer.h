// What a finder says. A caller has to tell the three apart, so "I could not tell" is never taken for a pass.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "oracle/judge.h"

namespace biopsy {

struct Fails {
  Question question;
  Judgement judgement;
  double failure_rate = 1;
  /// The nodes that go wrong together, the one to name first. Empty where it takes a larger part.
  std::vector<Key> nodes;
  std::optional<bool> changes_outputs;  ///< Of the user's model.
  /// The user's model, where the question is about a window of it that fails alike.
  std::optional<Question> whole;
  /// For a cost that was found in one kernel: how much of the model's cost all its places make up.
  std::optional<double> share_of_whole;

  /// Seeks just this failure.
  Question target() const { return locked_on(question, judgement); }
  /// The same with the first timeout, since a cured case may get much further than the failing one.
  Question unhurried_target() const {
    Question result = target();
    result.timeout = question.timeout;
    if (!judgement.reference_ran) result.timeout.early_stop.reset();
    return result;
  }
};

struct Passes {
  // What was judged.
  std::set<Key> nodes;
  std::set<Key> outputs;
  std::vector<std::string> notes;  ///< A sentence each on what was tried and what was left out.
  /// A node on which a witness contradicts the runner, without a verdict.
  std::optional<Fails> hint;
  /// The runtime is not at fault, but in the device's precision the outputs are far off.
  bool is_past_precision = false;
  /// The nodes that have run and were put to the witnesses, each with the worth of what was heard.
  std::map<Key, Trust> witnessed;
  std::optional<CostComparison> high_cost;  ///< One that nobody has asked about.
};

struct Unknown {
  std::string reason;  ///< Whole sentences, which end with what to try.
};

using Answer = std::variant<Passes, Fails, Unknown>;

}  // namespace biopsy
