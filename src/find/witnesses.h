// The sides whose word counts when single nodes are in doubt.
#pragma once

#include <functional>
#include <future>

#include "biopsy/coverage.h"
#include "exec/executor.h"

namespace biopsy {

/// One that is started only when it is needed.
class Witness {
 public:
  using Start = std::function<Side()>;
  /// `side` says what it will be. `start` gives that as it runs, or throws an `Error`.
  Witness(Executor& executor, Side side, Start start, bool is_named)
      : executor_(&executor), side_(std::move(side)), start_(std::move(start)), is_named_(is_named) {}

  /// False if it is not installed.
  bool start();
  bool has_started() const { return has_started_; }

  const Side& side() const { return side_; }
  /// By the user, who wants it heard on every node in doubt.
  bool is_named() const { return is_named_; }
  /// Once it has started, an operator that it says it lacks gets none.
  Trust trust_in(const Graph& graph, const Node& node) const;
  /// The least for any node.
  Trust trust_in(const Graph& graph) const;
  /// Whether that is at least so much. It is started only if it may be.
  bool can_judge(const Graph& graph, Trust least) {
    return trust_in(graph) >= least && start() && trust_in(graph) >= least;
  }

  bool was_asked = false;
  bool is_optional = false;  ///< Although it is named, it is no error if it cannot start.

 private:
  Executor* executor_;
  Side side_;
  Start start_;  // Empty once it has been tried.
  bool is_named_;
  bool has_started_ = false;
  std::set<std::string> operators_;
};

struct WitnessOptions {
  Names named;
  std::optional<std::string> versions;  ///< A range, whose newest release of the runner is one.
  bool is_reference_chosen = false;
};

class Witnesses {
 public:
  /// Throws an `Error` if one that is named cannot start. The `model` has to outlive this.
  Witnesses(Executor& executor, const Side& runner, const Graph& model, const WitnessOptions& options,
            double timeout_seconds);

  /// The format's own, the most trusted first; then those of the options.
  std::vector<Witness>& all() { return all_; }
  /// The user's choice of a reference stands, whatever a witness says.
  bool is_reference_chosen() const { return options_.is_reference_chosen; }
  /// They are not where the user has chosen a reference, and no witness beside it.
  /// Nor where a converter is in question, and not the kernels.
  bool judge_nodes() const {
    if (!options_.named.empty()) return true;
    return runner_.converters.empty() && (!is_reference_chosen() || options_.versions);
  }
  const Witness* find(const Side& side) const;

  /// For a command that tries the releases itself, and tells of those that cannot be installed.
  void make_newest_release_optional();

  /// Lets the first one import its modules while the caller goes on.
  void warm_up();

  /// For any node of the graph, or for one.
  bool share_kernels(const Side& first, const Side& second, const Graph& graph, const Node* node = nullptr) const;

  /// Enters what would give a witness to the coverage's operators that have none. `command` is the user's own.
  void advise(Coverage& coverage, const std::string& command) const;

 private:
  Executor* executor_ = nullptr;
  const Graph* model_ = nullptr;
  Side runner_;
  WitnessOptions options_;
  std::vector<Witness> all_;
  std::future<void> warming_up_;
};

/// Too slow to record a model's values, or to judge one large cut after the other.
bool is_interpreter(const Side& side, const Format& format);

}  // namespace biopsy
