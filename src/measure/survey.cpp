#include "measure/survey.h"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "graph/cut.h"

namespace biopsy {
namespace {

/// A batch has to fit in memory twice, and to run within the timeout in a slow reference.
constexpr size_t kMostParts = 128;
constexpr uint64_t kMostBytes = 256 << 20;

/// Parts share a batch only if one tolerance, and one treatment, suits them all.
using Family = std::tuple<Arithmetic::Floats, bool, bool, bool>;

bool is_cropped(const Dataflow& flow, const Part& part) {
  return part.nodes.size() == 1 && flow.facts(part.nodes[0]).per_channel;
}

Arithmetic arithmetic_of(const Dataflow& flow, const Part& part) {
  Arithmetic result;
  for (const NodeId node : part.nodes) result = coarser(result, arithmetic_of(flow, node));
  return result;
}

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

Case side_by_side(const Case& whole, const Dataflow& flow, const std::vector<const Part*>& parts) {
  Selection selection = {.outputs = std::vector<ValueId>{}};
  std::unordered_set<NodeId> seen;
  for (const Part* part : parts) {
    std::ranges::copy_if(part->nodes, std::back_inserter(selection.nodes),
                         [&](NodeId id) { return seen.insert(id).second; });
    selection.outputs->append_range(part->outputs);
  }
  add_helpers(flow, selection, [&](ValueId value) { return flow.stage(value) == Stage::kConstant; });
  Case subject = whole.with(cut(flow, selection));
  if (is_cropped(flow, *parts[0])) keep_two_channels(subject);
  return subject;
}

struct Batch {
  Family family;
  std::vector<size_t> members;
  std::unordered_set<ValueId> made;
  std::unordered_set<ValueId> fed;
  uint64_t bytes = 0;

  /// Neither may compute what the other is fed, or one's error would reach the other.
  bool has_room_for(const Batch& part) const {
    return family == part.family && members.size() < kMostParts && bytes + part.bytes <= kMostBytes &&
           std::ranges::none_of(
               part.fed, [&](ValueId id) { return made.contains(id); }) &&
           std::ranges::none_of(part.made, [&](ValueId id) { return fed.contains(id); });
  }

  void take(const Batch& part) {
    members.append_range(part.members);
    made.insert_range(part.made);
    fed.insert_range(part.fed);
    bytes += part.bytes;
  }
};

class Survey {
 public:
  Survey(Checker& checker, const Case& whole, const Dataflow& flow, const std::vector<Part>& parts, Criterion criterion)
      : checker_(checker), whole_(whole), flow_(flow), parts_(parts), criterion_(std::move(criterion)) {}

  Surveyed run() && {
    std::vector<Batch> batches;
    for (size_t i = 0; i < parts_.size(); ++i) {
      std::optional<Batch> alone = batch_of(i);
      if (!alone) {
        result_.left_out.push_back(i);
        continue;
      }
      const auto found = std::ranges::find_if(batches, [&](const Batch& batch) { return batch.has_room_for(*alone); });
      if (found == batches.end()) {
        batches.push_back(std::move(*alone));
      } else {
        found->take(*alone);
      }
    }
    for (Batch& batch : batches) {
      std::ranges::stable_sort(batch.members, {}, [&](size_t i) { return op_of(i); });
      judge_or_split(batch.members);
    }
    for (auto* list : {&result_.wrong, &result_.signed_zeros, &result_.left_out}) std::ranges::sort(*list);
    return std::move(result_);
  }

 private:
  const std::string& op_of(size_t part) const { return whole_.graph.nodes[parts_[part].nodes[0]].op; }

  /// Nothing if an operand was not recorded.
  std::optional<Batch> batch_of(size_t position) const {
    const Part& part = parts_[position];
    const Arithmetic arithmetic = arithmetic_of(flow_, part);
    Batch batch = {.family = {arithmetic.floats, arithmetic.quantized_nodes > 0, arithmetic.quantizes_on_the_fly,
                              is_cropped(flow_, part)},
                   .members = {position}};
    for (const NodeId node : part.nodes) batch.made.insert_range(whole_.graph.nodes[node].outputs);
    for (const NodeId node : part.nodes) {
      for (const ValueId id : flow_.reads(node)) {
        if (batch.made.contains(id)) continue;
        const auto datum = known_value(whole_.graph.values[id], whole_.values);
        if (!datum && flow_.stage(id) != Stage::kConstant) return std::nullopt;
        batch.bytes += datum ? datum->tensor.byte_size() : 0;
        batch.fed.insert(id);
      }
    }
    return batch;
  }

  /// False if the parts cannot run together.
  bool judge_together(std::span<const size_t> members) {
    std::vector<const Part*> parts;
    for (const size_t i : members) parts.push_back(&parts_[i]);
    Criterion criterion = criterion_;
    criterion.arithmetic = arithmetic_of(flow_, *parts[0]);  // Errors do not add up from one part to the next.
    const Judgement seen = checker_.check(side_by_side(whole_, flow_, parts), criterion);
    if (seen.verdict == Verdict::kUnresolved) {  // Splitting would wait for the same timeout again and again.
      result_.left_out.append_range(members);
      return true;
    }
    if (!seen.is_same() && seen.verdict != Verdict::kPass) return false;
    for (const size_t i : members) {
      const auto has_output_in = [&](const std::vector<Key>& keys) {
        return std::ranges::any_of(
            parts_[i].outputs, [&](ValueId id) { return std::ranges::contains(keys, whole_.graph.values[id].key); });
      };
      if (has_output_in(seen.wrong_values)) {
        result_.wrong.push_back(i);
      } else if (has_output_in(seen.signed_zeros)) {
        result_.signed_zeros.push_back(i);
      }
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
  return Survey(checker, whole, flow, parts, criterion).run();
}

Case case_of(const Case& whole, const Dataflow& flow, const Part& part) { return side_by_side(whole, flow, {&part}); }

}  // namespace biopsy
