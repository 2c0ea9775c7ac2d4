#include "find/survey.h"

#include <algorithm>
#include <span>

#include "oracle/outputs.h"

namespace biopsy {
namespace {

/// An interpreter pools one window at a time, and two channels show what all would.
void keep_two_channels(Case& subject) {
  const auto cropped = [](Shape shape) {
    if (shape.size() < 3) return shape;
    shape[0] = std::min<int64_t>(shape[0], 1);
    shape[1] = std::min<int64_t>(shape[1], 2);
    return shape;
  };
  for (Value& value : subject.graph.values) {
    const auto found = subject.values.find(value.key);
    if (found == subject.values.end()) continue;
    Tensor& tensor = found->second.tensor;
    tensor = leading_corner(tensor, cropped(tensor.shape));
    value.type = tensor.type();
  }
}

Case cropped_side_by_side(const Case& whole, const Dataflow& flow, const std::vector<const Part*>& parts) {
  Case subject = side_by_side(whole, flow, parts);
  if (is_per_channel(flow, *parts[0])) keep_two_channels(subject);
  return subject;
}

/// Of one batch.
class Survey {
 public:
  Survey(Checker& checker, const Case& whole, const Dataflow& flow, const std::vector<Part>& parts, Criterion criterion)
      : checker_(checker), whole_(whole), flow_(flow), parts_(parts), criterion_(std::move(criterion)) {}

  Surveyed run(std::vector<size_t> members) && {
    std::ranges::stable_sort(members, {}, [&](size_t i) { return op_of(i); });
    judge_or_split(members);
    return std::move(result_);
  }

 private:
  const std::string& op_of(size_t part) const { return whole_.graph.nodes[parts_[part].nodes[0]].op; }

  Judgement check(std::span<const size_t> members, const Criterion& criterion) {
    std::vector<const Part*> parts;
    for (const size_t i : members) parts.push_back(&parts_[i]);
    return checker_.check(cropped_side_by_side(whole_, flow_, parts), criterion);
  }

  bool has_output_in(size_t part, const std::vector<Key>& keys) const {
    return std::ranges::any_of(parts_[part].outputs,
                               [&](ValueId id) { return std::ranges::contains(keys, whole_.graph.values[id].key); });
  }

  /// False if the parts cannot run together. Noise takes further runs, so it is measured only for those in doubt.
  bool judge_together(std::span<const size_t> members) {
    Criterion criterion = criterion_;
    criterion.arithmetic = arithmetic_of(flow_, parts_[members[0]]);  // Errors do not add up from part to part.
    criterion.only_doubts = measures_noise(*criterion.arithmetic, criterion);
    const Judgement seen = check(members, criterion);
    if (seen.verdict == Verdict::kUnresolved) {  // Splitting would wait for the same timeout again and again.
      result_.left_out.append_range(members);
      return true;
    }
    if (!seen.is_same() && seen.verdict != Verdict::kPass) return false;
    std::vector<size_t> doubted;
    for (const size_t i : members) {
      if (has_output_in(i, seen.wrong_values)) doubted.push_back(i);
    }
    if (criterion.only_doubts && !doubted.empty()) {
      criterion.only_doubts = false;
      const Judgement measured = check(doubted, criterion);
      if (measured.is_same() || measured.verdict == Verdict::kPass) {
        std::erase_if(doubted, [&](size_t i) { return !has_output_in(i, measured.wrong_values); });
      }
    }
    result_.wrong.append_range(doubted);
    for (const size_t i : members) {
      if (has_output_in(i, seen.signed_zeros) && !std::ranges::contains(doubted, i)) result_.signed_zeros.push_back(i);
    }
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
      if (members.size() == 1 || !judge_together(members.first(1))) return result_.left_out.append_range(members);
      members = members.subspan(1);
    }
    const size_t middle = borders.empty() ? members.size() / 2 : borders[borders.size() / 2];
    judge_or_split(members.first(middle));
    judge_or_split(members.subspan(middle));
  }

  Checker& checker_;
  const Case& whole_;
  const Dataflow& flow_;
  const std::vector<Part>& parts_;
  Criterion criterion_;
  Surveyed result_;
};

}  // namespace

Surveyed survey(Checker& checker, const Case& whole, const Dataflow& flow, const std::vector<Part>& parts,
                const Criterion& criterion) {
  const Batches batches = gather_batches(whole, flow, parts);
  std::vector<Surveyed> of_batches(batches.members.size());
  checker.in_parallel(of_batches.size(), [&](size_t i) {
    of_batches[i] = Survey(checker, whole, flow, parts, criterion).run(batches.members[i]);
  });
  Surveyed result = {.left_out = batches.unfed};
  for (const auto list : {&Surveyed::wrong, &Surveyed::signed_zeros, &Surveyed::left_out}) {
    for (const Surveyed& batch : of_batches) (result.*list).append_range(batch.*list);
    std::ranges::sort(result.*list);
  }
  return result;
}

Case case_of(const Case& whole, const Dataflow& flow, const Part& part) {
  return cropped_side_by_side(whole, flow, {&part});
}

}  // namespace biopsy
