// A cut is fed in the order in which its inputs lay in memory. Some bugs need that, and others hide behind it.
#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

Case in_row_major_order(Case subject, std::span<const Key> keys) {
  for (Value& value : subject.graph.values) {
    if (std::ranges::contains(keys, value.key)) value.is_strided = false;
  }
  subject.graph.edited = true;
  return subject;
}

}  // namespace

bool drop_strides(Search& search) {
  const Dataflow& flow = search.flow();
  std::vector<Key> computed;
  std::vector<Key> given;
  for (ValueId id = 0; id < std::ssize(flow.graph().values); ++id) {
    const Value& value = flow.graph().values[id];
    if (value.is_strided) (flow.producer(id) != kNone ? computed : given).push_back(value.key);
  }
  if (computed.empty() && given.empty()) return false;
  search.set_stage("dropping strides");
  const size_t before = search.depth();
  // The runtime lays out what it computes, so this changes only the cuts to come.
  if (!computed.empty()) search.accepts(in_row_major_order(search.base(), computed));
  if (!given.empty() && !search.accepts(in_row_major_order(search.base(), given)) && given.size() > 1) {
    for (const Key key : given) search.accepts(in_row_major_order(search.base(), {&key, 1}));
  }
  return search.depth() > before;
}

}  // namespace biopsy::moves
