// What a search needs around it: its runner, its question and its journal.
#pragma once

#include <memory>
#include <optional>

#include "biopsy/reduce.h"
#include "bundle/private_folder.h"
#include "find/witnesses.h"
#include "oracle/answer.h"
#include "search/search.h"

namespace biopsy {

/// What the options ask for, with its runtimes started.
struct Setup {
  Setup(Executor& executor, const ReduceOptions& options, const Graph& original);

  const Side& runner() const { return open.subject.runner; }

  Question open;  ///< Seeks any failure. Its case is only the side under test.
  Recorder recorder;
  std::unique_ptr<Witnesses> witnesses;
  std::optional<Unknown> why_no_parts;  ///< Set if the reference can only say what the whole model gives.
  std::vector<std::string> warnings;
  bool notices_costs = true;
};

/// Equal for two runs that would reach the same verdicts.
uint64_t conditions_of(Executor& executor, const Setup& setup);

/// How long a run may take where the user has not said.
double default_timeout(const Graph& model, const Side& runner);

/// The user's own file, once for each sample.
std::vector<Case> cases_of_file(const Path& model, const Graph& graph, const std::vector<Recording>& samples,
                                const Side& runner);

/// Opens the folder's journal for this search. If the search began under other conditions, the journal is given the
/// nodes of the folder's best model as a head start.
Journal open_journal(const PrivateFolder& folder, Executor& executor, const ReduceOptions& options, const Setup& setup,
                     const Graph& original, const std::vector<Recording>& samples);

}  // namespace biopsy
