#include "find/survey.h"

#include <algorithm>
#include <span>

#include "oracle/outputs.h"

namespace biopsy {
namespace {

class Survey {
 public:
  Survey(Checker& checker, const Question& of_whole, const Dataflow& flow, const std::vector<Part>& parts)
      : checker_(checker),
        of_whole_(of_whole),
        whole_(of_whole.subject),
        flow_(flow),
        parts_(parts),
        results_(parts.size()) {}

  std::vector<Surveyed> run() && {
    Batches batches = gather_batches(whole_, flow_, parts_);
    checker_.side_by_side(batches.size(), of_whole_, [&](size_t batch) {
      std::ranges::stable_sort(batches[batch], {}, [&](size_t i) { return op_of(i); });
      judge_or_split(batches[batch]);
    });
    return std::move(results_);
  }

 private:
  using Result = Surveyed::Result;

  const std::string& op_of(size_t part) const { return whole_.graph.nodes[parts_[part].nodes[0]].op; }

  void enter(size_t part, const Graph& batch, const Judgement& seen) {
    const auto is_own = [&](Key key) {
      return std::ranges::any_of(parts_[part].outputs, [&](ValueId id) { return whole_.graph.values[id].key == key; });
    };
    Surveyed& entry = results_[part];
    entry.result = std::ranges::any_of(seen.signed_zeros, is_own) ? Result::kSignedZero : Result::kRight;
    if (std::ranges::any_of(seen.unjudged, is_own)) entry.result = Result::kLeftOut;
    if (std::ranges::any_of(seen.wrong_values, is_own)) entry.result = Result::kWrong;
    std::vector<ComparedOutput> own;
    std::ranges::copy_if(seen.outputs, std::back_inserter(own),
                         [&](const ComparedOutput& output) { return is_own(batch.values[output.value].key); });
    entry.deviation = worst_deviation(own);
  }

  /// `earlier` is of a batch that held these parts.
  Judgement judge_batch(std::span<const size_t> members, const Closeness& closeness, const Judgement& earlier = {}) {
    std::vector<const Part*> parts;
    for (const size_t i : members) parts.push_back(&parts_[i]);
    Question question = of_whole_.about(side_by_side(whole_, flow_, parts));
    question.reference()->closeness = closeness;
    Judgement seen = checker_.ask_with(question, earlier.actual, earlier.expected);
    if (!has_run(seen)) return seen;
    for (const size_t i : members) enter(i, question.subject.graph, seen);
    return seen;
  }

  static bool has_run(const Judgement& seen) { return seen.is_same() || seen.verdict == Verdict::kPass; }

  /// False if the parts cannot run together. Noise takes further runs, so it is measured only for those in doubt.
  bool judge_together(std::span<const size_t> members) {
    Closeness measured = closeness_of(of_whole_);
    measured.arithmetic = arithmetic_of(flow_, parts_[members[0]]);  // Errors do not add up from part to part.
    Closeness first = measured;
    const bool can_doubt = measures_noise(*measured.arithmetic, measured);
    if (can_doubt && measured.rounding != Closeness::Rounding::kOnceAtTheEnd)
      first.rounding = Closeness::Rounding::kIgnored;
    const Judgement seen = judge_batch(members, first);
    // After a timeout, splitting would wait for it again and again.
    if (!has_run(seen)) return seen.verdict == Verdict::kUnknown;
    std::vector<size_t> doubted;
    std::ranges::copy_if(members, std::back_inserter(doubted),
                         [&](size_t i) { return results_[i].result == Result::kWrong; });
    if (first.rounding != measured.rounding && !doubted.empty()) judge_batch(doubted, measured, seen);
    return true;
  }

  /// What cannot be run is usually one kind of operator, so a batch is split between kinds.
  void judge_or_split(std::span<const size_t> members) {
    if (members.empty() || judge_together(members)) return;
    std::vector<size_t> borders;
    for (size_t i = 1; i < members.size(); ++i) {
      if (op_of(members[i]) != op_of(members[i - 1])) borders.push_back(i);
    }
    if (borders.empty()) {
      if (members.size() == 1 || !judge_together(members.first(1))) return;
      members = members.subspan(1);
    }
    const size_t middle = borders.empty() ? members.size() / 2 : borders[borders.size() / 2];
    judge_or_split(members.first(middle));
    judge_or_split(members.subspan(middle));
  }

  Checker& checker_;
  const Question& of_whole_;
  const Case& whole_;
  const Dataflow& flow_;
  const std::vector<Part>& parts_;
  std::vector<Surveyed> results_;
};

}  // namespace

std::vector<Surveyed> survey(Checker& checker, const Question& of_whole, const Dataflow& flow,
                             const std::vector<Part>& parts) {
  return Survey(checker, of_whole, flow, parts).run();
}

}  // namespace biopsy
