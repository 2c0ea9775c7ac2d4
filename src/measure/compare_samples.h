// `compare` of the whole model's outputs, sample by sample.
#pragma once

#include "biopsy/compare.h"
#include "find/findings.h"
#include "pair/figures.h"
#include "pair/paired_samples.h"
#include "search/checker.h"

namespace biopsy {

struct SampleSetup {
  const CompareOptions& options;
  const Graph& graph;
  const Graph& baseline;  ///< The second model, or the first again.
  const conversion::PairedSamples& samples;
  const Question& open;
  std::function<Case(size_t)> baseline_on;       ///< What the reference runs for a sample.
  const std::vector<Arrays>& given;              ///< The outputs of --expected.
  bool lacks_reference;                          ///< No reference gives those, so they are the oracle.
  const conversion::OutputSelection* selection;  ///< For two models, or for gates.
};

struct ComparedSamples {
  std::vector<Judgement> wholes;  ///< By sample. Only the worst is kept in full.
  size_t worst = 0;
  Judgement of_first;  ///< Only its costs.
  conversion::Tallies tallies;
  std::vector<Case> in_order;    ///< For `find_in_later_runs`, with the reference's outputs.
  std::vector<uint64_t> passed;  ///< Likewise.
  bool repeats_exactly = false;
  bool has_skipped_noise = false;
};

/// Gives the report a row for each sample, and the verdict of the worst. What has been found stays in `compared` and
/// the report if the budget runs out.
void compare_each_sample(Checker& checker, const SampleSetup& setup, Findings& findings, ComparedSamples& compared,
                         CompareReport& report);

/// The judge's verdict in the words of this command.
CompareReport::Verdict standing_of(const Judgement& seen);

}  // namespace biopsy
