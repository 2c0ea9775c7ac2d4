#include "measure/locate_samples.h"

#include <fmt/format.h>

#include "find/hearing.h"
#include "find/parts.h"
#include "find/references.h"
#include "measure/locate.h"
#include "pair/float16.h"

namespace biopsy {
namespace {

class SampleLocator {
 public:
  using Standing = CompareReport::Verdict;

  SampleLocator(Checker& checker, Witnesses& witnesses, Findings& findings, const OnSample& on_sample,
                const std::vector<Judgement>& wholes, CompareReport& report)
      : checker_(checker),
        witnesses_(witnesses),
        findings_(findings),
        on_sample_(on_sample),
        wholes_(wholes),
        report_(report) {}

  void run(size_t sample) {
    using Whole = Located::Whole;
    Standing& verdict = report_.verdict;
    Whole whole = verdict == Standing::kDiffer ? Whole::kDiffers : Whole::kAgrees;
    if (verdict == Standing::kRunnerFails) whole = Whole::kRunnerFails;
    if (verdict == Standing::kBothFail) whole = Whole::kBothFail;
    const bool is_of_numbers = verdict == Standing::kAgree || verdict == Standing::kDiffer;
    const size_t measured = sample;
    const RecordedModel model(checker_, on_sample_(sample), wholes_[sample], &witnesses_);
    std::optional<Fails> found;
    Located located = locate(checker_, model, on_sample_(sample), whole, [&] {
      found = find_in_all_parts(model, sample);
      return sample == measured ? found : std::nullopt;
    });
    if (sample != measured) {
      located =
          locate(checker_, {checker_, on_sample_(sample)}, on_sample_(sample), Whole::kAgrees, [&] { return found; });
    }
    if (is_of_numbers && !located.location.first && !located.out_of_budget) {
      located.location.remarks.append_range(remarks_on_passing(model));
      if (found) verdict = Standing::kDiffer;
    }
    try {
      add_testimony(located, is_of_numbers, found, on_sample_(sample));
    } catch (const OutOfBudget&) {
      located.out_of_budget = true;
    }
    report_.out_of_budget = located.out_of_budget;
    if (located.location.first) {
      if (is_of_numbers) verdict = Standing::kWrongNode;
    } else if (located.out_of_budget) {
      verdict = Standing::kOutOfBudget;
    } else if (located.drifts) {
      verdict = Standing::kDrift;
    }
    located.location.sample = sample;
    if (wholes_.size() > 1) mark_overflows_of_others(located.location);
    report_.location = std::move(located.location);
    report_.warnings.append_range(located.warnings);
  }

 private:
  /// What the witnesses say of the node that has been named.
  void add_testimony(Located& located, bool is_of_numbers, const std::optional<Fails>& found,
                     const Question& whole_model) {
    if (located.piece && is_of_numbers) {
      const Review review = review_reference(checker_, witnesses_, *located.piece);
      if (review.result != Review::Result::kUnheard) located.location.remarks.push_back(describe(review));
    }
    if (found && located.location.first && witnesses_.find(*found->question.other_side()) && !found->nodes.empty() &&
        found->question.other_side()->identity() != whole_model.other_side()->identity()) {
      const Hearing hearing = hear(checker_, witnesses_, found->question, /*in_full=*/true);
      located.location.remarks.append_range(describe(hearing, checker_.executor(), whole_model.subject.runner));
    }
  }

  /// The nodes were measured on one sample, but any may overflow.
  void mark_overflows_of_others(CompareReport::Location& location) {
    checker_.set_stage("looking for float16 overflows");
    const Executor::KeepLoaded keep_loaded(checker_.executor(), on_sample_(0).subject.graph);
    try {
      for (size_t i = 0; i < wholes_.size(); ++i) {
        if (i == location.sample) continue;
        const auto places = conversion::find_float16_overflows(on_sample_(i).subject, checker_.recorder());
        for (CompareReport::Node& node : location.nodes) {
          node.float16_overflow |= places.contains({node.region, node.index});
        }
      }
    } catch (const OutOfBudget&) {
      report_.warnings.emplace_back("the time ran out before every sample was searched for float16 overflows");
    }
  }

  /// The finders go through every sample, the one that has been measured first. It becomes the one that fails.
  std::optional<Fails> find_in_all_parts(const RecordedModel& measured, size_t& sample) {
    const size_t first = sample;
    bool fails = find_in_parts(checker_, measured, first, findings_);
    const Executor::KeepLoaded keep_loaded(checker_.executor(), measured.main().question.subject.graph);
    for (size_t i = 0; i < wholes_.size() && !fails; ++i) {
      if (i == first) continue;
      fails = find_in_parts(checker_, {checker_, on_sample_(i), wholes_[i], &witnesses_}, i, findings_);
      if (fails) sample = i;
    }
    return fails ? std::optional(std::get<Fails>(findings_.answer())) : std::nullopt;
  }

  std::vector<std::string> remarks_on_passing(const RecordedModel& model) const {
    std::vector<std::string> remarks = findings_.judged().notes;
    if (const auto& hint = findings_.judged().hint) {
      remarks.push_back(fmt::format(
          "Hint: implementations disagree on {0}, and no witness settles whether the runner or {1} is right. "
          "`biopsy repro` with --reference {1} reduces the disagreement.",
          name_of_node(*hint), hint->question.other_side()->to_string()));
    }
    const auto source = find_non_finite_source(model.views[0], checker_.recorder());
    if (source && !source->is_given) remarks.push_back(source->details[0]);
    return remarks;
  }

  Checker& checker_;
  Witnesses& witnesses_;
  Findings& findings_;
  const OnSample& on_sample_;
  const std::vector<Judgement>& wholes_;
  CompareReport& report_;
};

}  // namespace

void locate_in_samples(Checker& checker, Witnesses& witnesses, Findings& findings, const OnSample& on_sample,
                       const std::vector<Judgement>& wholes, size_t worst, CompareReport& report) {
  SampleLocator(checker, witnesses, findings, on_sample, wholes, report).run(worst);
}

}  // namespace biopsy
